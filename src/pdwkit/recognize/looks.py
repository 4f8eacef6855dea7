"""Name and measure the patterns of a batch of trains."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.pulses import Pulses
from pdwkit.recognize.channels import hopper_checked, scattered
from pdwkit.recognize.classifier import MAX_CONFIDENCE, EvidenceModel
from pdwkit.recognize.shapes import measure_shape
from pdwkit.recognize.study import Fits, Study
from pdwkit.recognize.verdicts import PatternModel
from pdwkit.timing.alignment import FALSE
from pdwkit.timing.robust import typical
from pdwkit.timing.rows import Rows
from pdwkit.tracks import RF, TOA

# A real oscillator wanders by this much, and no pattern is as small.
_WANDER_MHZ = 0.001
# Without a pattern, a mean interval means something only if little had to be explained away.
_FEW_FLAWS = 0.1
# A radar may send on two frequencies at once, but not on two as close as this.
_ONE_FREQUENCY_SHARE = 0.001
# A receiver's timing noise is taken to be under this share of the interval.
STEADY_SHARE = 0.001
# No noise spreads a stable interval by this share of it.
_WIDEST_NOISE_SHARE = 0.2

Draft = dict[str, Any]
"""The fields of a `Description` that are known so far."""


@dataclass
class Look:
    """Consecutive pulses, and what they show. `whole` says that they are all there are."""

    table: FloatArray
    whole: bool
    known: Draft = field(default_factory=dict)
    pri: Fits | None = None
    rf: Fits | None = None

    def __len__(self) -> int:
        return len(self.table)


def examine(looks: list[Look], model: PatternModel) -> list[Look]:
    """Fill in the looks, and return them."""
    rows = Rows([len(look) for look in looks])
    table = np.concatenate([look.table for look in looks])
    study = Study(rows, table[:, TOA], table[:, RF])
    if isinstance(model, EvidenceModel):
        verdicts = model.judge(study)
    else:
        verdicts = model.classify([_as_pulses(look.table) for look in looks])
    coarse = _clock_too_coarse(rows, table)
    for look, verdict, pri, rf, blind in zip(looks, verdicts, *study.fits(), coarse, strict=True):
        look.known, look.pri, look.rf = {"pulses": len(look), **vars(verdict)}, pri, rf
        _add_frequencies(look)
        if blind or (pri and verdict.pri_pattern == "stable" and _scatters(pri)):
            look.known |= {"pri_pattern": "unknown", "pri_confidence": None}

    aligned, shares = study.aligned, study.aligned.shares()
    means_us, flaws = aligned.mean_us().tolist(), shares.flaws
    for row, train in enumerate(study.trains.tolist()):
        look, mean_us = looks[train], means_us[row]
        if look.pri and look.known["pri_pattern"] != "unknown":
            look.known |= _intervals(look.pri, look.known["pri_pattern"], mean_us, look.whole)
            look.known["lost_share"] = shares.lost.item(row)
        elif flaws[row] < _FEW_FLAWS and not coarse[train]:
            own = aligned.rows[row]
            links_us = np.diff(aligned.toa_us[own][aligned.counts[own] != FALSE])
            # A handful of intervals says something only if they agree.
            if len(links_us) >= 8 or np.ptp(links_us) < 0.02 * mean_us:
                look.known["pri_us"] = mean_us
    return looks


def _scatters(intervals: Fits) -> bool:
    """With most pulses lost, gaps of several intervals may have been taken for single ones."""
    return intervals.sd > max(_WIDEST_NOISE_SHARE * intervals.mean, 2 * intervals.floor)


def _as_pulses(table: FloatArray) -> Pulses:
    return Pulses(np.arange(len(table)), table[:, TOA].copy(), table[:, RF:].copy())


def _clock_too_coarse(rows: Rows, table: FloatArray) -> BoolArray:
    """Say whether many distinct pulses on one frequency share a time, which hides the intervals."""
    tied = (rows.steps(table[:, TOA]) == 0).nonzero()[0]
    changes = np.abs(table[tied] - table[tied - 1])
    hopped = changes[:, RF] > _ONE_FREQUENCY_SHARE * np.abs(table[tied - 1, RF])
    distinct = tied[(changes > 0).any(axis=1) & ~hopped]
    return np.bincount(rows.holding(distinct), minlength=len(rows)) > _FEW_FLAWS * rows.sizes


def _intervals(fits: Fits, pattern: str, mean_us: float, whole: bool) -> Draft:
    shape = measure_shape(fits, pattern)
    # Levels that differ by less than a receiver's own noise are one level.
    levels, noise_us = shape.levels or (0.0,), shape.noise or 0.0
    if pattern == "stagger" and max(levels) - min(levels) < noise_us < STEADY_SHARE * min(levels):
        return _intervals(fits, "stable", mean_us, whole)
    # The mean of the intervals that were sent, unless they are a part that could mislead.
    own = pattern != "stagger" and (whole or pattern in ("stable", "jitter"))
    # Among many lost pulses a gap may be miscounted, which the single intervals then show.
    own &= pattern != "stable" or abs(mean_us - fits.mean) <= fits.sd
    framed = shape.levels and shape.period_pulses and shape.mean
    return {
        "pri_pattern": pattern,
        "pri_us": mean_us if own or shape.mean is None else shape.mean,
        "pri_levels_us": shape.levels,
        "pri_dwell_pulses": shape.holds,
        "pri_range_us": shape.span,
        "pri_period_pulses": shape.period_pulses,
        "frame_us": (shape.period_pulses or 0) * (shape.mean or 0) if framed else None,
        "toa_noise_us": shape.noise and shape.noise / math.sqrt(2),
    }


def _add_frequencies(look: Look) -> None:
    known, fits, rf_mhz = look.known, look.rf, look.table[:, RF]
    if fits and known["rf_pattern"] == "hopping":
        if (errors := scattered(fits)) is None:
            known["rf_pattern"] = hopper_checked(fits)
        else:
            rf_mhz = np.where(np.isin(rf_mhz, fits.values[errors]), np.nan, rf_mhz)
            _, (fits,) = Study(Rows([len(rf_mhz)]), look.table[:, TOA], rf_mhz).fits()
            known["rf_pattern"] = "fixed"
    if fits and fits.bulk[-1] - fits.bulk[0] < _WANDER_MHZ:
        known |= {"rf_pattern": "fixed", "rf_confidence": MAX_CONFIDENCE}
    shape = measure_shape(fits, known["rf_pattern"])
    known |= {
        "rf_mhz": typical(rf_mhz) if shape.mean is None else shape.mean,
        "rf_noise_mhz": shape.noise,
        "rf_levels_mhz": shape.levels,
        "rf_range_mhz": shape.span,
        "rf_period_pulses": shape.period_pulses,
    }
