"""The space in which pulses are compared: frequency, log width, amplitude and bearing."""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import helper, kernel
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, PA, PW, RF, Pulses

# What tells emitters apart. Amplitude does not: a scanning beam sweeps it over 40 dB.
SIGNATURE = (AOA, PW, RF)

# Rounding coarser than this is not a receiver's: such values are different settings.
_COARSEST = {RF: (2.5, 0.0), PW: (0.1, 0.02), PA: (1.0, 0.0), AOA: (6.0, 0.0)}  # units, share
# Unless this many values stand mostly one step apart.
_LATTICE_VALUES = 24
_FINEST_SHARE = 1e-7
# No real bearing is steadier, so a noiseless one still gets a gate in which it can move.
_FINEST_BEARING_DEG = 0.3
# A plain oscillator wanders, but by less than its pulses' own bandwidth and this.
_MOST_WANDER_MHZ = 0.005
_SAMPLE = 2048
# Odd constants with well-mixed bits: they turn a row number into its own even draw for each axis.
_MIXERS = (0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9, 0x14D049BB133111EB, 0x2545F4914F6CDD1D)


def rounding_steps(features: FloatArray) -> FloatArray:
    """Estimate the step to which the receiver rounds each feature; 0 where none shows."""
    steps = np.zeros(features.shape[1])
    for axis, column in enumerate(features[:: len(features) // _SAMPLE + 1].T):
        values = np.sort(column[np.isfinite(column)])
        gaps = np.diff(values)
        units, share = _COARSEST[axis]
        size = np.abs(values[1:])
        plausible = gaps[(gaps > _FINEST_SHARE * size) & (gaps <= 1.01 * (units + share * size))]
        if np.count_nonzero(gaps == 0) <= len(gaps) / 10:
            continue
        if len(plausible):
            steps[axis] = plausible.min()
        elif len(gaps := gaps[gaps > _FINEST_SHARE * size]) >= _LATTICE_VALUES:
            steps[axis] = gaps.min() if middle(gaps) < 1.01 * gaps.min() else 0.0
    return steps


def coordinates(pulses: Pulses, steps: FloatArray) -> FloatArray:
    """Return the features as (4, n), spread over their rounding steps, with the width's log.

    Without the spreading, each rounded value would look like a cluster of its own.
    """
    points = np.empty((len(steps), len(pulses)))
    _spread(pulses.rows, pulses.features, steps, points)
    np.log(points[PW], out=points[PW])
    return points


@kernel
def _spread(rows: IntArray, features: FloatArray, steps: FloatArray, points: FloatArray) -> None:
    for i in range(len(rows)):
        mixed = (rows[i] + 1) * _MIXERS[0]
        mixed = (mixed ^ (mixed >> 29)) * _MIXERS[1]
        mixed ^= mixed >> 32
        width = features[i, PW] if features[i, PW] > 0 else np.nan
        wander = min(1 / width, _MOST_WANDER_MHZ) if width > 0 else 0.0
        for axis in range(4):
            value = width if axis == PW else features[i, axis]
            finest = _FINEST_BEARING_DEG if axis == AOA else _FINEST_SHARE * abs(value) + 1e-9
            step = max(max(steps[axis], finest), wander if axis == RF else 0.0)
            value += step * (mixed * _MIXERS[axis] * 2.0**-64)
            points[axis, i] = abs(value) if axis == PW else value


def turn(degrees: FloatArray, start: float = -FULL_CIRCLE_DEG / 2) -> FloatArray:
    """Return angles within the circle that begins at `start`: by default, as the shortest turn."""
    turned = np.array(degrees)
    _turn(turned, start)
    return turned


@kernel
def _turn(degrees: FloatArray, start: float) -> None:
    for i in range(len(degrees)):
        degrees[i] -= FULL_CIRCLE_DEG * np.floor((degrees[i] - start) * (1 / FULL_CIRCLE_DEG))


@helper
def shortest_turn(degrees: float) -> float:
    """Like `turn`, for one angle in a kernel."""
    return float(degrees - FULL_CIRCLE_DEG * np.rint(degrees * (1 / FULL_CIRCLE_DEG)))


def middle(values: FloatArray) -> float:
    """Return the upper median, at a tenth of `np.median`'s cost on short arrays."""
    values = values.copy()
    values.sort()
    return values.item(len(values) // 2)
