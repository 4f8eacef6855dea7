"""Small dense spots in a pool, which no single axis shows, and how far from chance a piece is."""

import math

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.deinterleave.auto.axes import SIGNATURE, turn
from pdwkit.deinterleave.auto.pieces import KNOWN_SHARE, Piece
from pdwkit.deinterleave.box import cluster
from pdwkit.pulses import AOA

# Boxes are sized to hold this many pulses of noise, and a spot needs this many in one box.
_NOISE_IN_A_BOX = 0.15
_PULSES_IN_A_BOX = 5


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

    def spots(self, members: IntArray) -> list[IntArray]:
        """Find lasting spots by the features, then short bursts by features and time."""
        signature = [axis for axis in self._axes if axis in SIGNATURE]
        found = []
        for axes in (signature, [*self._axes, -1]):
            if len(axes) < 2:
                continue
            points = self._ranks[np.ix_(axes, members)]
            complete = np.flatnonzero(~np.isnan(points.sum(axis=0)))
            reach = (_NOISE_IN_A_BOX / self._ranks.shape[1]) ** (1 / len(axes)) / 2
            periods = np.where(np.equal(axes, AOA), 1.0, np.inf)
            labels, _ = cluster(
                points.T[complete].copy(), np.full(len(axes), reach), _PULSES_IN_A_BOX, periods
            )
            hits, labels = complete[labels >= 0], labels[labels >= 0]
            found += [members[hits[labels == spot]] for spot in range(labels.max(initial=-1) + 1)]
            members = np.delete(members, hits)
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
