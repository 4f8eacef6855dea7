"""Keeping together the humps of one train: a hopper's channels, or an emitter's widths."""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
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
from pdwkit.grouping import members_of
from pdwkit.jit import kernel
from pdwkit.pulses import AOA, PA, RF
from pdwkit.timing.echoes import WEAKER_DB, direct_pulses

_LEAST_ORDER = 10.0
# A stranger's pulses clash with a train's at about a third of their meetings, or more.
_STRANGER_CLASHES, _TELLING_MEETINGS = 0.08, 10


def may_be_one_train(node: Piece, part_of: IntArray, humps: Humps) -> bool:
    """Judge by the humps alone, since the floors hold the noise."""
    inside = ((part_of >= 0) & (part_of < len(humps.humps))).nonzero()[0]
    if len(inside) < max(3, len(node) / 3):
        return False
    core = node if len(inside) == len(node) else node[inside]
    if clash_share(core) > 2 * MIXED_SHARE + 2 / len(core):
        return False
    return order_evidence(core, least_gap=0.1) > min(len(core) / 10, _LEAST_ORDER)


def rejoined(
    node: Piece, axis: int, part_of: IntArray, humps: Humps, min_pulses: int
) -> list[IntArray]:
    """Return the humps, with those that take turns within one train put back together."""
    ranges = humps.humps + humps.floors
    members, parts = members_of(part_of, len(ranges)), dict[int, Piece]()
    meetings, clashes = _meetings(node, part_of, len(ranges))
    # Noise clashes with every part, so the count is made again without it.
    clean = [
        n < len(humps.humps) or clashes[n] <= 2 * _STRANGER_CLASHES * meetings[n]
        for n in range(len(ranges))
    ]
    if np.count_nonzero(quiet := np.array([*clean, False])[part_of]) < len(node):
        meetings, clashes = _meetings(node[quiet.nonzero()[0]], part_of[quiet], len(ranges))
    # An even beat makes channels one hopper, but widths only if more than the beat agrees.
    even = node.is_metronome and (axis == RF or node.roughness_db is not None)

    def part(number: int) -> Piece:
        if number not in parts:
            parts[number] = node[members[number]]
        return parts[number]

    def is_kin(number: int) -> bool:
        rest = (quiet & (part_of != number)).nonzero()[0]
        return len(rest) < 2 or bool(kinship(part(number), node[rest]))

    def takes_turns(number: int, size: int) -> bool:
        if not meetings[number] or clashes[number] > _STRANGER_CLASHES * meetings[number]:
            return False
        if size < min_pulses:  # too few to tell by: strays, unless between others or a fair share
            return bool(inner_start <= ranges[number][0] < inner_stop or size > len(node) / 12)
        slow = meetings[number] < size / 8 and size > len(node) / 8
        if slow or meetings[number] < min(_TELLING_MEETINGS, size):
            return is_kin(number)
        # Two clocks at related rates never clash either, which takes a closer look.
        if not even and part(number).is_metronome:
            partner = part(largest if number != largest else own[0])
            if len(partner) > 1 and not kinship(part(number), partner):
                return False
        far = in_other_bands(*(node.points.item(RF, members[n][0]) for n in (number, largest)))
        return not far or is_kin(number)

    sizes = list(map(len, members))
    largest = max(range(len(humps.humps)), key=sizes.__getitem__)
    sizeable = [
        ranges[n] for n in range(len(humps.humps)) if sizes[n] >= min_pulses or n == largest
    ]
    inner_start, inner_stop = sizeable[0][0], sizeable[-1][1]
    # Between a hopper's channels may lie rare ones, but around a bearing only strangers.
    tried = sizes[: len(humps.humps)] if axis == AOA else sizes
    own = [n for n, size in enumerate(tried) if n != largest and takes_turns(n, size)]
    if own and (
        sum(sizes[n] for n in own) < sizes[largest] or takes_turns(largest, sizes[largest])
    ):
        own.append(largest)
    together = np.zeros(len(ranges) + 1, np.bool_)
    together[own] = True
    apart = [members[n] for n in range(len(humps.humps)) if n not in own]
    return [together[part_of].nonzero()[0], *apart] if own else apart


def rejoined_without_echoes(
    node: Piece, axis: int, part_of: IntArray, humps: Humps, min_pulses: int
) -> list[IntArray]:
    """Echoes hide that humps take turns. Return nothing if they do not, or there are no echoes."""
    falls, rises = _prompt_steps(node.times, node.points[PA], part_of)
    if falls < 2 * rises + min_pulses:
        return []
    if (direct := direct_pulses(node.times, node.as_pulses().features)) is None:
        return []
    train, own = node[direct], part_of[direct]
    found = np.bincount(own + 1, minlength=len(humps.humps) + 1)[1 : len(humps.humps) + 1]
    if not (found.all() and may_be_one_train(train, own, humps)):
        return []
    parts = rejoined(train, axis, own, humps, min_pulses)
    return [np.isin(part_of, own[members]).nonzero()[0] for members in parts]


@kernel
def _prompt_steps(times: FloatArray, levels_db: FloatArray, part_of: IntArray) -> tuple[int, int]:
    """Count the falls and the rises in level within a part, over gaps shorter than the last."""
    falls = rises = 0
    for i in range(2, len(times)):
        prompt = times[i] - times[i - 1] < times[i - 1] - times[i - 2]
        step_db = (levels_db[i] - levels_db[i - 1]) * (prompt & (part_of[i] == part_of[i - 1]))
        falls, rises = falls + (step_db < -WEAKER_DB), rises + (step_db > WEAKER_DB)
    return falls, rises


def _meetings(node: Piece, part_of: IntArray, parts: int) -> tuple[list[int], list[int]]:
    """Count how often each part's pulse is next to another part's, and how often they clash.

    If most of a part's meetings are at unlike amplitudes, those are clashes too.
    """
    counts = np.zeros((3, parts + 1), np.int64)
    reach_us = NEXT_IN_TRAIN * node.interval
    _count_meetings(node.times, node.points[PA], part_of, reach_us, dead_time(node), counts)
    meetings, clashes, unlikes = counts.tolist()
    return meetings, [
        u if 2 * u > m else c for m, c, u in zip(meetings, clashes, unlikes, strict=True)
    ]


@kernel
def _count_meetings(
    times: FloatArray,
    levels_db: FloatArray,
    part_of: IntArray,
    reach_us: float,
    dead_us: float,
    counts: IntArray,
) -> None:
    for i in range(1, len(times)):
        interval = times[i] - times[i - 1]
        if part_of[i] != part_of[i - 1] and interval <= reach_us:
            for part in (part_of[i], part_of[i - 1]):
                counts[0, part] += 1
                counts[1, part] += interval <= dead_us
                counts[2, part] += abs(levels_db[i] - levels_db[i - 1]) > UNLIKE_DB
