"""How people spell units, in tables of pulses and in library sheets alike."""

import re
import unicodedata

from pdwkit.scales import TIME_US

SAMPLES = "samples"
_SPELLINGS = {
    "ps": r"ps(ecs?)?|picosec(ond)?s?",
    "ns": r"ns(ecs?)?|nanos(ec(ond)?s?)?",
    # A µ that has been through the wrong encoding is one or two other letters.
    "us": r"(u|[^\x00-\x7f]{1,2})s(ecs?)?|micros(ec(ond)?s?)?",
    "ms": r"ms(ecs?)?|millis(ec(ond)?s?)?",
    "s": r"s|sec(ond)?s?",
    "min": r"minutes?",
    SAMPLES: r"samp(le)?s?|ticks?|clks?|clocks|cycles",
    "Hz": r"hz|hertz",
    "kHz": r"khz|kilohertz",
    "MHz": r"mhz|megahertz",
    "GHz": r"ghz|gigahertz",
    "dB": r"db(m|w|fs|c|v|mv|[uμ]v(/m)?)?|decibels?",
    "linear": r"lin(ear)?|[muμ]?v|volts?|counts?|adc",
    "W": r"[muμ]?w|watts?",
    "deg": r"°|o|degs?|degrees?",
    "rad": r"rads?|radians?",
    "mrad": r"mrad",
}
MULTIPLE = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(\D+)")


def unit_named(text: str) -> str | None:
    """Return our name for a unit of any field, or None if the text is not one.

    >>> unit_named("[µsec]"), unit_named("MHZ"), unit_named("12.5 ns"), unit_named("mean")
    ('us', 'MHz', '12.5ns', None)
    """
    text = unicodedata.normalize("NFKC", text).strip(" ()[]{}<>.").lower()
    count, text = match.groups() if (match := MULTIPLE.fullmatch(text)) else ("", text)
    name = next((name for name, form in _SPELLINGS.items() if re.fullmatch(form, text)), None)
    if count:
        return f"{count}{name}" if name in TIME_US and float(count) else None
    return name
