"""The table of emitters, as text that the terminal, the page and the notebook lay out."""

from collections.abc import Sequence
from dataclasses import dataclass

from pdwkit.emitters import Emitter
from pdwkit.report.words import decimals, naming
from pdwkit.scales import FREQUENCY_MHZ, TIME_US

BLANK = "-"

# Each key of `Emitter`, its title, and for a measurement its significant digits.
_COLUMNS = (
    ("id", "ID", None),
    ("sensor", "Sensor", None),
    ("group", "Group", None),
    ("pulses", "Pulses", None),
    ("rf_mhz", "RF, MHz", 6),
    ("rf_pattern", "RF pattern", None),
    ("pri_us", "PRI, µs", 5),
    ("pri_pattern", "PRI pattern", None),
    ("pw_us", "Width, µs", 4),
    ("pa_db", "Level, dB", 3),
    ("aoa_deg", "Bearing, °", 4),
    ("identity", "Identity", None),
)
# The smallest value in a column still shows this many digits.
_LEAST_DIGITS = 2
_MILLISECONDS_FROM_US = 1e5
_MOST_DECIMALS = {"pa_db": 1, "aoa_deg": 1}


@dataclass(frozen=True)
class Column:
    """A heading and its cells. Numbers stand to the right."""

    key: str
    cells: Sequence[str]
    numeric: bool = False
    title: str = ""


def emitter_columns(emitters: Sequence[Emitter]) -> list[Column]:
    """Return the columns in which some emitter has a value; the usual ones if there is none."""
    columns = []
    for key, title, digits in _COLUMNS:
        values = [getattr(emitter, key) for emitter in emitters]
        measured = [e.rf_mhz for e in emitters] if key == "rf_pattern" else values
        optional = key in ("sensor", "group", "identity")
        if all(value is None for value in measured) and (emitters or optional):
            continue
        if digits:
            key, title, values = _in_readable_unit(key, title, values)
            cells = _aligned(values, digits, _MOST_DECIMALS.get(key, 9))
        elif key == "identity":
            cells = [naming(value) if value else BLANK for value in values]
        else:
            form = "," if key == "pulses" else ""
            cells = [BLANK if value is None else format(value, form) for value in values]
        columns.append(Column(key, cells, bool(digits) or key in ("id", "pulses"), title))
    return columns


def _in_readable_unit(
    key: str, title: str, values: list[float | None]
) -> tuple[str, str, list[float | None]]:
    """Change a column's unit where all its values would be strings of zeros."""
    sizes = [abs(value) for value in values if value]
    if sizes and key == "rf_mhz" and max(sizes) < 1:
        unit, factor = "kHz", float(1 / FREQUENCY_MHZ["kHz"])
    elif sizes and key.endswith("_us") and min(sizes) >= _MILLISECONDS_FROM_US:
        unit, factor = "ms", float(1 / TIME_US["ms"])
    else:
        return key, title, values
    scaled = [None if value is None else value * factor for value in values]
    return f"{key.partition('_')[0]}_{unit.lower()}", f"{title.partition(',')[0]}, {unit}", scaled


def _aligned(values: Sequence[float | None], digits: int, most: int) -> list[str]:
    """Format a column with one number of decimals, so that the points line up."""
    sizes = [abs(value) for value in values if value] or [0]
    places = min(max(decimals(max(sizes), digits), decimals(min(sizes), _LEAST_DIGITS)), most)
    return [BLANK if value is None else f"{value:z.{places}f}" for value in values]
