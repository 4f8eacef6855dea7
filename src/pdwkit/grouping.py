"""Indices grouped by a small number, such as each pulse's gate or emitter, in linear time."""

from itertools import pairwise

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.jit import kernel


def members_of(places: IntArray, count: int) -> list[IntArray]:
    """Return the indices of the pulses at each place below `count`."""
    order, ends = grouped(places, count)
    return [order[start:end] for start, end in pairwise([0, *ends.tolist()])]


def grouped(places: IntArray, count: int) -> tuple[IntArray, IntArray]:
    """Return the same indices in one array, and where each place's end."""
    ends, order = np.zeros(count + 1, np.int64), np.empty(len(places), np.int64)
    _group(places, ends, order)
    return order, ends[:count]


@kernel
def _group(places: IntArray, ends: IntArray, order: IntArray) -> None:
    # As an unsigned number, -1 is beyond the last place too.
    beyond = np.uint64(len(ends) - 1)
    for place in places:
        ends[min(np.uint64(place), beyond)] += 1
    total = 0
    for place in range(len(ends)):
        ends[place], total = total, total + ends[place]
    for i, place in enumerate(places):
        slot = min(np.uint64(place), beyond)
        order[np.uint64(ends[slot])] = i
        ends[slot] += 1
