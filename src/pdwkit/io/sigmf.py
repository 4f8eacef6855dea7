"""SigMF metadata, whose annotations are read as pulses."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io.clock import floats
from pdwkit.io.iq_captures import Capture, timeline
from pdwkit.io.limits import check_whole
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.progress import Progress

_EDGES = ("freq_lower_edge", "freq_upper_edge")
_COPY_BYTES = 1 << 24


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Give each annotation a row, with its keys as columns and the pulse columns after them.

    Without annotations, the pulses are taken from the recording.
    """
    size = path.stat().st_size
    check_whole(name, size, size)
    meta = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, Any])
    if not isinstance(meta.get("global"), dict):
        raise PdwkitError(f'{name}: has no "global" object, so it is not SigMF. Export it again.')
    annotations = meta.pop("annotations", None)
    if not annotations and not meta["global"].get("core:metadata_only"):
        from pdwkit.io.iq_pulses import read_recording

        return read_recording(path, replace(options, format=None), progress)
    data = path.with_suffix(".sigmf-data")
    if not (rate_hz := options.rate_hz or meta["global"].get("core:sample_rate")):
        raise PdwkitError(f"{name}: does not state its sample rate. Add it, as in --rate 10M.")
    rate_hz = float(rate_hz)
    frame = pl.DataFrame(
        annotations or {"core:sample_start": []}, infer_schema_length=None, strict=False
    )
    frame = frame.rename(lambda key: key.removeprefix("core:").removeprefix("pdwkit:"))

    zero_ns, toa_us = _times(frame["sample_start"], meta, rate_hz)
    columns = {"toa_us": pl.lit(toa_us)}
    if all(edge in frame for edge in _EDGES):
        columns["rf_mhz"] = (pl.col(_EDGES[0]) + pl.col(_EDGES[1])) / 2e6
    if "sample_count" in frame:
        columns["pw_us"] = pl.col("sample_count") * 1e6 / rate_hz
    return Table(
        name=name,
        frame=frame.with_columns(**columns),
        time_zero_ns=zero_ns,
        sigmf=meta,
        samples=partial(_bytes, data) if data.is_file() else None,
    )


def _bytes(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _COPY_BYTES), b"")


def _times(starts: pl.Series, meta: dict[str, Any], rate_hz: float) -> tuple[int, pl.Series]:
    """Return the time of the first sample, and µs from it. A capture may follow a pause."""
    offset = int(meta["global"].get("core:offset", 0))
    captures = msgspec.convert(meta.get("captures", []), list[Capture], strict=False)
    zero_ns, stretches = timeline(captures, offset, rate_hz)
    firsts, late_us = np.array([(each.first, each.late_us) for each in stretches]).T
    samples = floats(starts.cast(pl.Int64) - offset)
    stretch = np.maximum(firsts.searchsorted(samples, side="right") - 1, 0)
    return zero_ns, pl.Series(samples * 1e6 / rate_hz + late_us[stretch])
