"""The levels of a stagger or a dwell, in firing order."""

from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.recognize.series import Series
from pdwkit.recognize.study import Fits
from pdwkit.timing.frames import MAX_LEVELS, shortest_cycle
from pdwkit.timing.robust import median, robust_sd


@dataclass(frozen=True)
class Steps:
    """Levels, and the level of each value of the series (-1: none).

    `holds` is how many pulses each level lasts, if all were seen to start and end. `cyclic` says
    that they always follow in this order.
    """

    levels: FloatArray
    level: IntArray
    holds: FloatArray | None
    cyclic: bool

    @property
    def fitted(self) -> FloatArray:
        """The level of each value, or NaN."""
        return np.append(self.levels, np.nan)[self.level]


def stagger_steps(fits: Fits, frame_pulses: int) -> Steps | None:
    """Return a stagger's levels, the longest last, or None if one of them was never received."""
    series, size = fits.series, frame_pulses or fits.repeats.cycle_pulses
    if size > MAX_LEVELS:
        size = 2 + int(np.argmin(fits.repeats.misfit[2 : MAX_LEVELS + 1]))
    slot = _slots(series, size)
    levels = _centres(series.values, slot, size)
    if np.isnan(levels).any():
        return None
    noise = max(robust_sd(series.values - levels[slot]), series.floor)
    shortest = len(shortest_cycle(levels, 2 * noise * (size / len(series)) ** 0.5))
    if 1 < shortest < size:
        size, slot = shortest, slot % shortest
        levels = _centres(series.values, slot, size)
    first = int(np.argmax(levels)) + 1
    return Steps(np.roll(levels, -first), (slot - first) % size, None, True)


def _slots(series: Series, size: int) -> IntArray:
    """Return each value's place in the cycle. Each piece is turned to match the longer ones."""
    slot = series.index % size
    pieces = np.split(np.arange(len(series)), np.flatnonzero(np.diff(series.piece)) + 1)
    pieces.sort(key=len, reverse=True)
    known = _centres(series.values[pieces[0]], slot[pieces[0]], size)
    # A place not yet seen is a better home than a wrong one, and a worse one than the right one.
    unseen = 0.25 * min(series.sd, median(series.values))
    for piece in pieces[1:]:
        turned = (slot[piece] + np.arange(size)[:, None]) % size
        errors = np.nan_to_num(np.abs(known[turned] - series.values[piece]), nan=unseen)
        slot[piece] = turned[np.argmin(np.minimum(errors, 4 * unseen).sum(axis=1))]
        if np.isnan(known).any():
            more = _centres(series.values[piece], slot[piece], size)
            known = np.where(np.isnan(known), more, known)
    return slot


def _centres(values: FloatArray, group: IntArray, groups: int) -> FloatArray:
    """Return the mean of each group without its strays, or NaN for an empty one."""
    sizes = np.bincount(group, minlength=groups)
    middles = np.minimum(np.cumsum(sizes) - sizes + sizes // 2, len(values) - 1)
    medians = values[np.lexsort((values, group))][middles]
    errors = np.abs(values - medians[group])
    # Rounded times leave most errors at zero, and the rest are no strays.
    near = errors <= max(5 * robust_sd(errors), float(np.sort(errors)[len(errors) * 9 // 10]))
    counts = np.bincount(group[near], minlength=groups)
    totals = np.bincount(group[near], values[near], minlength=groups)
    return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)


def dwell_steps(fits: Fits) -> Steps | None:
    """Return the levels that were held, in the order of their first use after the longest."""
    series = fits.series
    level = fits.levels.nearest(series.scaled)
    held = np.unique(level[1:][(level[1:] == level[:-1]) & (level[1:] >= 0)])
    if len(held) < 2:
        return None
    used = np.isin(level, held)
    sequence, index, stretch = level[used], series.index[used], series.stretch[used]
    starts = np.flatnonzero(sequence[1:] != sequence[:-1]) + 1
    visits = sequence[np.append(0, starts)]

    size = len(fits.levels.centres)
    moves = np.zeros((size, size), np.int64)
    seen = stretch[starts] == stretch[starts - 1]
    np.add.at(moves, (visits[:-1][seen], visits[1:][seen]), 1)
    order = [int(held[-1])]
    for _ in held[1:]:
        others = held[~np.isin(held, order)]
        order.append(int(others[np.argmax(moves[order[-1], others])]))
    order = order[1:] + order[:1]
    cyclic = moves[order, np.roll(order, -1)].sum() >= max(0.7 * moves.sum(), len(order))

    # A switch hidden by lost pulses is put midway. A dwell counts only if both its ends were seen.
    switches = (index[starts] + index[starts - 1]) / 2
    whole = stretch[starts[:-1] - 1] == stretch[starts[1:]]
    lengths, whose = np.diff(switches)[whole], visits[1:-1][whole]
    holds = None
    if np.isin(held, whose).all():
        holds = np.array([np.ceil(median(lengths[whose == each]) - 0.5) for each in order])
    place = np.full(size + 1, -1)
    place[order] = np.arange(len(order))
    levels = series.mean + series.sd * fits.levels.centres[order]
    return Steps(levels, place[level], holds, bool(cyclic))
