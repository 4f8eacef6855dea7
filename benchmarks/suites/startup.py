"""How long the command takes to start, against importing its two main libraries."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import print_table, race
from pdwkit.simulate import simulate


def run(data: Path | None, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        capture = f"{folder}/capture.csv"
        simulate("crowded", 2024).head(10_000).write_csv(capture)
        command = Path(sys.executable).with_name("pdwkit")
        environment = {**os.environ, "NUMBA_CACHE_DIR": f"{folder}/cache"}

        def call(*words: object):
            return lambda: subprocess.run(words, check=True, capture_output=True, env=environment)

        analyze = call(command, "analyze", capture)
        first = race({"first analyze, compiling": analyze}, rounds=1)
        warm = {
            "import numba, polars": call(sys.executable, "-c", "import numba, polars"),
            "--help": call(command, "--help"),
            "analyze, 10,000 pulses": analyze,
            "the same with --out": call(command, "analyze", capture, "--out", f"{folder}/out"),
        }
        seconds = race(warm, rounds=2 if quick else 4) | first
    base = seconds["import numba, polars"]
    rows = ([name, taken, f"{taken / base:.2f}×"] for name, taken in seconds.items())
    print_table("Start-up", ["", "seconds", "against the imports"], rows)
