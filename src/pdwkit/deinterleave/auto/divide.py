"""Cutting a pool of pulses into pieces that no valley on any axis runs through."""

from functools import cache

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE, unrolled
from pdwkit.deinterleave.auto.density import Humps, find_humps
from pdwkit.deinterleave.auto.kinship import BURST_PULSES, UNLIKE_DB, is_metronome, kinship
from pdwkit.deinterleave.auto.overlap import two_trains
from pdwkit.deinterleave.auto.pieces import KNOWN_SHARE, Piece
from pdwkit.deinterleave.auto.rhythm import MIXED_SHARE, clash_share, dead_time, order_evidence
from pdwkit.pulses import AOA, PA, PW

# A cut at a shallow valley takes the tails off clusters, so deep ones on any axis go first.
_DEEP_DIP, _DEEP_BEARING_DIP = 12.0, 5.0
_LEAST_ORDER = 10.0
# Trimming less than this share off a piece reveals no new valley.
_SLIGHT_TRIM = 0.1
# A burst has values of its own if they spread over less than this share of all the bursts'.
_BURST_SPREAD = 0.55
# A stranger's pulses clash with a train's at about a third of their meetings, or more.
_STRANGER_CLASHES, _TELLING_MEETINGS = 0.08, 10


def divide(pool: Piece, members: IntArray, min_pulses: int) -> list[IntArray]:
    """Return the pieces, as sorted indices. Pulses on the thin floor between them are in none."""
    pieces: list[IntArray] = []
    pending = [members]
    while pending:
        members = pending.pop()
        if len(members) >= min_pulses:
            parts, final = _cut(pool, members, min_pulses)
            if not final and 0 < sum(map(len, parts)) < len(members) / 2:
                # So large a floor may be a wide emitter, and the humps mere bumps on it.
                pending.append(np.setdiff1d(members, np.concatenate(parts), assume_unique=True))
            parts = [part for part in parts if len(part) >= min_pulses]
            (pieces if final else pending).extend(parts)
    return pieces


def _cut(pool: Piece, members: IntArray, min_pulses: int) -> tuple[list[IntArray], bool]:
    """Make one cut. Bearing goes first: it alone never runs between a hopper's channels."""
    node = pool[members]
    kept = np.ones(len(members), np.bool_)
    shallow = None
    for axis in SIGNATURE:
        if (found := _humps_on(node, axis)) is None:
            continue
        order, humps = found
        if axis != AOA and _may_be_one_train(node, order, humps):
            parts = _rejoined(node, order, humps, min_pulses)
        else:
            parts = [np.sort(order[start:stop]) for start, stop in humps.humps]
        if len(parts) > 1 and humps.deep:
            return [members[part] for part in parts], False
        if len(parts) > 1:
            shallow = shallow or parts
        else:
            outside = np.zeros(len(members), np.bool_)
            outside[order] = True
            outside[parts[0]] = False
            kept &= ~outside
            if kept.mean() < 0.7:
                return [members[kept]], False
    if parts := _by_burst(node, min_pulses) or shallow or []:
        return [members[part] for part in parts], False
    if kept.mean() < 1 - _SLIGHT_TRIM:
        return [members[kept]], False
    members = members[kept]
    sides = two_trains(pool[members], min_pulses) if len(members) >= 2 * min_pulses else []
    return ([members[side] for side in sides], False) if sides else ([members], True)


def _humps_on(node: Piece, axis: int) -> tuple[IntArray, Humps] | None:
    """Return the pulses that have this feature, in its order, and their humps."""
    known = np.flatnonzero(~np.isnan(node.points[axis]))
    if len(known) < max(3, KNOWN_SHARE * len(node)):
        return None
    values = node.points[axis, known]
    if axis == AOA:
        values = unrolled(values)
    order = np.argsort(values)
    return known[order], find_humps(values[order], _DEEP_BEARING_DIP if axis == AOA else _DEEP_DIP)


def _may_be_one_train(node: Piece, order: IntArray, humps: Humps) -> bool:
    """Judge by the humps alone, since the floors hold the noise."""
    if len(humps.humps) + len(humps.floors) < 2:
        return False
    times = node.times[np.sort(np.concatenate([order[start:stop] for start, stop in humps.humps]))]
    if len(times) < max(3, len(node) / 3) or clash_share(times) > 2 * MIXED_SHARE + 2 / len(times):
        return False
    return order_evidence(times, least_gap=0.1) > min(len(times) / 10, _LEAST_ORDER)


def _rejoined(node: Piece, order: IntArray, humps: Humps, min_pulses: int) -> list[IntArray]:
    """Return the humps, with those that take turns within one train put back together."""
    ranges = humps.humps + humps.floors
    part_of = np.full(len(node), len(ranges))
    for number, (start, stop) in enumerate(ranges):
        part_of[order[start:stop]] = number
    meetings, clashes = _meetings(node, part_of, len(ranges))
    # Noise clashes with every part, so the count is made again without it.
    clean = np.append(clashes <= 2 * _STRANGER_CLASHES * meetings, False)
    clean[: len(humps.humps)] = True
    if not (quiet := clean[part_of]).all():
        meetings, clashes = _meetings(node[np.flatnonzero(quiet)], part_of[quiet], len(ranges))
    even = is_metronome(node)

    @cache
    def part(number: int) -> Piece:
        return node[np.sort(order[slice(*ranges[number])])]

    def is_kin(number: int) -> bool:
        rest = np.flatnonzero(quiet & (part_of != number))
        return len(rest) < 2 or bool(kinship(part(number), node[rest]))

    def takes_turns(number: int, size: int) -> bool:
        if not meetings[number] or clashes[number] > _STRANGER_CLASHES * meetings[number]:
            return False
        if size < min_pulses:  # too few to tell by, and harmless only between others
            return bool(inner_start <= ranges[number][0] < inner_stop)
        slow = meetings[number] < size / 8 and size > len(node) / 8
        if slow or meetings[number] < _TELLING_MEETINGS:
            return is_kin(number)
        # Two clocks at related rates never clash either, which takes a closer look.
        if even or not is_metronome(part(number)):
            return True
        partner = largest if number != largest else own[0]
        return len(part(partner)) < 2 or bool(kinship(part(number), part(partner)))

    sizes = [stop - start for start, stop in ranges]
    largest = int(np.argmax(sizes[: len(humps.humps)]))
    sizeable = [hump for hump in humps.humps if hump[1] - hump[0] >= min_pulses] or [
        ranges[largest]
    ]
    inner_start, inner_stop = sizeable[0][0], sizeable[-1][1]
    own = [n for n, size in enumerate(sizes) if n != largest and takes_turns(n, size)]
    if own and (
        sum(sizes[n] for n in own) < sizes[largest] or takes_turns(largest, sizes[largest])
    ):
        own.append(largest)
    together = np.zeros(len(ranges) + 1, np.bool_)
    together[own] = True
    apart = [np.flatnonzero(part_of == n) for n in range(len(humps.humps)) if not together[n]]
    return [np.flatnonzero(together[part_of]), *apart] if own else apart


def _meetings(node: Piece, part_of: IntArray, parts: int) -> tuple[IntArray, IntArray]:
    """Count how often each part's pulse is next to another part's, and how often they clash.

    If most of a part's meetings are at unlike amplitudes, those are clashes too.
    """
    intervals, ordered = np.diff(node.times), node.intervals
    meet = (part_of[1:] != part_of[:-1]) & (intervals <= 2.5 * ordered[len(ordered) // 2])
    unlike = np.abs(np.diff(node.points[PA])) > UNLIKE_DB
    meetings, clashes, unlikes = (
        np.bincount(np.append(part_of[1:][which], part_of[:-1][which]), minlength=parts)[:parts]
        for which in (meet, meet & (intervals <= dead_time(ordered)), meet & unlike)
    )
    return meetings, np.where(2 * unlikes > meetings, unlikes, clashes)


def _by_burst(node: Piece, min_pulses: int) -> list[IntArray]:
    """Part bursts that keep to values, or an interval, of their own, as a beam's passes don't."""
    humps = find_humps(node.times, _DEEP_DIP).humps
    if sum(stop - start for start, stop in humps) == len(node) and len(humps) == 1:
        return []
    bursts = [np.arange(*hump) for hump in humps if hump[1] - hump[0] >= min_pulses]

    def spreads(index: IntArray | slice) -> FloatArray:
        values = np.sort(node.points[: PW + 1, index], axis=1)
        quarter = values.shape[1] // 4
        return np.asarray(values[:, -1 - quarter] - values[:, quarter])

    whole = _BURST_SPREAD * spreads(slice(None))
    tight = sum(len(burst) for burst in bursts if (spreads(burst) < whole).any())
    if tight > 0.7 * sum(map(len, bursts)):
        return bursts
    short = [node[burst] for burst in bursts if len(burst) <= BURST_PULSES]
    intervals = [burst.interval for burst in short if is_metronome(burst)]
    rates_differ = len(intervals) > max(1, len(bursts) / 2) and max(intervals) > 1.02 * min(
        intervals
    )
    return bursts if rates_differ else []
