"""Raw IQ values as complex samples, with their power."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import IntArray
from pdwkit.jit import vector_kernel

Singles = NDArray[np.float32]

# Samples whose power is averaged for detection: the shortest pulse found at full sensitivity.
CELL = 8
# No receiver gives values this large, and sums of their squares still fit a float32.
_LARGEST_VALUE = 1e12
# Converters of 12 and 14 bits often leave their counts unscaled in 16-bit words.
_NARROW_RAILS_16 = (2.0**-4, 2.0**-2)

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

    @property
    def rails(self) -> tuple[float, ...]:
        """The values at which the converter may have saturated."""
        return (1.0, *_NARROW_RAILS_16) if self.dtype.itemsize == 2 else (1.0,)


@dataclass(frozen=True)
class Window:
    """Consecutive samples: I and Q interleaved, the power of each, and that of each whole cell."""

    iq: Singles
    power: Singles
    cells: Singles

    @classmethod
    def empty(cls, samples: int = 0) -> Self:
        """Make room for samples."""
        sizes = (2 * samples, samples, samples // CELL)
        return cls(*(np.empty(size, np.float32) for size in sizes))

    def __len__(self) -> int:
        return len(self.power)

    def part(self, start: int, stop: int) -> "Window":
        """Return a view. `start` lies on a cell boundary."""
        return Window(
            self.iq[2 * start : 2 * stop],
            self.power[start:stop],
            self.cells[start // CELL : stop // CELL],
        )

    def extended(self, samples: int) -> "Window":
        """Return a copy with room for more samples at its end."""
        longer = Window.empty(len(self) + samples)
        longer.iq[: len(self.iq)] = self.iq
        longer.power[: len(self)] = self.power
        longer.cells[: len(self.cells)] = self.cells
        return longer

    def fill(self, values: NDArray[Any], encoding: Encoding, dc: tuple[float, float]) -> IntArray:
        """Take in raw values, less the DC offset. Return the places of those that are no number."""
        self._convert(values, encoding, dc)
        if encoding.dtype.kind != "f" or self.power.max(initial=0) < _LARGEST_VALUE**2:
            return np.empty(0, np.int64)
        missing = ~(self.power < _LARGEST_VALUE**2)
        self._convert(np.where(missing.repeat(2), 0, values), encoding, dc)
        return np.flatnonzero(missing)

    def _convert(self, values: NDArray[Any], encoding: Encoding, dc: tuple[float, float]) -> None:
        native = values.astype(values.dtype.newbyteorder("="), copy=False).view()
        native.flags.writeable = False  # or the kernel would be compiled once for each kind
        _centre(native, encoding.zero, encoding.scale, *dc, self.iq, self.power, self.cells)


@vector_kernel
def _centre(
    values: NDArray[Any],
    zero: float,
    scale: float,
    dc_i: float,
    dc_q: float,
    iq: Singles,
    power: Singles,
    cells: Singles,
) -> None:
    zero32, scale32 = np.float32(zero), np.float32(scale)
    dc_i32, dc_q32 = np.float32(dc_i), np.float32(dc_q)
    for n in range(len(power)):
        i = (np.float32(values[2 * n]) - zero32) * scale32
        q = (np.float32(values[2 * n + 1]) - zero32) * scale32
        # Drivers fill in lost samples with zeros, which must not turn into a signal.
        present = np.float32((i != 0) | (q != 0))
        i, q = (i - dc_i32) * present, (q - dc_q32) * present
        iq[2 * n], iq[2 * n + 1] = i, q
        power[n] = i * i + q * q
    for cell in range(len(cells)):
        total = np.float32(0)
        for n in range(CELL):
            total += power[CELL * cell + n]
        cells[cell] = total * np.float32(1 / CELL)
