"""The cells of a text file or a sheet, below its header, as typed rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from pdwkit.io.cells import Mark, as_numbers
from pdwkit.io.header import COMMENT_MARKS, NUMBERED, Header
from pdwkit.io.names import meaning

# Dashes make a rule under a header, or a row of units that has none.
_NOTHING = r"^[-=_]*$"
_MADE_UP = re.compile(r"^column_\d+$| \(\d+\)$")
_CODE = r"^\s*(0[0-9]+|[0-9]{20,})\s*$"


@dataclass
class Grid:
    """Types block after block, and counts the lines that are not rows."""

    header: Header
    mark: Mark | None
    rows: int = 0
    skipped: list[int] = field(default_factory=list)

    def is_row(self, cells: pl.DataFrame) -> pl.Series:
        """Return which lines are not blank, a comment or the header once more."""
        text = [pl.nth(index).str.strip_chars().fill_null("") for index in range(cells.width)]
        first = text[0]
        blank = pl.all_horizontal(cell.str.contains(_NOTHING) for cell in text)
        marked = pl.any_horizontal(first.str.starts_with(mark) for mark in COMMENT_MARKS)
        comment = marked & ~(first.str.contains(NUMBERED) & _holds_a_number(text[1:]))
        # Every name counts, since a header with its columns in another order is not the same.
        pairs = zip(text, self.header.names, strict=False)
        same = [cell == name for cell, name in pairs if not _MADE_UP.search(name)]
        again = pl.all_horizontal(self.header.headed and bool(same), *same)
        return cells.select(~(blank | comment | again)).to_series()

    def typed(self, cells: pl.DataFrame, is_row: pl.Series) -> pl.DataFrame:
        """Return the rows among lines of text, with each column of numbers as numbers."""
        self.count(int(is_row.sum()), is_row.not_().arg_true())
        return pl.DataFrame(map(self._typed, cells.filter(is_row)))

    def count(self, rows: int, others: Iterable[int]) -> None:
        """Move on past so many rows, and the other lines at these places among them."""
        self.skipped += [self.rows + place - before for before, place in enumerate(others)]
        self.rows += rows

    def _typed(self, text: pl.Series) -> pl.Series:
        # A serial number such as 007 would not survive as a number. A bearing such as 045 does.
        if self.header.headed and not meaning(text.name) and text.str.contains(_CODE).any():
            return text
        return as_numbers(text, self.mark)


def _holds_a_number(cells: list[pl.Expr]) -> pl.Expr:
    return pl.any_horizontal(False, *(cell.str.contains(r"^[-+]?[0-9.,]+$") for cell in cells))
