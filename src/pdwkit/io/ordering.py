"""Putting pulses in time order, in memory or through the disk, and cutting them into batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.batching import batches_of, in_time_order
from pdwkit.io.spill import Place, Spill
from pdwkit.io.survey import SAMPLE_STRIDE, Survey
from pdwkit.io.table import BLOCK_ROWS
from pdwkit.pulses import Pulses

# How many pulses are sorted at once. At its peak, sorting takes about 110 bytes for each.
SORTED_AT_ONCE = 2_000_000
# A table in which no pulse is later than so many blocks is put in order as it is read.
_MOST_BLOCKS_LATE = 4

Order = Callable[[Iterable[Pulses]], Iterator[Pulses]]
"""Gives a table's pulses in time order. It reads the table's blocks again only if it has to."""


def time_order(blocks: Iterable[Pulses], survey: Survey) -> Order:
    """Prepare for any number of passes, with input order kept among equal times."""
    if not survey.steps_back:
        return iter
    if survey.rows <= SORTED_AT_ONCE:
        ordered = in_time_order(Pulses.join(list(blocks)))
        return lambda _: iter([ordered])
    earliest_us, latest_us, ends = np.array(survey.spans).T
    onwards_us = np.append(np.minimum.accumulate(earliest_us[::-1])[::-1], np.inf)
    if (latest_us[:-_MOST_BLOCKS_LATE] <= onwards_us[_MOST_BLOCKS_LATE + 1 :]).all():
        return partial(_with_late_pulses_placed, ends, onwards_us)
    return _through_the_disk(blocks, survey)


def _with_late_pulses_placed(
    ends: FloatArray, onwards_us: FloatArray, blocks: Iterable[Pulses]
) -> Iterator[Pulses]:
    """Hold each pulse back for as long as an earlier one may still come.

    `onwards_us` is the earliest time from the first row on, and from each of the rows `ends` on.
    """
    held = Pulses.of()
    for block in filter(len, blocks):
        held = in_time_order(Pulses.join([held, block]))
        until_us = onwards_us[ends.searchsorted(block.rows[-1] + 1, side="right")]
        ready = int(held.toa_us.searchsorted(until_us, side="right"))
        yield held[:ready]
        held = held[ready:]
    yield held


def _through_the_disk(batches: Iterable[Pulses], survey: Survey) -> Order:
    """Deal the pulses into spans of time that each fit in memory, then sort each span."""
    step = max(1, SORTED_AT_ONCE // 2 // SAMPLE_STRIDE)
    edges_us = np.unique(np.sort(np.concatenate(survey.sampled_us))[step::step])
    dealt = Spill()
    spans: list[list[list[Place]]] = [[] for _ in range(len(edges_us) + 1)]
    for run in batches_of(batches, SORTED_AT_ONCE // 4):
        cuts = [0, *np.searchsorted(run.toa_us, edges_us), len(run)]
        for span, start, stop in zip(spans, cuts, cuts[1:], strict=False):
            if start < stop:
                span.append(_put(dealt, run[start:stop]))
    spill = Spill()
    stored = [
        _put(spill, in_time_order(Pulses.join([_get(dealt, part) for part in span])))
        for span in spans
        if span
    ]
    return lambda _: (_get(spill, span) for span in stored)


def in_batches(parts: Iterable[Pulses]) -> Iterator[Pulses]:
    """Cut at a fixed count of pulses, so that a file's format and blank rows change no batch."""
    return batches_of(parts, BLOCK_ROWS)


def _put(spill: Spill, pulses: Pulses) -> list[Place]:
    return [spill.put(array) for array in (pulses.rows, pulses.toa_us, pulses.features)]


def _get(spill: Spill, places: list[Place]) -> Pulses:
    return Pulses(*map(spill.get, places))
