"""The best reading of trains' arrival times."""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.timing.alignment import Alignments
from pdwkit.timing.chain import FEW_FLAWS, align_chains
from pdwkit.timing.frames import MAX_LEVELS, align_frames
from pdwkit.timing.rows import Rows

# No interval is taken as exact to better than this share, so a train without noise reads like one
# with very little.
_FINEST_SHARE = 5e-5
# A grid coarser than this share of an interval is the train's own rhythm, not the receiver's clock.
_COARSEST_STEP_SHARE = 0.21
# The standard deviation of the difference of two rounded times, in steps.
_SD_PER_STEP = 0.41
_LEAST_SWING = 0.019
_LEAST_EXACT_PULSES = 24


def distinct_times(rows: Rows, toa_us: FloatArray) -> tuple[Rows, IntArray, IntArray]:
    """Keep the first of equal times, in the trains that can be aligned, as `Rows.select` does."""
    return rows.select(rows.steps(toa_us) != 0, least=3)


def clock_of(rows: Rows, toa_us: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return for each train the step of its clock, or 0, and the least error of an interval."""
    ordered = rows.ordered(rows.steps(toa_us))
    # This is neither a stump left by a false pulse, nor a pause.
    usual_us = ordered.quantile(0.35)
    steps_us = ordered.grid_step(_FINEST_SHARE * usual_us)
    for row in steps_us.nonzero()[0].tolist():
        steps_us[row] *= _is_clock_step(toa_us[rows[row]], steps_us[row], usual_us[row])
    rounding_us = 4 * np.spacing(np.maximum(-toa_us[rows.starts], toa_us[rows.lasts]))
    return steps_us, np.max([_FINEST_SHARE * usual_us, _SD_PER_STEP * steps_us, rounding_us], 0)


def _is_clock_step(toa_us: FloatArray, step_us: float, usual_us: float) -> bool:
    """Say whether a grid that the intervals lie on is the receiver's."""
    single = toa_us.astype(np.float32)
    if step_us == np.spacing(single[0]) and (single == toa_us).all():
        return True  # stored as float32, whose step is known however coarse it is
    if step_us > _COARSEST_STEP_SHARE * usual_us:
        return False
    # A clock's steps start from zero; levels that happen to be evenly spaced do not.
    steps = (toa_us[1:] - toa_us[:-1]) / step_us
    fewest = float(steps.min())
    return abs(fewest - round(fewest)) <= 0.05 + 0.002 * fewest and not _exact(np.rint(steps))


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


def align(rows: Rows, toa_us: FloatArray, floor_us: FloatArray) -> Alignments:
    """Find the lost and the false pulses in trains of three or more rising times."""
    best = Alignments.as_received(rows, toa_us, floor_us)
    align_chains(best)
    align_frames(best, best.shares().flaws > FEW_FLAWS)
    return best
