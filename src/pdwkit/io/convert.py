"""Blocks of a table's own numbers as pulses, for files and streams alike."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray
from pdwkit.io.clock import LARGEST_TIME_US, floats, since, unwrapped
from pdwkit.io.options import FIELDS
from pdwkit.io.units import DECIBELS_A_DECADE, worth
from pdwkit.pulses import FEATURES, Pulses
from pdwkit.readings import ColumnUse, Reading

# Outside these, in µs, MHz, dB and degrees, a value is a placeholder and not a measurement.
_POSSIBLE = {
    "toa": (-LARGEST_TIME_US, LARGEST_TIME_US),
    "rf": (-1e9, 1e9),
    "pw": (1e-9, 1e12),
    "pa": (-900.0, 1e9),
    "aoa": (-360.0, 720.0),
}


def possible(field: str, reading: Reading) -> tuple[float, float]:
    """Return the least and the most that a field's value can be, before any centre is added."""
    low, high = _POSSIBLE[field]
    is_carrier = field == "rf" and reading.frequency_kind == "carrier" and not reading.centre_mhz
    return (1e-9 if is_carrier else low), high


def in_our_unit(values: FloatArray, use: ColumnUse) -> FloatArray:
    """Return values in µs, MHz, dB or degrees. Values that are so already are not copied."""
    factor = worth(use.field, use.unit)
    if use.unit in DECIBELS_A_DECADE:
        with np.errstate(divide="ignore", invalid="ignore"):
            return DECIBELS_A_DECADE[use.unit] * np.log10(values)
    return _scaled(values, factor)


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
            values = in_our_unit(floats(block[field]), uses[field])
            if field in suspect:
                low, high = possible(field, self.reading)
                values = np.where((low <= values) & (values <= high), values, np.nan)
            if field == "rf" and self.reading.centre_mhz:
                values = values + self.reading.centre_mhz
            features[:, index] = values
        pulses = Pulses(rows, toa_us, features)
        if "toa" in suspect and not (usable := np.abs(toa_us) <= LARGEST_TIME_US).all():
            return pulses[usable]
        return pulses


def _scaled(values: FloatArray, factor: Fraction) -> FloatArray:
    if factor == 1:
        return values
    # Dividing by 1,000 gives the float that the decimal names; multiplying by 0.001 may not.
    with np.errstate(over="ignore"):
        return values * float(factor) if factor > 1 else values / float(1 / factor)
