"""What a column's name says: the field that it holds, how surely, and its unit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pdwkit.io.units import measures
from pdwkit.pulses import FEATURES
from pdwkit.spellings import unit_named

# For each field, its names without spaces or fillers, from the most specific to the least.
_NAMES = {
    "toa": (
        "toa toatime timearrival arrivaltime arrival ankunftszeit",
        "starttime timestart tstart timestamp risetimestamp",
        "time t ts start datetime utc timeutc utctime unixtime timeunix epoch epochtime zeit temps",
    ),
    "rf": (
        "rf cf fc rffreq freqrf radiofreq carrier carrierfreq freqcarrier centerfreq freqcenter",
        "freq frequenz fréquence frequence",
        "f freqoffset offsetfreq rfoffset dfreq",
    ),
    "pw": (
        "pw pulsewidth pulseduration pulselength pulsbreite impulsbreite largeurdimpulsion",
        "width duration pd pulsdauer impulsdauer largeur durée",
        "dur length",
    ),
    "pa": (
        "pa amplitude amp ampl toplevel",
        "power pwr level peakpower peakpwr pkpower pkpwr peaklevel peakamplitude toppower "
        "relativepower rssi magnitude mag signalstrength pegel leistung niveau puissance",
        "sig signal strength",
    ),
    "aoa": (
        "aoa doa anglearrival directionarrival",
        "bearing azimuth az lob peilung azimut gisement",
        "angle direction",
        "df",
    ),
}
_RANKS = {
    name: (field, rank)
    for field, ranks in _NAMES.items()
    for rank, names in enumerate(ranks, start=1)
    for name in names.split()
}
_OUR_OWN = ("toa_us", *FEATURES)
_FILLERS = re.compile("pulse|pdw|measured|mean|average|avg|of(?!fset)")
_SENSOR = re.compile("(sensor|receiver|rx|rcvr|station|site)(id|name|no|nr|num|number|index|idx)?")
_BRACKETS = re.compile(r"[(\[{<]([^()\[\]{}<>]*)[)\]}>]")
# A unit at the end of a name, as in toa_us, "Time in s", Freq/MHz, toaUs and FreqMHz.
_ENDINGS = (
    re.compile(r"(.+?)(?:[\W_]+in)?[\s_/,:.-]+([^\s_/,:.-]+)", re.IGNORECASE | re.DOTALL),
    re.compile(r"(.+?)([kmg]hz|hz|dbm?|deg|rad|[nuμm]s|sec|°)", re.IGNORECASE),
)
# No name of a field is this long, and matching takes longer the longer a name is.
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Meaning:
    """A column as a field. Of two columns for one field, the lower rank wins."""

    field: str
    rank: int
    unit: str | None


@lru_cache(maxsize=1024)
def meaning(name: str) -> Meaning | None:
    """Return the field that a column of this name holds, if any.

    >>> meaning("Pulse Start Time (s)"), meaning("Width (MHz)")
    (Meaning(field='toa', rank=2, unit='s'), None)
    """
    for stem, unit in _readings(name):
        key = plain(stem).replace("frequency", "freq").replace("centre", "center")
        field, rank = _RANKS.get(key) or _RANKS.get(_FILLERS.sub("", key), ("", 0))
        # With no unit, df may be a step in frequency, and DF (%) is a duty factor.
        if key == "df" and not unit and name.strip() != "DF":
            continue
        if field and (unit is None or measures(unit, field)):
            return Meaning(field, 0 if name.lower() in _OUR_OWN else rank, unit)
    return None


def rank_of(name: str) -> int:
    """Return how vague a field's name is. One that only the user knows is the least so."""
    return known.rank if (known := meaning(name)) else 0


def unit_in(name: str, field: str) -> str | None:
    """Return the unit that a name states, for a column known to hold `field`."""
    known = meaning(name)
    if known and known.field == field:
        return known.unit
    # An unknown word may end in a unit's letters by chance, as "items" does.
    units = [unit for _, unit in _readings(name, _ENDINGS[:1]) if unit and measures(unit, field)]
    return units[0] if units else None


def spellings(name: str) -> set[str]:
    """Return the plain ways to call a column: with its unit, and without.

    >>> sorted(spellings("Zeit [s]"))
    ['zeit', 'zeits']
    """
    return {plain(name), *(plain(stem) for stem, unit in _readings(name, _ENDINGS[:1]) if unit)}


def names_sensor(name: str) -> bool:
    """Return whether a column of this name tells receivers apart."""
    return bool(_SENSOR.fullmatch(plain(name)))


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """Return a name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def distinct(names: Iterable[str]) -> list[str]:
    """Return names for a table's columns, with none blank and no two alike.

    >>> distinct(["", "a", "a"])
    ['column_1', 'a', 'a (2)']
    """
    found: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, name in enumerate(names, start=1):
        stem = name = " ".join(name.split()) or f"column_{position}"
        while name in found:
            copies[stem] += 1
            name = f"{stem} ({copies[stem] + 1})"
        found[name] = None
    return list(found)


def _readings(
    name: str, endings: Sequence[re.Pattern[str]] = _ENDINGS
) -> list[tuple[str, str | None]]:
    """Return the ways to take a name apart into a stem and a unit."""
    if len(name) > _LONGEST_NAME:
        return []
    name = unicodedata.normalize("NFKC", name)
    stem = _BRACKETS.sub("", name).strip()
    bracketed = next(filter(None, map(unit_named, _BRACKETS.findall(name))), None)
    found = [(stem, bracketed)]
    for ending in endings:
        if (match := ending.fullmatch(stem)) and (unit := unit_named(match[2])):
            found.append((match[1], bracketed or unit))
    return found
