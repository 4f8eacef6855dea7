"""What a scene is made of. A pair of numbers is a range, from which each seed draws afresh."""

# `_number` returns a `dataclasses.field`, which ruff cannot see.
# ruff: noqa: RUF009

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from pdwkit.errors import UsageError

Value = float | tuple[float, float]
Count = int | tuple[int, int]

RfShape = Literal["fixed", "agile", "hopping", "ramp_up", "ramp_down", "sine", "triangular"]
PriShape = Literal[
    "stable", "jitter", "stagger", "dwell_switch", "ramp_up", "ramp_down", "sine", "triangular"
]
Feature = Literal["rf_mhz", "pw_us", "pa_db", "aoa_deg"]
RF_PATTERNS: tuple[RfShape, ...] = get_args(RfShape)
PRI_PATTERNS: tuple[PriShape, ...] = get_args(PriShape)

# Beyond these, a typing slip is likelier than a wish, and the run would not end or fit in memory.
MAX_EMITTERS = 10_000
_LARGEST = 1e12
_SHORTEST_US = 1e-3
_SHORTEST_S = 1e-6


def _number(default: object, low: float = -_LARGEST, high: float = _LARGEST) -> Any:
    """Declare a number or a range, and the limits within which it must lie."""
    return field(default=default, metadata={"limits": (low, high), "range": True})


def _levels(low: float = -_LARGEST) -> Any:
    return field(default=(), metadata={"limits": (low, _LARGEST), "range": False})


def span(value: Value) -> tuple[float, float]:
    """Return the ends of a range; a single number is both."""
    return (value, value) if isinstance(value, int | float) else (value[0], value[1])


@dataclass(frozen=True, kw_only=True)
class _Checked:
    def __post_init__(self) -> None:
        for spec in fields(self):
            value = getattr(self, spec.name)
            if not spec.metadata or value is None:
                continue
            low, high = spec.metadata["limits"]
            numbers = span(value) if spec.metadata["range"] else value
            for number in numbers:
                if not low <= number <= high:
                    raise UsageError(f"{spec.name} is {number}; use {low:g} to {high:g}")
            if spec.metadata["range"] and numbers[0] > numbers[1]:
                raise UsageError(f"{spec.name} is {list(numbers)}; put the lower end first")


@dataclass(frozen=True, kw_only=True)
class ModeSpec(_Checked):
    """One way of transmitting. Of several patterns, one is drawn. A swing is peak to peak."""

    pri_pattern: PriShape | tuple[PriShape, ...] | None = None
    pri_us: Value = _number((150.0, 3000.0), _SHORTEST_US)
    pri_swing: Value = _number((0.02, 0.5), 0, 1)
    pri_period_pulses: Value = _number((6.0, 200.0), 2)
    pri_levels_us: tuple[float, ...] = _levels(_SHORTEST_US)
    pri_level_count: Count = _number((2, 16), 2, 1000)
    pri_dwell_pulses: Count = _number((2, 32), 2)

    rf_pattern: RfShape | tuple[RfShape, ...] | None = None
    rf_mhz: Value = _number((1000.0, 12_000.0))
    rf_swing_mhz: Value = _number((20.0, 200.0), 0)
    rf_period_pulses: Value = _number((6.0, 200.0), 2)
    rf_levels_mhz: tuple[float, ...] = _levels()
    rf_level_count: Count = _number((2, 16), 2, 1000)
    rf_dwell_pulses: Count = _number((1, 16), 1)
    rf_order: Literal["cycle", "random"] | None = None

    pw_us: Value = _number((0.3, 30.0), _SHORTEST_US)
    pw_levels_us: tuple[float, ...] = _levels(_SHORTEST_US)
    pw_level_count: Count = _number(1, 1, 1000)
    pw_dwell_pulses: Count = _number((1, 32), 1)

    burst_pulses: Count | None = _number(None, 1)
    burst_pause_s: Value = _number((0.05, 0.5), 0)
    mode_s: Value = _number((0.3, 1.0), _SHORTEST_S)

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, pattern, levels, needed in (
            ("pri_levels_us", self.pri_pattern, self.pri_levels_us, ("stagger", "dwell_switch")),
            ("rf_levels_mhz", self.rf_pattern, self.rf_levels_mhz, ("hopping",)),
        ):
            if pattern is not None and not pattern:
                raise UsageError("a list of patterns is empty; name one or more")
            if len(set(levels)) == 1:
                raise UsageError(f"{key} has one level; give two or more that differ")
            if levels and pattern not in (None, *needed):
                raise UsageError(f"{key} is for {' or '.join(needed)}, not for {pattern}")


@dataclass(frozen=True, kw_only=True)
class EmitterSpec(ModeSpec):
    """One emitter, or `count` of them drawn from the same ranges.

    With `modes`, it takes them in turn, each for its `mode_s`. With `lifetime_s`, each emitter
    leaves after that time and a newly drawn one takes its place.
    """

    name: str | None = None
    count: int = _number(1, 0, MAX_EMITTERS)
    modes: tuple[ModeSpec, ...] = ()
    dfs_signal: str | None = None

    # How the emitters of one spec relate to each other.
    bands: Count | None = _number(None, 1, MAX_EMITTERS)
    band_width_mhz: Value = _number((100.0, 200.0), 0)
    layout: Literal["random", "apart", "alike"] = "random"
    sector_deg: Value | None = _number(None, 0, 360)

    pa_db: Value = _number((-60.0, -30.0))
    aoa_deg: Value = _number((0.0, 360.0), -360, 720)
    aoa_deg_per_s: Value = _number(0.0)
    scan_period_s: Value | None = _number(None, _SHORTEST_S)
    scanning_share: float = _number(1.0, 0, 1)
    beam_deg: Value = _number((20.0, 110.0), 0.01, 360)
    beam_shape: Literal["gaussian", "sinc"] | None = None
    sidelobe_db: Value = _number((-45.0, -20.0), high=0)

    start_s: Value = _number(0.0)
    stop_s: Value | None = _number(None, 0)
    lifetime_s: Value | None = _number(None, 1e-3)
    pulses: Count | None = _number(None, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop_s is not None and span(self.stop_s)[1] <= span(self.start_s)[0]:
            raise UsageError("stop_s is not after start_s; swap them")


@dataclass(frozen=True, kw_only=True)
class Receiver(_Checked):
    """What is measured, and how well. Noise is a standard deviation."""

    columns: tuple[Feature, ...] = get_args(Feature)
    toa_noise_us: Value = _number(0.03, 0)
    rf_noise_mhz: Value = _number(0.4, 0)
    pw_noise_us: Value = _number(0.02, 0)
    pw_noise_share: Value = _number(0.005, 0, 1)
    pa_noise_db: Value = _number(0.4, 0)
    aoa_noise_deg: Value = _number(1.5, 0)
    weak_noise_factor: Value = _number(1.0, 1)
    sensitivity_db: float = _number(-75.0)
    time_step_us: float = _number(0.0, 0)
    missing: float = _number(0.0, 0, 1)
    sweep_mhz: tuple[tuple[float, float], ...] = ()
    sweep_dwell_s: float = _number(0.05, _SHORTEST_S)

    def __post_init__(self) -> None:
        super().__post_init__()
        for low, high in self.sweep_mhz:
            if not -math.inf < low < high < math.inf:
                raise UsageError(f"sweep_mhz has [{low:g}, {high:g}]; put the lower end first")


@dataclass(frozen=True, kw_only=True)
class Scene(_Checked):
    """Emitters, a receiver, and the pulses that get lost or made up between them.

    `lost` is a share of the pulses sent; `false` is false pulses for each real one received.
    """

    emitters: tuple[EmitterSpec, ...] = ()
    receiver: Receiver = field(default_factory=Receiver)
    duration_s: float = _number(2.0, _SHORTEST_S)
    lost: float = _number(0.0, 0, 1)
    false: float = _number(0.0, 0, 20)
    false_per_s: float = _number(0.0, 0, 1e9)
    false_like_emitters: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        count = sum(spec.count for spec in self.emitters)
        if count > MAX_EMITTERS:
            raise UsageError(f"there are {count:,} emitters; use at most {MAX_EMITTERS:,}")
