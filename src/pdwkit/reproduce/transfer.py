"""The second paper's experiments."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import BoolArray
from pdwkit.identify import OnlineSVM, OnlineTrAdaBoost
from pdwkit.progress import Progress, silent
from pdwkit.reproduce.transfer_methods import METHODS, accuracy, batch_svm
from pdwkit.reproduce.transfer_tasks import Task, paper_task, shift_task

PAPER_ERROR = 0.15
_LABELLED_SHARE = 0.15
# The paper's name for each offline experiment, our method, and whether it gets target labels.
OFFLINE = {
    "1 SVM1_TransferOne": ("target SVM", True),
    "2 SVM2_TransferOne": ("pooled SVM", True),
    "3 TrAdaBoost_TransferOne": ("TrAdaBoostSVM", True),
    "4 SVM_TransferTwo": ("source SVM", False),
    "5 EM_TransferTwo": ("EMTransfer", False),
    "TransferClassifier, with labels": ("TransferClassifier", True),
    "TransferClassifier, without": ("TransferClassifier", False),
}
REFIT, ONLINE = "6 SVM_Online", "7 REI_Online"
BOOSTED, COMBINED = "TrAdaBoost, refitted", "TrAdaBoost_Online"
HARD_LABELS = 2


@dataclass(frozen=True)
class Size:
    """How much is run. The later half of the labelled rows arrives in `steps` lots."""

    rows_a_mode: int
    errors: tuple[float, ...]
    repeats: int
    steps: int


# The paper stops at an error of 15 %, where its data is still easy; the larger ones are ours.
# At the quick size each lot is one row.
SIZES = {
    "quick": Size(300, (0.0, 0.05, 0.1, 0.15, 0.3, 0.5, 0.7), repeats=2, steps=68),
    "paper": Size(3000, (0.0, 0.05, 0.1, 0.15, 0.3, 0.5, 0.7), repeats=20, steps=25),
}


@dataclass
class Findings:
    """Each list has an item for each repeat. Accuracy is in percent."""

    size: Size
    example: Task
    over_error: dict[tuple[str, float], list[float]] = field(
        default_factory=lambda: defaultdict(list)
    )
    hard: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    arrivals: dict[str, list[list[tuple[int, float, float]]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """For each lot: the labelled target rows so far, its processor seconds, and the accuracy."""


def run(size: Size, seed: int, progress: Progress = silent) -> Findings:
    """Run every experiment."""
    rng = np.random.default_rng(seed)
    findings = Findings(size, paper_task(PAPER_ERROR, rng, size.rows_a_mode))
    OnlineSVM().fit([[0.0], [1.0]], [0, 1])  # compile before anything is timed
    for repeat in range(size.repeats):
        for done, error in enumerate(size.errors, start=repeat * len(size.errors)):
            progress("Running the experiments", done, size.repeats * len(size.errors))
            task = paper_task(error, rng, size.rows_a_mode)
            labelled = task.draw_labels(round(_LABELLED_SHARE * size.rows_a_mode), rng)
            for name, score in _offline(task, labelled).items():
                findings.over_error[name, error].append(score)
            names = [REFIT, ONLINE, COMBINED, *([BOOSTED] if error == PAPER_ERROR else [])]
            order = rng.permutation(np.flatnonzero(labelled))
            for name in names:
                # Away from the paper's error only the end counts, which the lots do not change.
                steps = size.steps if error == PAPER_ERROR else 1
                curve = _arrivals(name, task, order.tolist(), steps)
                findings.over_error[name, error].append(curve[-1][2])
                if error == PAPER_ERROR:
                    findings.arrivals[name].append(curve)
        task = shift_task("uneven" if repeat % 2 else "even", rng)
        for name, score in _offline(task, task.draw_labels(HARD_LABELS, rng)).items():
            findings.hard[name].append(score)
    return findings


def _offline(task: Task, labelled: BoolArray) -> dict[str, float]:
    return {
        name: accuracy(method, task, labelled & with_labels)
        for name, (method, with_labels) in OFFLINE.items()
    }


def _arrivals(
    name: str, task: Task, order: list[int], steps: int
) -> list[tuple[int, float, float]]:
    """Start from half of the labelled rows, and let the rest arrive in lots."""
    rows, labels = task.target, task.target_labels
    test = ~np.isin(np.arange(len(rows)), order)
    curve, before = [], 0
    for count in np.linspace(len(order) // 2, len(order), steps + 1).astype(int).tolist():
        given, lot = np.isin(np.arange(len(rows)), order[:count]), order[before:count]
        start = time.process_time()
        if name == REFIT:
            model = batch_svm(rows[given], labels[given])
        elif name == BOOSTED:
            model = METHODS["TrAdaBoostSVM"](task, given)
        elif before:
            model.partial_fit(rows[lot], labels[lot])
        elif name == ONLINE:
            model = OnlineSVM().fit(rows[lot], labels[lot])
        else:
            model = OnlineTrAdaBoost().fit(*task.arguments(given))
        seconds = time.process_time() - start
        curve.append((count, seconds, 100 * float(model.score(rows[test], labels[test]))))
        before = count
    return curve
