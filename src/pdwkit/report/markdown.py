"""Tables of experiments and trials, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pdwkit.files import replacing

Value = str | int | float | None


@dataclass(frozen=True)
class Table:
    """A titled table. A float has four significant digits, and `None` is a dash.

    >>> print(Table("Table 9", ["", "paper", "ours"], [["GRU", 98.717, None]]).markdown())
    ### Table 9
    <BLANKLINE>
    |     | paper | ours |
    |-----|-------|------|
    | GRU | 98.72 | –    |
    <BLANKLINE>
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    note: str = ""

    def markdown(self) -> str:
        """Return the table with its columns aligned, so that it also reads well in a terminal."""
        cells = [[_text(value) for value in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells]
        lines.insert(1, f"|{'|'.join('-' * (width + 2) for width in widths)}|")
        note = [self.note, ""] if self.note else []
        return "\n".join([f"### {self.title}", "", *lines, "", *note])


def save_tables(tables: Sequence[Table], path: Path) -> str:
    """Write the tables to one Markdown file, and return its text."""
    text = "\n".join(table.markdown() for table in tables)
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return text


def _text(value: Value) -> str:
    if value is None:
        return "–"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
