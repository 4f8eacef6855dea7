"""Entries from a sheet: a row for each emitter or mode, with values or ranges typed by hand."""

import logging
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from pdwkit.emitters import PriPattern, RfPattern
from pdwkit.errors import PdwkitError
from pdwkit.identify.matching import drift
from pdwkit.identify.signatures import (
    MAIN_PARAMETERS,
    SITE_PARAMETERS,
    Parameter,
    Signature,
    SiteParameter,
    Value,
)
from pdwkit.identify.storage import Entry

_TO_MHZ = {"hz": 1e-6, "khz": 1e-3, "mhz": 1.0, "ghz": 1e3}
_TO_US = {"s": 1e6, "sec": 1e6, "ms": 1e3, "us": 1.0, "usec": 1.0, "ns": 1e-3}
# A quantity's parameter, its units, and the unit to suggest. A rate is read in MHz, or 1 / µs.
_QUANTITIES: dict[str, tuple[Parameter, dict[str, float], str]] = {
    "rf": ("rf_mhz", _TO_MHZ, "mhz"),
    "pw": ("pw_us", _TO_US, "us"),
    "pri": ("pri_us", _TO_US, "us"),
    "prf": ("pri_us", _TO_MHZ | {"pps": 1e-6}, "hz"),
    "pa": ("pa_db", {"db": 1.0, "dbm": 1.0, "": 1.0}, "db"),
    "aoa": ("aoa_deg", {"deg": 1.0, "": 1.0}, "deg"),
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
    "pulse": "",
    "repetition": "",
}
_NAME_COLUMNS = ("name", "emitter name", "emitter", "signal", "type", "label", "mode")
_TIME_WORDS = {"toa", "time", "timestamp", "arrival", "start", "t", "ts"}
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER}?)(?:\s*(\.\.\.?|[-–—]|to|±|\+/?-)\s*({_NUMBER}))?")
# So many rows of single values under one name are measurements with scatter, not variants.
_CLOUD_ROWS = 10
# More rows than this add nothing to a cloud's outline.
_CLOUD_KEPT = 200


@dataclass(frozen=True)
class _Column:
    header: str
    quantity: str
    scale: float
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
    if label not in headers:
        raise PdwkitError(
            f"{where}: has no column {label or 'name'!r}, or no rows. Give each"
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
        if not any(_text(cell) for cell in row.values()):
            continue
        name = _text(row.get(label))
        try:
            if not name:
                raise ValueError(f'has nothing under "{label}". Give it a name')
            mode, rf_pattern, pri_pattern = (_text(row.get(key or "")) for key in texts.values())
            signature = _signature(row, columns, rf_pattern, pri_pattern)
        except ValueError as error:
            called = f" ({name!r})" if name else ""
            raise PdwkitError(f"{where}: entry {number}{called} {error}.") from error
        entries.append(Entry(name=name, mode=mode or None, signature=signature))
    return _with_clouds(entries)


def _words(header: str) -> list[str]:
    plain = header.lower().replace("µ", "u").replace("μ", "u")
    return [
        word for found in re.findall(r"[a-z0-9]+", plain) if (word := _SYNONYMS.get(found, found))
    ]


def _column(header: str, where: str) -> _Column | None:
    words = set(_words(header))
    quantities = words & _QUANTITIES.keys()
    parts = words & {"min", "max", "levels"}
    if len(quantities) != 1 or len(parts) > 1:
        return None
    [quantity] = quantities
    _, units, usual = _QUANTITIES[quantity]
    others = words - quantities - parts - {"offset", "range"}
    unit = " ".join(others)
    if unit in units:
        return _Column(header, quantity, units[unit], "".join(parts), "offset" in words)
    if len(others) <= 1 and (not unit or unit in _TO_MHZ | _TO_US):
        raise PdwkitError(
            f'{where}: column "{header}" has no unit that fits. End its name with one, as in'
            f" {'_'.join([quantity, *parts, usual])}."
        )
    return None


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.15g}"
    return "" if cell is None else str(cell).replace("\N{NO-BREAK SPACE}", " ").strip()


def _signature(
    row: Mapping[str, Any], columns: Sequence[_Column], rf_pattern: str, pri_pattern: str
) -> Signature:
    ends: dict[str, dict[str, float]] = defaultdict(dict)
    levels: dict[Parameter, tuple[float, ...]] = {}
    offset = False
    for column in columns:
        if not _text(cell := row.get(column.header)):
            continue
        numbers = [column.scale * number for number in _numbers(cell, column)]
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
        rf_pattern=_pattern(rf_pattern, get_args(RfPattern)),
        rf_confidence=1.0,
        pri_pattern=_pattern(pri_pattern, get_args(PriPattern)),
        pri_confidence=1.0,
    )


def _numbers(cell: object, column: _Column) -> list[float]:
    """Read a value, a range, or for levels a list."""
    text = unicodedata.normalize("NFKC", _text(cell)).lower()
    text = text.replace("\N{MINUS SIGN}", "-").strip("[]() ")
    joint = None
    if isinstance(cell, list | tuple):
        parts = [_text(item) for item in cell]
    elif column.part == "levels":
        parts = re.split(r"\s*[;/|]\s*|,?\s+", text)
        parts = text.split(",") if len(parts) == 1 else parts
    elif found := _RANGE.fullmatch(text):
        first, joint, last = found.groups()
        parts = [first, last] if joint else [first]
    else:
        parts = text.split(", ")
    said = f'has {cell!r} under "{column.header}"'
    if any(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", part) for part in parts):
        raise ValueError(f"{said}, where the comma may mark decimals or thousands. Leave it out")
    readable = parts and all(re.fullmatch(_NUMBER, part) for part in parts)
    numbers = [float(part.replace(",", ".")) for part in parts] if readable else [math.nan]
    if not all(map(math.isfinite, numbers)) or (len(parts) > 2 and column.part != "levels"):
        raise ValueError(f"{said}. Write a number, or a range such as 200-500")
    if joint in ("±", "+-", "+/-"):
        return [numbers[0] - numbers[1], numbers[0] + numbers[1]]
    return numbers


def _pattern(text: str, names: Sequence[Any]) -> Any:
    name = re.sub(r"\W+", "_", text.lower()) or "unknown"
    if name not in names:
        raise ValueError(f"has the pattern {text!r}. Use one of {', '.join(names)}")
    return name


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
