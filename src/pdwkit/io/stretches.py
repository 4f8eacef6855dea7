"""Where a table's times fall back, and whether the stretches on both sides tell of a restart.

Rows that were only written out of order fill each other's holes in time, or hold other emitters.
After a restart of the clock, the same emitters are heard at the same times again.
"""

from collections.abc import Callable, Iterator

import numpy as np

from pdwkit.arrays import FloatArray, IntArray

Pair = tuple[IntArray, IntArray]
Features = Callable[[IntArray], FloatArray]
"""Gives what tells emitters apart, for rows in ascending order."""

# After a fall, time stays down: so many rows on each side of it agree, but for one.
_WITNESSES = 8
# Where a larger share of the rows is late, so many agree by chance. Fewer rows are then looked at.
_NOISY, _THINNING = 0.02, 4
# A fall is slight below this share of the deepest, and one to this share of its height is back at
# the start.
_SLIGHT = 1 / 8
# More falls than this, mostly not back to the start, are buffers that were written in turn.
_FEW_FALLS = 8
# So many falls are looked at, and so many pulses on each side of one.
_FALLS_TRIED, _PULSES_TRIED = 32, 256
# A scene that goes on across a fall keeps its rate to within this factor.
_SAME_RATE = 2
# Fewer pulses show nothing.
_FEWEST_PULSES = 32
# Late pulses are this much rarer than those among which they belong; and stretches that change
# places this rarely lie beside each other, not over each other.
_RARE, _SELDOM = 1 / 8, 1 / 16
# In one emitter's train, but not in a mix, nine gaps in ten are over this share of the median.
_EVEN_GAPS = 0.4
# Gaps that differ by this share are the same.
_SAME_GAP = 0.002
_SAMPLE_ROWS = 4096


def falls_in(times: FloatArray) -> IntArray:
    """Return the rows at which time goes far back and stays there.

    >>> falls_in(np.array([*range(50), 3, *range(50, 90), *range(40)], dtype=float))
    array([91])
    """
    if not _advances(times):
        return np.empty(0, np.int64)
    bottom, top = np.percentile(times[:: len(times) // _SAMPLE_ROWS | 1], [1, 99])
    steps = np.diff(times)
    falls = np.flatnonzero(steps < (bottom - top) / 2) + 1
    # A short cycle has too few witnesses. But it has no leaps, as late pulses and wrong times do.
    if len(falls) <= max(_FEW_FALLS, 2 * int(np.sum(steps > (top - bottom) / 2))):
        falls = _lasting(times)
    if not len(falls):
        return falls
    depths = times[falls - 1] - times[falls]
    to_start = times[falls] - bottom < _SLIGHT * (times[falls - 1] - bottom)
    counts = to_start | (depths >= _SLIGHT * depths.max())
    is_buffered = counts.sum() > max(_FEW_FALLS, 2 * to_start.sum())
    return falls[:0] if is_buffered else falls[counts]


def _advances(times: FloatArray) -> bool:
    """Whether time mostly goes on, from row to row or over a few rows. Shuffled, it does not."""
    stride = len(times) // _SAMPLE_ROWS | 1
    return any(
        np.mean(times[lag::stride] >= times[:-lag:stride]) > 0.65
        for lag in (1, 32, 1024)
        if len(times) > 2 * lag
    )


def _lasting(times: FloatArray) -> IntArray:
    """Return the rows at which time goes back, and stays below where it has been."""
    back = np.flatnonzero(times[1:] < times[:-1]) + 1
    if len(back) > max(_FEW_FALLS, _NOISY * len(times)):
        around = _THINNING * _lasting(times[::_THINNING])[:, None] + np.arange(1 - _THINNING, 1)
        return around[range(len(around)), (times[around] - times[around - 1]).argmin(axis=1)]
    middle, doubts = (times[back - 1] + times[back]) / 2, np.zeros((2, len(back)), np.int8)
    for step in range(1, _WITNESSES):
        doubts[0] += times.take(back - 1 - step, mode="clip") < middle
        doubts[1] += times.take(back + step, mode="clip") > middle
    back = back[
        (doubts <= 1).all(axis=0) & (back >= _WITNESSES) & (back + _WITNESSES <= len(times))
    ]
    # A straggler from before a fall makes a second one.
    return back[np.diff(back, prepend=-_WITNESSES) >= _WITNESSES]


def likeness(times: FloatArray, falls: IntArray, features: Features) -> float:
    """Return how far the same emitters lie on both sides of the falls, from 0 to about 1.

    It is 0 if sorting would not lay the stretches over each other.
    """
    rng, edges = np.random.default_rng(0), [0, *falls.tolist(), len(times)]
    tried = np.unique(np.linspace(0, len(falls) - 1, _FALLS_TRIED).astype(int))
    views = [view for at in tried if (view := list(_samples(times, rng, *edges[at : at + 3])))]
    if sum(2 * len(view[0][0]) for view in views) < _FEWEST_PULSES:
        return 0.0
    known = np.unique(np.concatenate([rows for view in views for pair in view for rows in pair]))
    values = features(known)

    def of_pair(pair: Pair) -> float:
        alike = _mixing(
            values[known.searchsorted(pair[0])], values[known.searchsorted(pair[1])], rng
        )
        gaps = [times[rows] - times[rows - 1] for rows in pair]
        # Emitters may differ in nothing but their timing, which shows if each has its own stretch.
        is_train = any(np.percentile(each, 10) > _EVEN_GAPS * np.median(each) for each in gaps)
        return min(alike, _agreement(*gaps)) if is_train else alike

    return float(np.median([max(map(of_pair, view)) for view in views]))


def _samples(
    times: FloatArray, rng: np.random.Generator, start: int, fall: int, stop: int
) -> Iterator[Pair]:
    """Yield rows to compare from two stretches: in the time that they share, and at the fall."""
    if not (_advances(times[start:fall]) and _advances(times[fall:stop])):
        return
    before = start + 1 + np.flatnonzero(times[start + 1 : fall] >= times[fall])
    after = fall + 1 + np.flatnonzero(times[fall + 1 : stop] <= times[fall - 1])
    shared = before[times[before] <= times[stop - 1]], after[times[after] >= times[start]]
    fewer, more = sorted((np.sort(times[rows]) for rows in shared), key=len)
    if np.count_nonzero(np.diff(more.searchsorted(fewer))) <= _SELDOM * len(fewer):
        return
    size = min(len(fewer), _PULSES_TRIED)
    if len(fewer) >= _RARE * len(more):
        yield rng.choice(shared[0], size, replace=False), rng.choice(shared[1], size, replace=False)
    shorter, longer = sorted(np.ptp(times[rows]) for rows in (before[-size:], after[:size]))
    if size == _PULSES_TRIED and longer < _SAME_RATE * shorter:
        yield before[-size:], after[:size]


def _mixing(one: FloatArray, other: FloatArray, rng: np.random.Generator) -> float:
    """Return how often a pulse is most like one of the other sample, over how often by chance."""
    points = np.ma.masked_invalid(np.concatenate([one, other]))
    scaled = ((points - points.mean(axis=0)) / points.std(axis=0)).filled(0)
    scaled += rng.normal(0, 1e-6, scaled.shape)  # to break ties
    distances = sum(np.subtract.outer(axis, axis) ** 2 for axis in scaled.T) + np.diag(
        np.full(len(scaled), np.inf)
    )
    is_first = np.arange(len(scaled)) < len(one)
    crossings = np.mean(is_first != is_first[distances.argmin(axis=1)])
    return float(crossings * (len(scaled) - 1) / len(one))


def _agreement(one: FloatArray, other: FloatArray) -> float:
    """Return 1 if two samples of one size differ only by chance, and 0 if by half as much again."""
    one, other, ranks = np.sort(one), np.sort(other), np.arange(1, len(one) + 1)
    distance = max(
        (ranks - b.searchsorted(a + _SAME_GAP * np.abs(a), side="right")).max()
        for a, b in ((one, other), (other, one))
    )
    # Kolmogorov and Smirnov's distance, over what one pair of samples in a hundred exceeds.
    return float(np.clip(3 - 2 * distance / (2.3 * np.sqrt(len(one))), 0, 1))
