"""The records of a result, as `emitters.json` holds them. What cannot be known is `None`."""

from dataclasses import dataclass
from typing import Literal

from pdwkit.identities import Identity

RfPattern = Literal[
    "fixed", "agile", "hopping", "ramp_up", "ramp_down", "sine", "triangular", "unknown"
]
PriPattern = Literal[
    "stable",
    "jitter",
    "stagger",
    "dwell_switch",
    "ramp_up",
    "ramp_down",
    "sine",
    "triangular",
    "unknown",
]
Span = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Description:
    """What was measured of a set of pulses. Times are µs from the capture's origin."""

    pulses: int
    first_toa_us: float
    last_toa_us: float

    # Typical values, and the standard deviation of one pulse's measurement around its pattern.
    rf_mhz: float | None = None
    pw_us: float | None = None
    pa_db: float | None = None
    aoa_deg: float | None = None
    rf_noise_mhz: float | None = None
    pw_noise_us: float | None = None
    toa_noise_us: float | None = None

    rf_pattern: RfPattern = "unknown"
    rf_confidence: float | None = None
    rf_levels_mhz: tuple[float, ...] | None = None
    rf_range_mhz: Span | None = None
    rf_period_pulses: float | None = None

    pri_pattern: PriPattern = "unknown"
    pri_confidence: float | None = None
    pri_us: float | None = None
    pri_levels_us: tuple[float, ...] | None = None
    pri_dwell_pulses: tuple[float, ...] | None = None
    pri_range_us: Span | None = None
    pri_period_pulses: float | None = None
    frame_us: float | None = None

    pw_levels_us: tuple[float, ...] | None = None
    lost_share: float | None = None
    scan_period_us: float | None = None


@dataclass(frozen=True, kw_only=True)
class Mode(Description):
    """One way in which an emitter transmitted, and when."""

    spans_us: tuple[Span, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Emitter(Description):
    """One emitter. Count and times cover all its pulses; the rest describes its main mode."""

    id: int
    group: int | float | str | None = None
    sensor: int | float | str | None = None
    modes: tuple[Mode, ...] = ()
    identity: Identity | None = None
