"""Tables on stdout. Nothing is ever cut off: what a terminal has no room for goes below its row."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from pdwkit.emitters import Emitter
from pdwkit.io.messages import printable
from pdwkit.readings import Reading
from pdwkit.report.table import Column, emitter_columns
from pdwkit.report.words import details, headline

_INDENT = "    "


def print_emitters(emitters: Sequence[Emitter], reading: Reading) -> None:
    """Print the headline and a row for each emitter."""
    columns = emitter_columns(emitters)
    notes = [details(emitter) for emitter in emitters]
    if any(notes):
        columns.append(Column("details", notes))
    print_text(headline(emitters, reading) + "\n")
    print_table(columns, movable=("details", "identity", "group", "sensor", "pa_db"))


def print_table(columns: Sequence[Column], movable: Sequence[str] = ()) -> None:
    """Print columns; on a narrow terminal the `movable` ones leave the row, in that order."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    print_text("\n".join(layout(columns, movable, width)))


def print_text(text: str) -> None:
    """Print, spelling out any character that stdout's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def layout(columns: Sequence[Column], movable: Sequence[str], width: int | None) -> list[str]:
    """Return the lines of a table that fits `width`, or with no width one line for each row."""
    cells = {c.key: [printable(cell) for cell in (c.key, *c.cells)] for c in columns}
    widths = {key: max(map(cell_len, texts)) for key, texts in cells.items()}

    def fits(gap: int) -> bool:
        return width is None or sum(widths.values()) + gap * (len(widths) - 1) <= width

    for key in movable:
        if not fits(1):
            widths.pop(key, None)
    gap = " " * (2 if fits(2) else 1)
    lines = []
    for row in range(len(columns[0].cells) + 1):
        shown, below = [], []
        for column in columns:
            text = cells[column.key][row]
            if column.key in widths:
                padding = " " * (widths[column.key] - cell_len(text))
                shown.append(padding + text if column.numeric else text + padding)
            elif row and text:
                below.append(text if column.key == "details" else f"{column.key}: {text}")
        lines.append(gap.join(shown).rstrip())
        if width:
            room = max(width - len(_INDENT), 1)
            lines += [_INDENT + line for line in textwrap.wrap("; ".join(below), room)]
    return lines
