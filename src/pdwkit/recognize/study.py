"""A train taken apart: its real pulses, their intervals and frequencies, and shapes that fit."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pdwkit.pulses import RF, Pulses
from pdwkit.recognize.levels import Levels, find_levels
from pdwkit.recognize.repeats import Repeats, find_repeats
from pdwkit.recognize.series import Series, interval_series, value_series
from pdwkit.recognize.waves import Wave, fit_wave
from pdwkit.timing.alignment import Alignment
from pdwkit.timing.clock import align, floor_us, time_step_us
from pdwkit.timing.robust import step_of

# Enough to name most patterns, and to hold more than a period of the slowest wave.
FIRST_LOOK_PULSES = 320
# Fewer values than this show no shape.
_LEAST_VALUES = 4
_FINEST_RF_MHZ = 1e-5
# A frequency grid coarser than this is a channel plan, not the receiver's resolution.
_COARSEST_RF_STEP_MHZ = 5.0
# The standard deviation of a rounding error, in steps.
_SD_PER_STEP = 0.29


@dataclass(frozen=True)
class Fits:
    """A series, the step that it was rounded to, and shapes, each fitted when first asked for.

    The shapes are in the series' scaled unit.
    """

    series: Series
    step: float
    _waves: dict[str, Wave] = field(default_factory=dict)

    @cached_property
    def levels(self) -> Levels:
        """The series as a few levels."""
        return find_levels(self.series.scaled, self.series.floor / self.series.sd)

    @cached_property
    def repeats(self) -> Repeats:
        """The series as a cycle."""
        return find_repeats(self.series)

    def wave(self, shape: str) -> Wave:
        """Return the series as one of `WAVES`."""
        if shape not in self._waves:
            self._waves[shape] = fit_wave(self.series, shape, self.repeats.period_pulses)
        return self._waves[shape]


@dataclass(frozen=True)
class Study:
    """All that is worked out about a train. A part is None if it has too few values."""

    pulses: Pulses
    alignment: Alignment | None = None
    pri: Fits | None = None
    rf: Fits | None = None


def study(train: Pulses) -> Study:
    """Find the lost and false pulses of a train in time order. Of equal times, the first counts."""
    rising = train.toa_us[1:] > train.toa_us[:-1]
    distinct = train if rising.all() else train[np.append(True, rising)]
    if len(distinct) < 3:
        return Study(train)
    step_us = time_step_us(distinct.toa_us)
    least_us = floor_us(distinct.toa_us, step_us)
    alignment = align(distinct.toa_us, least_us)
    intervals = interval_series(alignment, least_us)
    pri = Fits(intervals, step_us) if len(intervals) >= _LEAST_VALUES else None

    rf_mhz = distinct.features[:, RF]
    real_mhz = rf_mhz[alignment.kept]
    real_mhz = real_mhz[np.isfinite(real_mhz)]
    if len(real_mhz) < _LEAST_VALUES:
        return Study(train, alignment, pri)
    step_mhz = step_of(real_mhz, _FINEST_RF_MHZ)
    step_mhz *= step_mhz <= _COARSEST_RF_STEP_MHZ
    frequencies = value_series(alignment, rf_mhz, max(_FINEST_RF_MHZ, _SD_PER_STEP * step_mhz))
    return Study(train, alignment, pri, Fits(frequencies, step_mhz))
