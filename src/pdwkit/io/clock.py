"""Arrival times: from a column's own numbers to µs from an origin, with nothing lost."""

import math
from decimal import Decimal
from fractions import Fraction
from itertools import product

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
LONGEST_GAP_FACTOR = 3
# Nor is it more than a share of the range. A file that lists one emitter after another steps back
# too, so there a counter which is not in whole units needs a closer fit.
GAP_SHARE, CLOSE_SHARE = 1 / 4, 1 / 64
# A period is not believed for being round if one fall in so many would find as round a one.
_STEPS_OF_SLACK = 4
# What one count may be in the column's unit, and how far a float may put it off a whole number.
_TICKS, _ROUNDING = [Fraction(10) ** power for power in (3, 0, -3, -6, -9)], 1e-4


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


def wrap_note(ticks: float) -> str:
    """Return what the user is told of a wrap."""
    return (
        f"The arrival time wraps after {ticks:,.12g} of its units. It was unwrapped. "
        "If that is not the clock's exact period, give that with --clock."
    )


def wrap_ticks(
    before: float, after: float, longest_gap: float, day: Fraction, share: float = CLOSE_SHARE
) -> float | None:
    """Return the range of a time of day or a binary counter, if a wrap explains a step back.

    For a counter that is not in whole units, the gap may be this `share` of the range.

    >>> day = Fraction(86400)
    >>> [wrap_ticks(*step, 100, day) for step in [(65500, 64), (60000, 64), (65.501, 0.064)]]
    [65536.0, None, 65.536]
    """
    ranges = [(float(day), GAP_SHARE)] if day.denominator == 1 and 0 <= after < before < day else []
    # A counter may have been converted to another unit, or have a fraction added to it.
    own = (tick for tick in _TICKS if before >= tick and _is_whole(before / tick, after / tick))
    for tick in {next(own, 1), 1}:
        # A signed counter wraps from its top to as far below zero.
        bits = int(max(before, 0) / tick + _ROUNDING).bit_length() + bool(after < 0)
        if _FEWEST_BITS <= bits <= _MOST_BITS:
            is_plain = tick == 1 and not (before % 1 or after % 1)
            ranges.append((float(tick * 2**bits), GAP_SHARE if is_plain else share))
    for ticks, most in sorted(ranges):
        if 0 < ticks + after - before <= min(LONGEST_GAP_FACTOR * longest_gap, most * ticks):
            return ticks
    return None


def round_period(fall: float, slack: float, us_per_tick: Fraction, digits: int = 2) -> float | None:
    """Return the period that is at most `slack` over a fall, and round in µs or in ticks.

    It has at most so many `digits`, the last worth far more than the slack, or chance would do it.

    >>> [round_period(fall, 900, Fraction(1)) for fall in (999_400, 249_700, 987_300)]
    [1000000.0, 250000.0, None]
    """
    for figures, scale in product(range(-1, digits), (us_per_tick, Fraction(1))):
        step = Fraction(10) ** (math.floor(math.log10(fall * scale)) - figures) / scale
        ticks = float((Fraction(fall) // step + 1) * step)
        if ticks - fall <= slack <= step / _STEPS_OF_SLACK:
            return ticks
    return None


def _is_whole(*counts: float) -> bool:
    return all(min(count % 1, -count % 1) < _ROUNDING for count in counts)


def unwrapped(counts: FloatArray, ticks: float, last: float | None) -> FloatArray:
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
