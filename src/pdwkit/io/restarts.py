"""A table whose clock starts again: at a period, at a restart, or where captures were joined."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.errors import PdwkitError
from pdwkit.io.clock import LARGEST_TIME_US, LONGEST_GAP_FACTOR, round_period, unwrapped
from pdwkit.io.convert import Converter
from pdwkit.io.options import FIELDS, RESTARTS, STEADY
from pdwkit.io.period import matched_period
from pdwkit.io.stretches import falls_in, likeness
from pdwkit.io.table import Frame, Table, blocks
from pdwkit.io.units import worth
from pdwkit.pulses import FEATURES
from pdwkit.readings import Reading, Restart

# Stretches that are less alike hold other emitters; those that are more alike hold the same.
_UNLIKE, _ALIKE = 0.2, 0.5
# The amplitude changes too much with a beam's sweep to tell emitters apart.
_TELLING = [index for index, name in enumerate(FEATURES) if name != "pa_db"]
# So many wraps show a period by themselves, even if it is not round.
_FEWEST_WRAPS = 3
# A counter that a second's pulse resets runs a little over when its oscillator is fast.
_OVERRUN = 1e-4
# No more of the times lie outside a cycle.
_STRAY_SHARE = 0.05
# Unwrapping may leave so many steps back, or this share of them.
_FEW_LATE, _LATE_SHARE = 2, 0.1
# The end of a cycle is judged on about so many of the latest times.
_LATEST = 100_000


@dataclass(frozen=True)
class Clocks:
    """Finds the restarts in a table's `numbers`.

    `parts` has a code for each row, where receivers or given emitters are to be judged apart.
    With `is_sure`, the user has said that the clock restarts.
    """

    table: Table
    numbers: Frame
    parts: IntArray | None
    is_sure: bool

    def settled(self, reading: Reading, binary_ticks: float | None) -> Reading:
        """Return the reading with the clock's period and restarts.

        `binary_ticks` is the range of a counter or a day that may explain the longest step back.
        """
        times = self._times(reading)
        if not reading.wrap_ticks:
            periods = (self._period(reading, times[run], run, binary_ticks) for run in self._runs())
            if ticks := next(filter(None, periods), None):
                times = self._times(reading := replace(reading, wrap_ticks=ticks))
        restarts: list[Restart] = []
        for run in self._runs():
            if restarts and restarts[-1].shift_ticks:
                restarts.append(Restart(run.start, 0.0))
            falls = falls_in(times[run])
            if self._are_restarts(reading, times[run], falls, run):
                restarts += _end_to_end(times[run], falls, run.start)
        return replace(reading, restarts=tuple(restarts))

    def check_each(self, reading: Reading) -> None:
        """Refuse receivers whose rows are mixed, if one's clock restarts without the others'."""
        if self.parts is None or len(list(self._runs())) > 1 or self.is_sure:
            return
        times = self._times(replace(reading, restarts=()))
        for part in np.unique(self.parts):
            rows = np.flatnonzero(self.parts == part)
            falls = falls_in(own := times[rows])
            shared = [each.row for each in reading.restarts if rows[0] < each.row < rows[-1]]
            if not len(falls) if shared else self._are_restarts(reading, own, falls, rows):
                raise PdwkitError(
                    f"{self.table.name}: one receiver's clock starts again at "
                    f"{self.table.place((shared or rows[falls])[0])}, and another's does not. Put "
                    f"each receiver's rows together, or add --clock {STEADY} if they are only late."
                )

    def steps_back(self, reading: Reading) -> int:
        """Return how often time goes back, other than where one part follows another."""
        times = self._times(reading)
        return sum(int(np.sum(np.diff(times[run]) < 0)) for run in self._runs())

    def _times(self, reading: Reading) -> FloatArray:
        """Return each row's time in its own unit. A row with none has that of the row before."""
        converter, times = Converter(reading), np.empty(reading.rows)
        largest = LARGEST_TIME_US / float(worth("toa", reading.columns[0].unit))
        for block in blocks(self.numbers.select("toa")):
            start, counts = converter.rows, converter.counts(block)
            times[start : converter.rows] = np.where(np.abs(counts) <= largest, counts, np.nan)
        if not reading.rows_left_out:
            return times
        known = pl.Series(times, nan_to_null=True)
        return known.fill_null(strategy="forward").fill_null(strategy="backward").to_numpy()

    def _runs(self) -> Iterator[slice]:
        """Yield the rows of each part if they stand one after another, and else all the rows."""
        if self.parts is None:
            yield slice(0, None)
            return
        starts = np.flatnonzero(np.diff(self.parts)) + 1
        if len(starts) >= len(np.unique(self.parts[np.append(starts, 0)])):
            starts = starts[:0]
        yield from (slice(*ends) for ends in pairwise([0, *starts.tolist(), None]))

    def _period(
        self, reading: Reading, times: FloatArray, run: slice, binary_ticks: float | None
    ) -> float | None:
        """Return the period at which the `times` of a run of rows start again, if they do."""
        if not len(falls := falls_in(times)):
            return binary_ticks if binary_ticks and _is_cured(times, binary_ticks) else None
        ticks = _period(times, falls, worth("toa", reading.columns[0].unit), binary_ticks)
        if ticks and ticks == binary_ticks:
            return ticks
        ticks = ticks or binary_ticks
        return ticks if ticks and self._are_restarts(reading, times, falls, run) else None

    def _are_restarts(
        self, reading: Reading, times: FloatArray, falls: IntArray, rows: slice | IntArray
    ) -> bool:
        """Judge the falls among the `times` of these `rows`."""
        if self.is_sure or not len(falls):
            return bool(len(falls))
        alike = likeness(times, falls, partial(self._features, reading, rows))
        if _UNLIKE < alike < _ALIKE:
            raise PdwkitError(
                f"{self.table.name}: time goes back at {self.table.place(_in(rows, falls)[0])}, "
                "and some of the pulses after it are like those before. If the clock started "
                f"again, or captures were joined, add --clock {RESTARTS}. If all were heard in "
                f"the same span of time, add --clock {STEADY}."
            )
        return alike >= _ALIKE

    def _features(self, reading: Reading, rows: slice | IntArray, chosen: IntArray) -> FloatArray:
        wanted = pl.col("index").is_in(pl.Series(_in(rows, chosen)).implode())
        block = self.numbers.lazy().with_row_index().filter(wanted).collect(engine="streaming")
        return Converter(reading).pulses(block, suspect=FIELDS[1:]).features[:, _TELLING]


def restart_note(table: Table, restarts: tuple[Restart, ...]) -> str:
    """Return what the user is told of restarts."""
    count = sum(bool(restart.shift_ticks) for restart in restarts)
    how_often = f"{count:,} times, first " * (count > 1)
    return (
        f"The clock starts again {how_often}at {table.place(restarts[0].row)}. Later times were "
        f"shifted, to go on from the last one. If rows are only out of order, add --clock {STEADY}."
    )


def _in(rows: slice | IntArray, chosen: IntArray) -> IntArray:
    return chosen + int(rows.start) if isinstance(rows, slice) else rows[chosen]


def _is_cured(times: FloatArray, ticks: float) -> bool:
    """Whether wraps explain most of the steps back, which they do by chance for some."""
    left, steps_back = (
        int(np.sum(np.diff(each) < 0)) for each in (unwrapped(times, ticks, None), times)
    )
    is_few = left <= max(_FEW_LATE, _LATE_SHARE * steps_back)
    return is_few and left < min(steps_back, _LATE_SHARE * len(times))


def _period(
    times: FloatArray, falls: IntArray, us_per_tick: Fraction, binary_ticks: float | None
) -> float | None:
    """Return the period of the falls, if they are alike: a binary or round one before any other."""
    before, after = times[falls - 1], times[falls]
    top, bottom = float(before.max()), float(after.min())
    span = top - bottom
    # Laid over each other, the cycles leave no more room at their end than anywhere else.
    latest = times[(top - span * min(1, _LATEST / len(times)) <= times) & (times <= top)]
    gaps, spread = np.diff(np.unique(latest)), times[:: len(times) // _LATEST | 1]
    if not len(gaps) or np.mean(np.abs(spread - bottom - span / 2) > 0.55 * span) > _STRAY_SHARE:
        return None
    slack = LONGEST_GAP_FACTOR * float(gaps.max())
    if binary_ticks and binary_ticks - span <= slack:
        return binary_ticks
    is_repeated = len(falls) >= _FEWEST_WRAPS
    digits = 4 if is_repeated else 2
    if ticks := round_period(span * (1 - _OVERRUN), slack + span * _OVERRUN, us_per_tick, digits):
        return ticks
    longest = np.diff(times[falls[0] : falls[-1]][:_LATEST]).max(initial=0)
    if binary_ticks or not is_repeated or np.median(span - before + after) > longest:
        return None
    # The gap at the wrap can be as long as any that one cycle has, if the pulses come in bursts.
    matched = matched_period(times, falls, span, span + max(slack, longest))
    return matched or span + float(np.median(gaps))


def _end_to_end(times: FloatArray, falls: IntArray, first_row: int) -> list[Restart]:
    """Let each stretch start a usual gap after the end of the one before."""
    starts, ends = times[np.append(0, falls[:-1])], times[falls - 1]
    gaps = np.abs(ends - starts) / np.maximum(np.diff(falls, prepend=0) - 1, 1)
    shifts = np.cumsum(ends + gaps - times[falls])
    return list(map(Restart, (first_row + falls).tolist(), shifts.tolist(), strict=True))
