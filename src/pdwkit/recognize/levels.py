"""Values that take a few levels: hop channels, dwells, pulse widths."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.timing.rows import Ordered

# Sixteen levels, and room to see that there are more.
MAX_COUNT = 22
# Further than this many standard deviations from every level, a value is a stray.
STRAY_SDS = 4.5


@dataclass(frozen=True)
class Levels:
    """Levels in rising order, how many values each has, and the noise around them."""

    centres: FloatArray
    sizes: FloatArray
    noise: float

    def nearest(self, values: FloatArray) -> IntArray:
        """Return the number of each value's level, or -1 for a stray."""
        level = ((self.centres[1:] + self.centres[:-1]) / 2).searchsorted(values)
        return np.where(np.abs(values - self.centres[level]) <= STRAY_SDS * self.noise, level, -1)


@dataclass(frozen=True)
class LevelsByRow:
    """Each row's `count` levels, followed by NaN. `gain` is the log likelihood of a value."""

    centres: FloatArray
    sizes: FloatArray
    count: IntArray
    noise: FloatArray
    gain: FloatArray

    def __getitem__(self, row: int) -> Levels:
        count = self.count[row]
        return Levels(self.centres[row, :count], self.sizes[row, :count], self.noise.item(row))


def find_levels(ordered: Ordered, floor: FloatArray, ceiling: float = math.inf) -> LevelsByRow:
    """Return each row's likeliest levels, with a noise between `floor`, above 0, and `ceiling`.

    >>> ordered = Ordered.of(np.tile([5.0, 5.1, 8.0, 8.1, 20.0, 20.1], (1, 4)))
    >>> find_levels(ordered, np.array([0.05]))[0].centres
    array([ 5.05,  8.05, 20.05])
    """
    found, fits = np.full((len(floor), 2, MAX_COUNT), np.nan), np.full((2, len(floor)), -np.inf)
    scratch = np.empty((3, MAX_COUNT)), np.empty(ordered.table.shape[1])
    _search(ordered.table, ordered.sizes, floor, ceiling, found, fits, *scratch)
    centres, sizes = found[:, 0], found[:, 1]
    return LevelsByRow(centres, sizes, (sizes > 0).sum(axis=1), fits[0], fits[1] / ordered.sizes)


@kernel
def _search(
    table: FloatArray,
    sizes: IntArray,
    floors: FloatArray,
    ceiling: float,
    found: FloatArray,
    fits: FloatArray,
    trial: FloatArray,
    reach: FloatArray,
) -> None:
    """Try ever smaller noise. Rows of `trial`: first centres, sizes, means.

    Each level is the fullest window left. `reach` is where the window from each value ends, or NaN
    once the value is spoken for. The NaN after a row ends the walks along it.
    """
    for row in range(len(table)):
        ordered, size, floor = table[row], sizes[row], floors[row]
        span = ordered[size - 1] - ordered[0] + 4 * floor
        sd, count = span / 2 if span / 2 < ceiling else ceiling, 0
        while sd > floor / 2 and count < MAX_COUNT:
            for i in range(size):
                reach[i] = ordered[i] + 4 * sd
            count, least = 0, 1
            while count < MAX_COUNT:
                most, start = least - 1, -1
                for i in range(size):
                    if i + most >= size:
                        break
                    while ordered[np.uint64(i + most)] <= reach[i]:
                        most, start = most + 1, i
                if start < 0:
                    break
                # Strays may fall together by chance, the more often the more values there are.
                least = least if count else (2 if most < 40 else 3)
                centre, level = ordered[start + most // 2], count
                while level and trial[0, level - 1] > centre:
                    trial[0, level] = trial[0, level - 1]
                    level -= 1
                trial[0, level] = centre
                count += 1
                while start and ordered[np.uint64(start - 1)] >= centre - 6 * sd:
                    start -= 1
                while ordered[np.uint64(start)] <= centre + 3 * sd:
                    reach[np.uint64(start)] = np.nan
                    start += 1
            squares, strays, gain, start = 0.0, float(size), 0.0, 0
            for level in range(count):
                centre, members, total = trial[0, level], 0.0, 0.0
                limit = (centre + trial[0, level + 1]) / 2 if level + 1 < count else np.inf
                while ordered[np.uint64(start)] <= limit:
                    error = ordered[np.uint64(start)] - centre
                    start += 1
                    if abs(error) <= 4 * sd:
                        members, total, squares = members + 1, total + error, squares + error**2
                trial[1, level], trial[2, level] = members, centre + total / members
                squares, strays = squares - total * total / members, strays - members
                gain += members * math.log(members / size)
            # One made-up error of the trial's size keeps a few close pairs from passing as exact.
            noise = math.sqrt(abs(squares + sd * sd / 4) / (size - strays - count + 1))
            noise = noise if noise > floor else floor
            gain += strays * math.log((strays + 1) / (size + 1) / span)
            gain -= (size - strays) * math.log(4.13 * noise) + count * math.log(1 + span / noise)
            if gain > fits[1, row]:
                fits[0, row], fits[1, row] = noise, gain
                for level in range(MAX_COUNT):
                    found[row, 0, level] = trial[2, level] if level < count else np.nan
                    found[row, 1, level] = trial[1, level] if level < count else np.nan
            sd /= 2
