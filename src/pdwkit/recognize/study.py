"""Trains taken apart: their real pulses, their intervals and frequencies, and shapes that fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.pulses import RF, Pulses
from pdwkit.recognize.levels import Levels, find_levels
from pdwkit.recognize.repeats import find_repeats
from pdwkit.recognize.series import series_of
from pdwkit.recognize.waves import Waves
from pdwkit.timing.clock import align, clock_of, distinct_times
from pdwkit.timing.rows import Rows

# Enough to name most patterns, and to hold more than a period of the slowest wave.
FIRST_LOOK_PULSES = 320


class Study:
    """All that is worked out about a batch of trains. Waves are fitted when asked for.

    `trains` says which of them are `aligned`: those with three times or more. The `levels`,
    `repeats` and `waves` have a row for each row of the `series`, and are in its scaled unit.
    """

    def __init__(self, rows: Rows, toa_us: FloatArray, rf_mhz: FloatArray) -> None:
        """Take trains in time order. Of equal times, the first counts."""
        self.size = len(rows)
        distinct, places, self.trains = distinct_times(rows, toa_us)
        toa_us = toa_us[places]
        step_us, floor_us = clock_of(distinct, toa_us)
        self.aligned = align(distinct, toa_us, floor_us)
        self.series = series = series_of(self.aligned, step_us, rf_mhz[places])
        self.levels = find_levels(series.scale(series.ordered), series.scaled_floor)
        self.repeats = find_repeats(series)
        self.waves = Waves(series, self.repeats.period_pulses)

    @classmethod
    def of(cls, trains: Sequence[Pulses]) -> Self:
        """Study trains of one or more pulses."""
        pulses = Pulses.join(trains)
        return cls(Rows([len(train) for train in trains]), pulses.toa_us, pulses.features[:, RF])

    def fits(self) -> list[list[Fits | None]]:
        """Return each train's intervals, and each one's frequencies. None means too few."""
        found: list[list[Fits | None]] = [[None] * self.size, [None] * self.size]
        trains = self.trains[self.series.train].tolist()
        for row, is_rf in enumerate(self.series.is_rf.tolist()):
            found[is_rf][trains[row]] = Fits.of(self, row)
        return found


@dataclass(slots=True)
class Fits:
    """One row of a study's `Series`. `adjacent` is `follows` without its first."""

    study: Study
    row: int
    step: float
    floor: float
    mean: float
    sd: float
    bulk: FloatArray
    values: FloatArray
    scaled: FloatArray
    toa_us: FloatArray
    index: IntArray
    stretch: IntArray
    piece: IntArray
    adjacent: BoolArray

    @classmethod
    def of(cls, study: Study, row: int) -> Fits:
        """Return a view of a row."""
        s = study.series
        own = s.rows[row]
        return cls(
            *(study, row, s.step.item(row), s.floor.item(row), s.mean.item(row), s.sd.item(row)),
            *(s.bulk[row], s.values[own], s.scaled[own], s.toa_us[own]),
            *(s.index[own], s.stretch[own], s.piece[own], s.follows[own][1:]),
        )

    @property
    def levels(self) -> Levels:
        """The row as a few levels, in its scaled unit."""
        return self.study.levels[self.row]
