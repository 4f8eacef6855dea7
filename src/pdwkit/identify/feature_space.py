"""The space in which `TransferClassifier` works, learnt from labelled rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.identify.shift_search import group_means

# asinh turns from linear to logarithmic at this share of a feature's typical size.
_KNEE_SHARE = 0.1
# The logarithm has to make the classes this much likelier, in nats a row, and so many in all.
_LOG_GAIN = 0.02
_LOG_GAIN_IN_ALL = 5.0
_STRAY_SHARE = 0.02
# No class is taken to be tighter than this share of a feature's whole spread.
_TIGHTEST = 1e-3
_SHRINKAGES = np.array([0.005, 0.02, 0.06, 0.15, 0.3, 0.5, 0.75, 1.0])


@dataclass(frozen=True)
class FeatureSpace:
    """Puts features whose noise grows with their size on a log scale, then standardises."""

    logarithmic: BoolArray
    knee: FloatArray
    mean: FloatArray
    scale: FloatArray

    @classmethod
    def learn(cls, rows: FloatArray, codes: IntArray, target: FloatArray) -> Self:
        """Choose, for each feature, the scale on which its classes are most nearly Gaussian."""
        size = np.median(np.abs(rows), axis=0)
        knee = _KNEE_SHARE * np.where(size > 0, size, np.abs(rows).mean(axis=0) + 1e-300)
        bent = np.arcsinh(rows / knee)
        stretch = -np.log(np.hypot(rows, knee)).mean(axis=0)
        gain = np.log(spread_within(rows, codes) / spread_within(bent, codes)) + stretch
        logarithmic = (gain > max(_LOG_GAIN, _LOG_GAIN_IN_ALL / len(rows))) & (size > 0)
        logarithmic &= np.ptp(rows, axis=0) > 0
        # A feature that has changed sign in the target was shifted, not scaled.
        strays = np.sign(target) == -np.sign(np.median(rows, axis=0))
        one_sign = rows.min(axis=0) * rows.max(axis=0) >= 0
        logarithmic &= ~one_sign | (strays.sum(axis=0) <= _STRAY_SHARE * len(target))
        rows = np.where(logarithmic, bent, rows)
        return cls(logarithmic, knee, rows.mean(axis=0), spread_within(rows, codes))

    def __call__(self, rows: FloatArray) -> FloatArray:
        bent = rows.copy()
        bent[:, self.logarithmic] = np.arcsinh(
            rows[:, self.logarithmic] / self.knee[self.logarithmic]
        )
        return (bent - self.mean) / self.scale


def residuals(rows: FloatArray, groups: IntArray) -> FloatArray:
    """Return each row less the mean of its group."""
    groups = np.unique(groups, return_inverse=True)[1]
    return rows - group_means(rows, groups)[groups]


def shrinkage(errors: FloatArray) -> float:
    """Return how far to draw the covariance of centred rows towards a sphere.

    It is the share under which half of the rows make the other half likeliest.
    """
    learnt, held = errors[::2], errors[1::2]
    if not (learnt.any() and held.any()):
        return 1.0
    variances, axes = np.linalg.eigh(learnt.T @ learnt / len(learnt))
    shrunk = (1 - _SHRINKAGES[:, None]) * variances + _SHRINKAGES[:, None] * variances.mean()
    losses = (np.log(shrunk) + ((held @ axes) ** 2).mean(axis=0) / shrunk).sum(axis=1)
    return float(_SHRINKAGES[losses.argmin()])


def shrunk_covariance(errors: FloatArray, share: float | None = None) -> FloatArray:
    """Return the covariance of centred rows, drawn towards a sphere by `share` or as need be."""
    share = shrinkage(errors) if share is None else share
    covariance = errors.T @ errors / len(errors)
    sphere = np.eye(len(covariance)) * max(np.trace(covariance) / len(covariance), _TIGHTEST**2)
    return np.asarray((1 - share) * covariance + share * sphere)


def discriminant(means: FloatArray, covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weights and the intercepts of Gaussian classes with one covariance."""
    weights = np.asarray(np.linalg.solve(covariance, means.T), dtype=np.float64)
    return weights, -(means.T * weights).sum(axis=0) / 2


def spread_within(rows: FloatArray, codes: IntArray) -> FloatArray:
    """Return each feature's standard deviation within a class, or overall if that is unknown."""
    whole, freedom = rows.std(axis=0), len(rows) - len(np.unique(codes))
    within = np.sqrt((residuals(rows, codes) ** 2).sum(axis=0) / freedom) if freedom else whole
    return np.where(np.ptp(rows, axis=0) > 0, np.maximum(within, _TIGHTEST * whole), 1.0)
