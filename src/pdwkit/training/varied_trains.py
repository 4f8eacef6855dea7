"""Labelled trains for the default model, through receivers from perfect to very poor."""

import numpy as np
from numpy.random import Generator

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.pulses import Pulses
from pdwkit.recognize.classifier import PRI_PATTERNS, RF_PATTERNS
from pdwkit.recognize.waves import WAVES
from pdwkit.simulate.draws import by_ratio, whole
from pdwkit.training.varied_shapes import (
    burst_intervals,
    draw_shape,
    strange_intervals,
    wave_in_time,
)

LabelledTrain = tuple[Pulses, str, str]

# A shape cannot be called strange on fewer pulses than this.
_LEAST_STRANGE_PULSES = 48
_IN_TIME_SHARE = 0.1
# A real oscillator wanders by up to this much, which a fine receiver sees. It is still fixed.
_WANDER_MHZ = 0.002
# The constant patterns are by far the commonest on the air, and strange shapes are many.
_OFTEN = {"fixed": 2.2, "stable": 1.8, "stagger": 1.6, "hopping": 1.8, "unknown": 1.3}


def varied_train(rng: Generator) -> LabelledTrain:
    """Draw a train with its frequency pattern and its PRI pattern. Intervals are about 1 ms."""
    lengths = ((5.0, 32.0), (16.0, 100.0), (100.0, 450.0), (450.0, 2000.0))
    sent = round(by_ratio(rng, lengths[rng.choice(4, p=[0.1, 0.33, 0.53, 0.04])]))
    intervals, toa_noise, pri_pattern = _intervals(rng, _pick(rng, PRI_PATTERNS, sent), sent)
    rf_mhz, rf_noise_mhz, rf_pattern = _frequencies(rng, _pick(rng, RF_PATTERNS, sent), intervals)

    if rng.random() < 0.2:  # noise in each interval, which adds up, in place of each arrival time
        limit = 0.003 if pri_pattern == "stable" else 1.0
        toa = np.cumsum(intervals + min(toa_noise * 1.4, limit) * rng.standard_normal(sent))
    else:
        toa = np.cumsum(intervals) + toa_noise * _noise(rng, sent)
    if pri_pattern == "stable" and rng.random() < 0.15:  # a clock that drifts, or a moving source
        toa *= 1 + by_ratio(rng, (1e-6, 2e-4)) * np.sin(np.arange(sent) / by_ratio(rng, (20, 500)))

    clean = rng.random() < 0.3
    heard = _heard(rng, sent, clean)
    extra = 0 if clean else rng.poisson(rng.choice([0, 0.05, 0.12, 0.2]) * rng.random() * sent)
    false_rf_mhz = (
        rng.choice(rf_mhz, extra),
        rng.uniform(rf_mhz.min(), rf_mhz.max(), extra),
        rng.uniform(-1, 1, extra) * (np.ptp(rf_mhz) + rf_noise_mhz) * by_ratio(rng, (1.0, 100.0)),
    )[rng.choice(3, p=[0.5, 0.3, 0.2])]
    # False pulses fall among the real ones, as the sorting that came before leaves them.
    near = rng.choice(np.flatnonzero(heard), extra)
    toa = np.concatenate([toa[heard], toa[near] - rng.random(extra) * intervals[near]])
    rf_mhz = np.concatenate([rf_mhz[heard], false_rf_mhz])
    rf_mhz += rf_noise_mhz * _noise(rng, len(rf_mhz))

    if rng.random() < 0.35:
        swing = np.inf if pri_pattern == "stable" else float(np.ptp(intervals))
        step = min(by_ratio(rng, (2e-5, 0.2)) * float(intervals.min()), swing / 6)
        toa -= toa % step if step else 0.0
    if rng.random() < 0.4 and rf_noise_mhz:
        rf_mhz -= rf_mhz % min(rf_noise_mhz * by_ratio(rng, (0.01, 4.0)), 5.0)
    if rng.random() < 0.05:
        rf_mhz[rng.random(len(rf_mhz)) < rng.uniform(0, 0.4)] = np.nan
    order = np.argsort(toa)
    toa_us = 1000 * toa[order]
    if rng.random() < 0.04 and (pri_pattern == "stable" or np.ptp(intervals) > 0.7):
        # Stored as float32 where its step is 256 µs, which is 20 to 45 % of an interval.
        toa_us = (2.0**31 + toa_us * rng.uniform(0.57, 1.3)).astype(np.float32).astype(np.float64)
    return Pulses.of(toa_us, rf_mhz=rf_mhz[order]), rf_pattern, pri_pattern


def _pick(rng: Generator, patterns: tuple[str, ...], sent: int) -> str:
    odds = np.array([_OFTEN.get(pattern, 1.0) for pattern in patterns])
    odds[patterns.index("unknown")] *= 1.0 if sent >= _LEAST_STRANGE_PULSES else 0.25
    return patterns[rng.choice(len(patterns), p=odds / odds.sum())]


def _intervals(rng: Generator, pattern: str, sent: int) -> tuple[FloatArray, float, str]:
    """Return intervals around 1, the noise of an arrival time, and the pattern that shows."""
    noise = by_ratio(rng, (1e-5, 0.008)) * (rng.random() < 0.92)
    if pattern == "unknown" and (sent < _LEAST_STRANGE_PULSES or rng.random() < 0.5):
        return strange_intervals(rng, sent), min(noise, 0.005), pattern
    if pattern == "stagger" and rng.random() < 0.25:
        intervals = burst_intervals(rng, sent)
        return intervals, noise * float(intervals.min()), pattern
    values, most_noise = draw_shape(rng, pattern, sent)
    # Levels drawn within a swing may lie closer together than it.
    least = 0.005 if pattern in ("stagger", "dwell_switch") else 0.02
    swings = ((least, 0.55), (0.1, 1.0), (0.5, 1.5))[rng.choice(3, p=[0.55, 0.37, 0.08])]
    swing = by_ratio(rng, swings)
    if pattern == "jitter" and rng.random() < 0.2:  # each pulse is moved from a steady beat
        values = np.diff(rng.random(sent + 1)) * min(1.0, 0.6 / swing)
    if pattern in WAVES and swing < 0.6 and rng.random() < _IN_TIME_SHARE:
        fine = wave_in_time(rng, pattern, np.arange(0, 1.5 * sent, 0.02))
        values = fine[np.searchsorted(np.cumsum(0.02 / (1 + swing * fine)), np.arange(sent))]
    intervals = 1 + swing * values
    if not noise and pattern in ("stagger", "dwell_switch") and swing > 0.2:
        intervals = np.round(intervals, rng.choice([1, 2]))  # as people type them
    if rng.random() < 0.05 and pattern not in ("stable", "jitter"):
        noise = by_ratio(rng, (0.003, 0.015))
    shown = pattern if np.ptp(intervals) else "stable"
    return np.maximum(intervals, 0.1), min(noise, swing * most_noise / 1.4), shown


def _frequencies(
    rng: Generator, pattern: str, intervals: FloatArray
) -> tuple[FloatArray, float, str]:
    """Return frequencies around 0, their noise, and the pattern that shows."""
    sent = len(intervals)
    if pattern == "unknown" and sent < _LEAST_STRANGE_PULSES:
        pattern = "fixed"
    values, most_noise = draw_shape(rng, pattern, sent)
    if pattern in WAVES and np.ptp(intervals) < 0.6 and rng.random() < _IN_TIME_SHARE:
        values = wave_in_time(rng, pattern, np.cumsum(intervals))
    noise_mhz = by_ratio(rng, ((0.03, 3.0), (1e-5, 25.0))[rng.random() < 0.3])
    if pattern == "fixed":
        drift = np.linspace(-1, 1, sent) * rng.normal(0, 0.7) * (rng.random() < 0.2)
        if noise_mhz < _WANDER_MHZ / 10 and rng.random() < 0.6:
            wander = draw_shape(rng, "unknown", sent)[0]
            return wander * by_ratio(rng, (noise_mhz, _WANDER_MHZ)), noise_mhz, pattern
        return noise_mhz * drift, noise_mhz * (rng.random() < 0.95), pattern
    least_mhz = min(max(noise_mhz / most_noise, 2 * _WANDER_MHZ), 500.0)
    if pattern == "agile" and rng.random() < 0.05:  # a bell, too wide to be any receiver's noise
        return rng.normal(0, by_ratio(rng, (40.0, 250.0)), sent), noise_mhz, pattern
    swings_mhz = (
        (max(least_mhz, 10.0), 1200.0),
        (least_mhz, min(2000 * least_mhz, 1200.0)),
        (least_mhz, min(10 * least_mhz, 1200.0)),
    )[rng.choice(3, p=[0.65, 0.25, 0.1])]
    swing_mhz = by_ratio(rng, swings_mhz)
    noise_mhz = min(noise_mhz, swing_mhz * most_noise) * (rng.random() < 0.95)
    return swing_mhz * values, noise_mhz, pattern if np.ptp(values) else "fixed"


def _noise(rng: Generator, count: int) -> FloatArray:
    """Draw errors: normal, or with heavy tails, or growing as the signal fades."""
    kind = rng.random()
    if kind < 0.1:
        return rng.standard_t(whole(rng, (3, 8)), count) * 0.8
    fading = 2 ** np.sin(np.arange(count) / by_ratio(rng, (3.0, 100.0))) * 0.7
    return rng.standard_normal(count) * (fading if kind < 0.2 else 1.0)


def _heard(rng: Generator, sent: int, clean: bool) -> BoolArray:
    """Draw which pulses arrive: some are lost one by one, some when the beam points away."""
    lost = 0.0 if clean else rng.uniform(0, 0.4) if rng.random() < 0.93 else rng.uniform(0.4, 0.9)
    heard = rng.random(sent) >= lost
    if rng.random() < 0.2 and sent > 30:
        turn = by_ratio(rng, (25.0, sent))
        place = (np.arange(sent) / turn + rng.random()) % 1
        heard &= place + rng.normal(0, 0.03, sent) * rng.random() < rng.uniform(0.3, 0.9)
    heard[rng.integers(sent)] = True
    return heard
