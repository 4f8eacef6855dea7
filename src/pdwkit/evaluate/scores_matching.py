"""What became of each true emitter: found, merged, split, partial or missed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pdwkit.arrays import IntArray

Label = int | float | str
Outcome = Literal["found", "merged", "split", "partial", "missed"]

# Pulses in both over pulses in either, from which an emitter counts as found.
FOUND_OVERLAP = 0.8


@dataclass(frozen=True, kw_only=True)
class Match:
    """A true emitter, and the reported emitters that stand for it, largest share first."""

    truth: Label
    pulses: int
    outcome: Outcome
    overlap: float
    reported: tuple[Label, ...]
    unassigned: int


@dataclass(frozen=True)
class Contingency:
    """The cells that hold any pulse, ordered by `true`. Code 0 is no emitter, n is name n - 1."""

    true: IntArray
    given: IntArray
    counts: IntArray
    true_names: list[Label]
    given_names: list[Label]

    @cached_property
    def true_sizes(self) -> IntArray:
        """The pulses of each true code."""
        return np.bincount(self.true, self.counts, len(self.true_names) + 1).astype(np.int64)

    @cached_property
    def given_sizes(self) -> IntArray:
        """The pulses of each reported code."""
        return np.bincount(self.given, self.counts, len(self.given_names) + 1).astype(np.int64)


def match(table: Contingency) -> tuple[tuple[Match, ...], tuple[Label, ...]]:
    """Return one outcome for each true emitter, and the reported emitters that are false."""
    true, given, counts = table.true, table.given, table.counts
    overlaps = counts / (table.true_sizes[true] + table.given_sizes[given] - counts)
    # A reported emitter's source gave it most pulses; a true emitter's home took most of its own.
    source = _largest(given, true, counts, len(table.given_sizes))
    home = _largest(true, given, np.where(given > 0, counts, 0), len(table.true_sizes))
    unassigned = np.zeros_like(table.true_sizes)
    unassigned[true[given == 0]] = counts[given == 0]
    heard = 2 * unassigned <= table.true_sizes
    heard[0] = False
    residents = np.bincount(home[heard], minlength=len(source))

    best = np.zeros(len(home))
    np.maximum.at(best, true[given > 0], overlaps[given > 0])
    stands_for = (source[given] == true) | ((given == home[true]) & heard[true])
    cells = np.flatnonzero(stands_for & (given > 0))
    cells = cells[np.lexsort((-counts[cells], true[cells]))]
    pieces = [table.given_names[code - 1] for code in given[cells].tolist()]
    starts = np.searchsorted(true[cells], np.arange(len(home) + 1))
    shared = (residents[home] > 1) | ((source[home] != 0) & (source[home] != np.arange(len(home))))
    outcomes = np.select(
        [best >= FOUND_OVERLAP, ~heard, shared, np.diff(starts) > 1],
        ["found", "missed", "merged", "split"],
        "partial",
    ).tolist()
    matches = (
        Match(
            truth=name,
            pulses=table.true_sizes.item(code),
            outcome=outcomes[code],
            overlap=best.item(code),
            reported=tuple(pieces[starts[code] : starts[code + 1]]),
            unassigned=unassigned.item(code),
        )
        for code, name in enumerate(table.true_names, 1)
    )
    false = np.flatnonzero((source[1:] == 0) & (residents[1:] == 0))
    return tuple(matches), tuple(table.given_names[code] for code in false)


def _largest(keys: IntArray, values: IntArray, counts: IntArray, size: int) -> IntArray:
    """Return for each key the value of its cell with the largest count; the lowest on a tie."""
    width = int(values.max(initial=0)) + 1
    ranks = np.zeros(size, np.int64)
    np.maximum.at(ranks, keys, counts * width + (width - 1 - values))
    return np.where(ranks >= width, width - 1 - ranks % width, 0)
