"""Small dense spots in a pool, which no single axis shows, and how far from chance a piece is."""

import math

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE, turn
from pdwkit.deinterleave.auto.pieces import KNOWN_SHARE, Piece
from pdwkit.pulses import AOA

# Cells are sized to hold this many pulses of noise, and a spot needs this many in one cell.
_NOISE_IN_A_CELL = 0.2
_PULSES_IN_A_CELL = 4
_GRIDS = 3


class Ranks:
    """Each pulse's place on each axis, from 0 to 1. Noise of any spread is even in these."""

    def __init__(self, pool: Piece) -> None:
        self._ranks = np.full((len(pool.points) + 1, len(pool)), np.nan)
        self._ranks[-1] = np.arange(len(pool)) / len(pool)
        self._axes = []
        for axis, values in enumerate(pool.points):
            known = np.count_nonzero(~np.isnan(values))
            if known >= KNOWN_SHARE * len(pool):
                order = np.argsort(turn(values) if axis == AOA else values)[:known]
                self._ranks[axis, order] = np.arange(known) / known
                self._axes.append(axis)

    def spots(self, members: IntArray) -> IntArray:
        """Return the members in crowded cells: by signature alone, or by all features and time."""
        signature = [axis for axis in self._axes if axis in SIGNATURE]
        crowded = np.zeros(len(members), np.bool_)
        for axes in (signature, [*self._axes, -1]):
            if len(axes) < 2:
                continue
            points = self._ranks[axes].take(members, axis=1)
            complete = np.flatnonzero(~np.isnan(points.sum(axis=0)))
            side = math.ceil((self._ranks.shape[1] / _NOISE_IN_A_CELL) ** (1 / len(axes)))
            # A spot that one grid cuts through lies whole in a shifted one.
            points = (points.take(complete, axis=1) * (side * _GRIDS)).astype(np.int32)
            for shift in range(_GRIDS):
                cells = np.ravel_multi_index((points + shift) // _GRIDS, [side + 1] * len(axes))
                crowded[complete] |= np.bincount(cells)[cells] >= _PULSES_IN_A_CELL
        return members[crowded]

    def surprise(self, members: IntArray) -> float:
        """Return the evidence that a piece is tighter than independent axes would make it."""
        count, total = len(members), self._ranks.shape[1]
        volume = 1.0
        for axis in [*self._axes, -1]:
            ranks = self._ranks[axis, members]
            ranks = np.sort(ranks[~np.isnan(ranks)])
            if len(ranks) > 1:
                extent = ranks[-1] - ranks[0]
                if axis == AOA:
                    extent = min(extent, 1 - np.diff(ranks).max())
                volume *= min(1.0, (extent + 1 / total) * (count + 1) / (count - 1))
        expected = volume * total
        if expected >= count / 3:
            return 0.0
        # The last term allows for the many places where a box of this size could have been.
        return count * math.log(count / expected) - count + expected + math.log(volume)
