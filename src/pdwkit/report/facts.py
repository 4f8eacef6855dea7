"""What the page says in words: how the file was read, and each emitter's figures."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from pdwkit.emitters import Description, Emitter, Mode
from pdwkit.io.messages import counted
from pdwkit.readings import Reading
from pdwkit.report import words
from pdwkit.report.words import duration, durations, figure, frequencies, frequency, percent

_FIELDS = {
    "toa": "Arrival time",
    "rf": "Frequency",
    "pw": "Width",
    "pa": "Amplitude",
    "aoa": "Bearing",
}
# An origin between these, the years 2000 and 2100, is taken for a Unix time.
_DATES_NS = (946_684_800 * 10**9, 4_102_444_800 * 10**9)
_LISTED_SPANS = 6
# A probability that was rounded to 1 is still not a certainty.
_NEVER_CERTAIN = 0.9999


def tiles(emitters: Sequence[Emitter], reading: Reading) -> list[tuple[str, str]]:
    """Return the figures for the top of the page, each with its caption."""
    unassigned, usable = words.unassigned_pulses(emitters, reading)
    figures = [(f"{len(emitters):,}", "emitter" if len(emitters) == 1 else "emitters")]
    verdicts = Counter[str](emitter.identity.status for emitter in emitters if emitter.identity)
    if verdicts:
        captions = {"known": "known", "ambiguous": "ambiguous", "unknown": "new to the library"}
        figures += [(f"{verdicts[status]:,}", text) for status, text in captions.items()]
    share = f" ({percent(unassigned / usable)})" if unassigned else ""
    return [*figures, (f"{usable:,}", "pulses"), (f"{unassigned:,}", f"unassigned{share}")]


def how_read(reading: Reading) -> list[str]:
    """Return the sentences that say how the input was understood."""
    lines = [f"{counted(reading.rows, 'row')} read, {reading.rows_left_out:,} left out."]
    lines += [
        f"{_FIELDS.get(use.field, use.field)} from “{use.column}” in {_unit(use.unit)}."
        for use in reading.columns
    ]
    if reading.frequency_kind == "offset":
        lines.append("Frequencies are offsets from the receiver's centre.")
    if _DATES_NS[0] < reading.time_origin_ns < _DATES_NS[1]:
        origin = datetime.fromtimestamp(reading.time_origin_ns // 10**9, UTC)
        fraction = f".{reading.time_origin_ns % 10**9:09d}".rstrip("0").rstrip(".")
        lines.append(f"Times count from {origin:%Y-%m-%d %H:%M:%S}{fraction} UTC.")
    elif reading.time_origin_ns:
        lines.append(f"Times count from {duration(reading.time_origin_ns / 1000, 12)}.")
    return lines


def measurements(d: Description) -> list[tuple[str, str]]:
    """Return all that was measured of an emitter's or a mode's patterns, with captions."""
    spans_us = (isinstance(d, Mode) and d.spans_us) or ((d.first_toa_us, d.last_toa_us),)
    rows: list[tuple[str, Any, Callable[[Any], str]]] = [
        ("Heard", spans_us, _spans),
        ("Pulses", d.pulses, "{:,}".format),
        ("PRI pattern", d.pri_pattern, lambda name: _pattern(name, d.pri_confidence)),
        ("Mean interval", d.pri_us, lambda value: duration(value, 6)),
        ("Interval levels", d.pri_levels_us, durations),
        ("Held for", d.pri_dwell_pulses, lambda n: f"{', '.join(figure(x, 3) for x in n)} pulses"),
        ("Frame", d.frame_us, lambda value: duration(value, 6)),
        ("Interval range", d.pri_range_us, lambda ends: " to ".join(map(duration, ends))),
        ("Interval period", d.pri_period_pulses, lambda value: f"{figure(value)} pulses"),
        (
            "RF pattern",
            None if d.rf_mhz is None else d.rf_pattern,
            lambda name: _pattern(name, d.rf_confidence),
        ),
        ("Channels", d.rf_levels_mhz, frequencies),
        ("Frequency range", d.rf_range_mhz, lambda ends: " to ".join(map(frequency, ends))),
        ("Frequency period", d.rf_period_pulses, lambda value: f"{figure(value)} pulses"),
        ("Widths", d.pw_levels_us, durations),
        ("Scan period", d.scan_period_us, duration),
        ("Lost pulses", d.lost_share, percent),
        ("Time noise", d.toa_noise_us, lambda value: duration(value, 2)),
        ("Frequency noise", d.rf_noise_mhz, lambda value: frequency(value, 2)),
        ("Width noise", d.pw_noise_us, lambda value: duration(value, 2)),
    ]
    return [(caption, show(value)) for caption, value, show in rows if value not in (None, ())]


def _unit(unit: str) -> str:
    return {"us": "µs", "deg": "degrees", "db": "dB"}.get(unit.lower(), unit)


def _pattern(name: str, confidence: float | None) -> str:
    if name == "unknown" or confidence is None:
        return name
    return f"{name}, {percent(min(confidence, _NEVER_CERTAIN))} sure"


def _spans(spans_us: Sequence[tuple[float, float]]) -> str:
    text = ", ".join(f"{words.moment(a)} to {words.moment(b)}" for a, b in spans_us[:_LISTED_SPANS])
    more = len(spans_us) - _LISTED_SPANS
    return text + (f" and {more:,} more" if more > 0 else "")
