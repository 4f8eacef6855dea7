"""Choosing the column and the unit of each field, once for all formats."""

from collections.abc import Callable, Mapping

import polars as pl

from pdwkit.arrays import FloatArray
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.io import cells
from pdwkit.io.messages import listed, option, quoted
from pdwkit.io.names import meaning, plain, rank_of, unit_in
from pdwkit.io.options import FIELDS, NONE, ReadOptions
from pdwkit.io.table import Table
from pdwkit.io.units import measures, stated_unit, units_allowed
from pdwkit.readings import ColumnUse
from pdwkit.spellings import SAMPLES

Sample = Callable[[str], FloatArray]
"""Gives some of a field's finite values."""

WORDS = {
    "toa": "arrival time",
    "rf": "frequency",
    "pw": "pulse width",
    "pa": "amplitude",
    "aoa": "bearing",
}
# In a Keysight list, a row with this operation resets the instrument and is not a pulse.
_RESET = 2
_KEYSIGHT_TIME = "pulsestarttime"


def choose_columns(table: Table, options: ReadOptions, notes: list[str]) -> dict[str, str]:
    """Return the column of each field that the table has, in the order of `FIELDS`."""
    stated = options.columns
    chosen = {field: table.column(name) for field, name in stated.items() if name.lower() != NONE}
    if len(set(chosen.values())) < len(chosen):
        raise UsageError("--column: one column is named for two fields. Name one for each.")
    meanings = {name: meaning(name) for name in table.columns if name not in chosen.values()}
    for field in (field for field in FIELDS if field not in stated):
        if table.fields.get(field) in meanings:
            chosen[field] = table.fields[field]
            continue
        if names := [name for name, m in meanings.items() if m and m.field == field]:
            chosen[field] = best = best_named(table.name, field, names)
            if others := [name for name in names if name != best]:
                notes.append(f"The {WORDS[field]} is column {quoted(best)}, not {listed(others)}.")
    unknown = [name for name, m in meanings.items() if not m and name not in chosen.values()]
    likely: dict[str, str] = {}
    for field in (field for field in FIELDS if field not in chosen and field not in stated):
        if found := next((name for name in unknown if _may_hold(field, name, table)), None):
            likely[field] = found
            unknown.remove(found)
    if "toa" not in chosen:
        raise PdwkitError(f"{table.name}: {_no_time(table, likely)}")
    notes += [
        f"No column is known as the {WORDS[field]}. If it is {quoted(name)}, "
        f"add {option('column', f'{field}={name}')}."
        for field, name in likely.items()
    ]
    return {field: chosen[field] for field in FIELDS if field in chosen}


def best_named(where: str, field: str, names: list[str]) -> str:
    """Return the most specific of the names that a field has. A tie is refused."""
    best = [name for name in names if rank_of(name) == min(map(rank_of, names))]
    if len(best) > 1:
        raise PdwkitError(
            f"{where}: columns {listed(best)} could each be the {WORDS[field]}. "
            f"Add {' or '.join(option('column', f'{field}={name}') for name in best[:3])}."
        )
    return best[0]


def _may_hold(field: str, column: str, table: Table) -> bool:
    """Return whether a column has a field's unit. Unlike a width, a time mostly rises."""
    unit = table.units.get(column) or unit_in(column, field)
    if not (unit and measures(unit, field)):
        return False
    if field != "toa":
        return True
    first = table.frame.lazy().select(pl.nth(table.columns.index(column))).head(cells.SAMPLE_ROWS)
    steps = (
        cells.as_numbers(first.collect().to_series().cast(pl.String)).rank("min").cast(int).diff()
    )
    return 3 * (steps > 0).sum() >= 2 * steps.count()


def choose_units(
    table: Table,
    columns: Mapping[str, str],
    options: ReadOptions,
    dated: bool,
    sample: Sample,
    notes: list[str],
) -> tuple[ColumnUse, ...]:
    """Take each unit from the option, the table, or else the values, which `sample` gives.

    `dated` says that the times were dates or durations, and are now nanoseconds.
    """
    stated = {field: stated_unit(field, unit) for field, unit in options.units.items()}
    centre_mhz = options.centre_hz and options.centre_hz / 1e6
    uses, problems, remedies = [], [], []
    for field, column in columns.items():
        named, below = unit_in(column, field), table.units.get(column)
        written = below if below and measures(below, field) else named
        unit = "ns" if dated and field == "toa" else stated.get(field, written)
        if unit == SAMPLES and options.rate_hz:
            unit = f"{SAMPLES}@{options.rate_hz}"
        if unit == SAMPLES:
            problems.append(f"column {quoted(column)} counts samples, at a rate that is not stated")
            remedies.append(f"--unit {field}=samples@100M")
        elif named not in (None, SAMPLES, written) and field not in stated:
            problems.append(f"column {quoted(column)} is said to be in both {named} and {written}")
            remedies.append(f"--unit {field}={written}")
        elif unit:
            uses.append(ColumnUse(field, column, unit))
            if written not in (None, unit, SAMPLES) and field in stated:
                notes.append(
                    f"Column {quoted(column)} is read in {unit}, though it says {written}."
                )
        elif len(allowed := units_allowed(field, sample(field), centre_mhz)) == 1:
            uses.append(ColumnUse(field, column, allowed[0]))
            notes.append(f"Column {quoted(column)} has no unit. Its values say {allowed[0]}.")
        else:
            fit = f"{', '.join(allowed[:-1])} and {allowed[-1]} fit" if allowed else "none fits"
            problems.append(f"column {quoted(column)} has no unit, and {fit}")
            remedies.append(f"--unit {field}={allowed[0] if allowed else 'UNIT'}")
    if problems:
        raise PdwkitError(
            f"{table.name}: {'; '.join(problems)}. Say which, as in {' '.join(remedies)}"
        )
    return tuple(uses)


def selection(table: Table, columns: Mapping[str, str]) -> list[pl.Expr]:
    """Select each field's column under the field's name.

    A time of day takes the date beside it, and a row that is no pulse loses its time.
    """
    names = table.columns
    chosen = {field: pl.nth(names.index(column)) for field, column in columns.items()}
    date = next((name for name in names if plain(name) == "date"), None)
    if (
        date
        and date != columns["toa"]
        and table.frame.collect_schema()[columns["toa"]] == pl.String
    ):
        day = pl.nth(names.index(date)).cast(pl.String).str.extract(r"(\d{4}[-/]\d\d[-/]\d\d)")
        of_day = chosen["toa"].str.extract(r"^\s*(\d\d?:\d\d:.*)")
        chosen["toa"] = pl.coalesce(day + "T" + of_day, chosen["toa"])
    operation = next((name for name in names if plain(name) == "operation"), None)
    if operation and plain(columns["toa"]).startswith(_KEYSIGHT_TIME):
        is_pulse = pl.nth(names.index(operation)).cast(pl.Float64, strict=False).ne_missing(_RESET)
        chosen["toa"] = pl.when(is_pulse).then(chosen["toa"])
    return [column.alias(field) for field, column in chosen.items()]


def selected(table: Table, frame: pl.DataFrame, columns: Mapping[str, str]) -> pl.DataFrame:
    """Apply `selection`. Where it only renames, a query costs more than the rest of a chunk."""
    time = columns["toa"]
    if frame[time].dtype == pl.String or plain(time).startswith(_KEYSIGHT_TIME):
        return frame.select(selection(table, columns))
    return pl.DataFrame([frame[column].alias(field) for field, column in columns.items()])


def is_dated(times: pl.Series) -> bool:
    """Return whether a column holds dates or durations, as such or as text."""
    if times.dtype == pl.String:
        return cells.as_times(cells.stripped(times).drop_nulls().head(1)).is_not_null().any()
    return times.dtype in (pl.Datetime, pl.Duration, pl.Time)


def is_plain(schema: pl.Schema) -> bool:
    """Return whether every column is one of numbers as it stands."""
    return all(kind.is_numeric() for kind in schema.dtypes())


def numbers(
    block: pl.DataFrame, table: Table, columns: Mapping[str, str], dated: bool, first_row: int
) -> pl.DataFrame:
    """Return a selection with numbers in every column, or name the cell that is not one."""
    found = []
    for column in block:
        where = f"column {quoted(columns[column.name])}"
        values = column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
        fault = None
        if values.null_count() == len(values):
            values = pl.Series(column.name, dtype=pl.Int64).clear(len(values))
        elif dated and column.name == "toa":
            values, fault = _nanoseconds(values)
        elif values.dtype == pl.String and (values := cells.as_numbers(values)).dtype == pl.String:
            fault = cells.first_fault(values) or cells.unclear_mark(values)
        if fault:
            index, problem = fault
            raise PdwkitError(
                f"{table.name}: {table.place(first_row + index)}, {where}: "
                f"{quoted(column[index])} {problem}."
            )
        if not values.dtype.is_numeric():
            raise PdwkitError(
                f"{table.name}: {where} holds {values.dtype.base_type()} values, not numbers. "
                f"Name another with --column {column.name}=NAME."
            )
        found.append(values.alias(column.name))
    return pl.DataFrame(found)


def _nanoseconds(times: pl.Series) -> tuple[pl.Series, tuple[int, str] | None]:
    if times.dtype in (pl.Datetime, pl.Duration):
        return times.dt.cast_time_unit("ns").cast(pl.Int64), None
    if times.dtype == pl.Time:
        return times.cast(pl.Int64), None
    text = times.cast(pl.String)
    parsed = cells.as_times(text)
    bad = (parsed.is_null() & cells.stripped(text).is_not_null()).arg_true()
    return parsed, (bad[0], cells.NOT_A_TIME) if len(bad) else None


def _no_time(table: Table, likely: dict[str, str]) -> str:
    if not table.headed:
        return (
            f"has {len(table.columns)} columns and no header. Name the arrival time and any other "
            "field by number, as in --column toa=1 --column rf=2"
        )
    problem = f"none of the columns {listed(table.columns)} is known as the arrival time."
    if not likely:
        return f"{problem} Name it with --column toa=NAME."
    named = (option("column", "=".join(pair)) for pair in ({"toa": "NAME"} | likely).items())
    return f"{problem} Going by their units, add {' '.join(named)}"
