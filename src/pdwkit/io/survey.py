"""One quick pass over a table's times, which says how its rows are to be put in order."""

from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.io.clock import LARGEST_TIME_US, wrap_ticks
from pdwkit.io.convert import Converter, day_count, in_our_unit, origin_count
from pdwkit.io.table import Frame, blocks
from pdwkit.io.units import worth
from pdwkit.readings import Reading

# Every so many times are kept, to cut a large unsorted table into equal spans.
SAMPLE_STRIDE = 256


@dataclass
class Survey:
    """What a table's times are like. `timeless` counts the rows with a blank or an impossible one.

    `wrap_ticks` is the counter range that would explain the longest step back in time.
    """

    rows: int = 0
    timeless: int = 0
    steps_back: int = 0
    wrap_ticks: float | None = None
    sampled_us: list[FloatArray] = field(default_factory=list)
    spans: list[tuple[float, float, int]] = field(default_factory=list)
    """For each block that has any, its earliest and latest time in µs, and the row after it."""

    @property
    def first_us(self) -> float:
        """The earliest time."""
        return float(min((span[0] for span in self.spans), default=np.inf))


def survey(numbers: Frame, reading: Reading) -> Survey:
    """Go through the numbers of the column `toa`."""
    found, converter = Survey(), Converter(reading)
    time = reading.columns[0]
    largest = LARGEST_TIME_US / float(worth("toa", time.unit))
    last, longest, drop = -np.inf, 0.0, (0.0, 0.0)
    for block in blocks(numbers.select("toa")):
        counts = converter.counts(block)
        if not (len(counts) and _ascends(counts, max(last, -largest), largest)):
            counts = counts[np.abs(counts) <= largest]
            found.timeless += len(block) - len(counts)
            if not len(counts):
                continue
            steps = np.diff(counts, prepend=last if np.isfinite(last) else counts[0])
            found.steps_back += int((steps < 0).sum())
            longest = max(longest, steps.max())
            if steps[worst := steps.argmin()] < drop[1] - drop[0]:
                drop = (counts[worst] - steps[worst], counts[worst])
            ends = np.array([counts.min(), counts.max()])
        else:
            ends = counts[[0, -1]]
            # What the longest of so many random gaps would be, which costs nothing to know.
            longest = max(longest, (counts[-1] - counts[0]) / len(counts) * np.log(len(counts)))
        last = counts[-1]
        earliest_us, latest_us = in_our_unit(ends, time)
        found.spans.append((earliest_us, latest_us, converter.rows))
        found.sampled_us.append(in_our_unit(counts[::SAMPLE_STRIDE].copy(), time))
    origin = float(origin_count(reading))
    found.rows = converter.rows
    found.wrap_ticks = wrap_ticks(drop[0] + origin, drop[1] + origin, longest, day_count(reading))
    return found


def _ascends(counts: FloatArray, least: float, most: float) -> bool:
    return bool(least <= counts[0] and counts[-1] <= most and (counts[1:] >= counts[:-1]).all())
