"""`OnlineSVM` beside a batch SVM and river's `AMFClassifier`."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.io
from river.forest import AMFClassifier
from sklearn.datasets import make_classification

from benchmarks.harness import print_table, race
from pdwkit.identify import OnlineSVM
from pdwkit.reproduce.transfer_methods import batch_svm

Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
LEARNT = 10_000


def run(data: Path | None, quick: bool) -> None:
    X, y = make_classification(
        LEARNT + 2000, 8, n_informative=6, n_classes=3, class_sep=1.5, random_state=0
    )
    splits = dict(_reference(data)) if data else {}
    splits["generated"] = X[:3000], y[:3000], X[LEARNT:], y[LEARNT:]
    OnlineSVM().fit(X[:10], y[:10])  # compile before anything is timed
    print_table(
        "One shuffled pass: % right on the test rows, and rows learnt a second",
        [
            *("", "batch SVM", "OnlineSVM", "AMFClassifier"),
            *(
                "OnlineSVM, one call",
                "OnlineSVM, a call a row",
                "AMFClassifier",
                "ratio, a call a row",
            ),
        ],
        ([name, *one_pass(*split, orders=2 if quick else 5)] for name, split in splits.items()),
    )
    update(X, y)


def _reference(data: Path) -> Iterator[tuple[str, Split]]:
    folder = data / "outside/svm"
    train, test = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1)
        for name in ("svmguide1", "svmguide1.t")
    )
    yield "svmguide1", (train[:, 1:], train[:, 0].astype(int), test[:, 1:], test[:, 0].astype(int))
    rows = np.random.default_rng(0).permutation(scipy.io.loadmat(folder / "satimage.mat")["data"])
    train, test = np.split(rows.astype(float), [len(rows) * 7 // 10])
    yield "satimage", (train[:, 1:], train[:, 0].astype(int), test[:, 1:], test[:, 0].astype(int))


def one_pass(
    X: np.ndarray, y: np.ndarray, test: np.ndarray, truth: np.ndarray, orders: int
) -> list[object]:
    shuffles = [np.random.default_rng(seed).permutation(len(X)) for seed in range(orders)]
    ours = np.mean([OnlineSVM().fit(X[order], y[order]).score(test, truth) for order in shuffles])
    X, y = X[shuffles[0]], y[shuffles[0]]
    singles = list(zip(X[:, None], y[:, None], strict=True))
    records = [dict(enumerate(row)) for row in X.tolist()]

    def rowwise() -> None:
        model = OnlineSVM()
        for row, label in singles:
            model.partial_fit(row, label)

    def peer() -> AMFClassifier:
        forest = AMFClassifier(seed=0)
        for record, label in zip(records, y.tolist(), strict=True):
            forest.learn_one(record, label)
        return forest

    seconds = race({"whole": lambda: OnlineSVM().fit(X, y), "rowwise": rowwise, "peer": peer}, 5)
    forest = peer()
    theirs = np.mean([forest.predict_one(dict(enumerate(row))) for row in test.tolist()] == truth)
    return [
        *(100 * score for score in (batch_svm(X, y).score(test, truth), ours, theirs)),
        *(f"{len(X) / each:,.0f}" for each in seconds.values()),
        f"{seconds['peer'] / seconds['rowwise']:.1f}×",
    ]


def update(X: np.ndarray, y: np.ndarray) -> None:
    model = OnlineSVM().fit(X[:LEARNT], y[:LEARNT])
    every, violating = [], []
    for i in range(LEARNT, len(X)):
        before, start = model.n_updates_, time.perf_counter()
        model.partial_fit(X[i : i + 1], y[i : i + 1])
        every.append(time.perf_counter() - start)
        violating += every[-1:] * (model.n_updates_ - before)
    refit = race({"refit": lambda: batch_svm(X[:LEARNT], y[:LEARNT])})["refit"]
    means = {"refit": refit, "any row": np.mean(every), "a violating row": np.mean(violating)}
    print_table(
        f"One more row after {LEARNT:,} (generated)",
        ["", "ms", "times cheaper than a refit"],
        ([name, 1000 * seconds, f"{refit / seconds:,.0f}"] for name, seconds in means.items()),
    )
