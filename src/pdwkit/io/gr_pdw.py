"""The HDF5 log of GNU Radio's gr-pdw, whose count of whole seconds cannot be trusted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.errors import PdwkitError
from pdwkit.io.messages import counted
from pdwkit.io.named_arrays import side_by_side
from pdwkit.io.table import Table

_SECONDS, _SAMPLES = "toa_course", "toa_fine"
_FIELDS = {"toa": "toa_ns", "rf": "freq_start", "pw": "pulse_width_samps", "pa": "pulse_power"}
# A step of the sample count up to this many usual ones is the same train going on. A real silence
# seldom lasts so nearly a whole number of seconds.
_UNBROKEN_STEPS = 8
_LONGEST_UNBROKEN_S = 0.1


def is_log(datasets: Mapping[str, Any]) -> bool:
    """Return whether these are gr-pdw's datasets."""
    return _SECONDS in datasets and _SAMPLES in datasets


def read(datasets: Mapping[str, Any], rate_hz: float | None, name: str) -> Table:
    """Read the log, and add the column `toa_ns`: Unix time, repaired."""
    if not rate_hz:
        raise PdwkitError(f"{name}: does not state its sample rate. Add it, as in --rate 10M.")
    rate_hz = float(rate_hz)
    shape = datasets[_SAMPLES].shape
    frame = side_by_side({k: each for k, each in datasets.items() if each.shape == shape}, name)
    stated, samples = (datasets[key][:].ravel().astype(np.float64) for key in (_SECONDS, _SAMPLES))
    seconds = _repaired(stated, samples / rate_hz)
    nanoseconds = seconds.astype(np.int64) * 10**9 + np.rint(samples * (1e9 / rate_hz)).astype(int)
    repeated = _repeated(nanoseconds)
    notes = []
    if jumps := np.count_nonzero(np.diff(seconds - stated)):
        notes.append(f"{_SECONDS} makes {counted(int(jumps), 'false jump')}, now taken out.")
    if repeated.any():
        notes.append(f"{counted(int(repeated.sum()), 'row')} logged a pulse for the second time.")
    times = pl.DataFrame({_FIELDS["toa"]: pl.Series(nanoseconds).set(pl.Series(repeated), None)})
    return Table(
        name=name,
        frame=pl.concat([frame.lazy(), times.lazy()], how="horizontal"),
        fields=_FIELDS,
        units={"freq_start": "Hz", "pulse_width_samps": f"samples@{rate_hz}", "pulse_power": "dB"},
        frequency_kind="offset",
        notes=tuple(notes),
    )


def _repaired(seconds: FloatArray, fractions: FloatArray) -> FloatArray:
    """Count seconds by the wraps of the fraction, and believe the log only across a silence."""
    if len(seconds) < 2:
        return seconds
    stated, steps = np.diff(seconds), np.diff(fractions)
    usual_s = abs(float(np.median(stated + steps)))
    if usual_s > _LONGEST_UNBROKEN_S:
        return seconds
    wraps = -np.rint(steps)
    unbroken = np.abs(steps + wraps) <= min(_UNBROKEN_STEPS * usual_s, _LONGEST_UNBROKEN_S)
    elapsed = np.where(unbroken, wraps, np.maximum(stated, steps < 0))
    return np.cumsum(np.concatenate([seconds[:1], elapsed]))


def _repeated(times: Any) -> BoolArray:
    repeated = np.ones(len(times), dtype=np.bool_)
    repeated[np.unique(times, return_index=True)[1]] = False
    return repeated
