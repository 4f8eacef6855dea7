"""Finding the header, the row of units and the first row of data in a grid of cells."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pdwkit.io.cells import is_value
from pdwkit.io.names import distinct, meaning, plain, spellings
from pdwkit.spellings import unit_named

COMMENT_MARKS = ("#", "%", "//")
# A first cell such as #1 or #N/A starts a row of data, if numbers follow it.
NUMBERED = r"^#\S+$"
Row = Sequence[str]
# Once this many rows in a row are as wide as the table and hold numbers only, the data has begun.
_RUN_OF_DATA = 20


@dataclass(frozen=True)
class Header:
    """The names and units of the columns, and the index of the first row after them."""

    names: list[str]
    units: dict[str, str]
    headed: bool
    body: int


def find_header(rows: Sequence[Row], wanted: Collection[str] = ()) -> Header:
    """Find the header among the first rows, whose cells are stripped.

    It is the row that names the most fields, or `wanted` columns. If none does, it is the first
    row as wide as the table, unless that is data.

    >>> find_header([["Site 4"], ["Time", "Freq"], ["s", "MHz"], ["0.1", "9410"]])
    Header(names=['Time', 'Freq'], units={'Time': 's', 'Freq': 'MHz'}, headed=True, body=3)
    """
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        return Header([], {}, False, len(rows))
    plain_rows = [index for index in filled if not _is_comment(rows[index])] or filled
    widths = Counter(_width(rows[index]) for index in plain_rows[len(plain_rows) // 2 :])
    width = max(widths, key=lambda each: (widths[each], each))
    first = next(index for index in plain_rows if _width(rows[index]) >= width)

    known = {plain(name) for name in wanted if not name.isdecimal()}
    best, most, run = None, 0, 0
    for index in filled:
        row = _uncommented(rows[index])
        values = sum(map(is_value, row))
        run = run + 1 if values and is_value(row[0]) and len(row) >= width else 0
        if run > _RUN_OF_DATA:
            break
        if 2 * values < _width(row):
            fields = sum(bool(meaning(cell) or known & spellings(cell)) for cell in row if cell)
            # A lone word such as "Time" above a wider table is a title.
            if fields > most and (fields > 1 or (len(row) >= width and not values)):
                best, most = index, fields
    # One such word further down, in a table that has a header already, is a cell like any other.
    if best is None or (most == 1 and _is_header(rows[first]) and not known and best > first + 1):
        best = first
        if not _is_header(rows[first]):
            widest = max(_width(rows[index]) for index in plain_rows if index >= first)
            return Header(distinct([""] * widest), {}, False, first)

    # Separators at the ends of the lines make no columns.
    used = max(_width(rows[index]) for index in [best, *plain_rows] if index >= best)
    names = distinct(_uncommented(rows[best])[:used])
    below = next((index for index in filled if index > best), None)
    if below is not None and (units := _units(names, _uncommented(rows[below]))):
        # A cell such as "12.5 ns" is a unit only if the next row does not go on like it.
        if any(_units(names, rows[index]) for index in filled if below < index <= below + 1):
            return Header(names, {}, True, best + 1)
        return Header(names, units, True, below + 1)
    return Header(names, {}, True, best + 1)


def _units(names: Row, row: Row) -> dict[str, str]:
    """Return each column's unit, if this is a row of units. Some of them may be unknown to us."""
    units = {
        name: unit for name, cell in zip(names, row, strict=False) if (unit := unit_named(cell))
    }
    words = sum(any(map(str.isalpha, cell)) for cell in row)
    return units if _is_header(row) and 3 * len(units) >= words else {}


def _is_comment(row: Row) -> bool:
    numbered = re.match(NUMBERED, row[0]) and any(map(is_value, row[1:]))
    return row[0].startswith(COMMENT_MARKS) and not numbered


def _is_header(row: Row) -> bool:
    return not any(map(is_value, row))


def _uncommented(row: Row) -> Row:
    if len(row[0]) > 1 and row[0].startswith(COMMENT_MARKS):
        return [row[0].lstrip("#%/ "), *row[1:]]
    return row


def _width(row: Row) -> int:
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width
