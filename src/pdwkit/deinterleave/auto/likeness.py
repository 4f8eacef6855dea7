"""Which features two pieces share. Evidence is in nats; None rules kinship out."""

import math

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import middle, shortest_turn
from pdwkit.deinterleave.auto.interleaving import ADJACENT, Interleaving
from pdwkit.jit import helper, kernel
from pdwkit.pulses import PA

SAME_BEARING, SAME_FEATURE = 3.0, 2.5
# A receiver's gain differs by this much between the channels of one emitter.
_GAIN_RIPPLE_DB = 3.0
# With noise and a beam's movement, adjacent pulses of one emitter seldom differ by this much.
UNLIKE_DB = 5.0
# Unheard, an emitter may move by a degree a second, up to a limit.
_UNSEEN_DRIFT_DEG_A_US, _MOST_DRIFT_DEG = 1e-6, 30.0
# Lower frequencies may be offsets, whose ratio means nothing.
_WIDEST_TUNING, _LEAST_CARRIER_MHZ = 1.6, 300.0


def bearing_evidence(pair: Interleaving, most_drift_deg: float = _MOST_DRIFT_DEG) -> float | None:
    """Compare the bearings where the pieces come closest in time."""
    few, many = pair.few.course, pair.many.course
    if few is None or many is None:
        return 0.0
    times = pair.times[pair.closest]
    gaps = np.empty(len(times))
    slope = abs(few.slope) + abs(many.slope)
    _unexplained(few.near(times), many.near(times), slope, most_drift_deg, gaps)
    apart = middle(gaps)
    noise = max(few.noise, many.noise)
    return SAME_BEARING if apart <= 1.2 * noise else 0.0 if apart <= 3 * noise else None


@kernel
def _unexplained(
    one: FloatArray, other: FloatArray, slope: float, most_drift_deg: float, gaps: FloatArray
) -> None:
    """Take rows of times and of bearings, and give the turns between them that are no drift."""
    for i in range(len(gaps)):
        drift = min(drift_deg(slope, abs(one[0, i] - other[0, i])), most_drift_deg)
        gaps[i] = abs(shortest_turn(one[1, i] - other[1, i])) - drift


@helper
def drift_deg(slope: float, silence_us: float) -> float:
    """Return how far a bearing may have moved in a silence."""
    return min((slope + _UNSEEN_DRIFT_DEG_A_US) * silence_us, _MOST_DRIFT_DEG)


def amplitude_evidence(pair: Interleaving) -> float | None:
    """Compare the amplitudes of adjacent pulses."""
    few, many = pair.few, pair.many
    if few.roughness_db is None or many.roughness_db is None:
        return 0.0
    rows = np.empty((2, len(pair.closest)))
    # The one pulse at a handover may be a stray, so those beside it may stand in.
    places = pair.closest, pair.sample, pair.nearest
    levels_db, reach_us = (few.points[PA], many.points[PA]), ADJACENT * few.interval
    if not (count := _steps(levels_db, places, pair.distances, reach_us, not pair.together, rows)):
        return 0.0
    steps_db, distances = rows[0, :count], rows[1, :count]
    # A moving beam changes the level in step with the time between two pulses.
    intervals = np.minimum(np.maximum(distances / max(many.interval, 1e-9), 1), ADJACENT)
    usual_db = (2 if count > 3 else 4) * min(few.roughness_db, many.roughness_db) + 0.05
    excess_db = middle(steps_db - usual_db * intervals**0.7)
    if excess_db > 0:
        return -SAME_FEATURE if excess_db <= _GAIN_RIPPLE_DB else None
    # Rough amplitudes agree with anything.
    return SAME_FEATURE if middle(steps_db) < _GAIN_RIPPLE_DB else 0.0


@kernel
def _steps(
    levels_db: tuple[FloatArray, FloatArray],
    places: tuple[IntArray, IntArray, IntArray],
    distances: FloatArray,
    reach_us: float,
    beside: bool,
    rows: FloatArray,
) -> int:
    """List the step in amplitude, and the distance, of the closest pulses that are within reach."""
    (own, others), (closest, sample, nearest), count = levels_db, places, 0
    for k in closest:
        least = math.inf
        for other in others[max(nearest[k] - beside, 0) : nearest[k] + beside + 1]:
            step = abs(own[sample[k]] - other)
            least = step if step < least else least
        if distances[k] <= reach_us and least < math.inf:
            rows[0, count], rows[1, count], count = least, distances[k], count + 1
    return count


def alike(pair: Interleaving, axis: int, least_shared: float = 0.2) -> bool | None:
    """Say whether the two cover much the same values on an axis; None if either lacks it."""
    (low, _, high), (other_low, _, other_high) = pair.few.span(axis), pair.many.span(axis)
    if math.isnan(low + other_low):
        return None
    shared = min(high, other_high) - max(low, other_low)
    return bool(shared >= least_shared * (max(high, other_high) - min(low, other_low)))


def in_other_bands(one_mhz: float, other_mhz: float) -> bool:
    """Say whether two carriers are further apart than one transmitter tunes."""
    low, high = sorted((one_mhz, other_mhz))
    return bool(low > _LEAST_CARRIER_MHZ and high > _WIDEST_TUNING * low)
