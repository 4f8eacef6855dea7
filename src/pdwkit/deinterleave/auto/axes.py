"""The space in which pulses are compared: frequency, log width, amplitude and bearing."""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, PA, PW, RF, Pulses

# What tells emitters apart. Amplitude does not: a scanning beam sweeps it over 40 dB.
SIGNATURE = (AOA, PW, RF)

# Rounding coarser than this is not a receiver's: such values are different settings.
_COARSEST = {RF: (2.5, 0.0), PW: (0.1, 0.02), PA: (1.0, 0.0), AOA: (6.0, 0.0)}  # units, share
_FINEST_SHARE = 1e-7
# No real bearing is steadier, so a noiseless one still gets a gate in which it can move.
_FINEST_BEARING_DEG = 0.3
# A plain oscillator wanders, but by less than its pulses' own bandwidth and this.
_MOST_WANDER_MHZ = 0.005
_SAMPLE = 2048
_DITHER_ROWS = 8191
_DITHER = np.random.default_rng(0).uniform(-0.5, 0.5, (_DITHER_ROWS, 4))


def rounding_steps(features: FloatArray) -> FloatArray:
    """Estimate the step to which the receiver rounds each feature; 0 where none shows."""
    steps = np.zeros(features.shape[1])
    for axis, column in enumerate(features[:: len(features) // _SAMPLE + 1].T):
        values = np.sort(column[np.isfinite(column)])
        gaps = np.diff(values)
        units, share = _COARSEST[axis]
        size = np.abs(values[1:])
        plausible = gaps[(gaps > _FINEST_SHARE * size) & (gaps <= 1.01 * (units + share * size))]
        if len(plausible) and np.count_nonzero(gaps == 0) > len(gaps) / 10:
            steps[axis] = plausible.min()
    return steps


def coordinates(pulses: Pulses, steps: FloatArray) -> FloatArray:
    """Return the features as (4, n), spread over their rounding steps, with the width's log.

    Without the spreading, each rounded value would look like a cluster of its own.
    """
    points = np.empty((len(steps), len(pulses)))
    _spread(pulses.rows, pulses.features, steps, _DITHER, points)
    np.log(points[PW], out=points[PW])
    return points


@kernel
def _spread(
    rows: IntArray, features: FloatArray, steps: FloatArray, dither: FloatArray, points: FloatArray
) -> None:
    for i in range(len(rows)):
        for axis in range(4):
            value = features[i, axis]
            finest = _FINEST_BEARING_DEG if axis == AOA else _FINEST_SHARE * abs(value) + 1e-9
            if axis == RF and features[i, PW] > 0:
                finest = max(finest, min(1 / features[i, PW], _MOST_WANDER_MHZ))
            points[axis, i] = (
                value + max(steps[axis], finest) * dither[rows[i] % _DITHER_ROWS, axis]
            )
        points[PW, i] = abs(points[PW, i]) if features[i, PW] > 0 else np.nan


def turn(degrees: FloatArray) -> FloatArray:
    """Return angles as the shortest turn, from -180 to 180."""
    return np.asarray(degrees - FULL_CIRCLE_DEG * np.rint(degrees / FULL_CIRCLE_DEG))


def unrolled(bearings: FloatArray) -> FloatArray:
    """Cut the circle at the widest gap between bearings, so that no cluster straddles the cut."""
    bearings = turn(bearings)
    ordered = np.sort(bearings)
    if not len(ordered) or ordered[-1] - ordered[0] < FULL_CIRCLE_DEG / 2:
        return bearings
    widest = np.diff(ordered, append=ordered[0] + FULL_CIRCLE_DEG).argmax()
    return np.asarray(bearings + FULL_CIRCLE_DEG * (bearings <= ordered[widest]))


def middle(values: FloatArray) -> float:
    """Return the upper median, at a tenth of `np.median`'s cost on short arrays."""
    return float(np.sort(values)[len(values) // 2])
