"""Finding the cycles of the trains in a mixture.

Pulses that share a lag to a later pulse step on to it together. Those of one train, at one place
in its cycle, go on sharing their next lag; chance companions drop out. The lags that they take
are the train's intervals, and when these repeat the cycle is known.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import middle
from pdwkit.deinterleave.auto.cycles import MAX_LEVELS, Cycle, Train, follow, least_scatter
from pdwkit.jit import kernel

_WINDOW_PULSES = 2048
# In pulses searched. What a search finds has the batch sorted again, so it waits to go on for long.
_MOST_ALLOWANCE, _LEAST_ALLOWANCE, _SEARCHED_SHARE = 128_000, 24_000, 1 / 16
# A train is found if at most this many other pulses come between two of its own.
_LOOK_AHEAD = 24
_MOST_WALKERS = 256
_CROWD = 64
_STARTS = 8
_STEPS_OF_A_CLOCK = 8
_STEPS_TO_CLOSE = 8
# Evidence in nats, for a shared lag and for a train.
_PEAK_EVIDENCE, _TRAIN_EVIDENCE = 4.0, 14.0
_LEAST_GAIN_A_PULSE = 0.3
_REFITS = 6
_LOST_GUESS = 0.2
# Intervals that scatter by more than this share may in truth be gliding.
_WIDE = 0.005


@dataclass(frozen=True)
class _Peak:
    lag: float
    width: float

    def is_like(self, other: _Peak) -> bool:
        return abs(self.lag - other.lag) <= 0.6 * max(self.width, other.width)


@dataclass
class CycleSearch:
    """A search costs far more for each pulse than all else, so a long capture rations it."""

    allowance: float = _MOST_ALLOWANCE
    emitters: int = 0

    @property
    def crowded(self) -> bool:
        """Among so many emitters, what looks like a mixture or a burst is mostly their overlap."""
        return self.emitters > _CROWD

    def earn(self, pulses: int, heard: int, followed: int) -> None:
        """Allow for more pulses, in which so many gates were `heard` and so many had a cycle."""
        self.emitters = heard
        share = _SEARCHED_SHARE * max(1 - followed / _LOOK_AHEAD, 0) * _CROWD / max(heard, _CROWD)
        self.allowance = min(self.allowance + share * pulses, _MOST_ALLOWANCE)

    def fail(self) -> None:
        """Note that a search was in vain, where there will be many like it: most in a crowd."""
        cost = 4 * _WINDOW_PULSES * max(self.emitters / _CROWD, 1) ** 2
        self.allowance = max(self.allowance - cost, -_MOST_ALLOWANCE)

    def trains(self, times: FloatArray, min_pulses: int, most: int) -> list[Train]:
        """Take the clearest train out of sorted times, and so on while there is one."""
        if self.allowance < _LEAST_ALLOWANCE:
            return []
        tick = clock_tick(times)
        trains: list[Train] = []
        left = np.arange(len(times))
        from_time = -np.inf
        while len(trains) < most and self.allowance > 0:
            rest = times[left]
            first = max(0, min(int(np.searchsorted(rest, from_time)), len(rest) - _WINDOW_PULSES))
            window = rest[first : first + _WINDOW_PULSES]
            self.allowance -= max(len(window), _WINDOW_PULSES / 2)
            found = clearest_train(window, min_pulses)
            if found is not None:
                whole = follow(rest, found.cycle, tick)
                self.allowance -= len(rest) / 8
                if len(whole.members) >= min_pulses:
                    trains.append(replace(whole, members=left[whole.members]))
                    left = np.delete(left, whole.members)
                    continue
            if first + _WINDOW_PULSES >= len(rest) or window[-1] <= from_time:
                break
            from_time = window[-1]
        return trains


def clock_tick(times: FloatArray) -> float:
    """Return the least by which two intervals differ: the clock's step, if it is coarse."""
    rounding = 16 * float(np.spacing(np.abs(times[[0, -1]]).max())) + 1e-9
    intervals = np.sort(np.diff(times[:_WINDOW_PULSES]))
    steps = np.diff(intervals)
    steps = steps[steps > rounding]
    if 0 < len(steps) < _STEPS_OF_A_CLOCK and intervals[0] > 0:
        # Among so few, a large step is from one interval to another, or a lost pulse.
        steps = steps[steps < intervals[len(intervals) // 2] / 10]
    return float(steps.min()) if len(steps) else rounding


def clearest_train(times: FloatArray, min_pulses: int) -> Train | None:
    """Return the train with the most evidence, if there is one."""
    if len(times) < min_pulses:
        return None
    best, tried, tick = None, list[Cycle](), clock_tick(times)
    lags = _lags(times, times)
    for start in _Peaks(lags, tick).clearest(_STARTS):
        cycle = _walk(times, lags, start, tick)
        if cycle is None or any(_is_same(cycle, other) for other in tried):
            continue
        tried.append(cycle)
        train = _completed(times, cycle, tick)
        size = len(train.members)
        if size < min_pulses or train.evidence < max(_TRAIN_EVIDENCE, _LEAST_GAIN_A_PULSE * size):
            continue
        if best is None or train.evidence > best.evidence:
            best = train
        if best.evidence > 2.5 * len(best.members) > 100:  # too sharp to be part of another
            break
    return best


def steady_train(times: FloatArray, interval: float, scatter: float, tick: float) -> Train:
    """Return the train that keeps about this one interval."""
    return _settled(times, _cycle_of([_Peak(interval, 3 * scatter)], tick), tick)


def common_lags(times: FloatArray, tick: float) -> list[tuple[float, float]]:
    """Return the lags that most pulses share, the shortest first, each with its scatter."""
    peaks = _Peaks(_lags(times, times), tick).clearest(2 * _LOOK_AHEAD)
    return sorted((peak.lag, peak.width / 3) for peak in peaks)


def _settled(times: FloatArray, cycle: Cycle, tick: float) -> Train:
    """Follow a cycle and refit it, for as long as that pays."""
    train = follow(times, cycle, tick)
    for _ in range(_REFITS if len(train.members) else 0):
        last, train = train, follow(times, train.cycle, tick)
        if train.evidence < 1.03 * last.evidence:
            break
    return train


def _completed(times: FloatArray, cycle: Cycle, tick: float) -> Train:
    """Settle a cycle, put in any pulses that the walk stepped over, and see if it glides."""
    train = _settled(times, cycle, tick)
    while len(train.members):
        others = np.delete(times, train.members)
        levels, scatters = [], []
        for phase, level in enumerate(train.cycle.levels_us):
            places, scatter = (
                times[train.members[train.phases == phase]],
                train.cycle.scatters_us[phase],
            )
            peaks = _Peaks(_lags(others, places[:_MOST_WALKERS]), tick) if len(places) > 2 else None
            peak = peaks and peaks.shared(
                min(len(places), _MOST_WALKERS) // 3, before=level - 2 * scatter
            )
            levels += [peak.lag, level - peak.lag] if peak else [level]
            scatters += [max(peak.width / 3, least_scatter(tick)), scatter] if peak else [scatter]
        if not len(train.cycle.levels_us) < len(levels) <= MAX_LEVELS:
            break
        fuller = _settled(times, Cycle(np.array(levels), np.array(scatters), _LOST_GUESS), tick)
        if fuller.evidence <= train.evidence:
            break
        train = fuller
    if len(train.members) and train.cycle.scatters_us.mean() > _WIDE * train.cycle.levels_us.mean():
        intervals = np.diff(times[train.members])
        level = train.cycle.levels_us.mean(keepdims=True)
        spread = np.maximum(np.abs(intervals - level).clip(max=level / 2).mean(), level * _WIDE)
        gliding = _settled(times, Cycle(level, spread, _LOST_GUESS, float(spread[0]) / 8), tick)
        return max(train, gliding, key=lambda each: each.evidence)
    return train


def _is_same(one: Cycle, other: Cycle) -> bool:
    return len(one.levels_us) == len(other.levels_us) and bool(
        abs(one.levels_us.sum() - other.levels_us.sum()) < one.scatters_us.min()
    )


def _lags(times: FloatArray, places: FloatArray) -> FloatArray:
    """Return the lags from each place to the next pulses; inf past the last."""
    ahead = np.searchsorted(times, places, side="right")[:, None] + np.arange(_LOOK_AHEAD)
    return np.asarray(np.append(times, np.inf).take(ahead, mode="clip") - places[:, None])


class _Peaks:
    """The lags that more places share than chance allows."""

    def __init__(self, lags: FloatArray, tick: float) -> None:
        ordered = np.sort(lags, axis=None)
        ordered = ordered[: np.searchsorted(ordered, middle(lags[:, -1]))]
        evidence, sizes = np.zeros(len(ordered)), np.zeros(len(ordered), np.int64)
        _scan(ordered, len(lags), tick, evidence, sizes)
        starts = np.flatnonzero(evidence >= _PEAK_EVIDENCE)
        self.evidence = evidence[starts]
        self._sizes = sizes = sizes[starts]
        self._low, self._high = ordered[starts] - tick / 2, ordered[starts + sizes - 1] + tick / 2
        self._lags = ordered[starts + sizes // 2]

    def clearest(self, count: int) -> Iterator[_Peak]:
        """Yield up to `count` separate peaks."""
        left = self.evidence.copy()
        while count and left.any():
            best = int(left.argmax())
            yield self._peak(best)
            left[self._touching(best)] = 0
            count -= 1

    def earliest(self, share: float) -> _Peak:
        """Return the shortest lag that has this share of the clearest one's evidence."""
        first = int((self.evidence >= share * self.evidence.max()).argmax())
        return self._peak(int((self.evidence * self._touching(first)).argmax()))

    def shared(self, places: int, before: float) -> _Peak | None:
        """Return the clearest lag under `before` that at least this many places share."""
        evidence = self.evidence * ((self._sizes >= places) & (self._high < before))
        return self._peak(int(evidence.argmax())) if evidence.any() else None

    def _touching(self, k: int) -> BoolArray:
        margin = (self._high[k] - self._low[k]) / 4
        return np.asarray(
            (self._low < self._high[k] + margin) & (self._high > self._low[k] - margin)
        )

    def _peak(self, k: int) -> _Peak:
        return _Peak(float(self._lags[k]), float(self._high[k] - self._low[k]))


def _walk(times: FloatArray, lags: FloatArray, peak: _Peak, tick: float) -> Cycle | None:
    places, misses = times, np.zeros(len(times), np.int64)
    steps: list[_Peak] = []
    while len(steps) <= 2 * MAX_LEVELS:
        nearest = np.abs(lags - peak.lag).argmin(axis=1)
        taken = lags[np.arange(len(lags)), nearest]
        hit = np.abs(taken - peak.lag) <= peak.width
        # One that misses stands where its pulse should have been.
        places = places + np.where(hit, taken, peak.lag) + tick / 100
        misses = np.where(hit, 0, misses + 1)
        going = np.flatnonzero(misses < (1 if len(steps) < 2 else 3))
        # Two that have met would agree on every lag from here on.
        going = going[np.diff(places[going], prepend=-np.inf) > peak.width]
        going = going[:: len(going) // (_MOST_WALKERS * (4 if len(steps) < 2 else 1)) + 1]
        places, misses = places[going], misses[going]
        steps.append(peak)
        # The first lag may span several intervals.
        if (cycle := _closed(steps[1:], tick)) is not None:
            return cycle
        if len(places) < 3:
            break
        lags = _lags(times, places)
        peaks = _Peaks(lags, tick)
        if not len(peaks.evidence):
            break
        # At first the walkers stand at many places in the cycle, and few share any one interval.
        peak = peaks.earliest(0.02 if len(steps) < 2 else 0.2)
    return _first_return(steps, tick)


def _closed(steps: list[_Peak], tick: float) -> Cycle | None:
    """Return the shortest cycle that the last steps have gone round twice."""
    for period in range(1, len(steps) // 2 + 1):
        if steps[-1].is_like(steps[-1 - period]):
            recent = steps[-max(2 * period, _STEPS_TO_CLOSE) :]
            if len(recent) >= _STEPS_TO_CLOSE and all(
                map(_Peak.is_like, recent, recent[period:], strict=False)
            ):
                return _cycle_of(recent[:period], tick)
    return None


def _first_return(steps: list[_Peak], tick: float) -> Cycle | None:
    """For a walk that lost its way or ran out of pulses: the steps until its sharpest recurs."""
    returns = [
        (max(step.width, steps[later].width) / step.lag * (later - first), first, later)
        for first, step in enumerate(steps[:_STEPS_TO_CLOSE])
        for later in range(first + 1, min(len(steps), first + MAX_LEVELS))
        if step.is_like(steps[later])
    ]
    return _cycle_of(steps[slice(*min(returns)[1:])], tick) if returns else None


def _cycle_of(steps: list[_Peak], tick: float) -> Cycle:
    scatters = np.array([step.width / 3 for step in steps]).clip(least_scatter(tick))
    return Cycle(np.array([step.lag for step in steps]), scatters, _LOST_GUESS)


@kernel
def _scan(
    lags: FloatArray, places: int, tick: float, evidence: FloatArray, sizes: IntArray
) -> None:
    """For each sorted lag, find how many from it on are the most crowded against their flanks."""
    count = len(lags)
    size = 3
    while size <= min(count, 2 * places):
        overall = (count - size) / lags[count - 1]
        widest = min(size - 3 * math.sqrt(size) + 4, size * size / 60) / overall
        for first in range(0, count - size + 1, 1 + size // 16):
            width = lags[first + size - 1] - lags[first] + tick
            if width > widest or 2 * width > lags[first]:
                continue
            low, high = max(first - 3 * size, 0), min(first + 4 * size, count) - 1
            flanks = (high - low + 1 - size) / max(lags[high] - lags[low] + tick - width, tick)
            expected = max(overall, flanks, 1 / lags[count - 1]) * width
            if expected < size - 1:
                excess = (size - 1) * math.log((size - 1) / expected) - (size - 1) + expected
                excess -= math.log(lags[count - 1] / width)  # the places where it might have been
                if excess > evidence[first]:
                    evidence[first], sizes[first] = excess, size
        size += 1 + size // 4
