"""What the estimators share: splitting rows by domain, and predicting from probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pdwkit.arrays import BoolArray, FloatArray, IntArray

UNLABELLED = -1


@dataclass(frozen=True)
class Domains:
    """The labelled source rows and every target row. A class is its index in `classes`."""

    classes: NDArray[Any]
    source: FloatArray
    source_codes: IntArray
    target: FloatArray
    target_codes: IntArray
    """`UNLABELLED` where a row has no label."""

    @property
    def labelled(self) -> BoolArray:
        """Which target rows have a label."""
        return self.target_codes >= 0

    def pooled(self) -> tuple[FloatArray, IntArray]:
        """Return the labelled rows of both domains, the source's first, and their classes."""
        return (
            np.vstack([self.source, self.target[self.labelled]]),
            np.concatenate([self.source_codes, self.target_codes[self.labelled]]),
        )


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that names the class of the highest probability."""

    classes_: NDArray[Any]
    _fitted_with_domains = False

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class of each target row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. After a fit with `sample_domain`, unlabelled rows do not count."""
        if not self._fitted_with_domains:
            return float(super().score(X, y, sample_weight))
        check_consistent_length(X, y, sample_weight)
        given, labels = _given_labels(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[given]
        return float(accuracy_score(labels, self.predict(X)[given], sample_weight=weights))

    def _rows(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))

    def _domains(self, X: ArrayLike, y: ArrayLike, sample_domain: ArrayLike | None) -> Domains:
        """Check the arguments of `fit`, and set `classes_`. With no domains, all is target."""
        self._fitted_with_domains = sample_domain is not None
        if sample_domain is None:
            rows, labels = validate_data(self, X, y, dtype=np.float64)
            domain, given = np.full(len(rows), -1), np.ones(len(rows), dtype=bool)
        else:
            rows = validate_data(self, X, dtype=np.float64)
            domain = column_or_1d(sample_domain)
            given, labels = _given_labels(y)
            check_consistent_length(rows, given, domain)
            signed = domain.dtype.kind in "iuf" and (np.abs(domain) > 0).all()
            # Domains 1 and 2 would make the target a second source, and drop its unlabelled rows.
            if not signed or not (given.all() or (domain < 0).any()):
                raise ValueError("sample_domain must be above 0 on source rows, below on target.")
        check_labels(labels)
        codes = np.full(len(rows), UNLABELLED)
        self.classes_, codes[given] = np.unique(labels, return_inverse=True)
        source, target = given & (domain > 0), domain < 0
        return Domains(self.classes_, rows[source], codes[source], rows[target], codes[target])


def check_labels(labels: NDArray[Any]) -> None:
    """Refuse labels that are not classes."""
    if labels.dtype == object and any(label is None for label in labels):
        raise ValueError(
            "y has rows without a label. Leave them out, or fit a transfer estimator with"
            " sample_domain."
        )
    check_classification_targets(labels)


def _given_labels(y: ArrayLike) -> tuple[BoolArray, NDArray[Any]]:
    """Return which rows have a label, and those labels."""
    # As objects, so that -1 among names stays a number and None among numbers stays None.
    cells = column_or_1d(np.asarray(y, dtype=object))
    given = np.array([_is_label(cell) for cell in cells])
    if not given.any():
        raise ValueError("No row has a label. Label the source rows at least.")
    return given, np.array(cells[given].tolist())


def _is_label(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() not in ("", "-1")
    return isinstance(cell, int | float | np.number | np.bool_) and cell == cell != UNLABELLED


def one_hot(codes: IntArray, classes: int) -> FloatArray:
    """Return a row for each code with a 1 in its column, or all zeros for `UNLABELLED`."""
    return np.asarray(codes[:, None] == np.arange(classes), dtype=np.float64)
