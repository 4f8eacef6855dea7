"""How the pulses of two pieces fall between each other. Evidence is in nats."""

import math
from functools import cached_property

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import middle
from pdwkit.deinterleave.auto.cycles import first_from
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import NEXT_IN_TRAIN, at_other_rates, scarcity_evidence
from pdwkit.jit import helper, kernel
from pdwkit.pulses import PW

# Pulses are adjacent in a train if no more than this many intervals apart: some get lost.
ADJACENT = 4.0
MOST_FOR_A_HANDOVER = 5.0
# The least gap between two pieces' pulses that is a pulse interval, as a share of their own.
_LEAST_GAP = 0.15
# What the best of several tries finds in two unrelated pieces.
_BY_CHANCE = 1.5
_LOCK_EVIDENCE = 14.0
# Of the changes between two pieces of one emitter, this share follows on with no silence.
_PROMPT_SHARE = 0.4
_RUN_PULSES = 8
_PULSES_COMPARED, _CLOSEST_COMPARED = 256, 32


class Interleaving:
    """A `sample` of the sparser piece, `few`, set against the pulses of the denser, `many`."""

    def __init__(self, one: Piece, other: Piece) -> None:
        self.few, self.many = few, many = (
            (one, other) if one.interval > other.interval else (other, one)
        )
        places, rows = np.empty((2, _PULSES_COMPARED), np.int64), np.empty((4, _PULSES_COMPARED))
        count, on_air, self.intruders = _place(few.times, many.times, many.interval, places, rows)
        self.sample, self.nearest = places[0, :count], places[1, :count]
        self.times, self.distances = rows[0, :count], rows[1, :count]
        self._gaps, self._distances = rows[2, :on_air], rows[3, :on_air]
        self._distances.sort()
        self.together = self.intruders > 1 + len(self.times) // 30

    @cached_property
    def closest(self) -> IntArray:
        """The pulses of the sample that are closest to one of `many`."""
        return np.asarray(self.distances.argsort()[:_CLOSEST_COMPARED])

    @cached_property
    def interlock(self) -> float:
        """A stranger lands anywhere in a gap; the emitter's own pulse keeps its distance."""
        best, count = 0.0, len(self._gaps)
        for strays in {0, count // 40, count // 10} if count else ():
            if (distance := self._distances.item(strays)) > self._least_gap:
                chance = _chance_within(distance, self._gaps)
                if strays <= chance * count / 4:
                    best = max(best, scarcity_evidence(strays, count, chance) - _BY_CHANCE)
        return best

    @cached_property
    def _least_gap(self) -> float:
        """Two of a hopper's many channels come much closer than their own intervals.

        So do two clocks at related rates, and two emitters whose overlapping pulses were dropped.
        """
        usual = _LEAST_GAP * self.many.interval
        if self.few.is_metronome or self.many.is_metronome:
            return usual
        log_widths = self.few.points.item(PW, 0), self.many.points.item(PW, 0)
        width_us = max([math.exp(each) if each < math.inf else 0.0 for each in log_widths])
        return max(usual / 5, min(3 * width_us, usual))

    @cached_property
    def keeps_one_distance(self) -> bool:
        """Two steps of one cycle are always the same time apart, however long the cycle is."""
        distances, count = self._distances, len(self._distances)
        if not self.together or count < _RUN_PULSES:
            return False
        most, distance = _commonest(distances)
        if most <= 0.3 * count:
            return False
        chance = min(0.5 * distance / middle(self._gaps), 0.9) + 1e-9
        return scarcity_evidence(count - most, count, 1 - chance) > _LOCK_EVIDENCE

    @property
    def may_be_two_clocks(self) -> bool:
        """Clocks at related rates interlock too, but neither fill holes nor make an even train."""
        if not self.few.is_metronome or middle(self._gaps) > 1.5 * self.many.interval:
            return False
        few, many = self.few.times, self.many.times
        both = np.sort(np.concatenate([few, many]))
        first, last = np.searchsorted(both, [max(few[0], many[0]), min(few[-1], many[-1])])
        distance = middle(self._distances)
        return bool(
            (np.abs(np.diff(both[first : last + 1]) - distance) < 0.02 * distance).mean() < 0.6
        )

    @cached_property
    def shares_one_interval(self) -> bool:
        """Whether both are metronomes, at one rate."""
        few, many = self.few, self.many
        if not (few.is_metronome and many.is_metronome and few.interval < 1.002 * many.interval):
            return False
        return not (few.is_burst and many.is_burst and at_other_rates(few, many))

    @property
    def keeps_two_intervals(self) -> bool:
        """Whether both are metronomes, at different rates."""
        return self.few.is_metronome and self.many.is_metronome and not self.shares_one_interval

    @cached_property
    def handovers(self) -> float:
        """One falls silent just as the other starts: the longer the silence, the less by chance."""
        few, many = self.few, self.many
        if self.together or many.interval <= 0:
            return 0.0
        room = len(few) + len(many) + 1
        work = np.empty(room), np.empty(room, np.int64)
        return _handovers(few.times, many.times, few.interval, many.interval, *work)


@kernel
def _place(
    times: FloatArray, others: FloatArray, interval: float, places: IntArray, rows: FloatArray
) -> tuple[int, int, int]:
    """Sample `times`. `places` gets the sample, and the nearest of `others` to each of its pulses.

    Rows 0 and 1 get their times and distances. Only the pulses that fall while the others are on
    the air say anything: rows 2 and 3 get the gaps in which those fall, and their distances.
    Returns the count of the sample, of those on the air, and of the intruders.
    """
    first = max(first_from(times, 0, others[0]) - _CLOSEST_COMPARED, 0)
    last = first_from(times, first, others[-1]) + _CLOSEST_COMPARED
    count = on_air = intruders = following = 0
    for i in range(first, min(last, len(times)), (last - first) // _PULSES_COMPARED + 1):
        while following < len(others) and others[following] < times[i]:
            following += 1
        before, after = max(following - 1, 0), min(following, len(others) - 1)
        since, until = abs(times[i] - others[before]), abs(others[after] - times[i])
        places[0, count], places[1, count] = i, before if since < until else after
        rows[0, count], rows[1, count] = times[i], min(since, until)
        count += 1
        if before < after and since + until <= 3 * ADJACENT * interval:
            rows[2, on_air], rows[3, on_air] = since + until, min(since, until)
            on_air += 1
            intruders += since + until <= NEXT_IN_TRAIN * interval
    return count, on_air, intruders


@kernel
def _commonest(ordered: FloatArray) -> tuple[int, float]:
    """Return the most distances that are within a quarter of the least of them, and that one."""
    most, least = 0, 0.0
    for i, distance in enumerate(ordered):
        while i + most < len(ordered) and ordered[i + most] < 1.25 * distance:
            most, least = most + 1, distance
    return most, least


@kernel
def _chance_within(distance: float, gaps: FloatArray) -> float:
    """Return how often a stranger in these gaps would come so near to an end."""
    total = 0.0
    for gap in gaps:
        total += min(2 * distance / gap, 0.95)
    return total / len(gaps)


@kernel
def _handovers(
    few: FloatArray,
    many: FloatArray,
    few_interval: float,
    many_interval: float,
    times: FloatArray,
    starts: IntArray,
) -> float:
    # Both pieces' times in one row, less the strays in the midst of the other's runs.
    i = j = count = runs = 0
    was_few = False
    while i < len(few) or j < len(many):
        is_few = j == len(many) or (i < len(few) and few[i] <= many[j])
        if not (_is_amid(many, j, many_interval) if is_few else _is_amid(few, i, few_interval)):
            if is_few != was_few or not count:
                starts[runs], runs, was_few = count, runs + 1, is_few
            times[count], count = few[i] if is_few else many[j], count + 1
        i, j = i + is_few, j + (not is_few)
    starts[runs] = count

    best = -math.inf
    for reach in (1.5, ADJACENT):
        evidence = 0.0
        for run in range(1, runs):
            before, start, end = starts[run - 1], starts[run], starts[run + 1]
            step = times[start] - times[start - 1]
            silence = (
                times[end] - times[start - 1] if end < count else times[end - 1] - times[before]
            )
            long = min(start - before, end - start) >= _RUN_PULSES
            window = reach * (few_interval if long else many_interval)
            chance = min(window / max(silence, window), _PROMPT_SHARE)
            prompt = _LEAST_GAP * many_interval < step <= window
            odds = _PROMPT_SHARE / chance if prompt else (1 - _PROMPT_SHARE) / (1 - chance)
            evidence += min(math.log(odds), MOST_FOR_A_HANDOVER)
        best = max(best, evidence)
    return best


@helper
def _is_amid(times: FloatArray, after: int, interval: float) -> bool:
    return bool(
        0 < after < len(times) and times[after] - times[after - 1] <= NEXT_IN_TRAIN * interval
    )
