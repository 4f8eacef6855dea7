"""The second paper's Algorithm 2."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_scalar

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.identify.domains import Classifier, Domains, one_hot
from pdwkit.identify.feature_space import discriminant

# All the source's rows of a class count as this many target rows: enough to hold a class that
# no target row claims, too few to hold back one that many do.
_SOURCE_ROWS = 2.0
# Added to the covariance of the standardised features, so that it can be inverted.
_RIDGE = 1e-3
_SETTLED = 1e-4


class EMTransfer(Classifier):
    """Gaussian classes learnt on the source, then moved by EM to the target rows that they trust.

    The classes share one covariance. EM runs from the source as it is, and from the source moved
    to the target's mean and spread; the likelier result is kept. Target labels are not needed.

    Args:
        n_iter: The most rounds of EM.
        confidence: A target row is trusted, and so learnt from, if its class is this probable.
        random_state: Unused: nothing is drawn at random.

    Attributes:
        trusted_: For each target row given to `fit`, whether the last round trusted it.

    >>> X = [[0.0], [1.0], [9.0], [10.0], [6.0], [7.0], [15.0], [16.0]]
    >>> model = EMTransfer().fit(X, [*"aabb", *[None] * 4], sample_domain=[1] * 4 + [-1] * 4)
    >>> model.predict([[6.5], [15.5]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self, n_iter: int = 50, *, confidence: float = 0.8, random_state: int | None = None
    ) -> None:
        self.n_iter = n_iter
        self.confidence = confidence
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Learn from the source and the target rows. A target row with a label keeps it."""
        check_scalar(self.n_iter, "n_iter", Integral, min_val=1)
        check_scalar(self.confidence, "confidence", Real, min_val=0, max_val=1)
        domains = self._domains(X, y, sample_domain)
        self.scaler_ = StandardScaler().fit(np.vstack([domains.source, domains.target]))
        source, target = (
            (rows - self.scaler_.mean_) / self.scaler_.scale_
            for rows in (domains.source, domains.target)
        )
        starts = [source]
        if len(source) > 1 and len(target) > 1:
            starts.append(StandardScaler().fit_transform(source) * target.std(0) + target.mean(0))
        fits = [self._run(start, target, domains) for start in starts]
        _, self.coef_, self.intercept_, self.trusted_ = max(fits, key=lambda fit: fit[0])
        return self

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return each class's posterior probability."""
        rows = (self._rows(X) - self.scaler_.mean_) / self.scaler_.scale_
        return np.asarray(softmax(rows @ self.coef_ + self.intercept_, axis=1))

    def _run(
        self, source: FloatArray, target: FloatArray, domains: Domains
    ) -> tuple[float, FloatArray, FloatArray, BoolArray]:
        classes, features = len(self.classes_), source.shape[1]
        rows = np.vstack([source, target])
        anchors = one_hot(domains.source_codes, classes)
        anchors *= _SOURCE_ROWS / np.maximum(anchors.sum(axis=0), 1)
        given = learnt = one_hot(domains.target_codes, classes)
        for _ in range(self.n_iter + 1):
            weights = np.vstack([anchors, learnt])
            counts = weights.sum(axis=0)
            means = weights.T @ rows / counts[:, None]
            scatter = (rows.T * weights.sum(axis=1)) @ rows - (means.T * counts) @ means
            covariance = scatter / counts.sum() + _RIDGE * np.eye(features)
            coef, intercept = discriminant(means, covariance)
            intercept += np.log(counts / counts.sum())
            odds = target @ coef + intercept
            total = logsumexp(odds, axis=1, keepdims=True)
            posterior = np.where(domains.labelled[:, None], given, np.exp(odds - total))
            trusted = posterior.max(axis=1) >= self.confidence
            before, learnt = learnt, posterior * trusted[:, None]
            if np.abs(learnt - before).max(initial=0) < _SETTLED:
                break
        distances = np.trace(np.linalg.solve(covariance, target.T @ target))
        likelihood = total.sum() - (distances + len(target) * np.linalg.slogdet(covariance)[1]) / 2
        return float(likelihood), coef, intercept, trusted
