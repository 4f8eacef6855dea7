"""CSV and its kin: cells set apart by commas, semicolons, tabs, bars or spaces."""

import io
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io import limits
from pdwkit.io.cells import SAMPLE_ROWS, decimal_mark
from pdwkit.io.dialect import separator_of, split
from pdwkit.io.grid import Grid
from pdwkit.io.header import find_header
from pdwkit.io.options import ReadOptions
from pdwkit.io.spill import gathered
from pdwkit.io.table import Table
from pdwkit.io.text import is_packed, text_blocks
from pdwkit.progress import Progress

_OVERFLOW = "\0overflow"
_BLOCKS_AHEAD = 2
_HEAD_BYTES = 2 << 20


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Read a table of text, with whatever stands above its header."""
    blocks = text_blocks(path, name, progress)
    head = next(blocks, b"")
    if len(head) < _HEAD_BYTES:
        head += next(blocks, b"")
    lines = list(itertools.islice(io.BytesIO(head[:_HEAD_BYTES]), 2 * limits.PREAMBLE_LINES))
    texts = [line.decode(errors="replace") for line in lines]
    separator = separator_of(texts)
    rows, ends = split(texts, separator)
    header = find_header(rows, options.columns.values())
    limits.check_columns(name, len(header.names))
    if not header.names:
        return Table(name=name, frame=pl.DataFrame())

    sample = rows[header.body : header.body + SAMPLE_ROWS]
    mark = decimal_mark(cell for row in sample for cell in row)
    if mark is None and separator == ";" and any("," in cell for row in sample for cell in row):
        mark = ","
    above = ends[header.body - 1] if header.body else 0
    parser = _Parser(name, Grid(header, mark), separator, first_line=above + 1)
    body = head[sum(map(len, lines[:above])) :]
    expected_rows = (
        None if is_packed(path) else path.stat().st_size * len(lines) / sum(map(len, lines))
    )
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

    def __init__(self, name: str, grid: Grid, separator: str, first_line: int) -> None:
        self.name, self.grid, self.separator, self.first_line = name, grid, separator, first_line
        self.text_schema = pl.Schema(dict.fromkeys(grid.header.names, pl.String()))
        self.schema: pl.Schema | None = None

    def frames(self, blocks: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(schema=self.text_schema)
        # The next blocks are read and parsed meanwhile, so that no core waits for the disk.
        ahead: deque[tuple[bytes, Future[pl.DataFrame | None]]] = deque()
        with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
            for data in filter(None, map(self._regular, blocks)):
                self.schema = self.schema or self._sampled_schema(data)
                ahead.append((data, pool.submit(self._clean, data, self.schema)))
                if len(ahead) > _BLOCKS_AHEAD:
                    yield self._frame(*ahead.popleft())
            while ahead:
                yield self._frame(*ahead.popleft())

    def _regular(self, data: bytes) -> bytes:
        """Take out the separators that only align cells, or that end every line."""
        if self.separator == " ":
            return data if self._has_every_cell(data) else _single_spaced(data)
        separator, line = self.separator.encode(), data[: data.find(b"\n") + 1]
        ending = separator + line[len(line.rstrip(b"\r\n")) :]
        surplus = line.endswith(ending) and line.count(separator) == len(self.text_schema)
        return data.replace(ending, b"\n") if surplus else data

    def _has_every_cell(self, data: bytes) -> bool:
        """With just one space for each boundary, two together stand for a blank cell."""
        lines = data.count(b"\n") + (not data.endswith(b"\n"))
        return b"\t" not in data and data.count(b" ") == lines * (len(self.text_schema) - 1)

    def _lacks_cells(self, data: bytes, frame: pl.DataFrame) -> bool:
        """Return whether a line may be short where only spaces tell the columns apart."""
        short = self.separator == " " and frame[:, -1].has_nulls()
        return short and not self._has_every_cell(data)

    def _frame(self, data: bytes, attempt: Future[pl.DataFrame | None]) -> pl.DataFrame:
        if (frame := attempt.result()) is None:
            return self._untidy(data)
        self.grid.rows += len(frame)
        return frame

    def _sampled_schema(self, data: bytes) -> pl.Schema:
        sample = b"".join(itertools.islice(io.BytesIO(data), SAMPLE_ROWS))
        with suppress(pl.exceptions.PolarsError):
            cells = self._cells(sample).drop(_OVERFLOW)
            trial = Grid(self.grid.header, self.grid.mark)
            return trial.typed(cells, trial.is_row(cells)).schema
        return self.text_schema

    def _clean(self, data: bytes, schema: pl.Schema) -> pl.DataFrame | None:
        comma = self.grid.mark == ","
        # Among decimal commas a point may set thousands apart, and the library would not know.
        if not data.endswith(b"\n") or (comma and (b"." in data or self.separator == ",")):
            return None
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                schema=schema,
                separator=self.separator,
                decimal_comma=comma,
            )
        except pl.exceptions.PolarsError:
            return None
        # A blank line or a comment leaves a gap in every column of numbers.
        whole = [not column.null_count() for column in frame if column.dtype.is_numeric()]
        if not any(whole) or self._lacks_cells(data, frame):
            return None
        return frame

    def _untidy(self, data: bytes) -> pl.DataFrame:
        cells = self._cells(data)
        is_row = self.grid.is_row(cells)
        width = len(self.text_schema)
        if not data.endswith(b"\n") and len(cells) and is_row[-1]:
            last = data.rpartition(b"\n")[2]
            ends_a_long_cell = last.count(b'"') % 2 and not data.count(b'"') % 2
            if last.count(self.separator.encode()) < width - 1 and not ends_a_long_cell:
                self._refuse(len(cells) - 1, "is cut off. Copy the file again, or delete that line")
        if len(long := (is_row & (cells[_OVERFLOW].str.strip_chars() != "")).arg_true()):
            self._refuse(
                long[0],
                f"has more than the header's {width} cells. "
                f"Look for a stray {self.separator!r}, or name every column",
            )
        cells = cells.drop(_OVERFLOW)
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

    def _cells(self, data: bytes) -> pl.DataFrame:
        """Read every cell as text, and one more than there should be."""
        schema = {**self.text_schema, _OVERFLOW: pl.String()}
        separator = self.separator.encode()
        if separator + b' "' in data:
            data = data.replace(separator + b' "', separator + b'"')
        # The library takes the width from the first line, and passes over blank ones there.
        data = separator * (len(schema) - 1) + b"\n" + data
        for quote in ('"', None):
            with suppress(pl.exceptions.ComputeError):
                return pl.read_csv(
                    data,
                    has_header=False,
                    schema=schema,
                    separator=self.separator,
                    quote_char=quote,
                    truncate_ragged_lines=True,
                    encoding="utf8-lossy",
                )[1:]
        raise pl.exceptions.ComputeError("its quotes do not pair up")

    def _refuse(self, index: int, problem: str) -> None:
        line = self.first_line + self.grid.rows + len(self.grid.skipped) + index
        raise PdwkitError(f"{self.name}: line {line} {problem}.")


def _single_spaced(data: bytes) -> bytes:
    """Leave one space between cells and none at the ends of a line."""
    data = data.replace(b"\t", b" ").replace(b"\r", b"")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
