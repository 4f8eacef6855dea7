"""A bearing over time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.deinterleave.auto.axes import middle, shortest_turn
from pdwkit.jit import kernel
from pdwkit.timing.robust import SD_PER_MAD

_SMOOTHING_PULSES = 16
# Following no faster than this, a stray cannot lead the course round the circle.
_MOST_STEP_DEG = 30.0


@dataclass(frozen=True)
class Course:
    """Unwrapped bearings, and the standard deviation of one measurement.

    The `slope` is in degrees a µs, shrunk to nothing where the trend could be chance.
    """

    times: FloatArray
    degrees: FloatArray
    noise: float
    slope: float
    _smoothed: FloatArray

    @classmethod
    def of(cls, times: FloatArray, bearings: FloatArray) -> Self:
        """Fit two or more measurements."""
        rows = np.empty((4, len(times)))
        slope, spread = _unwrap(times, bearings, rows)
        noise = SD_PER_MAD * middle(rows[1, 1:]) / 2**0.5
        slope *= max(0.0, 1 - 9 * noise**2 / (spread * slope**2 + 1e-300))
        return cls(times, rows[0], noise, slope, rows[2:])

    def near(self, times: FloatArray) -> FloatArray:
        """Return two rows: the median time and mean bearing of the measurements near each time."""
        return self._smoothed.take(self.times.searchsorted(times), axis=1, mode="clip")


@kernel
def _unwrap(times: FloatArray, bearings: FloatArray, rows: FloatArray) -> tuple[float, float]:
    """Fill in degrees, steps and the rows for `near`. Return the slope and the times' spread."""
    count = len(times)
    ages = squares = turns = products = 0.0
    rows[0, 0] = followed = bearings[0]
    for i in range(1, count):
        off = shortest_turn(bearings[i] - followed)
        rows[0, i] = followed + off
        rows[1, i], turned = abs(rows[0, i] - rows[0, i - 1]), rows[0, i] - bearings[0]
        followed += min(max(off, -_MOST_STEP_DEG), _MOST_STEP_DEG)
        age = times[i] - times[0]
        ages, squares = ages + age, squares + age * age
        turns, products = turns + turned, products + age * turned
    width = min(_SMOOTHING_PULSES, count)
    total = 0.0
    for i in range(width):
        total += rows[0, i]
    first = 0
    for i in range(count):
        if first < i - width // 2 <= count - width:
            total += rows[0, first + width] - rows[0, first]
            first += 1
        rows[2, i], rows[3, i] = times[first + width // 2], total / width
    spread = squares - ages * ages / count
    return ((products - ages * turns / count) / spread, spread) if spread > 0 else (0.0, 0.0)
