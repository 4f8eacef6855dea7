"""Values that take a few levels: hop channels, dwells, pulse widths."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import kernel

# Sixteen levels, and room to see that there are more.
_MAX_LEVELS = 22
# Further than this many standard deviations from every level, a value is a stray.
STRAY_SDS = 4.5


@dataclass(frozen=True)
class Levels:
    """Levels in rising order. `gain` is the log likelihood of a value, in the values' own unit."""

    centres: FloatArray
    sizes: FloatArray
    noise: float
    gain: float

    def nearest(self, values: FloatArray) -> IntArray:
        """Return the number of each value's level, or -1 for a stray."""
        level = np.searchsorted((self.centres[1:] + self.centres[:-1]) / 2, values)
        return np.where(np.abs(values - self.centres[level]) <= STRAY_SDS * self.noise, level, -1)


def find_levels(values: FloatArray, floor: float, ceiling: float = math.inf) -> Levels:
    """Return the likeliest levels with a common noise between `floor`, above 0, and `ceiling`.

    >>> find_levels(np.tile([5.0, 5.1, 8.0, 8.1, 20.0, 20.1], 4), 0.05).centres
    array([ 5.05,  8.05, 20.05])
    """
    best, tally = np.zeros((3, _MAX_LEVELS)), np.empty(len(values), np.int64)
    trial = np.empty((3, _MAX_LEVELS))
    count, noise, gain = _search(np.sort(values), floor, ceiling, best, trial, tally)
    order = np.argsort(best[0, :count])
    return Levels(best[0, order], best[1, order], noise, gain / len(values))


@kernel
def _search(
    ordered: FloatArray,
    floor: float,
    ceiling: float,
    best: FloatArray,
    trial: FloatArray,
    tally: IntArray,
) -> tuple[int, float, float]:
    """Try ever smaller noise. Rows of `best` and `trial`: centres, sizes, sums of errors."""
    size = len(ordered)
    span = ordered[size - 1] - ordered[0] + 4 * floor
    best_count, best_noise, best_gain = 0, floor, -np.inf
    sd = span / 2 if span / 2 < ceiling else ceiling
    while sd > floor / 2:
        stop = 0
        for i in range(size):
            while stop < size and ordered[stop] <= ordered[i] + 4 * sd:
                stop += 1
            tally[i] = stop - i
        count, fullest = 0, 0
        while count < _MAX_LEVELS:
            start = 0
            for i in range(size):
                if tally[i] > tally[start]:
                    start = i
            fullest = fullest if count else tally[start]
            # Strays may fall together by chance, the more often the more values there are.
            if count and tally[start] < (2 if fullest < 40 else 3):
                break
            centre = ordered[start + tally[start] // 2]
            trial[0, count], trial[1, count], trial[2, count] = centre, 0.0, 0.0
            count += 1
            for i in range(start - 1, -1, -1):
                if ordered[i] < centre - 6 * sd:
                    break
                tally[i] = 0
            for i in range(start, size):
                if ordered[i] > centre + 3 * sd and i > start:
                    break
                tally[i] = 0
        squares, members = 0.0, 0.0
        for i in range(size):
            nearest = 0
            for level in range(1, count):
                if abs(ordered[i] - trial[0, level]) < abs(ordered[i] - trial[0, nearest]):
                    nearest = level
            error = ordered[i] - trial[0, nearest]
            if abs(error) <= 4 * sd:
                trial[1, nearest] += 1
                trial[2, nearest] += error
                squares += error * error
                members += 1
        strays = size - members
        gain = strays * math.log((strays + 1) / (size + 1) / span)
        for level in range(count):
            squares -= trial[2, level] ** 2 / trial[1, level]
            trial[0, level] += trial[2, level] / trial[1, level]
            gain += trial[1, level] * math.log(trial[1, level] / size)
        # One made-up error of the trial's size keeps a few close pairs from passing as exact.
        noise = math.sqrt(abs(squares + sd * sd / 4) / (members - count + 1))
        noise = noise if noise > floor else floor
        gain -= members * math.log(4.13 * noise) + count * math.log(1 + span / noise)
        if gain > best_gain:
            best_count, best_noise, best_gain = count, noise, gain
            for level in range(count):
                best[0, level], best[1, level] = trial[0, level], trial[1, level]
        if count == _MAX_LEVELS:
            break
        sd /= 2
    return best_count, best_noise, best_gain
