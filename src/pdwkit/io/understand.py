"""From a table and a sample of its numbers to the way in which it is read."""

from collections.abc import Mapping

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.errors import PdwkitError
from pdwkit.io.clock import origin_ns
from pdwkit.io.columns import Sample, choose_units
from pdwkit.io.convert import NO_CARRIER, in_our_unit
from pdwkit.io.messages import listed, option, quoted
from pdwkit.io.names import names_sensor, plain
from pdwkit.io.options import NONE, ReadOptions
from pdwkit.io.table import Table
from pdwkit.io.units import worth
from pdwkit.readings import FrequencyKind, Reading

# No pulse receiver listens below this, and none sees offsets beyond that.
_LOWEST_CARRIER_MHZ = 2
_WIDEST_OFFSET_MHZ = 500


def understand(
    table: Table,
    columns: Mapping[str, str],
    options: ReadOptions,
    dated: bool,
    sample: Sample,
    notes: list[str],
) -> Reading:
    """Settle the units, the time origin and the kind of frequency."""
    uses = choose_units(table, columns, options, dated, sample, notes)
    times, us_per_tick = sample("toa"), worth("toa", uses[0].unit)
    origin = origin_ns(times[0], us_per_tick) if len(times) else 0
    kind, centre_mhz = None, None
    for use in (use for use in uses if use.field == "rf"):
        values = sample("rf")
        measured = values[~np.isin(values, NO_CARRIER)]
        mhz = in_our_unit(measured if len(measured) else values, use)
        kind = table.frequency_kind or _kind(use.column, mhz)
        if options.centre_hz and table.frequency_kind != "carrier":
            # An offset is less than half the centre, or the band would reach down to nothing.
            if kind == "offset" or (mhz < options.centre_hz / 2e6).all():
                kind, centre_mhz = "carrier", options.centre_hz / 1e6
            else:
                notes.append(f"Column {quoted(use.column)} holds carriers, so --centre is unused.")
    return Reading(
        name=table.name,
        time_origin_ns=table.time_zero_ns + origin,
        time_zero_ns=table.time_zero_ns,
        frequency_kind=kind,
        centre_mhz=centre_mhz,
        columns=uses,
        wrap_ticks=options.period_ticks(us_per_tick),
    )


def sensor_column(table: Table, options: ReadOptions) -> str | None:
    """Return the column that the user named to tell receivers apart."""
    if options.sensor is None or options.sensor.lower() == NONE:
        return None
    return table.column(options.sensor)


def unnamed_sensors(table: Table, options: ReadOptions) -> list[str]:
    """Return the columns that may tell receivers apart, when the user has not said."""
    return [] if options.sensor else [name for name in table.columns if names_sensor(name)]


def check_one_sensor(table: Table, column: str, values: list[object]) -> None:
    """Refuse to read several receivers as one, since each would hear every emitter anew."""
    if len(values) > 1:
        raise PdwkitError(
            f"{table.name}: column {quoted(column)} names {len(values):,} receivers "
            f"({listed(values[:3])}). Add {option('sensor', column)} to analyse each by itself, "
            f"or --sensor {NONE} to read them as one."
        )


def _kind(column: str, mhz: FloatArray) -> FrequencyKind:
    if "offset" in plain(column) or plain(column).startswith("dfreq"):
        return "offset"
    if not len(mhz):
        return "carrier"
    signed = mhz.min() < 0 and np.median(mhz) < _WIDEST_OFFSET_MHZ
    return "offset" if signed or mhz.max() < _LOWEST_CARRIER_MHZ else "carrier"
