"""Sawtooth, sinusoid and triangle fits, with a free phase after each unsure count of pulses."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import helper, kernel
from pdwkit.recognize.series import Series
from pdwkit.timing.robust import quantile

WAVES = ("ramp_up", "ramp_down", "sine", "triangular")
_RAMP_UP, _RAMP_DOWN, _SINE, _TRIANGLE = range(len(WAVES))
# Below this period, one pulse miscounted shifts the phase too far to ignore.
_SHORT_PERIOD_PULSES = 48
_START_PHASES = 16
_MAX_STEPS = 12


@dataclass(frozen=True)
class Wave:
    """A fitted wave, in the series' scaled unit. `phases` are in turns, one for each value."""

    centre: float
    amplitude: float
    period_pulses: float
    noise: float
    phases: FloatArray
    residuals: FloatArray


def fit_wave(series: Series, shape: str, period_pulses: float) -> Wave:
    """Fit one of `WAVES`, starting from a rough period.

    >>> k, zeros = np.arange(60), np.zeros(60, np.int64)
    >>> wave = fit_wave(Series(k, np.sin(k * 2 * np.pi / 13.7), zeros, zeros, k, 1e-6), "sine", 14)
    >>> round(wave.period_pulses, 3)
    13.7
    """
    parts = series.piece if period_pulses < _SHORT_PERIOD_PULSES else series.stretch
    starts = np.concatenate([[0], np.flatnonzero(parts[1:] != parts[:-1]) + 1, [len(series)]])
    low, high = quantile(series.bulk, 0.02), quantile(series.bulk, 0.98)
    centre, amplitude = ((low + high) / 2 - series.mean) / series.sd, (high - low) / 2 / series.sd
    fit = np.array([centre, max(amplitude, 0.1), 1 / period_pulses, 1.0])
    phases, residuals = np.empty(len(series)), np.empty(len(series))
    scratch = np.zeros((len(starts) + 8, 6))
    floor = series.floor / series.sd
    number = WAVES.index(shape)
    _fit(series.index, series.scaled, starts, number, floor, fit, phases, residuals, scratch)
    centre, amplitude, rate, noise = fit.tolist()
    return Wave(centre, amplitude, 1 / rate, noise, phases, residuals)


@helper
def _height(shape: int, phase: float, wanted: float, slack: float) -> tuple[float, float]:
    """Return the wave's height, from -1 to 1, and its slope for each turn.

    Within `slack` turns of a sawtooth's edge, the side that is nearer to `wanted` is taken.
    """
    phase -= np.floor(phase)
    if shape == _SINE:
        return -math.cos(2 * math.pi * phase), 2 * math.pi * math.sin(2 * math.pi * phase)
    if shape == _TRIANGLE:
        return (4 * phase - 1, 4.0) if phase < 0.5 else (3 - 4 * phase, -4.0)
    sign = 1.0 if shape == _RAMP_UP else -1.0
    height = 2 * phase - 1
    if phase < slack and sign * wanted > height + 1:
        height += 2
    elif phase > 1 - slack and sign * wanted < height - 1:
        height -= 2
    return sign * height, 2 * sign


@kernel
def _fit(
    index: IntArray,
    values: FloatArray,
    starts: IntArray,
    shape: int,
    floor: float,
    fit: FloatArray,
    phases: FloatArray,
    residuals: FloatArray,
    scratch: FloatArray,
) -> None:
    """Improve `fit` (centre, amplitude, turns a pulse, noise) by robust Gauss-Newton steps.

    Each part's phase is eliminated from the normal equations, which leaves three unknowns. Rows
    of `scratch`: 0-3 a part's equations, 4-6 the sum of all, 7 one value's terms, then for each
    part its phase equation and, last, its phase.
    """
    parts = len(starts) - 1
    spare = len(values) - parts - 3.0
    slack = 0.08 + 0.6 * fit[2] if fit[2] < 0.2 else 0.2
    # A triangle is near enough to a sinusoid to start from, and quicker.
    rough = _TRIANGLE if shape == _SINE else shape
    total = 0.0
    for part in range(parts):
        middle = (index[starts[part]] + index[starts[part + 1] - 1]) / 2
        least = np.inf
        for trial in range(_START_PHASES):
            cost = 0.0
            for i in range(starts[part], starts[part + 1]):
                wanted = (values[i] - fit[0]) / fit[1]
                phase = trial / _START_PHASES + fit[2] * (index[i] - middle)
                error = (wanted - _height(rough, phase, wanted, slack)[0]) ** 2
                cost += error if error < 1 else 1.0
            if cost < least:
                least, scratch[8 + part, 5] = cost, trial / _START_PHASES
        total += least
    noise = fit[1] * math.sqrt(total / len(values)) + floor

    for step in range(_MAX_STEPS + 1):
        squares, weights = 0.0, 0.0
        for part in range(parts):
            for row in range(7 if part == 0 else 4):
                for column in range(5):
                    scratch[row, column] = 0.0
            middle = (index[starts[part]] + index[starts[part + 1] - 1]) / 2
            for i in range(starts[part], starts[part + 1]):
                phases[i] = scratch[8 + part, 5] + fit[2] * (index[i] - middle)
                height, slope = _height(shape, phases[i], (values[i] - fit[0]) / fit[1], slack)
                residuals[i] = values[i] - fit[0] - fit[1] * height
                weight = 1 / (1 + (residuals[i] / (3 * noise)) ** 2) ** 2
                squares += weight * residuals[i] ** 2
                weights += weight
                scratch[7, 0], scratch[7, 1] = 1.0, height
                scratch[7, 2], scratch[7, 3] = fit[1] * slope * (index[i] - middle), fit[1] * slope
                scratch[7, 4] = residuals[i]
                for row in range(4):
                    term = weight * scratch[7, row]
                    for column in range(5):
                        scratch[row, column] += term * scratch[7, column]
            for column in range(5):
                scratch[8 + part, column] = scratch[3, column] / (scratch[3, 3] * 1.001 + 1e-3)
                for row in range(3):
                    scratch[4 + row, column] += scratch[row, column]
                    scratch[4 + row, column] -= scratch[row, 3] * scratch[8 + part, column]
        # The weights shrink a normal sample's standard deviation by this factor.
        latest = math.sqrt(squares / weights) / 0.84
        latest = latest if latest > floor else floor
        settled = step > 1 and latest > (0.99 if latest < 0.5 else 0.9) * noise
        noise = latest
        if settled or step == _MAX_STEPS:
            break
        for pivot in range(3):
            scratch[4 + pivot, pivot] += 1e-4 * scratch[4 + pivot, pivot] + 1e-3
            for row in range(3):
                if row != pivot:
                    factor = scratch[4 + row, pivot] / scratch[4 + pivot, pivot]
                    for column in range(5):
                        scratch[4 + row, column] -= factor * scratch[4 + pivot, column]
        for row in range(3):
            change = scratch[4 + row, 4] / scratch[4 + row, row]
            # Amplitude and rate at most halve or double in a step, so they stay positive.
            if row > 0 and not -0.5 * fit[row] <= change <= fit[row]:
                change = fit[row] if change > 0 else -0.5 * fit[row]
            fit[row] += change
            for part in range(parts):
                scratch[8 + part, 5] -= change * scratch[8 + part, row]
        for part in range(parts):
            scratch[8 + part, 5] += scratch[8 + part, 4]
    fit[3] = noise * math.sqrt(len(values) / spare) if spare >= 1 else 1.0
