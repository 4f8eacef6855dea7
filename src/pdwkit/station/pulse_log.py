"""Labelled pulses in numbered Parquet files, each with the merges and splits of its time."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from pdwkit import events
from pdwkit.arrays import IntArray
from pdwkit.errors import PdwkitError
from pdwkit.files import replacing
from pdwkit.io.messages import printable, reading_errors
from pdwkit.io.results import LABEL
from pdwkit.pulses import FEATURES, Pulses

FORMAT = 1
_FILES = "pulses-*.parquet"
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
        """Write what is open."""
        pulses = Pulses.join([Pulses.of(), *self.parts])
        columns = {"row": pulses.rows, "toa_us": pulses.toa_us}
        columns |= dict(zip(FEATURES, pulses.features.T, strict=True))
        columns[LABEL] = np.concatenate([np.empty(0, np.int64), *self.labels])
        self.corrections.time_origin_ns = str(time_origin_ns)
        metadata = {_KEY: msgspec.json.encode(self.corrections).decode()}
        path = folder / f"{_UNCOMMITTED}{self.closed_files + 1:08d}"
        with replacing(path) as temporary, temporary.open("wb") as file:
            frame = pl.DataFrame(columns, nan_to_null=True)
            try:
                frame.write_parquet(file, compression="snappy", metadata=metadata)
            except pl.exceptions.PolarsError as error:
                raise OSError(str(error)) from error
        self.closed_files += 1
        self.parts, self.labels, self.corrections = [], [], Corrections()

    def publish(self, folder: Path) -> None:
        """Show the closed files. Any beyond them are a killed run's, which is being done again."""
        try:
            for path in sorted(folder.glob(f".*{_UNCOMMITTED[1:]}*")):
                number = path.name.removeprefix(_UNCOMMITTED)
                if number.isdecimal() and int(number) <= self.closed_files:
                    path.replace(folder / _FILES.replace("*", number))
                else:
                    path.unlink()
        except OSError as error:
            raise PdwkitError(
                f"{printable(folder)}: cannot be written ({error.strerror})."
            ) from error

    def check_place(self, folder: Path) -> None:
        """Refuse a folder whose files this log would replace."""
        numbers = [path.stem.partition("-")[2] for path in folder.glob(_FILES)]
        if any(number.isdecimal() and int(number) > self.closed_files for number in numbers):
            raise PdwkitError(
                f"{printable(folder)}: holds the log of another stream. Choose another --out, or "
                "go on with that stream's --checkpoint."
            )


def read_log(folder: str | Path) -> pl.LazyFrame:
    """Return the pulses that `pdwkit stream --out` logged, with later merges and splits applied."""
    if not (paths := sorted(Path(folder).absolute().glob(_FILES))):
        raise PdwkitError(f"{printable(folder)}: holds no {_FILES}. Name a stream's --out.")
    merges: list[tuple[int, int]] = []
    moved: dict[int, int] = {}
    for path in paths:
        with reading_errors(printable(path), "a stream's log"):
            found = msgspec.json.decode(pl.read_parquet_metadata(path)[_KEY], type=Corrections)
        if found.format != FORMAT:
            raise PdwkitError(f"{printable(path)}: has format {found.format}. Upgrade pdwkit.")
        merges += found.merges
        moved |= {row: emitter for emitter, rows in found.splits for row in rows}
    final: dict[int, int] = {}
    for source, target in reversed(merges):
        final[source] = final.get(target, target)
    label = pl.col(LABEL)
    if moved:
        label = pl.col("row").replace_strict(moved, default=label, return_dtype=pl.Int64)
    return pl.scan_parquet(paths, glob=False).with_columns(label.replace(final).alias(LABEL))
