"""Giving each pulse to the gate that makes it likeliest. Every pulse passes this loop."""

import math

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import shortest_turn
from pdwkit.deinterleave.auto.cycles import MOST_TRIES, follow
from pdwkit.deinterleave.auto.gates import (
    BINS,
    TABLE_STEP,
    WAIT,
    Gates,
    cycle_of,
    is_blind,
    set_cycle,
)
from pdwkit.deinterleave.auto.index import Block, blocks
from pdwkit.deinterleave.auto.logarithm import rough_log
from pdwkit.jit import helper, kernel
from pdwkit.pulses import AOA, PA, PW, RF, Pulses

NO_GATE = -1
# A pulse is not a gate's if it is this much less likely, in nats, than the gate's usual pulse.
# Coming within the dead time counts towards that, and so does an odd amplitude.
_MOST_DEFICIT, _CLASH_DEFICIT, _MOST_AMPLITUDE_DEFICIT = 16.0, 9.0, 3.0
# The log density of a stranger's amplitude, and of one that the gate's level does not predict.
_ANY_AMPLITUDE = -math.log(60.0)
_ODD_AMPLITUDE = _ANY_AMPLITUDE - 3.0
_COMEBACK_COST = 2.0
# Enough to pick up a burst anywhere among some thousand pulses with its features.
_LEAST_TRIES = 20_000
# A level that is followed no faster than this is a steady one.
_STEADY_GAIN = 0.1


def assign(gates: Gates, pulses: Pulses) -> IntArray:
    """Return each pulse's gate, or -1, and move the gates on. Gates with a cycle choose first."""
    places = np.full(len(pulses), NO_GATE)
    if not len(gates) or not len(pulses):
        return places
    open_ = ~gates["retired"]
    timed = open_ & (gates["period"] > 0)
    if timed.any():
        _assign_timed(gates, timed, pulses, places)
    gates["near_pulse"] = -1
    for block in blocks(gates, open_ & ~timed, pulses):
        _assign(gates, block, pulses.toa_us, pulses.features, places)
    return places


def _assign_timed(gates: Gates, timed: BoolArray, pulses: Pulses, places: IntArray) -> None:
    choosy = timed & ~is_blind(gates)
    rows = choosy.cumsum() - 1
    fits = np.zeros((np.count_nonzero(choosy), len(pulses)), np.bool_)
    for block in blocks(gates, choosy, pulses):
        _within(gates, block, pulses.toa_us, pulses.features, rows, fits)
    free, tries = np.ones(len(pulses), np.bool_), MOST_TRIES / np.count_nonzero(timed)
    for number in timed.nonzero()[0].tolist():
        candidates = (free & fits[rows[number]] if choosy[number] else free).nonzero()[0]
        own_tries = max(tries, _LEAST_TRIES * choosy[number])
        members = candidates[_on_time(gates[number], pulses.toa_us[candidates], own_tries)]
        places[members], free[members] = number, False


def _on_time(gate: np.void, times: FloatArray, tries: float) -> IntArray:
    """Return which of these times continue a gate's cycle, and move it on."""
    if (first := int(times.searchsorted(gate["last_us"], "right"))) == len(times):
        return np.zeros(0, np.int64)
    resumed = math.isfinite(gate["last_us"])
    with_last = np.append(gate["last_us"], times[first:]) if resumed else times
    train = follow(with_last, cycle_of(gate), gate["tick_us"], resumed=resumed, tries=tries)
    members = train.members[train.members >= resumed] - resumed + first
    if len(members):
        set_cycle(gate, train.cycle)
        gate["last_us"] = times[members[-1]]
    return members


@helper
def _off_course(gate: np.void, time: float, bearing: float) -> float:
    reach = gate["slope_reach_us"]
    off = (
        bearing
        - gate["bearing"]
        - gate["slope"] * min(max(time - gate["bearing_us"], -reach), reach)
    )
    return shortest_turn(off)


@helper
def _weigh(gate: np.void, axis: int, value: float) -> tuple[float, float]:
    """Return a value's log odds against the background, and its deficit; inf outside the gate."""
    place = (value - gate["low"][axis]) * gate["scale"][axis]
    if 0 < place < BINS:
        deficit = gate["table"][axis, np.uint32(place)] * TABLE_STEP
        return gate["usual"][axis] - deficit - gate["background"][axis], deficit
    return 0.0, math.inf if abs(place) > 0 else 0.0


@helper
def _background(gate: np.void, rf: float, pw: float, aoa: float) -> float:
    total = gate["background"][WAIT]
    for axis, value in ((RF, rf), (PW, pw), (AOA, aoa)):
        if gate["scale"][axis] and not math.isnan(value):
            total += gate["background"][axis]
    return float(total)


@kernel
def _within(
    gates: Gates,
    block: Block,
    times: FloatArray,
    features: FloatArray,
    rows: IntArray,
    fits: BoolArray,
) -> None:
    """Mark in each listed gate's row the pulses that fit it."""
    first, log_widths, ends, numbers = block
    end = 0
    for k in range(len(ends)):
        i, start, end = first + k, end, ends[k]
        for number in numbers[start:end]:
            gate = gates[number]
            deficit = _weigh(gate, RF, features[i, RF])[1] + _weigh(gate, PW, log_widths[k])[1]
            deficit += _weigh(gate, AOA, _off_course(gate, times[i], features[i, AOA]))[1]
            if gate["level_step"] > 0 and gate["level_gain"] < _STEADY_GAIN:
                odd = abs(features[i, PA] - gate["level"]) / gate["level_step"]
                deficit += odd - 1 if odd > 1 else 0.0
            fits[rows[number], i] = deficit <= _MOST_DEFICIT


@kernel
def _assign(
    gates: Gates, block: Block, times: FloatArray, features: FloatArray, places: IntArray
) -> None:
    first, log_widths, ends, numbers = block
    end = 0
    for k in range(len(ends)):
        # Unsigned indices spare the test for one that counts from the end.
        i, start, end = np.uint64(first + k), end, ends[k]
        if places[i] != NO_GATE:
            continue
        time, rf, pw, pa = times[i], features[i, RF], log_widths[k], features[i, PA]
        chosen, best, chosen_off = NO_GATE, -math.inf, 0.0
        for pair in range(start, end):
            number = numbers[np.uint64(pair)]
            gate = gates[np.uint64(number)]
            off = _off_course(gate, time, features[i, AOA])
            score, deficit = _weigh(gate, AOA, off)
            rf_score, rf_deficit = _weigh(gate, RF, rf)
            pw_score, pw_deficit = _weigh(gate, PW, pw)
            score += rf_score + pw_score - gate["background"][WAIT]
            deficit += rf_deficit + pw_deficit
            wait = time - gate["last_us"]
            if gate["level_step"] > 0 and wait >= 0 and not math.isnan(pa):
                odd = abs(pa - gate["level"]) / gate["level_step"]
                score += max(gate["level_peak"] - odd, _ODD_AMPLITUDE) - _ANY_AMPLITUDE
                deficit += min(odd - 1, _MOST_AMPLITUDE_DEFICIT)
            if 0 <= wait < gate["dead_us"]:
                deficit += _CLASH_DEFICIT
            if deficit > _MOST_DEFICIT:
                continue

            # Most pulses have one gate to go to, and stand far above the noise at any time.
            alone = pair == end - 1 and chosen == NO_GATE
            if alone and 0 <= wait * gate["rate"] < 16 and score + gate["least_hazard"] > 0:
                chosen, chosen_off = number, off
                break
            place = (rough_log(abs(wait)) - gate["low"][WAIT]) * gate["scale"][WAIT]
            if wait >= 0 and place < BINS:
                score += (
                    gate["usual"][WAIT] - gate["table"][WAIT, int(max(place, 0.0))] * TABLE_STEP
                )
            else:
                # After a silence, one fitting pulse is little; a second soon after is more.
                silence = min(abs(time - gate["last_near_us"]), abs(time - gate["first_us"]))
                score -= rough_log(silence + 1 / gate["rate"]) + _COMEBACK_COST
                if score <= 0:
                    gate["last_near_us"], gate["near_pulse"] = time, i
            if score > 0:
                # Rivals are compared by their own densities, whatever noise each expects.
                score += _background(gate, rf, pw, off)
                if score > best:
                    chosen, best, chosen_off = number, score, off

        if chosen != NO_GATE:
            places[i] = chosen
            gate = gates[np.uint64(chosen)]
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
