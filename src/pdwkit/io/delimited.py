"""CSV and its kin: cells set apart by commas, semicolons, tabs, bars or spaces."""

import io
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io import limits
from pdwkit.io.cells import SAMPLE_ROWS
from pdwkit.io.grid import Grid
from pdwkit.io.layout import HEAD_BYTES, OVERFLOW, Layout, first_lines
from pdwkit.io.options import ReadOptions
from pdwkit.io.spill import gathered
from pdwkit.io.table import Table
from pdwkit.io.text import rows_like, text_pieces, whole_lines
from pdwkit.progress import Progress

_BLOCKS_AHEAD = 2
# A line that is blank or may be a comment. A pattern that starts with a newline is sought quickly.
_GAP = re.compile(rb"\n([#%/][^\n]*|\r?)(?=\n)")

# A block's rows, and the places among its lines of those that are no rows.
_Parsed = tuple[pl.DataFrame, list[int]]


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Read a table of text, with whatever stands above its header."""
    blocks = whole_lines(text_pieces(path, name, progress), name)
    head = next(blocks, b"")
    if len(head) < HEAD_BYTES:
        head += next(blocks, b"")
    lines = first_lines(head)
    layout = Layout.of(lines, options.columns.values())
    header = layout.header
    limits.check_columns(name, len(header.names))
    if not header.names:
        return Table(name=name, frame=pl.DataFrame())

    parser = _Parser(name, layout)
    body = head[sum(map(len, lines[: layout.above])) :]
    expected_rows = rows_like(path, len(lines), sum(map(len, lines)))
    frame = gathered(parser.frames(itertools.chain([body], blocks)), expected_rows)
    return Table(
        name=name,
        frame=frame,
        units=header.units,
        headed=header.headed,
        first_line=parser.first_line,
        skipped=parser.grid.skipped,
    )


class _Parser:
    """Parses a block straight into the types of the last one, and as text if that fails."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self.layout, self.first_line = name, layout, layout.above + 1
        self.grid = Grid(layout.header, layout.mark)
        self.schema: pl.Schema | None = None

    def frames(self, blocks: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(schema=self.layout.text_schema)
        # The next blocks are read and parsed meanwhile, so that no core waits for the disk.
        ahead: deque[tuple[bytes, Future[_Parsed | None]]] = deque()
        with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
            for data in filter(None, map(self.layout.regular, blocks)):
                self.schema = self.schema or self._sampled_schema(data)
                ahead.append((data, pool.submit(self._clean, data, self.schema)))
                if len(ahead) > _BLOCKS_AHEAD:
                    yield self._frame(*ahead.popleft())
            while ahead:
                yield self._frame(*ahead.popleft())

    def _lacks_cells(self, data: bytes, frame: pl.DataFrame) -> bool:
        """Return whether a line may be short where only spaces tell the columns apart."""
        return self.layout.separator == " " and self.layout.has_short_lines(data, frame)

    def _frame(self, data: bytes, attempt: Future[_Parsed | None]) -> pl.DataFrame:
        if (parsed := attempt.result()) is None:
            return self._untidy(data)
        frame, gaps = parsed
        self.grid.count(len(frame), gaps)
        return frame

    def _sampled_schema(self, data: bytes) -> pl.Schema:
        sample = b"".join(itertools.islice(io.BytesIO(data), SAMPLE_ROWS))
        with suppress(pl.exceptions.PolarsError):
            cells = self.layout.cells(sample).drop(OVERFLOW)
            trial = Grid(self.grid.header, self.grid.mark)
            return trial.typed(cells, trial.is_row(cells)).schema
        return self.layout.text_schema

    def _clean(self, data: bytes, schema: pl.Schema) -> _Parsed | None:
        frame = self.layout.typed(data, schema)
        gaps: dict[int, bytes] = {}
        # Inside quotes, what looks like a line may be part of a cell.
        if frame is None and b'"' not in data:
            data, gaps = _without_gaps(data)
            if gaps and not self.grid.is_row(self.layout.cells(b"".join(gaps.values()))).any():
                frame = self.layout.typed(data, schema)
        return None if frame is None or self._lacks_cells(data, frame) else (frame, list(gaps))

    def _untidy(self, data: bytes) -> pl.DataFrame:
        cells = self.layout.cells(data)
        is_row = self.grid.is_row(cells)
        width = len(self.layout.text_schema)
        if not data.endswith(b"\n") and len(cells) and is_row[-1]:
            last = data.rpartition(b"\n")[2]
            ends_a_long_cell = last.count(b'"') % 2 and not data.count(b'"') % 2
            if last.count(self.layout.separator.encode()) < width - 1 and not ends_a_long_cell:
                self._refuse(len(cells) - 1, "is cut off. Copy the file again, or delete that line")
        if len(long := (is_row & (cells[OVERFLOW].str.strip_chars() != "")).arg_true()):
            self._refuse(
                long[0],
                f"has more than the header's {width} cells. "
                f"Look for a stray {self.layout.separator!r}, or name every column",
            )
        cells = cells.drop(OVERFLOW)
        if self._lacks_cells(data, cells) and len(
            short := (is_row & cells[:, -1].is_null()).arg_true()
        ):
            self._refuse(
                short[0],
                f"has fewer than the header's {width} cells, and spaces do not show which is "
                "missing. Write nan for a blank, and no space inside a name",
            )
        frame = self.grid.typed(cells, is_row)
        self.schema = frame.schema
        return frame

    def _refuse(self, index: int, problem: str) -> None:
        line = self.first_line + self.grid.rows + len(self.grid.skipped) + index
        raise PdwkitError(f"{self.name}: line {line} {problem}.")


def _without_gaps(data: bytes) -> tuple[bytes, dict[int, bytes]]:
    """Take out the lines that `_GAP` finds, and return them by their places."""
    first, *parts = _GAP.split(b"\n" + data)
    gaps, runs = parts[::2], [first, *parts[1::2]]
    places = itertools.accumulate(run.count(b"\n") + 1 for run in runs)
    return b"".join(runs)[1:], {n - 1: gap + b"\n" for n, gap in zip(places, gaps, strict=False)}
