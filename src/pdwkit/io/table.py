"""A table as every format hands it over."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io.messages import listed, quoted
from pdwkit.io.names import plain, spellings
from pdwkit.readings import FrequencyKind

Frame = pl.DataFrame | pl.LazyFrame
# Enough rows that the cost of a call vanishes, and few enough to stay in the processor's cache.
BLOCK_ROWS = 65_536


@dataclass(frozen=True, kw_only=True)
class Table:
    """Rows, in memory or on disk, with what their format says of them.

    `fields` names the column of a field and `units` the unit of a column. `first_line` is the
    line of the first row, and `skipped` has the row that follows each line that is not a row.
    Times count from `time_zero_ns`. `sigmf` describes the recording that the pulses came from,
    and `samples` yields its bytes. `files` are those that it was read from. Times that we counted
    from samples never wrap, which `may_wrap` tells a stream.
    """

    name: str
    frame: Frame
    files: tuple[Path, ...] = ()
    fields: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    frequency_kind: FrequencyKind | None = None
    time_zero_ns: int = 0
    sigmf: Mapping[str, Any] | None = None
    samples: Callable[[], Iterator[bytes]] | None = None
    notes: tuple[str, ...] = ()
    headed: bool = True
    may_wrap: bool = True
    first_line: int | None = None
    skipped: Sequence[int] = ()

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns."""
        frame = self.frame
        return frame.columns if isinstance(frame, pl.DataFrame) else frame.collect_schema().names()

    def column(self, wanted: str) -> str:
        """Return the column that a user means: by number from 1, or by name, however written."""
        columns = self.columns
        if wanted in columns:
            return wanted
        if wanted.isdecimal() and 1 <= float(wanted) <= len(columns):
            return columns[int(wanted) - 1]
        alike = [name for name in columns if plain(name) == plain(wanted)]
        alike = alike or [name for name in columns if plain(wanted) in spellings(name)]
        # The Turing layout's labels are the column `label`.
        alike = alike or [name for name in columns if f"{name}s" == wanted]
        if len(alike) != 1:
            raise PdwkitError(
                f"{self.name}: there is no column {quoted(wanted)}. Name one of {listed(columns)}."
            )
        return alike[0]

    def place(self, row: int) -> str:
        """Return where a user finds the row of this index."""
        if self.first_line is None:
            return f"row {row + 1}"
        line = self.first_line + row + np.searchsorted(self.skipped, row, side="right")
        return f"row {row + 1} (line {line})"


def blocks(frame: Frame) -> Iterator[pl.DataFrame]:
    """Yield a frame's rows in order, a block at a time."""
    if isinstance(frame, pl.DataFrame):
        yield from frame.iter_slices(BLOCK_ROWS)
    else:
        yield from frame.collect_batches(chunk_size=BLOCK_ROWS)


def row_count(frame: Frame) -> int:
    """Return the number of rows."""
    return (
        len(frame) if isinstance(frame, pl.DataFrame) else frame.select(pl.len()).collect().item()
    )
