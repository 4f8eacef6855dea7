"""A folder of results: written all or none, and read back."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import polars as pl

from pdwkit.arrays import IntArray
from pdwkit.emitters import Emitter
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.files import check_format, flush, is_among, replacing
from pdwkit.io.capture import Capture, reopen_capture
from pdwkit.io.folders import check_writable
from pdwkit.io.messages import cause_of, printable, reading_errors
from pdwkit.io.table import BLOCK_ROWS
from pdwkit.io.tables import load_table, write_text
from pdwkit.readings import FrequencyKind, Reading

FORMAT = 1
FORMATS = ("csv", "sigmf")
PULSES_FILE = "pulses.parquet"
EMITTERS_FILE = "emitters.json"
REPORT_FILE = "report.html"
_OPTIONAL_FILES = {
    REPORT_FILE,
    "pulses.csv",
    "emitters.csv",
    "pulses.sigmf-meta",
    "pulses.sigmf-data",
}
LABEL = "emitter"
_CANDIDATE = ("name", "mode", "score")

Describe = Callable[[Capture], tuple[Emitter, ...]]
Writer = Callable[[Path, Sequence[Emitter]], object]


@dataclass(frozen=True)
class _Version:
    format: int


@dataclass(frozen=True)
class _Listing:
    files: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _Document:
    format: int
    # A string, since readers of JSON would round so large a number.
    time_origin_ns: str
    frequency_kind: FrequencyKind | None = None
    input: Reading = Reading()  # noqa: RUF009
    emitters: tuple[Emitter, ...]


def labelled(capture: Capture, labels: IntArray) -> pl.LazyFrame:
    """Return every input row with its `emitter`. An input column of that name is renamed."""
    table = capture.table()
    renamed = _renamed(capture.source.columns)
    # Horizontal concatenation streams, where adding a whole column would not.
    both = pl.concat([table.rename(renamed), pl.LazyFrame({LABEL: labels})], how="horizontal")
    return both.cast({LABEL: pl.Int64})


def write_results(
    folder: str | Path,
    capture: Capture,
    labels: IntArray,
    describe: Describe,
    *,
    formats: Collection[str] = (),
    report: Callable[[Capture, Sequence[Emitter]], str] | None = None,
) -> tuple[Emitter, ...]:
    """Write the result files, and return the emitters. No file takes its place until all are done.

    `formats` adds the results as any of `FORMATS`, and `report` makes the page. It and `describe`
    are given the rows just written, which need no unpacking, as those of the input may.
    """
    if unknown := set(formats) - set(FORMATS):
        raise UsageError(f"Results cannot be written as {min(unknown)!r}. Use csv or sigmf.")
    folder, rows = Path(folder), labelled(capture, labels)
    writers: dict[str, Writer] = {}
    if report:
        writers[REPORT_FILE] = lambda path, found: path.write_text(report(copy, found), "utf-8")
    if "csv" in formats:
        writers["pulses.csv"] = lambda path, _: write_text(rows, path)
        writers["emitters.csv"] = lambda path, found: write_text(_emitter_rows(found), path)
    if "sigmf" in formats:
        from pdwkit.io import sigmf_results

        writers |= sigmf_results.writers(capture, labels)
    names = [EMITTERS_FILE, PULSES_FILE, *writers]
    _check_places([folder / name for name in names], capture)
    outdated = [name for name in listed_files(folder) if name in _OPTIONAL_FILES - {*names}]
    try:
        with ExitStack() as stack, ThreadPoolExecutor(1) as disk:
            # Files take their places from last to first, so emitters.json marks a finished folder.
            listing, table = (stack.enter_context(replacing(folder / name)) for name in names[:2])
            copy = capture.from_copy(_write_pulses(rows, table))
            # Each file goes to the disk while the next is being made.
            flushes, emitters = [disk.submit(flush, table)], describe(copy)
            write_emitters(listing, capture.reading, emitters, names)
            for name, writer in writers.items():
                writer(path := stack.enter_context(replacing(folder / name)), emitters)
                flushes.append(disk.submit(flush, path))
            for flushing in flushes:
                flushing.result()
    except pl.exceptions.PolarsError as error:
        raise PdwkitError(
            f"{printable(folder)}: the rows of {capture.source.name} cannot be copied there "
            f"({cause_of(error)}). Check the input, and the space on the disk."
        ) from error
    # An earlier run's report would pass for this one's. Its files may be the input, though.
    for path in (folder / name for name in outdated):
        if not is_among(path, capture.source.files):
            with suppress(OSError):
                path.unlink()
    return emitters


def listed_files(folder: Path) -> tuple[str, ...]:
    """Return the names of the files that the last run wrote in a folder, if one did."""
    try:
        return msgspec.json.decode((folder / EMITTERS_FILE).read_bytes(), type=_Listing).files
    except OSError, ValueError:
        return ()


def read_results(folder: str | Path) -> tuple[Reading, tuple[Emitter, ...]]:
    """Return how the input was read, and its emitters."""
    path = Path(folder) / EMITTERS_FILE
    with reading_errors(printable(path), "a list of emitters"):
        data = path.read_bytes()
        check_format(printable(path), msgspec.json.decode(data, type=_Version).format, FORMAT)
        document = msgspec.json.decode(data, type=_Document, strict=False)
        origin = int(document.time_origin_ns)
    reading = replace(document.input, time_origin_ns=origin, frequency_kind=document.frequency_kind)
    return reading, document.emitters


def open_results(folder: str | Path) -> Capture:
    """Return `pulses.parquet`, read as the input was. Its labels are in the column `emitter`."""
    reading, _ = read_results(folder)
    if not reading.columns:
        raise PdwkitError(
            f"{printable(folder)}: {EMITTERS_FILE} does not say how the input was read. "
            "Analyse the capture again."
        )
    return reopen_capture(load_table(Path(folder) / PULSES_FILE), reading)


def _write_pulses(rows: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    # Packing measured floats saves a quarter of the size, and takes half as long again. Labels and
    # text are packed by their dictionaries all the same.
    rows.sink_parquet(path.absolute(), compression="uncompressed", row_group_size=BLOCK_ROWS)
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def _renamed(columns: Sequence[str]) -> dict[str, str]:
    """Move `emitter` to `emitter_input`, and a column that is there already one step on."""
    renamed, name = {}, LABEL
    while name in columns:
        renamed[name] = f"{name}_input"
        name = renamed[name]
    return renamed


def _check_places(paths: Sequence[Path], capture: Capture) -> None:
    check_writable(paths[0].parent)
    for path in paths:
        if path.is_dir() or is_among(path, capture.source.files):
            what = "a folder" if path.is_dir() else "the input"
            raise PdwkitError(
                f"{printable(path)}: is {what}, which a result would replace. Use another --out."
            )


def write_emitters(
    path: Path, reading: Reading, emitters: Sequence[Emitter], files: Sequence[str] = ()
) -> None:
    """Write what `emitters.json` holds. `files` are those that belong with it."""
    described = msgspec.to_builtins(reading)
    del described["time_origin_ns"], described["frequency_kind"]
    described["time_zero_ns"] = str(reading.time_zero_ns)
    document = {
        "format": FORMAT,
        "time_origin_ns": str(reading.time_origin_ns),
        "frequency_kind": reading.frequency_kind,
        "files": files,
        "input": described,
        "emitters": emitters,
    }
    data = msgspec.json.encode(document, enc_hook=lambda number: number.item())
    path.write_bytes(msgspec.json.format(data) + b"\n")


def _emitter_rows(emitters: Sequence[Emitter]) -> pl.LazyFrame:
    """Return a row for each emitter, with its best candidate and a count of its modes."""
    rows = []
    for emitter in emitters or [Emitter(id=0, pulses=0, first_toa_us=0, last_toa_us=0)]:
        row = {"id": emitter.id} | msgspec.to_builtins(emitter, enc_hook=lambda n: n.item())
        identity = emitter.identity
        best = identity.candidates[0] if identity and identity.candidates else None
        row |= {"modes": len(emitter.modes), "identity": identity and identity.status}
        rows.append(row | {f"identity_{key}": getattr(best, key, None) for key in _CANDIDATE})
    return pl.LazyFrame(rows, infer_schema_length=None).head(len(emitters))
