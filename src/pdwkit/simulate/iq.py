"""IQ samples of known pulses in noise."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray

Samples = NDArray[np.complex64]


@dataclass(frozen=True)
class Burst:
    """A pulse. Times are in samples, at half amplitude; frequencies in cycles a sample."""

    start: float
    width: float
    snr_db: float
    frequency: float = 0.0
    sweep: float = 0.0
    rise: float = 1.0

    def waveform(self, times: FloatArray, phase: float) -> NDArray[np.complex128]:
        """Return the pulse at `times`, on the scale where noise has power 1."""
        offset = times - self.start - self.width / 2
        envelope = np.clip((self.width / 2 - abs(offset)) / self.rise + 0.5, 0, 1)
        cycles = phase + offset * (self.frequency + self.sweep * offset / (2 * self.width))
        return np.asarray(10 ** (self.snr_db / 20) * envelope * np.exp(2j * np.pi * cycles))


def render(
    bursts: Iterable[Burst], samples: int, rng: np.random.Generator, noise: float = 1.0
) -> Samples:
    """Return the bursts, each at a random phase, in white noise of the amplitude `noise`."""
    values = rng.standard_normal(2 * samples, np.float32) * np.float32(noise / np.sqrt(2))
    signal = values.view(np.complex64)
    for burst in bursts:
        first = max(int(burst.start - burst.rise), 0)
        last = min(int(burst.start + burst.width + burst.rise) + 1, samples)
        signal[first:last] += burst.waveform(np.arange(first, last, dtype=float), rng.random())
    return signal


def digitise(signal: Samples, dtype: str, full_scale: float) -> bytes:
    """Return the signal as a converter gives it, as values of a NumPy integer or float type."""
    values, kind = signal.view(np.float32) / np.float32(full_scale), np.dtype(dtype)
    if kind.kind == "f":
        return values.astype(kind).tobytes()
    limits = np.iinfo(kind)
    counts = values * ((limits.max - limits.min + 1) / 2) + (
        limits.max / 2 if not limits.min else 0
    )
    return np.rint(counts).clip(limits.min, limits.max).astype(kind).tobytes()
