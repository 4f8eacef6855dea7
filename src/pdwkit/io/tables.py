"""Opening and writing a table in any format. Each format's module loads when it is needed."""

import importlib
import os
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.files import replacing
from pdwkit.io import columnar, limits
from pdwkit.io.iq import is_recording
from pdwkit.io.memory import NAME, table_of
from pdwkit.io.messages import printable, reading_errors
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Frame, Table
from pdwkit.progress import Progress, silent

# For each format's module: what it is called, its extensions, and how its files start.
_FORMATS: dict[str, tuple[str, str, tuple[bytes, ...]]] = {
    "columnar": (
        "Parquet or Arrow",
        "parquet pq arrow arrows feather ipc",
        (columnar.PARQUET_MAGIC, columnar.ARROW_MAGIC, columnar.ARROW_STREAM_MAGIC),
    ),
    "hdf5": ("HDF5", "h5 hdf5 hdf", (b"\x89HDF",)),
    "matlab": ("a MATLAB file", "mat", (b"MATLAB 5", b"MATLAB 7")),
    "numpy_files": ("a NumPy file", "npy npz", (b"\x93NUMPY",)),
    "sheets": ("a spreadsheet", "xlsx xlsm xlsb xls ods", (b"\xd0\xcf\x11\xe0",)),
    "sigmf": ("SigMF metadata", "sigmf-meta", ()),
    "json_lines": ("JSON Lines", "jsonl ndjson json", (b'{"',)),
    "delimited": ("a table of text", "csv tsv txt", ()),
}
_DEFAULT = ReadOptions()
_TEXT_OUT = ("csv", "tsv", "jsonl", "ndjson")
_BINARY_OUT = ("parquet", "pq", "arrow", "feather", "ipc", "h5", "hdf5")
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_NUMBER = r"^[+-]?[0-9]*\.?[0-9]+$"


def load_table(source: Any, options: ReadOptions = _DEFAULT, progress: Progress = silent) -> Table:
    """Return a path, or a table in memory, with what its format says of it."""
    if not isinstance(source, str | os.PathLike):
        with reading_errors(NAME, "a table"):
            return table_of(source)
    path = Path(source)
    if is_recording(path, options.format):
        from pdwkit.io.iq_pulses import read_recording

        return read_recording(path, options, progress)
    name = printable(path)
    with reading_errors(name, "a file"):
        module = _format_of(path, name, options.format)
    with reading_errors(name, _FORMATS[module][0]):
        reader = importlib.import_module(f"pdwkit.io.{module}")
        table: Table = reader.read(path, name, options, progress)
        limits.check_columns(name, len(table.columns))
    return table


def is_named_as_capture(path: Path) -> bool:
    """Return whether a file's extension is a capture's, and not that of notes or settings too."""
    known = {each for _, names, _ in _FORMATS.values() for each in names.split()}
    return _extension(path) in known - {"txt", "json"} or is_recording(path)


def check_writable(folder: str | Path) -> None:
    """Refuse a folder that cannot take files, before the work is done. Leaves nothing behind."""
    place = Path(folder).absolute()
    try:
        nearest = next(each for each in (place, *place.parents) if os.path.lexists(each))
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise PdwkitError(
            f"{printable(folder)}: cannot be written ({error.strerror}). Choose another --out."
        ) from error


def check_table_path(path: str | Path) -> None:
    """Refuse a path that `write_table` could not write, before the work is done."""
    path = Path(path)
    packed = path.suffix.lower() == ".gz"
    if _extension(path) not in _TEXT_OUT + (() if packed else _BINARY_OUT):
        raise UsageError(
            f"{printable(path)}: the extension names no format that we write. "
            "Use .parquet, .arrow, .h5, or (with or without .gz) .csv, .tsv or .jsonl."
        )
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look
        raise PdwkitError(f"{printable(path)}: is a folder. Name a file with --out.")
    check_writable(path.parent)


def write_table(frame: Frame, path: str | Path) -> None:
    """Write a table, whole or not at all, in the format that the extension names."""
    check_table_path(path)
    path, rows = Path(path).absolute(), frame.lazy()
    packing: Any = "gzip" if path.suffix.lower() == ".gz" else "uncompressed"
    with replacing(path) as temporary:
        match _extension(path):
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
    formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(formula).then("'" + text).otherwise(text)


def _extension(path: Path) -> str:
    return path.name.lower().removesuffix(".gz").rpartition(".")[2]


def _format_of(path: Path, name: str, stated: str | None) -> str:
    """Go by the option, then by how the file starts, then by its extension."""
    modules = {each: module for module, (_, names, _) in _FORMATS.items() for each in names.split()}
    if stated and stated.lower() not in modules:
        raise UsageError(
            f"--format: {stated!r} is not a format that we read. "
            f"Use a recording's, such as cu8, or one of {', '.join(modules)}."
        )
    if path.exists() and not path.is_file():
        raise PdwkitError(f"{name}: is a folder or a pipe, not a file. Name a saved capture.")
    with path.open("rb") as file:
        start = file.read(8)
    named = modules.get(_extension(path), "delimited")
    if stated or named == "sigmf":
        return modules[stated.lower()] if stated else named
    return next(
        (module for module, (*_, magic) in _FORMATS.items() if start.startswith(magic)), named
    )
