"""The best reading of a train's arrival times."""

import math

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.timing.alignment import Alignment
from pdwkit.timing.chain import FEW_FLAWS, align_chain
from pdwkit.timing.frames import MAX_LEVELS, align_frames
from pdwkit.timing.robust import quantile, step_of

# No interval is taken as exact to better than this share, so a train without noise reads like one
# with very little.
_FINEST_SHARE = 5e-5
# A grid coarser than this share of an interval is the train's own rhythm, not the receiver's clock.
_COARSEST_STEP_SHARE = 0.21
# The standard deviation of the difference of two rounded times, in steps.
_SD_PER_STEP = 0.41
_LEAST_SWING = 0.019
_LEAST_EXACT_PULSES = 24


def time_step_us(toa_us: FloatArray) -> float:
    """Return the step in which the receiver's clock moves, or 0 if none shows."""
    intervals = toa_us[1:] - toa_us[:-1]
    usual_us = _usual_us(toa_us)
    step_us = step_of(intervals, _FINEST_SHARE * usual_us)
    single = toa_us.astype(np.float32)
    if 0 < step_us == np.spacing(single[0]) and (single == toa_us).all():
        return step_us  # stored as float32, whose step is known however coarse it is
    if not 0 < step_us <= _COARSEST_STEP_SHARE * usual_us:
        return 0.0
    # A clock's steps start from zero; levels that happen to be evenly spaced do not.
    steps = intervals.min() / step_us
    if abs(steps - round(steps)) > 0.05 + 0.002 * steps:
        return 0.0
    return 0.0 if _exact(np.rint(intervals / step_us)) else step_us


def _exact(steps: FloatArray) -> bool:
    """Say whether intervals of whole steps were sent so, as in a pattern typed in round numbers.

    Rounding makes a held level flicker by one step, and a cycle come out a little different.
    """
    changes = steps[1:] - steps[:-1]
    flickers = (np.abs(changes[1:]) == 1) & (changes[1:] == -changes[:-1])
    if not flickers.any() and np.count_nonzero(changes) <= 0.6 * len(changes):
        return len(steps) >= _LEAST_EXACT_PULSES
    # Two values a step apart are what a rounded steady rate gives, unless they strictly alternate.
    steady = np.ptp(steps) == 1
    if steady and steps.min() > 1 / _LEAST_SWING:
        return False
    lags = range(2, 3 if steady else min(MAX_LEVELS, len(steps) // 3) + 1)
    return len(steps) >= _LEAST_EXACT_PULSES and any(
        steps[lag] == steps[0] and (steps[lag:] == steps[:-lag]).all() for lag in lags
    )


def floor_us(toa_us: FloatArray, step_us: float) -> float:
    """Return the least error that an interval can be taken to have."""
    rounding_us = 4 * math.ulp(max(-toa_us[0], toa_us[-1]))
    return max(_FINEST_SHARE * _usual_us(toa_us), _SD_PER_STEP * step_us, rounding_us)


def _usual_us(toa_us: FloatArray) -> float:
    """Return an interval that is neither a stump left by a false pulse, nor a pause."""
    return quantile(np.sort(toa_us[1:] - toa_us[:-1]), 0.35)


def align(toa_us: FloatArray, least_us: float) -> Alignment:
    """Find the lost and the false pulses among three or more rising times."""
    best = align_chain(toa_us, least_us)
    if best.flaws > FEW_FLAWS:
        best = max([best, *align_frames(toa_us, least_us)], key=lambda found: found.score)
    return best
