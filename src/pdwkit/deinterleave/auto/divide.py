"""Cutting a pool of pulses into pieces that no valley on any axis runs through."""

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE
from pdwkit.deinterleave.auto.density import find_humps
from pdwkit.deinterleave.auto.overlap import two_trains
from pdwkit.deinterleave.auto.pieces import BURST_PULSES, Piece
from pdwkit.deinterleave.auto.rhythm import at_other_rates
from pdwkit.deinterleave.auto.turns import may_be_one_train, rejoined, rejoined_without_echoes
from pdwkit.grouping import members_of
from pdwkit.pulses import AOA, PA, PW, RF

# A cut at a shallow valley takes the tails off clusters, so deep ones on any axis go first.
_DEEP_DIP, _DEEP_BEARING_DIP = 12.0, 5.0
_SMALL_PULSES = 400
# Trimming under the first share off a piece reveals no new valley; the second changes every axis.
_SLIGHT_TRIM, _LARGE_TRIM = 0.1, 0.3
# A burst has values of its own if they spread over less than this share of all the bursts'.
_BURST_SPREAD = 0.55
_LOOSE_SHARE = 0.3


def divide(nodes: list[Piece], min_pulses: int, least: int = 0) -> list[Piece]:
    """Return the pieces. Pulses on the thin floor between them are in none.

    A piece of fewer than `least` pulses is cut no further.
    """
    pieces: list[Piece] = []
    pending = [node for node in nodes if len(node) >= min_pulses]
    while pending:
        if len(node := pending.pop()) < least:
            pieces.append(node)
            continue
        parts, final = _cut(node, min_pulses)
        taken = sum(map(len, parts))
        if not final and 0 < taken < len(node) * (1 if len(node) < _SMALL_PULSES else 0.5):
            # A large floor may be a wide emitter, and among few pulses any floor may be one.
            floor = np.ones(len(node), np.bool_)
            floor[np.concatenate(parts)] = False
            parts = [floor.nonzero()[0], *parts]
        (pieces if final else pending).extend(
            node if len(part) == len(node) else node[part]
            for part in parts
            if len(part) >= min_pulses
        )
    return pieces


def _cut(node: Piece, min_pulses: int) -> tuple[list[IntArray], bool]:
    """Make one cut. Bearing goes first: it alone never runs between a hopper's channels."""
    kept, count, shallow = np.ones(len(node), np.bool_), len(node), None
    for axis in SIGNATURE:
        if len(ordered := node.ordered(axis)) < 3:
            continue
        humps = find_humps(ordered, _DEEP_BEARING_DIP if axis == AOA else _DEEP_DIP)
        if humps is None:
            continue
        part_of = humps.parts_of(node.unrolled(axis), ordered)
        in_doubt = axis != AOA or (len(humps.humps) > 1 and not humps.deep and node.is_metronome)
        if in_doubt and may_be_one_train(node, part_of, humps):
            parts = rejoined(node, axis, part_of, humps, min_pulses)
        else:
            parts = members_of(part_of, len(humps.humps))
        if len(parts) > 1 and not (axis == AOA and humps.deep):
            parts = rejoined_without_echoes(node, axis, part_of, humps, min_pulses) or parts
        if len(parts) > 1 and humps.deep:
            return parts, False
        if len(parts) > 1:
            shallow = shallow or parts
        else:
            inside = part_of < 0
            inside[parts[0]] = True
            kept &= inside
            if (count := int(np.count_nonzero(kept))) < (1 - _LARGE_TRIM) * len(node):
                return [kept.nonzero()[0]], False
    if parts := _by_burst(node, min_pulses) or shallow or []:
        return parts, False
    members = kept.nonzero()[0]
    if count < (1 - _SLIGHT_TRIM) * len(node):
        return [members], False
    if count >= 2 * min_pulses and (sides := two_trains(node, members, min_pulses)):
        return [members[side] for side in sides], False
    return [members], True


def _by_burst(node: Piece, min_pulses: int) -> list[IntArray]:
    """Part bursts that keep to values, or an interval, of their own, as a beam's passes don't."""
    if node.intervals[-1] < _DEEP_DIP * node.intervals[len(node) // 4]:
        return []
    if (humps := find_humps(node.times, _DEEP_DIP)) is None:
        return []
    bursts = [np.arange(*hump) for hump in humps.humps if hump[1] - hump[0] >= min_pulses]
    pieces = [node[burst] for burst in bursts]
    return _by_rate(pieces, bursts) or (bursts if _mostly_tight(pieces, node) else [])


def _mostly_tight(bursts: list[Piece], node: Piece) -> bool:
    limits = {axis: _BURST_SPREAD * _quartile_range(node, axis) for axis in (RF, PW, PA)}
    spare = _LOOSE_SHARE * sum(map(len, bursts))
    for burst in sorted(bursts, key=len, reverse=True):
        tight = (axis for axis, limit in limits.items() if _quartile_range(burst, axis) < limit)
        if not any(axis != PA or burst.is_flat for axis in tight):
            spare -= len(burst)
            if spare <= 0:
                return False
    return True


def _quartile_range(piece: Piece, axis: int) -> float:
    ordered = piece.ordered(axis)
    quarter = len(ordered) // 4
    return ordered.item(-1 - quarter) - ordered.item(quarter) if len(ordered) else np.nan


def _by_rate(pieces: list[Piece], bursts: list[IntArray]) -> list[IntArray]:
    """Group short steady bursts by their interval, if most are such and they have several."""
    groups: dict[Piece, list[IntArray]] = {}
    others = []
    for piece, burst in zip(pieces, bursts, strict=True):
        if len(burst) <= BURST_PULSES and piece.is_metronome:
            like = (known for known in groups if not at_other_rates(piece, known))
            groups.setdefault(next(like, piece), []).append(burst)
        else:
            others.append(burst)
    if len(groups) < 2 or 2 * len(others) >= len(bursts):
        return []
    return [*map(np.concatenate, groups.values()), *others]
