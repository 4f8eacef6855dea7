"""The pulse widths of runs of pulses: one, or a few levels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.recognize.levels import find_levels
from pdwkit.timing.robust import SD_PER_MAD, median, robust_sd
from pdwkit.timing.rows import Ordered, Rows, in_batches

_LEAST_PULSES = 3  # to show noise
# Widths differ if they are this far apart, both as a ratio and against their noise.
_GAP, _GAP_SDS = math.log(1.08), 6.0
_LEAST_SHARE = 0.03
# Quantiles 2 % apart. Three steps of them that span a third of a gap may lie between two widths.
_MARKS = np.linspace(_LEAST_SHARE / 2, 1 - _LEAST_SHARE / 2, 50)[:, None]


class Widths(NamedTuple):
    """The typical width, the noise of one pulse's, and the levels if there are several."""

    pw_us: float | None = None
    pw_noise_us: float | None = None
    pw_levels_us: tuple[float, ...] | None = None


def widths_of(runs: Sequence[FloatArray]) -> list[Widths]:
    """Measure the widths of each run, which may have some missing."""
    return in_batches(_measure, runs)


def _measure(runs: list[FloatArray]) -> list[Widths]:
    pw_us, found = np.concatenate(runs), [Widths()] * len(runs)
    rows, places, which = Rows([len(run) for run in runs]).select((pw_us > 0) & (pw_us < np.inf))
    pw_us = pw_us[places]
    widths = rows.ordered(pw_us)
    middle_us, usual_us = widths.median(), widths.quantile(0.5)
    noise_us = SD_PER_MAD * rows.ordered(np.abs(pw_us - rows.spread(middle_us))).median()
    for run, size, middle, noise in zip(which, rows.sizes, middle_us, noise_us, strict=True):
        found[run] = Widths(float(middle), float(noise) if size >= _LEAST_PULSES else None)

    # Between two widths few values lie, so most runs need no search.
    marks = widths.quantile(_MARKS)
    doubted = np.flatnonzero((marks[3:] > math.exp(_GAP / 3) * marks[:-3]).any(axis=0))
    if not len(doubted):
        return found
    widths, usual_us, which = widths.pick(doubted), usual_us[doubted], which[doubted]
    # A step of over a third of the width would be no receiver's resolution, but a second width.
    step = widths.grid_step(1e-6 * usual_us) / usual_us
    logs = Ordered(np.log(widths.table), widths.starts, widths.sizes)
    levels = find_levels(logs, np.maximum(0.002, 0.4 * step * (step < 0.34)))
    common = levels.sizes >= np.maximum(_LEAST_SHARE * widths.sizes, 2)[:, None]
    centres = np.sort(np.where(common, levels.centres, np.nan))
    # Noise that is the same in µs splits a narrow width's cloud into several levels.
    apart = np.diff(centres) > np.maximum(_GAP, _GAP_SDS * levels.noise)[:, None]
    for row in np.flatnonzero(apart.any(axis=1)).tolist():
        borders = (centres[row, 1:] + centres[row, :-1])[apart[row]] / 2
        groups = np.split(widths[row], logs[row].searchsorted(borders, side="right"))
        levels_us = [median(group) for group in groups]
        found[which[row]] = Widths(
            min(levels_us, key=lambda level_us: abs(level_us - usual_us[row])),
            robust_sd(np.concatenate(list(map(np.subtract, groups, levels_us, strict=True)))),
            tuple(levels_us),
        )
    return found
