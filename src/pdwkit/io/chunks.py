"""An input that arrives in chunks, read as a file's would be."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray
from pdwkit.io import columns as choice
from pdwkit.io.clock import finite, wrap_note, wrap_ticks
from pdwkit.io.codes import label_values
from pdwkit.io.convert import Converter, day_count, origin_count
from pdwkit.io.memory import NAME, table_of
from pdwkit.io.messages import reading_errors
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.io.understand import check_one_sensor, understand, unnamed_sensors
from pdwkit.pulses import FrequencyKind, Pulses
from pdwkit.readings import Reading

log = logging.getLogger("pdwkit")


@dataclass
class ChunkReader:
    """Turns tables in memory into pulses, with rows numbered on from one to the next.

    The first chunk that holds a time settles the columns, the units and the time origin. A chunk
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
    sensors: dict[str, str] = field(default_factory=dict)
    # While no wrap has been seen: the last time, and the longest step forward, in its own unit.
    last_time: float | None = None
    longest_gap: float = 0.0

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
        if uses:
            columns = {use.field: table.column(use.column) for use in uses}
        else:
            columns = choice.choose_columns(table, self.options, notes)
        block = choice.selected(table, frame, columns)
        dated = self.dated if uses else choice.is_dated(block["toa"])
        if not choice.is_plain(block.schema):
            block = choice.numbers(block, table, columns, dated, self.rows)
        sensors = self._sensors(table)
        times = finite(block["toa"])

        def sample(field: str) -> FloatArray | None:
            return values if len(values := finite(block[field])) else None

        if not uses and len(times):
            reading = understand(table, columns, self.options, dated, sample, notes)
            self.converter.reading, self.dated = replace(reading, notes=tuple(notes)), dated
            for note in notes:
                log.info("%s", note)
        self.sensors = sensors
        if len(times):
            self._watch_for_a_wrap(times)
            pulses = self.converter.pulses(block)
        else:
            self.converter.rows += len(block)
            pulses = Pulses.of()
        self.rows_left_out += len(block) - len(pulses)
        return pulses

    def _sensors(self, table: Table) -> dict[str, str]:
        seen = dict(self.sensors)
        for column in unnamed_sensors(table, self.options):
            values = [str(value) for value in label_values(table, column)]
            if values:
                first = seen.setdefault(column, values[0])
                check_one_sensor(table, column, list(dict.fromkeys([first, *values])))
        return seen

    def _watch_for_a_wrap(self, times: FloatArray) -> None:
        """Judge each step back by the steps before it alone, so that chunking changes nothing."""
        reading = self.converter.reading
        if reading.wrap_ticks:
            return
        steps = np.diff(times, prepend=times[0] if self.last_time is None else self.last_time)
        # A wrap goes back by most of the counter's range.
        drops = np.flatnonzero(-steps > np.abs(times))
        longest = np.maximum.accumulate(steps)[drops] if len(drops) else ()
        for index, gap in zip(drops, longest, strict=True):
            after = times[index]
            longest_gap = max(gap, self.longest_gap)
            if ticks := wrap_ticks(after - steps[index], after, longest_gap, day_count(reading)):
                self.converter.reading = replace(reading, wrap_ticks=ticks)
                if self.last_time is not None:
                    self.converter.last_count = self.last_time - float(origin_count(reading))
                log.info("%s", wrap_note(ticks))
                return
        self.last_time = float(times[-1])
        self.longest_gap = max(self.longest_gap, float(steps.max()))
