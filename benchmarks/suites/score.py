"""Scoring beside scikit-learn, from Python and from the command line."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score, v_measure_score

import pdwkit
from benchmarks.harness import command, print_race, race

_SCRIPT = """
import sys, polars, sklearn.metrics as m
truth, labels = polars.read_parquet(sys.argv[1])
print(m.adjusted_rand_score(truth, labels), m.v_measure_score(truth, labels))
"""


def run(data: Path | None, quick: bool) -> None:
    """Score labels of which a tenth are wrong. scikit-learn is spared the Turing windows."""
    rng = np.random.default_rng(0)
    for rows in (10_000, 1_000_000 if quick else 10_000_000):
        truth = rng.integers(-1, 100, rows)
        _race(truth, np.where(rng.random(rows) < 0.1, rng.integers(-1, 100, rows), truth))


def _race(truth: np.ndarray, labels: np.ndarray) -> None:
    calls = {
        "pdwkit.score, all figures": lambda: pdwkit.score(truth, labels),
        "scikit-learn, ARI and V-measure": lambda: (
            adjusted_rand_score(truth, labels),
            v_measure_score(truth, labels),
        ),
    }
    print_race(f"Scoring {len(truth):,} rows", race(calls, rounds=2), len(truth), "rows")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "labels.parquet")
        pl.DataFrame({"label": truth, "emitter": labels}).write_parquet(path)
        programs = {
            "pdwkit score": command("score", path, "--truth", "label"),
            "a script with polars and scikit-learn": lambda: subprocess.check_output(
                [sys.executable, "-c", _SCRIPT, path]
            ),
        }
        print_race("The same from Parquet", race(programs, rounds=2), len(truth), "rows")
