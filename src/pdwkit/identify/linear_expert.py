"""Linear classifiers on both domains' labels: the safe choice when features are many."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pdwkit.arrays import FloatArray
from pdwkit.identify.domains import Domains, one_hot
from pdwkit.identify.feature_space import discriminant, residuals, shrinkage, shrunk_covariance

_Line = tuple[FloatArray, FloatArray]


@dataclass(frozen=True)
class LinearExpert:
    """Discriminant analysis and logistic regression, each with and without the target's shift."""

    lines: list[_Line]

    @classmethod
    def learn(cls, domains: Domains) -> Self:
        """Learn from the labels, then again with the source moved to where the target lies."""
        share = shrinkage(residuals(domains.source, domains.source_codes))
        if not len(domains.target):
            return cls(_lines(domains, share))
        unmoved = cls(_lines(_without_misleading(domains, share), share))
        given = one_hot(domains.target_codes, len(domains.classes))
        guessed = np.where(domains.labelled[:, None], given, unmoved.probabilities(domains.target))
        # Each row is set against its own class, so that unequal shares do not pass for a shift.
        shift = (domains.target - guessed @ _source_means(domains)).mean(axis=0)
        moved = replace(domains, source=domains.source + shift)
        return cls(unmoved.lines + _lines(_without_misleading(moved, share), share))

    def probabilities(self, rows: FloatArray) -> FloatArray:
        """Return each row's probability of each class."""
        each = [softmax(rows @ weights + intercepts, axis=1) for weights, intercepts in self.lines]
        return np.asarray(np.mean(each, axis=0))


def _source_means(domains: Domains) -> FloatArray:
    """Return each class's mean in the source, or in the target if the source lacks it."""
    rows, codes = domains.pooled()
    counted = (np.arange(len(rows)) < len(domains.source)) | ~np.isin(codes, domains.source_codes)
    members = one_hot(codes[counted], len(domains.classes))
    return np.asarray(members.T @ rows[counted] / members.sum(axis=0)[:, None])


def _without_misleading(domains: Domains, share: float) -> Domains:
    """Move a source class onto its labelled target rows if it recognises none of them."""
    rows, codes = domains.target[domains.labelled], domains.target_codes[domains.labelled]
    if not len(rows):
        return domains
    means = _source_means(domains)
    covariance = shrunk_covariance(residuals(domains.source, domains.source_codes), share)
    weights, intercepts = discriminant(means, covariance)
    recognised = codes[(rows @ weights + intercepts).argmax(axis=1) == codes]
    source = domains.source.copy()
    for code in np.setdiff1d(codes, recognised):
        source[domains.source_codes == code] += rows[codes == code].mean(axis=0) - means[code]
    return replace(domains, source=source)


def _lines(domains: Domains, share: float) -> list[_Line]:
    rows, codes = domains.pooled()
    sources = len(domains.source)
    # The target's few labels together weigh as much as the whole source.
    weights = np.ones(len(rows))
    weights[sources:] = max(1.0, sources / max(len(rows) - sources, 1))
    members = one_hot(codes, len(domains.classes)) * weights[:, None]
    means = members.T @ rows / members.sum(axis=0)[:, None]
    errors = (rows - means[codes]) * np.sqrt(weights / weights.mean())[:, None]

    centre, scale = rows.mean(axis=0), np.maximum(rows.std(axis=0), 1.0)
    with warnings.catch_warnings():
        # Stopping early only regularises a little more.
        warnings.simplefilter("ignore", ConvergenceWarning)
        logistic = LogisticRegression().fit((rows - centre) / scale, codes, weights)
    slopes = (logistic.coef_ / scale).T
    intercepts = logistic.intercept_ - centre @ slopes
    if len(domains.classes) == 2:
        slopes, intercepts = slopes * [0, 1], intercepts * [0, 1]
    return [discriminant(means, shrunk_covariance(errors, share)), (slopes, intercepts)]
