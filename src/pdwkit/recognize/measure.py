"""From runs of pulses, each of one mode, to their descriptions. A run is a table in time order."""

import math
from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Description
from pdwkit.recognize.looks import STEADY_SHARE, Draft, Look, examine
from pdwkit.recognize.passes import pass_starts, with_uneven_silences, without_silences
from pdwkit.recognize.study import FIRST_LOOK_PULSES
from pdwkit.recognize.verdicts import PatternModel
from pdwkit.recognize.widths import widths_of
from pdwkit.timing.alignment import Alignments
from pdwkit.timing.chain import align_chains
from pdwkit.timing.clock import clock_of, distinct_times
from pdwkit.timing.rows import Rows, in_batches
from pdwkit.tracks import PW, TOA

# Below this confidence, more pulses are looked at if there are any.
_SURE = 0.95
_LOOK_GROWTH = 3
# A run that is no longer than this many looks is taken whole.
_WORTH_CUTTING = 1.6
# The standard error wanted of a jittered mean, as a share of it.
_MEAN_ERROR = 0.003
_WIDTH_PULSES = 640
# Among many silences, the model may take equal intervals for any pattern but these.
_PLAIN_IN_PASSES = ("stable", "jitter", "dwell_switch")
_TIMING = [
    *(each.name for each in fields(Description) if each.name.startswith("pri_")),
    *("frame_us", "toa_noise_us", "lost_share"),
]


def describe_runs(
    runs: Sequence[FloatArray], wholes: Sequence[bool], model: PatternModel
) -> list[Description]:
    """Describe each run of one or more pulses, given whether it holds all that there are."""
    passes = {n: starts for n, run in enumerate(runs) if (starts := pass_starts(run)) is not None}
    opened = [with_uneven_silences(r, passes[n]) if n in passes else r for n, r in enumerate(runs)]
    drafts = _describe(opened, wholes, model)
    odd = [n for n in passes if drafts[n]["pri_pattern"] not in _PLAIN_IN_PASSES]
    joined = [without_silences(runs[n], passes[n]) for n in odd]
    for n, closed in zip(odd, _describe(joined, [wholes[n] for n in odd], model), strict=True):
        # Closing up also hides a real stagger, whose levels then show as noise.
        noise_us = drafts[n].get("toa_noise_us") or STEADY_SHARE * (closed.get("pri_us") or 0)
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
            Look(runs[n][-size:] if n in cut else runs[n], wholes[n] and n not in cut)
            for n in waiting
        ]
        in_batches(lambda batch: examine(batch, model), looks)
        for n, look in zip(waiting, looks, strict=True):
            drafts[n] = look.known
            if n in cut and _complete(look, size):
                cut.remove(n)
                if (needed := _pulses_for_mean(look)) > size:
                    jittered[n] = runs[n][-needed:, TOA]
        size, waiting = _LOOK_GROWTH * size, sorted(cut)
    for n, mean_us in zip(jittered, in_batches(_means_us, list(jittered.values())), strict=True):
        drafts[n]["pri_us"] = mean_us
    return drafts


def _complete(look: Look, size: int) -> bool:
    known = look.known
    # Two rounds of a dwell's cycle show that no level is missing.
    rounds = size / (known.get("pri_period_pulses") or math.inf)
    if known["pri_pattern"] == "dwell_switch" and rounds < 2:
        return False
    return size > FIRST_LOOK_PULSES or all(
        known[f"{part}_pattern"] != "unknown" and (known[f"{part}_confidence"] or 0) >= _SURE
        for part in (("pri", "rf") if look.rf else ("pri",))
    )


def _pulses_for_mean(look: Look) -> int:
    """Return how many pulses it takes to know the mean of random intervals well."""
    if not look.pri or look.known["pri_pattern"] != "jitter":
        return 0
    return int((look.pri.sd / look.pri.mean / _MEAN_ERROR) ** 2)


def _means_us(samples: list[FloatArray]) -> list[float]:
    toa_us = np.concatenate(samples)
    rows, places, _ = distinct_times(Rows([len(each) for each in samples]), toa_us)
    toa_us = toa_us[places]
    align_chains(aligned := Alignments.as_received(rows, toa_us, clock_of(rows, toa_us)[1]))
    return list(aligned.mean_us().tolist())
