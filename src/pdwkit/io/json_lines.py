"""JSON Lines, with an object for each pulse; or one JSON list of such objects."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io.cells import SAMPLE_ROWS, as_numbers, outgrows_a_float
from pdwkit.io.limits import check_whole
from pdwkit.io.options import ReadOptions
from pdwkit.io.spill import gathered
from pdwkit.io.table import Table
from pdwkit.io.text import text_blocks
from pdwkit.progress import Progress

# Python writes these, though JSON has no such numbers.
_NOT_A_NUMBER = re.compile(rb'(?<!\\)(":\s*)(?:NaN|-?Infinity)(?=\s*[,}])')
_LONG_NUMBER = re.compile(rb'"([^"\\]{1,80})":\s*(\d{9,19}\.\d+)(?=\s*[,}])')


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Read the objects. Each key is a column, which is blank where an object lacks it."""
    blocks = text_blocks(path, name, progress)
    head = next(blocks, b"")
    if head.lstrip().startswith(b"["):
        whole = bytearray()
        for block in itertools.chain([head], blocks):
            whole += block
            check_whole(name, path.stat().st_size, len(whole))
        records = msgspec.json.decode(_valid(bytes(whole)), type=list[dict[str, object]])
        frame = pl.DataFrame(records, infer_schema_length=None, strict=False)
        return Table(name=name, frame=frame)
    return Table(name=name, frame=gathered(_frames(itertools.chain([head], blocks), name)))


def _frames(blocks: Iterable[bytes], name: str) -> Iterator[pl.DataFrame]:
    line = 1
    for block in blocks:
        if block.strip():
            yield parse(block, name, line)
        line += block.count(b"\n")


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
            _check_line(line, f"{name}: line {number}")
        raise
    return frame.with_columns(
        as_numbers(frame[key.decode()]) for key in exact if key.decode() in frame
    )


def _check_line(line: bytes, where: str) -> None:
    try:
        msgspec.json.decode(line.strip() or b"{}", type=dict)
    except ValueError as error:
        raise PdwkitError(
            f"{where} is cut off or is not a JSON object. Correct it or delete it."
        ) from error
