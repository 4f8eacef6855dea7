"""How a series resembles itself some pulses later. Needs no phase, so breaks do little harm."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.recognize.series import Series
from pdwkit.timing.frames import MAX_FRAME_PULSES

_LONGEST_LAG = 512
# The lags from 0 to the longest frame, and one more to fill the processor's vectors.
_NEAR_LAGS = MAX_FRAME_PULSES + 2
_SHORTEST_PERIOD_PULSES = 3
# The mean square root of the difference of two independent standard normal values.
_UNRELATED = 0.978


@dataclass(frozen=True)
class Repeats:
    """`misfit[row, lag]` is the noise, in the scaled unit, if a row repeats after `lag` pulses.

    `cycle_pulses` is the shortest lag above 1 that fits about as well as any. The strongest
    sinusoid has `period_pulses`, and holds `strength` of the variance.
    """

    misfit: FloatArray
    pairs: FloatArray
    cycle_pulses: IntArray
    period_pulses: FloatArray
    strength: FloatArray


def find_repeats(series: Series) -> Repeats:
    """Compare each value with the later ones in its stretch."""
    rows, index = series.rows, series.index
    stretches = rows.split(series.stretch)
    products, near = np.zeros((len(rows), _LONGEST_LAG)), np.zeros((2, len(rows), _NEAR_LAGS))
    longest, owners = np.ones(len(rows), np.int64), rows.holding(stretches.starts)
    spaced, present = np.zeros((2, index.max(initial=0) + _LONGEST_LAG))
    values = series.scaled.clip(-4, 4)
    _compare(
        stretches.edges, owners, index, values, spaced, present, products, near[0], near[1], longest
    )
    roots, pairs = near[:, :, : MAX_FRAME_PULSES + 1]
    # Half a made-up pair of unrelated values keeps a lag with few pairs from winning by chance.
    misfit = ((roots + _UNRELATED / 2) / (pairs + 0.5) / _UNRELATED) ** 2
    misfit = np.maximum(misfit, series.scaled_floor[:, None])
    cycles, lags = misfit[:, 2:], np.arange(2, MAX_FRAME_PULSES + 1)
    fitting = cycles <= 1.4 * cycles.min(axis=1, keepdims=True)
    cycle = lags[(fitting & (lags[cycles.argmin(axis=1), None] % lags == 0)).argmax(axis=1)]
    period_pulses, power = _strongest(products, 8 << np.frexp(longest)[1])
    full_power = np.bincount(owners, stretches.sizes**2, len(rows)) / 2
    return Repeats(misfit, pairs, cycle, period_pulses, power / full_power)


def _strongest(products: FloatArray, sizes: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the period and the power of each row's highest peak in a spectrum of its size."""
    period_pulses, top = np.empty((2, len(products)))
    for size in set(sizes.tolist()):
        own = sizes == size
        spectrum = np.fft.rfft(products[own], size).real[:, 3 : size // _SHORTEST_PERIOD_PULSES + 2]
        peak = spectrum.argmax(axis=1)
        period_pulses[own], top[own] = size / (3 + peak), spectrum[np.arange(len(peak)), peak]
    # By Wiener and Khinchin, this is the sum of the stretches' power spectra.
    return period_pulses, 2 * top - products[:, 0]


@kernel
def _compare(
    edges: IntArray,
    owners: IntArray,
    index: IntArray,
    values: FloatArray,
    spaced: FloatArray,
    present: FloatArray,
    products: FloatArray,
    roots: FloatArray,
    pairs: FloatArray,
    longest: IntArray,
) -> None:
    """Add up products, and roots of differences, for each lag, and find each row's longest lag.

    A stretch is laid out by index, with zeros in its holes, so that the loops vectorise.
    """
    for stretch in range(len(owners)):
        row, last = np.uint64(owners[stretch]), edges[stretch + 1] - 1
        for i in range(last, edges[stretch] - 1, -1):
            place, value = np.uint64(index[i]), values[i]
            spaced[place], present[place] = value, 1.0
            while index[last] - index[i] >= _LONGEST_LAG:
                last -= 1
            reach = index[last] - index[i]
            longest[row] = reach if reach > longest[row] else longest[row]
            for lag in range(np.uint64(reach + 1)):
                products[row, lag] += value * spaced[place + lag]
            for lag in range(np.uint64(roots.shape[1])):
                roots[row, lag] += present[place + lag] * math.sqrt(
                    abs(spaced[place + lag] - value)
                )
                pairs[row, lag] += present[place + lag]
        for i in range(edges[stretch], edges[stretch + 1]):
            spaced[index[i]], present[index[i]] = 0.0, 0.0
