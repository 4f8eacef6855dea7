"""Pulses from a stream of raw IQ bytes."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.extract import measure as m
from pdwkit.extract.detect import Search
from pdwkit.extract.floor import NoiseFloor, first_dc
from pdwkit.extract.raw import CELL, FLOOR, SEGMENT, Raw
from pdwkit.extract.samples import Encoding, Pair, Window

# The DC offset is first judged on so many samples, and again each time so many more have come. The
# rest goes by segments, so the way in which samples arrive changes nothing.
_FIRST_BLOCK, BLOCK = 16 * SEGMENT, 128 * SEGMENT
# Enough work in hand that neither thread waits, and enough rows that a table's cost vanishes.
_JOBS_AHEAD, _TABLE_ROWS = 2, 16_384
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
    sample and `rf_mhz` from the centre frequency. A pulse comes out at most 25,000 samples after
    its end, once 65,536 have come. The object can be stored in a stream's checkpoint.

    >>> samples = np.zeros(1000, np.complex64)
    >>> samples[200:250] = np.exp(2j * np.pi * 0.1 * np.arange(50))
    >>> extractor = Extractor("cf32_le", rate_hz=1e6)
    >>> table = pl.concat([extractor.push(samples.tobytes()), extractor.finish()])
    >>> [round(value, 2) for value in table.select("toa_us", "rf_mhz", "pw_us").row(0)]
    [199.5, 0.1, 50.0]
    """

    datatype: str
    rate_hz: float
    tally: Tally = field(default_factory=Tally)
    pending: bytes = b""
    floor: NoiseFloor = field(default_factory=lambda: NoiseFloor(0.0))
    dc: Pair = (0.0, 0.0)
    window: Window = field(default_factory=Window)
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
        return self._table([job() for job in self._jobs(data)])

    def finish(self) -> pl.DataFrame:
        """Return the remaining pulses. Bytes that make no whole sample stay in `pending`."""
        encoding = self.encoding
        samples = len(self.pending) // (2 * encoding.dtype.itemsize)
        values = np.frombuffer(self.pending, encoding.dtype, 2 * samples)
        self.pending = self.pending[values.nbytes :]
        if not samples + len(self.window):
            return self._table([])
        return self._table([self._step(values, encoding, final=True)()])

    def run(self, chunks: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        """Push all the chunks and finish. A second thread measures pulses while more are found."""
        measuring: deque[Future[FloatArray]] = deque()
        found, count = [], 0
        with ThreadPoolExecutor(1) as pool:
            for job in chain.from_iterable(map(self._jobs, chunks)):
                measuring.append(pool.submit(job))
                if len(measuring) > _JOBS_AHEAD:
                    found.append(measuring.popleft().result())
                    count += 1 + len(found[-1])
                if count >= _TABLE_ROWS:
                    yield self._table(found)
                    found, count = [], 0
            found += [job.result() for job in measuring]
        yield pl.concat([self._table(found), self.finish()])

    def _jobs(self, data: bytes) -> Iterator[Callable[[], FloatArray]]:
        encoding = self.encoding
        data = self.pending + data
        values = np.frombuffer(data, encoding.dtype, len(data) // encoding.dtype.itemsize)
        while len(values) >= 2 * (SEGMENT if self.tally.samples else _FIRST_BLOCK):
            room = BLOCK - self.tally.samples % BLOCK if self.tally.samples else _FIRST_BLOCK
            samples = min(room, len(values) // (2 * SEGMENT) * SEGMENT)
            yield self._step(values[: 2 * samples], encoding, final=False)
            values = values[2 * samples :]
        self.pending = values.tobytes() + data[len(data) - len(data) % values.itemsize :]

    def _step(self, values: Raw, encoding: Encoding, *, final: bool) -> Callable[[], FloatArray]:
        """Find the next regions. Return the work of measuring them, which touches no state."""
        self._take(values, encoding, final=final)
        window, noise = self.window, self.floor.noise
        search = Search(window, noise, encoding, encoding.levels(self.dc))
        known_to = len(window) if final else len(noise) * SEGMENT - m.SURROUNDINGS
        regions, self.cell = search.regions(self.cell, self.taken_to, known_to)
        job = partial(_measured, search, regions, self.missing, self.origin)
        if len(regions):
            self.taken_to = int(regions[-1, 1])
        self.tally.lowest_floor = min(self.tally.lowest_floor, float(noise[:, FLOOR].min()))
        if not final:
            if self.tally.samples % BLOCK == 0:
                self.dc = self.floor.next_dc(window, encoding, self.dc)
            # A region may reach back a segment from its cell, and its measurement further.
            self._forget(max(CELL * self.cell // SEGMENT - 2, 0))
        return job

    def _take(self, values: Raw, encoding: Encoding, *, final: bool) -> None:
        start = len(self.window)
        self.window = self.window.extended(values)
        new = self.window.after(start)
        if not self.tally.samples:
            self.dc = first_dc(Window().extended(values), encoding)
        levels = encoding.levels(self.dc)
        missing = new.weigh(levels)
        if len(missing):
            self.missing = np.concatenate([self.missing, start + missing])
        self.tally.samples += len(new)
        self.tally.missing_samples += len(missing)
        self.floor.add(self.window, start, levels, final=final)

    def _forget(self, segments: int) -> None:
        samples = segments * SEGMENT
        self.window = self.window.after(samples)
        self.floor.noise = self.floor.noise[segments:]
        self.origin += samples
        self.cell -= samples // CELL
        self.taken_to = max(self.taken_to - samples, 0)
        if len(self.missing):
            self.missing = self.missing[self.missing >= samples] - samples

    def _table(self, found: list[FloatArray]) -> pl.DataFrame:
        rows = np.concatenate([np.empty((0, m.COLUMNS)), *found])
        self.tally.impulses += int(np.count_nonzero(rows[:, m.VERDICT] == m.IMPULSE))
        column = rows.compress(rows[:, m.VERDICT] == m.PULSE, axis=0).T.copy()
        start, stop, power = column[m.START], column[m.STOP], column[m.POWER]
        clipped = self.encoding.is_clipped(column[m.REACH], power)
        overlapped, cut = column[m.TANGLED] > 0, column[m.CUT] > 0
        self.tally.pulses += len(start)
        self.tally.clipped += int(clipped.sum())
        self.tally.overlapped += int(overlapped.sum())
        self.tally.cut += int(cut.sum())
        us_per_sample, mhz_per_radian = 1e6 / self.rate_hz, self.rate_hz / (2e6 * math.pi)
        width, first = np.where(cut, np.nan, stop - start), np.ceil(start).astype(np.int64)
        return pl.DataFrame(
            {
                "toa_us": np.maximum(start, 0) * us_per_sample,
                "rf_mhz": pl.Series(column[m.FREQUENCY] * mhz_per_radian, nan_to_null=True),
                "pw_us": pl.Series(width * us_per_sample, nan_to_null=True),
                "pa_db": 10 * np.log10(power),
                "snr_db": 10 * np.log10(power / column[m.FLOOR]),
                "chirp_mhz": column[m.SWEEP] * mhz_per_radian,
                "sample_start": first,
                "sample_count": np.floor(stop).astype(np.int64) + 1 - first,
                "clipped": clipped,
                "overlapped": overlapped,
                "cut": cut,
            }
        )


def _measured(search: Search, regions: IntArray, missing: IntArray, origin: int) -> FloatArray:
    rows = search.pulses(regions)
    edges = rows[:, m.START : m.STOP + 1]
    if len(missing):
        before = missing.searchsorted(edges - _NEAR_SAMPLES)
        rows[(missing.searchsorted(edges + _NEAR_SAMPLES) > before).any(axis=1), m.CUT] = 1
    edges += origin
    return rows
