"""A measured value against the number of the pulse as it was sent."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.timing.alignment import Alignment
from pdwkit.timing.robust import trimmed


@dataclass(frozen=True)
class Series:
    """Intervals or frequencies, with holes where pulses were lost. Shapes are fitted to these.

    Differences of `index` are exact within a `piece`, near enough within a `stretch`, and mean
    nothing between stretches. `link` is the place of each value in the alignment that it came from.
    No value is taken as exact to better than `floor`.
    """

    index: IntArray
    values: FloatArray
    stretch: IntArray
    piece: IntArray
    link: IntArray
    floor: float

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def bulk(self) -> FloatArray:
        """The values in order of size, without strays."""
        return trimmed(self.values)

    @cached_property
    def mean(self) -> float:
        """The mean, without strays."""
        return float(self.bulk.sum()) / len(self.bulk)

    @cached_property
    def sd(self) -> float:
        """The standard deviation, without strays."""
        errors = self.bulk - self.mean
        return max(math.sqrt(float(errors @ errors) / len(errors)), self.floor)

    @cached_property
    def scaled(self) -> FloatArray:
        """The values in standard deviations from the mean."""
        return (self.values - self.mean) / self.sd

    @cached_property
    def adjacent(self) -> BoolArray:
        """Whether each value but the last is followed by that of the very next pulse sent."""
        return np.asarray(self.index[1:] - self.index[:-1] == 1)


def interval_series(alignment: Alignment, floor_us: float) -> Series:
    """Return the intervals between pulses that were sent one after the other."""
    return _series(alignment, alignment.links_us, alignment.counts == 1, floor_us)


def value_series(alignment: Alignment, values: FloatArray, floor: float) -> Series:
    """Return a feature of the real pulses, given its value for each pulse received."""
    real = values[alignment.kept]
    return _series(alignment, real, np.isfinite(real), floor)


def _series(alignment: Alignment, values: FloatArray, usable: BoolArray, floor: float) -> Series:
    link = np.flatnonzero(usable)
    index, stretch, piece = alignment.places[:, link]
    return Series(index.copy(), values[link], stretch.copy(), piece.copy(), link, floor)
