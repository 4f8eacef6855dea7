"""From a run of one mode's pulses to its description."""

import math
from dataclasses import fields, replace

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Description
from pdwkit.pulses import PW, RF, Pulses
from pdwkit.recognize.channels import hopper_checked, scattered
from pdwkit.recognize.classifier import MAX_CONFIDENCE, EvidenceModel
from pdwkit.recognize.levels import find_levels
from pdwkit.recognize.models import PatternModel
from pdwkit.recognize.passes import pass_starts, with_uneven_silences, without_silences
from pdwkit.recognize.series import Series
from pdwkit.recognize.shapes import Shape, measure_shape
from pdwkit.recognize.study import FIRST_LOOK_PULSES, Study, study
from pdwkit.timing.chain import align_chain
from pdwkit.timing.robust import median, quantile, robust_sd, step_of

# Below this confidence, more pulses are looked at if there are any.
_SURE = 0.95
_LOOK_GROWTH = 3
# A run that is no longer than this many looks is taken whole.
_WORTH_CUTTING = 1.6
# The standard error wanted of a jittered mean, as a share of it.
_MEAN_ERROR = 0.003
_WIDTH_PULSES = 640
# A real oscillator wanders by this much, and no pattern is as small.
_WANDER_MHZ = 0.001
# Without a pattern, a mean interval means something only if little had to be explained away.
_FEW_FLAWS = 0.1
# Widths differ if they are this far apart, both as a ratio and against their noise.
_WIDTH_GAP, _WIDTH_GAP_SDS = math.log(1.08), 6.0
_LEAST_WIDTH_SHARE = 0.03
# A radar may send on two frequencies at once, but not on two as close as this.
_ONE_FREQUENCY_SHARE = 0.001
# A receiver's timing noise is taken to be under this share of the interval.
_STEADY_SHARE = 0.001
_TIMING = [
    *(each.name for each in fields(Description) if each.name.startswith("pri_")),
    *("frame_us", "toa_noise_us", "lost_share"),
]


def describe_run(run: Pulses, whole: bool, model: PatternModel) -> Description:
    """Describe one or more pulses in time order. `whole` says that they are all there are."""
    if (starts := pass_starts(run)) is None:
        return _describe_looks(run, whole, model)
    described = _describe_looks(with_uneven_silences(run, starts), whole, model)
    if described.pri_pattern not in ("stable", "jitter", "dwell_switch"):
        # Among so many silences, the model takes equal intervals for a stagger.
        closed = _describe_looks(without_silences(run, starts), whole, model)
        # Closing up also hides a real stagger, whose levels then show as noise.
        noise_us = described.toa_noise_us or _STEADY_SHARE * (closed.pri_us or 0)
        if closed.pri_pattern == "stable" and (closed.toa_noise_us or 0) < 2 * noise_us:
            described = replace(described, **{key: getattr(closed, key) for key in _TIMING})
    first_us, last_us = run.toa_us[[-described.pulses, -1]].tolist()
    return replace(described, first_toa_us=first_us, last_toa_us=last_us)


def _describe_looks(run: Pulses, whole: bool, model: PatternModel) -> Description:
    look = FIRST_LOOK_PULSES
    while True:
        excerpt = len(run) > _WORTH_CUTTING * look
        studied = study(run[-look:] if excerpt else run)
        described = _describe(studied, whole and not excerpt, model)
        if not excerpt or _complete(described, studied, look):
            break
        look *= _LOOK_GROWTH
    if excerpt and described.pri_pattern == "jitter" and studied.pri:
        described = replace(described, pri_us=_jitter_mean_us(run, studied.pri.series))
    return _with_widths(described, run[-_WIDTH_PULSES:].features[:, PW])


def _describe(studied: Study, whole: bool, model: PatternModel) -> Description:
    pulses = studied.pulses
    verdict = (
        model.judge(studied) if isinstance(model, EvidenceModel) else model.classify([pulses])[0]
    )
    if (hops := studied.rf) and verdict.rf_pattern == "hopping":
        if (errors := scattered(hops)) is not None:
            features = pulses.features.copy()
            features[np.isin(features[:, RF], hops.series.values[errors]), RF] = np.nan
            studied = study(replace(pulses, features=features))
            verdict = replace(verdict, rf_pattern="fixed")
        else:
            verdict = replace(verdict, rf_pattern=hopper_checked(hops))
    if studied.rf and np.ptp(studied.rf.series.bulk) < _WANDER_MHZ:
        verdict = replace(verdict, rf_pattern="fixed", rf_confidence=MAX_CONFIDENCE)
    named = Description(
        pulses=len(pulses),
        first_toa_us=float(pulses.toa_us[0]),
        last_toa_us=float(pulses.toa_us[-1]),
        **vars(verdict),
    )
    if _clock_too_coarse(pulses):
        return _with_frequencies(
            replace(named, pri_pattern="unknown", pri_confidence=None), studied
        )
    return _with_frequencies(_with_intervals(named, studied, whole), studied)


def _clock_too_coarse(pulses: Pulses) -> bool:
    """Say whether many distinct pulses on one frequency share a time, which hides the intervals."""
    tied = np.flatnonzero(pulses.toa_us[1:] == pulses.toa_us[:-1])
    changes = np.abs(pulses.features[tied + 1] - pulses.features[tied])
    hopped = changes[:, RF] > _ONE_FREQUENCY_SHARE * np.abs(pulses.features[tied, RF])
    return bool(np.sum((changes > 0).any(axis=1) & ~hopped) > _FEW_FLAWS * len(pulses))


def _complete(described: Description, studied: Study, look: int) -> bool:
    """Say whether more pulses would add little."""
    # Two rounds of a dwell's cycle show that no level is missing.
    rounds = look / (described.pri_period_pulses or math.inf)
    if described.pri_pattern == "dwell_switch" and rounds < 2:
        return False
    named: list[tuple[str, float | None]] = [(described.pri_pattern, described.pri_confidence)]
    named += [(described.rf_pattern, described.rf_confidence)] if studied.rf else []
    sure = all(name != "unknown" and (confidence or 0) >= _SURE for name, confidence in named)
    return sure or look > FIRST_LOOK_PULSES


def _jitter_mean_us(run: Pulses, intervals: Series) -> float:
    """Return the mean of as many random intervals as it takes to know it well."""
    needed = max(int((intervals.sd / intervals.mean / _MEAN_ERROR) ** 2), FIRST_LOOK_PULSES)
    return align_chain(np.unique(run.toa_us[-needed:]), intervals.floor).mean_us


def _with_intervals(known: Description, studied: Study, whole: bool) -> Description:
    alignment, pattern = studied.alignment, known.pri_pattern
    if alignment is None or not alignment.counts.any():
        return known
    if pattern == "unknown" or studied.pri is None:
        intervals = alignment.links_us
        # A handful of intervals says something only if they agree.
        steady = len(intervals) >= 8 or np.ptp(intervals) < 0.02 * alignment.mean_us
        usable = steady and alignment.flaws < _FEW_FLAWS
        return replace(known, pri_us=alignment.mean_us if usable else None)

    shape = measure_shape(studied.pri, pattern, alignment)
    # Levels that differ by less than a receiver's own noise are one level.
    levels, noise_us = shape.levels or (0.0,), shape.noise or 0.0
    if pattern == "stagger" and np.ptp(levels) < noise_us < _STEADY_SHARE * min(levels):
        return _with_intervals(replace(known, pri_pattern="stable"), studied, whole)
    # The mean of the intervals that were sent, unless they are a part that could mislead.
    own = pattern != "stagger" and (whole or pattern in ("stable", "jitter"))
    pri_us = alignment.mean_us if own or shape.mean is None else shape.mean
    framed = shape.levels and shape.period_pulses and shape.mean
    return replace(
        known,
        pri_us=pri_us,
        pri_levels_us=shape.levels,
        pri_dwell_pulses=shape.holds,
        pri_range_us=shape.span,
        pri_period_pulses=shape.period_pulses,
        frame_us=(shape.period_pulses or 0) * (shape.mean or 0) if framed else None,
        toa_noise_us=shape.noise and shape.noise / math.sqrt(2),
        lost_share=alignment.lost_share,
    )


def _with_frequencies(known: Description, studied: Study) -> Description:
    alignment = studied.alignment
    shape = measure_shape(studied.rf, known.rf_pattern, alignment) if alignment else Shape()
    return replace(
        known,
        rf_mhz=typical(studied.pulses.features[:, RF]) if shape.mean is None else shape.mean,
        rf_noise_mhz=shape.noise,
        rf_levels_mhz=shape.levels,
        rf_range_mhz=shape.span,
        rf_period_pulses=shape.period_pulses,
    )


def _with_widths(known: Description, pw_us: FloatArray) -> Description:
    widths = pw_us[np.isfinite(pw_us) & (pw_us > 0)]
    if len(widths) < 3:
        return replace(known, pw_us=typical(widths))
    usual_us = quantile(np.sort(widths), 0.5)
    # A step of over a third of the width would be no receiver's resolution, but a second width.
    step = step_of(widths, 1e-6 * usual_us) / usual_us
    logs = np.log(widths)
    found = find_levels(logs, max(0.002, 0.4 * step * (step < 0.34)))
    centres = found.centres[found.sizes >= max(_LEAST_WIDTH_SHARE * len(logs), 2)]
    # Noise that is the same in µs splits a narrow width's cloud into several levels.
    apart = np.diff(centres) > max(_WIDTH_GAP, _WIDTH_GAP_SDS * found.noise)
    group = np.searchsorted((centres[1:] + centres[:-1])[apart] / 2, logs)
    levels = np.array([median(widths[group == each]) for each in range(apart.sum() + 1)])
    return replace(
        known,
        pw_us=float(levels[np.argmin(np.abs(levels - usual_us))]),
        pw_noise_us=robust_sd(widths - levels[group]),
        pw_levels_us=tuple(levels.tolist()) if len(levels) > 1 else None,
    )


def typical(values: FloatArray) -> float | None:
    """Return the median of the values that were measured, or None."""
    measured = values[np.isfinite(values)]
    return median(measured) if len(measured) else None
