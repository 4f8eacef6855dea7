"""Parquet and Arrow files."""

from pathlib import Path

import polars as pl

from pdwkit.io.formats import ARROW_MAGIC, ARROW_STREAM_MAGIC
from pdwkit.io.limits import check_unpacked, check_whole
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table, row_count
from pdwkit.progress import Progress


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Open a file whose columns can be read one by one, when they are needed."""
    with path.open("rb") as file:
        start = file.read(len(ARROW_MAGIC))
    size = path.stat().st_size
    if start.startswith(ARROW_STREAM_MAGIC):
        check_whole(name, size, size)
        return Table(name=name, frame=pl.read_ipc_stream(path.absolute()))
    scan = pl.scan_ipc if start == ARROW_MAGIC else pl.scan_parquet
    # An absolute path and no globbing, so that no name is taken for an address or a pattern.
    frame = scan(path.absolute(), glob=False, hive_partitioning=False)
    # A row counts as one byte, since a steady train does pack to almost nothing here.
    check_unpacked(name, size, row_count(frame))
    return Table(name=name, frame=frame)
