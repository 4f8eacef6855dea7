"""A set of pulses that may be an emitter, or part of one."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import coordinates, middle, turn
from pdwkit.deinterleave.auto.course import Course
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, PA, PW, Pulses

# A feature describes a piece if at least this share of its pulses have it.
KNOWN_SHARE = 0.5
BURST_PULSES = 128
# Turning an angle changes it by less than this.
ROUNDING = 1e-11
# A silence of this many intervals ends a burst.
_SILENCE = 12
# Runs that fill more of the time than this are one channel, or one part of a sweep.
_BURST_DUTY = 0.05
# Noise spreads a level by about three times its usual step; a beam's pass by far more.
_FLAT_DB, _NOISY_FLAT_DB, _NOISE_SPREAD = 2.0, 5.0, 5.0
_METRONOME_SPREAD = 0.005
_MANY_PULSES = 1024


class Piece:
    """Pulses in time order, their `axes.coordinates`, and their places in the pool they are of."""

    def __init__(self, times: FloatArray, points: FloatArray, members: IntArray) -> None:
        self.times, self.points, self.members = times, points, members
        self._ordered: list[FloatArray | None] = [None] * len(points)

    @classmethod
    def of(cls, pulses: Pulses, steps: FloatArray) -> Self:
        """Make a pool of pulses whose features are rounded to `steps`."""
        return cls(pulses.toa_us, coordinates(pulses, steps), np.arange(len(pulses)))

    def as_pool(self) -> Piece:
        """Return the same pulses as a pool of their own."""
        return Piece(self.times, self.points, np.arange(len(self)))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: IntArray) -> Piece:
        return Piece(self.times[index], self.points.take(index, axis=1), self.members[index])

    def first(self, count: int) -> Piece:
        """Return at most so many of the first pulses."""
        return self if len(self) <= count else self[np.arange(count)]

    def last(self, count: int) -> Piece:
        """Return at most so many of the last pulses."""
        return self if len(self) <= count else self[np.arange(len(self) - count, len(self))]

    def as_pulses(self) -> Pulses:
        """Return its pulses, numbered from 0."""
        features = self.points.T.copy()
        features[:, PW] = np.exp(self.points[PW])
        return Pulses(np.arange(len(self)), self.times, features)

    def known(self, axis: int) -> tuple[FloatArray, FloatArray] | None:
        """Return the times and values of a feature, if it describes this piece."""
        values = self.points[axis]
        # argmax stops at the first NaN, and is the quickest way to look for one.
        if len(values) > 1 and not math.isnan(values.item(values.argmax())):
            return self.times, values
        present = ~np.isnan(values)
        return (self.times[present], values[present]) if len(self.ordered(axis)) else None

    def ordered(self, axis: int) -> FloatArray:
        """Return a feature's `unrolled` values, ascending; none if it does not describe this."""
        if (row := self._ordered[axis]) is None:
            row = turn(self.points[AOA]) if axis == AOA else self.points[axis].copy()
            row.sort()
            if len(row) < 2 or math.isnan(row.item(-1)):
                count = int(row.searchsorted(np.nan))
                row = row[: count * (count >= max(2, KNOWN_SHARE * len(row)))]
            if axis == AOA and len(row) and row.item(-1) - row.item(0) >= FULL_CIRCLE_DEG / 2:
                row = _cut_at_widest_gap(row)
            self._ordered[axis] = row
        return row

    def unrolled(self, axis: int) -> FloatArray:
        """Return a feature's values. The circle is cut at the widest gap between bearings."""
        values: FloatArray = self.points[axis]
        return turn(values, self.ordered(AOA).item(0) - ROUNDING) if axis == AOA else values

    def span(self, axis: int) -> tuple[float, float, float]:
        """Return the 10th, 50th and 90th percentile; NaN if the feature is not known."""
        if not (count := len(row := self.ordered(axis))):
            return math.nan, math.nan, math.nan
        return row.item(count // 10), row.item(count // 2), row.item(-1 - count // 10)

    def spread(self, axis: int) -> float:
        """Return the distance from the 10th to the 90th percentile."""
        low, _, high = self.span(axis)
        return high - low

    @cached_property
    def intervals(self) -> FloatArray:
        """The intervals, from the shortest to the longest."""
        intervals = self.times[1:] - self.times[:-1]
        intervals.sort()
        return intervals

    @cached_property
    def interval(self) -> float:
        """The median interval."""
        return self.intervals.item(len(self.intervals) // 2)

    @property
    def duration(self) -> float:
        """The time from the first pulse to the last."""
        return self.times.item(-1) - self.times.item(0)

    @cached_property
    def is_metronome(self) -> bool:
        """Whether it keeps one interval, but for lost pulses."""
        count = len(self.intervals)
        spread = self.intervals.item(int(0.55 * count)) - self.intervals.item(count // 8)
        return spread < _METRONOME_SPREAD * self.interval

    @property
    def is_all_around(self) -> bool:
        """Whether many pulses come from far more bearings than a few emitters could cover."""
        return len(self) >= _MANY_PULSES and self.spread(AOA) > FULL_CIRCLE_DEG / 2

    @cached_property
    def bursts(self) -> list[IntArray]:
        """The runs between its silences, if those are short and rare enough to be bursts."""
        if self.intervals[-1] <= (
            silence_us := _SILENCE * self.intervals[len(self.intervals) // 4]
        ):
            return [np.arange(len(self))] if len(self) <= BURST_PULSES else []
        starts = (self.times[1:] - self.times[:-1] > silence_us).nonzero()[0] + 1
        runs = list(pairwise([0, *starts.tolist(), len(self)]))
        if any(end - start > BURST_PULSES for start, end in runs):
            return []
        busy_us = sum(self.times[end - 1] - self.times[start] for start, end in runs)
        rare = busy_us < _BURST_DUTY * self.duration or len(runs) < 4
        return [np.arange(*run) for run in runs] if rare else []

    @cached_property
    def longest_burst(self) -> Piece:
        """The longest of its `bursts`, or else itself."""
        return self[max(self.bursts, key=len)] if len(self.bursts) > 1 else self

    @property
    def is_burst(self) -> bool:
        """Whether it is one or more flat bursts, or short and not known to be a beam's pass."""
        short = len(self) <= BURST_PULSES and self.course is None
        return short or (bool(self.bursts) and self.is_flat)

    @cached_property
    def is_flat(self) -> bool:
        """Whether its amplitude is known to be even, within a burst."""
        burst = self.longest_burst
        if len(burst) < 2 or (spread_db := burst.spread(PA)) < _FLAT_DB:
            return len(burst) > 1
        return spread_db < min(_NOISE_SPREAD * (burst.roughness_db or 0.0), _NOISY_FLAT_DB)

    @cached_property
    def course(self) -> Course | None:
        """The bearing, if there is one."""
        return None if (known := self.known(AOA)) is None else Course.of(*known)

    @cached_property
    def roughness_db(self) -> float | None:
        """The median change of amplitude from one pulse to the next."""
        known = self.known(PA)
        return None if known is None else middle(np.abs(known[1][1:] - known[1][:-1]))


def _cut_at_widest_gap(degrees: FloatArray) -> FloatArray:
    around = np.concatenate([degrees, degrees + FULL_CIRCLE_DEG])
    count = len(degrees)
    first = (int((around[1 : count + 1] - degrees).argmax()) + 1) % count
    return around[first : first + count]
