"""Cells of text as numbers and times, however people write them."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

import polars as pl

from pdwkit.spellings import unit_named

Mark = Literal[".", ","]
# Holds Unix time to the nanosecond, which a float cannot.
EXACT = pl.Decimal(38, 9)
# How many rows decide what a column's commas and points mean.
SAMPLE_ROWS = 1000

NOT_A_TIME = "is not a number or an ISO time. Write it as in 2024-05-17T09:30:00.25"

_BLANKS = [
    "",
    "-",
    "--",
    "---",
    "–",
    "?",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "nat",
    "null",
    "none",
]
_MINUS = "\N{MINUS SIGN}"
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBERS = {
    mark: (
        rf"^[+{_MINUS}-]?(([0-9]+|[1-9][0-9]{{0,2}}([{other}{_SPACES}][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][+-]?[0-9]+)?$|^[+-]?([iI]nf(inity)?|INF)$"
    )
    for mark, other in zip((".", ","), ",.", strict=True)
}
_POINT, _COMMA = (re.compile(form) for form in _NUMBERS.values())
_MOMENT = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./-]\d\d?[./-]\d{2,4}|\d\d?:\d\d:\d\d")
_WITH_UNIT = re.compile(rf"[+{_MINUS}-]?[\d.,]+(?:[eE][+-]?\d+)?\s*(\D+)")
_LONG_DECIMAL = re.compile(r"\d{9,19}\.\d+")
_ISO_FORMS = [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("", "%#z")]
# The years that nanoseconds in 64 bits can hold.
_ISO_START = r"^(1[7-9]|2[01])\d\d-"


def is_value(cell: str) -> bool:
    """Return whether a stripped cell is a number or a time, as opposed to a name."""
    return bool(_POINT.match(cell) or _COMMA.match(cell) or _MOMENT.match(cell))


def decimal_mark(cells: Iterable[str]) -> Mark | None:
    """Return the decimal mark that the cells prove, if they do.

    >>> decimal_mark(["1,234", "0,5"]), decimal_mark(["1,234.5"]), decimal_mark(["1,234"])
    (',', '.', None)
    """
    for cell in cells:
        point, comma = bool(_POINT.match(cell)), bool(_COMMA.match(cell))
        if point != comma:
            return "." if point else ","
    return None


def stripped(text: pl.Series) -> pl.Series:
    """Return text without the space around it, and with every way to write "nothing" as null."""
    cell = pl.first().str.strip_chars()
    blank = cell.str.to_lowercase().is_in(_BLANKS)
    return text.to_frame().select(pl.when(~blank).then(cell)).to_series()


def as_numbers(text: pl.Series, mark: Mark | None = None) -> pl.Series:
    """Return a column as numbers if every cell is one or is blank, or else as it is.

    `mark` is the decimal mark to assume where the column itself does not tell. With none, 1.234
    has a decimal point, while 1,234 could be either of two numbers and stays text.

    >>> as_numbers(pl.Series([" 1.234,5", "n/a", "2"])).to_list()
    [1234.5, None, 2.0]
    """
    sample = stripped(text.head(SAMPLE_ROWS)).drop_nulls()
    mark = decimal_mark(sample) or mark
    if not sample.str.contains(_NUMBERS[mark or "."]).all():
        return text
    cells = stripped(text)
    if not cells.str.contains(_NUMBERS[mark or "."]).all():
        return text
    if mark is None and cells.str.contains(",", literal=True).any():
        return text
    spellings = dict.fromkeys(_SPACES + ".,", "") | {mark or ".": ".", _MINUS: "-"}
    cells = cells.str.replace_many(spellings)
    exact = any(map(outgrows_a_float, cells.head(SAMPLE_ROWS).drop_nulls()))
    for kind in [pl.Int64(), EXACT] if exact else [pl.Int64()]:
        if (numbers := cells.cast(kind, strict=False)).null_count() == cells.null_count():
            return numbers
    return cells.cast(pl.Float64)


def is_number(text: pl.Series, mark: Mark | None = None) -> pl.Series:
    """Return which cells are numbers or blank, so that `as_numbers` would take them together.

    >>> is_number(pl.Series(["2.5", "n/a", "high", "1,5"])).to_list()
    [True, True, False, False]
    """
    cells = stripped(text)
    mark = decimal_mark(cells.head(SAMPLE_ROWS).drop_nulls()) or mark
    fits = cells.str.contains(_NUMBERS[mark or "."])
    return (fits if mark else fits & ~cells.str.contains(",", literal=True)).fill_null(True)


def as_times(text: pl.Series) -> pl.Series:
    """Return ISO date-times, or times of day, as nanoseconds; null where a cell is neither.

    >>> as_times(pl.Series(["1970-01-01 00:00:01.000000002Z", "00:01:00,5", "soon"])).to_list()
    [1000000002, 60500000000, None]
    """
    # A program writes every time in one way, and then one parse is enough.
    if text.str.contains(_ISO_START).all():
        for form in _ISO_FORMS:
            fits = not _parsed(text.head(1), form).has_nulls()
            if fits and (times := _parsed(text, form)).null_count() == text.null_count():
                return times
    cell = pl.first().str.strip_chars().str.replace(",", ".", literal=True)
    iso = cell.str.replace(r"^(\d{4})[-/](\d\d)[-/](\d\d)[ Tt]", "${1}-${2}-${3}T")
    iso = pl.when(iso.str.contains(_ISO_START)).then(iso.str.replace(r" ?(UTC|[Zz])$", ""))
    tidy = text.to_frame().select(iso).to_series()
    of_day = cell.str.to_time("%H:%M:%S%.f", strict=False, cache=False).cast(pl.Int64)
    return (
        text.to_frame()
        .select(pl.coalesce(*(_parsed(tidy, form) for form in _ISO_FORMS[:2]), of_day))
        .to_series()
    )


def _parsed(text: pl.Series, form: str) -> pl.Series:
    return text.str.to_datetime(form, time_unit="ns", strict=False, cache=False).cast(pl.Int64)


def first_fault(text: pl.Series) -> tuple[int, str] | None:
    """Return the index of the first cell that is not a number, and what is wrong with it."""
    cells = stripped(text)
    point, comma = (cells.str.contains(form) for form in _NUMBERS.values())
    if len(neither := (~(point | comma)).arg_true()):
        if _MOMENT.match(cells[neither[0]]):
            return neither[0], NOT_A_TIME
        if (parts := _WITH_UNIT.fullmatch(cells[neither[0]])) and unit_named(parts[1]):
            return neither[0], (
                "has a unit in the cell, which cannot be read. "
                "Save plain numbers, and give their one unit in the column's name or with --unit"
            )
        return neither[0], "is not a number. Correct it or leave it blank"
    return None


def unclear_mark(text: pl.Series) -> tuple[int, str]:
    """Return the index of the cell that keeps a column of numbers from being read, and why."""
    index = text.str.contains(",", literal=True).arg_max() or 0
    return index, (
        "has a comma that could mark decimals or thousands. "
        "Save the column with a decimal point and no thousands separator"
    )


def outgrows_a_float(cell: str) -> bool:
    """Return whether a cell is a large decimal, such as Unix time, that a float would round."""
    return bool(_LONG_DECIMAL.fullmatch(cell)) and Decimal(repr(float(cell))) != Decimal(cell)


def was_rounded(frame: pl.DataFrame, lines: bytes, mark: Mark | None = None) -> bool:
    """Return whether the last of some parsed lines has lost digits in a column of floats."""
    last = lines[lines.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace").replace(mark or ".", ".")
    long = {float(cell) for cell in _LONG_DECIMAL.findall(last) if outgrows_a_float(cell)}
    return bool(long) and any(column[-1] in long for column in frame if column.dtype.is_float())
