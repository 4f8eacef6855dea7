"""Labelled pulses in numbered Parquet files, each with the merges and splits of its time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from pdwkit import events
from pdwkit.arrays import IntArray
from pdwkit.errors import PdwkitError
from pdwkit.files import check_format, remove_leftovers, replacing
from pdwkit.io.messages import printable, reading_errors
from pdwkit.io.results import LABEL
from pdwkit.io.table import BLOCK_ROWS
from pdwkit.pulses import FEATURES, Pulses

FORMAT = 1
_FILES = "pulses-*.parquet"
# The rows that are in no numbered file yet. It is renewed as the stream runs.
_OPEN_FILE = "open.parquet"
_KEY = "pdwkit"
_UNCOMMITTED = ".uncommitted-"


@dataclass
class Corrections:
    """Changes to earlier labels, in order: an id and the one that takes it over, or takes rows."""

    format: int = FORMAT
    time_origin_ns: str = "0"
    merges: list[tuple[int, int]] = field(default_factory=list)
    splits: list[tuple[int, list[int]]] = field(default_factory=list)


@dataclass
class PulseLog:
    """A closed file stays hidden until `publish`, so that it appears only after its checkpoint."""

    closed_files: int = 0
    parts: list[Pulses] = field(default_factory=list)
    labels: list[IntArray] = field(default_factory=list)
    corrections: Corrections = field(default_factory=Corrections)

    @property
    def open_rows(self) -> int:
        """How many rows are in no file yet."""
        return sum(map(len, self.labels))

    @property
    def has_news(self) -> bool:
        """Whether anything is in no file yet."""
        return bool(self.parts or self.corrections.merges or self.corrections.splits)

    def add(self, event: events.Event) -> None:
        """Note an event, if it bears on labels."""
        if event["event"] == "labelled":
            self.parts.append(Pulses(event["rows"], event["toa_us"], event["features"]))
            self.labels.append(event["emitters"])
        elif event["event"] == "split":
            self.corrections.splits.append((event["into"], event["rows"].tolist()))
        elif event["event"] == "merged" and "provisional" not in event:
            self.corrections.merges.append((event["emitter"], event["into"]))

    def close_file(self, folder: Path, time_origin_ns: int) -> None:
        """Write what is open as the next file."""
        self._write(folder / f"{_UNCOMMITTED}{self.closed_files + 1:08d}", time_origin_ns)
        self.closed_files += 1
        self.parts, self.labels, self.corrections = [], [], Corrections()

    def show_open(
        self, folder: Path, time_origin_ns: int, waiting: Sequence[events.Labelled]
    ) -> None:
        """Write what is open, and rows whose labels are provisional, until a file has them."""
        log = replace(self, parts=[*self.parts], labels=[*self.labels])
        for event in waiting:
            log.add(event)
        if log.open_rows:
            # By way of a name that no reader of *.parquet sees, even if we are killed meanwhile.
            log._write(hidden := folder / f"{_UNCOMMITTED}open", time_origin_ns)
            with _writing_in(folder):
                hidden.replace(folder / _OPEN_FILE)

    def _write(self, path: Path, time_origin_ns: int) -> None:
        parts = map(
            _frame, [Pulses.of(), *self.parts], [np.empty(0, np.int64), *self.labels], strict=True
        )
        frame = pl.concat(parts, rechunk=False)
        self.corrections.time_origin_ns = str(time_origin_ns)
        metadata = {_KEY: msgspec.json.encode(self.corrections).decode()}
        with replacing(path) as temporary, temporary.open("wb") as file:
            try:
                frame.write_parquet(
                    file, compression="snappy", metadata=metadata, row_group_size=BLOCK_ROWS
                )
            except pl.exceptions.PolarsError as error:
                raise OSError(str(error)) from error

    def publish(self, folder: Path) -> None:
        """Show the closed files. Any beyond them are a killed run's, which is being done again."""
        with _writing_in(folder):
            remove_leftovers(folder, f"{_UNCOMMITTED}*")
            for path in sorted(folder.glob(f"{_UNCOMMITTED}*")):
                number = path.name.removeprefix(_UNCOMMITTED)
                if number.isdecimal() and int(number) <= self.closed_files:
                    (folder / _OPEN_FILE).unlink(missing_ok=True)  # no row may stand twice
                    path.replace(folder / _FILES.replace("*", number))
                else:
                    path.unlink()

    def check_place(self, folder: Path, is_new: bool) -> None:
        """Refuse a folder whose files this log would replace."""
        numbers = [path.stem.partition("-")[2] for path in folder.glob(_FILES)]
        is_ahead = any(each.isdecimal() and int(each) > self.closed_files for each in numbers)
        if is_ahead or (is_new and (folder / _OPEN_FILE).exists()):
            raise PdwkitError(
                f"{printable(folder)}: holds the log of another stream. Choose another --out, or "
                "go on with that stream's --checkpoint."
            )


def _frame(pulses: Pulses, labels: IntArray) -> pl.DataFrame:
    columns = {"row": pulses.rows, "toa_us": pulses.toa_us}
    columns |= dict(zip(FEATURES, pulses.features.T, strict=True))
    return pl.DataFrame(columns | {LABEL: labels.astype(np.int64, copy=False)}, nan_to_null=True)


@contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PdwkitError(f"{printable(folder)}: cannot be written ({error.strerror}).") from error


def read_log(folder: str | Path) -> pl.LazyFrame:
    """Return the pulses that `pdwkit stream --out` logged, with later merges and splits applied."""
    place = Path(folder).absolute()
    paths, latest = sorted(place.glob(_FILES)), []
    # The stream may replace this one before the caller collects.
    with suppress(OSError):
        latest.append((place / _OPEN_FILE).read_bytes())
    if not (paths or latest):
        raise PdwkitError(f"{printable(folder)}: holds no {_FILES}. Name a stream's --out.")
    merges: list[tuple[int, int]] = []
    moved: dict[int, int] = {}
    sources: list[Path | bytes] = [*paths, *latest]
    for source in sources:
        name = printable(source if isinstance(source, Path) else place / _OPEN_FILE)
        with reading_errors(name, "a stream's log"):
            found = msgspec.json.decode(pl.read_parquet_metadata(source)[_KEY], type=Corrections)
        check_format(name, found.format, FORMAT)
        merges += found.merges
        moved |= {row: emitter for emitter, rows in found.splits for row in rows}
    final: dict[int, int] = {}
    for emitter, target in reversed(merges):
        final[emitter] = final.get(target, target)
    label = pl.col(LABEL)
    if moved:
        label = pl.col("row").replace_strict(moved, default=label, return_dtype=pl.Int64)
    parts = [pl.scan_parquet(each, glob=False) for each in (paths, latest) if each]
    return pl.concat(parts).with_columns(label.replace(final).alias(LABEL))
