"""Scoring beside scikit-learn, and the simulator's rate."""

from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score, v_measure_score

import pdwkit
from benchmarks.harness import print_race, race
from pdwkit.simulate import simulate


def run(data: Path | None, quick: bool) -> None:
    """Score labels of which a tenth are wrong. scikit-learn is spared the Turing windows."""
    rng = np.random.default_rng(0)
    for rows in (10_000, 1_000_000 if quick else 20_000_000):
        truth = rng.integers(-1, 100, rows)
        _race_scores(truth, np.where(rng.random(rows) < 0.1, rng.integers(-1, 100, rows), truth))
    pulses = 500_000 if quick else 5_000_000
    seconds = race({"simulate": lambda: simulate("crowded", pulses=pulses)})
    print_race(f"Simulating {pulses:,} pulses of the crowded scene", seconds, pulses)


def _race_scores(truth: np.ndarray, labels: np.ndarray) -> None:
    contenders = {
        "pdwkit.score, all figures": lambda: pdwkit.score(truth, labels),
        "scikit-learn, ARI and V-measure": lambda: (
            adjusted_rand_score(truth, labels),
            v_measure_score(truth, labels),
        ),
    }
    print_race(f"Scoring {len(truth):,} rows", race(contenders, rounds=2), len(truth), "rows")
