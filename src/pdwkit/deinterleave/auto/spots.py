"""Small dense spots in a pool, which no single axis shows, and how far from chance a piece is."""

import math

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE
from pdwkit.deinterleave.auto.pieces import ROUNDING, Piece
from pdwkit.grouping import members_of
from pdwkit.jit import kernel
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG

# Cells are sized to hold this many pulses of noise, and a spot needs this many in one cell.
_NOISE_IN_A_CELL = 0.2
_PULSES_IN_A_CELL = 5
_GRIDS = 3
_MOST_SPOTS = 400
# A spot reaches this many times its interquartile range beyond its quartiles.
_FENCE = 2.0


def spots(pool: Piece, members: IntArray, min_pulses: int) -> list[IntArray]:
    """Find short bursts by all features and time, then lasting spots by signature alone.

    The search is in each pulse's place on each axis, from 0 to 1, where any noise is even.
    """
    orders = {
        axis: _order(pool.unrolled(axis), known)
        for axis in range(len(pool.points))
        if (known := len(pool.ordered(axis)))
    }
    ranks = {axis: _ranks(order, len(pool)) for axis, order in orders.items()}
    signature, found = [axis for axis in orders if axis in SIGNATURE], []
    searches = [([*ranks.values(), np.arange(len(pool)) / len(pool)], np.arange(len(pool)))]
    searches += [([ranks[axis] for axis in signature], orders[signature[-1]])] if signature else []
    for rows, by_last in searches:
        if len(rows) > 1:
            points = np.array(rows)
            free = np.zeros(len(pool), np.bool_)
            free[members] = True
            left = free.copy()
            free &= ~np.isnan(points.sum(axis=0))
            for seed in _crowded_cells(points, free.nonzero()[0])[:_MOST_SPOTS]:
                if len(spot := _outline(points, seed[free[seed]], free, by_last)) >= min_pulses:
                    found.append(spot)
                    free[spot] = left[spot] = False
            members = left.nonzero()[0]
    return found


def surprise(pool: Piece, piece: Piece) -> float:
    """Return the evidence that a piece is tighter than independent axes would make it."""
    count, total = len(piece), len(pool)
    extents = [(piece.members[-1] - piece.members[0]) / total]
    for axis in range(len(pool.points)):
        if len(own := piece.ordered(axis)) and len(all_ := pool.ordered(axis)):
            low, high = own[0] - ROUNDING, own[-1] + ROUNDING
            if axis == AOA:
                low, high = (all_[0] + (end - all_[0]) % FULL_CIRCLE_DEG for end in (low, high))
            between = int(all_.searchsorted(high)) - int(all_.searchsorted(low)) - 1
            extents.append(between % len(all_) / len(all_))
    volume = math.prod(min(1.0, (each + 1 / total) * (count + 1) / (count - 1)) for each in extents)
    expected = volume * total
    if expected >= count / 3:
        return 0.0
    # The last term allows for the many places where a box of this size could have been.
    return float(count * math.log(count / expected) - count + expected + math.log(volume))


def _order(values: FloatArray, known: int) -> IntArray:
    """Return the order of so many values that are not NaN, in a third of the time of `argsort`.

    Each value carries its index in its last bits, which are far finer than any measurement.
    """
    mask = (1 << len(values).bit_length()) - 1
    tagged = values.view(np.int64) & ~mask | np.arange(len(values))
    tagged.view(np.float64).sort()
    return tagged[:known] & mask


def _ranks(order: IntArray, count: int) -> FloatArray:
    ranks = np.full(count, np.nan)
    ranks[order] = np.arange(len(order)) / len(order)
    return ranks


def _crowded_cells(points: FloatArray, members: IntArray) -> list[IntArray]:
    """Return the members in each crowded cell, the fullest first."""
    side = math.ceil((points.shape[1] / _NOISE_IN_A_CELL) ** (1 / len(points)))
    own, cells, seeds = points.take(members, axis=1), np.empty(len(members), np.int64), []
    # A spot that one grid cuts through lies whole in a shifted one.
    for shift in range(_GRIDS):
        counts = np.zeros((side + 1) ** len(points), np.int32)
        if crowded := _number_cells(own, side, shift / _GRIDS, counts, cells):
            seeds += [members[seed] for seed in members_of(cells, crowded)]
    return sorted(seeds, key=len, reverse=True)


@kernel
def _number_cells(
    points: FloatArray, side: int, shift: float, counts: NDArray[np.int32], cells: IntArray
) -> int:
    """Give each point the number of its cell among the crowded ones, or -1. Return their count."""
    for k in range(len(cells)):
        cells[k] = 0
    for axis in range(len(points)):
        for k in range(len(cells)):
            cells[k] = cells[k] * (side + 1) + np.int32(points[axis, k] * side + shift)
    for k in range(len(cells)):
        counts[np.uint64(cells[k])] += 1
    crowded = 0
    for k in range(len(cells)):
        cell = np.uint64(cells[k])
        if counts[cell] >= _PULSES_IN_A_CELL:
            crowded += 1
            counts[cell] = -crowded
        cells[k] = max(-1 - counts[cell], -1)
    return crowded


def _outline(points: FloatArray, spot: IntArray, free: BoolArray, by_last: IntArray) -> IntArray:
    """Shed a seed's strangers and take in the rest of its spot. Chance seeds come to nothing.

    `by_last` is the points' order on the last axis, which narrows the search.
    """
    found = np.empty(len(free), np.int64)
    for _ in range(3):
        if len(spot) < _PULSES_IN_A_CELL:
            break
        ordered = points.take(spot, axis=1)
        ordered.sort()
        before, spot = spot, found[: _fenced(points, ordered, free, by_last, found)].copy()
        if len(spot) == len(before) and (spot == before).all():
            break
    spot.sort()
    return spot


@kernel
def _fenced(
    points: FloatArray, ordered: FloatArray, free: BoolArray, by_last: IntArray, found: IntArray
) -> int:
    """List the free points within a spot's fences, unless chance would fill those.

    `ordered` has the spot's values on each axis, and is left with the fences at its ends.
    """
    count, quarter, volume = points.shape[1], ordered.shape[1] // 4, 1.0
    for row in ordered:
        low, high = row[quarter], row[-1 - quarter]
        margin = _FENCE * (high - low) + 1.5 / count
        row[0], row[-1] = low - margin, high + margin
        volume *= row[-1] - row[0]
    size, known = 0, len(by_last)
    if volume * count <= ordered.shape[1] / 2:
        for i in by_last[max(int(ordered[-1, 0] * known), 0) : int(ordered[-1, -1] * known) + 2]:
            for axis in range(len(points)):
                value = points[axis, np.uint64(i)]
                if not (ordered[axis, 0] <= value) & (value <= ordered[axis, -1]):
                    break
            else:
                found[size], size = i, size + free[i]
    return size
