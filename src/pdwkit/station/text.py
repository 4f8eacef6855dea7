"""Lines of CSV or JSON from a live source. Where a file would be refused, a line is skipped."""

import codecs
import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io import cells, json_lines, limits
from pdwkit.io.columns import choose_columns, is_dated, selected
from pdwkit.io.dialect import separator_of, split
from pdwkit.io.grid import Grid
from pdwkit.io.header import COMMENT_MARKS, Header, find_header
from pdwkit.io.messages import quoted
from pdwkit.io.names import meaning, plain
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.live.notes import note_fault

# With so many lines in hand and no field named, no header is still to come.
_LINES_WITHOUT_A_HEADER = 50
_QUOTED_CELL = r'"[^"]*"'
_NUMBER = re.compile(r"[\d.]+")
_KEY = re.compile(r'"([^"]*)"\s*:')
_PYTHON_NUMBERS = (b"NaN", b"-Infinity", b"Infinity")
_TYPES = (pl.String(), pl.Int64(), pl.Float64(), cells.EXACT)


@dataclass
class Layout:
    """The columns of a stream's lines. JSON Lines have no separator."""

    header: Header
    separator: str | None = None
    mark: cells.Mark | None = None


@dataclass
class TextDecoder:
    """Each connection may bring a header of its own; one that does not keeps the last."""

    layout: Layout | None = None
    at_start: bool = True
    pending: bytes = b""
    overlong: bool = False
    bad_lines: int = 0
    dated: bool | None = None
    # The columns that were last found to hold numbers, with the number of their type in `_TYPES`.
    kinds: dict[str, int] = field(default_factory=dict)
    has_told_of_a_late_key: bool = False

    def push(self, data: bytes, name: str, options: ReadOptions, last: bool) -> Table | None:
        """Take more bytes, and return the rows of the lines that they complete."""
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self.overlong:
            _, line_end, data = data.partition(b"\n")
            self.overlong = not line_end
        data = self.pending + data + b"\n" * last
        end = data.rfind(b"\n") + 1
        data, self.pending = data[:end], data[end:]
        if len(self.pending) > limits.LINE_BYTES:
            self._skip(name, [self.pending[:100].decode(errors="replace")])
            self.pending, self.overlong = b"", True
        if self.at_start:
            if (body := self._after_header(data, options, last)) is None:
                self.pending = data[-2 * limits.LINE_BYTES :].lstrip() + self.pending
                return None
            data, self.at_start = body, False
        if self.layout is None or not data or data.isspace():
            return None
        header = self.layout.header
        if self.layout.separator:
            frame = self._delimited(data, name)
        elif header.names or not self._is_greeting(data, options):
            frame = self._json(data, name)
            self._watch_for_a_late_key(data, name, options)
        else:
            self._skip(name, [line for line in data.decode(errors="replace").split("\n") if line])
            return None
        table = Table(name=name, frame=frame, units=header.units, headed=header.headed)
        return self._with_numbers(table, frame, options) if len(frame) else None

    def cut(self, name: str) -> None:
        """Drop a line that has not ended, and expect a header."""
        if self.pending.strip() and not self.at_start:
            self._skip(name, [self.pending.decode(errors="replace")])
        self.pending, self.overlong, self.at_start = b"", False, True

    def _after_header(self, data: bytes, options: ReadOptions, last: bool) -> bytes | None:
        """Settle the layout and return the lines of data, unless more lines are needed for that."""
        data = data.removeprefix(codecs.BOM_UTF8)
        lines = data[: limits.LINE_BYTES].splitlines(keepends=True)[: 2 * limits.PREAMBLE_LINES]
        # A source that was running before we joined it may start in the middle of a line.
        # One that has just started may print a banner first.
        if any(line.lstrip().startswith(b"{") for line in lines[:2]) or any(
            _is_flat_object(line) and _has_a_field_key(line, options) for line in lines[-1:]
        ):
            self.layout = self.layout or Layout(Header([], {}, True, 0))
            return data
        texts = [line.decode(errors="replace") for line in lines]
        separator = separator_of(texts)
        rows, ends = split(texts, separator)
        header = find_header(rows, options.columns.values())
        body = [cell for row in rows[header.body :] for cell in row]
        wanted, names_a_field = options.columns, _name_a_field(header.names, options)
        enough = names_a_field or wanted or self.layout or len(lines) > _LINES_WITHOUT_A_HEADER
        if not (last or len(lines) > limits.PREAMBLE_LINES):
            has_data = any(map(cells.is_value, body))
            if not (enough and has_data and (header.headed or len(lines) > 1)):
                return None
        if self.layout and not (header.headed and names_a_field):
            return data
        if header.names:
            mark = cells.decimal_mark(body) or ("," if separator == ";" else None)
            self.layout, self.kinds = Layout(header, separator, mark), {}
        return data[sum(map(len, lines[: ends[header.body - 1] if header.body and ends else 0])) :]

    def _is_greeting(self, data: bytes, options: ReadOptions) -> bool:
        """Whether a source's first JSON lines hold no pulse, and so must not settle the columns."""
        is_early = self.bad_lines + data.count(b"\n") <= _LINES_WITHOUT_A_HEADER
        return is_early and not _has_a_field_key(data, options)

    def _watch_for_a_late_key(self, data: bytes, name: str, options: ReadOptions) -> None:
        assert self.layout
        line, names = _last_line(data), self.layout.header.names
        keys = [key for key in _KEY.findall(line) if key not in names]
        late = [quoted(key) for key in keys if _name_a_field([key], options)]
        if late and not self.has_told_of_a_late_key and _is_flat_object(line.encode()):
            self.has_told_of_a_late_key = True
            logging.getLogger("pdwkit").warning(
                "%s: keys that the first lines lacked are not used: %s. "
                "Send them from the start, if only as null.",
                name,
                ", ".join(late),
            )

    def _tidy(self, data: bytes, layout: Layout, separator: str) -> pl.DataFrame | None:
        """Parse lines straight into the types of the last ones, if nothing speaks against that."""
        names, comma = layout.header.names, layout.mark == ","
        if not self.kinds or (comma and (b"." in data or separator == ",")):
            return None
        schema = {each: _TYPES[self.kinds.get(each, 0)] for each in names}
        for kind, cell in zip(schema.values(), _last_line(data).split(separator), strict=False):
            if kind == pl.Float64 and cells.outgrows_a_float(cell.strip().replace(",", ".")):
                return None
        try:
            frame = pl.read_csv(
                data, has_header=False, schema=schema, separator=separator, decimal_comma=comma
            )
        except pl.exceptions.PolarsError:
            return None
        # The library fills a short line with blanks, and lets a stray quote swallow lines.
        if b'"' in data:
            whole = not frame[:, -1].has_nulls() and data.count(b"\n") == len(frame)
        else:
            whole = not frame[:, -1].has_nulls() or (
                0 < data.count(separator.encode()) == (len(names) - 1) * len(frame)
            )
        return frame if whole else None

    def _delimited(self, data: bytes, name: str) -> pl.DataFrame:
        assert self.layout and self.layout.separator
        separator, header = self.layout.separator, self.layout.header
        if (frame := self._tidy(data, self.layout, separator)) is not None:
            return frame
        gaps = len(header.names) - 1
        line = pl.first()
        lines = pl.DataFrame({"line": data.decode(errors="replace").split("\n")})
        lines = lines.select(line.str.strip_chars(" "))
        if separator == " ":
            lines = lines.select(line.str.strip_chars().str.replace_all(r"\s+", " "))
        bare = line.str.replace_all(_QUOTED_CELL, "x")
        count = bare.str.count_matches(separator, literal=True)
        lines = lines.select(
            pl.when((count == gaps + 1) & bare.str.ends_with(separator))
            .then(line.str.head(-1))
            .otherwise(line)
        ).filter(line.str.contains(r"[^-=_\s]"))
        sound = (count == gaps) & ~bare.str.contains('"', literal=True)
        comment = pl.any_horizontal(line.str.starts_with(mark) for mark in COMMENT_MARKS)
        self._skip(name, lines.filter(~sound & ~comment).to_series().to_list())
        text = "\n".join([separator * gaps + "x", *lines.filter(sound).to_series(), ""])
        schema = dict.fromkeys(header.names, pl.String())
        read = partial(
            pl.read_csv,
            text.replace(f'{separator} "', f'{separator}"').encode(),
            has_header=False,
            schema=schema,
            separator=separator,
            truncate_ragged_lines=True,
        )
        try:
            frame = read()[1:]
        except pl.exceptions.ComputeError:  # quotes in the middle of a cell
            frame = read(quote_char=None)[1:]
        return frame.filter(Grid(header, self.layout.mark).is_row(frame))

    def _json(self, data: bytes, name: str) -> pl.DataFrame:
        assert self.layout
        names = self.layout.header.names
        # Types that are known save two thirds of the time. Only floats are safe to assume.
        is_known = {_TYPES[kind] for kind in self.kinds.values()} == {pl.Float64()}
        if is_known and not any(map(cells.outgrows_a_float, _NUMBER.findall(_last_line(data)))):
            schema = {each: _TYPES[self.kinds.get(each, 0)] for each in names}
            with suppress(pl.exceptions.PolarsError):
                return pl.read_ndjson(data, schema=schema)
        try:
            frame = json_lines.parse(data, name, 1)
        except (PdwkitError, pl.exceptions.PolarsError):
            lines = [(line, _is_flat_object(line)) for line in data.split(b"\n") if line.strip()]
            self._skip(name, [line.decode(errors="replace") for line, good in lines if not good])
            data = b"\n".join(line for line, good in lines if good)
            frame = json_lines.parse(data, name, 1) if data else pl.DataFrame()
        # A key that none of these lines has is blank in all of them.
        if not names:
            names += frame.columns
        missing = [pl.lit(None).alias(each) for each in names if each not in frame.columns]
        return frame.with_columns(missing).select(names) if frame.width else frame

    def _with_numbers(self, table: Table, frame: pl.DataFrame, options: ReadOptions) -> Table:
        """Make numbers of the fields' cells, and skip the rows that have something else there."""
        assert self.layout
        mark, columns = self.layout.mark, choose_columns(table, options, [])
        for quantity, column in columns.items():
            if frame.schema[column] != pl.String:
                continue
            if quantity == "toa":
                times = selected(table, frame, columns)["toa"]
                if self.dated is None and times.count():
                    self.dated = is_dated(times) or is_dated(times.reverse())
            if quantity == "toa" and self.dated:
                good = cells.as_times(times).is_not_null() | cells.stripped(times).is_null()
            elif (numbers := cells.as_numbers(frame[column], mark)).dtype.is_numeric():
                frame = frame.with_columns(numbers)
                continue
            else:
                good = _floats(frame[column], mark).is_not_null()
                good |= cells.stripped(frame[column]).is_null()
            self._skip(table.name, frame[column].filter(~good).to_list(), f"{quoted(column)} is ")
            frame = frame.filter(good)
            if not (quantity == "toa" and self.dated):
                numbers = cells.as_numbers(frame[column], mark)
                is_text = numbers.dtype == pl.String
                frame = frame.with_columns(_floats(numbers, mark) if is_text else numbers)
        found = {each: frame.schema[each] for each in columns.values()}
        self.kinds = {each: _TYPES.index(kind) for each, kind in found.items() if kind in _TYPES}
        return Table(name=table.name, frame=frame, units=table.units, headed=table.headed)

    def _skip(self, name: str, texts: list[str], where: str = "") -> None:
        if texts:
            self.bad_lines += len(texts)
            note = f"{name}: a bad line was skipped: {where}{quoted(texts[0])}"
            note_fault(note, self.bad_lines - len(texts), self.bad_lines)


def _name_a_field(names: Iterable[str], options: ReadOptions) -> bool:
    wanted = set(map(plain, options.columns.values()))
    return any(meaning(each) or plain(each) in wanted for each in names)


def _has_a_field_key(data: bytes, options: ReadOptions) -> bool:
    return _name_a_field(_KEY.findall(data.decode(errors="replace")), options)


def _last_line(data: bytes) -> str:
    return data[data.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")


def _floats(text: pl.Series, mark: cells.Mark | None) -> pl.Series:
    text = text.str.strip_chars().str.replace(mark or ".", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _is_flat_object(line: bytes) -> bool:
    for word in _PYTHON_NUMBERS:
        line = line.replace(word, b"0")
    try:
        return bool(msgspec.json.decode(line, type=dict[str, float | str | bool | None]))
    except ValueError:
        return False
