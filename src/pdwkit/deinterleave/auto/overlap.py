"""Parting two trains that overlap on every axis, so that no valley runs between them."""

import numpy as np

from pdwkit.arrays import BoolArray, IntArray
from pdwkit.deinterleave.auto.assign import assign
from pdwkit.deinterleave.auto.fitting import fit, rewind
from pdwkit.deinterleave.auto.gates import GATE
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import MIXED_SHARE, clash_share, scarcity_evidence
from pdwkit.deinterleave.auto.step import members_of
from pdwkit.pulses import PW, Pulses

_CUTS = np.array([0.05, 0.12, 0.25, 0.37, 0.5, 0.63, 0.75, 0.88, 0.95])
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
    if evidence < _LEAST_EVIDENCE:
        return []
    rough = [np.flatnonzero(side), np.flatnonzero(~side)]
    sides = _competed(piece, rough, min_pulses)
    if sides and min(clash_share(piece[own]) for own in sides) < before / 3:
        return sides
    return rough if evidence > _AMPLE_EVIDENCE else []


def _competed(piece: Piece, sides: list[IntArray], min_pulses: int) -> list[IntArray]:
    features = piece.points.T.copy()
    features[:, PW] = np.exp(features[:, PW])
    pulses = Pulses(np.arange(len(piece)), piece.times, features)
    for _ in range(_REFITS):
        if min(map(len, sides)) < min_pulses:
            return []
        gates = np.zeros(2, GATE)
        gates["background"] = -1e3
        for gate, members in zip(gates, sides, strict=True):
            own = piece[members[:_FIT_PULSES]]
            fit(gate, own)
            rewind(gate, own)
        sides = members_of(assign(gates, pulses), 2)
    whole = min(map(len, sides)) >= min_pulses and sum(map(len, sides)) > 0.8 * len(piece)
    return sides if whole else []


def _rough_cut(piece: Piece) -> tuple[BoolArray, float]:
    """Pulses too close together are of different trains: find the cut that parts most of them."""
    close = (piece.times[1:] - piece.times[:-1] < 0.6 * piece.interval).nonzero()[0]
    close = close[:: len(close) // _FIT_PULSES + 1]
    best, best_evidence = np.zeros(len(piece), np.bool_), 0.0
    for axis in range(len(piece.points) if len(close) else 0):
        if not len(ordered := piece.ordered(axis)):
            continue
        values = piece.unrolled(axis)
        cuts = ordered[(_CUTS * len(ordered)).astype(np.int64), None]
        alike = ((values[close] < cuts) == (values[close + 1] < cuts)).sum(axis=1)
        for k, (share, count) in enumerate(zip(_CUTS.tolist(), alike.tolist(), strict=True)):
            evidence = scarcity_evidence(count, len(close), share**2 + (1 - share) ** 2)
            if evidence > best_evidence:
                best, best_evidence = values < cuts[k], evidence
    return best, best_evidence
