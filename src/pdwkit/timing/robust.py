"""Order statistics of short arrays, where NumPy's own take longer to start than to run."""

import numpy as np

from pdwkit.arrays import FloatArray

# Standard deviations of a normal distribution for each unit of median absolute deviation.
SD_PER_MAD = 1.4826
# How far from a whole number of steps a value may be: rounding, and text with few decimals.
_STEP_SLACK = 0.05
_MOST_STEPS = 12
_VALUES_A_STEP = 3.5


def quantile(ordered: FloatArray, share: float) -> float:
    """Return the value that has about `share` of the sorted values below it."""
    return float(ordered[int(share * (len(ordered) - 1) + 0.5)])


def median(values: FloatArray) -> float:
    """Return the median of one or more values.

    >>> median(np.array([4.0, 1.0, 2.0, 100.0]))
    3.0
    """
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def robust_sd(errors: FloatArray) -> float:
    """Return the standard deviation of errors around zero, whatever the worst of them are."""
    return SD_PER_MAD * median(np.abs(errors))


def trimmed(values: FloatArray) -> FloatArray:
    """Return the values, sorted, without those that lie far outside the range of the rest."""
    ordered = np.sort(values)
    low, high = quantile(ordered, 0.05), quantile(ordered, 0.95)
    margin = 0.6 * (high - low)
    return ordered[(ordered >= low - margin) & (ordered <= high + margin)]


def step_of(values: FloatArray, resolution: float) -> float:
    """Return the step of the grid that values lie on, or 0. Less than `resolution` is no step.

    >>> step_of(np.array([32.0, 34.0, 34.0, 66.0]), resolution=1e-9)
    2.0
    """
    ordered = np.sort(values)
    gaps = ordered[1:] - ordered[:-1]
    distinct = np.count_nonzero(gaps > resolution / 1000)
    gaps = gaps[gaps > resolution]
    # Rounding repeats the same few values. Levels that lie on a grid have noise around them.
    if not len(gaps) or distinct > _VALUES_A_STEP * (len(gaps) + 1):
        return 0.0
    step = float(gaps.min())
    # The step is itself a little off, which many of them would add up.
    steps = gaps[gaps < _MOST_STEPS * step] / step
    return step if np.abs(steps - np.rint(steps)).max() < _STEP_SLACK else 0.0
