"""The period of a clock that wraps, measured by the trains that run on across its wraps."""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray

# Each pulse is compared with so many later ones: from this many pulses, and at this many wraps.
_NEIGHBOURS, _PULSES, _WRAPS = 128, 4096, 64
_STEPS, _MOST_BINS = 2048, 1 << 20
# Counts are taken against their mean over so many bins, which leaves only the lags that recur.
_TREND_BINS = 33
# Among so many steps, chance stays under this many standard deviations.
_CLEAR = 6.0
_NEARLY_AS_GOOD = 0.7


def matched_period(times: FloatArray, falls: IntArray, low: float, high: float) -> float | None:
    """Return the period between two limits that makes lags across the `falls` like other lags.

    There are several falls. The period is None if none stands out, as among jitter.
    """
    reach = np.arange(min(_NEIGHBOURS, int(np.median(np.diff(falls))) // 2 + 1))
    some = times[:_PULSES]
    within = np.concatenate([some[k:] - some[:-k] for k in reach + 1])
    before, after = (times.take(falls[:_WRAPS, None] + k, mode="clip") for k in (-1 - reach, reach))
    across = (after[:, None, :] - before[:, :, None]).ravel()
    period = None
    for nearly in (_NEARLY_AS_GOOD, 1.0):
        step = (high - low) / _STEPS
        longest = min(float(within.max()), step * _MOST_BINS)
        size = int(longest / step) + _STEPS + _TREND_BINS
        usual, shifted = (_peaks(lags / step, size) for lags in (within, across + low))
        spectrum = np.fft.rfft(usual, 2 * size) * np.fft.rfft(shifted, 2 * size).conj()
        match = np.convolve(np.fft.irfft(spectrum)[:_STEPS], [0.5, 1, 0.5], "same")
        if match.max() <= _CLEAR * match.std():
            break
        # A lone train matches again an interval later.
        period = low + step * int((match >= nearly * match.max()).argmax())
        low, high = period - 32 * step, period + 32 * step
    return period


def _peaks(lags: FloatArray, size: int) -> FloatArray:
    counts = np.bincount(lags[(lags > 0) & (lags < size)].astype(np.int64), minlength=size)
    return np.asarray(counts - np.convolve(counts, np.full(_TREND_BINS, 1 / _TREND_BINS), "same"))
