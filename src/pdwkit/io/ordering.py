"""Putting pulses in time order, in memory or through the disk, and cutting them into batches."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from pdwkit.io.spill import Spill, Stored
from pdwkit.io.survey import SAMPLE_STRIDE, Survey
from pdwkit.io.table import BLOCK_ROWS
from pdwkit.pulses import FEATURES, Pulses

# How many pulses are sorted at once. At its peak, sorting takes about 110 bytes for each.
SORTED_AT_ONCE = 2_000_000

Batches = Callable[[], Iterator[Pulses]]


def in_time_order(batches: Iterable[Pulses], survey: Survey) -> Batches:
    """Sort once, keeping input order among equal times, for as many passes as are wanted."""
    if survey.rows <= SORTED_AT_ONCE:
        ordered = _sorted(Pulses.join(list(batches)))
        return lambda: iter([ordered])

    # Deal the pulses into spans of time that each fit in memory, then sort each span.
    step = max(1, SORTED_AT_ONCE // 2 // SAMPLE_STRIDE)
    edges_us = np.unique(np.sort(np.concatenate(survey.sampled_us))[step::step])
    dealt = Spill()
    spans: list[list[Stored]] = [[] for _ in range(len(edges_us) + 1)]
    for batch in in_batches(batches, SORTED_AT_ONCE // 4):
        run = _sorted(batch)
        cuts = [0, *np.searchsorted(run.toa_us, edges_us), len(run)]
        for span, start, stop in zip(spans, cuts, cuts[1:], strict=False):
            if start < stop:
                span.append(dealt.put(_frame(run[start:stop])))
    spill = Spill()
    stored = [
        spill.put(_frame(_sorted(Pulses.join([_pulses(dealt.get(part)) for part in span]))))
        for span in spans
        if span
    ]
    return lambda: (_pulses(spill.get(span)) for span in stored)


def in_batches(parts: Iterable[Pulses], size: int = BLOCK_ROWS) -> Iterator[Pulses]:
    """Cut at every `size` pulses, so that a file's format and blank rows change no batch."""
    waiting: list[Pulses] = []
    room = size
    for part in parts:
        while len(part) >= room:
            yield Pulses.join([*waiting, part[:room]]) if waiting else part[:room]
            part, waiting, room = part[room:], [], size
        if len(part):
            waiting.append(part)
            room -= len(part)
    if waiting:
        yield Pulses.join(waiting) if len(waiting) > 1 else waiting[0]


def _sorted(pulses: Pulses) -> Pulses:
    return pulses[np.argsort(pulses.toa_us, kind="stable")]


def _frame(pulses: Pulses) -> pl.DataFrame:
    return pl.DataFrame({"rows": pulses.rows, "toa": pulses.toa_us, "features": pulses.features})


def _pulses(frame: pl.DataFrame) -> Pulses:
    rows, toa_us, features = (column.to_numpy(writable=True) for column in frame)
    return Pulses(rows, toa_us, features.reshape(-1, len(FEATURES)))
