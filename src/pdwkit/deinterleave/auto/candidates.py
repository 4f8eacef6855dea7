"""A quick look through the gates for those that may be one gate's kin."""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import shortest_turn
from pdwkit.deinterleave.auto.gates import BINS, Gates
from pdwkit.deinterleave.auto.likeness import UNLIKE_DB, drift_deg
from pdwkit.deinterleave.auto.table import HISTORY_PULSES, GateTable
from pdwkit.jit import helper, kernel
from pdwkit.pulses import AOA, PA, PW, RF

_MOST_CANDIDATES = 16
_LEVEL_MARGIN_DB = 4.0
# Even two of 16 channels, each with a long dead time, are further apart than this share of it.
_CLOSE_SHARE = 0.06
_MEETINGS_COUNTED, _STRIDE = 256, 16
# As shares of a gate's reach: about three standard deviations, and half of that.
_NEAR_BEARING, _SAME_BEARING = 0.65, 0.35
# In a crowd, many strangers agree in bearing and level. Few of another width get a closer look.
_OTHER_WIDTH, _CROWD, _OTHER_WIDTHS_SCREENED = 2.0, 4, 8


class Candidates:
    """For one batch, in which each gate has so many pulses."""

    def __init__(self, table: GateTable, counts: IntArray) -> None:
        self._table, self._counts = table, counts
        self._courses = _courses(table.gates)
        self._room = np.empty(len(counts), np.int64), np.empty(len(counts))

    def fused(self, number: int, gone: int) -> None:
        """Note that a gate has taken in another."""
        self._courses[:, number] = _courses(self._table.gates[number : number + 1])[:, 0]
        self._courses[0, gone] = np.nan

    def of(self, number: int) -> list[int]:
        """Other emitters' gates at about this bearing, and at this level or with this signature."""
        table, (near, doubts) = self._table, self._room
        count = _near_in_bearing(self._courses, number, near, doubts)
        histories = table.rings, table.written
        count = _screen(table.gates, histories, number, self._counts, near[:count], doubts)
        return list(near[:count].tolist())


def _courses(gates: Gates) -> FloatArray:
    with np.errstate(divide="ignore"):
        reaches = gates["low"][:, AOA] + BINS / gates["scale"][:, AOA]
    return np.array([gates["bearing"], gates["bearing_us"], np.abs(gates["slope"]), reaches])


@kernel
def _near_in_bearing(courses: FloatArray, number: int, near: IntArray, doubts: FloatArray) -> int:
    """List the gates near one's bearing, the nearest first, and return their count.

    The doubt is how far off each is, beyond any drift, in the wider reach of the two.
    """
    (bearing, time, slope, reach), count = courses[:, number], 0
    for k in range(len(doubts)):
        drift = drift_deg(courses[2, k] + slope, abs(courses[1, k] - time))
        doubts[k] = (abs(shortest_turn(courses[0, k] - bearing)) - drift) / max(
            courses[3, k], reach
        )
    for k in range(len(doubts)):
        if doubts[k] <= _NEAR_BEARING:
            count = _listed(near, doubts, count, k, doubts[k])
    return count


@helper
def _listed(numbers: IntArray, doubts: FloatArray, count: int, number: int, doubt: float) -> int:
    """Add a gate to so many that are in the order of their doubts. Return the new count."""
    place = count
    while place and doubts[place - 1] > doubt:
        numbers[place], doubts[place] = numbers[place - 1], doubts[place - 1]
        place -= 1
    numbers[place], doubts[place] = number, doubt
    return count + 1


@kernel
def _screen(
    gates: Gates,
    histories: tuple[FloatArray, IntArray],
    number: int,
    counts: IntArray,
    others: IntArray,
    doubts: FloatArray,
) -> int:
    """Put first the other gates that are worth a closer look, and return how many those are."""
    own, screened, possible, alike = gates[number], 0, 0, 0
    for k in range(len(others)):
        other = gates[others[k]]
        width = _overlap(own, other, PW)
        signature = width and _overlap(own, other, RF)
        doubt = max(doubts[k], 0.0)
        if other["emitter"] == own["emitter"] or not (signature or _levels_agree(own, other)):
            continue
        screened += not width
        if not width and doubt > (_SAME_BEARING if screened <= _OTHER_WIDTHS_SCREENED else 0.0):
            continue
        met, ruled_out, unlike = _encounter(*histories, own, other)
        # A change of mode may lie further back in this batch than the histories reach.
        long = max(counts[number], counts[others[k]]) > HISTORY_PULSES and counts[others[k]] > 0
        if signature and not ruled_out:
            silence = abs(other["last_us"] - own["last_us"]) * own["rate"]
            doubt = -1 / (1 + silence)
        elif not ruled_out and (met or long):
            doubt += unlike + _OTHER_WIDTH * (not width)
        else:
            continue
        possible = _listed(others, doubts, possible, others[k], doubt)
        alike += doubt < _OTHER_WIDTH
    return min(possible, alike + 1 + (possible - alike < _CROWD), _MOST_CANDIDATES)


@helper
def _levels_agree(one: np.void, other: np.void) -> bool:
    if not one["level_step"] * other["level_step"]:
        return True
    pulses = 1 + abs(one["last_us"] - other["last_us"]) * max(one["rate"], other["rate"])
    reach = UNLIKE_DB + 2 * max(one["level_step"], other["level_step"]) * pulses
    return bool(
        abs(one["level"] - other["level"]) < reach
        and other["level_span"][0] < one["level_span"][1] + _LEVEL_MARGIN_DB
        and other["level_span"][1] > one["level_span"][0] - _LEVEL_MARGIN_DB
    )


@helper
def _overlap(one: np.void, other: np.void, axis: int) -> bool:
    ahead = other["low"][axis] - one["low"][axis]
    return bool(ahead * one["scale"][axis] < BINS and -ahead * other["scale"][axis] < BINS) or not (
        one["scale"][axis] * other["scale"][axis]
    )


@helper
def _stride_to(ring: FloatArray, start: int, end: int, time: float) -> int:
    """Go through a history in strides, to shortly before a time."""
    while start + _STRIDE < end and ring[(start + _STRIDE) % HISTORY_PULSES, 1] < time:
        start += _STRIDE
    return start


@helper
def _encounter(
    rings: FloatArray, written: IntArray, one: np.void, other: np.void
) -> tuple[bool, bool, float]:
    """Say whether two gates' last pulses come near each other, and if they rule kinship out.

    The last value is the share of their meetings at unlike amplitudes.
    """
    mine, theirs = rings[one["serial"]], rings[other["serial"]]
    end, other_end = written[one["serial"]], written[other["serial"]]
    least, most = min(one["dead_us"], other["dead_us"]), max(one["dead_us"], other["dead_us"])
    i, j = max(end - HISTORY_PULSES, 0), max(other_end - HISTORY_PULSES, 0)
    if i == end or j == other_end:
        return False, False, 0.0
    apart = max(
        mine[i % HISTORY_PULSES, 1] - theirs[(other_end - 1) % HISTORY_PULSES, 1],
        theirs[j % HISTORY_PULSES, 1] - mine[(end - 1) % HISTORY_PULSES, 1],
    )
    i, j = (
        _stride_to(mine, i, end, theirs[j % HISTORY_PULSES, 1] - 16 * most),
        _stride_to(theirs, j, other_end, mine[i % HISTORY_PULSES, 1] - 16 * most),
    )
    near, meetings, close, early, later, unlike = False, 0, 0, 0, 0, 0
    while apart < 16 * most and i < end and j < other_end and meetings < _MEETINGS_COUNTED:
        pulse, other_pulse = mine[i % HISTORY_PULSES], theirs[j % HISTORY_PULSES]
        lag = pulse[1] - other_pulse[1]
        near |= abs(lag) < 16 * most
        if abs(lag) < 2.5 * least:
            meetings += 1
            close += abs(lag) < _CLOSE_SHARE * least
            # Two such channels keep one distance, while strangers come at all.
            early += abs(lag) < 0.2 * least
            later += 0.4 * least < abs(lag) < 0.6 * least
            unlike += abs(pulse[2 + PA] - other_pulse[2 + PA]) > UNLIKE_DB
            if unlike > 8 + 0.6 * meetings or min(early, later) > 5 + 0.02 * meetings:
                break
        i += lag <= 0
        j += lag > 0
    clashing = max(close, min(early, later)) >= 2 + meetings * _CLOSE_SHARE / 4
    return near, clashing or unlike > 2 + 0.6 * meetings, (unlike + 0.2) / (meetings + 1)
