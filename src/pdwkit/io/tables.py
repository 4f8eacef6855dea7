"""Opening and writing a table in any format. Each format's module loads when it is needed."""

import importlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.files import replacing
from pdwkit.io import limits
from pdwkit.io.folders import check_writable
from pdwkit.io.formats import FORMATS, FORMULA, NUMBER, extension, format_of
from pdwkit.io.iq import files_of, is_recording
from pdwkit.io.memory import NAME, table_of
from pdwkit.io.messages import printable, reading_errors
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Frame, Table
from pdwkit.progress import Progress, silent

_DEFAULT = ReadOptions()
_TEXT_OUT = ("csv", "tsv", "jsonl", "ndjson")
_BINARY_OUT = ("parquet", "pq", "arrow", "feather", "ipc", "h5", "hdf5")


def load_table(source: Any, options: ReadOptions = _DEFAULT, progress: Progress = silent) -> Table:
    """Return a path, or a table in memory, with what its format says of it."""
    if not isinstance(source, str | os.PathLike):
        with reading_errors(NAME, "a table"):
            return table_of(source)
    path = Path(source)
    return replace(_read(path, options, progress), files=files_of(path.absolute()))


def _read(path: Path, options: ReadOptions, progress: Progress) -> Table:
    if is_recording(path, options.format):
        from pdwkit.io.iq_pulses import read_recording

        return read_recording(path, options, progress)
    name = printable(path)
    with reading_errors(name, "a file"):
        module = format_of(path, name, options.format)
    with reading_errors(name, FORMATS[module][0]):
        reader = importlib.import_module(f"pdwkit.io.{module}")
        table: Table = reader.read(path, name, options, progress)
        limits.check_columns(name, len(table.columns))
    return table


def check_table_path(path: str | Path) -> None:
    """Refuse a path that `write_table` could not write, before the work is done."""
    path = Path(path)
    packed = path.suffix.lower() == ".gz"
    if extension(path) not in _TEXT_OUT + (() if packed else _BINARY_OUT):
        raise UsageError(
            f"{printable(path)}: the extension names no format that we write. "
            "Use .parquet, .arrow, .h5, or (with or without .gz) .csv, .tsv or .jsonl."
        )
    if path.is_dir():
        raise PdwkitError(f"{printable(path)}: is a folder. Name a file with --out.")
    check_writable(path.parent)


def write_table(frame: Frame, path: str | Path) -> None:
    """Write a table, whole or not at all, in the format that the extension names."""
    check_table_path(path)
    path, rows = Path(path).absolute(), frame.lazy()
    packing: Any = "gzip" if path.suffix.lower() == ".gz" else "uncompressed"
    with replacing(path) as temporary:
        match extension(path):
            case "csv":
                write_text(rows, temporary, ",", packing)
            case "tsv":
                write_text(rows, temporary, "\t", packing)
            case "jsonl" | "ndjson":
                rows.sink_ndjson(temporary, compression=packing, check_extension=False)
            case "parquet" | "pq":
                rows.sink_parquet(temporary)
            case "h5" | "hdf5":
                from pdwkit.io import turing

                turing.write(rows, temporary)
            case _:
                rows.sink_ipc(temporary)


def write_text(
    rows: pl.LazyFrame, path: Path, separator: str = ",", packing: Any = "uncompressed"
) -> None:
    """Write CSV in which text stays text when a spreadsheet opens it."""
    schema = rows.collect_schema()
    names = pl.select(_defused(pl.lit(pl.Series(schema.names(), dtype=pl.String)))).to_series()
    cells = []
    for index, kind in enumerate(schema.dtypes()):
        cell = pl.nth(index)
        if kind.is_nested():
            text = pl.struct(cell.alias("value")).struct.json_encode().str.slice(9).str.head(-1)
            cell = pl.when(cell.is_not_null()).then(text)
        elif kind == pl.Binary:
            cell = cell.bin.encode("hex")
        elif kind == pl.Duration:
            cell = cell.dt.to_string()
        elif kind in (pl.String, pl.Categorical, pl.Enum):
            cell = _defused(cell.cast(pl.String))
        cells.append(cell.alias(names[index]))
    rows.select(cells).sink_csv(
        path.absolute(), separator=separator, compression=packing, check_extension=False
    )


def _defused(text: pl.Expr) -> pl.Expr:
    formula = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    return pl.when(formula).then("'" + text).otherwise(text)
