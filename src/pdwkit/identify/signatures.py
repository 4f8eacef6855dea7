"""What the library compares: an emitter's parameters, each with how well it is known."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pdwkit.emitters import Description, Emitter, PriPattern, RfPattern, Span
from pdwkit.readings import FrequencyKind

Parameter = Literal[
    "rf_mhz",
    "pw_us",
    "pri_us",
    "rf_low_mhz",
    "rf_high_mhz",
    "pri_low_us",
    "pri_high_us",
    "rf_period_pulses",
    "pri_period_pulses",
    "pa_db",
    "aoa_deg",
    "pulses",
]
SiteParameter = Literal["pa", "aoa"]
"""What tells where an emitter stands and not what it is, and so counts only when asked for."""

SITE_PARAMETERS: dict[SiteParameter, Parameter] = {"pa": "pa_db", "aoa": "aoa_deg"}
MAIN_PARAMETERS: tuple[Parameter, ...] = ("rf_mhz", "pw_us", "pri_us")
SWING_ENDS: dict[Parameter, Parameter] = {
    "rf_low_mhz": "rf_mhz",
    "rf_high_mhz": "rf_mhz",
    "pri_low_us": "pri_us",
    "pri_high_us": "pri_us",
}
"""The measured ends of a swing, and the main parameter as which each is corrected and shown."""

# Averaging removes a receiver's noise but not its bias, which grows with that noise.
_BIAS_PER_NOISE = 0.2
# The edge of a swing is known to this share of the swing, plus _EDGE_PULSES / pulses of it:
# a short look misses the extremes.
_EDGE_SHARE = 0.015
_EDGE_PULSES = 5.0
# With no pattern found, or a doubtful one with most pulses lost, the interval is only rough.
_ROUGH_SHARE = 0.5
_MOSTLY_LOST = 0.6
_CONFIDENT = 0.95
# The error of a frequency that comes with no pattern and no spread.
_ROUGH_RF_SHARE = 0.005
# Until a whole cycle of these is seen, they have no range and their mean is that of the part
# seen. An interval's is then known to this share, a quarter of a wide swing to either side.
_CYCLES = ("sine", "triangular", "ramp_up", "ramp_down")
_PART_CYCLE_SHARE = 0.05
# A pattern seen in fewer pulses than this is believed in proportion.
_PATTERN_PULSES = 32
# A lesser mode with fewer pulses may be a patch of stray pulses, and names nothing.
_MODE_PULSES = 32
# Levels this close are one interval to a library, which allows a clock more drift than that.
_ONE_INTERVAL = 2e-3


class Value(NamedTuple):
    """The range that a parameter covers, and the standard error of its ends."""

    low: float
    high: float
    error: float = 0.0

    @property
    def middle(self) -> float:
        """The centre of the range."""
        return (self.low + self.high) / 2


@dataclass(frozen=True, kw_only=True)
class Signature:
    """One mode's parameters. What is not known is absent."""

    values: dict[Parameter, Value]
    levels: dict[Parameter, tuple[float, ...]] = field(default_factory=dict)
    frequency_kind: FrequencyKind | None = None
    rf_pattern: RfPattern = "unknown"
    rf_confidence: float = 0.0
    pri_pattern: PriPattern = "unknown"
    pri_confidence: float = 0.0


def signatures_of(
    emitter: Emitter, frequency_kind: FrequencyKind | None, use: Collection[SiteParameter] = ()
) -> list[Signature]:
    """Return a signature for each of the emitter's modes, the main one first."""
    lesser = sorted(emitter.modes, key=lambda mode: -mode.pulses)[1:]
    modes: list[Description] = [emitter, *(m for m in lesser if m.pulses >= _MODE_PULSES)]
    main_pulses = max((mode.pulses for mode in emitter.modes), default=emitter.pulses)
    counts = [main_pulses, *(mode.pulses for mode in modes[1:])]
    return [
        _signature(mode, max(count, 1), frequency_kind, use)
        for mode, count in zip(modes, counts, strict=True)
    ]


def _signature(
    mode: Description, pulses: int, kind: FrequencyKind | None, use: Collection[SiteParameter]
) -> Signature:
    if (steps := mode.pri_levels_us) and max(steps) < (1 + _ONE_INTERVAL) * min(steps):
        mode = replace(mode, pri_pattern="stable")
    values = _frequency(mode, pulses) | _width(mode, pulses) | _interval(mode, pulses)
    for parameter in (SITE_PARAMETERS[name] for name in use):
        if (value := getattr(mode, parameter)) is not None:
            values[parameter] = Value(value, value)
    levels: dict[Parameter, tuple[float, ...] | None] = {
        "rf_mhz": mode.rf_levels_mhz if mode.rf_pattern == "hopping" else None,
        "pw_us": mode.pw_levels_us,
        "pri_us": mode.pri_levels_us if mode.pri_pattern in ("stagger", "dwell_switch") else None,
    }
    seen = min(1.0, pulses / _PATTERN_PULSES)
    return Signature(
        values=values,
        levels={name: found for name, found in levels.items() if found and name in values},
        frequency_kind=kind if "rf_mhz" in values else None,
        rf_pattern=mode.rf_pattern,
        rf_confidence=seen * (mode.rf_confidence or 0.0),
        pri_pattern=mode.pri_pattern,
        pri_confidence=0.0 if _rough(mode) else seen * (mode.pri_confidence or 0.0),
    )


def _frequency(mode: Description, pulses: int) -> dict[Parameter, Value]:
    if mode.rf_mhz is None:
        return {}
    low, high = _swing(mode.rf_range_mhz, mode.rf_levels_mhz, mode.rf_mhz)
    if mode.rf_pattern == "fixed":
        low = high = mode.rf_mhz
    error = _error(mode.rf_noise_mhz, pulses)
    values: dict[Parameter, Value] = {"rf_mhz": Value(low, high, error)}
    # Noise passes for a small swing, so the ends are known no better than one pulse is.
    edge = math.hypot(
        mode.rf_noise_mhz or 0.0, _edge_error(high - low, pulses, mode.rf_period_pulses)
    )
    if mode.rf_pattern == "unknown" or (mode.rf_pattern in _CYCLES and not mode.rf_range_mhz):
        # Too little was seen to tell noise from a swing, or to know where a swing ends.
        return {"rf_mhz": Value(low, high, edge or _ROUGH_RF_SHARE * abs(low))}
    values["rf_low_mhz"] = Value(low, low, edge)
    values["rf_high_mhz"] = Value(high, high, edge)
    if mode.rf_period_pulses and mode.rf_pattern != "hopping":
        values["rf_period_pulses"] = _period(mode.rf_period_pulses, pulses)
    return values


def _width(mode: Description, pulses: int) -> dict[Parameter, Value]:
    if mode.pw_us is None:
        return {}
    low, high = _swing(None, mode.pw_levels_us, mode.pw_us)
    return {"pw_us": Value(low, high, _error(mode.pw_noise_us, pulses))}


def _interval(mode: Description, pulses: int) -> dict[Parameter, Value]:
    pri = mode.pri_us
    if pri is None:
        return {}
    if _rough(mode):
        return {"pri_us": Value(pri, pri, _ROUGH_SHARE * pri)}
    if mode.pri_pattern in _CYCLES and not mode.pri_range_us:
        return {"pri_us": Value(pri, pri, _PART_CYCLE_SHARE * pri)}
    low, high = _swing(mode.pri_range_us, mode.pri_levels_us, pri)
    if mode.pri_pattern == "stable":
        low = high = pri
    noise = _error(mode.toa_noise_us, pulses)
    edge = math.hypot(noise, _edge_error(high - low, pulses, mode.pri_period_pulses))
    scatter = (high - low) / math.sqrt(12 * pulses)
    values: dict[Parameter, Value] = {
        "pri_us": Value(pri, pri, math.hypot(edge / 2, scatter)),
        "pri_low_us": Value(low, low, edge),
        "pri_high_us": Value(high, high, edge),
    }
    if mode.pri_period_pulses and mode.pri_pattern not in ("stagger", "dwell_switch"):
        values["pri_period_pulses"] = _period(mode.pri_period_pulses, pulses)
    return values


def _rough(mode: Description) -> bool:
    doubtful = (mode.lost_share or 0.0) > _MOSTLY_LOST and (mode.pri_confidence or 0.0) < _CONFIDENT
    return mode.pri_pattern == "unknown" or doubtful


def _swing(span: Span | None, levels: Sequence[float] | None, typical: float) -> Span:
    covered = levels or span or (typical,)
    return min(covered), max(covered)


def _error(noise: float | None, pulses: int) -> float:
    # A median is less precise than a mean, and the noise is itself estimated: hence 2, not 1.
    return (noise or 0.0) * math.sqrt(2 / pulses + _BIAS_PER_NOISE**2)


def _edge_error(swing: float, pulses: int, period: float | None) -> float:
    return swing * (_EDGE_SHARE + max(_EDGE_PULSES, (period or 0.0) / 8) / pulses)


def _period(period: float, pulses: int) -> Value:
    return Value(period, period, period * period / (4 * pulses))
