"""Blocks of rows kept on disk, for tables that memory should not hold."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars.io.plugins import register_io_source

from pdwkit.errors import PdwkitError
from pdwkit.io.table import Frame

# A table that takes more memory than this goes to disk.
MEMORY_BYTES = 128 << 20
# Going to disk doubles the time to read, so a table known to have no more rows than this gets more
# room: the steps after reading need little memory for so few.
ROWS_IN_MEMORY = 12_000_000
_MODEST_FACTOR = 8
_BARE = (pl.Float64, pl.Float32, pl.Int64, pl.Int32)


class Place(NamedTuple):
    """Where a stored array lies, and what it is."""

    start: int
    shape: tuple[int, ...]
    kind: np.dtype[Any]


class Spill:
    """Arrays in a file with no name, so that it goes with the process however that ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, array: NDArray[Any]) -> Place:
        """Store an array."""
        place = Place(self._file.seek(0, io.SEEK_END), array.shape, array.dtype)
        try:
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        except OSError as error:
            raise PdwkitError(
                f"{tempfile.gettempdir()}: has no room for a large table's temporary copy. "
                "Set TMPDIR to a folder that has."
            ) from error
        return place

    def get(self, place: Place) -> NDArray[Any]:
        """Return a copy of a stored array."""
        array = np.empty(place.shape, place.kind)
        with self._lock:
            self._file.seek(place.start)
            self._file.readinto(array.data)
        return array


def gathered(blocks: Iterable[pl.DataFrame], expected_rows: float | None = None) -> Frame:
    """Put blocks end to end, in memory while they are small. A column takes its widest type."""
    held: list[pl.DataFrame] = []
    stored: list[dict[str, Place]] = []
    spill, size = None, 0.0
    is_modest = expected_rows is not None and expected_rows <= ROWS_IN_MEMORY
    room = MEMORY_BYTES * (_MODEST_FACTOR if is_modest else 1)
    kinds: dict[str, pl.DataType] = {}
    for block in blocks:
        for column in block:
            kind = pl.Null() if column.null_count() == len(column) else column.dtype
            kinds[column.name] = _wider(kinds.get(column.name, kind), kind)
        held.append(block)
        size += block.estimated_size()
        if size > room:
            spill = spill or Spill()
            while held:
                stored.append({column.name: spill.put(_packed(column)) for column in held.pop(0)})
    schema = pl.Schema({name: pl.Float64() if k == pl.Null else k for name, k in kinds.items()})

    def widened(block: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame(
            block[name].cast(schema[name])
            if name in block
            else pl.Series(name, dtype=schema[name]).clear(len(block))
            for name in columns
        )

    if spill is None:
        return pl.concat([widened(block, schema) for block in held] or [pl.DataFrame()])

    def source(
        columns: list[str] | None, keep: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for places in stored:
            present = [name for name in columns or () if name in places] or places
            block = pl.DataFrame([_unpacked(name, spill.get(places[name])) for name in present])
            block = widened(block, columns or schema)
            if rows is not None:
                block = block.head(rows)
                rows -= len(block)
            yield block if keep is None else block.filter(keep)
            if rows == 0:
                return

    return register_io_source(source, schema=schema)


def _packed(column: pl.Series) -> NDArray[Any]:
    """Return a column's numbers, which come back ten times as fast; or else its bytes as Arrow."""
    if column.dtype in _BARE and not column.has_nulls():
        return column.to_numpy()
    arrow = column.to_frame().write_ipc(None, compat_level=pl.CompatLevel.newest())
    return np.frombuffer(arrow.getbuffer(), np.uint8)


def _unpacked(name: str, array: NDArray[Any]) -> pl.Series:
    is_arrow = array.dtype == np.uint8
    return pl.read_ipc(array.tobytes()).to_series() if is_arrow else pl.Series(name, array)


def _wider(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    if one == other or other == pl.Null:
        return one
    if one == pl.Null:
        return other
    if one.is_numeric() and other.is_numeric():
        return next((kind for kind in (one, other) if kind.is_decimal()), pl.Float64())
    return pl.String()
