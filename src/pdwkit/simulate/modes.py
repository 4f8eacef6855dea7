"""From the ranges of a mode to its true parameters."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.simulate.draws import by_ratio, evenly, one_of, whole
from pdwkit.simulate.patterns import CONSTANT, RANDOM, STEPPED, Pattern, uniform_at
from pdwkit.simulate.scene import Count, ModeSpec, Value, span

US_PER_S = 1e6
# Drawn widths keep a transmitter on for at most this share of the time, as real ones are.
_MAX_DUTY = 0.2
# Gaps between drawn levels differ by at most this factor, so that no two levels coincide.
_GAP_RATIO = 3.0
# The widest of several drawn pulse widths, over the narrowest.
_PW_RATIO = (2.0, 6.0)
# Most ramps restart after a whole number of pulses; other periods are as often whole as not.
_WHOLE_RAMP_SHARE = 0.75
# Large enough that the random patterns of two emitters do not overlap, and exact in a float.
_KEYS = 2**40


@dataclass(frozen=True, kw_only=True)
class TrueMode:
    """A mode as transmitted. It ends after `lasts_us` or `lasts_pulses`, whichever is first."""

    pri: Pattern
    rf: Pattern
    pw: Pattern
    burst_pulses: int | None = None
    burst_pause_us: tuple[float, float] = (0.0, 0.0)
    lasts_us: float = math.inf
    lasts_pulses: float = math.inf

    def intervals_us(self, index: IntArray) -> FloatArray:
        """Return the time from each of these pulses to the next."""
        intervals = self.pri.at(index)
        if self.burst_pulses is not None:
            last = (index + 1) % self.burst_pulses == 0
            low, high = self.burst_pause_us
            intervals[last] += low + (high - low) * uniform_at(index[last] + self.pw.key)
        return intervals

    @property
    def mean_interval_us(self) -> float:
        """The mean time between pulses, pauses included."""
        return self.pri.mean + sum(self.burst_pause_us) / 2 / (self.burst_pulses or math.inf)


def draw_mode(
    rng: Generator, spec: ModeSpec, rf_mhz: float | None = None, turn: int | None = None
) -> TrueMode:
    """Draw a mode around `rf_mhz`, if given. With `turn`, listed patterns are taken in turn."""
    rf_shapes = _listed(spec.rf_pattern, "hopping" if spec.rf_levels_mhz else "fixed")
    pri_shapes = _listed(spec.pri_pattern, "stagger" if spec.pri_levels_us else "stable")
    if turn is None:
        rf_shape, pri_shape = one_of(rng, rf_shapes), one_of(rng, pri_shapes)
    else:  # walks the diagonals of the table of pairs, so that no pair comes twice too early
        diagonal = turn // math.lcm(len(rf_shapes), len(pri_shapes))
        rf_shape = rf_shapes[turn % len(rf_shapes)]
        pri_shape = pri_shapes[(turn + diagonal) % len(pri_shapes)]

    pri_us = by_ratio(rng, spec.pri_us)
    pri_swing_us = pri_us * by_ratio(rng, spec.pri_swing)
    if pri_shape in STEPPED:
        levels = spec.pri_levels_us or _levels(rng, pri_us, pri_swing_us, spec.pri_level_count)
        dwell = 1 if pri_shape == "stagger" else spec.pri_dwell_pulses
        pri = stepped(rng, pri_shape, levels, dwell)
    else:
        pri = smooth(rng, pri_shape, pri_us, pri_swing_us, spec.pri_period_pulses)

    centre = evenly(rng, spec.rf_mhz) if rf_mhz is None else rf_mhz
    rf_swing_mhz = by_ratio(rng, spec.rf_swing_mhz)
    if rf_shape in STEPPED:
        levels = spec.rf_levels_mhz or _levels(rng, centre, rf_swing_mhz, spec.rf_level_count)
        drawn = not spec.rf_order and not spec.rf_levels_mhz
        shuffled = rng.random() >= 0.5 if drawn else spec.rf_order == "random"
        rf = stepped(rng, rf_shape, levels, spec.rf_dwell_pulses, shuffled)
    else:
        rf = smooth(rng, rf_shape, centre, rf_swing_mhz, spec.rf_period_pulses)

    pause_s = span(spec.burst_pause_s)
    return TrueMode(
        pri=pri,
        rf=rf,
        pw=_widths(rng, spec, pri.mean),
        burst_pulses=None if spec.burst_pulses is None else whole(rng, spec.burst_pulses),
        burst_pause_us=(pause_s[0] * US_PER_S, pause_s[1] * US_PER_S),
        lasts_us=by_ratio(rng, spec.mode_s) * US_PER_S,
    )


def smooth(
    rng: Generator, shape: str, mean: float, swing: float = 0.0, period_pulses: Value = 0.0
) -> Pattern:
    """Draw a pattern that has no levels."""
    key = int(rng.integers(_KEYS))
    if shape in CONSTANT:
        return Pattern(shape=shape, mean=mean, key=key)
    if shape in RANDOM:
        return Pattern(shape=shape, mean=mean, swing=swing, key=key)
    period = float(by_ratio(rng, period_pulses))
    low, high = span(period_pulses)
    rounds = rng.random() < (_WHOLE_RAMP_SHARE if shape.startswith("ramp") else 0.5)
    if rounds and low <= round(period) <= high:
        period = float(round(period))
    return Pattern(shape=shape, mean=mean, swing=swing, period_pulses=period, key=key)


def stepped(
    rng: Generator, shape: str, levels: tuple[float, ...], dwell: Count, shuffled: bool = False
) -> Pattern:
    """Draw how long each level is held: one length for all, or for some PRI dwells one each."""
    if shape == "dwell_switch" and rng.random() < 0.5:
        dwells = tuple(whole(rng, dwell) for _ in levels)
    else:
        dwells = (whole(rng, dwell),) * len(levels)
    return Pattern(
        shape=shape,
        mean=sum(level * n for level, n in zip(levels, dwells, strict=True)) / sum(dwells),
        swing=max(levels) - min(levels),
        levels=tuple(map(float, levels)),
        dwells=dwells,
        shuffled=shuffled,
        key=int(rng.integers(_KEYS)),
    )


def _listed(patterns: str | tuple[str, ...] | None, default: str) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else patterns or (default,)


def _levels(rng: Generator, centre: float, swing: float, count: Count) -> tuple[float, ...]:
    """Draw levels in firing order: on a grid, as channel plans often are, or unevenly spaced."""
    number = whole(rng, count)
    gaps = rng.uniform(1, _GAP_RATIO, number)
    # A grid of six or more could fall in the order of a ramp, and would then be one.
    order = rng.permutation(number)
    steps = np.abs(np.diff(order, append=order[0]))
    if rng.random() < 0.3 and np.count_nonzero(steps > 2) > 1:
        gaps[:] = 1
    places = np.cumsum(gaps) - gaps[0]
    return tuple((centre + swing * (places[order] / places[-1] - 0.5)).tolist())


def _widths(rng: Generator, spec: ModeSpec, pri_us: float) -> Pattern:
    levels = spec.pw_levels_us
    if not levels:
        low, high = span(spec.pw_us)
        widest = by_ratio(rng, (low, max(low, min(high, _MAX_DUTY * pri_us))))
        ratios = np.geomspace(1, by_ratio(rng, _PW_RATIO), whole(rng, spec.pw_level_count))
        levels = tuple((widest / rng.permutation(ratios)).tolist())
    if len(levels) == 1:
        return smooth(rng, "fixed", levels[0])
    return stepped(rng, "hopping", levels, spec.pw_dwell_pulses)
