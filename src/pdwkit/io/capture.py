"""A finite input, as pulses in time order."""

import copy
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from pdwkit.ahead import ahead
from pdwkit.arrays import FloatArray, IntArray
from pdwkit.io import columns as choice
from pdwkit.io.clock import finite, origin_ns, wrap_note
from pdwkit.io.codes import codes, label_values
from pdwkit.io.convert import Converter, count_impossible
from pdwkit.io.messages import counted, quoted, reading_errors
from pdwkit.io.names import names_sensor
from pdwkit.io.options import RESTARTS, STEADY, ReadOptions
from pdwkit.io.ordering import in_batches, time_order
from pdwkit.io.restarts import Clocks, restart_note
from pdwkit.io.spill import ROWS_IN_MEMORY, gathered
from pdwkit.io.survey import Survey, survey
from pdwkit.io.table import Frame, Table, blocks, row_count
from pdwkit.io.tables import load_table
from pdwkit.io.understand import check_one_sensor, sensor_column, understand, unnamed_sensors
from pdwkit.io.units import worth
from pdwkit.progress import Progress, silent
from pdwkit.pulses import Pulses
from pdwkit.readings import Reading

# Units and the kind of frequency are judged on this many rows.
_SAMPLE_ROWS = 4096
# Pulses of different emitters do coincide, but not this often among so many.
_MANY_TIES, _LEAST_STEPS = 0.45, 32
_DEFAULT = ReadOptions()

log = logging.getLogger("pdwkit")


class Capture:
    """An input whose columns, units and times are settled.

    `reading` says how it was understood, and `sensor` is the column that tells receivers apart.
    Impossible values other than times are counted in the first whole pass over the batches, which
    saves a pass of their own; `reading` has their notes from then on.
    """

    def __init__(
        self, source: Table, numbers: Frame, reading: Reading, found: Survey, sensor: str | None
    ) -> None:
        self.source, self.reading, self.sensor = source, reading, sensor
        self._numbers, self._counted = numbers, False
        self._impossible = Counter({"toa": found.timeless})
        self._in_order = time_order(self._as_they_come(), found)

    def batches(self) -> Iterator[Pulses]:
        """Yield the usable rows in time order, and in input order where times are equal.

        A later pass may yield the same arrays, so they are not to be changed.
        """
        with reading_errors(self.source.name, "a table"):
            yield from in_batches(self._in_order(self._as_they_come()))

    def batches_ahead(self) -> Iterator[Pulses]:
        """Yield the same, while the next are being made on another core."""
        # polars reads ahead by itself, and a further thread would only get in its way.
        scanned = isinstance(self._numbers, pl.LazyFrame) and self._in_order is iter
        return self.batches() if scanned else ahead(self.batches(), 2)

    def table(self) -> pl.LazyFrame:
        """Return the input's own columns, in its own order."""
        return self.source.frame.lazy()

    def codes(self, column: str) -> tuple[IntArray, list[Any]]:
        """Return each input row's index into a column's values (-1 for blank or -1), and those."""
        with reading_errors(self.source.name, "a table"):
            return codes(self.source, self.source.column(column), self.reading.rows)

    def from_copy(self, rows: pl.LazyFrame) -> Capture:
        """Return the same capture, reading a copy of its table if it would read the file again."""
        columns = {use.field: use.column for use in self.reading.columns}
        numbers = rows.select(choice.selection(self.source, columns))
        if isinstance(self._numbers, pl.DataFrame) or not choice.is_plain(numbers.collect_schema()):
            return self
        same = copy.copy(self)
        same._numbers = numbers
        return same

    def note(self, notes: Iterable[str]) -> None:
        """Tell the user, and record in `reading`, whatever has not been said yet."""
        for note in (note for note in notes if note not in self.reading.notes):
            self.reading = replace(self.reading, notes=(*self.reading.notes, note))
            log.info("%s: %s", self.source.name, note)

    def _as_they_come(self) -> Iterator[Pulses]:
        converter, found = Converter(self.reading), self._impossible.copy()
        uses = () if self._counted else self.reading.columns[1:]
        for block in blocks(self._numbers):
            for use in uses:
                found[use.field] += count_impossible(block[use.field], use, self.reading)
            yield converter.pulses(block, suspect=+found)
        self._impossible, self._counted = found, True
        self.note(
            f"{counted(found[use.field], 'row')} with an impossible {choice.WORDS[use.field]} in "
            f"column {quoted(use.column)}: analysed without that value."
            for use in uses
            if found[use.field]
        )


def open_capture(
    source: Any,
    options: ReadOptions = _DEFAULT,
    progress: Progress = silent,
    group_by: str | None = None,
) -> Capture:
    """Read a file of pulses, a recording, or a table in memory.

    Time may go back where the column `group_by` changes, and that is no restart of the clock.

    >>> capture = open_capture({"Time (ms)": [2.0, 1.0], "Freq (GHz)": [9.41, 3.05]})
    >>> next(capture.batches()).toa_us
    array([1000., 2000.])
    """
    table = load_table(source, options, progress)
    with reading_errors(table.name, "a table"):
        if not table.columns:
            table = replace(table, frame=pl.DataFrame(schema={"toa_us": pl.Float64}))
            options = _DEFAULT
        notes = list(table.notes)
        columns = choice.choose_columns(table, options, notes)
        sensor = sensor_column(table, options)
        for column in unnamed_sensors(table, options):
            check_one_sensor(table, column, label_values(table, column).to_list())
        numbers, dated = _numbers(table, columns)
        reading = understand(table, columns, options, dated, partial(_sample, numbers), notes)
        reading, found = _surveyed(numbers, reading)
        late = found.steps_back
        if late and options.clock != STEADY:
            reading, found, late = _settle_clock(table, numbers, reading, found, options, group_by)
        reading, found = _settle_origin(numbers, reading, found)
        capture = Capture(table, numbers, reading, found, sensor)
        capture.note(notes + _findings(table, reading, found, late) + _shared_times(capture))
    return capture


def reopen_capture(table: Table, reading: Reading) -> Capture:
    """Read a table in a way that is settled already."""
    with reading_errors(table.name, "a table"):
        numbers, _ = _numbers(
            table, {use.field: table.column(use.column) for use in reading.columns}
        )
        return Capture(table, numbers, reading, survey(numbers, reading), sensor=None)


def _numbers(table: Table, columns: Mapping[str, str]) -> tuple[Frame, bool]:
    """Return each field's column as numbers, and whether the times were dates."""
    chosen: Frame = table.frame.select(choice.selection(table, columns))
    if isinstance(chosen, pl.LazyFrame) and row_count(table.frame) <= ROWS_IN_MEMORY:
        chosen = chosen.collect()
    if choice.is_plain(chosen.collect_schema()):
        return chosen, False
    if isinstance(chosen, pl.DataFrame):
        dated = choice.is_dated(chosen["toa"])
        return choice.numbers(chosen, table, columns, dated, first_row=0), dated
    dated = choice.is_dated(chosen.select("toa").drop_nulls().head(_SAMPLE_ROWS).collect()["toa"])

    def converted() -> Iterator[pl.DataFrame]:
        start = 0
        for block in blocks(chosen):
            yield choice.numbers(block, table, columns, dated, start)
            start += len(block)

    return gathered(converted()), dated


def _sample(numbers: Frame, field: str) -> FloatArray:
    """Return the first times, which show the gaps; or other values from all over the table."""
    values = np.empty(0)
    if isinstance(numbers, pl.DataFrame) and field != "toa":
        values = finite(numbers[field].gather_every(len(numbers) // _SAMPLE_ROWS + 1))
    if not len(values):
        values = finite(numbers.lazy().select(field).head(_SAMPLE_ROWS).collect().to_series())
    if not len(values):
        known = numbers.lazy().select(field).filter(pl.first().cast(pl.Float64).is_finite())
        values = finite(known.head(_SAMPLE_ROWS).collect(engine="streaming").to_series())
    return values


def _surveyed(numbers: Frame, reading: Reading) -> tuple[Reading, Survey]:
    found = survey(numbers, reading)
    return replace(reading, rows=found.rows, rows_left_out=found.timeless), found


def _settle_clock(
    table: Table,
    numbers: Frame,
    reading: Reading,
    found: Survey,
    options: ReadOptions,
    group_by: str | None,
) -> tuple[Reading, Survey, int]:
    """Undo the wraps and restarts of a clock that goes back, and count the steps back left."""
    sensor = sensor_column(table, options)
    apart = sensor or group_by or next(filter(names_sensor, table.columns), None)
    parts = codes(table, table.column(apart), found.rows)[0] if apart else None
    clocks = Clocks(table, numbers, parts, is_sure=options.clock == RESTARTS)
    if (settled := clocks.settled(reading, found.wrap_ticks)) != reading:
        reading, found = _surveyed(numbers, settled)
    if sensor:
        clocks.check_each(reading)
    return reading, found, clocks.steps_back(reading) if group_by else found.steps_back


def _settle_origin(numbers: Frame, reading: Reading, found: Survey) -> tuple[Reading, Survey]:
    """Move the origin back if the table starts before its first row."""
    if reading.time_origin_ns != reading.time_zero_ns and found.first_us < 0:
        first_us = (reading.time_origin_ns - reading.time_zero_ns) // 1000 + found.first_us
        origin = reading.time_zero_ns + origin_ns(first_us, worth("toa", "us"))
        # A stray zero among Unix times must not cost the rest their precision.
        if origin != reading.time_zero_ns:
            return _surveyed(numbers, replace(reading, time_origin_ns=origin))
    return reading, found


def _findings(table: Table, reading: Reading, found: Survey, late: int) -> list[str]:
    notes = []
    if found.timeless:
        notes.append(
            f"{counted(found.timeless, 'row')} with no usable arrival time in column "
            f"{quoted(reading.columns[0].column)}: kept, with emitter -1."
        )
    if reading.wrap_ticks:
        notes.append(wrap_note(reading.wrap_ticks))
    if reading.restarts:
        notes.append(restart_note(table, reading.restarts))
    if late:
        notes.append(
            f"Time goes back at {counted(late, 'row')}. Pulses were sorted. "
            "If the clock starts again there, say so with --clock."
        )
    return notes


def _shared_times(capture: Capture) -> list[str]:
    """Say so if many of the first pulses share a time, as that spoils what is made of intervals."""
    steps_us = np.diff(next(capture.batches(), Pulses.of()).toa_us[:_SAMPLE_ROWS])
    if len(steps_us) < _LEAST_STEPS or (share := np.mean(steps_us == 0)) < _MANY_TIES:
        return []
    return [
        f"{100 * share:.0f} % of the first pulses have the time of the one before. Rows that are "
        "repeated, or times that were rounded (as a spreadsheet does), give wrong emitters."
    ]
