"""Units: what they are worth for each field, and which of them a column's values allow."""

import math
from fractions import Fraction

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.errors import UsageError
from pdwkit.io.options import hertz
from pdwkit.scales import ANGLE_DEG, FREQUENCY_MHZ, TIME_US, USUAL_TIMES
from pdwkit.spellings import MULTIPLE, SAMPLES, unit_named

# Amplitudes that are not in decibels, and the decibels in a factor of ten.
DECIBELS_A_DECADE = {"linear": 20, "W": 10}

# What one of each unit is worth in the field's own: µs, MHz, dB or degrees.
_WORTH = {
    "toa": TIME_US,
    "pw": TIME_US,
    "rf": FREQUENCY_MHZ,
    "pa": dict.fromkeys(["dB", *DECIBELS_A_DECADE], Fraction(1)),
    "aoa": ANGLE_DEG,
}

# The values that a column without a unit may hold, in each unit that people write it in.
# Carriers run from VHF to W band; nobody writes VHF in kHz or HF in GHz.
_CARRIERS = {"Hz": (2e7, 1.1e11), "kHz": (1.1e5, 1.1e8), "MHz": (20, 1.1e5), "GHz": (0.1, 110)}
_WIDEST_OFFSET_MHZ = 2000
_WIDTHS_US = (0.01, 20_000)
# The usual gap between pulses, from the densest receiver to a beacon.
_GAPS_US = (0.05, 2e7)
# The years 2001 to 2049. A fast counter can pass through them too, but would give long gaps.
_UNIX_TIMES_US = (1e15, 2.5e15)
_SLOWEST_DATED_GAP_US = 1e6
# No receiver spans this many decibels above its reference.
_MOST_DECIBELS = 200
# Of several units that fit, the one that comes closest to these is suggested.
_TYPICAL = {"toa": 300.0, "pw": 10.0, "rf": 3000.0}


def measures(unit: str, field: str) -> bool:
    """Return whether a unit, by our name for it, is one of this field's."""
    counted = unit.startswith(SAMPLES) or unit[0].isdigit()
    return field in ("toa", "pw") if counted else unit in _WORTH[field]


def stated_unit(field: str, text: str) -> str:
    """Return our name for a unit given as an option.

    >>> stated_unit("toa", "ticks@100M")
    'samples@100000000.0'
    """
    name, at, rate = text.partition("@")
    unit = name if name in _WORTH[field] else unit_named(name)
    if not unit or not measures(unit, field) or (at and unit != SAMPLES):
        counted = ["10ns", "samples@100M"] if measures(SAMPLES, field) else []
        known = ", ".join([*_WORTH[field], *counted])
        raise UsageError(f"--unit: {text!r} is not a unit of {field}. Use one of {known}.")
    return f"{unit}@{hertz(rate, '--unit')}" if at else unit


def worth(field: str, unit: str) -> Fraction:
    """Return what one `unit` is in the field's own unit."""
    if unit.startswith(SAMPLES):
        return 10**6 / Fraction(unit.partition("@")[2])
    if match := MULTIPLE.fullmatch(unit):
        return Fraction(match[1]) * TIME_US[match[2]]
    return _WORTH[field][unit]


def units_allowed(field: str, values: FloatArray, centre_mhz: float | None = None) -> list[str]:
    """Return the units in which these finite values make sense, the likeliest first.

    >>> units_allowed("rf", np.array([9.41e9])), units_allowed("pw", np.array([2e-4]))
    (['Hz'], ['s', 'ms'])
    """
    if not values.any():
        return [next(unit for unit, value in _WORTH[field].items() if value == 1)]
    if field == "toa":
        return _time_units(values)
    # Percentiles, and no zeros, so that a few placeholders decide nothing.
    low, middle, high = np.percentile(values[values != 0], [2, 50, 98], method="nearest")
    if field == "pa":
        return ["linear" if low > 0 and (high > _MOST_DECIBELS or high <= 1) else "dB"]
    if field == "aoa":
        return ["deg"] if max(-low, high) > math.tau else ["rad", "deg"]
    if field == "pw":
        return _fitting(field, float(np.median(np.abs(values[values != 0]))), _WIDTHS_US)
    widest_mhz = centre_mhz / 2 if centre_mhz else _WIDEST_OFFSET_MHZ
    offsets = _fitting(field, max(-low, high), (0, widest_mhz))[::-1]
    if centre_mhz:
        return _fitting(field, middle, (widest_mhz, centre_mhz + widest_mhz)) or offsets
    carriers = [unit for unit, (least, most) in _CARRIERS.items() if least <= low <= high <= most]
    return sorted(carriers, key=lambda unit: _oddness(field, middle, unit)) or offsets


def _time_units(times: FloatArray) -> list[str]:
    gaps = np.diff(np.unique(times))
    if not len(gaps):
        return ["us", "s", "ms", "ns"]
    gap, middle = float(np.median(gaps)), float(np.median(times))
    allowed = _fitting("toa", gap, _GAPS_US)
    dates = [
        unit
        for unit in allowed
        if _UNIX_TIMES_US[0] <= middle * TIME_US[unit] <= _UNIX_TIMES_US[1]
        and gap * TIME_US[unit] < _SLOWEST_DATED_GAP_US
    ]
    return dates or allowed


def _fitting(field: str, value: float, limits: tuple[float, float]) -> list[str]:
    usual = FREQUENCY_MHZ if field == "rf" else USUAL_TIMES
    fitting = [unit for unit in usual if limits[0] <= value * worth(field, unit) <= limits[1]]
    return sorted(fitting, key=lambda unit: _oddness(field, value, unit))


def _oddness(field: str, value: float, unit: str) -> float:
    return abs(math.log(value) + math.log(worth(field, unit) / _TYPICAL[field]))
