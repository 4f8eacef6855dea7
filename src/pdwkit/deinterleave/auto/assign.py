"""Giving each pulse to the gate that makes it likeliest. Every pulse passes this loop."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.cycle_search import least_scatter
from pdwkit.deinterleave.auto.cycles import follow
from pdwkit.deinterleave.auto.gates import BINS, WAIT, Gates, cycle_of, set_cycle
from pdwkit.jit import helper, kernel
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, PA, PW, RF, Pulses

NO_GATE = -1
# A pulse is not a gate's if it is this much less likely, in nats, than the gate's usual pulse.
# Coming within the dead time counts towards that, and so does an odd amplitude.
_MOST_DEFICIT, _CLASH_DEFICIT, _MOST_AMPLITUDE_DEFICIT = 16.0, 9.0, 3.0
# The log density of a stranger's amplitude, and of one that the gate's level does not predict.
_ANY_AMPLITUDE = -math.log(60.0)
_ODD_AMPLITUDE = _ANY_AMPLITUDE - 3.0
_COMEBACK_COST = 2.0
# A level that is followed no faster than this is a steady one.
_STEADY_GAIN = 0.1
_INDEX_BINS = 512
_BINS_A_DEGREE = _INDEX_BINS / FULL_CIRCLE_DEG
# A bearing is followed if it turns no faster than its known slope and this.
_FASTEST_TURN_DEG_A_US = 1e-5

Index = tuple[NDArray[np.uint64], FloatArray]  # bits by axis and bin, the bins' starts and scales
Columns = tuple[FloatArray, FloatArray, FloatArray]  # times, features, log widths


def assign(gates: Gates, pulses: Pulses) -> IntArray:
    """Return each pulse's gate, or -1, and move the gates on. Gates with a cycle choose first."""
    places = np.full(len(pulses), NO_GATE)
    if not len(gates) or not len(pulses):
        return places
    with np.errstate(invalid="ignore", divide="ignore"):
        log_widths = np.log(pulses.features[:, PW])
    masks = np.zeros((AOA + 1, _INDEX_BINS + 1, (len(gates) + 63) // 64), np.uint64)
    index = masks, np.zeros((AOA + 1, 2))
    columns = pulses.toa_us, pulses.features, log_widths
    if len(timed := np.flatnonzero(gates["period"])):
        _fill_index(gates, True, index, pulses.toa_us[0], pulses.toa_us[-1])
        fits = np.zeros((len(timed), len(pulses)), np.bool_)
        _within(gates, index, columns, (gates["period"] > 0).cumsum() - 1, fits)
        for number, fit in zip(timed, fits, strict=True):
            candidates = np.flatnonzero(fit)
            if len(candidates := candidates[places[candidates] == NO_GATE]):
                places[candidates[_on_time(gates[number], pulses.toa_us[candidates])]] = number
        masks.fill(0)
    _fill_index(gates, False, index, pulses.toa_us[0], pulses.toa_us[-1])
    gates["near_pulse"] = -1
    _assign(gates, index, columns, places)
    return places


def _on_time(gate: np.void, times: FloatArray) -> IntArray:
    """Return which of these times continue a gate's cycle, and move it on."""
    resumed = bool(np.isfinite(gate["last_us"]))
    with_last = np.concatenate([[gate["last_us"]][:resumed], times])
    train = follow(with_last, cycle_of(gate), least_scatter(gate["tick_us"]), resumed=resumed)
    members = train.members[train.members >= resumed] - resumed
    if len(members):
        set_cycle(gate, train.cycle)
        gate["last_us"] = times[members[-1]]
    return members


@kernel
def _fill_index(gates: Gates, timed: bool, index: Index, first_us: float, last_us: float) -> None:
    """For bins of frequency, width and bearing, set a bit for each gate that may reach them.

    Only gates with a cycle are entered, or only those without. The last bin has them all, for
    pulses that lack the value.
    """
    masks, grid = index
    for axis in (RF, PW, AOA):
        start, end = math.inf, -math.inf
        for gate in gates:
            if gate["scale"][axis]:
                start = min(start, gate["low"][axis])
                end = max(end, gate["low"][axis] + BINS / gate["scale"][axis])
        if start < end:
            grid[axis, 0], grid[axis, 1] = start, _INDEX_BINS / (end - start)
        for number in range(len(gates)):
            gate = gates[number]
            bit = np.uint64((gate["period"] > 0) == timed) << np.uint64(number % 64)
            first, last = 0, _INDEX_BINS - 1
            low, high = gate["low"][axis], gate["low"][axis] + BINS / gate["scale"][axis]
            if gate["scale"][axis] and axis != AOA:
                first, last = _bin(grid, axis, low), _bin(grid, axis, high)
            elif gate["scale"][axis]:
                age = max(abs(first_us - gate["bearing_us"]), abs(last_us - gate["bearing_us"]))
                turn = abs(gate["slope"]) * age + _FASTEST_TURN_DEG_A_US * (last_us - first_us)
                if high - low + 2 * turn < FULL_CIRCLE_DEG:
                    first = math.floor((gate["bearing"] + low - turn) * _BINS_A_DEGREE)
                    last = math.floor((gate["bearing"] + high + turn) * _BINS_A_DEGREE)
            masks[axis, _INDEX_BINS, number // 64] |= bit
            for place in range(first, last + 1):
                masks[axis, place & (_INDEX_BINS - 1), number // 64] |= bit


@helper
def _bin(grid: FloatArray, axis: int, value: float) -> int:
    if not math.isfinite(value):
        return _INDEX_BINS
    return int(min(max((value - grid[axis, 0]) * grid[axis, 1], 0.0), _INDEX_BINS - 1.0))


@helper
def _off_course(gate: np.void, time: float, bearing: float) -> float:
    reach = gate["slope_reach_us"]
    off = (
        bearing
        - gate["bearing"]
        - gate["slope"] * min(max(time - gate["bearing_us"], -reach), reach)
    )
    return float(off - FULL_CIRCLE_DEG * np.rint(off * (1 / FULL_CIRCLE_DEG)))


@helper
def _weigh(gate: np.void, axis: int, value: float) -> tuple[float, float]:
    """Return a value's log odds against the background, and its deficit; inf outside the gate."""
    if gate["scale"][axis] == 0 or not math.isfinite(value):
        return 0.0, 0.0
    place = (value - gate["low"][axis]) * gate["scale"][axis]
    if not 0 <= place < BINS:
        return 0.0, math.inf
    density = gate["table"][axis, int(place)]
    return density, gate["usual"][axis] - density


@helper
def _bins(grid: FloatArray, rf: float, pw: float, aoa: float) -> tuple[int, int, int]:
    turn = math.floor(aoa * _BINS_A_DEGREE) % _INDEX_BINS if math.isfinite(aoa) else _INDEX_BINS
    return _bin(grid, RF, rf), _bin(grid, PW, pw), turn


@kernel
def _within(gates: Gates, index: Index, columns: Columns, rows: IntArray, fits: BoolArray) -> None:
    """Mark, in each gate's row, the pulses after its last whose features fit it."""
    (masks, grid), (times, features, log_widths) = index, columns
    for i in range(len(times)):
        rf_bin, pw_bin, aoa_bin = _bins(grid, features[i, RF], log_widths[i], features[i, AOA])
        for word in range(masks.shape[2]):
            bits = masks[RF, rf_bin, word] & masks[PW, pw_bin, word] & masks[AOA, aoa_bin, word]
            while bits:
                number = 64 * word + int(trailing_zeros(bits))
                bits &= bits - np.uint64(1)
                gate = gates[number]
                deficit = _weigh(gate, RF, features[i, RF])[1] + _weigh(gate, PW, log_widths[i])[1]
                deficit += _weigh(gate, AOA, _off_course(gate, times[i], features[i, AOA]))[1]
                if gate["level_step"] > 0 and gate["level_gain"] < _STEADY_GAIN:
                    odd = abs(features[i, PA] - gate["level"]) / gate["level_step"]
                    deficit += odd - 1 if odd > 1 else 0.0
                fits[rows[number], i] = deficit <= _MOST_DEFICIT and times[i] > gate["last_us"]


@kernel
def _assign(gates: Gates, index: Index, columns: Columns, places: IntArray) -> None:
    (masks, grid), (times, features, log_widths) = index, columns
    for i in range(len(times)):
        if places[i] != NO_GATE:
            continue
        time, rf, pw, pa = times[i], features[i, RF], log_widths[i], features[i, PA]
        rf_bin, pw_bin, aoa_bin = _bins(grid, rf, pw, features[i, AOA])
        chosen, best, chosen_off = NO_GATE, -math.inf, 0.0
        for word in range(masks.shape[2]):
            bits = masks[RF, rf_bin, word] & masks[PW, pw_bin, word] & masks[AOA, aoa_bin, word]
            while bits:
                number = 64 * word + int(trailing_zeros(bits))
                bits &= bits - np.uint64(1)
                gate = gates[number]
                off = _off_course(gate, time, features[i, AOA])
                score, deficit = _weigh(gate, AOA, off)
                if deficit == math.inf:
                    continue
                rf_score, rf_deficit = _weigh(gate, RF, rf)
                pw_score, pw_deficit = _weigh(gate, PW, pw)
                background = gate["background"][WAIT]
                background += gate["background"][AOA] * (score != 0)
                background += gate["background"][RF] * (rf_score != 0)
                background += gate["background"][PW] * (pw_score != 0)
                score += rf_score + pw_score
                deficit += rf_deficit + pw_deficit

                wait = time - gate["last_us"]
                if not math.isnan(pa):
                    background += _ANY_AMPLITUDE
                    if gate["level_step"] > 0 and wait >= 0:
                        odd = abs(pa - gate["level"]) / gate["level_step"]
                        score += max(gate["level_peak"] - odd, _ODD_AMPLITUDE)
                        deficit += min(odd - 1, _MOST_AMPLITUDE_DEFICIT)
                    else:
                        score += _ANY_AMPLITUDE
                if 0 <= wait < gate["dead_us"]:
                    deficit += _CLASH_DEFICIT
                if deficit > _MOST_DEFICIT:
                    continue

                # Most pulses have one gate to go to, and stand far above the noise at any time.
                alone = bits == 0 and chosen == NO_GATE and word == masks.shape[2] - 1
                if (
                    alone
                    and 0 <= wait * gate["rate"] < 16
                    and score + gate["least_hazard"] > background
                ):
                    chosen, chosen_off = number, off
                    break
                place = (math.log(abs(wait) + 1e-300) - gate["low"][WAIT]) * gate["scale"][WAIT]
                if wait >= 0 and place < BINS:
                    score += gate["table"][WAIT, int(max(place, 0.0))]
                else:
                    # After a silence, one fitting pulse is little; a second soon after is more.
                    silence = min(abs(time - gate["last_near_us"]), abs(time - gate["first_us"]))
                    score -= math.log(silence + 1 / gate["rate"]) + _COMEBACK_COST
                    if score <= background:
                        gate["last_near_us"], gate["near_pulse"] = time, i
                if score > best and score > background:
                    chosen, best, chosen_off = number, score, off

        if chosen != NO_GATE:
            places[i] = chosen
            gate = gates[chosen]
            wait = time - gate["last_us"]
            # The pulse that ended a silence is borne out by the next.
            near, gate["near_pulse"] = gate["near_pulse"], -1
            if near >= 0 and places[near] == NO_GATE and (time - times[near]) * gate["rate"] < 3:
                places[near] = chosen
            if wait >= 0:
                gate["taken"] += 1
                gate["clashes"] += wait <= gate["dead_us"]
                gate["last_us"] = gate["last_near_us"] = time
                if not math.isnan(chosen_off):
                    gate["bearing"] = features[i, AOA] - (1 - gate["bearing_gain"]) * chosen_off
                    gate["bearing_us"] = time
                if not math.isnan(pa):
                    gate["level"] += gate["level_gain"] * (pa - gate["level"])
