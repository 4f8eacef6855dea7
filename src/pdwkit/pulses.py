"""Pulses as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pdwkit.arrays import BoolArray, FloatArray, IntArray

FEATURES = ("rf_mhz", "pw_us", "pa_db", "aoa_deg")
RF, PW, PA, AOA = range(len(FEATURES))
FULL_CIRCLE_DEG = 360.0
NO_EMITTER = -1


@dataclass(frozen=True)
class Pulses:
    """Pulses with the numbers of their input rows. All arrays are writable and C-contiguous.

    `toa_us` is finite and counts from the capture's time origin. `features` has a row for each
    pulse and a column for each of `FEATURES`; a value that was not measured is NaN.

    >>> Pulses.of([0.0, 100.0, 200.0], rf_mhz=9410.0)[1:].rows
    array([1, 2])
    """

    rows: IntArray
    toa_us: FloatArray
    features: FloatArray

    @classmethod
    def of(cls, toa_us: ArrayLike = (), **columns: ArrayLike) -> Self:
        """Copy columns, named as in `FEATURES`, into pulses with rows numbered from 0."""
        times = np.array(toa_us, dtype=np.float64)
        features = np.full((len(times), len(FEATURES)), np.nan)
        for name, values in columns.items():
            features[:, FEATURES.index(name)] = values
        return cls(np.arange(len(times)), times, features)

    @classmethod
    def join(cls, parts: Sequence[Pulses]) -> Self:
        """Put one or more parts end to end."""
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.toa_us for part in parts]),
            np.concatenate([part.features for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | IntArray | BoolArray) -> Pulses:
        """Select pulses: a view for a slice (of step 1), else a copy."""
        if isinstance(which, slice):
            return Pulses(self.rows[which], self.toa_us[which], self.features[which])
        index = np.flatnonzero(which) if which.dtype == np.bool_ else which
        return Pulses(self.rows[index], self.toa_us[index], self.features.take(index, axis=0))
