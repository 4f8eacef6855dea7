"""Results as SigMF annotations, labelled by emitter, for viewers of recordings."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from pdwkit.arrays import IntArray
from pdwkit.emitters import Emitter
from pdwkit.io.capture import Capture
from pdwkit.pulses import FEATURES

_VERSION = "1.2.0"
_EXTENSION = {"name": "pdwkit", "version": "1.0.0", "optional": True}
# A table has no samples, so its pulses are placed on a grid of nanoseconds.
_NOMINAL_RATE_HZ = 1e9
_SWEEP = "chirp_mhz"
# These find samples in a file that is not SigMF. Our copy holds the samples alone.
_PLACES = ("core:dataset", "core:header_bytes", "core:trailing_bytes", "core:metadata_only")


def writers(
    capture: Capture, labels: IntArray
) -> dict[str, Callable[[Path, Sequence[Emitter]], None]]:
    """Return a writer for the annotations, and one for the samples that a viewer wants beside."""
    found = {
        "pulses.sigmf-meta": lambda path, emitters: _write_meta(path, capture, labels, emitters)
    }
    if samples := capture.source.samples:
        found["pulses.sigmf-data"] = lambda path, _: _copy(samples(), path)
    return found


def _write_meta(
    path: Path, capture: Capture, labels: IntArray, emitters: Sequence[Emitter]
) -> None:
    first = next(capture.batches(), None)
    # Samples are numbered from zero, and a table's times may start before it.
    start_us = min(0.0, float(np.floor(first.toa_us[0]))) if first else 0.0
    meta = capture.source.sigmf or _nominal(capture.reading.time_origin_ns, start_us)
    overall, *captures = (
        {key: value for key, value in each.items() if key not in _PLACES}
        for each in ({"core:version": _VERSION} | meta["global"], *meta.get("captures", ()))
    )
    extensions = [each for each in overall.get("core:extensions", ()) if each != _EXTENSION]
    overall["core:extensions"] = [*extensions, _EXTENSION]
    if not capture.source.samples:
        overall["core:metadata_only"] = True
    head = {"global": overall, "captures": captures, "annotations": []}
    with path.open("wb") as file:
        # The list is left open, and filled a block at a time.
        file.write(msgspec.json.encode(head).removesuffix(b"]}"))
        for number, block in enumerate(_annotations(capture, labels, emitters, start_us)):
            lines = block.write_ndjson().encode().rstrip()
            # SigMF has no null: a key without a value is left out. Quotes in text are escaped.
            for key in (column.name for column in block if column.has_nulls()):
                lines = lines.replace(f',"{key}":null'.encode(), b"")
            file.write(b"," * (number > 0) + b"\n" + lines.replace(b"\n", b",\n"))
        file.write(b"\n]}\n")


def _nominal(origin_ns: int, start_us: float) -> dict[str, Any]:
    segment: dict[str, Any] = {"core:sample_start": 0}
    if origin_ns:
        seconds, nanoseconds = divmod(origin_ns + int(start_us) * 1000, 10**9)
        date = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)
        segment["core:datetime"] = f"{date.isoformat()}.{nanoseconds:09}Z"
    overall = {"core:datatype": "cf32_le", "core:sample_rate": _NOMINAL_RATE_HZ}
    return {"global": overall, "captures": [segment]}


def _annotations(
    capture: Capture, labels: IntArray, emitters: Sequence[Emitter], start_us: float
) -> Iterator[pl.DataFrame]:
    names = {emitter.id: _label(emitter) for emitter in emitters}
    rf_mhz, pw_us = pl.col("rf_mhz"), pl.col("pw_us")
    # A pulse fills a band of about one over its width, and a chirp its sweep as well.
    sweep_mhz = pl.col(_SWEEP).abs().fill_nan(0).fill_null(0)
    half_band_mhz = (0.5 / pw_us).fill_null(0) + sweep_mhz / 2
    keys = {
        "core:sample_start": pl.col("sample_start").round().cast(pl.Int64),
        "core:sample_count": pl.col("sample_count").round().cast(pl.Int64).clip(1).fill_null(1),
        "core:freq_lower_edge": ((rf_mhz - half_band_mhz) * 1e6).round(3),
        "core:freq_upper_edge": ((rf_mhz + half_band_mhz) * 1e6).round(3),
        "core:label": pl.col("emitter").replace_strict(
            names, default="no emitter", return_dtype=pl.String
        ),
        "pdwkit:emitter": pl.col("emitter"),
        "pdwkit:pa_db": pl.col("pa_db"),
        "pdwkit:aoa_deg": pl.col("aoa_deg"),
    }
    counted = sweeps = None
    if _SWEEP in capture.source.columns:
        sweeps = capture.table().select(_SWEEP).collect().to_series().cast(float, strict=False)
    if capture.source.sigmf:
        count = "sample_count" if "sample_count" in capture.source.columns else pl.lit(1)
        counted = capture.table().select("sample_start", sample_count=count).collect()
    for pulses in capture.batches():
        block = pl.DataFrame(pulses.features, schema=FEATURES, orient="row").fill_nan(None)
        if counted is None:
            per_us = _NOMINAL_RATE_HZ / 1e6
            starts = (pulses.toa_us - start_us) * per_us
            block = block.with_columns(sample_start=starts, sample_count=pw_us * per_us)
        else:
            block = block.hstack(counted[pulses.rows])
        block = block.with_columns(
            pl.lit(0.0 if sweeps is None else sweeps[pulses.rows]).alias(_SWEEP)
        )
        yield block.with_columns(emitter=labels[pulses.rows]).select(**keys)


def _label(emitter: Emitter) -> str:
    known = emitter.identity and emitter.identity.status == "known"
    name = f": {emitter.identity.candidates[0].name}" if emitter.identity and known else ""
    return f"emitter {emitter.id}{name}"


def _copy(chunks: Iterator[bytes], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
