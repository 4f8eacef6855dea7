"""Many captures on one worker and on two: as local processes, and on a Dask cluster."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from distributed import Client, LocalCluster

from benchmarks.harness import print_table
from pdwkit.io.tables import write_table
from pdwkit.simulate import simulate

_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def run(data: Path | None, quick: bool) -> None:
    """Time the whole command, at the better of two turns. A cluster is up and warm by then."""
    count = 20 if quick else 100
    header = ["pulses in each", "workers", "seconds on one", "seconds on two", "gain"]
    rows = (row for pulses in (100_000, 10_000) for row in _rows(count, pulses))
    print_table(f"{count} captures", header, rows)


def _rows(count: int, pulses: int) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name) / f"{seed}.h5" for seed in range(count)]
        for seed, path in enumerate(files):
            write_table(simulate("modes", seed, pulses=100_000)[:pulses], path)
        _analyze(files[:1])
        for place, timed in (("local", _local), ("Dask", _on_dask)):
            turns = [[timed(files, workers) for workers in (1, 2)] for _ in range(2)]
            one, two = map(min, zip(*turns, strict=True))
            yield [f"{pulses:,}", place, one, two, f"{one / two:.2f}×"]


def _analyze(files: list[Path], *options: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pdwkit", "analyze", *files, "--out", out, *options]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=os.environ | _ONE_THREAD)
        return time.perf_counter() - start


def _local(files: list[Path], workers: int) -> float:
    return _analyze(files, "--workers", str(workers))


def _on_dask(files: list[Path], workers: int) -> float:
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "env": _ONE_THREAD}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster:
        with Client(cluster) as client:
            client.run(_warm_up, str(files[0]))
        return _analyze(files, "--scheduler", cluster.scheduler_address)


def _warm_up(path: str) -> None:
    import pdwkit

    with tempfile.TemporaryDirectory() as out:
        pdwkit.analyze(path).save(out)
