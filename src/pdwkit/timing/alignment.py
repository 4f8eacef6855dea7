"""Received pulses matched to the pulses that were sent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.jit import kernel

# Odds of a silence, or of an interval that fits nothing. Its length is taken as even on a log
# scale, over about two powers of ten.
BREAK_ODDS = 0.002
# How many false pulses in a row a link may pass over.
MAX_SKIPPED = 3


@dataclass(frozen=True)
class Alignment:
    """The pulses that an emitter really sent, each linked to the one before.

    `kept` says where they are among the `received`; the others are false. Link i, from pulse i to
    pulse i + 1, spans `counts[i]` transmitted intervals, and the count may be off by one where
    `doubtful`. A count of 0 is a break, such as the time between two looks of a beam. `score` is
    the log likelihood, which compares between alignments of the same pulses.
    """

    received: int
    kept: IntArray
    toa_us: FloatArray
    counts: IntArray
    doubtful: BoolArray
    score: float
    frame_pulses: int = 0

    @cached_property
    def links_us(self) -> FloatArray:
        """The length of each link."""
        return self.toa_us[1:] - self.toa_us[:-1]

    @cached_property
    def lost_share(self) -> float:
        """The share of pulses missed, breaks aside."""
        return 1 - max(int(np.count_nonzero(self.counts)), 1) / max(int(self.counts.sum()), 1)

    @property
    def false_share(self) -> float:
        """The share of received pulses that are not the emitter's."""
        return 1 - len(self.kept) / self.received

    @cached_property
    def break_share(self) -> float:
        """The share of links that are breaks."""
        return 1 - int(np.count_nonzero(self.counts)) / max(len(self.counts), 1)

    @property
    def flaws(self) -> float:
        """How much had to be explained away: 0 for a train received whole."""
        return self.lost_share + self.false_share + self.break_share

    @cached_property
    def mean_us(self) -> float:
        """The mean interval as transmitted."""
        return float(self.links_us[self.counts > 0].sum() / max(self.counts.sum(), 1))

    @cached_property
    def places(self) -> IntArray:
        """For each kept pulse: its number as sent, the breaks before it, and the doubts as well."""
        places = np.zeros((3, len(self.kept)), np.int64)
        broken = self.counts == 0
        places[:, 1:] = self.counts + 2 * broken, broken, broken | self.doubtful
        return places.cumsum(axis=1)


def trace_back(came_from: IntArray, last: int) -> IntArray:
    """Return the states of the best path, given each state's predecessor (-1 at the start)."""
    path = np.empty(len(came_from), np.int64)
    return path[_walk(came_from, last, path) :]


@kernel
def _walk(came_from: IntArray, state: int, path: IntArray) -> int:
    start = len(path)
    while state >= 0:
        start -= 1
        path[start] = state
        state = came_from[state]
    return start
