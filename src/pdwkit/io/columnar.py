"""Parquet and Arrow files."""

from pathlib import Path

import polars as pl

from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.progress import Progress

PARQUET_MAGIC = b"PAR1"
ARROW_MAGIC = b"ARROW1"
ARROW_STREAM_MAGIC = b"\xff\xff\xff\xff"


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Open a file whose columns can be read one by one, when they are needed."""
    with path.open("rb") as file:
        start = file.read(len(ARROW_MAGIC))
    # An absolute path and no globbing, so that no name is taken for an address or a pattern.
    if start.startswith(ARROW_STREAM_MAGIC):
        return Table(name=name, frame=pl.read_ipc_stream(path.absolute()))
    scan = pl.scan_ipc if start == ARROW_MAGIC else pl.scan_parquet
    return Table(name=name, frame=scan(path.absolute(), glob=False, hive_partitioning=False))
