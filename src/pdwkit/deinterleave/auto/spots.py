"""Small dense spots in a pool, which no single axis shows, and how far from chance a piece is."""

import math

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE, turn
from pdwkit.deinterleave.auto.pieces import KNOWN_SHARE, Piece
from pdwkit.pulses import AOA

# Cells are sized to hold this many pulses of noise, and a spot needs this many in one cell.
_NOISE_IN_A_CELL = 0.2
_PULSES_IN_A_CELL = 5
_GRIDS = 3
_MOST_SPOTS = 400
# A spot reaches this many times its interquartile range beyond its quartiles.
_FENCE = 2.0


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

    def spots(self, members: IntArray, min_pulses: int) -> list[IntArray]:
        """Find short bursts by all features and time, then lasting spots by signature alone."""
        found = []
        for axes in ([*self._axes, -1], [axis for axis in self._axes if axis in SIGNATURE]):
            if len(axes) > 1:
                points = self._ranks[axes].take(members, axis=1)
                complete = np.flatnonzero(~np.isnan(points.sum(axis=0)))
                points = points.take(complete, axis=1)
                free = np.ones(len(complete), np.bool_)
                side = math.ceil((self._ranks.shape[1] / _NOISE_IN_A_CELL) ** (1 / len(axes)))
                for seed in _crowded_cells(points, side)[:_MOST_SPOTS]:
                    spot = _outline(points, seed[free[seed]], free)
                    if len(spot) >= min_pulses:
                        found.append(members[complete[spot]])
                        free[spot] = False
                members = np.delete(members, complete[~free])
        return found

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


def _crowded_cells(points: FloatArray, side: int) -> list[IntArray]:
    """Return the points of each crowded cell, the fullest first."""
    fine = (points * (side * _GRIDS)).astype(np.int32)
    seeds = []
    # A spot that one grid cuts through lies whole in a shifted one.
    for shift in range(_GRIDS):
        cells = np.asarray(np.ravel_multi_index((fine + shift) // _GRIDS, [side + 1] * len(fine)))
        crowded = np.flatnonzero(np.bincount(cells)[cells] >= _PULSES_IN_A_CELL)
        crowded = crowded[np.argsort(cells[crowded], kind="stable")]
        seeds += np.split(crowded, np.flatnonzero(np.diff(cells[crowded])) + 1)
    return sorted(seeds, key=len, reverse=True)


def _outline(points: FloatArray, spot: IntArray, free: BoolArray) -> IntArray:
    """Shed a seed's strangers and take in the rest of its spot. Chance seeds come to nothing."""
    near = None
    for _ in range(3):
        if len(spot) < _PULSES_IN_A_CELL:
            break
        ordered = np.sort(points[:, spot], axis=1)
        quarter = len(spot) // 4
        low, high = ordered[:, quarter, None], ordered[:, -1 - quarter, None]
        margin = _FENCE * (high - low) + 1.5 / points.shape[1]
        if np.prod(high - low + 2 * margin) * points.shape[1] > len(spot) / 2:
            return spot[:0]
        if near is None:
            # The last axis is time, or at any rate one that narrows the search.
            near = np.flatnonzero(free & (np.abs(points[-1] - low[-1]) < 8 * margin[-1]))
        inside = (points[:, near] >= low - margin) & (points[:, near] <= high + margin)
        spot = near[inside.all(axis=0)]
    return spot
