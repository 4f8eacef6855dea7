"""What a user can say about an input. Importing this loads no table library."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

from pdwkit.errors import UsageError
from pdwkit.scales import TIME_US

# Each field by the name of its column in our own tables.
_FIELD_OF = {"toa_us": "toa", "rf_mhz": "rf", "pw_us": "pw", "pa_db": "pa", "aoa_deg": "aoa"}
FIELDS = tuple(_FIELD_OF.values())
# As a column, this switches a field off; as the sensor, it reads all receivers as one.
NONE = "none"
# What can be said of a clock, other than its period.
STEADY, RESTARTS = "steady", "restarts"

# Python callers may pass more kinds of value than the command line has a syntax for.
if TYPE_CHECKING:
    Pairs = Mapping[str, str | float] | Sequence[str]
    Number = str | float
else:
    Pairs = list[str]
    Number = str

# Carriers reach 110 GHz, so a bare number up to this may well be in MHz or GHz.
_DOUBTFUL_CENTRE = 110_000
_ABOUT_UNITS = {
    "threshold": " Thresholds are in MHz, µs, dB and degrees.",
    "column": " --unit gives a column's unit.",
}
_HERTZ = re.compile(r"(\d+\.?\d*(?:e[+-]?\d{1,2})?) ?([kmg]?)(?:hz|s/s|sps)?", re.IGNORECASE)
_PERIOD = re.compile(rf"(\d+\.?\d*(?:e[+-]?\d\d?)?) ?({'|'.join(TIME_US)}|)")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read an input, where the input does not say.

    Args:
        column: The column of a field (toa, rf, pw, pa or aoa), by name or by number from 1,
            as in toa=Time or toa=2. pa=none ignores a field.
        unit: The unit of a field, as in toa=s, rf=GHz, aoa=rad or toa=samples@100M.
        sensor: The column that tells receivers apart, to analyse each by itself; or none, to
            read them as one.
        centre: The receiver's centre frequency, as in 433.92M. It turns offsets into carriers.
        format: The file's format, as in csv or cu8, when its name does not tell.
        rate: The sample rate, as in 250k, of a recording or of times counted in samples.
        clock: Why time goes back: steady if rows are only out of order, restarts if the clock
            starts again, or the period at which it does, as in 1s.
    """

    column: Pairs = field(default_factory=list)
    unit: Pairs = field(default_factory=list)
    sensor: str | None = None
    centre: Number | None = None
    format: str | None = None
    rate: Number | None = None
    clock: Number | None = None

    def __post_init__(self) -> None:
        for option in ("column", "unit"):
            pairs = by_field(option, getattr(self, option))
            object.__setattr__(self, option, [f"{key}={value}" for key, value in pairs.items()])
        for option in ("centre", "rate"):
            if (value := getattr(self, option)) is not None:
                hertz(value, f"--{option}")
                object.__setattr__(self, option, str(value))
        is_bare = self.centre is not None and not str(self.centre).strip()[-1].isalpha()
        if is_bare and float(str(self.centre)) <= _DOUBTFUL_CENTRE:
            raise UsageError(
                f"--centre: {self.centre} would be in Hz. Add a prefix, as in 433.92M or 9.4G."
            )
        if self.clock is not None:
            object.__setattr__(self, "clock", str(self.clock).strip().lower().replace("µ", "u"))
            self.period_ticks(Fraction(1))

    @property
    def columns(self) -> dict[str, str]:
        """The column named for each field."""
        return by_field("column", self.column)

    @property
    def units(self) -> dict[str, str]:
        """The unit named for each field."""
        return by_field("unit", self.unit)

    @property
    def centre_hz(self) -> float | None:
        """The centre frequency as a number."""
        return None if self.centre is None else hertz(self.centre, "--centre")

    @property
    def rate_hz(self) -> float | None:
        """The sample rate as a number."""
        return None if self.rate is None else hertz(self.rate, "--rate")

    def period_ticks(self, us_per_tick: Fraction) -> float | None:
        """Return the clock's period in the time column's unit, which a bare number is in."""
        if self.clock in (None, STEADY, RESTARTS):
            return None
        if not (match := _PERIOD.fullmatch(str(self.clock))) or not float(match[1]):
            raise UsageError(
                f"--clock: {self.clock!r} is not {STEADY}, {RESTARTS} or a period such as 1s."
            )
        return float(Fraction(match[1]) * TIME_US.get(match[2], us_per_tick) / us_per_tick)


def hertz(value: str | float, option: str) -> float:
    """Return a frequency or a rate, written with or without a prefix.

    >>> hertz("433.92M", "--centre"), hertz("250 kS/s", "--rate")
    (433920000.0, 250000.0)
    """
    match = _HERTZ.fullmatch(str(value).strip())
    if not match or not float(match[1]):
        raise UsageError(f"{option}: {value!r} is not a frequency. Write it as in 433.92M or 250k.")
    return float(Decimal(match[1]) * 1000 ** " kmg".index(match[2].lower() or " "))


def by_field(option: str, pairs: Pairs | None) -> dict[str, str]:
    """Return the value given for each field, which may be named as in rf or rf_mhz."""
    if isinstance(pairs, Mapping):
        pairs = [f"{key}={value}" for key, value in pairs.items()]
    found = {}
    for pair in [pairs] if isinstance(pairs, str) else pairs or ():
        key, _, value = pair.partition("=")
        name = key.strip().lower()
        name = _FIELD_OF.get(name, name)
        if not value.strip():
            raise UsageError(
                f"--{option}: {pair!r} is not FIELD={option.upper()}. "
                f"The fields are {', '.join(FIELDS)}."
            )
        if name not in FIELDS:
            raise UsageError(
                f"--{option}: {key.strip()!r} is not a field. Use one of {', '.join(FIELDS)}, "
                f"with no unit in its name.{_ABOUT_UNITS.get(option, '')}"
            )
        found[name] = value.strip()
    return found
