"""The pulses that one batch step has in hand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdwkit.arrays import BoolArray, IntArray
from pdwkit.deinterleave.auto.assign import NO_GATE
from pdwkit.pulses import Pulses


@dataclass(frozen=True)
class Step:
    """Pulses in time order and their gates. Those that are out already have `emitters_before`."""

    pulses: Pulses
    places: IntArray
    emitters_before: IntArray

    def members(self, number: int) -> IntArray:
        """Return the indices of a gate's pulses."""
        return self._members[number] if number < len(self._members) else self.places[:0]

    @cached_property
    def _members(self) -> list[IntArray]:
        return members_of(self.places, int(self.places.max(initial=NO_GATE)) + 1)


def members_of(places: IntArray, count: int) -> list[IntArray]:
    """Return the indices of the pulses of each of `count` gates."""
    order = np.argsort(places.astype(np.int16), kind="stable")
    return np.split(order, np.bincount(places + 1, minlength=count + 1).cumsum()[:-1])[1:]


def renumbered(places: IntArray, kept: BoolArray) -> IntArray:
    """Return each pulse's place among the gates that are kept, or -1."""
    return np.append(np.where(kept, kept.cumsum() - 1, NO_GATE), NO_GATE)[places]
