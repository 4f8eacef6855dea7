"""A stream on stdin beside the same pulses in memory, and the time of each batch."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pyarrow as pa

import pdwkit
from benchmarks.harness import print_race, print_table, race
from benchmarks.soak import coming_and_going
from pdwkit.cli import main
from pdwkit.deinterleave.auto.sorter import BATCH_PULSES
from pdwkit.io.chunks import ChunkReader
from pdwkit.pulses import FEATURES
from pdwkit.settings import Settings
from pdwkit.simulate import simulate
from pdwkit.station.feeds import Position, open_feed

_CHUNK_ROWS = 65_536
_MOST_BATCHES = 1000


def run(data: Path | None, quick: bool) -> None:
    """The command runs in this process, so that no contender pays for starting Python."""
    pulses = 500_000 if quick else 4_000_000
    frame = simulate(coming_and_going(100.0), pulses=pulses).select("toa_us", *FEATURES)
    _in_memory(frame[:100_000])
    title = f"{len(frame):,} pulses of 30 emitters that come and go, with 5 % noise"
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), frame.to_arrow()
        with pa.ipc.new_stream(folder / "Arrow", table.schema) as writer:
            writer.write_table(table, _CHUNK_ROWS)
        frame.write_csv(folder / "CSV")
        frame.write_ndjson(folder / "JSON Lines")
        contenders = {
            "Pipeline.push, in memory": partial(_in_memory, frame),
            "pdwkit.analyze, in memory": partial(pdwkit.analyze, frame),
        }
        for form in ("Arrow", "CSV", "JSON Lines"):
            contenders[f"{form} on stdin"] = partial(_piped, folder / form, _stream)
        print_race(title, race(contenders, rounds=2), len(frame))

        for form, read in (("CSV", pl.read_csv), ("JSON Lines", pl.read_ndjson)):
            readers = {
                "polars": partial(_piped, folder / form, lambda read=read: read(sys.stdin.read())),
                "pdwkit": partial(_piped, folder / form, _decode),
            }
            print_race(f"Only reading the {form} from stdin", race(readers, 2), len(frame))

    # A 99th percentile needs some hundreds of batches.
    frame = simulate(coming_and_going(100.0), pulses=4 * pulses).select("toa_us", *FEATURES)
    paper = simulate("paper", pulses=4 * pulses)
    print_table(
        "The time of one batch",
        ["scene", "method", "median, ms", "p99, ms", "p99 / median"],
        (
            [scene, method, *_batch_times(source[: _MOST_BATCHES * size], method, size)]
            for scene, source in (("coming and going", frame), ("paper", paper))
            for method, size in (("auto", BATCH_PULSES), ("box", Settings().batch))
        ),
    )


def _in_memory(frame: pl.DataFrame) -> None:
    pipeline = pdwkit.Pipeline()
    for chunk in frame.iter_slices(_CHUNK_ROWS):
        pipeline.push(chunk)
    pipeline.finish()


def _piped(path: Path, work: Callable[[], object]) -> None:
    with (
        subprocess.Popen(["cat", path], stdout=subprocess.PIPE, pipesize=1 << 20) as source,
        patch.object(sys, "stdin", source.stdout),
    ):
        work()


def _stream() -> None:
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        assert main(["stream", "-"]) == 0


def _decode() -> None:
    for _ in open_feed("-", ChunkReader(), Position(), follow=False, listen=False):
        pass


def _batch_times(frame: pl.DataFrame, method: str, size: int) -> tuple[float, float, float]:
    pipeline, times_ms = pdwkit.Pipeline(method=method), []
    for chunk in frame.iter_slices(size):
        start = time.perf_counter()
        pipeline.push(chunk)
        times_ms.append((time.perf_counter() - start) * 1e3)
    median, high = np.percentile(times_ms, [50, 99]).tolist()
    return median, high, high / median
