"""A quick look through the gates for those that may be one gate's kin."""

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import turn
from pdwkit.deinterleave.auto.gates import BINS, Gates
from pdwkit.deinterleave.auto.likeness import UNLIKE_DB, drift_deg
from pdwkit.deinterleave.auto.table import HISTORY_PULSES, GateTable
from pdwkit.jit import helper, kernel
from pdwkit.pulses import AOA, PA, PW, RF

_MOST_CANDIDATES = 16
_LEVEL_MARGIN_DB = 4.0
# Even two of 16 channels, each with a long dead time, are further apart than this share of it.
_CLOSE_SHARE = 0.06
_MEETINGS_COUNTED = 256
_RULED_OUT, _POSSIBLE, _ONE_SIGNATURE = 0, 1, 2


class Candidates:
    """For one batch, whose first pulse is at `start_us`."""

    def __init__(self, table: GateTable, start_us: float) -> None:
        self._table, self._start_us = table, start_us
        self._courses = _courses(table.gates)

    def refitted(self, number: int) -> None:
        """Note that a gate has changed."""
        self._courses[:, number] = _courses(self._table.gates[number : number + 1])[:, 0]

    def of(self, number: int, among: BoolArray) -> list[int]:
        """Other emitters' gates at about this bearing, and at this level or with this signature."""
        table, (bearings, times, slopes, reaches) = self._table, self._courses
        drift = drift_deg(slopes + slopes[number], np.abs(times - times[number]))
        apart = np.abs(turn(bearings - bearings[number])) - drift
        near = (among & (apart <= 0.65 * np.maximum(reaches, reaches[number]))).nonzero()[0]
        verdicts = np.empty(len(near), np.int64)
        _screen(table.gates, table.rings, table.written, number, near, self._start_us, verdicts)
        found = near[verdicts != _RULED_OUT]
        if len(found) > _MOST_CANDIDATES:
            silence = np.abs(table.gates["last_us"][found] - table.gates["last_us"][number])
            order = np.lexsort((silence, -verdicts[verdicts != _RULED_OUT]))
            found = found[order[:_MOST_CANDIDATES]]
        return list(found.tolist())


def _courses(gates: Gates) -> FloatArray:
    with np.errstate(divide="ignore"):
        reaches = gates["low"][:, AOA] + BINS / gates["scale"][:, AOA]
    return np.array([gates["bearing"], gates["bearing_us"], np.abs(gates["slope"]), reaches])


@kernel
def _screen(
    gates: Gates,
    rings: FloatArray,
    written: IntArray,
    number: int,
    others: IntArray,
    start_us: float,
    verdicts: IntArray,
) -> None:
    own = gates[number]
    for k in range(len(others)):
        other = gates[others[k]]
        signature = _overlap(own, other, RF) and _overlap(own, other, PW)
        level = (
            other["level_span"][0] < own["level_span"][1] + _LEVEL_MARGIN_DB
            and other["level_span"][1] > own["level_span"][0] - _LEVEL_MARGIN_DB
        )
        verdicts[k] = _RULED_OUT
        if other["emitter"] != own["emitter"] and (level or signature):
            met, ruled_out = _encounter(rings, written, own, other)
            # A change of mode may lie further back in this batch than the histories reach.
            long = max(own["pulses"], other["pulses"]) > HISTORY_PULSES
            if not ruled_out and (signature or met or (long and other["last_us"] > start_us)):
                verdicts[k] = _ONE_SIGNATURE if signature else _POSSIBLE


@helper
def _overlap(one: np.void, other: np.void, axis: int) -> bool:
    ahead = other["low"][axis] - one["low"][axis]
    return bool(ahead * one["scale"][axis] < BINS and -ahead * other["scale"][axis] < BINS) or not (
        one["scale"][axis] * other["scale"][axis]
    )


@helper
def _encounter(
    rings: FloatArray, written: IntArray, one: np.void, other: np.void
) -> tuple[bool, bool]:
    """Say whether two gates' last pulses come near each other, and if they rule kinship out."""
    mine, theirs = rings[one["serial"]], rings[other["serial"]]
    end, other_end = written[one["serial"]], written[other["serial"]]
    least, most = min(one["dead_us"], other["dead_us"]), max(one["dead_us"], other["dead_us"])
    i, j = max(end - HISTORY_PULSES, 0), max(other_end - HISTORY_PULSES, 0)
    if i == end or j == other_end:
        return False, False
    apart = max(
        mine[i % HISTORY_PULSES, 1] - theirs[(other_end - 1) % HISTORY_PULSES, 1],
        theirs[j % HISTORY_PULSES, 1] - mine[(end - 1) % HISTORY_PULSES, 1],
    )
    near, meetings, close, unlike = False, 0, 0, 0
    while apart < 16 * most and i < end and j < other_end and meetings < _MEETINGS_COUNTED:
        pulse, other_pulse = mine[i % HISTORY_PULSES], theirs[j % HISTORY_PULSES]
        lag = pulse[1] - other_pulse[1]
        near |= abs(lag) < 16 * most
        if abs(lag) < 2.5 * least:
            meetings += 1
            close += abs(lag) < _CLOSE_SHARE * least
            unlike += abs(pulse[2 + PA] - other_pulse[2 + PA]) > UNLIKE_DB
            if unlike > 32 + 0.6 * meetings or close > 2 + _MEETINGS_COUNTED * _CLOSE_SHARE / 4:
                break
        i += lag <= 0
        j += lag > 0
    return near, close >= 2 + meetings * _CLOSE_SHARE / 4 or unlike > 2 + 0.6 * meetings
