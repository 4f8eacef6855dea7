"""A hopper's channels, as opposed to the steps and the errors of a receiver."""

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.emitters import RfPattern
from pdwkit.recognize.levels import MAX_COUNT, Levels
from pdwkit.recognize.study import Fits
from pdwkit.timing.frames import MAX_LEVELS

# Noise throws one rounded frequency onto neighbouring steps, which span no more than this many.
_FLICKER_STEPS = 2.5
_NEXT_STEP = 1.5
# Values further apart than this are more likely channels typed in round numbers.
_COARSEST_STEP_MHZ = 2.5
_ORDERLY = 0.5
# Colliding pulses scatter a frequency over this many levels or more, each rare beside the true one.
_LEAST_SCATTERED_LEVELS, _RARE_SHARE = 4, 0.2


def hopper_checked(fits: Fits) -> RfPattern:
    """Return what a series that looks like hopping is."""
    # The search for levels stopped there, so there may be any number more.
    if len(fits.levels.centres) == MAX_COUNT:
        return "unknown" if _is_orderly(fits) else "agile"
    flickers = fits.step <= _COARSEST_STEP_MHZ and np.ptp(fits.bulk) < _FLICKER_STEPS * fits.step
    return "fixed" if flickers and not _is_orderly(fits) else "hopping"


def _is_orderly(fits: Fits) -> bool:
    """Say whether values are held or come in a cycle, which noise does not."""
    scaled = fits.scaled
    lags = range(1, min(MAX_LEVELS, len(scaled) // 2) + 1)
    return any(scaled[lag:] @ scaled[:-lag] > _ORDERLY * (len(scaled) - lag) for lag in lags)


def scattered(fits: Fits) -> BoolArray | None:
    """Return which values are errors, if most are on one level and the rest on many rare ones."""
    sizes = np.sort(fits.levels.sizes)
    if len(sizes) < _LEAST_SCATTERED_LEVELS or 2 * sizes[-1] <= len(fits.values):
        return None
    if sizes[-2] > _RARE_SHARE * sizes[-1]:
        return None
    return np.asarray(fits.levels.nearest(fits.scaled) != np.argmax(fits.levels.sizes))


def joined(found: Levels, step: float, unit_mhz: float = 1.0) -> Levels:
    """Join levels that are one channel on neighbouring steps. `step` is in the levels' unit."""
    centres = found.centres
    apart = np.diff(centres) > _NEXT_STEP * step
    if step * unit_mhz > _COARSEST_STEP_MHZ or apart.all() or not apart.any():
        return found
    firsts = np.flatnonzero(np.append(True, apart))
    spans: FloatArray = np.maximum.reduceat(centres, firsts) - centres[firsts]
    if spans.max() > _FLICKER_STEPS * step:
        return found
    sizes = np.add.reduceat(found.sizes, firsts)
    means = np.add.reduceat(centres * found.sizes, firsts) / sizes
    return Levels(means, sizes, max(found.noise, step / 2))
