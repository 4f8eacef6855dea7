"""Finding the cycles of the trains in a mixture.

Pulses that share a lag to a later pulse step on to it together. Those of one train, at one place
in its cycle, go on sharing their next lag; chance companions drop out. The lags that they take
are the train's intervals, and when these repeat the cycle is known.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import middle
from pdwkit.deinterleave.auto.cycles import MAX_LEVELS, Cycle, Train, follow
from pdwkit.jit import lean_kernel

WINDOW_PULSES = 4096
# A train is found if at most this many other pulses come between two of its own.
_LOOK_AHEAD = 24
_MOST_WALKERS = 256
_STARTS = 8
# Evidence in nats: for a lag to be worth a walk, for a step of it, and for a train.
_START_EVIDENCE, _STEP_EVIDENCE, _TRAIN_EVIDENCE = 9.0, 8.0, 14.0
_LEAST_GAIN_A_PULSE = 0.3
_MOST_TRAINS = 32


@dataclass(frozen=True)
class _Peak:
    lag: float
    width: float
    evidence: float


def find_trains(times: FloatArray, min_pulses: int) -> list[Train]:
    """Take the clearest train out of sorted times, and so on while there is one."""
    tick = clock_tick(times)
    trains: list[Train] = []
    left = np.arange(len(times))
    from_time = -np.inf
    while len(trains) < _MOST_TRAINS:
        rest = times[left]
        first = max(0, min(int(np.searchsorted(rest, from_time)), len(rest) - WINDOW_PULSES))
        window = rest[first : first + WINDOW_PULSES]
        found = _clearest(window, tick, min_pulses) if len(window) >= min_pulses else None
        if found is not None:
            whole = follow(rest, found.cycle, least_scatter(tick), resumed=False)
            if len(whole.members) >= min_pulses:
                trains.append(Train(left[whole.members], whole.evidence, whole.cycle))
                left = np.delete(left, whole.members)
                continue
        if first + WINDOW_PULSES >= len(rest) or window[-1] <= from_time:
            break
        from_time = window[-1]
    return trains


def clock_tick(times: FloatArray) -> float:
    """Return the least by which two intervals differ: the clock's step, if it is coarse."""
    rounding = 16 * float(np.spacing(np.abs(times[[0, -1]]).max())) + 1e-9
    steps = np.diff(np.sort(np.diff(times[:WINDOW_PULSES])))
    steps = steps[steps > rounding]
    return float(steps.min()) if len(steps) else rounding


def least_scatter(tick: float) -> float:
    """Return the scatter that rounding both ends of an interval gives it."""
    return 0.41 * tick


def _clearest(times: FloatArray, tick: float, min_pulses: int) -> Train | None:
    best, tried = None, list[Cycle]()
    lags = _lags(times, times)
    for number, start in enumerate(_peaks(lags, tick, _START_EVIDENCE)):
        if number == _STARTS:
            break
        cycle = _walk(times, lags, start, tick)
        if cycle is None or any(_is_same(cycle, other) for other in tried):
            continue
        tried.append(cycle)
        for _ in range(3):
            train = follow(times, cycle, least_scatter(tick), resumed=False)
            cycle = train.cycle
        size = len(train.members)
        if size < min_pulses or train.evidence < max(_TRAIN_EVIDENCE, _LEAST_GAIN_A_PULSE * size):
            continue
        if best is None or train.evidence > best.evidence:
            best = train
        if best.evidence > 3 * len(best.members) > 150:  # too sharp to be part of another
            break
    return best


def _is_same(one: Cycle, other: Cycle) -> bool:
    return len(one.levels_us) == len(other.levels_us) and bool(
        abs(one.levels_us.sum() - other.levels_us.sum()) < min(one.scatter_us, other.scatter_us)
    )


def _lags(times: FloatArray, places: FloatArray) -> FloatArray:
    """Return the lags from each place to the next pulses; inf past the last."""
    ahead = np.searchsorted(times, places, side="right")[:, None] + np.arange(_LOOK_AHEAD)
    return np.asarray(np.append(times, np.inf).take(ahead, mode="clip") - places[:, None])


def _peaks(lags: FloatArray, tick: float, least: float) -> Iterator[_Peak]:
    """Yield the lags that more places share than chance allows, the clearest first."""
    ordered = np.sort(lags, axis=None)
    ordered = ordered[: np.searchsorted(ordered, middle(lags[:, -1]))]
    evidence, sizes = np.zeros(len(ordered)), np.zeros(len(ordered), np.int64)
    _scan(ordered, len(lags), tick, evidence, sizes)
    starts = np.flatnonzero(evidence >= least)
    starts = starts[np.argsort(-evidence[starts], kind="stable")]
    while len(starts):
        first, size = starts[0], sizes[starts[0]]
        low, high = ordered[first], ordered[first + size - 1]
        yield _Peak(float(ordered[first + size // 2]), float(high - low) + tick, evidence[first])
        margin = (high - low + tick) / 2
        apart = (ordered[starts] > high + margin) | (
            ordered[starts + sizes[starts] - 1] < low - margin
        )
        starts = starts[apart]


def _walk(times: FloatArray, lags: FloatArray, peak: _Peak, tick: float) -> Cycle | None:
    places, misses = times, np.zeros(len(times), np.int64)
    steps: list[_Peak] = []
    while len(steps) < 2 * MAX_LEVELS:
        nearest = np.abs(lags - peak.lag).argmin(axis=1)
        taken = lags[np.arange(len(lags)), nearest]
        hit = np.abs(taken - peak.lag) <= peak.width
        # One that misses waits where its pulse should have been, just after it to be safe.
        places = places + np.where(hit, taken, peak.lag) + tick / 100
        misses = np.where(hit, 0, misses + 1)
        going = np.flatnonzero(misses < (1 if len(steps) < 2 else 3))
        going = going[:: len(going) // (_MOST_WALKERS * (4 if len(steps) < 2 else 1)) + 1]
        places, misses = places[going], misses[going]
        steps.append(peak)
        # The first lag may span several intervals.
        if (cycle := _closed(steps[1:], tick, least_steps=8)) is not None:
            return cycle
        if len(places) < 3:
            break
        lags = _lags(times, places)
        peaks = list(_peaks(lags, tick, _STEP_EVIDENCE))
        if not peaks:
            break
        # At first the walkers stand at many places in the cycle, and few share any one interval.
        share = 0.02 if len(steps) < 2 else 0.25
        peak = min(
            (p for p in peaks if p.evidence >= share * peaks[0].evidence), key=lambda p: p.lag
        )
    return _closed(steps[1:], tick, least_steps=2) or _closed(steps, tick, least_steps=2)


def _closed(steps: list[_Peak], tick: float, least_steps: int) -> Cycle | None:
    """Return the shortest cycle that the last steps have gone round twice."""
    for period in range(1, len(steps) // 2 + 1):
        recent = steps[-max(2 * period, least_steps) :]
        if len(recent) >= least_steps and all(
            abs(a.lag - b.lag) <= 0.6 * max(a.width, b.width)
            for a, b in zip(recent, recent[period:], strict=False)
        ):
            lags = np.array([step.lag for step in recent])
            levels = np.array([lags[k::period].mean() for k in range(period)])
            width = middle(np.array([step.width for step in recent]))
            return Cycle(levels, max(width / 3, least_scatter(tick)), lost=0.2)
    return None


@lean_kernel
def _scan(
    lags: FloatArray, places: int, tick: float, evidence: FloatArray, sizes: IntArray
) -> None:
    """For each sorted lag, find how many from it on are the most crowded against their flanks."""
    count = len(lags)
    size = 3
    while size <= min(count, 2 * places):
        overall = (count - size) / lags[count - 1]
        for first in range(0, count - size + 1, 1 + size // 16):
            width = lags[first + size - 1] - lags[first] + tick
            if overall * width > size - 3 * math.sqrt(size) + 4 or 2 * width > lags[first]:
                continue
            low, high = max(first - 3 * size, 0), min(first + 4 * size, count) - 1
            flanks = (high - low + 1 - size) / max(lags[high] - lags[low] + tick - width, tick)
            # Few pulses fix neither density well, which the one added pulse allows for.
            expected = max(overall, flanks, 1 / lags[count - 1]) * width
            if expected < size - 1:
                excess = (size - 1) * math.log((size - 1) / expected) - (size - 1) + expected
                if excess > evidence[first]:
                    evidence[first], sizes[first] = excess, size
        size += 1 + size // 4
