"""Humps in the density of values along one axis, at whatever scale they have."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.logarithm import fine_log
from pdwkit.deinterleave.auto.pieces import ROUNDING
from pdwkit.jit import helper, kernel

_CELLS = 256
# Two stretches differ in density if that is this much likelier (in nats) than that they do not.
_STEP_EVIDENCE = 7.0
# Fewer values than this lie close together by chance too often.
_FEWEST_SPACINGS = 4
# The arcs of one sinusoid or one lumpy cluster dip less than this.
_LEAST_DIP = 1.4
# A stretch at a hump's end is not part of it if it is this much thinner than the peak,
_OUTSKIRTS = 100.0
# or if it is both this much thinner and this much wider than the rest: a floor, not a tail.
_FLOOR_THINNER, _FLOOR_WIDER = 3.0, 1.5


@dataclass(frozen=True)
class Humps:
    """Ranges of the sorted values: the humps, and the thin stretches around them."""

    humps: list[tuple[int, int]]
    floors: list[tuple[int, int]]
    deep: bool

    def parts_of(self, values: FloatArray, ordered: FloatArray) -> IntArray:
        """Give each value its range, counting the humps and then the floors; -1 for a NaN."""
        starts = np.array([start for start, _ in self.humps + self.floors])
        order, parts = starts.argsort(), np.empty(len(values), np.int64)
        _label(values, ordered[starts[order]] - ROUNDING, order, parts)
        return parts


def find_humps(values: FloatArray, deep_dip: float) -> Humps | None:
    """Cut sorted values at their valleys: only at those `deep_dip` times down, if there are any.

    Returns None if they are all one hump.
    """
    edges = np.empty((2, 2 * _CELLS), np.int64)
    count, deep = _find_humps(values, deep_dip, edges, np.empty((3, _CELLS + 1)))
    if not count:
        return None
    ends = [0, *edges[1, : 2 * count].tolist(), len(values)]
    floors = [(a, b) for a, b in zip(ends[::2], ends[1::2], strict=True) if b > a]
    return Humps(list(zip(ends[1::2], ends[2::2], strict=False)), floors, deep)


@kernel
def _label(values: FloatArray, lows: FloatArray, numbers: IntArray, parts: IntArray) -> None:
    """Halve the ranges for all values at once, as one value's steps must wait for each other."""
    for i in range(len(values)):
        parts[i] = 0
    count = len(lows)
    while count > 1:
        half = count // 2
        for i in range(len(values)):
            parts[i] += half * (values[i] >= lows[np.uint64(parts[i] + half)])
        count -= half
    for i in range(len(values)):
        parts[i] = numbers[np.uint64(parts[i])] | -np.int64(math.isnan(values[i]))


@kernel
def _find_humps(
    values: FloatArray, deep_dip: float, edges: IntArray, work: FloatArray
) -> tuple[int, bool]:
    """Put each hump's start and end in `edges[1]`. Return their count, and if they are deep.

    A hump that holds all the values does not count.
    """
    ends, density, dips = edges[0], work[0], work[1]
    stretches = _find_steps(values, ends, work) - 1
    for b in range(stretches):
        density[b] = (ends[b + 1] - ends[b]) / max(values[ends[b + 1]] - values[ends[b]], 1e-300)
    deep = False
    for b in range(stretches):
        dips[b] = min(_climb(density, b, -1, -1), _climb(density, b, stretches, 1))
        deep |= dips[b] >= deep_dip
    count = low = 0
    for high in range(stretches):
        if high == stretches - 1 or dips[high] >= (deep_dip if deep else _LEAST_DIP):
            first, last = _without_outskirts(values, ends, density, low, high)
            # A valley that is no mere floor is shared between its sides.
            start = (ends[low] + ends[low + 1]) // 2 + 1 if first == low > 0 else ends[first]
            shared = last == high < stretches - 1
            end = (ends[high] + ends[high + 1]) // 2 if shared else ends[last + 1]
            edges[1, 2 * count], edges[1, 2 * count + 1] = start, end + 1
            count, low = count + 1, high
    return count * (edges[1, 1] - edges[1, 0] < len(values)), deep


@helper
def _climb(density: FloatArray, valley: int, end: int, step: int) -> float:
    """How many times higher the density climbs on one side, before it falls to this level."""
    peak = density[valley]
    for b in range(valley + step, end, step):
        if density[b] < density[valley] or density[b] == peak == density[valley]:
            break
        peak = max(peak, density[b])
    return float(peak / density[valley])


@helper
def _without_outskirts(
    values: FloatArray, ends: IntArray, density: FloatArray, first: int, last: int
) -> tuple[int, int]:
    peak, low, high = 0.0, first, last
    for b in range(first, last + 1):
        peak = max(peak, density[b])
    while density[low] * _FLOOR_THINNER < peak:
        low += 1
    while density[high] * _FLOOR_THINNER < peak:
        high -= 1
    grown = True
    while grown:
        grown = False
        for b in (low - 1, high + 1):
            if not grown and first <= b <= last and density[b] * _OUTSKIRTS > peak:
                width = values[ends[high + 1]] - values[ends[low]]
                if values[ends[b + 1]] - values[ends[b]] <= _FLOOR_WIDER * width:
                    low, high, grown = min(low, b), max(high, b), True
    return low, high


@helper
def _find_steps(values: FloatArray, edges: IntArray, work: FloatArray) -> int:
    """Find the edges of the stretches of even density, and return how many there are.

    It starts from even cells, and drops each edge that tells less than both its neighbours, until
    all mark a real step. What an edge tells is the log likelihood ratio for two densities, either
    side of it, against one.
    """
    at, costs, evidence = work[0], work[1], work[2]
    count, before = min(len(values), _CELLS), 0
    stride = (len(values) - 1) / (count - 1)
    for k in range(count):
        edges[k] = edge = int(k * stride + 1e-6)
        at[k] = values[np.uint64(edge)]
    while count != before:
        for k in range(count - 1):
            spacings = edges[k + 1] - edges[k]
            costs[k] = spacings * fine_log((at[k + 1] - at[k] + 1e-300) / spacings)
        for k in range(count - 2):
            left, right = edges[k + 1] - edges[k], edges[k + 2] - edges[k + 1]
            whole = (left + right) * fine_log((at[k + 2] - at[k] + 2e-300) / (left + right))
            denser = left if (at[k + 1] - at[k]) * right < (at[k + 2] - at[k + 1]) * left else right
            # Such an edge goes last of all, by when its dense side may have grown.
            most = _STEP_EVIDENCE if denser < _FEWEST_SPACINGS else math.inf
            evidence[k + 1] = min(whole - costs[k] - costs[k + 1], most)
        evidence[0] = evidence[count - 1] = math.inf
        count, before = 1, count
        for k in range(before - 1):
            own = evidence[k + 1]
            edges[np.uint64(count)], at[np.uint64(count)] = edges[k + 1], at[k + 1]
            count += (own > _STEP_EVIDENCE) | (evidence[k] <= own) | (own > evidence[k + 2])
    return count
