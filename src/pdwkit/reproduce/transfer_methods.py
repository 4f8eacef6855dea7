"""The methods that are compared on a transfer task."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.identify import EMTransfer, TrAdaBoostSVM, TransferClassifier
from pdwkit.reproduce.transfer_tasks import Task


def batch_svm(rows: FloatArray, labels: NDArray[Any]) -> Any:
    """Fit the baseline: an RBF SVM with C = 10 on standardised features."""
    return make_pipeline(StandardScaler(), SVC(C=10)).fit(rows, labels)


def _pooled(task: Task, labelled: BoolArray) -> Any:
    labels = np.concatenate([task.source_labels, task.target_labels[labelled]])
    return batch_svm(np.vstack([task.source, task.target[labelled]]), labels)


METHODS: dict[str, Callable[[Task, BoolArray], Any]] = {
    "source SVM": lambda task, _: batch_svm(task.source, task.source_labels),
    "target SVM": lambda task, given: batch_svm(task.target[given], task.target_labels[given]),
    "pooled SVM": _pooled,
    "TrAdaBoostSVM": lambda task, given: TrAdaBoostSVM().fit(*task.arguments(given)),
    "EMTransfer": lambda task, given: EMTransfer().fit(*task.arguments(given)),
    "TransferClassifier": lambda task, given: TransferClassifier().fit(*task.arguments(given)),
}


def accuracy(method: str, task: Task, labelled: BoolArray) -> float:
    """Return the percentage of the unlabelled target rows that the method names rightly."""
    model = METHODS[method](task, labelled)
    return 100 * float(model.score(task.target[~labelled], task.target_labels[~labelled]))
