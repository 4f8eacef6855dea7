"""Spreadsheets: xlsx, and the other kinds that the library opens."""

import re
import zipfile
from pathlib import Path

import fastexcel
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io import limits
from pdwkit.io.cells import SAMPLE_ROWS, decimal_mark
from pdwkit.io.grid import Grid
from pdwkit.io.header import Header, find_header
from pdwkit.io.messages import listed, quoted
from pdwkit.io.names import meaning, plain, spellings
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.progress import Progress

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
# More digits than a float has, which only a cell of text can hold.
_TOO_LONG = r"^\d{16}|^\d{9,}\.\d{7}"
_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Read the first of the sheets that name a column of times and the most other fields."""
    if zipfile.is_zipfile(path):
        limits.check_archive(path, name)
        _check_extent(path, name)
    book = fastexcel.read_excel(path.read_bytes())
    headers, best = {}, None
    for sheet in book.sheet_names:
        # The library parses a whole sheet however few rows are asked for, so each is loaded once.
        cells = _cells(book, sheet)
        head = cells.head(2 * limits.PREAMBLE_LINES)
        rows = [[(cell or "").strip() for cell in row] for row in head.iter_rows()]
        if (header := find_header(rows, options.columns.values())).names:
            headers[sheet] = header
            if max(headers, key=lambda each: _fields_named(headers[each], options)) == sheet:
                best = sheet, cells, rows[header.body : header.body + SAMPLE_ROWS]
    if best is None:
        return Table(name=name, frame=pl.DataFrame())
    sheet, cells, sample = best
    header = headers.pop(sheet)

    cells = cells[header.body :, : len(header.names)]
    cells.columns = header.names
    grid = Grid(header, decimal_mark(cell for row in sample for cell in row))
    others = list(headers)
    return Table(
        name=name,
        frame=grid.typed(cells, grid.is_row(cells)),
        units=header.units,
        headed=header.headed,
        notes=(f"Read sheet {quoted(sheet)}, and not {listed(others)}.",) if others else (),
        first_line=header.body + 1,
        skipped=grid.skipped,
    )


def _cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """Return every cell as text. The library's own text has nine decimals, too few for seconds."""
    text, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    written = pl.col("text")
    cell = pl.when(written.str.contains(_NUMBER) & ~written.str.contains(_TOO_LONG)).then(
        pl.col("number").cast(pl.String).str.strip_suffix(".0")
    )
    return pl.DataFrame(
        pl.DataFrame({"text": words, "number": number})
        .select(pl.coalesce(cell, "text").alias(words.name))
        .to_series()
        for words, number in zip(text, numbers, strict=True)
    )


def _fields_named(header: Header, options: ReadOptions) -> int:
    """Count the fields that a header names; none unless the time is among them."""
    written = set().union(*map(spellings, header.names))
    fields = {found.field for found in map(meaning, header.names) if found}
    fields |= {field for field, name in options.columns.items() if plain(name) in written}
    return len(fields) if "toa" in fields else 0


def _check_extent(path: Path, name: str) -> None:
    """Refuse a sheet with a stray cell far away, as all cells up to that one would be loaded."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                last = _LAST_CELL.search(file.read(4096))
            if not last:
                continue
            letters = enumerate(reversed(last[1]))
            columns = sum((letter - ord("A") + 1) * 26**place for place, letter in letters)
            if columns * int(last[2]) > limits.SHEET_CELLS:
                raise PdwkitError(
                    f"{name}: a sheet reaches to cell {(last[1] + last[2]).decode()}, and the "
                    f"limit is {limits.SHEET_CELLS:,} cells. Clear stray cells, or save it as CSV."
                )
