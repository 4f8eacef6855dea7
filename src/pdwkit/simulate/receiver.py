"""What a receiver makes of the pulses that reach it. Arrays have rows of time and `FEATURES`."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.pulses import FULL_CIRCLE_DEG
from pdwkit.simulate.draws import by_ratio
from pdwkit.simulate.modes import US_PER_S
from pdwkit.simulate.scene import Receiver, Scene, span

TOA, RF, PW, PA, AOA = range(5)
# The digits that a receiver reports for each feature.
_DECIMALS = {RF: 4, PW: 4, PA: 2, AOA: 2}
_NARROWEST_US = 1e-3
# Where false pulses fall when the scene has no emitter to set the ranges.
_EMPTY_SCENE = ((1000.0, 12_000.0), (0.3, 30.0), (-60.0, -30.0))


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


def false_pulses(
    rng: Generator, scene: Scene, real: FloatArray, start_us: float, end_us: float
) -> FloatArray:
    """Draw the false pulses of a stretch of time in which `real` were received."""
    count = rng.poisson(
        scene.false * real.shape[1] + scene.false_per_s * (end_us - start_us) / US_PER_S
    )
    if scene.false_like_emitters and real.shape[1]:
        values = real[:, rng.integers(real.shape[1], size=count)]
    else:
        ranges = np.array(
            [(span(s.rf_mhz), span(s.pw_us), span(s.pa_db)) for s in scene.emitters]
            or [_EMPTY_SCENE]
        )
        low, high = ranges[:, :, 0].min(axis=0), ranges[:, :, 1].max(axis=0)
        if real.shape[1]:
            low, high = real[RF:AOA].min(axis=1), real[RF:AOA].max(axis=1)
        values = rng.random((5, count))
        values[RF] = low[0] + (high[0] - low[0]) * values[RF]
        values[PW] = low[1] * (high[1] / low[1]) ** values[PW]
        values[PA] = scene.receiver.sensitivity_db * (1 - values[PA]) + high[2] * values[PA]
        values[AOA] *= FULL_CIRCLE_DEG
    values[TOA] = rng.uniform(start_us, end_us, count)
    return values
