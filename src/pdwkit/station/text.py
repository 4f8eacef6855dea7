"""Lines of CSV or JSON from a live source. Where a file would be refused, a line is skipped."""

import codecs
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io import cells, json_lines, limits
from pdwkit.io.columns import choose_columns, is_dated, selected
from pdwkit.io.grid import Grid
from pdwkit.io.layout import HEAD_BYTES, OVERFLOW, Layout, first_lines
from pdwkit.io.messages import listed, quoted
from pdwkit.io.names import meaning, plain, spellings
from pdwkit.io.options import NONE, ReadOptions
from pdwkit.io.table import Table
from pdwkit.io.understand import sensor_column
from pdwkit.live.notes import note_fault

# With so many lines in hand and no field named, no header is still to come.
_LINES_WITHOUT_A_HEADER = 50
_SAMPLE_BYTES = 1 << 15
_JSON_LIST = re.compile(rb"\s*\[\s*\{")
_QUOTED_CELL = r'"[^"]*"'


@dataclass
class TextDecoder:
    """Each connection may bring a header of its own; one that does not keeps the last.

    JSON Lines have no `layout`. Their `keys` are in use, and are blank in lines that lack them.
    """

    layout: Layout | None = None
    keys: list[str] = field(default_factory=list)
    at_start: bool = True
    pending: bytes = b""
    overlong: bool = False
    bad_lines: int = 0
    dated: bool | None = None

    def __post_init__(self) -> None:
        # The types of the last lines. They only save time, so they are not stored.
        self._schema = pl.Schema()

    def push(self, data: bytes, name: str, options: ReadOptions, last: bool) -> Iterator[Table]:
        """Take more bytes, and yield the rows of the lines that they complete."""
        data = self._whole_lines(data + b"\n" * last, name)
        if self.at_start:
            if (
                body := self._body(data.removeprefix(codecs.BOM_UTF8), name, options, last)
            ) is None:
                self.pending = data[-HEAD_BYTES:].lstrip() + self.pending
                return
            data, self.at_start, self._schema = body, False, pl.Schema()
        # The first lines give the types, with which the rest take a fraction of the time.
        end = 0 if self._schema else data.find(b"\n", _SAMPLE_BYTES) + 1
        for lines in (part for part in (data[:end], data[end:]) if part and not part.isspace()):
            if self.layout:
                table = self._delimited(lines, name, options, self.layout)
            else:
                table = self._json(lines, name, options)
            if table:
                yield table

    def cut(self, name: str) -> None:
        """Drop a line that has not ended, and expect a header."""
        if not self.at_start:
            self._skip_lines(name, [self.pending])
        self.pending, self.overlong, self.at_start = b"", False, True

    def _whole_lines(self, data: bytes, name: str) -> bytes:
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self.overlong:
            _, line_end, data = data.partition(b"\n")
            self.overlong = not line_end
        data = self.pending + data
        end = data.rfind(b"\n") + 1
        self.pending = data[end:]
        if len(self.pending) > limits.LINE_BYTES:
            self._skip_lines(name, [self.pending])
            self.pending, self.overlong = b"", True
        return data[:end]

    def _body(self, data: bytes, name: str, options: ReadOptions, last: bool) -> bytes | None:
        """Settle the layout and return the lines of data, unless more lines are needed for that."""
        if not data.strip():
            return None
        if _JSON_LIST.match(data):
            raise PdwkitError(f"{name}: is one JSON list. Send each object on a line of its own.")
        lines = first_lines(data)
        is_enough = last or len(lines) > _LINES_WITHOUT_A_HEADER
        objects = [json_lines.object_in(line) for line in lines]
        # A source may print a banner first, or be in the middle of a line when we join it.
        timed = [i for i, keys in enumerate(objects) if "toa" in _fields(keys or (), options)]
        if timed or (is_enough and any(objects[-2:])):
            above = lines[: min(timed, default=0)]
            self._skip_lines(name, above)
            self.layout = None
            return data[sum(map(len, above)) :]

        layout = Layout.of(lines, options.columns.values())
        header = layout.header
        is_named = header.headed and bool(_fields(header.names, options))
        is_known = is_named or self.layout or any(map(str.isdecimal, options.columns.values()))
        has_rows = layout.has_values and (header.headed or len(lines) > 1)
        if not (
            last or len(lines) > limits.PREAMBLE_LINES or (has_rows and (is_known or is_enough))
        ):
            return None
        if self.layout and not is_named:
            return data
        self.layout = layout if header.names else None
        return data[sum(map(len, lines[: layout.above])) :]

    def _delimited(
        self, data: bytes, name: str, options: ReadOptions, layout: Layout
    ) -> Table | None:
        data = layout.regular(data)
        frame = layout.typed(data, self._schema) if self._schema else None
        if (
            frame is None
            or layout.has_short_lines(data, frame)
            or (b'"' in data and data.count(b"\n") != len(frame))  # a stray quote swallows lines
        ):
            frame = self._whole_rows(data, name, layout)
        if frame.is_empty():
            return None
        header = layout.header
        table = Table(name=name, frame=frame, units=header.units, headed=header.headed)
        frame = self._with_numbers(table, frame, options)
        self._schema = frame.schema
        return replace(table, frame=frame)

    def _whole_rows(self, data: bytes, name: str, layout: Layout) -> pl.DataFrame:
        """Return the cells of the lines that have one for each column, as text."""
        grid, separator = Grid(layout.header, layout.mark), layout.separator
        lines = pl.Series(data.decode(errors="replace").split("\n")[:-1])
        bare = lines.str.replace_all(_QUOTED_CELL, "x")
        most, least = (
            text.str.count_matches(separator, literal=True) + 1
            for text in (bare, bare.str.strip_chars_end(f"{separator} "))
        )
        width = len(layout.header.names)
        whole = (least <= width) & (most >= width) & ~bare.str.contains('"', literal=True)
        if not whole.all():
            others = lines.filter(~whole)
            self._skip(name, others.filter(grid.is_row(others.to_frame())).to_list())
            data = "\n".join([*lines.filter(whole), ""]).encode()
        frame = layout.cells(data).drop(OVERFLOW)
        return frame.filter(grid.is_row(frame))

    def _json(self, data: bytes, name: str, options: ReadOptions) -> Table | None:
        frame = json_lines.typed(data, self._schema) if self._schema else None
        if frame is None:
            frame = self._objects(data, name, options)
            self._schema = frame.schema
        if frame.is_empty():
            return None
        blank = [key for key in self.keys if key not in frame.columns]
        found = {"toa", *_fields(frame.columns + blank, options)}
        awaited = [
            key
            for quantity, key in options.columns.items()
            if not (quantity in found or key.lower() == NONE or key.isdecimal())
        ]
        if awaited and not self.keys:
            logging.getLogger("pdwkit").warning("%s: has no key %s so far.", name, listed(awaited))
        if blank or awaited:
            frame = frame.with_columns(pl.lit(None).alias(key) for key in blank + awaited)
        table = Table(name=name, frame=frame)
        used = [*choose_columns(table, options, []).values(), sensor_column(table, options)]
        self.keys += [key for key in used if key and key not in self.keys + awaited]
        return replace(table, frame=self._with_numbers(table, frame, options))

    def _objects(self, data: bytes, name: str, options: ReadOptions) -> pl.DataFrame:
        """Return a row for each line that is an object, with no list or object for a field."""
        with suppress(PdwkitError, pl.exceptions.PolarsError):
            frame = json_lines.parse(data, name, 1)
            if not _fields((each.name for each in frame if each.dtype.is_nested()), options):
                return frame
        lines = [(line, _is_row(line, options)) for line in data.splitlines()]
        self._skip_lines(name, [line for line, is_row in lines if not is_row])
        good = [line for line, is_row in lines if is_row]
        return json_lines.parse(b"\n".join(good), name, 1) if good else pl.DataFrame()

    def _with_numbers(
        self, table: Table, frame: pl.DataFrame, options: ReadOptions
    ) -> pl.DataFrame:
        """Make numbers of the fields' cells, and skip the rows that have something else there."""
        mark = self.layout.mark if self.layout else None
        columns = choose_columns(table, options, [])
        for quantity, column in columns.items():
            if frame[column].dtype == pl.Boolean:
                frame = frame.cast({column: pl.String})
            if frame[column].dtype != pl.String:
                continue
            text = selected(table, frame, columns)[quantity]
            if quantity == "toa" and self.dated is None and text.count():
                self.dated = is_dated(text) or is_dated(text.reverse())
            if dated := quantity == "toa" and self.dated:
                good = cells.as_times(text).is_not_null() | cells.stripped(text).is_null()
            else:
                good = cells.is_number(text, mark)
            self._skip(table.name, text.filter(~good).to_list(), f"{quoted(column)} is ")
            frame = frame.filter(good)
            if not dated:
                frame = frame.with_columns(cells.as_numbers(frame[column], mark))
        return frame

    def _skip_lines(self, name: str, lines: list[bytes]) -> None:
        self._skip(name, [line.decode(errors="replace").strip() for line in lines if line.strip()])

    def _skip(self, name: str, texts: list[str], where: str = "") -> None:
        if texts:
            self.bad_lines += len(texts)
            note = f"{name}: a bad line was skipped: {where}{quoted(texts[0])}"
            note_fault(note, self.bad_lines - len(texts), self.bad_lines)


def _is_row(line: bytes, options: ReadOptions) -> bool:
    values = json_lines.object_in(line)
    nested = (key for key, value in (values or {}).items() if isinstance(value, list | dict))
    return values is not None and not _fields(nested, options)


def _fields(names: Iterable[str], options: ReadOptions) -> set[str]:
    """Return the fields that columns of these names hold."""
    stated, found = options.columns, set()
    for name in names:
        found |= {each for each in stated if plain(stated[each]) in spellings(name)}
        if (known := meaning(name)) and known.field not in stated:
            found.add(known.field)
    return found
