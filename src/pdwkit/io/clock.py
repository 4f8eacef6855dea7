"""Arrival times: from a column's own numbers to µs from an origin, with nothing lost."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray
from pdwkit.io.cells import EXACT

_NS_A_SECOND = 10**9
# Up to here (11 days) a float of µs is good to a tenth of a nanosecond, and needs no origin.
_LARGEST_PLAIN_S = 10**6
# Beyond here (the year 2255) nanoseconds no longer fit in 64 bits.
LARGEST_TIME_US = 9e15
# Narrower counters wrap between one pulse and the next, and cannot be unwrapped.
_FEWEST_BITS = 16
# Wider ones are past counting in a float, and outlast any capture.
_MOST_BITS = 53
# The gap across a wrap is a gap like any other: not much longer than the longest.
_LONGEST_GAP_FACTOR = 3


def origin_ns(first: float, us_per_unit: Fraction) -> int:
    """Return the origin for times that start at `first`: zero, or the whole second before.

    >>> origin_ns(250.0, Fraction(1)), origin_ns(1700000000.25, Fraction(10**6))
    (0, 1700000000000000000)
    """
    seconds = math.floor(Fraction(first) * us_per_unit / 10**6)
    return seconds * _NS_A_SECOND if _LARGEST_PLAIN_S < abs(seconds) < LARGEST_TIME_US / 1e6 else 0


def since(times: pl.Series, start: Fraction) -> FloatArray:
    """Return times as counts of their own unit from `start`; NaN where there is none."""
    if not start:
        return floats(times)
    whole = math.floor(start)
    if times.dtype.is_float():
        counts = _as_written(floats(times), whole)
    elif times.dtype.is_integer():
        counts = floats(times.cast(pl.Int128) - pl.Series([whole], dtype=pl.Int128))
    else:
        counts = floats(times.cast(EXACT) - pl.Series([Decimal(whole)], dtype=EXACT))
    return counts if start == whole else counts - float(start - whole)


def floats(values: pl.Series) -> FloatArray:
    """Return numbers as floats, NaN for null, and without a copy if they are floats already."""
    return (values if values.dtype == pl.Float64 else values.cast(pl.Float64)).to_numpy()


def finite(values: pl.Series) -> FloatArray:
    """Return the numbers that are neither blank nor infinite."""
    numbers = floats(values)
    return numbers[np.isfinite(numbers)]


def wrap_note(ticks: int) -> str:
    """Return what the user is told of a wrap."""
    return f"The arrival time wraps after {ticks:,} of its units. It was unwrapped."


def wrap_ticks(before: float, after: float, longest_gap: float, day: Fraction) -> int | None:
    """Return the range of a time of day or a binary counter, if a wrap explains a step back.

    >>> wrap_ticks(65500, 64, 100, Fraction(86400)), wrap_ticks(60000, 64, 100, Fraction(86400))
    (65536, None)
    """
    ranges = [int(day)] if day.denominator == 1 and 0 <= after < before < day else []
    if not (before % 1 or after % 1) and 0 < before < 2**_MOST_BITS:
        # A signed counter wraps from its top to as far below zero.
        bits = int(before).bit_length() + bool(after < 0)
        ranges += [1 << bits] * (bits >= _FEWEST_BITS)
    for ticks in ranges:
        if 0 < ticks + after - before <= min(_LONGEST_GAP_FACTOR * longest_gap, ticks / 4):
            return ticks
    return None


def unwrapped(counts: FloatArray, ticks: int, last: float | None) -> FloatArray:
    """Undo the wraps in finite counts that follow the unwrapped count `last`.

    A step back of less than a quarter of the range is a late pulse, not a wrap.

    >>> unwrapped(np.array([90.0, 10.0, 5.0, 60.0]), 100, last=180.0)
    array([190., 210., 205., 260.])
    """
    steps = np.diff(counts, prepend=counts[:1] if last is None else last)
    result: FloatArray = counts - ticks * np.cumsum(np.floor(steps / ticks + 0.25))
    return result


def _as_written(times: FloatArray, whole: int) -> FloatArray:
    """Subtract, and give back the decimals that a float's steps (238 ns in Unix time) blurred."""
    counts = times - float(whole)
    scale = 10.0 ** max(0, math.floor(-math.log10(math.ulp(whole))))
    with np.errstate(over="ignore"):
        rounded = np.rint(counts * scale) / scale
    return np.where(rounded + float(whole) == times, rounded, counts)
