"""A gate: where one emitter's pulses lie, learnt from the last of them.

It is a smoothed histogram for frequency, log width, bearing (around a course that it follows) and
the time since the last pulse, and a level that follows the amplitude. One emitter may have several.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray
from pdwkit.deinterleave.auto.axes import SIGNATURE, middle, turn
from pdwkit.deinterleave.auto.cycles import MAX_LEVELS, Cycle
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import dead_time
from pdwkit.jit import kernel
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, PA, PW, RF

BINS = 128
# Amplitude needs no histogram, so its row holds the log of the interval.
WAIT = PA
_WAIT_OCTAVES = 10.0
_WAIT_CENTRES = 2 ** ((np.arange(BINS) + 0.5) * _WAIT_OCTAVES / BINS)
# However regular a train has been, a pulse at any time is this likely, against its mean rate.
_LEAST_HAZARD = 0.03
_LEAST_GAIN = 1 / 16
# Even a noiseless bearing needs room to turn in.
_LEAST_MARGIN = {RF: 1e-12, PW: 1e-12, AOA: 1.5}
_MOST_STRAYS = 3
_BACKGROUND_SAMPLE = 4096

GATE = np.dtype(
    [
        ("emitter", np.int64),
        ("serial", np.int64),
        # For each row: where the bins start, bins to a unit (0: not known), and log densities of
        # its usual pulse and of the background.
        ("low", np.float64, 4),
        ("scale", np.float64, 4),
        ("usual", np.float64, 4),
        ("background", np.float64, 4),
        ("rate", np.float64),
        ("least_hazard", np.float64),
        ("first_us", np.float64),
        ("last_us", np.float64),
        ("last_near_us", np.float64),
        ("near_pulse", np.int64),
        ("bearing", np.float64),
        ("bearing_us", np.float64),
        ("bearing_gain", np.float64),
        ("slope", np.float64),
        ("slope_reach_us", np.float64),
        ("level", np.float64),
        ("level_gain", np.float64),
        ("level_step", np.float64),
        ("level_peak", np.float64),
        ("level_span", np.float64, 2),
        ("dead_us", np.float64),
        # Since the last fit: its pulses, and those that came within the dead time.
        ("taken", np.int64),
        ("clashes", np.int64),
        ("clash_share", np.float64),
        # Its pulses in all; and that count at its last fit, search for kin, and review.
        ("pulses", np.int64),
        ("fitted_at", np.int64),
        ("matched_at", np.int64),
        ("reviewed_at", np.int64),
        # The batches until it may be reviewed again, and how many those were at first.
        ("last_rest", np.int64),
        ("rest", np.int64),
        # A gate with a cycle takes only pulses that come on time.
        ("period", np.int64),
        ("lost", np.float64),
        ("glide_us", np.float64),
        ("tick_us", np.float64),
        ("table", np.float32, (4, BINS)),
        ("levels_us", np.float64, MAX_LEVELS),
        ("scatters_us", np.float64, MAX_LEVELS),
    ],
    align=True,
)
Gates = NDArray[np.void]


def fit(gate: np.void, piece: Piece) -> None:
    """Learn a gate's shape from pulses, and set it going from the last of them."""
    rows = {axis: known[1] for axis in (RF, PW) if (known := piece.known(axis)) is not None}
    if (course := piece.course) is not None:
        trend = course.slope * (course.times - course.times[-1])
        steady = course.degrees - trend
        rows[AOA] = steady - middle(steady)
        gate["slope"], gate["bearing_gain"] = course.slope, _gain(steady, course.noise)
        gate["slope_reach_us"] = 4 * (course.times[-1] - course.times[0])
        recent = math.ceil(2 / gate["bearing_gain"] - 1)
        gate["bearing"], gate["bearing_us"] = steady[-recent:].mean(), course.times[-1]
    gate["scale"] = 0
    for axis, values in rows.items():
        values = _without_strays(np.sort(values))
        low, high = values[0], values[-1]
        margin = max((high - low) * (0.3 + 6 / len(values)), _LEAST_MARGIN[axis])
        _fit_row(gate, axis, values, low - margin, high + margin)
    _fit_waits(gate, piece)
    _fit_amplitude(gate, piece)
    gate["last_us"] = gate["last_near_us"] = piece.times[-1]
    gate["taken"] = gate["clashes"] = 0
    gate["fitted_at"] = gate["pulses"]


def rewind(gate: np.void, piece: Piece) -> None:
    """Set a gate that was fitted to `piece` back to before its first pulse."""
    gate["first_us"], gate["last_us"], gate["last_near_us"] = piece.times[0], -np.inf, -np.inf
    if (course := piece.course) is not None:
        first = course.times[: math.ceil(2 / gate["bearing_gain"] - 1)]
        gate["bearing"], gate["bearing_us"] = course.degrees[: len(first)].mean(), first.mean()
    if (known := piece.known(PA)) is not None:
        gate["level"] = known[1][0]


def cycle_of(gate: np.void) -> Cycle:
    """Return the cycle of a gate that has one."""
    levels, scatters = (gate[key][: gate["period"]].copy() for key in ("levels_us", "scatters_us"))
    return Cycle(levels, scatters, gate["lost"], gate["glide_us"])


def set_cycle(gate: np.void, cycle: Cycle) -> None:
    """Make a gate take only the pulses that follow `cycle`."""
    gate["period"], gate["lost"], gate["glide_us"] = (
        len(cycle.levels_us),
        cycle.lost,
        cycle.glide_us,
    )
    gate["scatters_us"][: gate["period"]] = cycle.scatters_us
    gate["levels_us"][: gate["period"]] = cycle.levels_us


def bounds(gates: Gates) -> tuple[FloatArray, FloatArray]:
    """Return each gate's low and high edge on each row; infinite where it is not known."""
    known = gates["scale"] > 0
    high = gates["low"] + BINS / np.where(known, gates["scale"], 1)
    return np.where(known, gates["low"], -np.inf), np.where(known, high, np.inf)


def set_backgrounds(gates: Gates, noise: FloatArray, span_us: float) -> None:
    """Tell each gate the rate of noise, and its density on each axis around the gate."""
    low, high = bounds(gates)
    gates["background"][:, WAIT] = np.log((noise.shape[1] + 1) / max(span_us, 1e-9))
    for axis in SIGNATURE:
        values = noise[axis, :: noise.shape[1] // _BACKGROUND_SAMPLE + 1]
        values = values[~np.isnan(values)]
        count = len(values)
        centres = np.zeros(len(gates))
        if axis == AOA:
            values = np.add.outer([-FULL_CIRCLE_DEG, 0, FULL_CIRCLE_DEG], turn(values)).ravel()
            centres = turn(gates["bearing"])
        values.sort()
        inside = np.searchsorted(values, centres + high[:, axis])
        inside -= np.searchsorted(values, centres + low[:, axis])
        widths = np.where(gates["scale"][:, axis] > 0, high[:, axis] - low[:, axis], 1)
        gates["background"][:, axis] = np.log((inside + 0.1) / (count + 1) / widths)


def _without_strays(ordered: FloatArray) -> FloatArray:
    """Drop a few values at either end that lie further out than all the rest is wide."""
    few = min(_MOST_STRAYS, len(ordered) // 10)
    low, high = ordered[few], ordered[-1 - few]
    first, end = np.searchsorted(
        ordered, [3 * low - 2 * high, np.nextafter(3 * high - 2 * low, np.inf)]
    )
    return ordered[min(first, few) : max(end, len(ordered) - few)]


def _gain(values: FloatArray, noise: float) -> float:
    """How far a running estimate should move towards each value: fully, if noise is the least."""
    return max(_LEAST_GAIN, 1 - 1.5 * noise / (float(values.std()) + 1e-12))


def _fit_row(gate: np.void, row: int, values: FloatArray, low: float, high: float) -> FloatArray:
    scale = BINS / (high - low)
    shares = np.empty(BINS)
    usual = _smoothed((values - low) * scale, np.zeros((2, BINS)), shares)
    gate["low"][row], gate["scale"][row] = low, scale
    gate["usual"][row] = usual + math.log(scale)
    gate["table"][row] = np.log(shares * scale)
    return shares


def _fit_waits(gate: np.void, piece: Piece) -> None:
    """The table holds the hazard: the rate of pulses at a time, given that none has come yet."""
    intervals = piece.intervals
    gate["dead_us"] = dead_time(intervals)
    clashes = np.searchsorted(intervals, gate["dead_us"], side="right")
    gate["clash_share"] = clashes / len(intervals)
    busy = max(float(intervals[: math.ceil(0.95 * len(intervals))].mean()), 1e-9)
    gate["rate"] = 1 / busy
    low = math.log(max(gate["dead_us"], busy / 64) / 2)
    high = low + _WAIT_OCTAVES * math.log(2)
    shares = _fit_row(gate, WAIT, np.log(intervals + 1e-300), low, high)
    waits = math.exp(low) * _WAIT_CENTRES
    still_waiting = shares[::-1].cumsum()[::-1] + 1 / len(intervals)
    hazard = shares * gate["scale"][WAIT] / waits / still_waiting
    gate["table"][WAIT] = np.log(np.maximum(hazard, np.minimum(_LEAST_HAZARD / busy, 1 / waits)))
    gate["least_hazard"] = gate["table"][WAIT].min() - 2


def _fit_amplitude(gate: np.void, piece: Piece) -> None:
    gate["level_step"], gate["level_span"] = 0, (-np.inf, np.inf)
    if (known := piece.known(PA)) is not None and piece.roughness_db is not None:
        values = known[1]
        gate["level"], gate["level_gain"] = values[-1], _gain(values, piece.roughness_db)
        gate["level_step"] = max(1.2 * piece.roughness_db, 0.02)
        gate["level_peak"] = -math.log(2 * gate["level_step"])
        gate["level_span"] = values.min(), values.max()


@kernel
def _smoothed(places: FloatArray, work: FloatArray, shares: FloatArray) -> float:
    """Bin `places`, and smooth by the width that best predicts each from the others.

    Returns the mean log share that a place gets so. The kernel is a two-sided exponential.
    """
    counts, trial = work[0], work[1]
    for place in places:
        counts[int(min(max(place, 0.0), BINS - 1.0))] += 1
    total = len(places)
    best = -math.inf
    width = 0.4
    while width < BINS / 6:
        decay = math.exp(-1 / width)
        weight = (1 - decay) / (1 + decay)
        rising = falling = 0.0
        for k in range(BINS):
            rising = rising * decay + counts[k]
            trial[k] = rising
        score = 0.0
        for k in range(BINS - 1, -1, -1):
            trial[k] = (trial[k] + falling * decay) * weight + 1 / BINS
            falling = falling * decay + counts[k]
            if counts[k]:
                score += counts[k] * math.log((trial[k] - weight) / total)
        if score > best:
            best = score
            for k in range(BINS):
                shares[k] = trial[k] / (total + 1)
        width *= 1.9
    return best / total
