"""Blocks of a table's own numbers as pulses, for files and streams alike."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter

import numpy as np
import polars as pl

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.io.clock import LARGEST_TIME_US, floats, since, unwrapped
from pdwkit.io.options import FIELDS
from pdwkit.io.units import DECIBELS_A_DECADE, worth
from pdwkit.pulses import FEATURES, Pulses
from pdwkit.readings import ColumnUse, Reading, Restart

_DAY_US = 86_400_000_000
# Outside these, in µs, MHz, dB and degrees, a value is a placeholder and not a measurement.
_POSSIBLE = {
    "rf": (-1e9, 1e9),
    "pw": (1e-9, 1e12),
    "pa": (-900.0, 1e9),
    "aoa": (-360.0, 720.0),
}
# Among carriers, in any unit, these stand for "not measured".
NO_CARRIER = (0, -1, -99, -999, -9999)


def count_impossible(column: pl.Series, use: ColumnUse, reading: Reading) -> int:
    """Return how many of a column's values are placeholders."""
    if _all_possible(column, use, reading):
        return 0
    return int(_impossible(floats(column), use, reading).sum())


def _all_possible(column: pl.Series, use: ColumnUse, reading: Reading) -> bool:
    """Return whether a column's least and greatest values show that it has no placeholders."""
    ends = np.array([column.min(), column.max()], dtype=np.float64)
    (low, high), (least, most) = _POSSIBLE[use.field], in_our_unit(ends, use)
    return bool(low <= least and most <= high and not (_is_carrier(use, reading) and least <= 0))


def _impossible(values: FloatArray, use: ColumnUse, reading: Reading) -> BoolArray:
    """Return which of a column's values are placeholders. A NaN is a blank, and is not one."""
    low, high = _POSSIBLE[use.field]
    ours = in_our_unit(values, use)
    found = (ours < low) | (ours > high)
    if use.unit in DECIBELS_A_DECADE:
        found |= values < 0
    return found | np.isin(values, NO_CARRIER) if _is_carrier(use, reading) else found


def in_our_unit(values: FloatArray, use: ColumnUse) -> FloatArray:
    """Return values in µs, MHz, dB or degrees. Values that are so already are not copied."""
    factor = worth(use.field, use.unit)
    if use.unit in DECIBELS_A_DECADE:
        with np.errstate(divide="ignore", invalid="ignore"):
            return DECIBELS_A_DECADE[use.unit] * np.log10(values)
    return _scaled(values, factor)


def day_count(reading: Reading) -> Fraction:
    """Return a day as the time column would give it."""
    return _DAY_US / worth("toa", reading.columns[0].unit)


def origin_count(reading: Reading) -> Fraction:
    """Return the time origin as the time column would give it."""
    origin_us = Fraction(reading.time_origin_ns - reading.time_zero_ns, 1000)
    return origin_us / worth("toa", reading.columns[0].unit)


@dataclass
class Converter:
    """Converts consecutive blocks, whose columns are numbers under the names of their fields."""

    reading: Reading
    rows: int = 0
    last_count: float | None = None

    def counts(self, block: pl.DataFrame) -> FloatArray:
        """Return a block's times from the origin in their own unit, and move on past it."""
        reading = self.reading
        counts = since(block["toa"], origin_count(reading))
        if reading.wrap_ticks and (known := np.isfinite(counts)).any():
            counts = counts.copy()
            counts[known] = whole = unwrapped(counts[known], reading.wrap_ticks, self.last_count)
            self.last_count = float(whole[-1])
        if reading.restarts:
            counts = counts + _shifts(reading.restarts, self.rows, self.rows + len(block))
        self.rows += len(block)
        return counts

    def pulses(self, block: pl.DataFrame, suspect: Collection[str] = FIELDS) -> Pulses:
        """Return a block's usable rows. Only `suspect` fields are searched for placeholders."""
        rows = np.arange(self.rows, self.rows + len(block))
        time, *others = self.reading.columns
        toa_us = np.require(in_our_unit(self.counts(block), time), requirements=["C", "W", "O"])
        features = np.empty((len(block), len(FEATURES)))
        uses = {use.field: use for use in others}
        for index, field in enumerate(FIELDS[1:]):
            if field not in uses:
                features[:, index] = np.nan
                continue
            use, values = uses[field], floats(block[field])
            if field in suspect and not _all_possible(block[field], use, self.reading):
                values = np.where(_impossible(values, use, self.reading), np.nan, values)
            values = in_our_unit(values, use)
            if field == "rf" and self.reading.centre_mhz:
                values = values + self.reading.centre_mhz
            features[:, index] = values
        pulses = Pulses(rows, toa_us, features)
        if "toa" in suspect and not (usable := np.abs(toa_us) <= LARGEST_TIME_US).all():
            return pulses[usable]
        return pulses


def _shifts(restarts: Sequence[Restart], start: int, stop: int) -> FloatArray:
    """Return what is added to the time of each of these rows."""
    first, last = (bisect_left(restarts, row, key=attrgetter("row")) for row in (start, stop))
    in_force, own = restarts[first - 1].shift_ticks if first else 0.0, restarts[first:last]
    lengths = np.diff([start, *(restart.row for restart in own), stop])
    return np.repeat([in_force, *(restart.shift_ticks for restart in own)], lengths)


def _is_carrier(use: ColumnUse, reading: Reading) -> bool:
    return use.field == "rf" and reading.frequency_kind == "carrier" and not reading.centre_mhz


def _scaled(values: FloatArray, factor: Fraction) -> FloatArray:
    if factor == 1:
        return values
    # Dividing by 1,000 gives the float that the decimal names; multiplying by 0.001 may not.
    with np.errstate(over="ignore"):
        return values * float(factor) if factor > 1 else values / float(1 / factor)
