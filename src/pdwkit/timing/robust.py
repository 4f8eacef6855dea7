"""Order statistics of one short array, where NumPy's own take longer to start than to run."""

import numpy as np

from pdwkit.arrays import FloatArray

# Standard deviations of a normal distribution for each unit of median absolute deviation.
SD_PER_MAD = 1.4826


def quantile(ordered: FloatArray, share: float) -> float:
    """Return the value that has about `share` of the sorted values below it."""
    return ordered.item(int(share * (len(ordered) - 1) + 0.5))


def median(values: FloatArray) -> float:
    """Return the median of one or more values.

    >>> median(np.array([4.0, 1.0, 2.0, 100.0]))
    3.0
    """
    ordered = np.sort(values)
    return (ordered.item((len(ordered) - 1) // 2) + ordered.item(len(ordered) // 2)) / 2


def typical(values: FloatArray) -> float | None:
    """Return the median of the values that were measured, or None."""
    measured = values[np.isfinite(values)]
    return median(measured) if len(measured) else None


def robust_sd(errors: FloatArray) -> float:
    """Return the standard deviation of errors around zero, whatever the worst of them are."""
    return SD_PER_MAD * median(np.abs(errors))
