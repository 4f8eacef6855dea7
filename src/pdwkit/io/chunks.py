"""An input that arrives in chunks, read as a file's would be."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.errors import PdwkitError
from pdwkit.io import columns as choice
from pdwkit.io.clock import (
    CLOSE_SHARE,
    GAP_SHARE,
    LONGEST_GAP_FACTOR,
    finite,
    floats,
    round_period,
    wrap_note,
    wrap_ticks,
)
from pdwkit.io.codes import codes, label_values
from pdwkit.io.convert import Converter, day_count, origin_count
from pdwkit.io.memory import NAME, table_of
from pdwkit.io.messages import quoted, reading_errors
from pdwkit.io.names import unit_in
from pdwkit.io.options import FIELDS, ReadOptions
from pdwkit.io.table import Table, row_count
from pdwkit.io.understand import check_one_sensor, sensor_column, understand, unnamed_sensors
from pdwkit.io.units import worth
from pdwkit.pulses import Pulses
from pdwkit.readings import ColumnUse, FrequencyKind, Reading
from pdwkit.spellings import SAMPLES

MAX_SENSORS = 64
# Late pulses step back too. So a counter that is not in whole units is believed only if its wrap
# is the first step back, after this many rows.
_ROWS_IN_ORDER = 12

log = logging.getLogger("pdwkit")


Sensor = int | float | str | None


@dataclass(frozen=True)
class Chunk:
    """A table's usable rows, and the reader as it stood after them.

    If a column tells receivers apart, `codes` has each input row's index into `sensors`.
    With `may_wrap`, a clock that goes back could have a period that the user has yet to give.
    """

    pulses: Pulses
    reader: ChunkReader
    may_wrap: bool
    codes: IntArray | None = None
    sensors: tuple[Sensor, ...] = ()


@dataclass
class ChunkReader:
    """Turns tables in memory into pulses, with rows numbered on from one to the next.

    The first chunk that holds a time settles the time's column, unit and origin, and each other
    field is settled by its first values, and again if its column gives way to another. A chunk
    that is refused changes nothing.

    >>> reader = ChunkReader()
    >>> _ = reader.read({"toa_ms": [1.0, 2.0]})
    >>> reader.read({"toa_ms": [None, 4.0]}).rows
    array([3])
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    converter: Converter = field(default_factory=lambda: Converter(Reading(name=NAME)))
    rows_left_out: int = 0
    dated: bool = False
    # What a row of units said of each column when a field was last settled.
    units_below: dict[str, str] = field(default_factory=dict)
    # The unit of each column that has been in use, so that a return to it is not judged afresh.
    units_known: dict[str, str] = field(default_factory=dict)
    # The values of the column named by --sensor; and without that, of each that may be one.
    receivers: list[str] = field(default_factory=list)
    sensors: dict[str, str] = field(default_factory=dict)
    # While no wrap has been seen: the last time, and the longest step forward, in its own unit.
    last_time: float | None = None
    longest_gap: float = 0.0
    has_stepped_back: bool = False

    @property
    def rows(self) -> int:
        """How many rows have been read."""
        return self.converter.rows

    @property
    def reading(self) -> Reading:
        """How the input has been understood so far."""
        return replace(self.converter.reading, rows=self.rows, rows_left_out=self.rows_left_out)

    @property
    def time_origin_ns(self) -> int:
        """The time from which the pulses' times count."""
        return self.converter.reading.time_origin_ns

    @property
    def frequency_kind(self) -> FrequencyKind | None:
        """Whether frequencies are carriers or offsets."""
        return self.converter.reading.frequency_kind

    def copy(self) -> ChunkReader:
        """Return a reader that goes on from here by itself."""
        return replace(self, converter=replace(self.converter))

    def chunk(self, source: Any) -> Chunk:
        """Read a table into all that a pipeline needs of it. This may run ahead on a thread."""
        with reading_errors(NAME, "a table"):
            table = table_of(source)
            if not (
                (rows := row_count(table.frame)) and (name := sensor_column(table, self.options))
            ):
                return Chunk(self.read(table), self.copy(), self._may_wrap(table))
            found, values = codes(table, name, rows)
        if len(receivers := {*self.receivers, *map(str, values)}) > MAX_SENSORS:
            raise PdwkitError(
                f"{table.name}: column {quoted(name)} names over {MAX_SENSORS} receivers, the "
                "limit for a stream. Check --sensor, or run a stream for each group of them."
            )
        pulses, self.receivers = self.read(table), sorted(receivers)
        return Chunk(pulses, self.copy(), self._may_wrap(table), found, tuple(values))

    def read(self, chunk: Any) -> Pulses:
        """Return a chunk's usable rows, in the order in which they came."""
        with reading_errors(NAME, "a table"):
            table = table_of(chunk)
            frame = table.frame if isinstance(table.frame, pl.DataFrame) else table.frame.collect()
            if frame.is_empty():
                return Pulses.of()
            return self._read(table, frame)

    def _read(self, table: Table, frame: pl.DataFrame) -> Pulses:
        notes: list[str] = []
        uses = self.converter.reading.columns
        settled = {
            use.field: use.column
            for use in uses
            if use.column in table.columns
            and table.units.get(use.column) == self.units_below.get(use.column)
        }
        columns = settled
        if len(settled) < max(len(uses), min(len(FIELDS), frame.width)):
            options = replace(self.options, column=self.options.columns | settled)
            columns = choice.choose_columns(table, options, notes)
        if gone := [use for use in uses if use.field not in columns]:
            raise _changed(table, gone[0], "is gone, and no other column takes its place")
        block = choice.selected(table, frame, columns)
        dated = self.dated if "toa" in settled else choice.is_dated(block["toa"])
        if not choice.is_plain(block.schema):
            block = choice.numbers(block, table, columns, dated, self.rows)
        sensors = self._sensors(table)
        if len(times := finite(block["toa"])):
            heard = {
                f: name for f, name in columns.items() if f in settled or len(finite(block[f]))
            }
            if len(heard) > len(settled):
                new = {f: name for f, name in heard.items() if f not in settled}
                self._settle(table, block, new, dated, notes)
            may_wrap = self._may_wrap(table)
            pulses = self._converted(block, times) if may_wrap else self.converter.pulses(block)
        else:
            self.converter.rows += len(block)
            pulses = Pulses.of()
        self.sensors = sensors
        self.rows_left_out += len(block) - len(pulses)
        return pulses

    def _settle(
        self,
        table: Table,
        block: pl.DataFrame,
        new: dict[str, str],
        dated: bool,
        notes: list[str],
    ) -> None:
        """Understand the fields that have their first values. The others stay as they are."""
        before = self.converter.reading
        uses = {use.field: use for use in before.columns}
        headings = {f: f"{f} {name} {table.units.get(name)}" for f, name in new.items()}
        known = {f: self.units_known[h] for f, h in headings.items() if h in self.units_known}
        # The time comes first, as ever, in the unit that it has.
        columns, units = new, self.options.units | known
        if "toa" not in new:
            columns, units = {"toa": uses["toa"].column} | new, units | {"toa": uses["toa"].unit}
        options = replace(self.options, unit=units)
        reading = understand(table, columns, options, dated, lambda f: finite(block[f]), notes)
        if "rf" in known:
            reading = replace(
                reading, frequency_kind=before.frequency_kind, centre_mhz=before.centre_mhz
            )
        for use in reading.columns:
            if use.field in new and use.field in uses:
                self._check_change(table, uses[use.field], use, reading)
                if use.field not in known:
                    notes.append(
                        f"From row {self.rows + 1:,} on, the {choice.WORDS[use.field]} is column "
                        f"{quoted(use.column)}, in {use.unit}."
                    )
        settled = {headings[use.field]: use.unit for use in reading.columns if use.field in new}
        self.units_known = self.units_known | settled
        if "toa" in new:
            self.last_time, self.longest_gap = None, 0.0
        uses |= {use.field: use for use in reading.columns}
        self.units_below = dict(table.units)
        if before.columns:
            rf = reading if "rf" in new else before
            reading = replace(before, frequency_kind=rf.frequency_kind, centre_mhz=rf.centre_mhz)
        notes = [note for note in notes if note not in before.notes]
        self.converter.reading, self.dated = (
            replace(
                reading,
                columns=tuple(uses[field] for field in FIELDS if field in uses),
                notes=(*before.notes, *notes),
            ),
            dated,
        )
        for note in notes:
            log.info("%s", note)

    def _check_change(self, table: Table, old: ColumnUse, new: ColumnUse, reading: Reading) -> None:
        """Refuse a field's new column if its values could not be compared with the earlier ones."""
        before, gives_way = self.converter.reading, f"gives way to {quoted(new.column)}"
        written = table.units.get(new.column) or unit_in(new.column, new.field)
        if new.field in self.options.units and written not in (None, SAMPLES, new.unit):
            raise _changed(table, old, f"{gives_way} in {written}, and --unit says {new.unit}")
        if new.field == "toa" and before.wrap_ticks and new.unit != old.unit:
            raise _changed(table, old, f"{gives_way}, whose counter may wrap elsewhere")
        if new.field == "rf" and reading.frequency_kind != before.frequency_kind:
            raise _changed(table, old, f"{gives_way}, which holds {reading.frequency_kind}s")

    def _sensors(self, table: Table) -> dict[str, str]:
        seen = dict(self.sensors)
        for column in unnamed_sensors(table, self.options):
            values = [str(value) for value in label_values(table, column)]
            if values:
                first = seen.setdefault(column, values[0])
                check_one_sensor(table, column, list(dict.fromkeys([first, *values])))
        return seen

    def _may_wrap(self, table: Table) -> bool:
        return table.may_wrap and not self.options.clock

    def _converted(self, block: pl.DataFrame, times: FloatArray) -> Pulses:
        """Return a block's pulses, unwrapped from a first wrap among its finite `times` on."""
        converter = self.converter
        if converter.reading.wrap_ticks or not (wrap := self._first_wrap(times)):
            return converter.pulses(block)
        index, before, ticks = wrap
        row = np.flatnonzero(np.isfinite(floats(block["toa"])))[index]
        earlier = converter.pulses(block[:row]) if row else Pulses.of()
        converter.reading = replace(converter.reading, wrap_ticks=ticks)
        converter.last_count = before - float(origin_count(converter.reading))
        log.info("%s", wrap_note(ticks))
        return Pulses.join([earlier, converter.pulses(block[row:])])

    def _first_wrap(self, times: FloatArray) -> tuple[int, float, float] | None:
        """Return a wrap's index, the time before it and the period; or else remember the steps.

        Each step back is judged by the steps before it alone, so that chunking changes nothing.
        """
        steps = np.diff(times, prepend=times[0] if self.last_time is None else self.last_time)
        # A wrap goes back by most of the counter's range.
        drops = np.flatnonzero(-steps > np.abs(times))
        longest = np.maximum.accumulate(steps)[drops] if len(drops) else ()
        for index, gap in zip(drops.tolist(), longest, strict=True):
            before = float(times[index - 1] if index else self.last_time or 0)
            is_first = index == (steps < 0).argmax() and not self.has_stepped_back
            is_sure = is_first and self.rows + index >= _ROWS_IN_ORDER
            if ticks := self._period(before, times[index], max(gap, self.longest_gap), is_sure):
                return index, before, ticks
        self.last_time = float(times[-1])
        self.has_stepped_back |= bool(steps.min() < 0)
        self.longest_gap = max(self.longest_gap, float(steps.max()))
        return None

    def _period(self, before: float, after: float, longest: float, is_sure: bool) -> float | None:
        """Return the binary or round period that explains a step back, and leaves a usual gap."""
        reading, fall = self.converter.reading, before - after
        binary = wrap_ticks(before, after, longest, day_count(reading), GAP_SHARE * is_sure)
        if (binary and binary - fall <= longest) or not (is_sure or longest < CLOSE_SHARE * fall):
            return binary
        us_per_tick = worth("toa", reading.columns[0].unit)
        return round_period(fall, LONGEST_GAP_FACTOR * longest, us_per_tick) or binary


def _changed(table: Table, use: ColumnUse, problem: str) -> PdwkitError:
    return PdwkitError(
        f"{table.name}: its columns have changed: {quoted(use.column)} {problem}. "
        "Keep to the first columns, or start a new stream for these."
    )
