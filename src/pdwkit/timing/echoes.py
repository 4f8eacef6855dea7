"""Echoes: weaker copies of an emitter's pulses, which came by a longer path."""

import math

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.pulses import PA, PW, RF
from pdwkit.timing.robust import quantile, typical

# The two pulses of a pair that was sent as such differ by less.
WEAKER_DB = 4.0
# Fewer echoes than this pass for false pulses, and do no harm.
_FEWEST, _LEAST_SHARE = 6, 0.02
# Of the pulses that follow another by about the delay, this share is weaker. On the slopes of a
# beam, or with noisy amplitudes, only half are.
_DELAY_SLACK, _NEARLY_ALL = 0.25, 0.8
# The delay is under this share of the other intervals.
_LONGEST_DELAY = 0.7
_SAME_WIDTH, _SAME_CARRIER_SHARE = math.log(1.3), 3e-4
_MOST_PATHS = 4
_GLANCE_PULSES = 512


def direct_pulses(toa_us: FloatArray, features: FloatArray) -> IntArray | None:
    """Return those of a train's pulses that are no echo, or None if that is all of them.

    >>> features = np.tile([[9400.0, 1.0, -30.0, 0.0], [9400.0, 1.0, -40.0, 0.0]], (8, 1))
    >>> direct_pulses(np.cumsum([940.0, 60.0] * 8), features)
    array([ 0,  2,  4,  6,  8, 10, 12, 14])
    """
    places = None
    for _ in range(_MOST_PATHS):
        if (echoes := _of_one_path(toa_us, features)) is None:
            break
        kept = np.flatnonzero(~echoes)
        toa_us, features = toa_us[kept], features[kept]
        places = kept if places is None else places[kept]
    if places is None:
        return None
    # The echo of a pulse that was lost stands alone, between two stronger ones.
    around_db = np.pad(features[:, PA], 1, "reflect")
    return places[~(np.minimum(around_db[:-2], around_db[2:]) - features[:, PA] > WEAKER_DB)]


def _of_one_path(toa_us: FloatArray, features: FloatArray) -> BoolArray | None:
    """Return which pulses are echoes at one delay, if there are any."""
    pa_db, stride = features[:, PA], len(toa_us) // _GLANCE_PULSES | 1
    glance = pa_db[:-1:stride] - pa_db[1::stride] > WEAKER_DB
    if np.count_nonzero(glance) < max(_FEWEST, _LEAST_SHARE * len(glance)):
        return None
    gaps_us, weaker = toa_us[1:] - toa_us[:-1], pa_db[:-1] - pa_db[1:] > WEAKER_DB
    # Lost pulses and a beam's movement add weaker pulses at the longer gaps.
    delay_us = quantile(np.sort(gaps_us[weaker]), 0.25)
    near = np.abs(gaps_us - delay_us) <= _DELAY_SLACK * delay_us
    leads = np.flatnonzero(near & weaker)
    if len(leads) < max(_FEWEST, _NEARLY_ALL * np.count_nonzero(near)):
        return None
    if delay_us >= _LONGEST_DELAY * (typical(gaps_us[~near & ~weaker]) or 0.0):
        return None
    return np.append(False, near) if _are_copies(features[leads], features[leads + 1]) else None


@np.errstate(all="ignore")
def _are_copies(first: FloatArray, second: FloatArray) -> bool:
    """A radar may follow each pulse with a weaker one of another width or frequency."""
    stretch = typical(np.log(second[:, PW] / first[:, PW])) or 0.0
    shift_mhz = typical(second[:, RF] - first[:, RF]) or 0.0
    bandwidth_mhz = typical(1 / first[:, PW]) or 0.0
    least_mhz = max(bandwidth_mhz, _SAME_CARRIER_SHARE * abs(typical(first[:, RF]) or 0.0))
    return abs(stretch) < _SAME_WIDTH and abs(shift_mhz) <= least_mhz
