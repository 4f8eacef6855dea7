"""The measured values of a named pattern, whether of intervals or of frequencies."""

from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Span
from pdwkit.recognize.channels import joined
from pdwkit.recognize.steps import Steps, dwell_steps, stagger_steps
from pdwkit.recognize.study import Fits
from pdwkit.recognize.waves import WAVES
from pdwkit.timing.alignment import Alignment
from pdwkit.timing.robust import quantile, robust_sd

# A random pattern's ends are read at this share, so that a stray cannot set them.
_END_SHARE = 0.025
# A wave's range and period are measured only if this much of a period was seen.
_LEAST_PERIODS = 0.9


@dataclass(frozen=True, kw_only=True)
class Shape:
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


def measure_shape(fits: Fits | None, pattern: str, alignment: Alignment) -> Shape:
    """Measure a series as the given pattern."""
    if fits is None:
        return Shape()
    series = fits.series
    if pattern in ("fixed", "stable"):
        return Shape(mean=series.mean, noise=series.sd, fitted=np.full(len(series), series.mean))
    if pattern in WAVES:
        return _wave(fits, pattern)
    if pattern in ("agile", "jitter", "unknown"):
        low, high = quantile(series.bulk, _END_SHARE), quantile(series.bulk, 1 - _END_SHARE)
        beyond = (high - low) * _END_SHARE / (1 - 2 * _END_SHARE)
        return Shape(mean=series.mean, span=(low - beyond, high + beyond))
    if pattern == "stagger":
        return _stepped(fits, stagger_steps(fits, alignment), held=False)
    if pattern == "dwell_switch":
        return _stepped(fits, dwell_steps(fits, alignment), held=True)
    found = joined(fits.levels, fits.step / series.sd, series.sd)
    channels = series.mean + series.sd * found.centres
    steps = Steps(channels, found.nearest(series.scaled), None, cyclic=False)
    return _stepped(fits, steps if len(channels) > 1 else None, held=False)


def _stepped(fits: Fits, steps: Steps | None, held: bool) -> Shape:
    if steps is None:
        return Shape()
    holds = steps.holds if held else np.ones(len(steps.levels))
    errors = (fits.series.values - steps.fitted)[steps.level >= 0]
    return Shape(
        mean=None if holds is None else float(steps.levels @ holds / holds.sum()),
        noise=max(robust_sd(errors), fits.series.floor),
        span=(float(steps.levels.min()), float(steps.levels.max())),
        levels=tuple(steps.levels.tolist()),
        holds=None if steps.holds is None else tuple(steps.holds.tolist()),
        period_pulses=float(holds.sum()) if steps.cyclic and holds is not None else None,
        fitted=steps.fitted,
    )


def _wave(fits: Fits, pattern: str) -> Shape:
    series = fits.series
    wave = fits.wave(pattern)
    fitted = series.values - series.sd * wave.residuals
    noise = series.sd * wave.noise
    seen = (series.index[1:] - series.index[:-1])[series.stretch[1:] == series.stretch[:-1]].sum()
    if seen < _LEAST_PERIODS * wave.period_pulses:
        return Shape(noise=noise, fitted=fitted)
    centre, reach = series.mean + series.sd * wave.centre, series.sd * wave.amplitude
    span = (centre - reach, centre + reach)
    if pattern.startswith("ramp"):
        # A sawtooth of few pulses stops a step short of where its line would end.
        ordered = np.sort(fitted[np.abs(wave.residuals) <= 4 * wave.noise])
        span = (float(ordered[0]), float(ordered[-1])) if len(ordered) else span
    return Shape(
        mean=sum(span) / 2, noise=noise, span=span, period_pulses=wave.period_pulses, fitted=fitted
    )
