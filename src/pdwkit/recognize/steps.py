"""The levels of a stagger or a dwell, in firing order."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.recognize.levels import STRAY_SDS, Levels, find_levels
from pdwkit.recognize.study import Fits
from pdwkit.timing.frames import MAX_LEVELS, shortest_cycle
from pdwkit.timing.robust import median, quantile, robust_sd
from pdwkit.timing.rows import Ordered

_LEAST_STEPS = 24
# In a long run, false pulses can make a few equal intervals by chance.
_LEAST_LEVEL_SHARE = 0.0025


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


def stagger_steps(fits: Fits) -> Steps | None:
    """Return a stagger's levels, the longest last, or None if one of them was never received."""
    study, row = fits.study, fits.row
    size = int(
        study.aligned.frame_pulses[study.series.train[row]] or study.repeats.cycle_pulses[row]
    )
    if size > MAX_LEVELS:
        size = 2 + int(np.argmin(study.repeats.misfit[row, 2 : MAX_LEVELS + 1]))
    slot = _slots(fits, size)
    levels = _centres(fits.values, slot, size)
    if np.isnan(levels).any():
        return None
    noise = max(robust_sd(fits.values - levels[slot]), fits.floor)
    shortest = len(shortest_cycle(levels, 2 * noise * (size / len(fits.values)) ** 0.5))
    if 1 < shortest < size:
        size, slot = shortest, slot % shortest
        levels = _centres(fits.values, slot, size)
    first = int(np.argmax(levels)) + 1
    return Steps(np.roll(levels, -first), (slot - first) % size, None, True)


def _slots(fits: Fits, size: int) -> IntArray:
    """Return each value's place in the cycle. Each piece is turned to match the longer ones."""
    slot = fits.index % size
    pieces = np.split(np.arange(len(fits.values)), np.flatnonzero(np.diff(fits.piece)) + 1)
    pieces.sort(key=len, reverse=True)
    known = _centres(fits.values[pieces[0]], slot[pieces[0]], size)
    # A place not yet seen is a better home than a wrong one, and a worse one than the right one.
    unseen = 0.25 * min(fits.sd, median(fits.values))
    for piece in pieces[1:]:
        turned = (slot[piece] + np.arange(size)[:, None]) % size
        errors = np.nan_to_num(np.abs(known[turned] - fits.values[piece]), nan=unseen)
        slot[piece] = turned[np.argmin(np.minimum(errors, 4 * unseen).sum(axis=1))]
        if np.isnan(known).any():
            more = _centres(fits.values[piece], slot[piece], size)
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
    """Return the levels that were held, in their usual order, the longest last."""
    found = _dwell_levels(fits)
    level = found.nearest(fits.scaled)
    # Noise can throw a single value to the next level.
    blips = np.flatnonzero((level[:-2] == level[2:]) & fits.adjacent[:-1] & fits.adjacent[1:])
    level[blips + 1] = level[blips]
    held = np.unique(level[1:][(level[1:] == level[:-1]) & (level[1:] >= 0)])
    held = held[found.sizes[held] >= _LEAST_LEVEL_SHARE * len(fits.values)]
    if len(held) < 2:
        return None
    centres = fits.mean + fits.sd * found.centres
    is_held = np.bincount(held, minlength=len(centres) + 1) > 0
    used = np.flatnonzero(is_held[level])
    switch = np.flatnonzero(level[used[1:]] != level[used[:-1]])
    ends, starts = used[switch], used[switch + 1]
    old, new = level[ends], level[starts]

    # Where lost pulses hide a switch, the time that passed says how many intervals had each level.
    hidden = fits.index[starts] - fits.index[ends] - 1
    passed_us = fits.toa_us[starts] - fits.values[starts] - fits.toa_us[ends]
    step_us = centres[old] - centres[new]
    late = np.clip(np.rint((passed_us - hidden * centres[new]) / step_us), 0, hidden)
    error_us = np.abs(passed_us - hidden * centres[new] - late * step_us)
    seen = error_us <= STRAY_SDS * fits.sd * found.noise * np.sqrt(hidden)
    seen &= fits.stretch[starts] == fits.stretch[ends]

    moves = np.zeros((len(centres), len(centres)))
    np.add.at(moves, (old, new), np.where(seen, 1, 0.1))
    order = _usual_order(moves, held)
    cyclic = moves[order, np.roll(order, -1)].sum() >= max(0.7 * moves.sum(), 0.7 * len(order))

    # A dwell's length counts only if both its ends were seen.
    whole = seen[1:] & seen[:-1] & (fits.stretch[ends[1:]] == fits.stretch[ends[:-1]])
    lengths, whose = np.diff(fits.index[ends] + late)[whole], new[:-1][whole]
    holds = None
    if len(set(whose.tolist())) == len(held):
        holds = np.array([quantile(np.sort(lengths[whose == each]), 0.49) for each in order])
    place = np.full(len(centres) + 1, -1)
    place[order] = np.arange(len(order))
    return Steps(centres[order], place[level], holds, bool(cyclic))


def _dwell_levels(fits: Fits) -> Levels:
    """Levels a few times the noise apart look like one, but the steps within a dwell tell."""
    steps = np.sort(np.abs(np.diff(fits.scaled))[fits.adjacent])
    if len(steps) < _LEAST_STEPS:
        return fits.levels
    # At least half of the steps are within a dwell; each has 1.6 times the noise of a value.
    quiet = steps[steps <= 9 * quantile(steps, 0.25)]
    noise = max(robust_sd(quiet) / 1.6, fits.floor / fits.sd)
    if fits.levels.noise <= 1.3 * noise:
        return fits.levels
    return find_levels(Ordered.of(fits.scaled[None]), np.array([noise]), noise)[0]


def _usual_order(moves: FloatArray, held: IntArray) -> list[int]:
    """Chain the levels by their commonest moves, and end on the highest."""
    chains = [[level] for level in held.tolist()]
    counts = moves.tolist()
    while len(chains) > 1:
        pairs = permutations(range(len(chains)), 2)
        first, second = max(pairs, key=lambda p: counts[chains[p[0]][-1]][chains[p[1]][0]])
        chains[first] += chains[second]
        del chains[second]
    cut = chains[0].index(held[-1]) + 1
    return chains[0][cut:] + chains[0][:cut]
