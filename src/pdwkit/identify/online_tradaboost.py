"""The second paper's combination of transfer and online learning."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from pdwkit.identify.online_svm import OnlineSVM
from pdwkit.identify.tradaboost import TrAdaBoostSVM

# Boosting has rejected a source row whose weight fell below this share of the heaviest one's.
_REJECTED_SHARE = 0.1


class OnlineTrAdaBoost(OnlineSVM):
    """TrAdaBoost once, to choose and weigh the source rows; then an `OnlineSVM` goes on from them.

    `partial_fit` takes further target rows, at the cost of one online update each.

    Args:
        n_estimators: The most rounds of boosting.
        C: The penalty for a target row inside the margin.
        gamma: The kernel's width on standardised features; "scale" is 1 / their number.
        budget: The most rows that are kept.
        random_state: Seeds the order in which the weighted rows reach the online learner.

    >>> X = [[0.0], [1.0], [9.0], [10.0], [3.0], [13.0]]
    >>> model = OnlineTrAdaBoost().fit(X, list("aabbab"), sample_domain=[1, 1, 1, 1, -1, -1])
    >>> model.partial_fit([[30.0]], ["c"]).predict([[2.0], [12.0], [29.0]]).tolist()
    ['a', 'b', 'c']
    """

    def __init__(
        self,
        n_estimators: int = 20,
        *,
        C: float = 10.0,
        gamma: float | str = "scale",
        budget: int = 2000,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(C=C, gamma=gamma, budget=budget, random_state=random_state)
        self.n_estimators = n_estimators

    def fit(self, X: ArrayLike, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Forget everything, then transfer from the source to the labelled target rows."""
        self._forget()
        domains = self._domains(X, y, sample_domain)
        rows, codes = domains.pooled()
        weights = np.ones(len(rows))
        source = np.arange(len(rows)) < len(domains.source)
        if source.any() and not source.all():
            booster = TrAdaBoostSVM(self.n_estimators, C=self.C, gamma=self.gamma)
            boosted = booster.fit(rows, codes, np.where(source, 1, -1)).weights_
            # Target rows count 1, now and later, so the source fades as they pile up.
            weights[source] = np.minimum(boosted[source] / np.median(boosted[~source]), 1.0)
            weights[source & (weights < _REJECTED_SHARE * weights[source].max())] = 0.0
        order = check_random_state(self.random_state).permutation(np.flatnonzero(weights))
        labels = domains.classes[codes]
        for i in order:
            self._learn(rows[i : i + 1], labels[i : i + 1], float(weights[i]), None)
        self._add_classes(domains.classes.tolist())
        return self
