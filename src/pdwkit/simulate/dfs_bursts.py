"""Bursts of the public radar test signals, drawn from the table in `dfs_signals.csv`."""

import functools
import math

import numpy as np
from numpy.random import Generator

from pdwkit.dfs_signals import Signal, read_signals
from pdwkit.errors import UsageError
from pdwkit.simulate.draws import evenly, one_of
from pdwkit.simulate.modes import US_PER_S, TrueMode, smooth, stepped

# What the table's columns cannot say. FCC 1 has as many pulses as fill a fixed time, and FCC 5 is
# a string of short bursts, each with its own width and interval.
_FCC_1_BURST_US = 19e6 / 360
_FCC_5_BURSTS = (8, 20)
_FCC_5_US = 12e6


@functools.cache
def find_signals(prefix: str) -> list[Signal]:
    """Return the signals whose names start with `prefix`, or all for "any"."""
    signals = read_signals()
    found = [s for s in signals if prefix == "any" or s["name"].startswith(prefix)]
    if not found:
        names = ", ".join(signal["name"] for signal in signals)
        raise UsageError(f'dfs_signal is {prefix!r}; use "any", or the start of one of: {names}')
    return found


def draw_signal(
    rng: Generator, prefix: str, turn: int, rf_mhz: float
) -> tuple[str, tuple[TrueMode, ...]]:
    """Return the name and the bursts of the next signal in turn."""
    signals = find_signals(prefix)
    signal = signals[turn % len(signals)]
    bursts = _between(rng, *_FCC_5_BURSTS) if signal["name"] == "FCC 5" else 1
    modes = tuple(_burst(rng, signal, rf_mhz, _FCC_5_US / bursts) for _ in range(bursts))
    return signal["name"], modes


def _burst(rng: Generator, signal: Signal, rf_mhz: float, slot_us: float) -> TrueMode:
    low, high = _range(signal, "pulses_{}")
    if signal["pri_pattern"] == "stagger":
        fewest, most = _range(signal, "pri_levels_{}")
        rates_hz = _rates_hz(rng, signal, _between(rng, fewest, most))
        pri = stepped(rng, "stagger", tuple(US_PER_S / rate for rate in rates_hz), 1)
        pulses = round(low / fewest) * len(rates_hz)
    else:
        if signal["pri_min_us"]:
            pri_us = evenly(rng, _range(signal, "pri_{}_us"))
        else:
            pri_us = US_PER_S / evenly(rng, _range(signal, "prf_{}_hz"))
        pri = smooth(rng, "stable", pri_us)
        pulses = _between(rng, low, high)
        if signal["name"] == "FCC 1":
            pulses = math.ceil(_FCC_1_BURST_US / pri_us)
    return TrueMode(
        pri=pri,
        rf=smooth(rng, "fixed", rf_mhz),
        pw=smooth(rng, "fixed", evenly(rng, _range(signal, "pw_{}_us"))),
        burst_pulses=pulses if signal["name"] == "FCC 5" else None,
        burst_pause_us=(0.5 * slot_us, 1.5 * slot_us),
        lasts_pulses=pulses,
    )


def _rates_hz(rng: Generator, signal: Signal, count: int) -> list[float]:
    """Draw rates in the signal's range, every two of them as far apart as it allows."""
    least, most = _range(signal, "prf_apart_{}_hz")
    while True:
        rates = rng.uniform(*_range(signal, "prf_{}_hz"), (256, count))
        fits = (np.diff(np.sort(rates)).min(axis=1) >= least) & (np.ptp(rates, axis=1) <= most)
        if fits.any():
            return [float(rate) for rate in one_of(rng, list(rates[fits]))]


def _range(signal: Signal, column: str) -> tuple[float, float]:
    return float(signal[column.format("min")]), float(signal[column.format("max")])


def _between(rng: Generator, low: float, high: float) -> int:
    return int(rng.integers(int(low), int(high), endpoint=True))
