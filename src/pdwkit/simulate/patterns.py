"""A value that changes from pulse to pulse, as a pure function of the pulse's number."""

from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray, IntArray

CONSTANT = ("fixed", "stable")
RANDOM = ("agile", "jitter")
STEPPED = ("hopping", "stagger", "dwell_switch")


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """A named shape with its true parameters. `swing` is peak to peak, in the unit of `mean`.

    A stepped shape holds each of `levels` for its `dwells` pulses; if `shuffled`, it picks a
    level at random each time. `key` fixes the random choices and the phase.

    >>> Pattern(shape="stagger", mean=2.0, levels=(1.0, 3.0), dwells=(1, 1)).at(np.arange(3))
    array([1., 3., 1.])
    """

    shape: str
    mean: float
    swing: float = 0.0
    period_pulses: float | None = None
    levels: tuple[float, ...] = ()
    dwells: tuple[int, ...] = ()
    shuffled: bool = False
    key: int = 0

    def at(self, index: IntArray) -> FloatArray:
        """Return the value at each pulse number."""
        if self.shape in CONSTANT:
            return np.full(len(index), self.mean)
        index = index + self.key
        if self.shape in STEPPED:
            if self.shuffled:
                level = (uniform_at(index // self.dwells[0]) * len(self.levels)).astype(np.int64)
            else:
                ends = np.cumsum(self.dwells)
                level = np.searchsorted(ends, index % ends[-1], side="right")
            return np.array(self.levels)[level]
        return self.mean + self.swing * (self._height(index) - 0.5)

    def _height(self, index: IntArray) -> FloatArray:
        """Return the place within the swing, from 0 to 1."""
        if self.period_pulses is None:
            return uniform_at(index)
        phase = index % self.period_pulses / self.period_pulses
        if self.shape in ("ramp_up", "ramp_down"):
            if self.period_pulses.is_integer():  # then its last step reaches the top
                phase *= self.period_pulses / (self.period_pulses - 1)
            return phase if self.shape == "ramp_up" else 1 - phase
        if self.shape == "sine":
            return 0.5 + 0.5 * np.sin(2 * np.pi * phase)
        return np.asarray(np.abs(2 * phase - 1))


def uniform_at(index: IntArray) -> FloatArray:
    """Return a random number in [0, 1) that depends on the index alone (SplitMix64)."""
    bits = index.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53)
