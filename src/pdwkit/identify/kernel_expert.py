"""An SVM on the source, for classes far from Gaussian in a target that has only moved whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.identify.domains import Domains, one_hot

_MOST_ROWS = 4000
_FEWEST_ROWS = 60
_PENALTY = 10.0
# Aligned target rows may lie this much further from the source's rows than its own do.
_FURTHER = 1.1
# Moving the target has to bring it this much closer, or it stays where it is.
_CLOSER = 1.03
# The source misleads if it names fewer of the target's labelled rows than this.
_AGREEMENT = 0.6
_ODDS_PER_VOTE = 3.0
_NEIGHBOURS = 3


@dataclass(frozen=True)
class KernelExpert:
    """The SVM, and the standardisation that lays target rows over the source's."""

    svm: Any
    scaler: Any
    classes: int

    @classmethod
    def learn(
        cls, domains: Domains, rival_error: Callable[[], float], rng: np.random.RandomState
    ) -> Self | None:
        """Return `None` unless the source covers the target, and an SVM clearly beats
        `rival_error` on held-out source rows."""
        chosen = rng.permutation(len(domains.source))[:_MOST_ROWS]
        codes, classes = domains.source_codes[chosen], len(domains.classes)
        half = len(chosen) // 2
        if len(chosen) < _FEWEST_ROWS or not 1 < len(np.unique(codes[:half])) == classes:
            return None
        scaler = StandardScaler().fit(domains.source)
        source = scaler.transform(domains.source[chosen])
        if len(domains.target):
            target = domains.target[rng.permutation(len(domains.target))[:_MOST_ROWS]]
            scaler = _alignment(source, target, scaler)
            if scaler is None:
                return None
        svm = SVC(C=_PENALTY).fit(source[:half], codes[:half])
        mistakes = rival_error() * (len(source) - half)
        if (svm.predict(source[half:]) != codes[half:]).sum() >= mistakes - 2 * np.sqrt(mistakes):
            return None
        if domains.labelled.any():
            rows = scaler.transform(domains.target[domains.labelled][:_MOST_ROWS])
            given: IntArray = domains.target_codes[domains.labelled][:_MOST_ROWS]
            if svm.score(rows, given) < _AGREEMENT:
                return None
            source, codes = np.vstack([source, rows]), np.concatenate([codes, given])
        return cls(svm.fit(source, codes), scaler, classes)

    def probabilities(self, rows: FloatArray) -> FloatArray:
        """Return each row's probability of each class."""
        votes = self.svm.decision_function(self.scaler.transform(rows))
        if votes.ndim == 1:
            votes = votes[:, None] * one_hot(np.array([1]), self.classes)
        return np.asarray(softmax(_ODDS_PER_VOTE * votes, axis=1))


def _alignment(source: FloatArray, target: FloatArray, unmoved: Any) -> Any:
    """Return the source's scaler or the target's own, whichever covers better, or `None`."""
    index = NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute").fit(source)
    usual = index.kneighbors()[0].mean()
    moved = StandardScaler().fit(target)
    still, shifted = (index.kneighbors(s.transform(target))[0].mean() for s in (unmoved, moved))
    if min(still, shifted) > _FURTHER * usual:
        return None
    return moved if _CLOSER * shifted < still else unmoved
