"""The measured values of a named pattern, whether of intervals or of frequencies."""

from typing import NamedTuple

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Span
from pdwkit.recognize.channels import joined
from pdwkit.recognize.steps import Steps, dwell_steps, stagger_steps
from pdwkit.recognize.study import Fits
from pdwkit.recognize.waves import WAVES
from pdwkit.timing.robust import quantile, robust_sd

# A random pattern's ends are read at this share, so that a stray cannot set them.
_END_SHARE = 0.025
# A wave's range and period are measured only if this much of a period was seen.
_LEAST_PERIODS = 0.9


class Shape(NamedTuple):
    """What a series shows of its pattern, in its own unit. What it does not show is None.

    `mean` is that of the whole pattern, not of the part seen. `fitted` is the pattern's value at
    each of the series' values.
    """

    mean: float | None = None
    noise: float | None = None
    span: Span | None = None
    levels: tuple[float, ...] | None = None
    holds: tuple[float, ...] | None = None
    period_pulses: float | None = None
    fitted: FloatArray | None = None


def measure_shape(fits: Fits | None, pattern: str) -> Shape:
    """Measure a series as the given pattern."""
    if fits is None:
        return Shape()
    if pattern in ("fixed", "stable"):
        return Shape(mean=fits.mean, noise=fits.sd, fitted=np.full(len(fits.values), fits.mean))
    if pattern in WAVES:
        return _wave(fits, WAVES.index(pattern))
    if pattern in ("agile", "jitter", "unknown"):
        low, high = quantile(fits.bulk, _END_SHARE), quantile(fits.bulk, 1 - _END_SHARE)
        beyond = (high - low) * _END_SHARE / (1 - 2 * _END_SHARE)
        return Shape(mean=fits.mean, span=(low - beyond, high + beyond))
    if pattern == "stagger":
        return _stepped(fits, stagger_steps(fits), held=False)
    if pattern == "dwell_switch":
        return _stepped(fits, dwell_steps(fits), held=True)
    found = joined(fits.levels, fits.step / fits.sd, fits.sd)
    channels = fits.mean + fits.sd * found.centres
    steps = Steps(channels, found.nearest(fits.scaled), None, cyclic=False)
    return _stepped(fits, steps if len(channels) > 1 else None, held=False)


def _stepped(fits: Fits, steps: Steps | None, held: bool) -> Shape:
    if steps is None:
        return Shape()
    holds = steps.holds if held else np.ones(len(steps.levels))
    errors = (fits.values - steps.fitted)[steps.level >= 0]
    return Shape(
        mean=None if holds is None else float(steps.levels @ holds / holds.sum()),
        noise=max(robust_sd(errors), fits.floor),
        span=(float(steps.levels.min()), float(steps.levels.max())),
        levels=tuple(steps.levels.tolist()),
        holds=None if steps.holds is None else tuple(steps.holds.tolist()),
        period_pulses=float(holds.sum()) if steps.cyclic and holds is not None else None,
        fitted=steps.fitted,
    )


def _wave(fits: Fits, shape: int) -> Shape:
    centre, amplitude, period_pulses, noise, residuals = fits.study.waves.one(fits.row, shape)
    fitted = fits.values - fits.sd * residuals
    seen = fits.index[-1] - fits.index[0]
    if fits.stretch[0] != fits.stretch[-1]:
        seen = (fits.index[1:] - fits.index[:-1]) @ (fits.stretch[1:] == fits.stretch[:-1])
    if seen < _LEAST_PERIODS * period_pulses:
        return Shape(noise=fits.sd * noise, fitted=fitted)
    centre, reach = fits.mean + fits.sd * centre, fits.sd * amplitude
    span = (centre - reach, centre + reach)
    # A sawtooth of few pulses stops a step short of where its line would end.
    if WAVES[shape].startswith("ramp") and len(near := fitted[np.abs(residuals) <= 4 * noise]):
        span = (near.item(near.argmin()), near.item(near.argmax()))
    mean, noise = sum(span) / 2, fits.sd * noise
    return Shape(mean=mean, noise=noise, span=span, period_pulses=period_pulses, fitted=fitted)
