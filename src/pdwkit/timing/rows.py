"""Many short arrays end to end, worked on at once.

A NumPy call on a train's few hundred values takes longer to start than to run, and compiling all
that is done to a train would make a first run too slow. So trains go through in batches. What
comes out for a row never depends on the rows beside it.
"""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.jit import kernel

# Enough to spread the cost of a call thin, and few enough to stay in the processor's cache.
_BATCH_VALUES = 50_000
# How far from a whole number of steps a value may be: rounding, and text with few decimals.
_STEP_SLACK = 0.05
_MOST_STEPS = 12
_VALUES_A_STEP = 3.5


def in_batches[Item: Sized, T](
    work: Callable[[list[Item]], list[T]], items: Sequence[Item]
) -> list[T]:
    """Return a result for each item, from work that is given batches of items of like lengths."""
    sizes, batches = [len(item) for item in items], list[list[int]]()
    for number in sorted(range(len(items)), key=sizes.__getitem__):
        if not batches or (len(batches[-1]) + 1) * sizes[number] > _BATCH_VALUES:
            batches.append([])
        batches[-1].append(number)
    results: dict[int, T] = {}
    for batch in batches:
        results.update(zip(batch, work([items[number] for number in batch]), strict=True))
    return [results[number] for number in range(len(items))]


class Rows:
    """How a flat array is cut into rows, none of them empty.

    >>> rows, values = Rows([3, 2]), np.array([5.0, 1.0, 3.0, 8.0, np.nan])
    >>> rows.ordered(values).median(), rows.count(values > 2)
    (array([3., 8.]), array([2, 1]))
    """

    def __init__(self, sizes: Sequence[int] | IntArray) -> None:
        self.sizes = np.asarray(sizes, np.int64)
        self.edges = np.zeros(len(sizes) + 1, np.int64)
        self.sizes.cumsum(out=self.edges[1:])
        self.starts, self.lasts = self.edges[:-1], self.edges[1:] - 1

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: int) -> slice:
        return slice(self.edges[row], self.edges[row + 1])

    def sum[Array: NDArray[Any]](self, values: Array) -> Array:
        """Add up each row, along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)  # type: ignore[return-value]

    def count(self, chosen: BoolArray) -> IntArray:
        """Count the true values in each row."""
        return np.add.reduceat(chosen, self.starts, dtype=np.int64)

    def spread[Array: NDArray[Any]](self, each: Array) -> Array:
        """Repeat one value for each row all along that row."""
        return each.repeat(self.sizes)  # type: ignore[return-value]

    def steps(self, values: FloatArray | IntArray) -> FloatArray:
        """Return each value less the one before it, and NaN at the start of a row."""
        steps = np.empty(len(values))
        np.subtract(values[1:], values[:-1], out=steps[1:])
        steps[self.starts] = np.nan
        return steps

    def running_sum(self, values: IntArray | BoolArray) -> IntArray:
        """Add up the values after each row's first."""
        total: IntArray = values.cumsum()
        return total - self.spread(total[self.starts])

    def pick(self, which: IntArray) -> tuple[Rows, IntArray]:
        """Return some of the rows, and where their values lie."""
        part = Rows(self.sizes[which])
        return part, np.arange(part.edges[-1]) + part.spread(self.starts[which] - part.starts)

    def select(self, chosen: BoolArray, least: int = 1) -> tuple[Rows, IntArray, IntArray]:
        """Return rows of the chosen values, where those lie, and which rows had `least` or more."""
        sizes = self.count(chosen)
        enough = sizes >= least
        places = (chosen if enough.all() else chosen & self.spread(enough)).nonzero()[0]
        return Rows(sizes[enough]), places, enough.nonzero()[0]

    def split(self, numbers: IntArray) -> Rows:
        """Return shorter rows, cut also wherever the number changes."""
        starts = (self.steps(numbers) != 0).nonzero()[0]
        return Rows(np.concatenate([starts[1:], self.edges[-1:]]) - starts)

    def holding(self, places: IntArray) -> IntArray:
        """Return the row of each place."""
        return self.lasts.searchsorted(places)

    def ordered(self, values: FloatArray, chosen: BoolArray | None = None) -> Ordered:
        """Sort each row's values, or the chosen ones. NaN is no value."""
        if chosen is not None:
            values = np.where(chosen, values, np.nan)
        table: FloatArray = np.empty(self._cells.shape)
        table.fill(np.nan)
        table[self._cells] = values
        table.sort()
        starts = np.arange(0, table.size, table.shape[1])
        return Ordered(table, starts, (table == table).argmin(axis=1))

    @cached_property
    def _cells(self) -> BoolArray:
        return np.arange(self.sizes.max(initial=0) + 1) < self.sizes[:, None]


@dataclass(frozen=True)
class Ordered:
    """Sorted rows in a table, each followed by NaN. `starts` count through the whole table.

    What is asked of a row without values is NaN.
    """

    table: FloatArray
    starts: IntArray
    sizes: IntArray

    @staticmethod
    def of(table: FloatArray) -> Ordered:
        """Sort the rows of a table. NaN is no value."""
        return Rows([table.shape[1]] * len(table)).ordered(table.ravel())

    def __getitem__(self, row: int) -> FloatArray:
        return self.table.ravel()[self.starts[row] : self.starts[row] + self.sizes[row]]

    def pick(self, which: IntArray) -> Self:
        """Return some of the rows, which must not have been trimmed."""
        table = self.table[which]
        return type(self)(table, np.arange(0, table.size, table.shape[1]), self.sizes[which])

    def at(self, ranks: IntArray | int) -> FloatArray:
        """Return the value of each row that has so many before it."""
        return self.table.take(self.starts + ranks)

    def quantile(self, share: float | FloatArray) -> FloatArray:
        """Return the values that have about `share` below them. Takes a column of shares too."""
        return self.at((share * (self.sizes - 1) + 0.5).astype(np.int64))

    def median(self) -> FloatArray:
        """Return the median of each row."""
        return (self.at((self.sizes - 1) // 2) + self.at(self.sizes // 2)) / 2

    def sum(self, table: FloatArray) -> FloatArray:
        """Add up, for each row, what another table has in the places of its values."""
        ends = np.array([self.starts, self.starts + self.sizes]).T.ravel()
        return np.add.reduceat(table.ravel(), ends)[::2]

    def mean_and_sd(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the standard deviation of each row."""
        mean = self.sum(self.table) / self.sizes
        return mean, np.sqrt(self.sum(np.square(self.table - mean[:, None])) / self.sizes)

    def trimmed(self) -> Self:
        """Leave out the values that lie far outside the range of the rest of their row."""
        low, high = self.quantile(0.05), self.quantile(0.95)
        margin = 0.6 * (high - low)
        below = (self.table < (low - margin)[:, None]).argmin(axis=1)
        within = (self.table <= (high + margin)[:, None]).argmin(axis=1)
        return type(self)(self.table, self.starts + below, within - below)

    def grid_step(self, resolution: FloatArray) -> FloatArray:
        """Return the step of the grid that each row lies on, or 0. Under `resolution` is no step.

        >>> Ordered.of(np.array([[32.0, 34.0, 34.0, 66.0]])).grid_step(np.array([1e-9]))
        array([2.])
        """
        gaps = self.table[:, 1:] - self.table[:, :-1]
        wide = gaps > resolution[:, None]
        count, distinct = wide.sum(axis=1), (gaps > resolution[:, None] / 1000).sum(axis=1)
        step = np.where(wide, gaps, np.inf).min(axis=1, initial=np.inf)
        steps = gaps / step[:, None]
        # The step is itself a little off, which many of them would add up.
        off = wide & (steps < _MOST_STEPS) & (np.abs(steps - np.rint(steps)) >= _STEP_SLACK)
        # Rounding repeats the same few values. Levels that lie on a grid have noise around them.
        rounded = (count > 0) & (distinct <= _VALUES_A_STEP * (count + 1))
        return np.where(rounded & ~off.any(axis=1), step, 0.0)


def count_within(ordered: FloatArray, ratio: float = 1.0, width: float = 0.0) -> IntArray:
    """Count the values from each one on that are no more than it times `ratio`, plus `width`.

    Takes one sorted array, or the table of an `Ordered`.
    """
    tally = np.empty(ordered.shape, np.int64)
    _count_within(ordered.ravel(), ratio, width, tally.ravel())
    return tally


@kernel
def _count_within(ordered: FloatArray, ratio: float, width: float, tally: IntArray) -> None:
    stop = 0
    for start in range(len(ordered)):
        stop = stop if stop > start else start
        while stop < len(ordered) and ordered[np.uint64(stop)] <= ordered[start] * ratio + width:
            stop += 1
        tally[start] = stop - start
