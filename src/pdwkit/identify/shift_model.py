"""A Gaussian mixture for the target, whose centres are the source's after a change of receiver.

In each feature, a centre is gain × its source centre + offset, plus a move of its own that is
mostly nil, sometimes small and now and then large (a retuned mode). The shares are free, so a
class may be absent. Features are in units of the source's spread within a class.

Every array has a leading axis of trials, because many starts are run side by side.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from pdwkit.arrays import BoolArray, FloatArray, IntArray

# A centre's own move is nil, small or large. The first two as standard deviations; and how often
# each is expected, as counts that the data then adds to.
_SMALL_MOVES = (0.08, 0.7)
_MOVE_COUNTS = np.array([16.0, 2.0, 2.0])
# A receiver leaves a feature alone, or changes it: standard deviations of the gain, and of the
# offset (the second as a multiple of the feature's whole spread).
_GAIN_SPREADS = np.array([0.03, 0.25])
_OFFSET_SPREADS = (0.3, 1.5)
# The source's covariance counts as so many target rows for each feature.
_COVARIANCE_ROWS = 4.0
# The Dirichlet prior of the shares: below 1, so that an absent class is no surprise.
_SHARE_PRIOR = 0.3
_TINY = 1e-9


class Mixtures(NamedTuple):
    """The parameters of several trials."""

    centres: FloatArray  # trial, component, feature
    covariance: FloatArray  # trial, feature, feature
    counts: FloatArray  # trial, component
    gain: FloatArray  # trial, feature
    offset: FloatArray  # trial, feature
    move_shares: FloatArray  # trial, kind of move
    evidence: FloatArray  # trial: the log of the marginal likelihood, nearly

    def take(self, trials: IntArray) -> Mixtures:
        """Copy the given trials."""
        return Mixtures(*(field[trials] for field in self))

    def best(self, count: int) -> Mixtures:
        """Keep the trials with the most evidence, best first."""
        return self.take(np.argsort(-self.evidence, kind="stable")[:count])

    def log_odds(self, rows: FloatArray) -> FloatArray:
        """Return each (trial, component, row)'s log-probability, but for a term of the row's."""
        pulls = np.linalg.solve(self.covariance, self.centres.mT).mT
        shares = self.counts + _SHARE_PRIOR / 10
        levels = np.log(shares / shares.sum(axis=1, keepdims=True))
        levels -= (pulls * self.centres).sum(axis=2) / 2
        return np.asarray(pulls @ rows.T + levels[..., None])


def joined(parts: list[Mixtures]) -> Mixtures:
    """Put trials side by side."""
    return Mixtures(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Problem:
    """The source's components and the target's rows."""

    centres: FloatArray
    covariance: FloatArray
    in_source: BoolArray
    """False for a component that only the target's labels know."""
    rows: FloatArray
    allowed: BoolArray
    """For each component and row: whether the row's label, if it has one, permits it."""

    @property
    def spread(self) -> FloatArray:
        """Each feature's standard deviation over all classes."""
        return np.asarray(np.sqrt(self.centres[self.in_source].var(axis=0) + 1))

    def start(self, gain: FloatArray, offset: FloatArray, blur: float) -> Mixtures:
        """Return a trial for each row of gains and offsets, its covariance widened by `blur`."""
        trials, components = len(offset), len(self.centres)
        return Mixtures(
            centres=self.expected(gain, offset),
            covariance=np.tile(blur * self.covariance, (trials, 1, 1)),
            counts=np.full((trials, components), len(self.rows) / components),
            gain=gain,
            offset=offset,
            move_shares=np.tile(_MOVE_COUNTS / _MOVE_COUNTS.sum(), (trials, 1)),
            evidence=np.zeros(trials),
        )

    def expected(self, gain: FloatArray, offset: FloatArray) -> FloatArray:
        """Return the centres as the receiver alone would leave them."""
        moved = gain[:, None] * self.centres + offset[:, None]
        return np.where(self.in_source[:, None], moved, self.centres)

    def move_densities(
        self, moves: FloatArray, doubt: FloatArray, shares: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return, for each kind of move (first axis), its share of the density and its variance.

        `moves` is (trial, component, feature), and is known to within the variance `doubt`.
        """
        spread = self.spread
        sizes = np.stack([*(np.full_like(spread, size) for size in _SMALL_MOVES), 1.5 * spread])
        variances = sizes[:, None, None] ** 2 + doubt
        weights = shares.T[..., None] * np.where(self.in_source, 1.0, [[[0.0]], [[0.0]], [[1.0]]])
        densities = weights[..., None] * np.exp(-(moves**2) / (2 * variances)) / np.sqrt(variances)
        densities[-1] += 1e-300
        return densities, variances

    def improve(self, trials: Mixtures, steps: int, *, rigid: bool = False) -> Mixtures:
        """Run steps of EM. While `rigid`, centres move together and not each by itself."""
        scatter = self.rows.T @ self.rows
        barred = np.where(self.allowed, 0.0, -np.inf)
        for _ in range(steps):
            trials = self._step(trials, scatter, barred, rigid)
        return trials

    def _step(
        self, old: Mixtures, scatter: FloatArray, barred: FloatArray, rigid: bool
    ) -> Mixtures:
        size, features = self.rows.shape
        odds = old.log_odds(self.rows)
        odds += barred
        peak = odds.max(axis=1, keepdims=True)
        odds -= peak
        belonging = np.exp(np.maximum(odds, -60.0, dtype=np.float32))
        total = belonging.sum(axis=1, keepdims=True)
        belonging /= total
        counts = belonging.sum(axis=2, dtype=np.float64) + _TINY
        means = (belonging @ self.rows + _TINY * old.centres) / counts[..., None]
        doubt = np.diagonal(old.covariance, axis1=1, axis2=2)[:, None] / counts[..., None]

        expected = self.expected(old.gain, old.offset)
        densities, variances = self.move_densities(means - expected, doubt, old.move_shares)
        density = densities.sum(axis=0)
        kinds = densities / density
        weights = (kinds / variances).sum(axis=0)
        pull = counts[..., None] * np.ones(features) if rigid else weights
        gain, offset, shift_evidence = self._line(old, means, pull * self.in_source[:, None])
        expected = self.expected(gain, offset)
        centres = expected if rigid else _drawn(means, expected, old.covariance, counts, weights)

        prior_rows = _COVARIANCE_ROWS * features
        inverse = np.linalg.inv(old.covariance)
        spent = scatter + prior_rows * self.covariance
        evidence = (peak + np.log(total)).sum(axis=(1, 2)) - (inverse * spent).sum(axis=(1, 2)) / 2
        evidence -= (size + prior_rows) * np.linalg.slogdet(old.covariance)[1] / 2
        # Integrating out the centres and the shares makes each component pay for its freedom.
        off = means - old.centres
        freedom = np.log(density) + (np.log(doubt) + counts[..., None] * (off @ inverse) * off) / 2
        evidence += freedom.sum(axis=(1, 2)) + shift_evidence
        evidence += (gammaln(counts + _SHARE_PRIOR) - counts * np.log(counts / size)).sum(axis=1)
        evidence += np.log(old.move_shares) @ _MOVE_COUNTS

        between = (counts[..., None] * means).mT @ means
        missed = (counts[..., None] * (means - centres)).mT @ (means - centres)
        telling = np.minimum(counts, 1.0) * self.in_source
        move_counts = _MOVE_COUNTS + (kinds.sum(axis=3) * telling).sum(axis=2).T
        return Mixtures(
            centres=centres,
            covariance=(spent - between + missed) / (size + prior_rows),
            counts=counts,
            gain=gain,
            offset=offset,
            move_shares=old.move_shares if rigid else move_counts / move_counts.sum(1)[:, None],
            evidence=evidence,
        )

    def _line(
        self, old: Mixtures, means: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Regress the means on the source's centres, feature by feature; add the evidence."""
        near, far = _OFFSET_SPREADS
        offset_spreads = np.stack([np.full_like(self.spread, near), far * self.spread])
        gain_prior, gain_hold = _two_widths(old.gain - 1, _GAIN_SPREADS[:, None])
        offset_prior, offset_hold = _two_widths(old.offset, offset_spreads)
        x, y = self.centres, means - self.centres
        xx = (weights * x * x).sum(axis=1) + gain_hold
        x1 = (weights * x).sum(axis=1)
        ones = weights.sum(axis=1) + offset_hold
        xy, y1 = (weights * x * y).sum(axis=1), (weights * y).sum(axis=1)
        determinant = xx * ones - x1 * x1
        gain = 1 + (ones * xy - x1 * y1) / determinant
        offset = (xx * y1 - x1 * xy) / determinant
        return gain, offset, (gain_prior + offset_prior - np.log(determinant) / 2).sum(axis=1)


def _drawn(
    means: FloatArray,
    expected: FloatArray,
    covariance: FloatArray,
    counts: FloatArray,
    weights: FloatArray,
) -> FloatArray:
    """Draw the rows' means towards the expected centres, as far as their doubt allows.

    `weights` is the precision of their difference in each feature. Where features are correlated,
    a mean is far surer across the cloud than along it; drawn feature by feature it would leave the
    cloud, and a wrong name that sets it free would win.
    """
    doubt = covariance[:, None] / counts[..., None, None]
    total = np.where(np.eye(means.shape[2], dtype=bool), 1 / weights[..., None], doubt)
    return np.asarray(
        means - (doubt @ np.linalg.solve(total, (means - expected)[..., None]))[..., 0]
    )


def _two_widths(values: FloatArray, spreads: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log-density under an even mix of two centred Gaussians, and the mean precision."""
    spreads = spreads[:, None]
    logs = -((values / spreads) ** 2) / 2 - np.log(spreads)
    total = np.logaddexp(*logs)
    return total, (np.exp(logs - total) / spreads**2).sum(axis=0)
