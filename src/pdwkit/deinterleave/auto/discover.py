"""Finding what may be emitters among pulses that no gate took."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE
from pdwkit.deinterleave.auto.cycle_search import find_trains
from pdwkit.deinterleave.auto.cycles import Cycle
from pdwkit.deinterleave.auto.divide import divide
from pdwkit.deinterleave.auto.kinship import kinship
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import MIXED_SHARE, clash_share, order_evidence
from pdwkit.deinterleave.auto.spots import Ranks
from pdwkit.pulses import AOA, PW, RF

# Evidence in nats. Chance reaches neither in a million pulses of noise.
_ORDER_EVIDENCE, _ORDER_AND_SURPRISE = 18.0, 28.0
_SOME_ORDER = 6.0
# One transmitter's spread, from the 10th to the 90th percentile, is within these: degrees, log
# width, and a share of the carrier.
_TIGHT = {AOA: 12.0, PW: 0.25, RF: 0.01}
_TIGHT_SHARE_OF_POOL = 0.05
_LEAST_TIGHT_PULSES = 16
_MOST_TRAINS = 32
_GLANCE_PULSES = 512


@dataclass(frozen=True)
class Find:
    """Pulses of one emitter. With a `cycle`, only timing tells them from their neighbours.

    One that is not `orderly` is a tight cluster whose timing alone would not show an emitter.
    """

    members: IntArray
    cycle: Cycle | None = None
    orderly: bool = True


def discover(pool: Piece, min_pulses: int, *, thorough: bool) -> list[Find]:
    """Look for emitters that stand out on some axis; if `thorough`, then for faint ones too."""
    judge = _Judge(pool, min_pulses)
    finds, crowds = judge.sift(divide(pool, np.arange(len(pool)), min_pulses))
    if thorough or not finds:
        left = np.ones(len(pool), np.bool_)
        for find in finds:
            left[find.members] = False
        spots = judge.ranks.spots(np.flatnonzero(left), min_pulses)
        finds += judge.sift([part for spot in spots for part in divide(pool, spot, min_pulses)])[0]
        if not finds:
            crowds = [crowd for crowd in crowds if not pool[crowd].is_all_around]
            finds = [find for crowd in crowds for find in judge.trains(judge.worth_timing(crowd))]
    return finds


class _Tightness(IntEnum):
    LOOSE = 0
    AGAINST_THE_POOL = 1
    AS_A_TRANSMITTER = 2


class _Judge:
    def __init__(self, pool: Piece, min_pulses: int) -> None:
        self.pool, self.min_pulses = pool, min_pulses
        self.ranks = Ranks(pool)
        self.axes = [axis for axis in SIGNATURE if pool.known(axis) is not None]

    def sift(self, pieces: list[IntArray]) -> tuple[list[Find], list[IntArray]]:
        """Return the finds, and the pieces that look like noise."""
        finds, crowds = [], []
        for members in pieces:
            piece = self.pool[members]
            tight = self._tightness(piece)
            order = order_evidence(piece.times, least_gap=0.2 if tight else 0.45)
            orderly = order >= _ORDER_EVIDENCE
            if not self._is_emitter(members, tight, order):
                crowds.append(members)
            else:
                mixed = clash_share(piece.times) >= MIXED_SHARE
                trains = self._rival_trains(members) if mixed else []
                if not trains and self._is_lone_burst(piece):
                    trains = self.trains(members, most=1)
                    trains = [each for each in trains if len(each.members) > 0.8 * len(members)]
                finds += trains or [Find(members, orderly=orderly)]
        return finds, crowds

    def _is_emitter(self, members: IntArray, tight: _Tightness, order: float) -> bool:
        """Order suffices, and so does tightness; short of either, they add up."""
        if order >= _ORDER_EVIDENCE:
            return True
        if tight == _Tightness.AS_A_TRANSMITTER and len(members) + 2 * order >= _LEAST_TIGHT_PULSES:
            return True
        promising = tight != _Tightness.LOOSE or order > _SOME_ORDER
        return promising and order + self.ranks.surprise(members) >= _ORDER_AND_SURPRISE

    def _is_lone_burst(self, piece: Piece) -> bool:
        """Only its timing tells a burst that is over from others like it."""
        over = 4 * np.ptp(piece.times) < self.pool.times[-1] - piece.times[-1]
        return bool(over and piece.is_burst)

    def trains(self, members: IntArray, most: int = _MOST_TRAINS) -> list[Find]:
        trains = find_trains(self.pool.times[members], self.min_pulses, most)
        return [Find(members[train.members], train.cycle) for train in trains]

    def worth_timing(self, crowd: IntArray) -> IntArray:
        """Where features could have shown an emitter and did not, a glance at the end will do."""
        spans = self.pool[crowd[-_GLANCE_PULSES:]].spans
        tight = any(spans[axis, 2] - spans[axis, 0] <= _TIGHT[axis] for axis in (AOA, PW))
        return crowd if tight or len(self.axes) < 2 else crowd[-_GLANCE_PULSES:]

    def _rival_trains(self, members: IntArray) -> list[Find]:
        """One emitter's uneven intervals look mixed too, but its trains fit between each other."""
        if trains := self.trains(members):
            first = trains[0].members
            rest = np.setdiff1d(members, first, assume_unique=True)
            if len(rest) > 1 and kinship(self.pool[first], self.pool[rest]).clash:
                return trains
        return []

    def _tightness(self, piece: Piece) -> _Tightness:
        spread = piece.spans[:, 2] - piece.spans[:, 0]
        pool_spread = self.pool.spans[:, 2] - self.pool.spans[:, 0]
        # A whole receiver channel is narrow too, so a spread like the pool's must be very small.
        in_a_channel = spread[RF] > pool_spread[RF] / 3
        limits = {**_TIGHT, RF: _TIGHT[RF] * abs(piece.spans[RF, 1]) / (8 if in_a_channel else 1)}
        physical = {axis for axis in SIGNATURE if spread[axis] <= limits[axis]}
        relative = {a for a in SIGNATURE if spread[a] <= _TIGHT_SHARE_OF_POOL * pool_spread[a]}
        if len(physical) >= 2 or (len(self.axes) == 1 and physical & relative):
            return _Tightness.AS_A_TRANSMITTER
        return _Tightness.AGAINST_THE_POOL if len(physical | relative) >= 2 else _Tightness.LOOSE
