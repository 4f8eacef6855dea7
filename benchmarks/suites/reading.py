"""Reading pulse files of every format, beside a library's plain read of the same file."""

import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import polars as pl
import scipy.io

from benchmarks.harness import print_race, print_table, race
from pdwkit.io.capture import open_capture
from pdwkit.io.results import write_results
from pdwkit.io.tables import write_table
from pdwkit.simulate import simulate

# The most memory that a fresh process holds, in MB. Linux only.
_PEAK = """
import re, sys
from pdwkit.io.capture import open_capture
sum(map(len, open_capture(sys.argv[1]).batches()))
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1000)
"""


class Form(NamedTuple):
    """How a file is made, its plain read, and the rows of a large one."""

    write: Callable[[pl.DataFrame, Path], object]
    plain_read: Callable[[Path], object]
    large: int


def _arrays(table: pl.DataFrame) -> dict[str, np.ndarray]:
    return {column.name: column.to_numpy() for column in table if column.dtype.is_numeric()}


def _read_hdf5(path: Path) -> object:
    with h5py.File(path) as file:
        return file["data"][:], file["labels"][:]


def _write_sigmf(table: pl.DataFrame, path: Path) -> None:
    folder = path.with_suffix("")
    write_results(
        folder, open_capture(table), table["label"].to_numpy(), lambda _: (), formats=["sigmf"]
    )
    (folder / "pulses.sigmf-meta").rename(path)


def _write_with_gaps(table: pl.DataFrame, path: Path) -> None:
    header = table.clear().write_csv()
    runs = (run.write_csv(include_header=False) for run in table.iter_slices(1000))
    path.write_text(header + "\n# next dwell\n".join(runs))


FORMS = {
    "a.parquet": Form(write_table, pl.read_parquet, 5_000_000),
    "a.arrow": Form(write_table, pl.read_ipc, 5_000_000),
    "a.csv": Form(write_table, pl.read_csv, 3_000_000),
    "decimal-commas.csv": Form(
        partial(pl.DataFrame.write_csv, separator=";", decimal_comma=True),
        partial(pl.read_csv, separator=";", decimal_comma=True),
        1_000_000,
    ),
    "comments.csv": Form(_write_with_gaps, partial(pl.read_csv, comment_prefix="#"), 1_000_000),
    "a.csv.gz": Form(
        lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode(), 1)),
        pl.read_csv,
        1_000_000,
    ),
    "a.jsonl": Form(write_table, pl.read_ndjson, 1_000_000),
    "a.json": Form(pl.DataFrame.write_json, pl.read_json, 200_000),
    "turing.h5": Form(write_table, _read_hdf5, 5_000_000),
    "a.npz": Form(
        lambda table, path: np.savez(path, **_arrays(table)),
        lambda path: dict(np.load(path)),
        3_000_000,
    ),
    "a.mat": Form(
        lambda table, path: scipy.io.savemat(path, _arrays(table)), scipy.io.loadmat, 3_000_000
    ),
    "a.xlsx": Form(pl.DataFrame.write_excel, pl.read_excel, 50_000),
    "a.sigmf-meta": Form(_write_sigmf, lambda path: json.loads(path.read_bytes()), 200_000),
}


def read(source: object, passes: int = 1) -> None:
    """Open and check an input, and turn all of it into pulses."""
    capture = open_capture(source)
    for _ in range(passes):
        for _ in capture.batches():
            pass


def run(data: Path | None, quick: bool) -> None:
    """Time a small and a large capture in each form, and the writing of pulses.parquet."""
    scene = simulate("crowded", pulses=100_000)
    shrink = 10 if quick else 1
    large = repeated(scene, 5_000_000 // shrink).collect()
    seconds = race({f"open, and {n} passes": partial(read, large, n) for n in (0, 1, 2)})
    print_race("A table in memory", seconds, len(large))
    jitter_us = np.random.default_rng(0).normal(0, 20, len(large))
    others = {
        "pandas, with two columns of text": large.to_pandas(),
        "a little out of order": large.with_columns(pl.col("toa_us") + jitter_us),
        "shuffled": large.sample(fraction=1, shuffle=True, seed=0),
    }
    seconds = race({name: partial(read, table) for name, table in others.items()}, rounds=1)
    print_race("Other tables in memory, opened and passed over once", seconds, len(large))
    del others
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(
            "Opening, checking and converting every pulse",
            ["file", "rows", "plain read, ms", "pdwkit, ms", "ratio"],
            _rows(large, folder, shrink),
        )
        capture, labels = open_capture(large), large["label"].to_numpy()
        writers = {
            "polars' write_parquet": partial(large.write_parquet, folder / "plain.parquet"),
            "pulses.parquet, flushed to the disk": partial(
                write_results, folder, capture, labels, lambda _: ()
            ),
        }
        print_race("Writing", race(writers, rounds=2), len(large))

        if sys.platform == "linux":
            rows, path = 50_000_000 // shrink, folder / "huge.parquet"
            repeated(scene[:, :5], rows).sink_parquet(path, compression="lz4")
            peak = subprocess.check_output([sys.executable, "-c", _PEAK, path], text=True)
            print_table("Memory", ["rows of Parquet", "peak MB"], [[f"{rows:,}", peak.strip()]])


def _rows(table: pl.DataFrame, folder: Path, shrink: int) -> Iterator[list[object]]:
    for name, form in FORMS.items():
        for rows in (10_000, form.large // shrink):
            form.write(table.head(rows), path := folder / name)
            contenders = {"plain": partial(form.plain_read, path), "ours": partial(read, path)}
            plain, ours = race(contenders, rounds=2).values()
            yield [name, f"{rows:,}", 1000 * plain, 1000 * ours, f"{ours / plain:.2f}×"]
            path.unlink()


def repeated(scene: pl.DataFrame, rows: int) -> pl.LazyFrame:
    """Play a scene again and again, which is quicker than simulating a long one."""
    span_us = scene["toa_us"][-1] + 1
    return pl.concat(
        scene.lazy().with_columns((pl.col("toa_us") + turn * span_us).round(3))
        for turn in range(rows // len(scene) + 1)
    ).head(rows)
