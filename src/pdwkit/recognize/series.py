"""Measured values against the number of the pulse as it was sent, for a batch of trains."""

from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.timing.alignment import FALSE, Alignments
from pdwkit.timing.rows import Ordered, Rows

# Fewer values than this show no shape.
_LEAST_VALUES = 4
_FINEST_RF_MHZ = 1e-5
# A frequency grid coarser than this is a channel plan, not the receiver's resolution.
_COARSEST_RF_STEP_MHZ = 5.0
# The standard deviation of a rounding error, in steps.
_SD_PER_STEP = 0.29


@dataclass(frozen=True)
class Series:
    """Rows of intervals and rows of frequencies, with holes where pulses were lost."""

    rows: Rows

    # For each row: its train in the alignments, and the step that it was rounded to. No value is
    # taken as exact to better than `floor`. The bulk, the mean and `sd` leave out strays.
    train: IntArray
    is_rf: BoolArray
    step: FloatArray
    floor: FloatArray
    ordered: Ordered
    bulk: Ordered
    mean: FloatArray
    sd: FloatArray

    # For each value, in time order. Differences of `index` are exact within a `piece`, near enough
    # within a `stretch`, and mean nothing between stretches. A value `follows` if the one before
    # it is that of the very last pulse sent.
    values: FloatArray
    scaled: FloatArray
    toa_us: FloatArray
    index: IntArray
    stretch: IntArray
    piece: IntArray
    follows: BoolArray

    @property
    def scaled_floor(self) -> FloatArray:
        """The floor in standard deviations, which with the mean as zero is the scaled unit."""
        return self.floor / self.sd

    def scale(self, ordered: Ordered) -> Ordered:
        """Return sorted values in the scaled unit."""
        table = (ordered.table - self.mean[:, None]) / self.sd[:, None]
        return Ordered(table, ordered.starts, ordered.sizes)


def series_of(aligned: Alignments, step_us: FloatArray, rf_mhz: FloatArray) -> Series:
    """Return the intervals between pulses sent one after the other, and the real frequencies."""
    trains, counts = aligned.rows, aligned.counts
    usable = np.concatenate([counts == 1, (counts != FALSE) & np.isfinite(rf_mhz)])
    rows, places, which = Rows(np.tile(trains.sizes, 2)).select(usable, _LEAST_VALUES)
    values = np.concatenate([aligned.links_us(), rf_mhz])[places]
    is_rf, train = which >= len(trains), which % len(trains)
    ordered = rows.ordered(values)
    step_mhz = ordered.grid_step(np.full(len(rows), _FINEST_RF_MHZ))
    step = np.where(is_rf, step_mhz * (step_mhz <= _COARSEST_RF_STEP_MHZ), step_us[train])
    floor = np.maximum(_FINEST_RF_MHZ, _SD_PER_STEP * step)
    floor = np.where(is_rf, floor, aligned.floor_us[train])
    mean, sd = (bulk := ordered.trimmed()).mean_and_sd()
    sd = np.maximum(sd, floor)

    pulse, broken = places - rows.spread(is_rf * len(counts)), counts == 0
    index = trains.running_sum(np.maximum(counts, 0) + 2 * broken)[pulse]
    piece = trains.running_sum(broken | aligned.doubtful)
    return Series(
        *(rows, train, is_rf, step, floor, ordered, bulk, mean, sd),
        values=values,
        scaled=(values - rows.spread(mean)) / rows.spread(sd),
        toa_us=aligned.toa_us[pulse],
        index=index,
        stretch=trains.running_sum(broken)[pulse],
        # An interval belongs with the pulse that it starts from.
        piece=np.concatenate([piece - aligned.doubtful, piece])[places],
        follows=rows.steps(index) == 1,
    )
