"""The pulses that one batch step has in hand."""

from dataclasses import dataclass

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


def renumbered(places: IntArray, kept: BoolArray) -> IntArray:
    """Return each pulse's place among the gates that are kept, or -1."""
    return np.append(np.where(kept, kept.cumsum() - 1, NO_GATE), NO_GATE)[places]
