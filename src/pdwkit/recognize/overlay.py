"""A described pattern laid over pulses, for plots."""

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Description
from pdwkit.pulses import Pulses


def fitted(run: Pulses, description: Description) -> tuple[FloatArray, FloatArray]:
    """Return the interval before each pulse and its frequency, as the pattern has them, or NaN."""
    stable = description.pri_us if description.pri_pattern == "stable" else None
    fixed = description.rf_mhz if description.rf_pattern == "fixed" else None
    return np.full(len(run), stable or np.nan), np.full(len(run), fixed or np.nan)
