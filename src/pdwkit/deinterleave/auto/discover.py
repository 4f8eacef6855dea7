"""Finding what may be emitters among pulses that no gate took."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pdwkit.arrays import BoolArray
from pdwkit.deinterleave.auto.axes import SIGNATURE
from pdwkit.deinterleave.auto.cycle_search import CycleSearch
from pdwkit.deinterleave.auto.cycles import Cycle
from pdwkit.deinterleave.auto.divide import divide
from pdwkit.deinterleave.auto.kinship import kinship
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import (
    AMPLE_ORDER,
    is_mixed,
    order_evidence,
    repeats_intervals,
)
from pdwkit.deinterleave.auto.spots import spots, surprise
from pdwkit.deinterleave.auto.steady import related_clocks, timed_bursts
from pdwkit.pulses import AOA, PW, RF

# Evidence in nats. Chance does not reach it in a million pulses of noise.
_ORDER_AND_SURPRISE = 28.0
_SOME_ORDER = 6.0
# One transmitter's spread, from the 10th to the 90th percentile, is within these: degrees, log
# width, and a share of the carrier.
_TIGHT = {AOA: 12.0, PW: 0.25, RF: 0.01}
_TIGHT_SHARE_OF_POOL = 0.05
_LEAST_TIGHT_PULSES = 16
# Finds with less than this share of a pool hide little else.
FEW_SHARE = 0.2
# A gate made from fewer pulses misses channels and tails, which then get gates of their own.
LARGE_PULSES = 48
_MOST_TRAINS = 32
_GLANCE_PULSES = 512


@dataclass(frozen=True)
class Find:
    """Pulses of one emitter. With a `cycle`, only timing tells them from their neighbours.

    One that is not `orderly` is a tight cluster whose timing alone would not show an emitter.
    """

    piece: Piece
    cycle: Cycle | None = None
    orderly: bool = True


def discover(
    pool: Piece, min_pulses: int, search: CycleSearch, *, large_will_do: bool
) -> list[Find]:
    """Look for emitters that stand out on some axis; if those are few, then for faint ones too.

    Small pieces may be bits of one emitter, which shows whole once the large ones have gone.
    """
    judge = _Judge(pool, min_pulses, search)
    pieces = divide([pool], min_pulses, LARGE_PULSES)
    large = [piece for piece in pieces if len(piece) >= LARGE_PULSES]
    search.emitters = max(search.emitters, len(large))
    finds, crowds = judge.sift(large)
    small = [piece for piece in pieces if len(piece) < LARGE_PULSES]
    if large_will_do and pulses_in(finds) > max(FEW_SHARE * len(pool), sum(map(len, small))):
        return finds
    small_finds, small_crowds = judge.sift(divide(small, min_pulses))
    finds += small_finds
    if not large_will_do or pulses_in(finds) < FEW_SHARE * len(pool):
        dense = spots(pool, unclaimed(pool, finds).nonzero()[0], min_pulses)
        finds += judge.sift(divide([pool[spot] for spot in dense], min_pulses))[0]
    if finds:
        return finds
    crowds = [crowd for crowd in crowds + small_crowds if not crowd.is_all_around]
    return [
        find
        for crowd in crowds
        for find in judge.clocks(crowd) or judge.trains(judge.worth_timing(crowd))
    ]


def pulses_in(finds: list[Find]) -> int:
    """Count the pulses of these finds."""
    return sum(len(find.piece) for find in finds)


def unclaimed(pool: Piece, finds: list[Find]) -> BoolArray:
    """Say which of a pool's pulses are in no find."""
    left = np.ones(len(pool), np.bool_)
    for find in finds:
        left[find.piece.members] = False
    return left


class _Tightness(IntEnum):
    LOOSE = 0
    IN_BEARING = 1
    AGAINST_THE_POOL = 2
    AS_A_TRANSMITTER = 3


class _Judge:
    def __init__(self, pool: Piece, min_pulses: int, search: CycleSearch) -> None:
        self.pool, self.min_pulses, self.search = pool, min_pulses, search
        self.axes = [axis for axis in SIGNATURE if len(pool.ordered(axis))]
        self._spreads = {axis: pool.spread(axis) for axis in SIGNATURE}

    def sift(self, pieces: list[Piece]) -> tuple[list[Find], list[Piece]]:
        """Return the finds, and the pieces that look like noise."""
        finds, crowds = [], []
        for piece in pieces:
            tight = self._tightness(piece)
            order = order_evidence(piece, least_gap=0.45 if tight == _Tightness.LOOSE else 0.2)
            if not self._is_emitter(piece, tight, order):
                crowds.append(piece)
            else:
                finds += self._timed(piece) or [Find(piece, orderly=order >= AMPLE_ORDER)]
        return finds, crowds

    def _is_emitter(self, piece: Piece, tight: _Tightness, order: float) -> bool:
        """Order suffices, and so does tightness; short of either, they add up."""
        if order >= AMPLE_ORDER:
            return True
        if tight == _Tightness.AS_A_TRANSMITTER and len(piece) + 2 * order >= _LEAST_TIGHT_PULSES:
            return True
        promising = tight > _Tightness.IN_BEARING or order > _SOME_ORDER
        return promising and order + surprise(self.pool, piece) >= _ORDER_AND_SURPRISE

    def _timed(self, piece: Piece) -> list[Find]:
        """Return the trains in a piece, if only a cycle keeps them from their like."""
        found = timed_bursts(piece, self.min_pulses) if self._is_past_burst(piece) else []
        if finds := [Find(piece[members], cycle) for members, cycle in found] or self.clocks(piece):
            return finds
        return self._rival_trains(piece) if is_mixed(piece) else []

    def _is_past_burst(self, piece: Piece) -> bool:
        """Only its timing tells a burst that is over from others like it."""
        if (self.search.crowded and piece.course) or not piece.bursts:
            return False
        if len(longest := piece.longest_burst) < self.min_pulses:
            return False
        over = 5 * longest.duration < self.pool.times[-1] - piece.times[0]
        return bool(
            over and piece.is_burst and (piece.course is None or repeats_intervals(longest))
        )

    def clocks(self, piece: Piece) -> list[Find]:
        found = [] if self.search.crowded else related_clocks(piece, self.min_pulses)
        return [Find(piece[members], cycle) for members, cycle in found]

    def trains(self, piece: Piece) -> list[Find]:
        trains = self.search.trains(piece.times, self.min_pulses, _MOST_TRAINS)
        return [Find(piece[train.members], train.cycle) for train in trains]

    def worth_timing(self, crowd: Piece) -> Piece:
        """Where features could have shown an emitter and did not, a glance at the end will do."""
        end = crowd.last(_GLANCE_PULSES)
        tight = any(end.spread(axis) <= _TIGHT[axis] for axis in (AOA, PW))
        return crowd if tight or len(self.axes) < 2 else end

    def _rival_trains(self, piece: Piece) -> list[Find]:
        """One emitter's uneven intervals look mixed too, but its trains fit between each other."""
        if trains := self.trains(piece):
            first = trains[0].piece
            rest = np.isin(piece.members, first.members, assume_unique=True, invert=True)
            if len(piece) - len(first) > 1 and kinship(first, piece[rest.nonzero()[0]]).clash:
                return trains
        self.search.fail()
        return []

    def _tightness(self, piece: Piece) -> _Tightness:
        spreads, whole = {axis: piece.spread(axis) for axis in SIGNATURE}, self._spreads
        # A whole receiver channel is narrow too, so a spread like the pool's must be very small.
        in_a_channel = spreads[RF] > whole[RF] / 3
        limits = {**_TIGHT, RF: _TIGHT[RF] * abs(piece.span(RF)[1]) / (8 if in_a_channel else 1)}
        physical = {axis for axis in SIGNATURE if spreads[axis] <= limits[axis]}
        relative = {a for a in SIGNATURE if spreads[a] <= _TIGHT_SHARE_OF_POOL * whole[a]}
        if len(physical) >= 2 or (len(self.axes) == 1 and physical & relative):
            return _Tightness.AS_A_TRANSMITTER
        if len(physical | relative) >= 2:
            return _Tightness.AGAINST_THE_POOL
        return _Tightness.IN_BEARING if AOA in physical else _Tightness.LOOSE
