"""Parting two trains that overlap on every axis, so that no valley runs between them."""

import numpy as np

from pdwkit.arrays import BoolArray, IntArray
from pdwkit.deinterleave.auto.assign import assign
from pdwkit.deinterleave.auto.axes import turn
from pdwkit.deinterleave.auto.gates import GATE, fit, rewind
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import MIXED_SHARE, clash_share, scarcity_evidence
from pdwkit.deinterleave.auto.step import members_of
from pdwkit.pulses import AOA, PW, Pulses

_CUTS = np.array([0.05, 0.12, 0.25, 0.37, 0.5, 0.63, 0.75, 0.88, 0.95])
# In nats. With ample evidence for a cut, each side may still hold several trains.
_LEAST_EVIDENCE, _AMPLE_EVIDENCE = 7.0, 40.0
_REFITS = 3
_FIT_PULSES = 1024


def two_trains(piece: Piece, min_pulses: int) -> list[IntArray]:
    """Return the two sides, or nothing. A rough cut is bettered by gates that compete."""
    if piece.is_all_around or (before := clash_share(piece.times)) < MIXED_SHARE:
        return []
    side, evidence = _rough_cut(piece)
    if evidence < _LEAST_EVIDENCE:
        return []
    rough = [np.flatnonzero(side), np.flatnonzero(~side)]
    sides = _competed(piece, rough, min_pulses)
    if sides and min(clash_share(piece.times[members]) for members in sides) < before / 3:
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
    first = np.flatnonzero(np.diff(piece.times) < 0.6 * piece.interval)
    first = first[:: len(first) // _FIT_PULSES + 1]
    best, best_evidence = np.zeros(len(piece), np.bool_), 0.0
    for axis, values in enumerate(piece.points if len(first) else ()):
        if piece.known(axis) is None:
            continue
        if axis == AOA:
            values = turn(values - piece.spans[AOA, 1])
        sample = values[:: len(values) // _FIT_PULSES + 1]
        if not len(ordered := np.sort(sample[~np.isnan(sample)])):
            continue
        cuts = ordered[(_CUTS * len(ordered)).astype(np.int64), None]
        alike = ((values[first] < cuts) == (values[first + 1] < cuts)).sum(axis=1)
        for cut, share, count in zip(cuts, _CUTS.tolist(), alike.tolist(), strict=True):
            evidence = scarcity_evidence(count, len(first), share**2 + (1 - share) ** 2)
            if evidence > best_evidence:
                best, best_evidence = values < cut, evidence
    return best, best_evidence
