"""The simulator, beside drawing its random numbers and writing its table."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import command, print_race, race
from pdwkit.simulate import simulate


def run(data: Path | None, quick: bool) -> None:
    for pulses in (10_000, 500_000 if quick else 5_000_000):
        _race(pulses)


def _race(pulses: int) -> None:
    table = simulate("crowded", pulses=pulses)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "capture.parquet")
        contenders = {
            "simulate": lambda: simulate("crowded", pulses=pulses),
            "NumPy's noise for five columns": lambda: np.random.default_rng(0).normal(
                size=(5, pulses)
            ),
            "pdwkit simulate, to Parquet": command(
                "simulate", "crowded", "--pulses", pulses, "--out", path
            ),
            "polars writing that table": lambda: table.write_parquet(path),
        }
        print_race(f"{pulses:,} crowded pulses", race(contenders, rounds=2), pulses)
