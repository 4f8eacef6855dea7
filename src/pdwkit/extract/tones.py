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
    tones = np.zeros((_MOST_TONES, 5))
    scratch = np.empty(2 << (len(samples) - 1).bit_length(), np.complex128)
    count = _fit(samples.astype(np.complex128), floor, scratch, tones)
    return tones[:count] if count else None


@kernel
def _fit(residual: Complexes, floor: float, scratch: Complexes, tones: FloatArray) -> int:
    """Add tones, strongest first, until they explain the samples. Return their count, or 0."""
    left = _excess(residual, floor)
    for count in range(1, _MOST_TONES + 1):
        tones[count - 1, LAST] = len(residual)
        tones[count - 1, OMEGA] = _strongest(residual, scratch)
        _refit(residual, tones, count, scratch[: len(residual)])
        before, left = left, _excess(residual, floor)
        if count > 1 and _explain(tones, count, left, floor):
            return count
        if left > (1 - _LEAST_SHARE) * before:
            break
    return 0


@helper
def _excess(residual: Complexes, floor: float) -> float:
    """Return the energy that is more than noise."""
    energy = 0.0
    for at in range(len(residual)):
        energy += residual[at].real ** 2 + residual[at].imag ** 2 - floor
    return energy


@helper
def _strongest(residual: Complexes, spectrum: Complexes) -> float:
    """Return the frequency of the highest bin of a radix-2 FFT, which numba does not supply."""
    size = len(spectrum)
    for at in range(size):
        spectrum[at] = residual[at] if at < len(residual) else 0j
    half = size // 2
    while half:
        turn, twiddle = _phasor(-math.pi / half), 1 + 0j
        for offset in range(half):
            for at in range(offset, size, 2 * half):
                one, other = spectrum[at], spectrum[at + half]
                spectrum[at], spectrum[at + half] = one + other, (one - other) * twiddle
            twiddle *= turn
        half //= 2
    peak, most = 0, 0.0
    for at in range(size):
        power = spectrum[at].real ** 2 + spectrum[at].imag ** 2
        if power > most:
            peak, most = at, power
    # The bins lie in bit-reversed order.
    index, bit = 0, 1
    while bit < size:
        index, bit = 2 * index + (peak // bit) % 2, 2 * bit
    return 2 * math.pi * index / size


@helper
def _explain(tones: FloatArray, count: int, left: float, floor: float) -> bool:
    for n in range(count):
        power = tones[n, REAL] ** 2 + tones[n, IMAGINARY] ** 2
        length = tones[n, LAST] - tones[n, FIRST]
        if length < _SHORTEST or power < _MARGIN * max(floor, left / length):
            return False
        for other in range(n):
            # Tones that are not a cycle apart may as well be steps in the shape of one pulse.
            cycles = (tones[n, OMEGA] - tones[other, OMEGA]) / (2 * math.pi)
            apart = abs(cycles - math.floor(cycles + 0.5))
            if apart * min(length, tones[other, LAST] - tones[other, FIRST]) < 1:
                return False
    return True


@helper
def _refit(residual: Complexes, tones: FloatArray, count: int, baseband: Complexes) -> None:
    """Fit each tone in turn, newest first, to what the others leave. `residual` is kept so."""
    for _ in range(_ROUNDS):
        for n in range(count - 1, -1, -1):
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
