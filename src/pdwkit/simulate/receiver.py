"""What a receiver makes of the pulses that reach it. Arrays have rows of time and `FEATURES`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.emitters import Span
from pdwkit.pulses import FULL_CIRCLE_DEG
from pdwkit.simulate.draws import by_ratio
from pdwkit.simulate.modes import US_PER_S
from pdwkit.simulate.population import TrueEmitter
from pdwkit.simulate.scene import Receiver, Scene

TOA, RF, PW, PA, AOA = range(5)
# The digits that a receiver reports for each feature.
_DECIMALS = {RF: 4, PW: 4, PA: 2, AOA: 2}
_NARROWEST_US = 1e-3
# False pulses reach beyond the emitters' values, or beside a lone emitter they would be its twins.
_FALSE_MARGIN_MHZ = (-2.0, 2.0)
_FALSE_MARGIN_WIDTHS = (0.7, 1.4)
# Where false pulses fall when the scene has no emitter to set the ranges.
_EMPTY_SCENE = ((1000.0, 12_000.0), (0.3, 30.0), (-75.0, -30.0))


@dataclass(frozen=True, kw_only=True)
class Noise:
    """The true standard deviations of a receiver's measurements."""

    toa_us: float
    rf_mhz: float
    pw_us: float
    pw_share: float
    pa_db: float
    aoa_deg: float
    weak_factor: float


def draw_noise(rng: Generator, receiver: Receiver) -> Noise:
    """Draw a receiver's noise from its ranges."""
    return Noise(
        toa_us=by_ratio(rng, receiver.toa_noise_us),
        rf_mhz=by_ratio(rng, receiver.rf_noise_mhz),
        pw_us=by_ratio(rng, receiver.pw_noise_us),
        pw_share=by_ratio(rng, receiver.pw_noise_share),
        pa_db=by_ratio(rng, receiver.pa_noise_db),
        aoa_deg=by_ratio(rng, receiver.aoa_noise_deg),
        weak_factor=by_ratio(rng, receiver.weak_noise_factor),
    )


def measure(rng: Generator, values: FloatArray, receiver: Receiver, noise: Noise) -> None:
    """Add measurement noise in place."""
    errors = rng.standard_normal(values.shape, dtype=np.float32)
    if noise.weak_factor > 1:
        above_db = np.maximum(values[PA] - receiver.sensitivity_db, 0)
        errors *= 1 + (noise.weak_factor - 1) * 10 ** (-above_db / 20)
    pw_noise_us = noise.pw_us + noise.pw_share * values[PW]
    for row, size in enumerate(
        (noise.toa_us, noise.rf_mhz, pw_noise_us, noise.pa_db, noise.aoa_deg)
    ):
        values[row] += errors[row] * size
    np.maximum(values[PW], _NARROWEST_US, out=values[PW])


def heard(values: FloatArray, receiver: Receiver) -> BoolArray:
    """Mark the pulses that are strong enough, and in the band that is being listened to."""
    audible: BoolArray = values[PA] >= receiver.sensitivity_db
    if receiver.sweep_mhz:
        step = (values[TOA] // (receiver.sweep_dwell_s * US_PER_S)).astype(np.int64)
        low, high = np.array(receiver.sweep_mhz)[step % len(receiver.sweep_mhz)].T
        audible &= (low <= values[RF]) & (values[RF] < high)
    return audible


def report(rng: Generator, values: FloatArray, receiver: Receiver) -> None:
    """Round in place as the receiver's log does, and blank what it failed to measure."""
    if receiver.time_step_us:
        values[TOA] = values[TOA] // receiver.time_step_us * receiver.time_step_us
    values[TOA] = values[TOA].round(4)
    values[AOA] %= FULL_CIRCLE_DEG
    for row, decimals in _DECIMALS.items():
        values[row] = values[row].round(decimals)
        if receiver.missing:
            values[row, rng.random(values.shape[1]) < receiver.missing] = np.nan
    values[AOA, values[AOA] == FULL_CIRCLE_DEG] = 0


def false_ranges(emitters: Sequence[TrueEmitter], receiver: Receiver) -> FloatArray:
    """Return the lowest and highest frequency, width and level of false pulses."""
    modes = [mode for emitter in emitters for mode in emitter.modes]
    if not modes:
        return np.array(_EMPTY_SCENE)
    ends = [
        [end for p in patterns for end in p.levels or (p.mean - p.swing / 2, p.mean + p.swing / 2)]
        for patterns in ([mode.rf for mode in modes], [mode.pw for mode in modes])
    ]
    ends.append([receiver.sensitivity_db, max(emitter.pa_db for emitter in emitters)])
    ranges = np.array([(min(values), max(values)) for values in ends], np.float64)
    ranges[0] += _FALSE_MARGIN_MHZ
    ranges[1] *= _FALSE_MARGIN_WIDTHS
    return ranges


def false_pulses(
    rng: Generator, scene: Scene, ranges: FloatArray, real: FloatArray, span_us: Span
) -> FloatArray:
    """Draw the false pulses of a stretch of time in which `real` were received."""
    seconds = (span_us[1] - span_us[0]) / US_PER_S
    count = rng.poisson(scene.false * real.shape[1] + scene.false_per_s * seconds)
    if scene.false_like_emitters and real.shape[1]:
        values = real[:, rng.integers(real.shape[1], size=count)]
    else:
        values = np.empty((5, count))
        rf_mhz, pw_us, pa_db = ranges
        values[RF] = rng.uniform(rf_mhz[0], rf_mhz[1], count)
        values[PW] = pw_us[0] * (pw_us[1] / pw_us[0]) ** rng.random(count)
        values[PA] = rng.uniform(pa_db[0], pa_db[1], count)
        values[AOA] = rng.uniform(0, FULL_CIRCLE_DEG, count)
    values[TOA] = rng.uniform(*span_us, count)
    return values
