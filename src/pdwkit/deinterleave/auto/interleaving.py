"""How the pulses of two pieces fall between each other. Evidence is in nats."""

from functools import cached_property

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import middle
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import NEXT_IN_TRAIN, scarcity_evidence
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
        first, last = np.searchsorted(few.times, many.times[[0, -1]])
        first, last = max(first - _CLOSEST_COMPARED, 0), last + _CLOSEST_COMPARED
        self.sample = few[first : last : (last - first) // _PULSES_COMPARED + 1]
        after = np.searchsorted(many.times, self.sample.times)
        before, after = np.maximum(after - 1, 0), np.minimum(after, len(many) - 1)
        since, until = self.sample.times - many.times[before], many.times[after] - self.sample.times
        self.nearest = np.where(np.abs(since) < np.abs(until), before, after)
        self.distances = np.minimum(np.abs(since), np.abs(until))

        # Only the pulses that fall while `many` is on the air say anything.
        gaps = since + until
        on_air = (before < after) & (gaps <= 3 * ADJACENT * many.interval)
        self._gaps, self._distances = gaps[on_air], np.sort(self.distances[on_air])
        self.intruders = int(np.count_nonzero(self._gaps <= NEXT_IN_TRAIN * many.interval))
        self.together = self.intruders > 1 + len(self.sample) // 30

    @cached_property
    def closest(self) -> IntArray:
        """The pulses of the sample that are closest to one of `many`."""
        return np.argsort(self.distances)[:_CLOSEST_COMPARED]

    @cached_property
    def interlock(self) -> float:
        """A stranger lands anywhere in a gap; the emitter's own pulse keeps its distance."""
        best, count = 0.0, len(self._gaps)
        for strays in {0, count // 40, count // 10} if count else ():
            if (distance := self._distances[strays]) > self._least_gap:
                chance = float(np.minimum(2 * distance / self._gaps, 0.95).mean())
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
        width_us = np.exp(np.fmax(self.few.points[PW, 0], self.many.points[PW, 0]))
        return float(np.fmax(usual / 5, min(3 * width_us, usual)))

    @cached_property
    def keeps_one_distance(self) -> bool:
        """Two steps of one cycle are always the same time apart, however long the cycle is."""
        distances, count = self._distances, len(self._distances)
        if not self.together or count < _RUN_PULSES:
            return False
        alike = np.searchsorted(distances, 1.25 * distances) - np.arange(count)
        most = int(alike.max())
        chance = min(0.5 * distances[alike.argmax()] / middle(self._gaps), 0.9) + 1e-9
        evidence = scarcity_evidence(count - most, count, 1 - chance)
        return most > 0.3 * count and evidence > _LOCK_EVIDENCE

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

    @property
    def shares_one_interval(self) -> bool:
        """Whether both are metronomes, at one rate."""
        steady = self.few.is_metronome and self.many.is_metronome
        return steady and self.few.interval < 1.002 * self.many.interval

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
        sides = [_in_silences(few, many), _in_silences(many, few)]
        order = np.argsort(np.concatenate(sides), kind="stable")
        times = np.concatenate(sides)[order]
        if not len(switches := np.flatnonzero(np.diff(order < len(sides[0]))) + 1):
            return 0.0
        steps = times[switches] - times[switches - 1]
        ends = np.concatenate([[0], switches, [len(times)]])
        runs = np.diff(ends)
        long_runs = np.minimum(runs[1:], runs[:-1]) >= _RUN_PULSES
        windows = np.array([[1.5], [ADJACENT]]) * np.where(long_runs, few.interval, many.interval)
        prompt = (steps <= windows) & (steps > _LEAST_GAP * many.interval)
        silences = (
            times[np.append(switches[1:], -1)] - times[np.append(switches[:-1] - 1, ends[-3])]
        )
        chances = np.minimum(windows / np.maximum(silences, windows), _PROMPT_SHARE)
        odds = np.where(prompt, _PROMPT_SHARE / chances, (1 - _PROMPT_SHARE) / (1 - chances))
        return float(np.minimum(np.log(odds), MOST_FOR_A_HANDOVER).sum(axis=1).max())


def _in_silences(own: Piece, other: Piece) -> FloatArray:
    """Return a piece's times, less the strays in the midst of the other's runs."""
    gaps = np.diff(other.times, prepend=-np.inf, append=np.inf)
    return own.times[gaps[np.searchsorted(other.times, own.times)] > NEXT_IN_TRAIN * other.interval]
