"""Measurements in plain words."""

import math
from collections.abc import Sequence

from pdwkit.emitters import Description, Emitter
from pdwkit.identities import Candidate, Identity
from pdwkit.io.messages import counted, printable
from pdwkit.readings import Reading
from pdwkit.scales import FREQUENCY_MHZ, TIME_US, USUAL_TIMES

_SWEEPS = {
    "ramp_up": "ramping up",
    "ramp_down": "ramping down",
    "sine": "on a sinusoid",
    "triangular": "on a triangle wave",
}
# The largest first.
_TIME_UNITS = [(unit.replace("u", "µ"), float(TIME_US[unit])) for unit in reversed(USUAL_TIMES)]
_FREQUENCY_UNITS = [(unit, float(FREQUENCY_MHZ[unit])) for unit in ("MHz", "kHz", "Hz")]
# A smaller loss would read as "0 % lost".
_NOTABLE_LOSS = 0.005
# A pattern that is less certain than this is not stated as a fact.
_SURE = 0.8
_CLOCK_FROM_US = 6e8


def figure(value: float, digits: int = 4) -> str:
    """Round to significant digits, but never within the whole part, and with no exponent.

    >>> figure(0.00123456), figure(812.34), figure(19_930_000.4)
    ('0.001235', '812.3', '19930000')
    """
    text = f"{value:.{decimals(value, digits)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def decimals(value: float, digits: int) -> int:
    """Return the decimal places that show `digits` significant digits of a value."""
    if not value or not math.isfinite(value):
        return 0
    return max(digits - 1 - math.floor(math.log10(abs(value))), 0)


def duration(microseconds: float, digits: int = 4) -> str:
    """Return a time in the unit that suits it."""
    return _scaled(microseconds, _TIME_UNITS, digits)


def moment(microseconds: float) -> str:
    """Return a time from the origin; a late one as a clock shows it.

    >>> moment(2.5e6), moment(16_872.31e6)
    ('2.5 s', '4:41:12.3')
    """
    if microseconds < _CLOCK_FROM_US:
        return duration(microseconds, 5)
    minutes, tenths = divmod(round(microseconds / 1e5), 600)
    return f"{minutes // 60}:{minutes % 60:02d}:{tenths / 10:04.1f}"


def frequency(megahertz: float, digits: int = 6) -> str:
    """Return a frequency in the unit that suits it."""
    return _scaled(megahertz, _FREQUENCY_UNITS, digits)


def durations(values_us: Sequence[float]) -> str:
    """Return a list of times, naming the unit once if they share it.

    >>> durations([812.0, 905.0, 1010.0]), durations([22_000.0, 19_930_000.0])
    ('812, 905, 1010 µs', '22 ms, 19.93 s')
    """
    return _series(values_us, _TIME_UNITS, 4)


def frequencies(values_mhz: Sequence[float]) -> str:
    """Return a list of frequencies."""
    return _series(values_mhz, _FREQUENCY_UNITS, 6)


def percent(share: float) -> str:
    """Return a share, in which a little is not 0 and nearly all is not 100."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "< 0.1 %" if share < 0.5 else "> 99.9 %"
    return f"{share * 100:.{1 if 0 < share < 0.1 or 0.99 < share < 1 else 0}f} %"


def sentence(description: Description) -> str:
    """Describe an emitter or a mode.

    >>> sentence(Description(pulses=9, first_toa_us=0, last_toa_us=1, pri_pattern="stagger",
    ...     pri_levels_us=(812, 905, 760, 1010), frame_us=3487, lost_share=0.12))
    '4-level stagger, frame 3.49 ms, 12 % lost'
    """
    text = ", ".join(
        filter(None, [_timing(description), _tuning(description), *_also(description)])
    )
    return text[0].upper() + text[1:]


def details(description: Description) -> str:
    """Return what a row of typical values and pattern names leaves unsaid."""
    parts = []
    if description.pri_levels_us:
        parts.append(f"intervals {durations(description.pri_levels_us)}")
    if description.rf_levels_mhz:
        parts.append(counted(len(description.rf_levels_mhz), "channel"))
    return "; ".join([*parts, *_also(description)])


def naming(identity: Identity) -> str:
    """Return the library's verdict, with the name or the names that fit."""
    names = [candidate_name(candidate) for candidate in identity.candidates]
    if identity.status == "unknown" or not names:
        return identity.status
    return names[0] if identity.status == "known" else f"ambiguous: {' or '.join(names)}"


def candidate_name(candidate: Candidate) -> str:
    """Return a library entry's name and mode."""
    return candidate.name + (f" ({candidate.mode})" if candidate.mode else "")


def unassigned_pulses(emitters: Sequence[Emitter], reading: Reading) -> tuple[int, int]:
    """Return how many of the usable pulses are in no emitter, and how many are usable."""
    usable = reading.rows - reading.rows_left_out
    return max(usable - sum(emitter.pulses for emitter in emitters), 0), usable


def headline(emitters: Sequence[Emitter], reading: Reading) -> str:
    """Return the result in one line."""
    unassigned, usable = unassigned_pulses(emitters, reading)
    text = f"{counted(len(emitters), 'emitter')} in {counted(usable, 'pulse')}"
    if usable:
        text += f"; {unassigned:,} unassigned ({percent(unassigned / usable)})"
    if reading.rows_left_out:
        text += f"; {counted(reading.rows_left_out, 'row')} left out"
    return f"{printable(reading.name)}: {text}" if reading.name else text


def _timing(d: Description) -> str:
    mean = f" {duration(d.pri_us)}" if d.pri_us else ""
    count = f"{len(d.pri_levels_us)}-level " if d.pri_levels_us else ""
    if d.pri_pattern == "stable":
        return f"stable interval{mean}"
    if d.pri_pattern == "stagger":
        return f"{count}stagger" + (f", frame {duration(d.frame_us, 3)}" if d.frame_us else "")
    if d.pri_pattern == "dwell_switch":
        return f"{count}dwell and switch" + (mean and f" around{mean}")
    if d.pri_pattern == "unknown":
        return "interval pattern unknown" + (mean and f", about{mean}")
    if d.pri_pattern == "jitter":
        share = (
            (d.pri_range_us[1] - d.pri_range_us[0]) / 2 / d.pri_us
            if d.pri_range_us and d.pri_us
            else 0
        )
        return f"interval{mean} with jitter" + (f" of ±{percent(share)}" if share else "")
    ends = (
        f" between {duration(d.pri_range_us[0], 3)} and {duration(d.pri_range_us[1], 3)}"
        if d.pri_range_us
        else ""
    )
    return f"interval {_SWEEPS[d.pri_pattern]}{ends}{_every(d.pri_period_pulses)}"


def _tuning(d: Description) -> str:
    if d.rf_mhz is None:
        return ""
    width = f" over {frequency(d.rf_range_mhz[1] - d.rf_range_mhz[0], 3)}" if d.rf_range_mhz else ""
    if d.rf_pattern == "fixed":
        return f"fixed at {frequency(d.rf_mhz, 5)}"
    if d.rf_pattern == "hopping":
        return "hopping" + (f" over {len(d.rf_levels_mhz)} channels" if d.rf_levels_mhz else width)
    if d.rf_pattern == "agile":
        return f"agile{width}"
    if d.rf_pattern == "unknown":
        return f"near {frequency(d.rf_mhz, 5)}"
    return f"frequency {_SWEEPS[d.rf_pattern]}{width}{_every(d.rf_period_pulses)}"


def _also(d: Description) -> list[str]:
    parts = []
    if d.pw_levels_us and len(d.pw_levels_us) > 1:
        parts.append(f"{len(d.pw_levels_us)} pulse widths")
    if d.scan_period_us:
        parts.append(f"scans every {duration(d.scan_period_us, 3)}")
    if d.lost_share and d.lost_share >= _NOTABLE_LOSS:
        parts.append(f"{d.lost_share * 100:.0f} % lost")
    doubts = (("PRI", d.pri_pattern, d.pri_confidence), ("RF", d.rf_pattern, d.rf_confidence))
    for kind, pattern, confidence in doubts:
        if pattern != "unknown" and confidence is not None and confidence < _SURE:
            parts.append(f"{kind} pattern only {percent(confidence)} sure")
    if isinstance(d, Emitter) and len(d.modes) > 1:
        parts.append(f"{len(d.modes)} modes")
    return parts


def _every(period_pulses: float | None) -> str:
    return f" every {figure(period_pulses, 3)} pulses" if period_pulses else ""


def _unit(value: float, units: Sequence[tuple[str, float]]) -> tuple[str, float]:
    base = next(unit for unit in units if unit[1] == 1)
    return next((u for u in units if abs(value) >= u[1]), units[-1]) if value else base


def _scaled(value: float, units: Sequence[tuple[str, float]], digits: int) -> str:
    name, size = _unit(value, units)
    return f"{figure(value / size, digits)} {name}"


def _series(values: Sequence[float], units: Sequence[tuple[str, float]], digits: int) -> str:
    name, size = _unit(min(map(abs, values)), units)
    if max(map(abs, values)) / size >= 10**digits:
        return ", ".join(_scaled(value, units, digits) for value in values)
    return ", ".join(figure(value / size, digits) for value in values) + f" {name}"
