"""The pulses that one batch step has in hand."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pdwkit.arrays import BoolArray, IntArray
from pdwkit.deinterleave.auto.assign import NO_GATE
from pdwkit.jit import kernel
from pdwkit.pulses import Pulses


@dataclass(frozen=True)
class Step:
    """Pulses in time order and their gates. Those that are out already have `emitters_before`."""

    pulses: Pulses
    places: IntArray
    emitters_before: IntArray


def members_of(places: IntArray, count: int) -> list[IntArray]:
    """Return the indices of the pulses at each place below `count`."""
    ends, order = np.zeros(count + 1, np.int64), np.empty(len(places), np.int64)
    _group(places, ends, order)
    return [order[start:end] for start, end in pairwise([0, *ends[:count].tolist()])]


@kernel
def _group(places: IntArray, ends: IntArray, order: IntArray) -> None:
    for place in places:
        if 0 <= place < len(ends) - 1:
            ends[place + 1] += 1
    for place in range(1, len(ends)):
        ends[place] += ends[place - 1]
    for i, place in enumerate(places):
        if 0 <= place < len(ends) - 1:
            order[ends[place]] = i
            ends[place] += 1


def renumbered(places: IntArray, kept: BoolArray) -> IntArray:
    """Return each pulse's place among the gates that are kept, or -1."""
    return np.append(np.where(kept, kept.cumsum() - 1, NO_GATE), NO_GATE)[places]
