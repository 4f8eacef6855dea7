"""Humps in the density of values along one axis, at whatever scale they have."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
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
        lows = np.array([*(ordered[start] for start, _ in starts[1:]), np.inf])
        return np.array([*(part for _, part in starts), -1])[lows.searchsorted(values, "right")]


def find_humps(values: FloatArray, deep_dip: float) -> Humps:
    """Cut sorted values at their valleys: only at those `deep_dip` times down, if there are any."""
    edges = np.empty(_CELLS, np.int64)
    edges = edges[: _find_steps(values, edges, np.empty(_CELLS))]
    if len(edges) == 2:
        return Humps([(0, len(values))], [], deep=False)
    places, ends = values[edges].tolist(), edges.tolist()
    density = [
        (ends[b + 1] - ends[b]) / max(places[b + 1] - places[b], 1e-300)
        for b in range(len(ends) - 1)
    ]
    dips = _dips(density)
    deep = any(dip >= deep_dip for dip in dips.values())
    valleys = [b for b, dip in dips.items() if dip >= (deep_dip if deep else _LEAST_DIP)]

    humps = []
    for low, high in zip([0, *valleys], [*valleys, len(density) - 1], strict=True):
        first, last = _without_outskirts(density, places, low, high)
        # A valley that is no mere floor is shared between its sides.
        start = (ends[low] + ends[low + 1]) // 2 + 1 if first == low and low else ends[first]
        shared = last == high and high < len(density) - 1
        humps.append(
            (start, ((ends[high] + ends[high + 1]) // 2 if shared else ends[last + 1]) + 1)
        )
    bounds = [0, *(end for hump in humps for end in hump), len(values)]
    floors = [(a, b) for a, b in zip(bounds[::2], bounds[1::2], strict=True) if b > a]
    return Humps(humps, floors, deep)


def _dips(density: list[float]) -> dict[int, float]:
    """For each local minimum, how far the density climbs on both sides before it falls lower."""
    dips = {}
    for valley in range(1, len(density) - 1):
        level = density[valley]
        if density[valley - 1] > level < density[valley + 1]:
            peaks = []
            for side in (density[valley - 1 :: -1], density[valley + 1 :]):
                peak = level
                for value in side:
                    if value < level:
                        break
                    peak = max(peak, value)
                peaks.append(peak)
            dips[valley] = min(peaks) / level
    return dips


def _without_outskirts(
    density: list[float], places: list[float], first: int, last: int
) -> tuple[int, int]:
    peak = max(density[first : last + 1])
    low = next(b for b in range(first, last + 1) if density[b] * _FLOOR_THINNER > peak)
    high = next(b for b in range(last, first - 1, -1) if density[b] * _FLOOR_THINNER > peak)

    def belongs(b: int) -> bool:
        wide = places[b + 1] - places[b] > _FLOOR_WIDER * (places[high + 1] - places[low])
        return density[b] * _OUTSKIRTS > peak and not wide

    while True:
        if low > first and belongs(low - 1):
            low -= 1
        elif high < last and belongs(high + 1):
            high += 1
        else:
            return low, high


@helper
def _step_evidence(values: FloatArray, left: int, at: int, right: int) -> float:
    """The log likelihood ratio for two densities, either side of `at`, against one."""
    before = (values[at] - values[left] + 1e-300) / (at - left)
    after = (values[right] - values[at] + 1e-300) / (right - at)
    whole = (values[right] - values[left] + 2e-300) / (right - left)
    evidence = (at - left) * math.log(whole / before) + (right - at) * math.log(whole / after)
    few = (at - left if before < after else right - at) < _FEWEST_SPACINGS
    # Such an edge goes last of all, by when its dense side may have grown.
    return min(evidence, _STEP_EVIDENCE) if few else evidence


@kernel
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
