"""The second paper's Algorithm 1, with its misprints put right."""

import math
from itertools import combinations
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import check_scalar, gen_batches

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.identify.domains import Classifier, one_hot

# Kernel values at a time, which fit the processor's cache.
_KERNEL_CELLS = 100_000
# Below this a kernel value counts for nothing, and single floats turn slow.
_LEAST_EXPONENT = -60.0


class TrAdaBoostSVM(Classifier):
    """Boosted RBF SVMs that shed the source rows which mislead on the labelled target rows.

    Args:
        n_estimators: The most rounds. The last half of them vote.
        C: The SVMs' penalty, for a row of average weight.
        gamma: The kernel's width on standardised features, as in scikit-learn's `SVC`.
        random_state: Passed to the SVMs. The result does not depend on it.

    Attributes:
        estimators_: The SVMs that vote, and `estimator_weights_` their shares of the vote.
        errors_: Each round's weighted error on the labelled target rows.
        weights_: The last round's weight of each labelled row, the source's first; mean 1.

    >>> X = [[0.0], [1.0], [9.0], [10.0], [3.0], [13.0]]
    >>> model = TrAdaBoostSVM().fit(X, list("aabbab"), sample_domain=[1, 1, 1, 1, -1, -1])
    >>> model.predict([[4.0], [12.0]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        n_estimators: int = 20,
        *,
        C: float = 10.0,
        gamma: float | str = "scale",
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.C = C
        self.gamma = gamma
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Learn from the labelled rows. With labels in one domain only, this is one SVM."""
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        domains = self._domains(X, y, sample_domain)
        rows, codes = domains.pooled()
        self.scaler_ = StandardScaler().fit(rows)
        rows = self.scaler_.transform(rows)
        target = np.arange(len(rows)) >= len(domains.source)
        sources, targets, classes = len(domains.source), int(target.sum()), len(self.classes_)
        weights = 1 / np.where(target, targets, sources)

        rounds: list[tuple[Any, float]] = []
        self.errors_: list[float] = []
        for _ in range(self.n_estimators):
            # Weights that summed to 1 would divide C by the number of rows.
            self.weights_ = weights = weights / weights.mean()
            model = self._svm(rows).fit(rows, codes, sample_weight=weights)
            if not (sources and targets and classes > 1):
                rounds.append((model, 1.0))
                break
            wrong = svm_predictions(model, rows) != codes
            error = float(np.average(wrong[target], weights=weights[target]))
            self.errors_.append(error)
            # No error on n rows is taken as half a row's, which keeps the vote finite.
            error = max(error, 0.5 / (targets + 1))
            # A round no better than chance has no vote and raises no weight.
            boost = max((classes - 1) * (1 - error) / error, 1.0)
            rounds.append((model, math.log(boost)))
            if not wrong.any():
                rounds = rounds[-1:]  # every later round would be this one again
                break
            beta = 1 / (1 + math.sqrt(2 * math.log(sources) / self.n_estimators))
            weights = weights * np.where(wrong, np.where(target, boost, beta), 1.0)

        voters = rounds[len(rounds) // 2 :]
        votes = np.array([vote for _, vote in voters])
        votes = votes if votes.any() else np.ones(len(voters))
        self.estimators_ = [model for model, _ in voters]
        self.estimator_weights_ = votes / votes.sum()
        return self

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return each class's share of the vote."""
        rows = self._rows(X)
        rows = self.scaler_.transform(rows)
        shares = np.zeros((len(rows), len(self.classes_)))
        for model, vote in zip(self.estimators_, self.estimator_weights_, strict=True):
            shares += vote * one_hot(svm_predictions(model, rows), len(self.classes_))
        return shares

    def _svm(self, rows: FloatArray) -> Any:
        if len(self.classes_) == 1:
            return DummyClassifier()
        named = {"scale": 1 / (rows.shape[1] * (rows.var() or 1)), "auto": 1 / rows.shape[1]}
        gamma = named.get(str(self.gamma), self.gamma)
        return SVC(C=self.C, gamma=gamma, random_state=self.random_state)


def svm_predictions(svm: Any, rows: FloatArray) -> IntArray:
    """Do an RBF SVM's `predict` by matrix products, several times as fast as its own loop."""
    if not isinstance(svm, SVC):
        return np.asarray(svm.predict(rows))
    vectors, classes = svm.support_vectors_, len(svm.classes_)
    # One product of these gives minus gamma times each squared distance.
    left = np.column_stack([rows, (rows**2).sum(axis=1), np.ones(len(rows))])
    right = svm.gamma * np.vstack(
        [2 * vectors.T, -np.ones(len(vectors)), -(vectors**2).sum(axis=1)]
    )
    ends = np.cumsum([0, *svm.n_support_])
    weights = svm.dual_coef_.T.astype(np.float32)
    sums = np.empty((classes, len(rows), classes - 1))
    for part in gen_batches(len(rows), _KERNEL_CELLS // len(vectors) + 1):
        kernel = np.exp(np.maximum(left[part] @ right, _LEAST_EXPONENT, dtype=np.float32))
        for code, own in enumerate(map(slice, ends, ends[1:], strict=False)):
            sums[code, part] = kernel[:, own] @ weights[own]
    votes = np.zeros((classes, len(rows)), np.int64)
    for (one, other), intercept in zip(
        combinations(range(classes), 2), svm.intercept_, strict=True
    ):
        decision = sums[one, :, other - 1] + sums[other, :, one] + intercept
        # With two classes, scikit-learn turns the signs round.
        wins = decision < 0 if classes == 2 else decision > 0
        votes[one] += wins
        votes[other] += ~wins
    return np.asarray(svm.classes_[votes.argmax(axis=0)])
