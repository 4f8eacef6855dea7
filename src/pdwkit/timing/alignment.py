"""Received pulses matched to the pulses that were sent, for a batch of trains."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.timing.rows import Rows

# Odds of a silence, or of an interval that fits nothing. Its length is taken as even on a log
# scale, over about two powers of ten.
BREAK_ODDS = 0.002
# How many false pulses in a row a link may pass over.
MAX_SKIPPED = 3
FALSE = -1


class Trellis(NamedTuple):
    """What a Viterbi search leaves: a row for each pulse, and a column for each of its states.

    A score is the log likelihood of the best path to a state, above that of all pulses being
    false. The path's last link comes from so many states `back` through the table, or 0 if the
    path starts here.
    """

    scores: FloatArray
    back: IntArray
    counts: IntArray
    doubtful: BoolArray

    @classmethod
    def blank(cls, pulses: int, states: int) -> Self:
        """Return a trellis that no path has reached."""
        back, counts = np.zeros((2, pulses, states), np.int64)
        return cls(np.full(back.shape, -np.inf), back, counts, np.zeros(back.shape, np.bool_))

    def flat(self) -> tuple[FloatArray, IntArray, IntArray, BoolArray]:
        """Return views in which the states are numbered through."""
        return self.scores.ravel(), self.back.ravel(), self.counts.ravel(), self.doubtful.ravel()


class Shares(NamedTuple):
    """Of each train: the shares of pulses lost and of false ones, and of links that are breaks."""

    lost: FloatArray
    false: FloatArray
    breaks: FloatArray

    @property
    def flaws(self) -> FloatArray:
        """How much had to be explained away: 0 for a train received whole."""
        return self.lost + self.false + self.breaks


@dataclass(frozen=True)
class Alignments:
    """Trains of three or more rising times, with each real pulse linked to the one before.

    The link to a pulse comes from so many pulses `back`, and spans `counts` transmitted intervals,
    which may be off by one where `doubtful`. A count is 0 at the first real pulse and after a
    break, such as the time between two looks of a beam, and `FALSE` at a false pulse. For each
    train, intervals are known no better than `floor_us`, and `score` is the log likelihood, which
    compares between alignments of the same pulses. Searches improve the arrays in place.
    """

    rows: Rows
    toa_us: FloatArray
    back: IntArray
    counts: IntArray
    doubtful: BoolArray
    floor_us: FloatArray
    score: FloatArray
    frame_pulses: IntArray

    @classmethod
    def as_received(cls, rows: Rows, toa_us: FloatArray, floor_us: FloatArray) -> Self:
        """Link each pulse to the one before, with a score that any search beats."""
        back = np.ones(len(toa_us), np.int64)
        back[rows.starts] = 0
        score, frame_pulses = np.full(len(rows), -np.inf), np.zeros(len(rows), np.int64)
        return cls(rows, toa_us, back, back.copy(), back < 0, floor_us, score, frame_pulses)

    def afresh(self, which: IntArray) -> Self:
        """Return some of the trains, as received."""
        rows, places = self.rows.pick(which)
        return self.as_received(rows, self.toa_us[places], self.floor_us[which])

    def pick(self, which: IntArray) -> Self:
        """Return a copy of some of the trains."""
        part = self.afresh(which)
        part.put(np.arange(len(which)), self, which)
        return part

    def put(self, which: IntArray, other: Alignments, others: IntArray) -> None:
        """Give the trains `which` the alignments that the trains `others` have in `other`."""
        own, theirs = self.rows.pick(which)[1], other.rows.pick(others)[1]
        self.back[own], self.counts[own] = other.back[theirs], other.counts[theirs]
        self.doubtful[own], self.score[which] = other.doubtful[theirs], other.score[others]

    def adopt(self, which: IntArray, trellis: Trellis, origin: int, base: FloatArray) -> None:
        """Take the best path through each of the trains `which`, if it scores better.

        The trellis starts at the pulse `origin`, and `base` is added to each train's scores.
        """
        own = (self.back, self.counts, self.doubtful, self.score)
        _walk(which, self.rows.edges, origin, trellis.scores.shape[1], base, *trellis.flat(), *own)

    def before(self, values: FloatArray) -> FloatArray:
        """Return for each pulse the value at the other end of its link, or else its own."""
        return values.take(np.arange(len(values)) - self.back)

    def links_us(self) -> FloatArray:
        """Return the length of the link to each pulse, or 0."""
        return self.toa_us - self.before(self.toa_us)

    def sent(self) -> IntArray:
        """Return how many intervals were transmitted in each train, breaks aside."""
        return self.rows.sum(np.maximum(self.counts, 0))

    def mean_us(self) -> FloatArray:
        """Return each train's mean interval as transmitted, or 0 if all its links are breaks."""
        return self.rows.sum(self.links_us() * (self.counts > 0)) / np.maximum(self.sent(), 1)

    def shares(self) -> Shares:
        """Return what had to be explained away."""
        links, unbroken = self.rows.count(self.back > 0), self.rows.count(self.counts > 0)
        return Shares(
            lost=1 - np.maximum(unbroken, 1) / np.maximum(self.sent(), 1),
            false=1 - (links + 1) / self.rows.sizes,
            breaks=1 - unbroken / links,
        )


@kernel
def _walk(
    which: IntArray,
    edges: IntArray,
    origin: int,
    states: int,
    base: FloatArray,
    scores: FloatArray,
    steps: IntArray,
    found_counts: IntArray,
    found_doubtful: BoolArray,
    back: IntArray,
    counts: IntArray,
    doubtful: BoolArray,
    score: FloatArray,
) -> None:
    for number in range(len(which)):
        row, state = which[number], -1
        first, stop = edges[row] - origin, edges[row + 1] - origin
        for last in range(first * states, stop * states):
            if steps[last] and scores[last] + base[number] > score[row]:
                state, score[row] = last, scores[last] + base[number]
        for i in range(stop - 1, first - 1 if state >= 0 else stop, -1):
            link, count, doubt = 0, FALSE, False
            if i * states <= state < (i + 1) * states:
                count, doubt = found_counts[state], found_doubtful[state]
                state -= steps[state]
                link = i - state // states
            back[origin + i], counts[origin + i], doubtful[origin + i] = link, count, doubt
