"""A region's edges, power and frequency, and whether it is one pulse at all."""

import math

import numpy as np

from pdwkit.arrays import FloatArray, IntArray, Singles
from pdwkit.extract import raw
from pdwkit.extract.raw import SEGMENT, Levels
from pdwkit.extract.samples import Window
from pdwkit.jit import helper, vector_kernel

# The columns of a measurement. Edges are in samples, at half amplitude; frequency and sweep are in
# radians a sample; reach is the largest I or Q. Tangled is 1 if the envelope is not one pulse's.
START, STOP, POWER, FLOOR, FREQUENCY, SWEEP, REACH, CUT, TANGLED, VERDICT = range(10)
COLUMNS = VERDICT + 1
PULSE, NOTHING, IMPULSE = range(3)

# How far to either side of a region its measurement looks.
SURROUNDINGS = 64
# Ignition, switching supplies and the like fill real recordings with clicks. What is shorter than a
# cell is taken for one unless its amplitude, in noise amplitudes, times its samples reaches this.
_IMPULSE_SAMPLES, _IMPULSE_AREA = 6.5, 20.0
# Under 3 dB over the noise, edges mean little and the floor's own wander passes for pulses.
_WEAKEST_POWER = 3.0
# Up to this power, a region may be only the loudest part of a longer signal that is too weak.
_FRAGMENT_POWER = 8.0
# Filter ringing that parts from its pulse comes in lobes no longer than this.
_LOBE_SAMPLES = 24
# What overshoot, droop and clipping can do to one pulse's envelope, as shares of its top.
_OVERSHOOT, _RIPPLE = 0.3, 0.15
# Noise adds more than this many times its root mean square to one sample in a million.
_NOISE_PEAK = 3.4
# An edge is certain once the samples over half amplitude are so many more than those under it.
_SURE_LEAD = 5
_SHORTEST_GAP, _SHORTEST_SHOULDER = 4, 8
# Each lag is this many times the last, whose error then cannot add up to half a turn.
_LAG_GROWTH = 6
# A lag that keeps less of the power than this is past where the phase is linear.
_COHERENT = 0.6
_SHORTEST_CHIRP = 16
# Edges are whole ticks, so that adding a sample number to one is exact wherever a window starts.
_TICKS = 1024


def measure(window: Window, levels: Levels, noise: FloatArray, regions: IntArray) -> FloatArray:
    """Return a row of `COLUMNS` values for each region. Regions are in order."""
    # Only the regions and their surroundings are converted, and no sample twice.
    spans = np.clip(regions + np.array([-SURROUNDINGS, SURROUNDINGS]), 0, len(window))
    spans[1:, 0] = np.maximum(spans[1:, 0], spans[:-1, 1])
    skipped = spans[:, 1] - np.cumsum(spans[:, 1] - spans[:, 0])
    rows = np.zeros((len(regions), COLUMNS))
    _measure(*window.samples(levels, spans), noise, *levels[2:], regions, skipped, rows)
    return rows


@helper
def _noise_ceiling(samples: float, correlation: float) -> float:
    """Return the mean power, in floors, that so many samples of noise pass once in 10^10 tries."""
    share = min(correlation / samples, 1.0)
    return 1 + 7 * math.sqrt(share) + 18 * share


@vector_kernel
def _measure(
    iq: Singles,
    power: Singles,
    noise: FloatArray,
    dc_i: float,
    dc_q: float,
    regions: IntArray,
    skipped: IntArray,
    rows: FloatArray,
) -> None:
    for n in range(len(regions)):
        first, last, row = regions[n, 0] - skipped[n], regions[n, 1] - skipped[n], rows[n]
        segment = regions[n, 0] // SEGMENT
        floor, correlation = noise[segment, raw.FLOOR], noise[segment, raw.CORRELATION]
        start, stop, top, half = _extent(power, first, last, floor)
        row[START] = skipped[n] + start - _crossing(power, start, start - 1, half)
        row[STOP] = skipped[n] + stop - 1 + _crossing(power, stop - 1, stop, half)
        row[POWER], row[FLOOR] = top - floor, floor
        row[VERDICT] = _verdict(power, start, stop, row[STOP] - row[START], top, floor, correlation)
        # A signal too weak to count may yet carry strong pulses.
        if row[VERDICT] == PULSE or last - first > SURROUNDINGS:
            row[TANGLED] = _is_tangled(power, first, start, stop, last, top, floor, correlation)
        if row[VERDICT] != PULSE:
            continue
        inside = iq[2 * start : 2 * stop]
        row[FREQUENCY], row[SWEEP] = _frequency(inside, top - floor, floor)
        row[REACH] = _reach(inside, np.float32(dc_i), np.float32(dc_q))
        # A signal that has become the floor, or that goes on at full strength, has not ended.
        beyond = min((regions[n, 1] + _SHORTEST_SHOULDER) // SEGMENT, len(noise) - 1)
        row[CUT] = start == 0 or stop == len(power) or noise[beyond, raw.FLOOR] > top / 2


@helper
def _mean(power: Singles, start: int, stop: int) -> float:
    part, total = power[max(start, 0) : stop], np.float32(0)
    for n in range(len(part)):
        total += part[n]
    return np.float64(total) / max(len(part), 1)


@helper
def _extent(power: Singles, first: int, last: int, floor: float) -> tuple[int, int, float, float]:
    """Return the samples from rise to fall, the mean power on top, and that at half amplitude."""
    start, stop, top, half = first, last, 0.0, 0.0
    for _ in range(4):
        quarter = (stop - start) // 4
        top = _mean(power, start + quarter, stop - quarter)
        half = min((top + 3 * floor) / 4, top)
        before = stop - start
        start = _edge(power, first, last, 1, half)
        stop = _edge(power, last - 1, start - 1, -1, half) + 1
        if abs(stop - start - before) <= before // 16:
            break
    return start, stop, top, half


@helper
def _edge(power: Singles, outer: int, limit: int, step: int, half: float) -> int:
    """Return the sample from which on most are over `half`, going inwards from `outer`.

    The first such sample would come too early on a slow edge in noise, or after a click.
    """
    edge, lead = outer, 0
    for n in range(outer, limit, step):
        if power[n] >= half:
            edge, lead = n if lead == 0 else edge, lead + 1
            if lead == _SURE_LEAD:
                break
        elif lead:
            lead -= 1
    return edge


@helper
def _crossing(power: Singles, inner: int, outer: int, half: float) -> float:
    """Return how far from sample `inner` towards `outer` the amplitude falls to half."""
    if outer < 0 or outer >= len(power) or not power[outer] < half <= power[inner]:
        return 0.5
    high, low = math.sqrt(power[inner]), math.sqrt(power[outer])
    return math.floor(_TICKS * (high - math.sqrt(half)) / max(high - low, 1e-30)) / _TICKS


@helper
def _verdict(
    power: Singles,
    start: int,
    stop: int,
    width: float,
    top: float,
    floor: float,
    correlation: float,
) -> int:
    mean, background = _mean(power, start, stop), floor
    if mean < _FRAGMENT_POWER * floor:
        before = _mean(power, start - SURROUNDINGS, start)
        background = max(floor, (before + _mean(power, stop, stop + SURROUNDINGS)) / 2)
    needed = max(_noise_ceiling(float(stop - start), correlation), _WEAKEST_POWER)
    if mean < needed * background or top < 2 * floor:
        return NOTHING
    if width < _IMPULSE_SAMPLES and max(width, 2.0) ** 2 * top < _IMPULSE_AREA**2 * floor:
        return IMPULSE
    if width < _LOBE_SAMPLES:
        # Ringing falls off as one over the distance from the edge that caused it, or faster.
        for distance in range(1, SURROUNDINGS):
            near = max(power[max(start - distance, 0)], power[min(stop + distance, len(power) - 1)])
            if near > top * (distance + 8) ** 2:
                return NOTHING
    return PULSE


@helper
def _is_tangled(
    power: Singles,
    first: int,
    start: int,
    stop: int,
    last: int,
    top: float,
    floor: float,
    correlation: float,
) -> bool:
    """Tell whether the envelope has a peak, a gap, a beat or a shoulder."""
    high = np.float32(((1 + _OVERSHOOT) * math.sqrt(top) + _NOISE_PEAK * math.sqrt(floor)) ** 2)
    low = np.float32(top / 16 if top > 50 * floor else 0)
    part, peaks, dips = power[start:stop], 0, 0
    for n in range(len(part)):
        peaks += part[n] > high
        dips += part[n] < low
    if peaks > 1 or dips >= _SHORTEST_GAP:
        return True

    quarter = (stop - start) // 4
    part, total = power[start + quarter : stop - quarter], np.float32(0)
    for n in range(len(part)):
        total += np.sqrt(part[n])
    variance = top - (np.float64(total) / len(part)) ** 2
    if variance > floor / 2 * _noise_ceiling(len(part) / 2, correlation) + _RIPPLE**2 * top:
        return True
    return _is_shoulder(power, first, start, floor) or _is_shoulder(power, stop, last, floor)


@helper
def _is_shoulder(power: Singles, start: int, stop: int, floor: float) -> bool:
    """Tell a weaker pulse beside a strong one, which is level, from a slow edge or a tail."""
    third = (stop - start) // 3
    if stop - start < _SHORTEST_SHOULDER:
        return False
    one = _mean(power, start + 1, start + 1 + third)
    other = _mean(power, stop - 1 - third, stop - 1)
    return min(one, other) > max(one / 3, other / 3, _FRAGMENT_POWER * floor)


@helper
def _lagged(iq: Singles, start: int, stop: int, lag: int) -> complex:
    """Return the mean over a stretch of each sample times the conjugate of that `lag` before."""
    early, late = iq[2 * start : 2 * (stop - lag)], iq[2 * (start + lag) : 2 * stop]
    real = imaginary = np.float32(0)
    count = len(late) // 2
    for n in range(count):
        real += late[2 * n] * early[2 * n] + late[2 * n + 1] * early[2 * n + 1]
        imaginary += late[2 * n + 1] * early[2 * n] - late[2 * n] * early[2 * n + 1]
    return complex(np.float64(real) / count, np.float64(imaginary) / count)


@helper
def _turn(product: complex, expected: float) -> float:
    """Return by how much, within half a turn, the angle of `product` exceeds `expected`."""
    angle = math.atan2(product.imag, product.real) - expected
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5)


@helper
def _frequency(iq: Singles, signal: float, floor: float) -> tuple[float, float]:
    """Return the centre frequency and, for a chirp, how far it sweeps.

    The phase step between neighbours gives a first value, which clipping and noise disturb. Ever
    longer lags refine it for as long as the phase keeps in step.
    """
    count = len(iq) // 2
    if count < 2:
        return np.nan, 0.0
    frequency, lag = _turn(_lagged(iq, 0, count, 1), 0.0), 1
    while lag < count // 2:
        lag = min(_LAG_GROWTH * lag, count // 2)
        product = _lagged(iq, 0, count, lag)
        error = _turn(product, lag * frequency)
        if product.real**2 + product.imag**2 < (_COHERENT * signal) ** 2 or abs(error) > 1.5:
            if count >= _SHORTEST_CHIRP:
                centre, sweep = _chirp(iq, signal / floor)
                if sweep != 0:
                    return centre, sweep
            break
        frequency += error / lag
    return frequency - 2 * math.pi * math.floor(frequency / (2 * math.pi) + 0.5), 0.0


@helper
def _chirp(iq: Singles, snr: float) -> tuple[float, float]:
    """Return centre and sweep from the four quarters; no sweep unless they move steadily."""
    steps = len(iq) // 2 - 1
    frequency = total = 0.0
    least, most, rise = np.inf, -np.inf, 0.0
    for quarter in range(4):
        product = _lagged(iq, quarter * steps // 4, (quarter + 1) * steps // 4 + 1, 1)
        change = _turn(product, frequency)
        frequency += change
        total += frequency
        if quarter:
            least, most, rise = min(least, change), max(most, change), rise + change
    noise = math.sqrt(32 / (snr * steps**2) + 4 / (snr**2 * steps))
    steady = least > rise / 12 if rise > 0 else most < rise / 12
    centre = total / 4 - 2 * math.pi * math.floor(total / (8 * math.pi) + 0.5)
    return centre, rise * 4 / 3 if steady and abs(rise) > 3 * noise else 0.0


@helper
def _reach(iq: Singles, dc_i: np.float32, dc_q: np.float32) -> float:
    # Positive floats order as their bits do, and a maximum of integers vectorises.
    most = np.int32(0)
    for n in range(len(iq) // 2):
        i, q = np.float32(abs(iq[2 * n] + dc_i)), np.float32(abs(iq[2 * n + 1] + dc_q))
        most = max(most, i.view(np.int32), q.view(np.int32))
    return np.float64(np.int32(most).view(np.float32))
