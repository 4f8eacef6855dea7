"""Reading one cell of a sheet, as people type it."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from pdwkit.spellings import unit_named

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER}?)(?:\s*(\.\.\.?|[-–—]|to|±|\+/?-)\s*({_NUMBER})\s*(%?))?")
_TOLERANCE_MARKS = ("±", "+-", "+/-")
_NOT_KNOWN = {"", "-", "–", "—", "?", "n/a", "na", "any", "unknown"}
# Other words for a pattern. Of several meanings, a column takes the one that it can hold.
_PATTERN_WORDS = {
    **dict.fromkeys(("fixed", "stable", "constant"), ("fixed", "stable")),
    **dict.fromkeys(("hop", "hopper", "frequency_hopping"), ("hopping",)),
    **dict.fromkeys(("dwell", "dwell_and_switch"), ("dwell_switch",)),
    "frequency_agile": ("agile",),
    "jittered": ("jitter",),
    "staggered": ("stagger",),
    "sinusoidal": ("sine",),
}


def cell_text(cell: object) -> str:
    """Return what a cell shows."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.15g}"
    return "" if cell is None else str(cell).replace("\N{NO-BREAK SPACE}", " ").strip()


def is_blank(cell: object) -> bool:
    """Whether a cell is empty, or says that its value is not known."""
    return cell_text(cell).lower() in _NOT_KNOWN


def cell_numbers(
    cell: object, units: Mapping[str, float], *, listed: bool
) -> tuple[list[float], str]:
    """Return a value, the ends of a range or, if `listed`, a list; and the cell's own unit.

    A `ValueError` says what to write instead.

    >>> cell_numbers("9.4 – 9.5 GHz", {"MHz": 1.0, "GHz": 1e3}, listed=False)
    ([9.4, 9.5], 'GHz')
    """
    if isinstance(cell, float) and math.isfinite(cell):
        return [cell], ""
    text = unicodedata.normalize("NFKC", cell_text(cell)).lower()
    text, unit = _without_unit(text.replace("\N{MINUS SIGN}", "-").replace("μ", "u"), units)
    text = text.strip("[]() ")
    joint = percent = None
    if isinstance(cell, list | tuple):
        parts, unit = [cell_text(item) for item in cell], ""
    elif found := None if listed else _RANGE.fullmatch(text):
        first, joint, last, percent = found.groups()
        parts = [first, last] if joint else [first]
    else:
        parts = re.split(r"\s*[;/|]\s*|,?\s+", text)
        parts = text.split(",") if len(parts) == 1 else parts
    if any(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", part) for part in parts):
        raise ValueError(
            "The comma may mark decimals or thousands: write a decimal point, and no"
            " thousands separator"
        )
    readable = parts and all(re.fullmatch(_NUMBER, part) for part in parts)
    numbers = [float(part.replace(",", ".")) for part in parts] if readable else [math.nan]
    if not all(map(math.isfinite, numbers)) or (percent and joint not in _TOLERANCE_MARKS):
        raise ValueError("Write a number, or a range such as 200-500")
    ends = len(parts) == 2 and (joint or ", " in text or isinstance(cell, list | tuple))
    if len(parts) > 1 and not (listed or ends):
        raise ValueError(
            "Write one number, or a range such as 200-500. A list belongs in a column of"
            " levels, such as pri_levels_us"
        )
    if joint in _TOLERANCE_MARKS:
        middle, reach = numbers
        reach *= abs(middle) / 100 if percent else 1
        numbers = [middle - reach, middle + reach]
    return numbers, unit


def _without_unit(text: str, units: Mapping[str, float]) -> tuple[str, str]:
    """Take out the unit that follows the last number, and the same one after any other."""
    words = re.findall(r"(?<=\d)\s*([a-z]+)", text)
    written = [word for word in words if unit_meant(word) in units]
    if not written or not text.endswith((written[0], "%")):
        return text, ""
    return re.sub(rf"(?<=\d)\s*{written[0]}\b", "", text), unit_meant(written[0])


def unit_meant(word: str) -> str:
    """Return our name for a unit. Any other word stays, as "pps" does, which only sheets have."""
    return unit_named(word) or word


def cell_pattern(cell: object, names: Sequence[Any]) -> Any:
    """Return which of `names` a cell means."""
    word = "unknown" if is_blank(cell) else re.sub(r"\W+", "_", cell_text(cell).lower())
    for name in _PATTERN_WORDS.get(word, (word,)):
        if name in names:
            return name
    raise ValueError(f"has the pattern {cell_text(cell)!r}. Use one of {', '.join(names)}")
