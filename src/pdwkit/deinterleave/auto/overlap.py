"""Parting two trains that overlap on every axis, so that no valley runs between them."""

from itertools import repeat

import numpy as np

from pdwkit.arrays import BoolArray, IntArray
from pdwkit.deinterleave.auto.assign import assign
from pdwkit.deinterleave.auto.fitting import fit
from pdwkit.deinterleave.auto.gates import GATE
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import MIXED_SHARE, clash_share, is_mixed, scarcity_evidence
from pdwkit.grouping import members_of

_CUTS = np.array([0.05, 0.12, 0.25, 0.37, 0.5, 0.63, 0.75, 0.88, 0.95])
_BY_CHANCE = (_CUTS**2 + (1 - _CUTS) ** 2).tolist()
# In nats. With ample evidence for a cut, each side may still hold several trains.
_LEAST_EVIDENCE, _AMPLE_EVIDENCE = 7.0, 40.0
_REFITS = 3
_FIT_PULSES = 1024


def two_trains(node: Piece, members: IntArray, min_pulses: int) -> list[IntArray]:
    """Return two sides of these members, or nothing. Gates that compete better a rough cut."""
    if node.is_all_around or clash_share(node) < MIXED_SHARE:
        return []
    piece = node if len(members) == len(node) else node[members]
    if (before := clash_share(piece)) < MIXED_SHARE:
        return []
    side, evidence = _rough_cut(piece)
    if evidence < _LEAST_EVIDENCE or not is_mixed(piece):
        return []
    rough = [np.flatnonzero(side), np.flatnonzero(~side)]
    sides = _competed(piece, rough, min_pulses)
    if sides and min(clash_share(piece[own]) for own in sides) < before / 3:
        return sides
    return rough if evidence > _AMPLE_EVIDENCE else []


def _competed(piece: Piece, sides: list[IntArray], min_pulses: int) -> list[IntArray]:
    pulses = piece.as_pulses()
    for _ in range(_REFITS):
        if min(map(len, sides)) < min_pulses:
            return []
        gates = np.zeros(2, GATE)
        gates["background"] = -1e3
        for number, members in enumerate(sides):
            fit(gates, number, piece[members[:_FIT_PULSES]], rewound=True)
        before, sides = sides, members_of(assign(gates, pulses), 2)
        if all(map(np.array_equal, before, sides, strict=True)):
            break
    whole = min(map(len, sides)) >= min_pulses and sum(map(len, sides)) > 0.8 * len(piece)
    return sides if whole else []


def _rough_cut(piece: Piece) -> tuple[BoolArray, float]:
    """Pulses too close together are of different trains: find the cut that parts most of them."""
    close = (piece.times[1:] - piece.times[:-1] < 0.6 * piece.interval).nonzero()[0]
    close = close[:: len(close) // _FIT_PULSES + 1]
    axes = [axis for axis in range(len(piece.points)) if len(piece.ordered(axis))]
    if not (len(close) and axes):
        return np.zeros(len(piece), np.bool_), 0.0
    values = np.array([piece.unrolled(axis) for axis in axes])
    cuts = np.array([row[(_CUTS * len(row)).astype(np.int64)] for row in map(piece.ordered, axes)])
    first, second = (values.take(close + k, axis=1)[:, None] < cuts[:, :, None] for k in (0, 1))
    alike = (first == second).sum(axis=2)
    # At one share, the axis that leaves the fewest pairs on one side has the most evidence.
    evidence = list(
        map(scarcity_evidence, alike.min(axis=0).tolist(), repeat(len(close)), _BY_CHANCE)
    )
    cut = evidence.index(max(evidence))
    row = alike[:, cut].argmin()
    return values[row] < cuts[row, cut], evidence[cut]
