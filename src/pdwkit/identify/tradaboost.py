"""The second paper's Algorithm 1, with its misprints put right."""

import math
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import check_scalar

from pdwkit.arrays import FloatArray
from pdwkit.identify.domains import Classifier, one_hot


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
            model = self._svm().fit(rows, codes, sample_weight=weights)
            if not (sources and targets and classes > 1):
                rounds.append((model, 1.0))
                break
            wrong = model.predict(rows) != codes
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
            shares += vote * one_hot(model.predict(rows), len(self.classes_))
        return shares

    def _svm(self) -> Any:
        if len(self.classes_) == 1:
            return DummyClassifier()
        return SVC(C=self.C, gamma=self.gamma, random_state=self.random_state)
