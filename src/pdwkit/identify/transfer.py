"""The transfer estimator to use."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from pdwkit.arrays import FloatArray
from pdwkit.identify.domains import Classifier, Domains
from pdwkit.identify.feature_space import FeatureSpace
from pdwkit.identify.kernel_expert import KernelExpert
from pdwkit.identify.linear_expert import LinearExpert
from pdwkit.identify.shift_expert import FEW_FEATURES, ShiftExpert, rehearse

# With many features, a shift model that had to widen the classes by more than this has not
# explained the target.
_EXPLAINED_WIDENING = 2.0


class TransferClassifier(Classifier):
    """Finds how the target differs from the source, with any number of target labels or none.

    It fits a gain and an offset for each feature to all the target's rows, with free class
    shares, and lets a class move by itself where the rows or the labels demand it. That is also
    the guard against a source that misleads. With more than 12 features, linear classifiers on
    the labelled rows take over, unless there are no target labels and that fit is close. Where
    classes are far from Gaussian and the target has only moved whole, an SVM takes over.

    Args:
        random_state: Seeds the starts of the search.

    >>> X = [[0.0], [1.0], [9.0], [10.0], [6.0], [7.0], [15.0], [16.0]]
    >>> y = [*"aabb", *[None] * 4]
    >>> model = TransferClassifier().fit(X, y, sample_domain=[1] * 4 + [-1] * 4)
    >>> model.predict([[6.5], [15.5]]).tolist()
    ['a', 'b']
    """

    def __init__(self, *, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Learn from the source, the target's labels and the target's unlabelled rows."""
        domains = self._domains(X, y, sample_domain)
        if not len(domains.source):
            # The labelled rows stand in for a source, from which the rest hardly differ.
            rest = ~domains.labelled
            source, codes = domains.pooled()
            domains = replace(domains, source=source, source_codes=codes)
            if not rest.any():
                domains = replace(domains, target=source[:0], target_codes=codes[:0])
        rng = check_random_state(self.random_state)
        self._space = space = FeatureSpace.learn(
            domains.source, domains.source_codes, domains.target
        )
        scaled = replace(domains, source=space(domains.source), target=space(domains.target))

        self._kernel = KernelExpert.learn(domains, lambda: rehearse(scaled, rng), rng)
        if not self._kernel:
            self._expert = _expert(scaled, rng)
        return self

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return each target row's probability of each class."""
        rows = self._rows(X)
        if self._kernel:
            return self._kernel.probabilities(rows)
        return self._expert.probabilities(self._space(rows))


def _expert(domains: Domains, rng: np.random.RandomState) -> ShiftExpert | LinearExpert:
    if domains.source.shape[1] <= FEW_FEATURES or len(domains.classes) == 1:
        return ShiftExpert.learn(domains, rng)
    if len(domains.target) and not domains.labelled.any():
        shift = ShiftExpert.learn(domains, rng)
        if shift.widening <= _EXPLAINED_WIDENING:
            return shift
    return LinearExpert.learn(domains)
