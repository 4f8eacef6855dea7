"""One quick pass over a table's numbers, so that the passes after it need check nothing."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray
from pdwkit.io.clock import LARGEST_TIME_US, floats, wrap_ticks
from pdwkit.io.convert import (
    Converter,
    all_possible,
    day_count,
    impossible,
    in_our_unit,
    origin_count,
)
from pdwkit.io.table import Frame, blocks
from pdwkit.io.units import worth
from pdwkit.readings import ColumnUse, Reading

# Every so many times are kept, to cut a large unsorted table into equal spans.
SAMPLE_STRIDE = 256


@dataclass
class Survey:
    """What a table holds. `impossible` counts, for each field, values that cannot be measured.

    For the arrival time, blanks count too. `wrap_ticks` is the counter range that would explain
    the longest step back in time.
    """

    rows: int = 0
    impossible: Counter[str] = field(default_factory=Counter)
    steps_back: int = 0
    first_us: float = np.inf
    wrap_ticks: int | None = None
    sampled_us: list[FloatArray] = field(default_factory=list)


def survey(numbers: Frame, reading: Reading) -> Survey:
    """Go through columns of numbers, which are under the names of their fields."""
    found, converter = Survey(), Converter(reading)
    time, *others = reading.columns
    largest = LARGEST_TIME_US / float(worth("toa", time.unit))
    last, longest, drop = -np.inf, 0.0, (0.0, 0.0)
    for block in blocks(numbers):
        for use in others:
            found.impossible[use.field] += _impossible(block[use.field], reading, use)
        counts = converter.counts(block)
        if not (len(counts) and _ascends(counts, max(last, -largest), largest)):
            counts = counts[np.abs(counts) <= largest]
            found.impossible["toa"] += len(block) - len(counts)
            if not len(counts):
                continue
            steps = np.diff(counts, prepend=last if np.isfinite(last) else counts[0])
            found.steps_back += int((steps < 0).sum())
            longest = max(longest, steps.max())
            if steps[worst := steps.argmin()] < drop[1] - drop[0]:
                drop = (counts[worst] - steps[worst], counts[worst])
            earliest = counts.min(keepdims=True)
        else:
            earliest = counts[:1]
            # What the longest of so many random gaps would be, which costs nothing to know.
            longest = max(longest, (counts[-1] - counts[0]) / len(counts) * np.log(len(counts)))
        last = counts[-1]
        found.first_us = min(found.first_us, in_our_unit(earliest, time)[0])
        found.sampled_us.append(in_our_unit(counts[::SAMPLE_STRIDE].copy(), time))
    origin = float(origin_count(reading))
    found.rows = converter.rows
    found.wrap_ticks = wrap_ticks(drop[0] + origin, drop[1] + origin, longest, day_count(reading))
    return found


def _ascends(counts: FloatArray, least: float, most: float) -> bool:
    return bool(least <= counts[0] and counts[-1] <= most and (counts[1:] >= counts[:-1]).all())


def _impossible(column: pl.Series, reading: Reading, use: ColumnUse) -> int:
    if all_possible(column, use, reading):
        return 0
    return int(impossible(floats(column), use, reading).sum())
