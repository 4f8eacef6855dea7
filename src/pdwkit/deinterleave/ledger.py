"""The final labels of a finite input."""

import numpy as np

from pdwkit.arrays import BoolArray, IntArray
from pdwkit.deinterleave.outcome import Outcome
from pdwkit.jit import kernel
from pdwkit.pulses import NO_EMITTER

_BLOCK_ROWS = 1 << 16


class Ledger:
    """Collects outcomes, and applies their splits and merges to the rows that came before."""

    def __init__(self, rows: int) -> None:
        # These are most of the memory that a large file takes.
        self._labels: IntArray = np.full(rows, NO_EMITTER, np.int32)
        self._merged_into: dict[int, int] = {}
        self._first_id = 0

    def record(self, outcome: Outcome) -> None:
        """Note one outcome."""
        rows, leaving = outcome.batch.rows, outcome.leaving
        leaving = np.ones(len(rows), np.bool_) if leaving is None else leaving
        _enter(rows, outcome.batch_labels, leaving, self._first_id, self._labels)
        for split in outcome.splits:
            self._labels[split.rows] = self._first_id + split.target
        for merge in outcome.merges:
            self._merged_into[self._first_id + merge.source] = self._first_id + merge.target

    def next_sorter(self) -> None:
        """Keep the ids of the outcomes to come apart from those so far."""
        self._first_id = self._highest_id() + 1

    def close(self) -> IntArray:
        """Return the labels, numbered from 0 in the order of each emitter's first row."""
        final = np.append(np.arange(self._highest_id() + 1), NO_EMITTER)
        for source, target in reversed(self._merged_into.items()):
            final[source] = final[target]
        numbers = np.full(len(final), NO_EMITTER - 1)
        numbers[NO_EMITTER] = NO_EMITTER
        count = 0
        for start in range(0, len(self._labels), _BLOCK_ROWS):
            block = self._labels[start : start + _BLOCK_ROWS]
            numbered = numbers[final].take(block)
            if numbered.min() < NO_EMITTER:
                ids, firsts = np.unique(final[block[numbered < NO_EMITTER]], return_index=True)
                numbers[ids[np.argsort(firsts)]] = count + np.arange(len(ids))
                count += len(ids)
                numbered = numbers[final].take(block)
            block[:] = numbered
        return self._labels

    def _highest_id(self) -> int:
        merged = (*self._merged_into, *self._merged_into.values())
        return max([int(self._labels.max(initial=NO_EMITTER)), *merged])


@kernel
def _enter(
    rows: IntArray, ids: IntArray, leaving: BoolArray, first_id: int, labels: IntArray
) -> None:
    for i, row in enumerate(rows):
        label = ids[i] + first_id * (ids[i] >= 0)
        labels[np.uint64(row)] = label if leaving[i] else labels[np.uint64(row)]
