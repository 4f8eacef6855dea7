"""Echoes: weaker copies of an emitter's pulses, which came by a longer path."""

import math

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.pulses import PA, PW, RF
from pdwkit.timing.robust import median, typical
from pdwkit.timing.rows import count_within

# The two pulses of a pair that was sent as such differ by less.
WEAKER_DB = 4.0
# Fewer echoes than this pass for false pulses, and do no harm.
_FEWEST, _LEAST_SHARE = 6, 0.02
# Of the pulses that follow another by the delay, this share is weaker. On the slopes of a beam,
# or with noisy amplitudes, only half are.
_DELAY_SLACK, _NEARLY_ALL = 0.08, 0.8
# The delay is under this share of the gap before the direct pulse.
_LONGEST_DELAY = 0.7
# The direct level is known between two pulses with echoes that are at most so many such gaps apart.
_KNOWN_GAPS = 10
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
    return places


def _of_one_path(toa_us: FloatArray, features: FloatArray) -> BoolArray | None:
    """Return which pulses are echoes, if some keep following others at one delay."""
    pa_db, stride = features[:, PA], len(toa_us) // _GLANCE_PULSES | 1
    glance = pa_db[:-1:stride] - pa_db[1::stride] > WEAKER_DB
    if np.count_nonzero(glance) < max(_FEWEST, _LEAST_SHARE * len(glance)):
        return None
    gaps_us, weaker = toa_us[1:] - toa_us[:-1], pa_db[:-1] - pa_db[1:] > WEAKER_DB
    prompt = np.append(True, gaps_us[1:] < _LONGEST_DELAY * gaps_us[:-1])
    for back in range(1, _MOST_PATHS):  # two echoes of one pulse may lie a delay apart
        prompt[back:] &= pa_db[: -1 - back] - pa_db[back:-1] <= WEAKER_DB
    if len(delays_us := np.sort(gaps_us[prompt & weaker])) < _FEWEST:
        return None
    delay_us = delays_us[count_within(delays_us, ratio=1 + _DELAY_SLACK).argmax()]
    near = np.abs(gaps_us - delay_us) <= _DELAY_SLACK * delay_us
    leads = np.flatnonzero(prompt & near & weaker)
    if len(leads) < max(_FEWEST, _NEARLY_ALL * np.count_nonzero(prompt & near)):
        return None
    reach_us = median(gaps_us[leads - 1])
    if delay_us >= _LONGEST_DELAY * reach_us or not _are_copies(
        features[leads], features[leads + 1]
    ):
        return None
    # This also takes the echoes of other paths, and those of pulses that were lost.
    below = np.interp(toa_us, toa_us[leads], pa_db[leads]) - pa_db > WEAKER_DB
    known = np.diff(toa_us[leads], prepend=-np.inf, append=np.inf) < _KNOWN_GAPS * reach_us
    echoes = below & known.repeat(np.diff(leads, prepend=0, append=len(toa_us)))
    echoes[leads + 1] = True
    return np.asarray(echoes)


@np.errstate(all="ignore")
def _are_copies(first: FloatArray, second: FloatArray) -> bool:
    """A radar may follow each pulse with a weaker one of another width or frequency."""
    stretch = typical(np.log(second[:, PW] / first[:, PW])) or 0.0
    shift_mhz = typical(second[:, RF] - first[:, RF]) or 0.0
    bandwidth_mhz = typical(1 / first[:, PW]) or 0.0
    least_mhz = max(bandwidth_mhz, _SAME_CARRIER_SHARE * abs(typical(first[:, RF]) or 0.0))
    return abs(stretch) < _SAME_WIDTH and abs(shift_mhz) <= least_mhz
