"""Intervals and frequencies for training: each pattern as several generators might make it, and
shapes that are none of the patterns."""

import numpy as np
from numpy.random import Generator

from pdwkit.arrays import FloatArray
from pdwkit.simulate.draws import by_ratio, whole
from pdwkit.simulate.modes import smooth

_PERIOD_PULSES = (6.0, 200.0)
_TICKS = 100_000


def draw_shape(rng: Generator, pattern: str, count: int) -> tuple[FloatArray, float]:
    """Return `count` values of a pattern with a swing of about 1 around 0.

    Also returns the most noise, in the same unit, under which it still is that pattern.
    """
    if pattern in ("fixed", "stable"):
        return np.zeros(count), np.inf
    if pattern in ("agile", "jitter"):
        if pattern == "jitter" and rng.random() < 0.25:
            return np.clip(rng.normal(0, 0.2, count), -0.6, 0.6), 0.03
        return rng.random(count) - 0.5, 0.12
    if pattern in ("stagger", "dwell_switch", "hopping"):
        return _stepped(rng, pattern, count)
    if pattern == "unknown":
        values = _strange(rng, count + 16)[:count]
        return (values - values.mean()) / (np.ptp(values) or 1.0), 0.015
    values = _wave(rng, pattern, count)
    if pattern.startswith("ramp") and rng.random() < 0.08:  # even steps in the rate, or in ratio
        values += rng.uniform(-0.3, 0.3) * values**2
    return values, 0.2


def wave_in_time(rng: Generator, shape: str, times: FloatArray) -> FloatArray:
    """Draw a wave that follows the clock and not the count of pulses. Times are in intervals."""
    period = by_ratio(rng, _PERIOD_PULSES) * _TICKS
    ticks = np.rint(times * _TICKS).astype(np.int64)
    return smooth(rng, shape, 0.0, 1.0, period).at(ticks)


def _wave(rng: Generator, shape: str, count: int) -> FloatArray:
    periods = _PERIOD_PULSES if rng.random() < 0.7 else (6.0, 64.0)
    return smooth(rng, shape, 0.0, 1.0, periods).at(np.arange(count))


def _levels(rng: Generator, number: int) -> FloatArray:
    """Draw levels on a grid, on some of a grid's places, unevenly spaced, or anywhere."""
    places = (
        np.arange(number, dtype=np.float64),
        rng.choice(3 * number, number, replace=False).astype(np.float64),
        np.cumsum(rng.uniform(1, 3, number)),
        rng.random(number),
        rng.random(number),
    )[rng.integers(5)]
    return np.asarray((rng.permutation(places) - places.min()) / np.ptp(places) - 0.5)


def _stepped(rng: Generator, pattern: str, count: int) -> tuple[FloatArray, float]:
    number = whole(rng, (2, 16 if rng.random() < 0.6 else 6))
    levels = _levels(rng, number)
    gap = float(np.median(np.diff(np.sort(levels))))
    held = pattern == "dwell_switch" or (pattern == "hopping" and rng.random() < 0.6)
    # Six or more levels in order might be a ramp, unless they are held.
    if rng.random() < 0.15 and (held or number < 6):
        levels = np.sort(levels)[:: rng.choice([-1, 1])]
    elif pattern == "stagger" and number > 3 and rng.random() < 0.15:
        levels[rng.integers(number)] = levels[rng.integers(number)]
    turns = np.arange(count + 1) + rng.integers(number)
    if pattern != "stagger" and rng.random() < (0.5 if pattern == "hopping" else 0.25):
        no_repeats = np.cumsum(rng.integers(1, number, count + 1))
        turns = no_repeats if rng.random() < 0.5 else rng.integers(number, size=count + 1)
    turns %= number
    if not held:
        return levels[turns[:count]], gap / (4 if pattern == "stagger" else 6)
    longest = round(by_ratio(rng, (2.0, 80.0)))
    least = max(longest // whole(rng, (2, 16)), 2)
    holds = (
        np.full(count + 1, longest),
        np.rint(least * (longest / least) ** rng.random(number)).astype(np.int64)[turns],
        rng.integers(least, longest + 1, count + 1),
    )[rng.integers(3)]
    return np.repeat(levels[turns], holds)[rng.integers(holds[0]) :][:count], gap / 6


def _strange(rng: Generator, count: int) -> FloatArray:
    """Draw a shape that has no name."""
    index = np.arange(count)
    period = by_ratio(rng, (10.0, 120.0))
    phase = (index / period + rng.random()) % 1
    sign = rng.choice([-1.0, 1.0])
    match rng.integers(9):
        case 0:  # a bent ramp
            return np.asarray(
                sign * (phase if rng.random() < 0.5 else 1 - phase) ** rng.uniform(2, 5)
            )
        case 1:  # a lopsided triangle
            top = rng.uniform(0.18, 0.32)
            return np.asarray(sign * np.minimum(phase / top, (1 - phase) / (1 - top)))
        case 2:  # two waves at once
            shapes = rng.choice(["sine", "sine", "triangular", "ramp_up", "ramp_down"], 2)
            return _wave(rng, shapes[0], count) + rng.uniform(0.4, 1) * _wave(rng, shapes[1], count)
        case 3:  # a random walk
            return np.cumsum(rng.standard_normal(count))
        case 4:  # a slow random wander
            window = np.hanning(whole(rng, (6, 60)))
            return np.convolve(rng.standard_normal(count + len(window) - 1), window, "valid")
        case 5:  # arches, or narrow peaks
            arch = np.sin(np.pi * phase)
            return np.asarray(sign * (arch if rng.random() < 0.5 else arch**8))
        case 6:  # a sinusoid that speeds up, or dies away
            grown = index / count
            if rng.random() < 0.5:
                return np.asarray(np.sin(2 * np.pi * index / period * (1 + grown)))
            return np.asarray(np.sin(2 * np.pi * phase) * 0.15**grown)
        case 7:  # a wave with its tops cut off
            return np.asarray(np.clip(np.sin(2 * np.pi * phase), -0.6, 0.6))
    # one drift, far longer than any ramp
    return np.asarray(sign * (index / count + 0.1) ** rng.uniform(0.3, 3))


def strange_intervals(rng: Generator, count: int) -> FloatArray:
    """Draw intervals around 1 that follow no pattern of the vocabulary, nor any smooth curve."""
    match rng.integers(6):
        case 0:  # pulses at random times
            return rng.exponential(1.0, count) + float(rng.choice([0.001, 0.1]))
        case 1:  # a cycle of too many levels
            return 1 + by_ratio(rng, (0.05, 0.6)) * np.resize(
                _levels(rng, whole(rng, (18, 22))), count
            )
        case 2:  # levels in no order
            levels = 1 + by_ratio(rng, (0.05, 1.2)) * _levels(rng, whole(rng, (2, 8)))
            return rng.choice(levels, count)
        case 3:  # two trains that were not told apart
            both = (
                np.arange(count + 1.0),
                (np.arange(count) + rng.random()) * rng.uniform(1.05, 1.7),
            )
            return np.asarray(np.diff(np.sort(np.concatenate(both)))[:count].clip(1e-3))
    # Packets whose intervals carry bits, the same packet again or a new one.
    size = whole(rng, (18, 70))
    long = rng.choice([2.0, rng.uniform(1.3, 3.0), rng.uniform(1.3, 3.0)])
    bits = rng.random(size if rng.random() < 0.5 else count) < rng.uniform(0.3, 0.7)
    intervals = np.resize(np.where(bits, long, 1.0), count)
    intervals[::size] = by_ratio(rng, (2.0, 8.0))
    intervals[size - 1 :: size] = by_ratio(rng, (1.0, 40.0))
    return intervals


def burst_intervals(rng: Generator, count: int) -> FloatArray:
    """Draw a stagger whose levels are far apart: a burst and its pause, or any lengths."""
    number = whole(rng, (2, 16 if rng.random() < 0.5 else 6))
    if rng.random() < 0.3:
        levels = by_ratio(rng, (2.0, 30.0)) ** _levels(rng, number)
    else:
        levels = 1 + rng.choice([0.0, by_ratio(rng, (0.02, 0.5))]) * _levels(rng, number)
        levels[rng.integers(number)] = by_ratio(rng, (2.0, 2000.0))
    return np.resize(levels, count)
