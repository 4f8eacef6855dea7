"""Learning a gate from pulses."""

import math

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.deinterleave.auto.gates import BINS, TABLE_STEP, WAIT, Gates
from pdwkit.deinterleave.auto.logarithm import fine_log, rough_log
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import clash_share, dead_time
from pdwkit.jit import helper, kernel
from pdwkit.pulses import AOA, PA, PW, RF

_WAIT_OCTAVES = 10.0
# However regular a train has been, a pulse at any time is this likely, against its mean rate.
_LEAST_HAZARD = 0.03
_LEAST_GAIN = 1 / 16
# Even a noiseless bearing needs room to turn in.
_LEAST_MARGIN, _LEAST_BEARING_MARGIN_DEG = 1e-12, 1.5
_MOST_STRAYS = 3
_NONE = np.empty(0)


def fit(gates: Gates, number: int, piece: Piece, *, rewound: bool = False) -> None:
    """Learn a gate's shape from pulses, and set it going after the last; or before the first."""
    times = degrees = bearings = levels_db = _NONE
    noise = slope = 0.0
    if course := piece.course:
        times, degrees, noise, slope = course.times, course.degrees, course.noise, course.slope
        bearings = degrees - slope * (times - times.item(-1)) if slope else degrees.copy()
        bearings.sort()
        bearings -= bearings.item(len(bearings) // 2)
    if known := piece.known(PA):
        levels_db = known[1]
    rows = piece.ordered(RF), piece.ordered(PW), piece.intervals, bearings
    # A kernel is given the whole table, as numba takes ten times as long to accept one record.
    gate = gates[number]
    gate["dead_us"], gate["clash_share"] = dead_time(piece), clash_share(piece)
    _fit_rows(gates, number, rows, np.empty((4, BINS)), np.empty(len(piece) - 1))
    amplitude = levels_db, piece.roughness_db or 0.0
    bearing = times, degrees, bearings, noise, slope
    _set_going(gates, number, piece.times, bearing, amplitude, rewound)


@kernel
def _set_going(
    gates: Gates,
    number: int,
    toa_us: FloatArray,
    course: tuple[FloatArray, FloatArray, FloatArray, float, float],
    amplitude: tuple[FloatArray, float],
    rewound: bool,
) -> None:
    """Start following the bearing and the level. Either may have no values."""
    (times, degrees, steady, noise, slope), (levels_db, roughness_db) = course, amplitude
    gate = gates[number]
    if len(times):
        gate["slope"], gate["slope_reach_us"] = slope, 4 * (times[-1] - times[0])
        gate["bearing_gain"] = gain = _gain(steady, noise)
        # A plain mean of so many is as steady as a running one with this gain.
        count, bearing, time = min(math.ceil(2 / gain - 1), len(times)), 0.0, 0.0
        for k in range(count):
            i = k if rewound else len(times) - 1 - k
            bearing, time = bearing + degrees[i] / count, time + times[i] / count
        gate["bearing_us"] = time if rewound else times[-1]
        gate["bearing"] = bearing + slope * (gate["bearing_us"] - time)
    low, high, gate["level_step"] = -math.inf, math.inf, 0.0
    if len(levels_db):
        gate["level"] = low = high = levels_db[0 if rewound else -1]
        for level in levels_db:
            low, high = min(low, level), max(high, level)
        gate["level_step"] = step = max(1.2 * roughness_db, 0.02)
        gate["level_gain"], gate["level_peak"] = _gain(levels_db, roughness_db), -math.log(2 * step)
    gate["level_span"][0], gate["level_span"][1] = low, high
    gate["first_us"] = toa_us[0] if rewound else gate["first_us"]
    gate["last_us"] = gate["last_near_us"] = -math.inf if rewound else toa_us[-1]
    gate["taken"], gate["clashes"], gate["fitted_at"] = 0, 0, gate["pulses"]


@helper
def _gain(values: FloatArray, noise: float) -> float:
    """How far a running estimate should move towards each value: fully, if noise is the least."""
    total = squares = 0.0
    for value in values:
        total, squares = total + (value - values[0]), squares + (value - values[0]) ** 2
    deviation = math.sqrt(max(squares - total * total / len(values), 0.0) / len(values))
    return max(_LEAST_GAIN, 1 - 1.5 * noise / (deviation + 1e-12))


@kernel
def _fit_rows(
    gates: Gates,
    number: int,
    rows: tuple[FloatArray, ...],
    work: FloatArray,
    log_intervals: FloatArray,
) -> None:
    """Fill a gate's table from the sorted values of each row."""
    gate = gates[number]
    for row in (RF, PW, AOA):
        gate["scale"][row] = 0
        first, end = _without_strays(rows[row])
        values = rows[row][first:end]
        if len(values):
            margin = max(
                (values[-1] - values[0]) * (0.3 + 6 / len(values)),
                _LEAST_BEARING_MARGIN_DEG if row == AOA else _LEAST_MARGIN,
            )
            _fit_row(gate, row, values, values[0] - margin, values[-1] + margin, work)
            for k in range(BINS):
                _store(gate, row, k, work[0, k] * gate["scale"][row])

    # The row of waits holds the hazard: the rate of pulses at a time, given that none has come yet.
    intervals, busy = rows[WAIT], 0.0
    for k in range(len(intervals)):
        log_intervals[k] = fine_log(intervals[k] + 1e-300)
    usual = math.ceil(0.95 * len(intervals))
    for k in range(usual):
        busy += intervals[k]
    busy = max(busy / usual, 1e-9)
    low = math.log(max(gate["dead_us"], busy / 64) / 2)
    _fit_row(gate, WAIT, log_intervals, low, low + _WAIT_OCTAVES * math.log(2), work)
    ratio = 2 ** (_WAIT_OCTAVES / BINS)
    wait = math.exp(low) * ratio ** (BINS + 0.5)
    still_waiting, least = 1 / len(intervals), math.inf
    gate["usual"][WAIT] = -math.log(busy)
    for k in range(BINS - 1, -1, -1):
        wait, still_waiting = wait / ratio, still_waiting + work[0, k]
        hazard = work[0, k] * gate["scale"][WAIT] / (wait * still_waiting)
        hazard = max(hazard, min(_LEAST_HAZARD / busy, 1 / wait))
        _store(gate, WAIT, k, hazard)
        least = min(least, hazard)
    gate["rate"], gate["least_hazard"] = 1 / busy, math.log(least) - 2


@helper
def _store(gate: np.void, row: int, place: int, density: float) -> None:
    steps = np.rint((gate["usual"][row] - rough_log(density)) * (1 / TABLE_STEP))
    gate["table"][row, place] = int(min(max(steps, -127.0), 127.0))


@helper
def _without_strays(ordered: FloatArray) -> tuple[int, int]:
    """Return the range without a few values at its ends, further out than the rest is wide."""
    count = len(ordered)
    first, end, few = 0, count, min(_MOST_STRAYS, count // 10)
    for k in range(few):
        low, high = ordered[few], ordered[count - 1 - few]
        first += ordered[k] < 3 * low - 2 * high
        end -= ordered[count - 1 - k] > 3 * high - 2 * low
    return first, end


@helper
def _fit_row(
    gate: np.void, row: int, values: FloatArray, low: float, high: float, work: FloatArray
) -> None:
    """Bin `values`, and smooth by the width that best predicts each from the others.

    The bins' shares are left in `work[0]`. The kernel is a two-sided exponential.
    """
    shares, counts, trial, terms = work[0], work[1], work[2], work[3]
    scale, total = BINS / (high - low), len(values)
    for k in range(BINS):
        counts[k] = 0
    for value in values:
        counts[int(min(max((value - low) * scale, 0.0), BINS - 1.0))] += 1
    best, width = -math.inf, 0.4
    while width < BINS / 6:
        decay = math.exp(-1 / width)
        weight = (1 - decay) / (1 + decay)
        rising = falling = score = 0.0
        for k in range(BINS):
            # Each running sum waits on itself, so the two directions go side by side.
            trial[k] = rising = rising * decay + counts[k]
            terms[BINS - 1 - k] = falling = falling * decay
            falling += counts[BINS - 1 - k]
        for k in range(BINS):
            trial[k] = (trial[k] + terms[k]) * weight + 1 / BINS
            terms[k] = counts[k] * fine_log(max(trial[k] - weight, 1e-9))
        for k in range(BINS):
            score += terms[k]
        if score <= best:
            break
        best, width = score, width * 1.9
        for k in range(BINS):
            shares[k] = trial[k] * (1 / (total + 1))
    gate["low"][row], gate["scale"][row] = low, scale
    gate["usual"][row] = best / total + math.log(scale / total)
