"""From a run of one mode's pulses to its description."""

import math
from dataclasses import replace

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Description
from pdwkit.pulses import PW, RF, Pulses
from pdwkit.recognize.classifier import EvidenceModel
from pdwkit.recognize.evidence import FIRST_LOOK_PULSES, Fits, Study, study
from pdwkit.recognize.levels import find_levels
from pdwkit.recognize.models import PatternModel, Verdict
from pdwkit.recognize.shapes import measure_shape
from pdwkit.timing.chain import align_chain
from pdwkit.timing.robust import median, quantile, robust_sd, step_of

# Below this confidence, more pulses are looked at if there are any.
_SURE = 0.97
# Until each level has come up about this often, one may still be missing.
_VISITS_A_LEVEL = 5
# Without a pattern, a mean interval means something only if little had to be explained away.
_FEW_FLAWS = 0.1
# Widths differ if they are this far apart, both as a ratio and against their noise.
_WIDTH_GAP, _WIDTH_GAP_SDS = math.log(1.08), 6.0
_LEAST_WIDTH_SHARE = 0.03


def describe_run(run: Pulses, whole: bool, model: PatternModel) -> Description:
    """Describe one or more pulses in time order. `whole` says that they are all there are."""
    excerpt = len(run) > 1.6 * FIRST_LOOK_PULSES
    studied = study(run[-FIRST_LOOK_PULSES:] if excerpt else run)
    verdict = _judge(studied, model)
    if excerpt and _wants_more(studied, verdict):
        excerpt, studied = False, study(run)
        verdict = _judge(studied, model)
    named = Description(
        pulses=len(run),
        first_toa_us=float(run.toa_us[0]),
        last_toa_us=float(run.toa_us[-1]),
        rf_pattern=verdict.rf_pattern,
        rf_confidence=verdict.rf_confidence,
        pri_pattern=verdict.pri_pattern,
        pri_confidence=verdict.pri_confidence,
    )
    described = _with_intervals(named, studied, whole and not excerpt)
    if excerpt and verdict.pri_pattern == "jitter" and studied.pri:
        # The mean of random intervals is worth all the pulses that there are.
        mean_us = align_chain(np.unique(run.toa_us), studied.pri.series.floor).mean_us
        described = replace(described, pri_us=mean_us)
    return _with_widths(_with_frequencies(described, studied), studied.pulses.features[:, PW])


def _judge(studied: Study, model: PatternModel) -> Verdict:
    if isinstance(model, EvidenceModel):
        return model.judge(studied)
    return model.classify([studied.pulses])[0]


def _wants_more(studied: Study, verdict: Verdict) -> bool:
    return studied.pri is None or any(
        fits is not None and _unfinished(fits, pattern, confidence)
        for fits, pattern, confidence in (
            (studied.rf, verdict.rf_pattern, verdict.rf_confidence),
            (studied.pri, verdict.pri_pattern, verdict.pri_confidence),
        )
    )


def _unfinished(fits: Fits, pattern: str, confidence: float | None) -> bool:
    if pattern in ("hopping", "dwell_switch"):
        level = fits.levels.nearest(fits.series.scaled)
        moves = np.count_nonzero(np.diff(level[level >= 0]))
        if moves < _VISITS_A_LEVEL * len(fits.levels.centres):
            return True
    return pattern == "unknown" or (confidence or 0.0) < _SURE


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

    shape = measure_shape(studied.pri, pattern, alignment.frame_pulses)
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
    shape = measure_shape(studied.rf, known.rf_pattern)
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
