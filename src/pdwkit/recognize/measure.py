"""From runs of pulses, each of one mode, to their descriptions. A run is a table in time order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.emitters import Description
from pdwkit.pulses import Pulses
from pdwkit.recognize.channels import hopper_checked, scattered
from pdwkit.recognize.classifier import MAX_CONFIDENCE, EvidenceModel
from pdwkit.recognize.passes import pass_starts, with_uneven_silences, without_silences
from pdwkit.recognize.shapes import measure_shape
from pdwkit.recognize.study import FIRST_LOOK_PULSES, Fits, Study
from pdwkit.recognize.verdicts import PatternModel
from pdwkit.recognize.widths import widths_of
from pdwkit.timing.alignment import Alignments
from pdwkit.timing.chain import align_chains
from pdwkit.timing.clock import distinct_times
from pdwkit.timing.robust import typical
from pdwkit.timing.rows import Rows, in_batches
from pdwkit.tracks import PW, RF, TOA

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
# A radar may send on two frequencies at once, but not on two as close as this.
_ONE_FREQUENCY_SHARE = 0.001
# A receiver's timing noise is taken to be under this share of the interval.
_STEADY_SHARE = 0.001
_TIMING = [
    *(each.name for each in fields(Description) if each.name.startswith("pri_")),
    *("frame_us", "toa_noise_us", "lost_share"),
]

Draft = dict[str, Any]
"""The fields of a `Description` that are known so far."""


@dataclass
class _Look:
    """The last pulses of a run, and what they show. `whole` says that they are all there are."""

    table: FloatArray
    whole: bool
    known: Draft
    pri: Fits | None = None
    rf: Fits | None = None

    def __len__(self) -> int:
        return len(self.table)


def describe_runs(
    runs: Sequence[FloatArray], wholes: Sequence[bool], model: PatternModel
) -> list[Description]:
    """Describe each run of one or more pulses, given whether it holds all that there are."""
    passes = {n: starts for n, run in enumerate(runs) if (starts := pass_starts(run)) is not None}
    opened = [with_uneven_silences(r, passes[n]) if n in passes else r for n, r in enumerate(runs)]
    drafts = _describe(opened, wholes, model)
    # Among so many silences, the model takes equal intervals for a stagger.
    odd = [
        n for n in passes if drafts[n]["pri_pattern"] not in ("stable", "jitter", "dwell_switch")
    ]
    joined = [without_silences(runs[n], passes[n]) for n in odd]
    for n, closed in zip(odd, _describe(joined, [wholes[n] for n in odd], model), strict=True):
        # Closing up also hides a real stagger, whose levels then show as noise.
        noise_us = drafts[n].get("toa_noise_us") or _STEADY_SHARE * (closed.get("pri_us") or 0)
        if closed["pri_pattern"] == "stable" and (closed.get("toa_noise_us") or 0) < 2 * noise_us:
            drafts[n] |= {key: closed.get(key) for key in _TIMING}
    widths = widths_of([run[-_WIDTH_PULSES:, PW] for run in runs])
    return [
        Description(
            first_toa_us=run.item(-draft["pulses"], TOA),
            last_toa_us=run.item(-1, TOA),
            **draft,
            **width._asdict(),
        )
        for run, draft, width in zip(runs, drafts, widths, strict=True)
    ]


def _describe(
    runs: Sequence[FloatArray], wholes: Sequence[bool], model: PatternModel
) -> list[Draft]:
    """Look at ever more of each run, until more would add little."""
    drafts: list[Draft] = [{} for _ in runs]
    size, waiting, jittered = FIRST_LOOK_PULSES, list(range(len(runs))), {}
    while waiting:
        cut = {n for n in waiting if len(runs[n]) > _WORTH_CUTTING * size}
        looks = [
            _Look(runs[n][-size:] if n in cut else runs[n], wholes[n] and n not in cut, {})
            for n in waiting
        ]
        in_batches(lambda batch: _examine(batch, model), looks)
        for n, look in zip(waiting, looks, strict=True):
            drafts[n] = look.known
            if n in cut and _complete(look, size):
                cut.remove(n)
                if look.pri and look.known["pri_pattern"] == "jitter":
                    jittered[n] = _jitter_sample(runs[n], look.pri)
        size, waiting = _LOOK_GROWTH * size, sorted(cut)
    for n, mean_us in zip(jittered, in_batches(_means_us, list(jittered.values())), strict=True):
        drafts[n]["pri_us"] = mean_us
    return drafts


def _complete(look: _Look, size: int) -> bool:
    known = look.known
    # Two rounds of a dwell's cycle show that no level is missing.
    rounds = size / (known.get("pri_period_pulses") or math.inf)
    if known["pri_pattern"] == "dwell_switch" and rounds < 2:
        return False
    return size > FIRST_LOOK_PULSES or all(
        known[f"{part}_pattern"] != "unknown" and (known[f"{part}_confidence"] or 0) >= _SURE
        for part in (("pri", "rf") if look.rf else ("pri",))
    )


@dataclass
class _Jittered:
    toa_us: FloatArray
    floor_us: float

    def __len__(self) -> int:
        return len(self.toa_us)


def _jitter_sample(run: FloatArray, intervals: Fits) -> _Jittered:
    """Return as many random intervals as it takes to know their mean well."""
    needed = max(int((intervals.sd / intervals.mean / _MEAN_ERROR) ** 2), FIRST_LOOK_PULSES)
    return _Jittered(run[-needed:, TOA], intervals.floor)


def _means_us(samples: list[_Jittered]) -> list[float]:
    toa_us = np.concatenate([each.toa_us for each in samples])
    rows, places, _ = distinct_times(Rows([len(each) for each in samples]), toa_us)
    floor_us = np.array([each.floor_us for each in samples])
    align_chains(aligned := Alignments.as_received(rows, toa_us[places], floor_us))
    return list(aligned.mean_us().tolist())


def _examine(looks: list[_Look], model: PatternModel) -> list[_Look]:
    """Name and measure the patterns."""
    rows, table = Rows([len(look) for look in looks]), np.concatenate([x.table for x in looks])
    study = Study(rows, table[:, TOA], table[:, RF])
    if isinstance(model, EvidenceModel):
        verdicts = model.judge(study)
    else:
        verdicts = model.classify([_as_pulses(look.table) for look in looks])
    coarse = _clock_too_coarse(rows, table)
    for look, verdict, pri, rf in zip(looks, verdicts, *study.fits(), strict=True):
        look.known, look.pri, look.rf = {"pulses": len(look), **vars(verdict)}, pri, rf
        _add_frequencies(look)
    aligned, shares = study.aligned, study.aligned.shares()
    each = zip(aligned.mean_us().tolist(), shares.lost.tolist(), shares.flaws, strict=True)
    for row, (train, (mean_us, lost, flaws)) in enumerate(zip(study.trains, each, strict=True)):
        look = looks[train]
        if coarse[train] or not mean_us:
            continue
        if look.pri and look.known["pri_pattern"] != "unknown":
            look.known |= _intervals(look.pri, look.known["pri_pattern"], mean_us, look.whole)
            look.known["lost_share"] = lost
        elif flaws < _FEW_FLAWS:
            own = aligned.rows[row]
            links_us = np.diff(aligned.toa_us[own][aligned.counts[own] >= 0])
            # A handful of intervals says something only if they agree.
            if len(links_us) >= 8 or np.ptp(links_us) < 0.02 * mean_us:
                look.known["pri_us"] = mean_us
    for train in coarse.nonzero()[0]:
        looks[train].known |= {"pri_pattern": "unknown", "pri_confidence": None}
    return looks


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
    if pattern == "stagger" and max(levels) - min(levels) < noise_us < _STEADY_SHARE * min(levels):
        return _intervals(fits, "stable", mean_us, whole)
    # The mean of the intervals that were sent, unless they are a part that could mislead.
    own = pattern != "stagger" and (whole or pattern in ("stable", "jitter"))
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


def _add_frequencies(look: _Look) -> None:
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
