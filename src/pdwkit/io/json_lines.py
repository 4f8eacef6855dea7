"""JSON Lines, with an object for each pulse; or one JSON list of such objects."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io.cells import SAMPLE_ROWS, as_numbers, outgrows_a_float, was_rounded
from pdwkit.io.limits import check_whole
from pdwkit.io.messages import quoted
from pdwkit.io.names import meaning
from pdwkit.io.options import ReadOptions
from pdwkit.io.spill import gathered
from pdwkit.io.table import BLOCK_ROWS, Table
from pdwkit.io.text import rows_like, text_pieces, whole_lines
from pdwkit.progress import Progress

# Python writes these, though JSON has no such numbers.
_NOT_A_NUMBER = re.compile(rb'(?<!\\)(":\s*)(?:NaN|-?Infinity)(?=\s*[,}])')
_LONG_NUMBER = re.compile(rb'"([^"\\]{1,80})":\s*(\d{9,19}\.\d+)(?=\s*[,}])')


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Read the objects. Each key is a column, which is blank where an object lacks it."""
    pieces = text_pieces(path, name, progress)
    head = next(pieces, b"")
    pieces = itertools.chain([head], pieces)
    blocks = _as_lines(pieces, path, name) if is_list(head) else whole_lines(pieces, name)
    rows = rows_like(path, head.count(b"{"), len(head))
    table = Table(name=name, frame=gathered(_frames(blocks, name), rows))
    _check_keys(table, options)
    return table


def is_list(head: bytes) -> bool:
    """Return whether JSON that starts so is one list, and not an object on each line."""
    return head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")


def _check_keys(table: Table, options: ReadOptions) -> None:
    """Refuse a field whose key changes, since only one column of it would be read."""
    fields = {key: known.field for key in table.columns if (known := meaning(key))}
    for one, other in itertools.combinations(fields, 2):
        if fields[one] == fields[other] and fields[one] not in options.columns:
            first, second = (pl.nth(table.columns.index(key)).is_not_null() for key in (one, other))
            apart = first.any() & second.any() & ~(first & second).any()
            if table.frame.lazy().select(apart).collect().item():
                raise PdwkitError(
                    f"{table.name}: some lines have the key {quoted(one)}, and others "
                    f"{quoted(other)}. Use one key, or pipe an object a line to "
                    "`pdwkit stream -`, which follows the change."
                )


def _as_lines(pieces: Iterable[bytes], path: Path, name: str) -> Iterator[bytes]:
    """Yield a list's items as blocks with a line for each."""
    whole = bytearray()
    for piece in pieces:
        whole += piece
        check_whole(name, path.stat().st_size, len(whole))
    items = msgspec.json.decode(_valid(bytes(whole).replace(b"\n", b" ")), type=list[msgspec.Raw])
    for start in range(0, len(items), BLOCK_ROWS):
        yield b"\n".join(items[start : start + BLOCK_ROWS])


def _frames(blocks: Iterable[bytes], name: str) -> Iterator[pl.DataFrame]:
    line, frame = 1, None
    for block in blocks:
        if block and not block.isspace():
            frame = None if frame is None else typed(block, frame.schema)
            frame = parse(block, name, line) if frame is None else frame
            yield frame
        line += _count(block, "\n")


def typed(data: bytes, schema: pl.Schema) -> pl.DataFrame | None:
    """Parse lines straight into these types, in a third of the time, if they have no other key."""
    try:
        frame = pl.read_ndjson(data, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    # The library passes over a key that it does not expect, but its colon gives it away.
    blanks = sum(column.null_count() for column in frame)
    values = frame.height * frame.width - blanks + (blanks and data.count(b"null"))
    texts = (column for column in frame if column.dtype == pl.String)
    colons = values + sum(text.str.count_matches(":", literal=True).sum() for text in texts)
    return frame if colons == _count(data, ":") and not was_rounded(frame, data) else None


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _valid(data: bytes) -> bytes:
    return _NOT_A_NUMBER.sub(rb"\1null", data) if b"NaN" in data or b"Infinity" in data else data


def parse(data: bytes, name: str, first_line: int) -> pl.DataFrame:
    """Return a row for each of some whole lines."""
    data = _valid(data)
    # The parser makes a float of every decimal, so Unix time has to pass through it as text.
    sample = b"".join(itertools.islice(io.BytesIO(data), SAMPLE_ROWS))
    exact = {key for key, value in _LONG_NUMBER.findall(sample) if outgrows_a_float(value.decode())}
    for key in exact:
        data = re.sub(rb'("%s":\s*)([-+.\deE]+)' % re.escape(key), rb'\1"\2"', data)
    try:
        frame = pl.read_ndjson(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        for number, line in enumerate(data.split(b"\n"), start=first_line):
            if line.strip() and object_in(line) is None:
                raise PdwkitError(
                    f"{name}: line {number} is cut off or is not a JSON object. "
                    "Correct it or delete it."
                ) from None
        raise
    return frame.with_columns(
        as_numbers(frame[key.decode()]) for key in exact if key.decode() in frame
    )


def object_in(line: bytes) -> dict[str, object] | None:
    """Return the keys and values of a line, if it is one whole object."""
    try:
        return msgspec.json.decode(_valid(line), type=dict[str, object])
    except ValueError, RecursionError:
        return None
