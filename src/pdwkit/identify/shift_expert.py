"""The shift model as a classifier: from classes to components, and back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.identify.domains import UNLABELLED, Domains, one_hot
from pdwkit.identify.feature_space import discriminant, residuals, shrunk_covariance, spread_within
from pdwkit.identify.shift_model import Mixtures, Problem
from pdwkit.identify.shift_search import clusters, group_means, search

FEW_FEATURES = 12
"""With more features than this, the model works along the axes that separate the classes."""

_MOST_AXES = 24
# A class may be split into so many components, each of some rows, while they stay few in all.
_SPLITS = (2, 4, 8)
_COMPONENT_ROWS = 8
_MOST_COMPONENTS = 48
# Rows that suffice to find the fit, and to finish it.
_SEARCH_ROWS = 1500
_FINISH_ROWS = 30_000
_FINISH_STEPS = 20
_REHEARSAL_ROWS = 800


@dataclass(frozen=True)
class ShiftExpert:
    """The fitted mixture, with the axes that it works along and each component's class."""

    axes: FloatArray
    mixture: Mixtures
    membership: FloatArray
    widening: float
    """The target's variance within a component over the source's, as a mean over the axes."""

    @classmethod
    def learn(cls, domains: Domains, rng: np.random.RandomState) -> Self:
        """Fit the target's rows, starting from the source's classes."""
        groups, owners = _components(domains.source, domains.source_codes, rng)
        centres = group_means(domains.source, groups)
        strangers = np.setdiff1d(np.arange(len(domains.classes)), owners)
        own = [domains.target[domains.target_codes == code].mean(axis=0) for code in strangers]
        centres, owners = np.vstack([centres, *own]), np.concatenate([owners, strangers])
        axes = _axes(domains.source, groups, centres)
        whole = Problem(
            centres=centres @ axes,
            covariance=shrunk_covariance(residuals(domains.source @ axes, groups)),
            in_source=np.arange(len(owners)) < len(owners) - len(strangers),
            rows=domains.target @ axes,
            allowed=~domains.labelled | (domains.target_codes == owners[:, None]),
        )
        if len(domains.target):
            # Labelled rows come first, but leave at least half of the places to the rest.
            order = rng.permutation(len(domains.target))
            first = order[domains.labelled[order]][: _SEARCH_ROWS // 2]
            order = np.concatenate([first, order[~np.isin(order, first)]])
            few, many = (
                replace(whole, rows=whole.rows[part], allowed=whole.allowed[:, part])
                for part in (order[:_SEARCH_ROWS], order[:_FINISH_ROWS])
            )
            mixture = many.improve(search(few, rng), _FINISH_STEPS)
        else:
            unmoved = np.zeros((1, axes.shape[1]))
            mixture = whole.start(unmoved + 1, unmoved, blur=1.0)
            mixture.counts[0] = np.bincount(groups)
        change = np.linalg.slogdet(np.linalg.solve(whole.covariance, mixture.covariance[0]))[1]
        membership = one_hot(owners, len(domains.classes))
        return cls(axes, mixture, membership, float(np.exp(change / axes.shape[1])))

    def probabilities(self, rows: FloatArray) -> FloatArray:
        """Return each row's probability of each class."""
        odds = self.mixture.log_odds(rows @ self.axes)[0].T
        return np.asarray(softmax(odds, axis=1) @ self.membership)


def rehearse(domains: Domains, rng: np.random.RandomState) -> float:
    """Return the model's error rate when part of the source plays the unlabelled target."""
    some = rng.permutation(len(domains.source))[:_REHEARSAL_ROWS]
    rows, codes = domains.source[some], domains.source_codes[some]
    blind = replace(domains, target=rows, target_codes=np.full(len(rows), UNLABELLED))
    expert = ShiftExpert.learn(blind, rng)
    if len(expert.membership) > _SPLITS[0] * len(domains.classes):
        return 1.0  # the pieces of curved classes fit in so many ways that a success is luck
    return float(np.mean(expert.probabilities(rows).argmax(axis=1) != codes))


def _components(
    rows: FloatArray, codes: IntArray, rng: np.random.RandomState
) -> tuple[IntArray, IntArray]:
    """Return each row's component and each component's class.

    Classes are split only if that clearly classifies held-out source rows better.
    """
    held = rng.permutation(len(rows)) % 3 == 2

    def mistakes(pieces: int) -> int:
        groups, owners = _split(rows[~held], codes[~held], pieces, rng)
        covariance = shrunk_covariance(residuals(rows[~held], groups))
        weights, intercepts = discriminant(group_means(rows[~held], groups), covariance)
        odds = rows[held] @ weights + intercepts + np.log(np.bincount(groups))
        return int((owners[odds.argmax(axis=1)] != codes[held]).sum())

    best, fewest = 1, mistakes(1)
    for pieces in _SPLITS:
        if not fewest or pieces * len(np.unique(codes)) > _MOST_COMPONENTS:
            break
        if (made := mistakes(pieces)) < fewest - 2 * np.sqrt(fewest):
            best, fewest = pieces, made
    return _split(rows, codes, best, rng)


def _split(
    rows: FloatArray, codes: IntArray, pieces: int, rng: np.random.RandomState
) -> tuple[IntArray, IntArray]:
    groups = np.empty(len(rows), dtype=np.int64)
    owners: list[int] = []
    for code in np.unique(codes):
        own = codes == code
        count = min(pieces, own.sum() // _COMPONENT_ROWS)
        found = clusters(rows[own], count, rng) if count > 1 else np.zeros(1, dtype=np.int64)
        groups[own] = len(owners) + found
        owners += [code] * (found.max() + 1)
    return groups, np.array(owners)


def _axes(rows: FloatArray, groups: IntArray, centres: FloatArray) -> FloatArray:
    """Return the axes as columns, scaled to the spread within a component."""
    axes = np.eye(rows.shape[1])
    if rows.shape[1] > FEW_FEATURES:
        whiten = np.linalg.inv(np.linalg.cholesky(shrunk_covariance(residuals(rows, groups)))).T
        directions = np.linalg.svd((centres - centres.mean(axis=0)) @ whiten, full_matrices=False)[
            2
        ]
        axes = whiten @ directions[: np.clip(len(centres) - 1, 1, _MOST_AXES)].T
    return axes / spread_within(rows @ axes, groups)
