"""A described pattern laid over pulses, for plots."""

from collections.abc import Sequence

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Description
from pdwkit.pulses import Pulses
from pdwkit.recognize.shapes import measure_shape
from pdwkit.recognize.study import Fits, Study
from pdwkit.timing.echoes import direct_pulses
from pdwkit.timing.rows import in_batches

_NO_SHAPE = {"jitter", "agile", "unknown"}


def fitted(runs: Sequence[Pulses], descriptions: Sequence[Description]) -> list[FloatArray]:
    """Return two rows for each run: its intervals and its frequencies, as the patterns have them.

    An interval is that before the pulse. Both are NaN at a false pulse, at an echo, and for a
    random or unknown pattern; the interval is also NaN after a lost pulse.
    A run is in time order.
    """
    found = [np.full((2, len(run)), np.nan) for run in runs]
    patterns = [(each.pri_pattern, each.rf_pattern) for each in descriptions]
    shaped = [n for n, run in enumerate(runs) if len(run) and not set(patterns[n]) <= _NO_SHAPE]
    trains = [_without_echoes(runs[n]) for n in shaped]
    for n, both in zip(shaped, in_batches(_fits, trains), strict=True):
        for fits, pattern, values in zip(both, patterns[n], found[n], strict=True):
            if fits and (shown := measure_shape(fits, pattern).fitted) is not None:
                values[runs[n].toa_us.searchsorted(fits.toa_us)] = shown
    return found


def _without_echoes(run: Pulses) -> Pulses:
    direct = direct_pulses(run.toa_us, run.features)
    return run if direct is None else run[direct]


def _fits(runs: Sequence[Pulses]) -> list[tuple[Fits | None, ...]]:
    return list(zip(*Study.of(runs).fits(), strict=True))
