"""Reading pulse files, beside the table library's own read of the same file."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import print_race, print_table, race
from pdwkit.io.capture import open_capture
from pdwkit.io.tables import write_table
from pdwkit.simulate import simulate

PEERS: dict[str, Callable[[Path], object]] = {"parquet": pl.read_parquet, "csv": pl.read_csv}
# The most memory that a fresh process holds, in MB. Linux only.
_PEAK = """
import re, sys
from benchmarks.suites.reading import read
read(sys.argv[1])
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1000)
"""


def read(source: object, passes: int = 1) -> None:
    """Open and check an input, and turn all of it into pulses."""
    capture = open_capture(source)
    for _ in range(passes):
        for _ in capture.batches():
            pass


def run(data: Path | None, quick: bool) -> None:
    """Time a large clean capture in each common form, and a small one in many."""
    scene = simulate("crowded", pulses=100_000)
    large = _repeated(scene, 1_000_000 if quick else 10_000_000).collect()
    seconds = race({"open, and two passes": partial(read, large, 2)})
    print_race("A table in memory", seconds, len(large))
    with tempfile.TemporaryDirectory() as folder:
        for extension, peer in PEERS.items():
            write_table(large, path := Path(folder, f"large.{extension}"))
            seconds = race({"polars": partial(peer, path), "pdwkit": partial(read, path)})
            title = f"{len(large):,} rows of {extension}, {path.stat().st_size / 1e6:.0f} MB"
            print_race(title, seconds, len(large))
            path.unlink()

        small = scene.head(10_000)
        paths = [Path(folder, f"small.{each}") for each in (*PEERS, "csv.gz", "jsonl", "h5")]
        for path in paths:
            write_table(small, path)
        small.write_csv(german := Path(folder, "semicolons.csv"), separator=";", decimal_comma=True)
        small.write_excel(sheet := Path(folder, "small.xlsx"))
        seconds = race({path.name: partial(read, path) for path in (*paths, german, sheet)})
        print_race("10,000 rows", seconds, len(small))

        if sys.platform == "linux":
            rows = 5 * len(large)
            del large
            write_table(_repeated(scene, rows), path := Path(folder, "huge.parquet"))
            peak = subprocess.check_output([sys.executable, "-c", _PEAK, path], text=True)
            print_table("Memory", ["rows of Parquet", "peak MB"], [[f"{rows:,}", peak.strip()]])


def _repeated(scene: pl.DataFrame, rows: int) -> pl.LazyFrame:
    """Play a scene again and again, which is quicker than simulating a long one."""
    span_us = scene["toa_us"][-1] + 1
    return pl.concat(
        scene.lazy().with_columns((pl.col("toa_us") + turn * span_us).round(3))
        for turn in range(rows // len(scene) + 1)
    ).head(rows)
