"""The formats of tables, and how a file's is told. Importing this loads no numerical library."""

from pathlib import Path

from pdwkit.errors import PdwkitError, UsageError

PARQUET_MAGIC = b"PAR1"
ARROW_MAGIC = b"ARROW1"
ARROW_STREAM_MAGIC = b"\xff\xff\xff\xff"
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
WAV_MAGIC = (b"RIFF", b"RF64")
# For each format's module: what it is called, its extensions, and how its files start.
FORMATS: dict[str, tuple[str, str, tuple[bytes, ...]]] = {
    "columnar": (
        "Parquet or Arrow",
        "parquet pq arrow arrows feather ipc",
        (PARQUET_MAGIC, ARROW_MAGIC, ARROW_STREAM_MAGIC),
    ),
    "hdf5": ("HDF5", "h5 hdf5 hdf", (b"\x89HDF",)),
    "matlab": ("a MATLAB file", "mat", (b"MATLAB 5", b"MATLAB 7")),
    "numpy_files": ("a NumPy file", "npy npz", (b"\x93NUMPY",)),
    "sheets": ("a spreadsheet", "xlsx xlsm xlsb xls ods", (b"\xd0\xcf\x11\xe0",)),
    "sigmf": ("SigMF metadata", "sigmf-meta", ()),
    "json_lines": ("JSON Lines", "jsonl ndjson json", (b'{"',)),
    "delimited": ("a table of text", "csv tsv txt", ()),
}
TEXT_MODULES = ("json_lines", "delimited")
# A spreadsheet takes a cell of CSV that starts like this for a formula, unless it is a number.
FORMULA = r"^(\s*[=+@-]|[\t\r])"
NUMBER = r"^[+-]?[0-9]*\.?[0-9]+$"


def extension(path: Path) -> str:
    """Return the extension in lower case, and the one before it if that is .gz."""
    return path.name.lower().removesuffix(".gz").rpartition(".")[2]


def format_of(path: Path, name: str, stated: str | None) -> str:
    """Go by the option, then by how the file starts, then by its extension."""
    modules = {each: module for module, (_, names, _) in FORMATS.items() for each in names.split()}
    if stated and stated.lower() not in modules:
        raise UsageError(
            f"--format: {stated!r} is not a format that we read. "
            f"Use a recording's, such as cu8, or one of {', '.join(modules)}."
        )
    if path.exists() and not path.is_file():
        raise PdwkitError(f"{name}: is a folder or a pipe, not a file. Name a saved capture.")
    with path.open("rb") as file:
        start = file.read(8)
    named = modules.get(extension(path), "delimited")
    if stated or named == "sigmf":
        return modules[stated.lower()] if stated else named
    return next(
        (module for module, (*_, magic) in FORMATS.items() if start.startswith(magic)), named
    )
