"""Trains with known patterns, and what a recurrent model takes from them before it learns."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.emitters import PriPattern, RfPattern
from pdwkit.errors import PdwkitError
from pdwkit.pulses import Pulses
from pdwkit.recognize.recurrent import Pair
from pdwkit.recognize.sequences import Trains, Units

Labelled = tuple[Pulses, RfPattern, PriPattern]

# The paper's 9:1 split.
_VALIDATION_SHARE = 0.1
# The fewest trains that leave one to validate on.
_FEWEST_TRAINS = 10
# Alpha halves a swing whose deviation is about 25 units. With the smaller true swings (this
# percentile) at 40 units, those stay plain while noise ten times smaller is flattened.
_SMALL_SWING_PERCENTILE = 5
_SMALL_SWING_UNITS = 40.0
_TRAINS_FOR_UNITS = 2000


@dataclass(frozen=True)
class Examples:
    """Trains, each with the index in `classes` of its pair of patterns."""

    trains: Trains
    labels: IntArray
    classes: tuple[Pair, ...]

    @classmethod
    def of(cls, labelled: Iterable[Labelled]) -> Self:
        """Gather labelled trains. The classes are the pairs that occur."""
        items = list(labelled)
        if len(items) < _FEWEST_TRAINS:
            raise PdwkitError(
                f"Too few trains to learn from: {len(items)}. Give {_FEWEST_TRAINS} or more."
            )
        classes = tuple(sorted({item[1:] for item in items}))
        labels = np.array([classes.index(item[1:]) for item in items])
        return cls(Trains.of([item[0] for item in items]), labels, classes)

    @classmethod
    def join(cls, parts: Sequence[Examples]) -> Self:
        """Put one or more sets of examples into one."""
        classes = tuple(sorted({pair for part in parts for pair in part.classes}))
        labels = [np.array([classes.index(c) for c in part.classes])[part.labels] for part in parts]
        return cls(Trains.join([part.trains for part in parts]), np.concatenate(labels), classes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: slice | IntArray) -> Examples:
        return Examples(self.trains[which], self.labels[which], self.classes)

    def split(self, rng: Generator) -> tuple[Examples, Examples]:
        """Deal the trains at random into nine tenths for training and one for validation."""
        order = rng.permutation(len(self))
        held_out = round(_VALIDATION_SHARE * len(self))
        return self[order[held_out:]], self[order[:held_out]]

    def cropped(self, rng: Generator, shortest: int, longest: int) -> Examples:
        """Return stretches of random place and length, one for each `longest` pulses of a train."""
        chosen = self[np.repeat(np.arange(len(self)), -(-self.trains.lengths // longest))]
        whole = chosen.trains
        lengths = np.minimum(rng.integers(shortest, longest + 1, len(chosen)), whole.lengths)
        starts = whole.starts + rng.integers(whole.lengths - lengths + 1)
        return Examples(
            Trains(whole.toa_us, whole.rf_mhz, starts, lengths), chosen.labels, self.classes
        )

    def fingerprint(self) -> int:
        """Return a checksum, by which a resumed run knows its data."""
        crc = zlib.crc32(repr(self.classes).encode())
        for array in (self.labels, *vars(self.trains).values()):
            crc = zlib.crc32(np.ascontiguousarray(array).data, crc)
        return crc

    def units(self) -> Units:
        """Choose the units for alpha, which the paper leaves open, to suit these trains' scale."""
        rf_deviations, pri_deviations = [], []
        some = self[:_TRAINS_FOR_UNITS]
        for start, length, label in zip(
            some.trains.starts, some.trains.lengths, some.labels, strict=True
        ):
            rf_pattern, pri_pattern = self.classes[label]
            rf_mhz = self.trains.rf_mhz[start : start + length]
            if rf_pattern != "fixed" and np.isfinite(rf_mhz).any():
                rf_deviations.append(np.nanstd(rf_mhz))
            if pri_pattern != "stable":
                pri_deviations.append(np.diff(self.trains.toa_us[start : start + length]).std())
        return Units(_unit(np.array(rf_deviations)), _unit(np.array(pri_deviations)))


def _unit(deviations: FloatArray) -> float:
    swings = deviations[deviations > 0]
    if not len(swings):
        return 1.0
    return float(np.percentile(swings, _SMALL_SWING_PERCENTILE)) / _SMALL_SWING_UNITS
