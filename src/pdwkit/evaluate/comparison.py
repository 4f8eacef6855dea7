"""Our figures beside a paper's: tables as Markdown, and plots as files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pdwkit.extras import needing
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
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]
        lines.insert(1, f"|{'|'.join('-' * (width + 2) for width in widths)}|")
        note = [self.note, ""] if self.note else []
        return "\n".join([f"### {self.title}", "", *lines, "", *note])


def save_tables(tables: Sequence[Table], path: Path) -> None:
    """Write the tables to one Markdown file."""
    with replacing(path) as temporary:
        temporary.write_text("\n".join(table.markdown() for table in tables), encoding="utf-8")


@contextmanager
def plot(path: Path, rows: int = 1, columns: int = 1) -> Iterator[Any]:
    """Yield a (rows, columns) array of matplotlib axes, then save them in `path`'s format."""
    with needing("plots"):
        # A figure made without pyplot needs no display and leaves no global state.
        from matplotlib.figure import Figure

    figure = Figure(figsize=(4.4 * columns, 3.0 * rows), layout="constrained")
    yield figure.subplots(rows, columns, squeeze=False)
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=90)


def _text(value: Value) -> str:
    if value is None:
        return "–"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
