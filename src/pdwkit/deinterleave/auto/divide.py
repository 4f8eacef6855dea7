"""Cutting a pool of pulses into pieces that no valley on any axis runs through."""

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE, unrolled
from pdwkit.deinterleave.auto.density import Humps, find_humps
from pdwkit.deinterleave.auto.kinship import kinship
from pdwkit.deinterleave.auto.pieces import KNOWN_SHARE, Piece
from pdwkit.deinterleave.auto.rhythm import MIXED_SHARE, clash_share
from pdwkit.pulses import AOA, PA

# A cut at a shallow valley takes the tails off clusters, so deep ones on any axis go first.
_DEEP_DIP = 12.0
# Trimming less than this share off a piece reveals no new valley.
_SLIGHT_TRIM = 0.1


def divide(pool: Piece, members: IntArray, min_pulses: int) -> list[IntArray]:
    """Return the pieces, as sorted indices. Pulses on the thin floor between them are in none."""
    pieces, pending = [], [members]
    while pending:
        members = pending.pop()
        if len(members) >= min_pulses:
            parts, final = _cut(pool, members, min_pulses)
            (pieces if final else pending).extend(part for part in parts if len(part) >= min_pulses)
    return pieces


def _cut(pool: Piece, members: IntArray, min_pulses: int) -> tuple[list[IntArray], bool]:
    """Make one cut. Bearing goes first: it alone never runs between a hopper's channels."""
    node = pool[members]
    one_train = clash_share(node.times) < 3 * MIXED_SHARE
    kept = np.ones(len(members), np.bool_)
    shallow = None
    for axis in SIGNATURE:
        if (found := _humps_on(node, axis)) is None:
            continue
        order, humps = found
        parts = [np.sort(order[start:stop]) for start, stop in humps.humps]
        if one_train and axis != AOA and len(parts) + len(humps.floors) > 1:
            floors = [np.sort(order[start:stop]) for start, stop in humps.floors]
            parts = _rejoined(node, parts, floors, min_pulses)
        if len(parts) > 1 and humps.deep:
            return [members[part] for part in parts], False
        if len(parts) > 1:
            shallow = shallow or parts
        else:
            outside = np.zeros(len(members), np.bool_)
            outside[order] = True
            outside[parts[0]] = False
            kept &= ~outside
    if shallow:
        return [members[part] for part in shallow], False
    if kept.mean() < 1 - _SLIGHT_TRIM:
        return [members[kept]], False
    members = members[kept]
    levels = _by_amplitude(pool[members], min_pulses) if len(members) >= 2 * min_pulses else []
    return ([members[level] for level in levels], False) if levels else ([members], True)


def _humps_on(node: Piece, axis: int) -> tuple[IntArray, Humps] | None:
    """Return the pulses that have this feature, in its order, and their humps."""
    known = np.flatnonzero(~np.isnan(node.points[axis]))
    if len(known) < max(3, KNOWN_SHARE * len(node)):
        return None
    values = node.points[axis, known]
    if axis == AOA:
        values = unrolled(values)
    order = np.argsort(values)
    return known[order], find_humps(values[order], _DEEP_DIP)


def _rejoined(
    node: Piece, humps: list[IntArray], floors: list[IntArray], min_pulses: int
) -> list[IntArray]:
    """Put back together the parts that take turns with the rest of one train."""
    own, apart = [], []
    for number, part in enumerate(humps + floors):
        rest = np.ones(len(node), np.bool_)
        rest[part] = False
        if len(node) - len(part) < 2 or (
            len(part) > 1 and kinship(node[part], node[np.flatnonzero(rest)])
        ):
            own.append(part)
        elif number < len(humps):
            apart.append(part)
    if len(own) == 1 and not any(own[0] is hump for hump in humps):
        # The floor is kin to the rest, so the largest hump is kin to the floor.
        own.append(apart.pop(int(np.argmax([len(part) for part in apart]))))
    return [np.sort(np.concatenate(own)), *apart] if own else apart


def _by_amplitude(node: Piece, min_pulses: int) -> list[IntArray]:
    """Part trains that run at once at different levels. One beam's lobes are not such."""
    if clash_share(node.times) < MIXED_SHARE or (found := _humps_on(node, PA)) is None:
        return []
    order, humps = found
    ranges = sorted(humps.humps + humps.floors, key=lambda span: span[0] - span[1])
    for start, stop in ranges:
        level = np.sort(order[start:stop])
        rest = np.setdiff1d(order, level, assume_unique=True)
        rest.sort()
        if min(len(level), len(rest)) < min_pulses:
            continue
        steady = node[level]
        if clash_share(steady.times) < 2 * MIXED_SHARE and kinship(steady, node[rest]).clash:
            return [level, rest]
    return []
