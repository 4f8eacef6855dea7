"""The HDF5 layout of the Turing Synthetic Radar Dataset."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io.named_arrays import side_by_side
from pdwkit.io.names import meaning
from pdwkit.io.table import Table, blocks
from pdwkit.pulses import FULL_CIRCLE_DEG, NO_EMITTER

# The columns of /data, with our name for each and its unit.
_COLUMNS = {
    "ToA": ("toa_us", "us"),
    "Frequency": ("rf_mhz", "MHz"),
    "PulseWidth": ("pw_us", "us"),
    "AoA": ("aoa_deg", "deg"),
    "Amplitude": ("pa_db", "dB"),
}
_NAMES = "metadata/feature_names"
_LABEL = "label"
# Times coarser than this blur the timing patterns of fast radars, which deserves a word.
_COARSE_US = 0.25

log = logging.getLogger("pdwkit")


def has_layout(datasets: Mapping[str, Any]) -> bool:
    """Return whether `/data` is the benchmark's matrix, and not just anyone's."""
    data = datasets.get("data")
    if data is None or (data.size and data.shape[1:] != (len(_COLUMNS),)):
        return False
    return _NAMES in datasets or "labels" in datasets or bool(data.dtype == np.float32)


def read(datasets: Mapping[str, Any], name: str) -> Table:
    """Read the pulses, with `/labels` as the column `label`."""
    data, names = datasets["data"], list(_COLUMNS)
    # An older release has six names for these five columns.
    if _NAMES in datasets and datasets[_NAMES].shape == (len(names),):
        names = list(datasets[_NAMES].asstr()[:])
    fields = {known.field: unit for ours, unit in _COLUMNS.values() if (known := meaning(ours))}
    units = {each: fields[known.field] for each in names if (known := meaning(each))}
    if not data.size:
        schema = dict.fromkeys(names, pl.Float32()) | {_LABEL: pl.Int64()}
        return Table(name=name, frame=pl.DataFrame(schema=schema), units=units)
    frame = side_by_side(data, name).lazy()
    frame = frame.select(pl.nth(index).alias(each) for index, each in enumerate(names))
    if (labels := datasets.get("labels")) is not None and labels.size:
        if labels.size != len(data):
            raise PdwkitError(
                f"{name}: has {len(data):,} pulses and {labels.size:,} labels. Copy the file again."
            )
        frame = pl.concat([frame, side_by_side({_LABEL: labels}, name).lazy()], how="horizontal")
    note = f"/data has no names, and is read as the Turing layout: {', '.join(names)}."
    return Table(name=name, frame=frame, units=units, notes=() if _NAMES in datasets else (note,))


def write(rows: pl.LazyFrame, path: Path) -> None:
    """Write our pulse columns and `label`. The layout has no room for any other column."""
    present = rows.collect_schema()
    ours = {column: pl.col(column) for column, _ in _COLUMNS.values() if column in present}
    if "aoa_deg" in ours:
        half = FULL_CIRCLE_DEG / 2
        ours["aoa_deg"] = (ours["aoa_deg"] + half) % FULL_CIRCLE_DEG - half
    matrix = [ours.get(c, pl.lit(None)).cast(pl.Float32).alias(c) for c, _ in _COLUMNS.values()]
    label = [pl.col(_LABEL).fill_null(NO_EMITTER)] if _LABEL in present else []
    latest_us = np.float32(0)
    with h5py.File(path, "w") as file:
        file[_NAMES] = np.array(list(_COLUMNS), dtype=h5py.string_dtype())
        data = _growing(file, "data", len(matrix), np.float32)
        labels = _growing(file, "labels", 1, np.int32) if label else None
        for block in blocks(rows.select(*matrix, *label)):
            _append(data, values := block[:, : len(matrix)].to_numpy())
            latest_us = np.fmax.reduce(values[:, 0], initial=latest_us)
            if labels is not None:
                _append(labels, block[:, len(matrix) :].to_numpy())
    if (step_us := np.spacing(latest_us)) > _COARSE_US:
        log.warning("This layout rounds the last times to %g µs. Parquet keeps them.", step_us)


def _growing(file: Any, key: str, width: int, kind: type) -> Any:
    return file.create_dataset(key, (0, width), kind, maxshape=(None, width), chunks=(4096, width))


def _append(dataset: Any, values: Any) -> None:
    start = len(dataset)
    dataset.resize(start + len(values), axis=0)
    dataset[start:] = values
