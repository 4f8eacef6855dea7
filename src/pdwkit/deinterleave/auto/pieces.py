"""A set of pulses that may be an emitter, or part of one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import middle, turn
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, PA

# A feature describes a piece if at least this share of its pulses have it.
KNOWN_SHARE = 0.5
BURST_PULSES = 128
_FLAT_DB = 2.0
_METRONOME_SPREAD = 0.005
_MAD_TO_SIGMA = 1.4826
_SMOOTHING_PULSES = 16
_SPAN_SAMPLE = 1024


@dataclass(frozen=True)
class Course:
    """A bearing over time, unwrapped."""

    times: FloatArray
    degrees: FloatArray

    @cached_property
    def noise(self) -> float:
        """The standard deviation of one measurement."""
        return _MAD_TO_SIGMA * middle(np.abs(np.diff(self.degrees))) / 2**0.5

    @cached_property
    def slope(self) -> float:
        """Degrees a µs, shrunk to nothing where the trend could be chance."""
        ages = self.times - self.times.mean()
        spread = float((ages * ages).sum())
        if spread <= 0:
            return 0.0
        slope = float((ages * (self.degrees - self.degrees[0])).sum()) / spread
        return slope * max(0.0, 1 - 9 * self.noise**2 / (spread * slope**2 + 1e-300))

    def near(self, times: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the median time and the mean bearing of the measurements nearest to each time."""
        width = min(_SMOOTHING_PULSES, len(self.times))
        first = np.searchsorted(self.times, times) - width // 2
        first = np.minimum(np.maximum(first, 0), len(self.times) - width)
        return self.times[first + width // 2], (
            self._sums[first + width] - self._sums[first]
        ) / width

    @cached_property
    def _sums(self) -> FloatArray:
        return np.concatenate([[0.0], self.degrees.cumsum()])


@dataclass(frozen=True)
class Piece:
    """Pulses in time order, with their `axes.coordinates`."""

    times: FloatArray
    points: FloatArray

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: IntArray | slice) -> "Piece":
        if isinstance(index, slice):
            return Piece(self.times[index], self.points[:, index])
        return Piece(self.times[index], self.points.take(index, axis=1))

    def known(self, axis: int) -> tuple[FloatArray, FloatArray] | None:
        """Return the times and values of a feature, if it describes this piece."""
        values = self.points[axis]
        missing = np.isnan(values)
        if not (count := np.count_nonzero(missing)):
            return self.times, values
        if len(values) - count < max(2, KNOWN_SHARE * len(values)):
            return None
        return self.times[~missing], values[~missing]

    @cached_property
    def intervals(self) -> FloatArray:
        """The intervals, from the shortest to the longest."""
        return np.sort(np.diff(self.times))

    @property
    def interval(self) -> float:
        """The median interval."""
        return float(self.intervals[len(self.intervals) // 2])

    @property
    def is_metronome(self) -> bool:
        """Whether it keeps one interval, but for lost pulses."""
        count = len(self.intervals)
        spread = self.intervals[int(0.55 * count)] - self.intervals[count // 8]
        return bool(spread < _METRONOME_SPREAD * self.interval)

    @property
    def is_all_around(self) -> bool:
        """Whether many pulses come from far more bearings than a few emitters could cover."""
        if len(self) < _SPAN_SAMPLE:
            return False
        return bool(self.spans[AOA, 2] - self.spans[AOA, 0] > FULL_CIRCLE_DEG / 2)

    @property
    def is_burst(self) -> bool:
        """Whether it is short, and not known to be one pass of a beam at a bearing."""
        if len(self) > BURST_PULSES:
            return False
        return bool(self.course is None or self.spans[PA, 2] - self.spans[PA, 0] < _FLAT_DB)

    @cached_property
    def course(self) -> Course | None:
        """The bearing, if there is one."""
        if (known := self.known(AOA)) is None:
            return None
        times, degrees = known
        steps = turn(np.diff(degrees, prepend=degrees[0]))
        return Course(times, degrees[0] + steps.cumsum())

    @cached_property
    def roughness_db(self) -> float | None:
        """The median change of amplitude from one pulse to the next."""
        known = self.known(PA)
        return None if known is None else middle(np.abs(np.diff(known[1])))

    @cached_property
    def spans(self) -> FloatArray:
        """For each axis, the 10th, 50th and 90th percentile; NaN where it is not known."""
        spans = np.full((len(self.points), 3), np.nan)
        for axis in range(len(self.points)):
            if (known := self.known(axis)) is not None:
                values = known[1][:: len(known[1]) // _SPAN_SAMPLE + 1]
                if axis == AOA:
                    values = values[0] + turn(values - values[0])
                tenth = len(values) // 10
                spans[axis] = np.sort(values)[[tenth, len(values) // 2, -1 - tenth]]
        return spans
