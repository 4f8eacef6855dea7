"""A described pattern laid over pulses, for plots."""

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Description
from pdwkit.pulses import Pulses
from pdwkit.recognize.shapes import measure_shape
from pdwkit.recognize.study import study


def fitted(run: Pulses, description: Description) -> tuple[FloatArray, FloatArray]:
    """Return the interval before each pulse and its frequency, as the patterns have them.

    Both are NaN at a false pulse and for a random or unknown pattern; the interval is also NaN
    after a lost pulse. `run` is in time order.
    """
    pri_us, rf_mhz = np.full((2, len(run)), np.nan)
    if {description.pri_pattern, description.rf_pattern} <= {"jitter", "agile", "unknown"}:
        return pri_us, rf_mhz
    studied = study(run)
    if (alignment := studied.alignment) is None:
        return pri_us, rf_mhz
    real = np.searchsorted(run.toa_us, alignment.toa_us)
    pri = measure_shape(studied.pri, description.pri_pattern, alignment)
    if studied.pri and pri.fitted is not None:
        pri_us[real[studied.pri.series.link + 1]] = pri.fitted
    rf = measure_shape(studied.rf, description.rf_pattern, alignment)
    if studied.rf and rf.fitted is not None:
        rf_mhz[real[studied.rf.series.link]] = rf.fitted
    return pri_us, rf_mhz
