"""Pulses from a stream of raw IQ bytes."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.extract import measure as m
from pdwkit.extract.detect import Search
from pdwkit.extract.floor import SEGMENT, NoiseFloor, first_dc
from pdwkit.extract.samples import CELL, Encoding, Window

# Samples are worked on in blocks of this size, counted from the first, so that the way in which
# they arrive changes nothing. A block stays in the processor's cache.
BLOCK = 32 * SEGMENT
# Converters stop a count or two short of the rail, and the DC offset moves a little.
_RAIL_TOLERANCE = 0.012
# A tone's amplitude passes its largest I or Q only if those were clipped.
_CLIPPED_EXCESS = 1.02
# An edge this close to a sample that is no number may be that of the hole, not of the pulse.
_NEAR_SAMPLES = 2


@dataclass
class Tally:
    """What an extractor has met so far."""

    samples: int = 0
    missing_samples: int = 0
    pulses: int = 0
    clipped: int = 0
    overlapped: int = 0
    cut: int = 0
    impulses: int = 0
    lowest_floor: float = math.inf


@dataclass
class Extractor:
    """Finds and measures pulses in samples that arrive in pieces of any size.

    `datatype` is a complex one as SigMF names them. In the tables, `toa_us` counts from the first
    sample and `rf_mhz` from the centre frequency. A pulse comes out at most 152,000 samples after
    its end. The object can be stored with `pdwkit.state.pack`.

    >>> samples = np.zeros(1000, np.complex64)
    >>> samples[200:250] = np.exp(2j * np.pi * 0.1 * np.arange(50))
    >>> extractor = Extractor("cf32_le", rate_hz=1e6)
    >>> table = pl.concat([extractor.push(samples.tobytes()), extractor.finish()])
    >>> [round(value, 3) for value in table.select("toa_us", "rf_mhz", "pw_us").row(0)]
    [199.5, 0.1, 50.0]
    """

    datatype: str
    rate_hz: float
    tally: Tally = field(default_factory=Tally)
    pending: bytes = b""
    floor: NoiseFloor = field(default_factory=lambda: NoiseFloor(0.0))
    dc: tuple[float, float] = (0.0, 0.0)
    window: Window = field(default_factory=Window.empty)
    # The next four count from the window's first sample, and `origin` is that sample's number.
    origin: int = 0
    cell: int = 0
    taken_to: int = 0
    missing: IntArray = field(default_factory=lambda: np.empty(0, np.int64))

    def __post_init__(self) -> None:
        self.floor.least = self.encoding.least_noise

    @property
    def encoding(self) -> Encoding:
        """How the samples are stored."""
        return Encoding.of(self.datatype)

    def push(self, data: bytes) -> pl.DataFrame:
        """Take more bytes, and return the pulses that have become known, in order of arrival."""
        encoding = self.encoding
        data = self.pending + data
        blocks = len(data) // (2 * BLOCK * encoding.dtype.itemsize)
        values = np.frombuffer(data, encoding.dtype, blocks * 2 * BLOCK)
        self.pending = data[values.nbytes :]
        found = [self._step(part, encoding, final=False) for part in values.reshape(-1, 2 * BLOCK)]
        return self._table(found)

    def finish(self) -> pl.DataFrame:
        """Return the last pulses. Bytes that make no whole sample stay in `pending`."""
        encoding = self.encoding
        samples = len(self.pending) // (2 * encoding.dtype.itemsize)
        values = np.frombuffer(self.pending, encoding.dtype, 2 * samples)
        self.pending = self.pending[values.nbytes :]
        if not samples + len(self.window):
            return self._table([])
        return self._table([self._step(values, encoding, final=True)])

    def _step(self, values: NDArray[Any], encoding: Encoding, *, final: bool) -> FloatArray:
        self._take(values, encoding, final=final)
        window, floors = self.window, self.floor.floors
        search = Search(window, floors, self.floor.correlation, self.dc)
        known_to = len(window) if final else len(floors) * SEGMENT - m.SURROUNDINGS
        regions, self.cell = search.regions(self.cell, self.taken_to, known_to)
        rows = search.pulses(regions)
        if len(regions):
            self.taken_to = int(regions[-1, 1])
        if len(self.missing):
            rows[
                self._near_missing(rows[:, m.START]) | self._near_missing(rows[:, m.STOP]), m.CUT
            ] = 1
        rows[:, m.START : m.STOP + 1] += self.origin

        self.tally.lowest_floor = min(self.tally.lowest_floor, float(floors.min()))
        if not final:
            move = self.floor.leftover_dc(window)
            self.dc = (self.dc[0] + move[0], self.dc[1] + move[1])
            # A region may reach back a segment from its cell, and its measurement further.
            self._forget(max(CELL * self.cell // SEGMENT - 2, 0))
        return rows

    def _take(self, values: NDArray[Any], encoding: Encoding, *, final: bool) -> None:
        start = len(self.window)
        self.window = self.window.extended(len(values) // 2)
        new = self.window.part(start, len(self.window))
        if not self.tally.samples:
            self.dc = first_dc(new, lambda dc: new.fill(values, encoding, dc))
        missing = new.fill(values, encoding, self.dc)
        if len(missing):
            self.missing = np.concatenate([self.missing, start + missing])
        self.tally.samples += len(new)
        self.tally.missing_samples += len(missing)
        self.floor.add(self.window, start, final=final)

    def _forget(self, segments: int) -> None:
        samples = segments * SEGMENT
        self.window = self.window.part(samples, len(self.window))
        self.floor.floors = self.floor.floors[segments:]
        self.origin += samples
        self.cell -= samples // CELL
        self.taken_to = max(self.taken_to - samples, 0)
        if len(self.missing):
            self.missing = self.missing[self.missing >= samples] - samples

    def _near_missing(self, edges: FloatArray) -> BoolArray:
        before = self.missing.searchsorted(edges - _NEAR_SAMPLES)
        return np.asarray(self.missing.searchsorted(edges + _NEAR_SAMPLES) > before)

    def _is_clipped(self, reach: FloatArray, power: FloatArray) -> BoolArray:
        clipped = np.zeros(len(reach), np.bool_)
        for rail in self.encoding.rails:
            certain = rail == 1 and self.encoding.dtype.kind != "f"
            squared_off = power > (_CLIPPED_EXCESS * reach) ** 2
            clipped |= (abs(reach / rail - 1) < _RAIL_TOLERANCE) & (certain | squared_off)
        return clipped

    def _table(self, found: list[FloatArray]) -> pl.DataFrame:
        rows = np.concatenate([np.empty((0, m.COLUMNS)), *found])
        self.tally.impulses += int(np.count_nonzero(rows[:, m.VERDICT] == m.IMPULSE))
        column = rows[rows[:, m.VERDICT] == m.PULSE].T.copy()
        start, stop, power = column[m.START], column[m.STOP], column[m.POWER]
        flags = {
            "clipped": self._is_clipped(column[m.REACH], power),
            "overlapped": column[m.TANGLED] > 0,
            "cut": column[m.CUT] > 0,
        }
        self.tally.pulses += len(start)
        for name, flag in flags.items():
            setattr(self.tally, name, getattr(self.tally, name) + int(flag.sum()))
        us_per_sample, mhz_per_radian = 1e6 / self.rate_hz, self.rate_hz / (2e6 * math.pi)
        first = np.ceil(start).astype(np.int64)
        return pl.DataFrame(
            {
                "toa_us": np.maximum(start, 0) * us_per_sample,
                "rf_mhz": column[m.FREQUENCY] * mhz_per_radian,
                "pw_us": np.where(flags["cut"], np.nan, (stop - start) * us_per_sample),
                "pa_db": 10 * np.log10(power),
                "snr_db": 10 * np.log10(power / column[m.FLOOR]),
                "chirp_mhz": column[m.SWEEP] * mhz_per_radian,
                "sample_start": first,
                "sample_count": np.floor(stop).astype(np.int64) + 1 - first,
                **flags,
            },
            nan_to_null=True,
        )
