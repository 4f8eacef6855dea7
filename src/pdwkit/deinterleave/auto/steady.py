"""Two kinds of piece that only their exact intervals part: bursts, and clocks at related rates."""

from itertools import pairwise

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.cycle_search import (
    clearest_train,
    clock_tick,
    common_lags,
    steady_train,
)
from pdwkit.deinterleave.auto.cycles import Cycle, follow
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import repeats_intervals
from pdwkit.timing.rows import count_within

_MOST_KINDS, _MOST_CLOCKS = 64, 4
# The least shares of a piece that its trains explain, and of a clock's pulses that are heard.
_EXPLAINED, _HEARD = 0.8, 0.7
_SCATTER_GUESS = 1e-3
_SAMPLE, _LEAST_TICKS = 256, 12
# So many false pulses do not come at one place in a cycle.
_LEAST_PASSED_OVER = 5

Timed = list[tuple[IntArray, Cycle | None]]


def timed_bursts(piece: Piece, min_pulses: int) -> Timed:
    """Group bursts by their cycle. Returns nothing unless most have one."""
    found: Timed = []
    free, tick = np.ones(len(piece), np.bool_), clock_tick(piece.times)
    for run in sorted(piece.bursts, key=len, reverse=True):
        if np.count_nonzero(free[run]) < max(min_pulses, len(run) / 2):
            continue
        if len(found) == _MOST_KINDS:
            return []
        members = run
        if (cycle := _cycle_of(piece[run], tick, min_pulses)) is not None:
            left = free.nonzero()[0]
            members = left[follow(piece.times[left], cycle, tick).members]
            if _lacks_a_level(piece.times[left], piece.times[members], cycle, tick):
                return []
        elif not found:
            return []
        if len(members) >= min_pulses:
            found.append((members, cycle))
            free[members] = False
    timed = sum(len(members) for members, cycle in found if cycle is not None)
    return found if timed > _EXPLAINED * len(piece) else []


def _lacks_a_level(times: FloatArray, taken: FloatArray, cycle: Cycle, tick: float) -> bool:
    """Say whether a cycle passes over pulses that keep coming at one place in it."""
    others = np.setdiff1d(times, taken)
    lags = others - np.append(-np.inf, taken)[taken.searchsorted(others)]
    lags = np.sort(lags[lags < cycle.levels_us.max()])
    alike = count_within(lags, ratio=1 + _SCATTER_GUESS, width=tick).max(initial=0)
    return bool(alike >= max(_LEAST_PASSED_OVER, len(lags) / 3))


def _cycle_of(burst: Piece, tick: float, min_pulses: int) -> Cycle | None:
    level = float(burst.intervals[len(burst) // 8])
    train = steady_train(burst.times, level, _SCATTER_GUESS * level, tick)
    if len(train.members) < len(burst) - 1:
        train = clearest_train(burst.times, min_pulses) or train
    return train.cycle if len(train.members) > _EXPLAINED * len(burst) else None


def related_clocks(piece: Piece, min_pulses: int) -> Timed:
    """Part steady trains whose intervals are so related that together they look like a stagger.

    A true stagger falls into steady trains too, but several of those have one interval: its frame.
    """
    if len(piece) < _SAMPLE // 4 or piece.intervals[len(piece) // 20] > 0.45 * piece.interval:
        return []
    if not repeats_intervals(sample := piece.first(_SAMPLE)):
        return []
    times, tick = sample.times, clock_tick(piece.times)
    cycles: list[Cycle] = []
    while len(times) >= _LEAST_TICKS and len(cycles) < _MOST_CLOCKS:
        if (clock := _fastest_clock(times, tick)) is None:
            break
        cycles.append(clock[1])
        times = np.delete(times, clock[0])
    levels = sorted(float(cycle.levels_us[0]) for cycle in cycles)
    if len(times) > _SAMPLE // 10:
        return []
    # One clock at twice another's rate makes three intervals, which may well be a stagger.
    ratio = min((long / short for short, long in pairwise(levels)), default=1.0)
    if ratio < 1.01 or (len(levels) == 2 and abs(ratio - 2) < 0.01):
        return []
    found: Timed = []
    left = np.arange(len(piece))
    for cycle in cycles:
        members = follow(piece.times[left], cycle, tick).members
        found.append((left[members], cycle))
        left = np.delete(left, members)
    whole = len(left) < (1 - _EXPLAINED) * len(piece)
    return found if whole and min(len(members) for members, _ in found) >= min_pulses else []


def _fastest_clock(times: FloatArray, tick: float) -> tuple[IntArray, Cycle] | None:
    duration = times[-1] - times[0]
    for lag, scatter in common_lags(times, tick):
        # The fastest has its share of the pulses at least, and cannot have more than all.
        plausible = _HEARD < lag * len(times) / duration < _MOST_CLOCKS
        if plausible and scatter < 5 * _SCATTER_GUESS * lag + tick:
            train = steady_train(times, lag, scatter, tick)
            if len(train.members) * lag > _HEARD * duration:
                return train.members, train.cycle
    return None
