"""The table among a file's named arrays, as HDF5, NumPy and MATLAB files have them."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io.memory import table_of
from pdwkit.io.messages import listed
from pdwkit.io.names import meaning
from pdwkit.io.options import ReadOptions
from pdwkit.io.spill import gathered
from pdwkit.io.table import Frame, Table
from pdwkit.spellings import unit_named

# A matrix with more columns than this, and fewer rows, has a row for each field.
_MOST_FIELDS = 32
_ROWS_AT_ONCE = 1 << 20


def table_among(arrays: Mapping[str, Any], name: str, options: ReadOptions) -> Table:
    """Find a table: vectors of one length side by side, an array of records, or a matrix.

    An array is anything with a shape, a type and slices, under a path such as `run/toa`.
    """
    vectors: defaultdict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    tables: dict[str, Any] = {}
    for path, array in arrays.items():
        folder, leaf = posixpath.split(path)
        if array.dtype.names or (array.ndim == 2 and min(array.shape) > 1):
            tables[path] = array
        elif array.ndim in (1, 2):
            vectors[folder, array.size][leaf] = array

    def has_time(names: Any) -> bool:
        times = (m.field == "toa" for m in map(meaning, names) if m)
        return any(times) or options.columns.get("toa") in names

    # Something with a column of times comes first, then the longest; a setting is short.
    ranked = {
        posixpath.join(folder, next(iter(group))): ((size != 1 and has_time(group), size), group)
        for (folder, size), group in vectors.items()
    } | {
        path: ((has_time(array.dtype.names or ()), max(array.shape, default=1)), array)
        for path, array in tables.items()
    }
    if not ranked:
        raise PdwkitError(
            f"{name}: holds no table. Save a vector for each field, or a matrix of numbers."
        )
    top = max(rank for rank, _ in ranked.values())
    best = [path for path, (rank, _) in ranked.items() if rank == top or (top[0] and rank[0])]
    # Beside a matrix, a vector of its length is a label or an index.
    if not top[0] and any(path in tables for path in best):
        best = [path for path in best if path in tables]
    if len(best) > 1:
        raise PdwkitError(
            f"{name}: holds several tables ({listed(best)}). Save each in a file of its own."
        )
    found = ranked[best[0]][1]
    if isinstance(found, dict) and best[0]:
        units = {column: unit for column, array in found.items() if (unit := _unit_of(array))}
        return Table(name=name, frame=side_by_side(found, name), units=units)
    array = next(iter(found.values())) if isinstance(found, dict) else found
    if array.dtype.kind == "c":
        raise PdwkitError(
            f"{name}: holds complex samples, not pulses. Save them as a recording, "
            'as with samples.astype("complex64").tofile("capture.cf32").'
        )
    frame = side_by_side(array, name)
    return Table(name=name, frame=frame, headed=bool(array.dtype.names))


def _unit_of(array: Any) -> str | None:
    """Return the unit in an HDF5 dataset's attributes."""
    for key, value in getattr(array, "attrs", {}).items():
        if key.lower() in ("unit", "units") and isinstance(value, str | bytes):
            return unit_named(value if isinstance(value, str) else value.decode(errors="replace"))
    return None


def side_by_side(source: Any, name: str) -> Frame:
    """Read an array, or a dict of vectors of one length, a part at a time."""
    first = next(iter(source.values())) if isinstance(source, dict) else source
    starts = range(0, max(_length(first), 1), _ROWS_AT_ONCE)

    def part(start: int) -> pl.DataFrame:
        rows = slice(start, start + _ROWS_AT_ONCE)
        if isinstance(source, dict):
            arrays = {key: _rows(array, rows).ravel() for key, array in source.items()}
            return table_of(arrays, name).frame.lazy().collect()
        return table_of(_rows(source, rows), name).frame.lazy().collect()

    return gathered(map(part, starts), _length(first))


def _lies_across(array: Any) -> bool:
    if array.ndim != 2:
        return False
    return bool(array.shape[1] > max(array.shape[0], _MOST_FIELDS))


def _length(array: Any) -> int:
    return int(array.shape[_lies_across(array)]) if array.ndim else 1


def _rows(array: Any, rows: slice) -> Any:
    if not array.ndim:
        return np.atleast_1d(array[()])
    part = array[:, rows].T if _lies_across(array) else array[rows]
    # A mapped file may change while its rows are in use.
    return np.array(part) if isinstance(part, np.memmap) else part
