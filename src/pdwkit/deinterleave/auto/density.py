"""Humps in the density of values along one axis, at whatever scale they have."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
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
        starts = sorted((start, part) for part, (start, _) in enumerate(self.humps + self.floors))
        parts = np.empty(len(values), np.int64)
        _label(values, ordered, np.array(starts), parts)
        return parts


def find_humps(values: FloatArray, deep_dip: float) -> Humps | None:
    """Cut sorted values at their valleys: only at those `deep_dip` times down, if there are any.

    Returns None if they are all one hump.
    """
    edges, work = np.empty((2, 2 * _CELLS), np.int64), np.empty((2, _CELLS))
    count, deep = _find_humps(values, deep_dip, edges, work)
    ends = [0, *edges[1, : 2 * count].tolist(), len(values)]
    if ends == [0, 0, len(values), len(values)]:
        return None
    floors = [(a, b) for a, b in zip(ends[::2], ends[1::2], strict=True) if b > a]
    return Humps(list(zip(ends[1::2], ends[2::2], strict=False)), floors, deep)


@kernel
def _label(values: FloatArray, ordered: FloatArray, starts: IntArray, parts: IntArray) -> None:
    for i, value in enumerate(values):
        low, count = 0, len(starts)
        while count > 1:
            half = count // 2
            low += half * (value >= ordered[starts[low + half, 0]] - ROUNDING)
            count -= half
        parts[i] = -1 if math.isnan(value) else starts[low, 1]


@kernel
def _find_humps(
    values: FloatArray, deep_dip: float, edges: IntArray, work: FloatArray
) -> tuple[int, bool]:
    """Put each hump's start and end in `edges[1]`. Return their count, and if they are deep."""
    ends, density, dips = edges[0], work[0], work[1]
    stretches = _find_steps(values, ends, dips) - 1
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
    return count, deep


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
def _step_evidence(values: FloatArray, left: int, at: int, right: int) -> float:
    """The log likelihood ratio for two densities, either side of `at`, against one."""
    before = (values[at] - values[left] + 1e-300) / (at - left)
    after = (values[right] - values[at] + 1e-300) / (right - at)
    whole = (values[right] - values[left] + 2e-300) / (right - left)
    # Between like densities, which most are, the leading term spares two logarithms.
    contrast = (before - after) / whole
    evidence = contrast * contrast * (at - left) * (right - at) / (2 * (right - left))
    if abs(contrast) > 1 or evidence > _STEP_EVIDENCE / 4:
        evidence = (at - left) * math.log(whole / before) + (right - at) * math.log(whole / after)
    few = (at - left if before < after else right - at) < _FEWEST_SPACINGS
    # Such an edge goes last of all, by when its dense side may have grown.
    return min(evidence, _STEP_EVIDENCE) if few else evidence


@helper
def _find_steps(values: FloatArray, edges: IntArray, evidence: FloatArray) -> int:
    """Find the edges of the stretches of even density, and return how many there are.

    It starts from even cells, and drops each edge that tells less than both its neighbours, until
    all mark a real step.
    """
    count, before = min(len(values), _CELLS), 0
    for k in range(count):
        edges[k] = k * (len(values) - 1) // (count - 1)
    while count != before:
        evidence[0] = evidence[count - 1] = math.inf
        for k in range(1, count - 1):
            evidence[k] = _step_evidence(values, edges[k - 1], edges[k], edges[k + 1])
        count, before = 1, count
        for k in range(1, before):
            if evidence[k] > _STEP_EVIDENCE or not evidence[k - 1] > evidence[k] <= evidence[k + 1]:
                edges[count] = edges[k]
                count += 1
    return count
