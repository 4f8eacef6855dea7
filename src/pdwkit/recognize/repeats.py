"""How a series resembles itself some pulses later. Needs no phase, so breaks do little harm."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.recognize.series import Series
from pdwkit.timing.frames import MAX_FRAME_PULSES

_LONGEST_LAG = 512
_SHORTEST_PERIOD_PULSES = 3
# The mean square root of the difference of two independent standard normal values.
_UNRELATED = 0.978


@dataclass(frozen=True)
class Repeats:
    """`misfit[lag]` is the noise, in the series' scaled unit, if it repeats after `lag` pulses.

    `cycle_pulses` is the shortest lag above 1 that fits about as well as any. The strongest
    sinusoid has `period_pulses`, and holds `strength` of the variance.
    """

    misfit: FloatArray
    pairs: FloatArray
    cycle_pulses: int
    period_pulses: float
    strength: float


def find_repeats(series: Series) -> Repeats:
    """Compare each value with the later ones in its stretch."""
    products = np.zeros(_LONGEST_LAG)
    roots, pairs = np.zeros((2, MAX_FRAME_PULSES + 1))
    values = np.clip(series.scaled, -4, 4)
    longest = _compare(series.index, values, series.stretch, products, roots, pairs)
    # Half a made-up pair of unrelated values keeps a lag with few pairs from winning by chance.
    misfit = ((roots + _UNRELATED / 2) / (pairs + 0.5) / _UNRELATED) ** 2
    misfit = np.maximum(misfit, series.floor / series.sd)
    best = 2 + int(np.argmin(misfit[2:]))
    cycle = next(
        lag for lag in range(2, best + 1) if best % lag == 0 and misfit[lag] <= 1.4 * misfit[best]
    )

    size = 8 << longest.bit_length()
    # By Wiener and Khinchin, this is the sum of the stretches' power spectra.
    power = 2 * np.fft.rfft(products[: longest + 1], size).real - products[0]
    peak = 3 + int(np.argmax(power[3 : size // _SHORTEST_PERIOD_PULSES + 2]))
    sizes = np.bincount(series.stretch)
    return Repeats(misfit, pairs, cycle, size / peak, 2 * float(power[peak]) / float(sizes @ sizes))


@kernel
def _compare(
    index: IntArray,
    values: FloatArray,
    stretch: IntArray,
    products: FloatArray,
    roots: FloatArray,
    pairs: FloatArray,
) -> int:
    """Add up products, and roots of differences, for each lag. Return the longest lag, or 1."""
    longest, stop = 1, 0
    for i in range(len(values)):
        while (
            stop < len(values)
            and stretch[stop] == stretch[i]
            and index[stop] - index[i] < len(products)
        ):
            stop += 1
        if index[stop - 1] - index[i] > longest:
            longest = index[stop - 1] - index[i]
        for j in range(i, stop):
            products[np.uint64(index[j] - index[i])] += values[i] * values[j]
        for j in range(i + 1, stop):
            lag = index[j] - index[i]
            if lag >= len(roots):
                break
            roots[lag] += math.sqrt(abs(values[j] - values[i]))
            pairs[lag] += 1
    return longest
