"""Overlapping pulses as a sum of gated tones."""

import math

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray
from pdwkit.jit import helper, kernel

Complexes = NDArray[np.complex128]

# The columns of a tone: its samples, radians a sample, and complex amplitude at sample 0.
FIRST, LAST, OMEGA, REAL, IMAGINARY = range(5)

_MOST_TONES = 3
# Over longer stretches oscillators drift too much to pass for tones.
_LONGEST = 2**16
_SHORTEST = 6
# Each tone is at least 6 dB over the noise, and has four times the energy left unexplained.
_MARGIN = 4.0
# A tone that explains less of what is left shows that this is no sum of a few tones.
_LEAST_SHARE = 0.25
_ROUNDS = 3


def fit_tones(samples: NDArray[np.complex64], floor: float) -> FloatArray | None:
    """Return two or three tones that explain the samples, or None if there are no such."""
    if not 2 * _SHORTEST <= len(samples) <= _LONGEST:
        return None
    residual = samples.astype(np.complex128)
    bins = 2 << (len(samples) - 1).bit_length()
    noise = floor * len(samples)
    left = np.vdot(residual, residual).real - noise
    tones = np.zeros((_MOST_TONES, 5))
    for count in range(1, _MOST_TONES + 1):
        peak = np.abs(np.fft.fft(residual, bins)).argmax()
        tones[count - 1, LAST], tones[count - 1, OMEGA] = len(samples), 2 * math.pi * peak / bins
        _refit(residual, tones[:count], np.empty_like(residual))
        before, left = left, np.vdot(residual, residual).real - noise
        if count > 1 and _explain(tones[:count].tolist(), left, floor):
            return tones[:count]
        if left > (1 - _LEAST_SHARE) * before:
            break
    return None


def _explain(tones: list[list[float]], left: float, floor: float) -> bool:
    for n, (first, last, omega, real, imaginary) in enumerate(tones):
        power, length = real**2 + imaginary**2, last - first
        if length < _SHORTEST or power < _MARGIN * max(floor, left / length):
            return False
        for other in tones[:n]:
            # Tones that are not a cycle apart may as well be steps in the shape of one pulse.
            apart = abs(math.remainder(omega - other[OMEGA], 2 * math.pi))
            if apart * min(length, other[LAST] - other[FIRST]) < 2 * math.pi:
                return False
    return True


@kernel
def _refit(residual: Complexes, tones: FloatArray, baseband: Complexes) -> None:
    """Fit each tone in turn, newest first, to what the others leave. `residual` is kept so."""
    for _ in range(_ROUNDS):
        for n in range(len(tones) - 1, -1, -1):
            tone = tones[n]
            _add(residual, tone, 1.0)
            turn, phasor = _phasor(-tone[OMEGA]), 1 + 0j
            for at in range(len(residual)):
                baseband[at] = residual[at] * phasor
                phasor *= turn
            first, last = _gate(baseband, int(tone[FIRST]), int(tone[LAST]))
            middle = (first + last) // 2
            early, late = _total(baseband, first, middle), _total(baseband, middle, last)
            drift = late * early.conjugate()
            angle = math.atan2(drift.imag, drift.real)
            error = 2 * angle / (last - first)
            amplitude = (early * _phasor(angle / 2) + late * _phasor(-angle / 2)) * (
                _phasor(-error * (first + last - 1) / 2) * (1 / (last - first))
            )
            tone[FIRST], tone[LAST], tone[OMEGA] = first, last, tone[OMEGA] + error
            tone[REAL], tone[IMAGINARY] = amplitude.real, amplitude.imag
            _add(residual, tone, -1.0)


@helper
def _phasor(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@helper
def _add(residual: Complexes, tone: FloatArray, sign: float) -> None:
    turn = _phasor(tone[OMEGA])
    value = sign * complex(tone[REAL], tone[IMAGINARY]) * _phasor(tone[OMEGA] * tone[FIRST])
    for at in range(int(tone[FIRST]), int(tone[LAST])):
        residual[at] += value
        value *= turn


@helper
def _total(baseband: Complexes, first: int, last: int) -> complex:
    total = 0j
    for at in range(first, last):
        total += baseband[at]
    return total


@helper
def _gate(baseband: Complexes, first: int, last: int) -> tuple[int, int]:
    """Return the stretch in which the tone is most likely on, given its level in the last such."""
    level = _total(baseband, first, last) * (1 / (last - first))
    half = (level.real**2 + level.imag**2) / 2
    best = run = 0.0
    run_first = 0
    for at in range(len(baseband)):
        run += baseband[at].real * level.real + baseband[at].imag * level.imag - half
        if run <= 0:
            run, run_first = 0.0, at + 1
        elif run > best:
            best, first, last = run, run_first, at + 1
    return first, last
