"""A described pattern laid over pulses, for plots."""

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Description
from pdwkit.pulses import Pulses
from pdwkit.recognize.shapes import measure_shape
from pdwkit.recognize.study import Study


def fitted(run: Pulses, description: Description) -> tuple[FloatArray, FloatArray]:
    """Return the interval before each pulse and its frequency, as the patterns have them.

    Both are NaN at a false pulse and for a random or unknown pattern; the interval is also NaN
    after a lost pulse. `run` is in time order.
    """
    pri_us, rf_mhz = both = np.full((2, len(run)), np.nan)
    if {description.pri_pattern, description.rf_pattern} <= {"jitter", "agile", "unknown"}:
        return pri_us, rf_mhz
    patterns = description.pri_pattern, description.rf_pattern
    for (fits,), pattern, values in zip(Study.of([run]).fits(), patterns, both, strict=True):
        if fits and (shown := measure_shape(fits, pattern).fitted) is not None:
            values[run.toa_us.searchsorted(fits.toa_us)] = shown
    return pri_us, rf_mhz
