"""Keeping together the humps of one train: a hopper's channels, or an emitter's widths."""

from functools import cache

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.deinterleave.auto.density import Humps
from pdwkit.deinterleave.auto.kinship import kinship
from pdwkit.deinterleave.auto.likeness import UNLIKE_DB, in_other_bands
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import (
    MIXED_SHARE,
    NEXT_IN_TRAIN,
    clash_share,
    dead_time,
    order_evidence,
)
from pdwkit.pulses import PA, RF

_LEAST_ORDER = 10.0
# A stranger's pulses clash with a train's at about a third of their meetings, or more.
_STRANGER_CLASHES, _TELLING_MEETINGS = 0.08, 10


def may_be_one_train(node: Piece, order: IntArray, humps: Humps) -> bool:
    """Judge by the humps alone, since the floors hold the noise."""
    if len(humps.humps) + len(humps.floors) < 2:
        return False
    times = node.times[np.sort(np.concatenate([order[start:stop] for start, stop in humps.humps]))]
    if len(times) < max(3, len(node) / 3) or clash_share(times) > 2 * MIXED_SHARE + 2 / len(times):
        return False
    return order_evidence(times, least_gap=0.1) > min(len(times) / 10, _LEAST_ORDER)


def rejoined(
    node: Piece, axis: int, order: IntArray, humps: Humps, min_pulses: int
) -> list[IntArray]:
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
    # An even beat makes channels one hopper, but widths only if more than the beat agrees.
    even = node.is_metronome and (axis == RF or node.roughness_db is not None)

    @cache
    def part(number: int) -> Piece:
        return node[np.sort(order[slice(*ranges[number])])]

    def is_kin(number: int) -> bool:
        rest = np.flatnonzero(quiet & (part_of != number))
        return len(rest) < 2 or bool(kinship(part(number), node[rest]))

    def takes_turns(number: int, size: int) -> bool:
        if not meetings[number] or clashes[number] > _STRANGER_CLASHES * meetings[number]:
            return False
        if size < min_pulses:  # too few to tell by: strays, unless between others or a fair share
            return bool(inner_start <= ranges[number][0] < inner_stop or size > len(node) / 12)
        slow = meetings[number] < size / 8 and size > len(node) / 8
        far = in_other_bands(*node.points[RF, order[[ranges[number][0], ranges[largest][0]]]])
        if slow or far or meetings[number] < min(_TELLING_MEETINGS, size):
            return is_kin(number)
        # Two clocks at related rates never clash either, which takes a closer look.
        if even or not part(number).is_metronome:
            return True
        partner = largest if number != largest else own[0]
        return len(part(partner)) < 2 or bool(kinship(part(number), part(partner)))

    sizes = [stop - start for start, stop in ranges]
    largest = int(np.argmax(sizes[: len(humps.humps)]))
    sizeable = [
        ranges[n] for n in range(len(humps.humps)) if sizes[n] >= min_pulses or n == largest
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
    meet = (part_of[1:] != part_of[:-1]) & (intervals <= NEXT_IN_TRAIN * node.interval)
    unlike = np.abs(np.diff(node.points[PA])) > UNLIKE_DB
    meetings, clashes, unlikes = (
        np.bincount(np.append(part_of[1:][which], part_of[:-1][which]), minlength=parts)[:parts]
        for which in (meet, meet & (intervals <= dead_time(ordered)), meet & unlike)
    )
    return meetings, np.where(2 * unlikes > meetings, unlikes, clashes)
