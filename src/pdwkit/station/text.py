"""Lines of CSV or JSON from a live source. Where a file would be refused, a line is skipped."""

import codecs
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io import cells, json_lines, limits
from pdwkit.io.columns import choose_columns, is_dated, selected
from pdwkit.io.grid import Grid
from pdwkit.io.header import COMMENT_MARKS
from pdwkit.io.layout import HEAD_BYTES, OVERFLOW, Layout, first_lines
from pdwkit.io.messages import listed, quoted
from pdwkit.io.options import NONE, ReadOptions
from pdwkit.io.table import Table
from pdwkit.io.understand import sensor_column
from pdwkit.live.notes import TOLD_EACH, note_fault
from pdwkit.station.headers import cut_at_headers, fields_of
from pdwkit.station.keys import sort_new_keys, with_one_key_each

# With so many lines in hand and no field named, no header is still to come.
_LINES_WITHOUT_A_HEADER = 50
_SAMPLE_BYTES = 1 << 15
# A remark may name so many fields by chance, as "time and frequency locked" does.
_FIELDS_BY_CHANCE = 2
_JSON_LIST = re.compile(rf"\s*(?:(?:{'|'.join(COMMENT_MARKS)}).*\n\s*)*+\[\s*\{{".encode())
_QUOTED_CELL = r'"[^"]*"'


@dataclass
class TextDecoder:
    """A header may come at any line, and holds until the next, in later connections too.

    JSON Lines have no `layout`. Their `keys` are read, and are blank in lines that lack them.
    """

    layout: Layout | None = None
    keys: list[str] = field(default_factory=list)
    unused_keys: list[str] = field(default_factory=list)
    at_start: bool = True
    pending: bytes = b""
    overlong: bool = False
    bad_lines: int = 0
    dated: bool | None = None

    def __post_init__(self) -> None:
        # The types of the last lines. They only save time, so they are not stored.
        self._schema = pl.Schema()

    @property
    def shape(self) -> object:
        """What decides how a line is read, which for JSON is nothing."""
        if not (layout := self.layout):
            return None
        return layout.header.names, layout.header.units, layout.separator, layout.mark == ","

    def has_a_header(self, data: bytes, options: ReadOptions) -> bool:
        """Whether one of these whole lines may change the `shape`."""
        if not self.layout or self._typed(data) is not None:
            return False
        return len(cut_at_headers(data, self.layout, options)) > 1

    def push(self, data: bytes, name: str, options: ReadOptions, last: bool) -> Iterator[Table]:
        """Take more bytes, and yield the rows of the lines that they complete."""
        data = self._whole_lines(data + b"\n" * last, name)
        if not self.at_start and (frame := self._typed(data)) is not None:
            yield self._table(frame, name, options)
            return
        may_have_headers = self.layout or self.at_start
        parts = cut_at_headers(data, self.layout, options) if may_have_headers else [data]
        for number, part in enumerate(parts, start=1):
            self.at_start |= number > 1
            yield from self._part(part, name, options, last or number < len(parts))
        if last and self.layout and not self._schema:
            # No row came to try the header on, and any line of text passes for one.
            self._table(pl.DataFrame(schema=self.layout.text_schema), name, options)

    def cut(self, name: str) -> None:
        """Drop a line that has not ended, and expect a header. One that waits for rows is kept."""
        held, line_end, unfinished = self.pending.rpartition(b"\n")
        if not self.at_start:
            self._skip_lines(name, [unfinished])
        self.pending, self.overlong, self.at_start = held + line_end, False, True

    def _part(self, data: bytes, name: str, options: ReadOptions, last: bool) -> Iterator[Table]:
        """Yield the rows of lines among which there is no second header."""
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
            if not self.layout:
                yield from self._json(lines, name, options)
            elif table := self._delimited(lines, name, options, self.layout):
                yield table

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
        timed = [i for i, keys in enumerate(objects) if "toa" in fields_of(keys or (), options)]
        if timed or (is_enough and any(objects[-2:])):
            above = lines[: min(timed, default=0)]
            self._skip_lines(name, above)
            self.layout = None
            return data[sum(map(len, above)) :]

        layout = Layout.of(lines, options.columns.values())
        header = layout.header
        may_be_a_remark = self.layout and layout.has_values and not layout.fits_a_row
        by_chance = _FIELDS_BY_CHANCE if may_be_a_remark else 0
        is_named = header.headed and len(fields_of(header.names, options)) > by_chance
        is_known = is_named or self.layout or any(map(str.isdecimal, options.columns.values()))
        has_rows = layout.has_values and (header.headed or len(lines) > 1)
        if not (
            last or len(lines) > limits.PREAMBLE_LINES or (has_rows and (is_known or is_enough))
        ):
            return None
        if self.layout and not is_named:
            return data
        self.layout, self.dated = layout if header.names else None, None
        return data[sum(map(len, lines[: layout.above])) :]

    def _delimited(
        self, data: bytes, name: str, options: ReadOptions, layout: Layout
    ) -> Table | None:
        if (frame := self._typed(data)) is None:
            frame = self._whole_rows(layout.regular(data), name, layout)
        return None if frame.is_empty() else self._table(frame, name, options)

    def _typed(self, data: bytes) -> pl.DataFrame | None:
        """Return lines of CSV that are all rows like the last."""
        if not ((layout := self.layout) and self._schema and data):
            return None
        frame = layout.typed(data := layout.regular(data), self._schema)
        if frame is None or frame.is_empty() or layout.has_short_lines(data, frame):
            return None
        # A stray quote swallows lines.
        return None if b'"' in data and data.count(b"\n") != len(frame) else frame

    def _table(self, frame: pl.DataFrame, name: str, options: ReadOptions) -> Table:
        assert self.layout
        header = self.layout.header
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

    def _json(self, data: bytes, name: str, options: ReadOptions) -> Iterator[Table]:
        frame = json_lines.typed(data, self._schema) if self._schema else None
        if frame is None:
            frame = self._objects(data, name, options)
            self._schema = frame.schema
        if frame.is_empty():
            return
        is_first, before = not self.keys, [*self.keys]
        sort_new_keys(frame, self.keys, self.unused_keys, name, options)
        found = {"toa", *fields_of(frame.columns + self.keys, options)}
        awaited = [
            key
            for quantity, key in options.columns.items()
            if not (quantity in found or key.lower() == NONE or key.isdecimal())
        ]
        if awaited and is_first:
            logging.getLogger("pdwkit").warning("%s: has no key %s so far.", name, listed(awaited))
        if awaited:
            frame = frame.with_columns(pl.lit(None).alias(key) for key in awaited)
        for part in with_one_key_each(frame, self.keys, options):
            if self.keys != before:  # the time may be under another key, and no longer a date
                self.dated, before = None, [*self.keys]
            table = Table(name=name, frame=part)
            used = [*choose_columns(table, options, []).values(), sensor_column(table, options)]
            self.keys += [key for key in used if key and key not in self.keys + awaited]
            yield replace(table, frame=self._with_numbers(table, part, options))

    def _objects(self, data: bytes, name: str, options: ReadOptions) -> pl.DataFrame:
        """Return a row for each line that is an object, with no list or object for a field."""
        with suppress(PdwkitError, pl.exceptions.PolarsError):
            frame = json_lines.parse(data, name, 1)
            if not fields_of((each.name for each in frame if each.dtype.is_nested()), options):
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
        before, self.bad_lines = self.bad_lines, self.bad_lines + len(texts)
        counts = [*range(before + 1, self.bad_lines)[:TOLD_EACH], self.bad_lines] if texts else []
        for told, count in pairwise([before, *counts]):
            text = quoted(texts[count - before - 1])
            note_fault(f"{name}: a bad line was skipped: {where}{text}", told, count)


def _is_row(line: bytes, options: ReadOptions) -> bool:
    values = json_lines.object_in(line)
    nested = (key for key, value in (values or {}).items() if isinstance(value, list | dict))
    return values is not None and not fields_of(nested, options)
