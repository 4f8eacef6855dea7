"""Accuracy of the transfer estimators beside plain SVMs, on generated and reference tasks."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl
import scipy.io
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import print_table
from pdwkit.reproduce.transfer_methods import METHODS, accuracy
from pdwkit.reproduce.transfer_tasks import Kind, Task, shift_task

OFFICE = ("Caltech10", "amazon", "webcam", "dslr")


def run(data: Path | None, quick: bool) -> None:
    draws = 2 if quick else 5
    generated = {
        kind: [shift_task(kind, np.random.default_rng(1000 + seed)) for seed in range(draws + 1)]
        for kind in get_args(Kind)
    }
    _compare("Generated tasks", generated, per_class=2, draws=1)
    if data:
        _compare("Reference tasks", shift_tasks(data), per_class=2, draws=min(draws, 3))
        _compare("Gas sensor drift", gas_tasks(data), per_class=3, draws=4 * draws)
        if not quick:
            office(data)


def _compare(title: str, groups: dict[str, list[Task]], per_class: int, draws: int) -> None:
    def rows() -> Iterator[list[object]]:
        for (name, tasks), labels in itertools.product(groups.items(), (per_class, 0)):
            if labels or name != "misleading":
                yield [name, labels, *_means(tasks, labels, draws if labels else 1)]

    print_table(f"{title}: % right", ["task", "labels a class", *METHODS], rows())


def _means(tasks: Sequence[Task], per_class: int, draws: int) -> list[object]:
    rng = np.random.default_rng(0)
    trials = [(task, task.draw_labels(per_class, rng)) for task in tasks for _ in range(draws)]
    return [
        f"{np.mean([accuracy(method, *trial) for trial in trials]):.1f}"
        if per_class or method not in ("target SVM", "pooled SVM", "TrAdaBoostSVM")
        else "–"
        for method in METHODS
    ]


def shift_tasks(data: Path) -> dict[str, list[Task]]:
    def read(path: Path) -> Task:
        parts = pl.read_parquet(path).partition_by("domain", as_dict=True, include_key=False)
        source, target = parts["source",], parts["target",]
        return Task(
            *(x.to_numpy() for part in (source, target) for x in (part.drop("mode"), part["mode"]))
        )

    return {
        kind: [read(path) for path in sorted((data / "shift").glob(f"{kind}-*.parquet"))]
        for kind in ("modes", "uneven")
    }


def gas_tasks(data: Path) -> dict[str, list[Task]]:
    def read(batch: int) -> tuple[np.ndarray, np.ndarray]:
        cells = np.loadtxt(data / f"outside/gas-drift/batch{batch}.dat", delimiter=",", dtype=str)
        return cells[:, 2:].astype(float), cells[:, 0]

    return {f"batch 1 to {batch}": [Task(*read(1), *read(batch))] for batch in (2, 4)}


def office(data: Path) -> None:
    def read(name: str) -> tuple[np.ndarray, np.ndarray]:
        file = scipy.io.loadmat(data / f"outside/office-caltech/{name}_SURF_L10.mat")
        shares = file["fts"] / file["fts"].sum(axis=1, keepdims=True)
        return StandardScaler().fit_transform(shares), file["labels"].ravel().astype(int)

    tasks = [Task(*one, *other) for one, other in itertools.permutations(map(read, OFFICE), 2)]
    nearest = [
        KNeighborsClassifier(1).fit(t.source, t.source_labels).score(t.target, t.target_labels)
        for t in tasks
    ]
    ours = {
        method: np.mean([accuracy(method, t, np.zeros(len(t.target), bool)) for t in tasks])
        for method in ("source SVM", "TransferClassifier")
    }
    print_table(
        "Office-Caltech (SURF), no target labels: % right, mean of the 12 tasks",
        ["", "measured", "published"],
        [
            ["1-NN", 100 * np.mean(nearest), 31.4],
            *([method, mean, "–"] for method, mean in ours.items()),
            ["CORAL", "–", 48.8],
            ["MEDA", "–", 52.7],
        ],
    )
