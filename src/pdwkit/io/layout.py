"""How a table of text is laid out, and blocks of its lines as columns, for files and streams."""

import io
import itertools
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import polars as pl

from pdwkit.io import limits
from pdwkit.io.cells import SAMPLE_ROWS, Mark, decimal_mark, is_value, was_rounded
from pdwkit.io.dialect import separator_of, split
from pdwkit.io.header import Header, find_header

OVERFLOW = "\0overflow"
HEAD_BYTES = 2 << 20


def first_lines(head: bytes) -> list[bytes]:
    """Return the lines that show the header, and what the table below it looks like."""
    return list(itertools.islice(io.BytesIO(head[:HEAD_BYTES]), 2 * limits.PREAMBLE_LINES))


@dataclass(frozen=True)
class Layout:
    """`above` lines stand before the first row, and `has_values` says that a row has been seen.

    With `fits_a_row`, one of the first rows has a cell for each name.

    >>> layout = Layout.of([b"Site 4\\n", b"toa;pw\\n", b"1,5;2\\n"], wanted=())
    >>> layout.header.names, layout.separator, layout.mark, layout.above
    (['toa', 'pw'], ';', ',', 2)
    """

    header: Header
    separator: str
    mark: Mark | None
    above: int
    has_values: bool
    fits_a_row: bool

    @classmethod
    def of(cls, lines: list[bytes], wanted: Collection[str]) -> Self:
        """Judge by the first lines. `wanted` are the columns that the user has named."""
        texts = [line.decode(errors="replace") for line in lines]
        separator = separator_of(texts)
        rows, ends = split(texts, separator)
        header = find_header(rows, wanted)
        body, width = rows[header.body : header.body + SAMPLE_ROWS], len(header.names)
        sample = [cell for row in body for cell in row]
        fits = any(len(row) >= width and not any(row[width:]) for row in body)
        mark = decimal_mark(sample)
        if mark is None and separator == ";" and any("," in cell for cell in sample):
            mark = ","
        above = ends[header.body - 1] if header.body else 0
        return cls(header, separator, mark, above, any(map(is_value, sample)), fits)

    @property
    def text_schema(self) -> pl.Schema:
        """Every column as text."""
        return pl.Schema(dict.fromkeys(self.header.names, pl.String()))

    def regular(self, data: bytes) -> bytes:
        """Take out the separators that only align cells, or that end every line."""
        if self.separator == " ":
            return data if self.has_every_cell(data) else _single_spaced(data)
        separator, line = self.separator.encode(), data[: data.find(b"\n") + 1]
        ending = separator + line[len(line.rstrip(b"\r\n")) :]
        surplus = line.endswith(ending) and line.count(separator) == len(self.header.names)
        return data.replace(ending, b"\n") if surplus else data

    def has_every_cell(self, data: bytes) -> bool:
        """Whether there is just one separator for each boundary. Two then stand for a blank."""
        lines = data.count(b"\n") + (not data.endswith(b"\n"))
        gaps = lines * (len(self.header.names) - 1)
        has_tabs = self.separator == " " and b"\t" in data
        return not has_tabs and data.count(self.separator.encode()) == gaps

    def has_short_lines(self, data: bytes, frame: pl.DataFrame) -> bool:
        """Whether a line may lack cells, which the library fills with blanks."""
        return frame[:, -1].has_nulls() and not self.has_every_cell(data)

    def typed(self, data: bytes, schema: pl.Schema) -> pl.DataFrame | None:
        """Parse lines straight into these types, if each is a row and fits them."""
        comma = self.mark == ","
        # Among decimal commas a point may set thousands apart, and the library would not know.
        if not data.endswith(b"\n") or (comma and (b"." in data or self.separator == ",")):
            return None
        try:
            frame = pl.read_csv(
                data, has_header=False, schema=schema, separator=self.separator, decimal_comma=comma
            )
        except pl.exceptions.PolarsError:
            return None
        # A blank line or a comment leaves a gap in every column of numbers.
        whole = [not column.null_count() for column in frame if column.dtype.is_numeric()]
        return frame if any(whole) and not was_rounded(frame, data, self.mark) else None

    def cells(self, data: bytes) -> pl.DataFrame:
        """Read every cell as text, and in `OVERFLOW` one more than there should be."""
        schema = {**self.text_schema, OVERFLOW: pl.String()}
        separator = self.separator.encode()
        if separator + b' "' in data:
            data = data.replace(separator + b' "', separator + b'"')
        # The library takes the width from the first line, and passes over blank ones there.
        data = separator * (len(schema) - 1) + b"\n" + data
        for quote in ('"', None):
            with suppress(pl.exceptions.ComputeError):
                return pl.read_csv(
                    data,
                    has_header=False,
                    schema=schema,
                    separator=self.separator,
                    quote_char=quote,
                    truncate_ragged_lines=True,
                    encoding="utf8-lossy",
                )[1:]
        raise pl.exceptions.ComputeError("its quotes do not pair up")


def _single_spaced(data: bytes) -> bytes:
    """Leave one space between cells and none at the ends of a line."""
    data = data.replace(b"\t", b" ").replace(b"\r", b"")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
