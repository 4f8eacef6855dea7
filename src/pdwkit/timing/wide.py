"""Help for swings so wide that a long interval and two short ones can be the same length."""

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.timing.robust import robust_sd

_QUANTILES = 128
FORECAST_PULSES = 6
# The spectrum covers this many intervals, at two points each, padded to find its peak finely.
_SPECTRUM_PULSES, _SPECTRUM_SIZE = 1024, 8192
_LEAST_STRENGTH = 0.2
# With fewer periods than this, the period is too rough to forecast by.
_LEAST_PERIODS = 3
_NEIGHBOURS = 5


def single_range(ordered: FloatArray, low_us: float) -> tuple[float, float]:
    """Return the likeliest range of single intervals, given all intervals sorted, and a start.

    The intervals are taken as a mixture: even within the range, sums of two, longer sums, and
    stumps left by false pulses.
    """
    values = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), _QUANTILES)).astype(int)]

    # The logarithm is several times as fast in single precision.
    x = (values / low_us).astype(np.float32)

    def likeliest(lows_us: FloatArray, highs_us: FloatArray) -> int:
        low, high = (np.array([lows_us, highs_us]) / low_us).astype(np.float32)[:, :, None]
        width, centre = high - low, (low + high) / 2
        below, within = np.array(
            [x.searchsorted(low), x.searchsorted(high, "right")], np.float32
        ) / len(x)
        stumps, lost = np.minimum(below * centre / low + 0.005, 0.4), (1 - within).clip(0.01, 0.6)
        one = ((x >= low) & (x <= high)) / width
        two = np.maximum(1 - np.abs(x - 2 * centre) / width, 0) / width
        more = 0.4 / centre / (1 + (x / centre - 3.3) ** 2 * 1.5)
        real = (1 - lost) * (one + lost * two) + lost * lost * more
        stump = (x < high) / high + 0.1 * more
        return int(np.argmax(np.log((1 - stumps) * real + stumps * stump).sum(axis=1)))

    highs = values[(values > 1.3 * low_us) & (values < 5 * low_us)]
    if not len(highs):
        return low_us, 1.3 * low_us
    high_us = float(highs[likeliest(np.full(len(highs), low_us), highs)])
    lows = values[: max(len(x) // 4, 1)]
    lows = np.append(lows[1.2 * lows < high_us], low_us)
    return float(lows[likeliest(lows, np.full(len(lows), high_us))]), high_us


def forecast(
    toa_us: FloatArray, single: BoolArray, links_us: FloatArray, mean_us: float
) -> tuple[FloatArray, float] | None:
    """Predict the time from each pulse to the next few from the intervals a period away.

    The links to the pulses are from a rough alignment, and span a `single` interval or not. The
    period is found in time, where a miscounted link does no harm. Returns the predictions and
    their usual error, or None if the intervals have no period.
    """
    starts_us, intervals_us = (toa_us - links_us)[single], links_us[single]
    if len(starts_us) < 4 * _NEIGHBOURS:
        return None
    tick_us = mean_us / 2
    ticks = ((starts_us - starts_us[0]) / tick_us + 0.5).astype(np.int64)
    early = ticks < 2 * _SPECTRUM_PULSES
    swings = intervals_us[early] - intervals_us[early].mean()
    power = np.abs(np.fft.rfft(np.bincount(ticks[early], swings), _SPECTRUM_SIZE)) ** 2
    # Periods down to three intervals, which is six ticks.
    peak = 1 + int(np.argmax(power[1 : _SPECTRUM_SIZE // 6]))
    if 2 * power[peak] <= _LEAST_STRENGTH * len(swings) * float(swings @ swings):
        return None
    left, top, right = power[peak - 1 : peak + 2]
    shift = (right - left) / (2 * top - left - right) / 2 if top > max(left, right) else 0.0
    period_us = _SPECTRUM_SIZE * tick_us / (peak + shift)
    if starts_us[-1] - starts_us[0] < _LEAST_PERIODS * period_us:
        return None

    order = np.argsort(starts_us % period_us)
    phases_us, values_us = starts_us[order] % period_us, intervals_us[order]
    around = np.arange(len(order))[:, None] + np.arange(_NEIGHBOURS) - _NEIGHBOURS // 2
    curve_us = np.sort(values_us[around % len(order)], axis=1)[:, _NEIGHBOURS // 2]
    ahead_us = np.empty((len(toa_us), FORECAST_PULSES))
    times = toa_us
    for step in range(FORECAST_PULSES):
        times = times + np.interp(times % period_us, phases_us, curve_us)
        ahead_us[:, step] = times - toa_us
    # Each value is set against its neighbour's curve, as its own may be the value itself.
    return ahead_us, robust_sd(values_us[1:] - curve_us[:-1])
