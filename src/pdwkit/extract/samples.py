"""Raw IQ values: how they are stored, and a window of them."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pdwkit.arrays import BoolArray, FloatArray, IntArray, Singles
from pdwkit.extract import raw
from pdwkit.extract.raw import CELL, Levels, Raw

Pair = tuple[float, float]

# No receiver gives values this large, and sums of their squares still fit a float32.
_LARGEST_VALUE = 1e12
# Converters of 12 and 14 bits often leave their counts unscaled in 16-bit words.
_NARROW_RAILS_16 = (2.0**-4, 2.0**-2)
# Converters stop a count or two short of the rail, and the DC offset moves a little.
_RAIL_TOLERANCE = 0.012
# A tone's amplitude passes its largest I or Q only if those were clipped.
_CLIPPED_EXCESS = 1.02

DATATYPE = re.compile(r"c(?:([iu])(8)|([iu](?=16|32)|f(?=32|64))(\d\d)_([lb])e)")


@dataclass(frozen=True)
class Encoding:
    """How I and Q are stored. Full scale is 1 once `zero` is taken off and `scale` applied."""

    dtype: np.dtype[Any]
    zero: float
    scale: float

    @classmethod
    def of(cls, datatype: str) -> Self:
        """Read a complex datatype as SigMF names it.

        >>> Encoding.of("ci16_be").dtype.str, Encoding.of("cu8").zero
        ('>i2', 127.5)
        """
        name, _, order = datatype.partition("_")
        kind, bits = name[1], int(name[2:])
        dtype = np.dtype(f"{'>' if order == 'be' else '<'}{kind}{bits // 8}")
        half_range = 2.0 ** (bits - 1)
        zero = half_range - 0.5 if kind == "u" else 0.0
        return cls(dtype, zero, 1.0 if kind == "f" else 1 / half_range)

    @property
    def least_noise(self) -> float:
        """The power below which values show only their own rounding."""
        return 1e-32 if self.dtype.kind == "f" else self.scale**2 / 2

    def levels(self, dc: Pair) -> Levels:
        """Return what turns raw values into samples without the DC offset."""
        return self.zero, self.scale, *dc

    def is_clipped(self, reach: FloatArray, power: FloatArray) -> BoolArray:
        """Tell which pulses saturated the converter, from their largest I or Q and their power."""
        squared_off = power > (_CLIPPED_EXCESS * reach) ** 2
        clipped = (abs(reach - 1) < _RAIL_TOLERANCE) & (squared_off | (self.dtype.kind != "f"))
        for rail in _NARROW_RAILS_16 if self.dtype.itemsize == 2 else ():
            clipped |= (abs(reach / rail - 1) < _RAIL_TOLERANCE) & squared_off
        return np.asarray(clipped)


@dataclass(frozen=True)
class Window:
    """Consecutive samples: raw I and Q, and the mean power of each whole cell."""

    values: Raw = field(default_factory=lambda: np.empty(0, np.uint8))
    cells: Singles = field(default_factory=lambda: np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self.values) // 2

    def after(self, start: int) -> Window:
        """Return a view of the samples from `start`, which lies on a cell boundary."""
        return Window(self.values[2 * start :], self.cells[start // CELL :])

    def extended(self, values: Raw) -> Window:
        """Return a copy with more samples at its end, whose cells `weigh` has yet to fill."""
        joined = np.concatenate([self.values, values], dtype=values.dtype.type, casting="unsafe")
        cells = np.empty(len(joined) // (2 * CELL), np.float32)
        cells[: len(self.cells)] = self.cells
        return Window(joined, cells)

    def weigh(self, levels: Levels) -> IntArray:
        """Fill the cells. Zero any samples that are no number, and return their places."""
        raw.weigh(self.values, levels, np.empty(raw.SEGMENT, np.float32), self.cells)
        if self.values.dtype.kind != "f":
            return np.empty(0, np.int64)
        in_no_cell = self.values[2 * CELL * len(self.cells) :]
        if self.cells.max(initial=0) < _LARGEST_VALUE**2 and not len(in_no_cell):
            return np.empty(0, np.int64)
        missing = ~(abs(self.values) < _LARGEST_VALUE).reshape(-1, 2).all(axis=1)
        self.values[missing.repeat(2)] = 0
        raw.weigh(self.values, levels, np.empty(raw.SEGMENT, np.float32), self.cells)
        return np.flatnonzero(missing)

    def samples(self, levels: Levels, spans: ArrayLike) -> tuple[Singles, Singles]:
        """Return I and Q, interleaved, and the power, of one span of samples after the other."""
        bounds = np.asarray(spans, np.int64)
        count = int((bounds[:, 1] - bounds[:, 0]).sum())
        iq, power = np.empty(2 * count, np.float32), np.empty(count, np.float32)
        raw.convert(self.values, levels, bounds, iq, power)
        return iq, power
