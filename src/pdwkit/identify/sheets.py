"""Entries from a sheet: a row for each emitter or mode, with values or ranges typed by hand."""

import logging
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from pdwkit.emitters import PriPattern, RfPattern
from pdwkit.errors import PdwkitError
from pdwkit.identify.matching import drift
from pdwkit.identify.sheet_cells import cell_numbers, cell_pattern, cell_text, is_blank, unit_meant
from pdwkit.identify.signatures import (
    MAIN_PARAMETERS,
    SITE_PARAMETERS,
    Parameter,
    Signature,
    SiteParameter,
    Value,
)
from pdwkit.identify.storage import Entry
from pdwkit.scales import ANGLE_DEG, FREQUENCY_MHZ, TIME_US

_TO_MHZ = {unit: float(worth) for unit, worth in FREQUENCY_MHZ.items()}
# In a sheet, "min" is the low end of a range.
_TO_US = {unit: float(worth) for unit, worth in TIME_US.items() if unit != "min"}
_TO_DEG = {unit: float(worth) for unit, worth in ANGLE_DEG.items()}
# A quantity's parameter, its units, and the unit to suggest. A rate is read in MHz, or 1 / µs.
_QUANTITIES: dict[str, tuple[Parameter, dict[str, float], str]] = {
    "rf": ("rf_mhz", _TO_MHZ, "mhz"),
    "pw": ("pw_us", _TO_US, "us"),
    "pri": ("pri_us", _TO_US, "us"),
    "prf": ("pri_us", _TO_MHZ | {"pps": _TO_MHZ["Hz"]}, "hz"),
    "pa": ("pa_db", {"dB": 1.0, "": 1.0}, "db"),
    "aoa": ("aoa_deg", _TO_DEG | {"": 1.0}, "deg"),
    "pulses": ("pulses", {"": 1.0}, ""),
}
_SYNONYMS = {
    **dict.fromkeys(("frequency", "freq", "carrier", "cf"), "rf"),
    **dict.fromkeys(("width", "pulsewidth"), "pw"),
    **dict.fromkeys(("minimum", "low", "lo", "from"), "min"),
    **dict.fromkeys(("maximum", "high", "hi", "to"), "max"),
    "interval": "pri",
    "rate": "prf",
    "amplitude": "pa",
    "bearing": "aoa",
    "prt": "pri",
    **dict.fromkeys(("pulse", "repetition", "centre", "center", "nominal", "typical"), ""),
}
# Words that mean something else together than apart.
_PHRASES = {
    re.compile(r"\b(repetition|rep) freq(uency)?\b"): "prf",
    re.compile(r"\b(repetition|rep) (time|period)\b"): "pri",
    re.compile(r"\bpulse (length|duration)\b"): "pw",
}
_NAME_COLUMNS = (
    "name",
    "emitter name",
    "radar name",
    "emitter",
    "radar",
    "signal",
    "type",
    "label",
    "mode",
)
_TIME_WORDS = {"toa", "time", "timestamp", "arrival", "start", "t", "ts"}
# What a spreadsheet's closing rows are called: "Total", "Grand total:", "Sum (7 radars)".
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|count|average|mean|[合总總][计計])\s*(\(.*\)|:.*)?",
    re.IGNORECASE,
)
# So many rows of single values under one name are measurements with scatter, not variants.
_CLOUD_ROWS = 10
# More rows than this add nothing to a cloud's outline.
_CLOUD_KEPT = 200


@dataclass(frozen=True)
class _Column:
    header: str
    quantity: str
    scale: float | None
    """`None` if the header has no unit, so that each cell needs its own."""
    part: str
    """One of "min", "max", "levels", or "" for a value or a whole range."""
    offset: bool


def is_sheet(headers: Iterable[str]) -> bool:
    """Tell a sheet from a table of pulses, which has arrival times."""
    words = {word for header in headers for word in _words(header)}
    if words >= {"min", "max"}:
        return "toa" not in words
    return bool(words & {"pri", "prf", "name"}) and not words & _TIME_WORDS


def sheet_entries(
    rows: Sequence[Mapping[str, Any]],
    where: str,
    *,
    label: str | None = None,
    use: Collection[SiteParameter] = (),
    quiet: bool = False,
) -> list[Entry]:
    """Turn rows into entries. `label` is the column of names; `where` names the sheet in errors.

    >>> [entry] = sheet_entries([{"name": "Harbour", "RF (GHz)": "9.25-9.5"}], "sheet")
    >>> entry.signature.values
    {'rf_mhz': Value(low=9250.0, high=9500.0, error=0.0)}
    """
    headers = list(dict.fromkeys(header for row in rows for header in row))
    plain = {" ".join(_words(header)): header for header in headers}
    label = label or next((plain[name] for name in _NAME_COLUMNS if name in plain), None)
    if not rows:
        raise PdwkitError(f"{where}: has no rows. Add one for each emitter or mode.")
    if label not in headers:
        raise PdwkitError(
            f"{where}: has no column {label or 'name'!r}. Give each"
            " row a `name`, or say which column holds the names with --label COLUMN."
        )
    texts = {key: plain.get(key) for key in ("mode", "rf pattern", "pri pattern")}
    if texts["mode"] == label:
        texts["mode"] = None
    rest = [header for header in headers if header != label and header not in texts.values()]
    columns = [
        column
        for header in rest
        if (column := _column(header, where))
        and (column.quantity not in SITE_PARAMETERS or column.quantity in use)
    ]
    unused = [header for header in rest if header not in {column.header for column in columns}]
    if unused and not quiet:
        logging.getLogger("pdwkit").info("%s: not used: %s.", where, ", ".join(map(repr, unused)))

    entries = []
    for number, row in enumerate(rows, start=1):
        if not any(cell_text(cell) for cell in row.values()):
            continue
        name = cell_text(row.get(label))
        if summary := _summary(row, name):
            logging.getLogger("pdwkit").info("%s: left out the summary row %r.", where, summary)
            continue
        try:
            if not name:
                raise ValueError(f'has nothing under "{label}". Repeat the name on each row')
            mode, rf_pattern, pri_pattern = (
                cell_text(row.get(key or "")) for key in texts.values()
            )
            signature = _signature(row, columns, rf_pattern, pri_pattern)
        except ValueError as error:
            called = f" ({name!r})" if name else ""
            raise PdwkitError(f"{where}: entry {number}{called} {error}.") from error
        entries.append(Entry(name=name, mode=mode or None, signature=signature))
    if not entries:
        raise PdwkitError(f"{where}: has no emitters. Add a row for each emitter or mode.")
    return _with_clouds(entries)


def toml_rows(text: str, where: str) -> list[dict[str, Any]]:
    """Return the rows of a sheet that is written in TOML."""
    try:
        return _rows_in(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PdwkitError(
            f"{where}: is not TOML ({error}). Put text in quotes, and write a range as [200, 500]."
        ) from error


def _rows_in(table: Mapping[str, Any], *path: str) -> list[dict[str, Any]]:
    """Return a row for each table without tables, which inherits the values above it.

    A table's own key, as in ["Harbour radar".search], is its name, and the next one its mode.
    """
    values: dict[str, Any] = {}
    below: list[dict[str, Any]] = []
    for key, value in table.items():
        if isinstance(value, dict) and value.keys() <= {"min", "max"}:
            values |= {f"{key} {end}": number for end, number in value.items()}
        elif isinstance(value, dict):
            below += _rows_in(value, *path, key)
        elif isinstance(value, list) and value and all(isinstance(x, dict) for x in value):
            below += [row for item in value for row in _rows_in(item, *path)]
        else:
            values[key] = value
    if not below:
        return [dict(zip(("name", "mode"), path, strict=False)) | values]
    if "name" in values:
        # Under a named emitter, a table's name is that of a mode.
        below = [{"mode": row.get("name")} | row | {"name": values["name"]} for row in below]
    return [values | row for row in below]


def _words(header: str) -> list[str]:
    plain = re.sub(r"[^a-z0-9]+", " ", header.lower().replace("µ", "u").replace("μ", "u"))
    for phrase, meaning in _PHRASES.items():
        plain = phrase.sub(meaning, plain)
    return [word for found in plain.split() if (word := _SYNONYMS.get(found, found))]


def _summary(row: Mapping[str, Any], name: str) -> str | None:
    """Return what a row of totals calls itself. Under the names it may have a count, or nothing."""
    cells = (cell_text(cell) for cell in row.values())
    title = next(filter(None, cells)) if not name or name.isdecimal() else name
    return title if _SUMMARY.fullmatch(title) else None


def _column(header: str, where: str) -> _Column | None:
    words = set(_words(header))
    quantities = words & _QUANTITIES.keys()
    parts = words & {"min", "max", "levels"}
    if len(quantities) != 1 or len(parts) > 1:
        return None
    [quantity] = quantities
    _, units, usual = _QUANTITIES[quantity]
    others = words - quantities - parts - {"offset", "range"}
    unit = unit_meant(" ".join(others))
    if unit in units or not unit:
        return _Column(header, quantity, units.get(unit), "".join(parts), "offset" in words)
    if unit in _TO_MHZ | _TO_US:
        raise PdwkitError(
            f'{where}: column "{header}" has no unit that fits. End its name with one, as in'
            f" {'_'.join([quantity, *parts, usual])}."
        )
    return None


def _signature(
    row: Mapping[str, Any], columns: Sequence[_Column], rf_pattern: str, pri_pattern: str
) -> Signature:
    ends: dict[str, dict[str, float]] = defaultdict(dict)
    levels: dict[Parameter, tuple[float, ...]] = {}
    offset = False
    for column in columns:
        if is_blank(cell := row.get(column.header)):
            continue
        numbers = _numbers(cell, column)
        if column.quantity in ("pw", "pri", "prf", "pulses") and min(numbers) <= 0:
            raise ValueError(f'has {cell!r} under "{column.header}". It must be above zero')
        offset |= column.quantity == "rf" and (column.offset or min(numbers) < 0)
        if column.part == "levels":
            listed = (1 / x if column.quantity == "prf" else x for x in numbers)
            levels[_QUANTITIES[column.quantity][0]] = tuple(listed)
        elif column.part:
            ends[column.quantity][column.part] = numbers[-1 if column.part == "max" else 0]
        else:
            ends[column.quantity] = {"min": numbers[0], "max": numbers[-1]} | ends[column.quantity]

    values = {name: Value(min(found), max(found)) for name, found in levels.items()}
    for quantity, found in ends.items():
        if len(found) < 2:
            raise ValueError(f"gives one end of the range of {quantity}. Give both")
        low, high = found["min"], found["max"]
        if quantity == "aoa" and low > high:
            high += 360
        if low > high:
            raise ValueError(f"has a range of {quantity} that runs backwards. Swap its ends")
        low, high = (1 / high, 1 / low) if quantity == "prf" else (low, high)
        values[_QUANTITIES[quantity][0]] = Value(low, high)
    if not values.keys() & set(MAIN_PARAMETERS):
        raise ValueError("has nothing to match. Fill in rf_mhz, pw_us, pri_us or prf_hz")
    return Signature(
        values=values,
        levels=levels,
        frequency_kind=("offset" if offset else "carrier") if "rf_mhz" in values else None,
        rf_pattern=cell_pattern(rf_pattern, get_args(RfPattern)),
        rf_confidence=1.0,
        pri_pattern=cell_pattern(pri_pattern, get_args(PriPattern)),
        pri_confidence=1.0,
    )


def _numbers(cell: object, column: _Column) -> list[float]:
    """Read a cell in its own unit, or else in its column's."""
    _, units, usual = _QUANTITIES[column.quantity]
    said = f'has {cell!r} under "{column.header}"'
    try:
        numbers, unit = cell_numbers(cell, units, listed=column.part == "levels")
    except ValueError as error:
        raise ValueError(f"{said}. {error}") from error
    if (scale := units[unit] if unit else column.scale) is None:
        example = "_".join(filter(None, (column.quantity, column.part, usual)))
        raise ValueError(f"{said}, with no unit. End the column's name with one, as in {example}")
    return [scale * number for number in numbers]


def _with_clouds(entries: Sequence[Entry]) -> list[Entry]:
    groups = defaultdict(list)
    for entry in entries:
        single = all(low == high for low, high, _ in entry.signature.values.values())
        groups[entry.name, entry.mode, single and tuple(entry.signature.values)].append(entry)
    return [
        entry
        for (_, _, parameters), group in groups.items()
        for entry in (_cloud(group) if parameters and len(group) >= _CLOUD_ROWS else group)
    ]


def _cloud(group: list[Entry]) -> list[Entry]:
    """Widen each row by the usual step to its nearest neighbour, so that the rows join up."""
    group = group[:: math.ceil(len(group) / _CLOUD_KEPT)]
    parameters = [p for p in group[0].signature.values if p != "pulses"]
    points = np.array([[entry.signature.values[p].low for p in parameters] for entry in group])
    floor = np.array([drift(p, x) for p, x in zip(parameters, points.mean(axis=0), strict=True)])
    steps = np.abs(points[:, None] - points)
    apart = ((steps / np.hypot(points.std(axis=0), floor)) ** 2).sum(axis=2)
    np.fill_diagonal(apart, np.inf)
    errors = steps[np.arange(len(group)), apart.argmin(axis=1)].mean(axis=0).tolist()
    widened = []
    for entry, point in zip(group, points.tolist(), strict=True):
        values = {p: Value(x, x, e) for p, x, e in zip(parameters, point, errors, strict=True)}
        signature = replace(entry.signature, values=entry.signature.values | values)
        widened.append(replace(entry, signature=signature))
    return widened
