"""Cutting a pool of pulses into pieces that no valley on any axis runs through."""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE, unrolled
from pdwkit.deinterleave.auto.density import Humps, find_humps
from pdwkit.deinterleave.auto.kinship import OTHER_RATE
from pdwkit.deinterleave.auto.overlap import two_trains
from pdwkit.deinterleave.auto.pieces import BURST_PULSES, KNOWN_SHARE, Piece
from pdwkit.deinterleave.auto.turns import may_be_one_train, rejoined
from pdwkit.pulses import AOA, PW

# A cut at a shallow valley takes the tails off clusters, so deep ones on any axis go first.
_DEEP_DIP, _DEEP_BEARING_DIP = 12.0, 5.0
_SMALL_PULSES = 400
# Trimming under the first share off a piece reveals no new valley; the second changes every axis.
_SLIGHT_TRIM, _LARGE_TRIM = 0.1, 0.3
# A burst has values of its own if they spread over less than this share of all the bursts'.
_BURST_SPREAD = 0.55


def divide(pool: Piece, members: IntArray, min_pulses: int) -> list[IntArray]:
    """Return the pieces, as sorted indices. Pulses on the thin floor between them are in none."""
    pieces: list[IntArray] = []
    pending = [members]
    while pending:
        members = pending.pop()
        if len(members) >= min_pulses:
            parts, final = _cut(pool, members, min_pulses)
            taken = sum(map(len, parts))
            if not final and 0 < taken < len(members) * (
                1 if len(members) < _SMALL_PULSES else 0.5
            ):
                # A large floor may be a wide emitter, and among few pulses any floor may be one.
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
        if axis != AOA and may_be_one_train(node, order, humps):
            parts = rejoined(node, axis, order, humps, min_pulses)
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
            if kept.mean() < 1 - _LARGE_TRIM:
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
    order = values.argsort()
    return known[order], find_humps(values[order], _DEEP_BEARING_DIP if axis == AOA else _DEEP_DIP)


def _by_burst(node: Piece, min_pulses: int) -> list[IntArray]:
    """Part bursts that keep to values, or an interval, of their own, as a beam's passes don't."""
    if node.intervals[-1] < _DEEP_DIP * node.intervals[len(node) // 4]:
        return []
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
    return _by_rate(node, bursts) or (bursts if tight > 0.7 * sum(map(len, bursts)) else [])


def _by_rate(node: Piece, bursts: list[IntArray]) -> list[IntArray]:
    """Group short steady bursts by their interval, if most are such and they have several."""
    groups: dict[float, list[IntArray]] = {}
    others = []
    for burst in bursts:
        if len(burst) <= BURST_PULSES and (piece := node[burst]).is_metronome:
            own = piece.interval
            like = (known for known in groups if max(own, known) <= OTHER_RATE * min(own, known))
            groups.setdefault(next(like, own), []).append(burst)
        else:
            others.append(burst)
    if len(groups) < 2 or 2 * len(others) >= len(bursts):
        return []
    return [*map(np.concatenate, groups.values()), *others]
