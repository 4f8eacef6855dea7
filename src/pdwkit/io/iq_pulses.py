"""An IQ recording of any kind as a table of pulses."""

import logging
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.extract.extractor import Extractor
from pdwkit.io import iq, iq_raw
from pdwkit.io.formats import WAV_MAGIC
from pdwkit.io.iq import Recording
from pdwkit.io.iq_notes import check_samples, findings, in_hertz
from pdwkit.io.messages import printable, reading_errors
from pdwkit.io.options import ReadOptions
from pdwkit.io.spill import gathered
from pdwkit.io.table import Table
from pdwkit.progress import Progress, silent

Source = str | os.PathLike[str] | IO[bytes] | NDArray[Any]

_FIELDS = {"toa": "toa_us", "rf": "rf_mhz", "pw": "pw_us", "pa": "pa_db"}
_CHOICES = "cu8, cs8, cs16, cf32, wav or sigmf"

log = logging.getLogger("pdwkit")


def extract_pulses(
    source: Source,
    *,
    format: str | None = None,
    rate: str | float | None = None,
    centre: str | float | None = None,
    progress: Progress = silent,
) -> pl.DataFrame:
    """Find and measure the pulses in a recording: a path, a binary file or a complex array.

    The options give what the recording does not say, or overrule it. Without a centre frequency,
    `rf_mhz` is the offset from the centre.

    >>> samples = np.zeros(1000, complex)
    >>> samples[200:250] = np.exp(2j * np.pi * 0.1 * np.arange(50))
    >>> pulses = extract_pulses(samples, rate="1M", centre="433M")
    >>> round(pulses["rf_mhz"].item(), 3), round(pulses["pw_us"].item(), 1)
    (433.1, 50.0)
    """
    table = read_recording(source, ReadOptions(format=format, rate=rate, centre=centre), progress)
    for note in table.notes:
        log.info("%s: %s", table.name, note)
    return table.frame.lazy().collect()


def read_recording(source: Source, options: ReadOptions, progress: Progress = silent) -> Table:
    """Return a recording's pulses in order of arrival. The path "-" is standard input."""
    path, name = None, "the samples"
    if isinstance(source, str | os.PathLike):
        path, name = Path(source), printable(source)
        if name == iq.STDIN:
            source, path, name = sys.stdin.buffer, None, "stdin"
    notes: list[str] = []
    with ExitStack() as stack:
        with reading_errors(name, "an IQ recording"):
            recording = _open(source, path, name, options, stack)
        rate_hz, recording = _settle(recording, path, name, options, notes)
        extractor = Extractor(recording.datatype, rate_hz)

        def chunks() -> Iterator[bytes]:
            with reading_errors(name, "an IQ recording"):
                for data in recording.chunks():
                    yield data
                    progress("Finding pulses", extractor.tally.samples, recording.samples)

        frame = gathered(_placed(pulses, recording) for pulses in extractor.run(chunks()))
    check_samples(extractor, name)

    def samples() -> Iterator[bytes]:
        with ExitStack() as stack, reading_errors(name, "an IQ recording"):
            yield from _open(source, path, name, options, stack).chunks()

    return Table(
        name=name,
        frame=frame,
        fields=_FIELDS,
        may_wrap=False,
        units={"toa_us": "us", "rf_mhz": "MHz", "pw_us": "us", "pa_db": "dB"},
        frequency_kind="carrier" if recording.stretches[0].centre_hz else "offset",
        time_zero_ns=recording.time_zero_ns,
        sigmf=_described(recording, rate_hz),
        samples=samples if path and path.is_file() else None,
        notes=(*notes, *findings(extractor)),
    )


def _open(
    source: Source, path: Path | None, name: str, options: ReadOptions, stack: ExitStack
) -> Recording:
    if isinstance(source, np.ndarray):
        return iq_raw.from_array(source)
    if options.format and options.format.lower() not in iq.FORMATS:
        raise UsageError(f"--format: {options.format!r} is no recording's format. Use {_CHOICES}.")
    kind = iq.format_in_name(path) if path else None
    if options.format:
        kind = iq.FORMATS[options.format.lower()]
    if kind == iq.SIGMF:
        if path is None:
            raise UsageError(
                "SigMF cannot come from a pipe. Name the file, or give a raw --format."
            )
        from pdwkit.io import iq_sigmf

        return iq_sigmf.read(path, name, options.rate_hz, stack)

    file = stack.enter_context(path.open("rb")) if path else cast(IO[bytes], source)
    if file.isatty():
        raise UsageError(f"{name} is a terminal. Pipe the samples in, or name a file.")
    status = path.stat() if path else None
    size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
    if size and path:
        with path.open("rb") as start:
            kind = iq.WAV if start.read(4) in WAV_MAGIC else kind
    if kind is None:
        raise PdwkitError(f"{name}: the format is not known. Add --format with {_CHOICES}.")
    if kind == iq.WAV:
        from pdwkit.io import iq_wav

        return iq_wav.read(file, name, size, stack)
    return iq_raw.from_file(file, kind, size)


def _settle(
    recording: Recording, path: Path | None, name: str, options: ReadOptions, notes: list[str]
) -> tuple[float, Recording]:
    """Take the rate and the centre from the options, else the header, else the file's name."""
    centres, rates = iq.settings_in_name(path) if path else (set(), set())
    rate_hz = options.rate_hz or recording.rate_hz or _only(rates, name, "rate")
    if rate_hz is None:
        raise PdwkitError(f"{name}: the sample rate is not known. Add it, as in --rate 2.4M.")
    stretches = recording.stretches
    stated = {stretch.centre_hz for stretch in stretches}
    if options.centre_hz and len(stated) > 1:
        raise PdwkitError(f"{name}: was retuned while recording. Leave out --centre.")
    if stated == {None} or options.centre_hz:
        # A name may give the rate in the way of a frequency, as in 915M_2M.
        centre_hz = options.centre_hz or _only(centres - {rate_hz}, name, "centre")
        stretches = tuple(replace(stretch, centre_hz=centre_hz) for stretch in stretches)
    elif None in stated:
        raise PdwkitError(f"{name}: the first capture has no core:frequency. Add it.")

    centre_hz = stretches[0].centre_hz
    tuned = f" around {in_hertz(centre_hz, 'Hz')}" if centre_hz else ""
    offsets = "" if centre_hz else " Frequencies are offsets; --centre makes them carriers."
    notes.append(f"Read as {recording.datatype} at {in_hertz(rate_hz, 'S/s')}{tuned}.{offsets}")
    return rate_hz, replace(recording, stretches=stretches)


def _only(values: set[float], name: str, option: str) -> float | None:
    if len(values) > 1:
        choices = " or ".join(
            f"--{option} {in_hertz(v, '').replace(' ', '')}" for v in sorted(values)
        )
        raise PdwkitError(f"{name}: its name gives more than one {option}. Add {choices}.")
    return next(iter(values), None)


def _placed(pulses: pl.DataFrame, recording: Recording) -> pl.DataFrame:
    """Give each pulse the centre frequency and the clock of the stretch in which it began."""
    firsts, centres_hz, late_us = np.array(
        [(each.first, each.centre_hz or 0, each.late_us) for each in recording.stretches]
    ).T
    columns = pulses.to_dict()
    starts = columns["sample_start"].to_numpy()
    stretch = firsts.searchsorted(starts, side="right") - 1
    for name, shift in [("toa_us", late_us[stretch]), ("rf_mhz", centres_hz[stretch] / 1e6)]:
        columns[name] = pl.Series(columns[name].to_numpy() + shift, nan_to_null=True)
    columns["sample_start"] = pl.Series(starts + recording.first_index)
    if len(firsts) > 1:
        stops = starts + columns["sample_count"].to_numpy()
        broken = pl.Series(firsts.searchsorted(stops, side="right") > firsts.searchsorted(starts))
        columns["cut"] |= broken
        columns["pw_us"] = columns["pw_us"].set(broken, None)
    return pl.DataFrame(columns)


def _described(recording: Recording, rate_hz: float) -> dict[str, Any]:
    """Return SigMF metadata for the file, so that results can be laid over its samples."""
    meta = recording.sigmf or {"global": {}, "captures": []}
    about = {"core:datatype": recording.datatype, "core:sample_rate": rate_hz}
    centre_hz = recording.stretches[0].centre_hz
    tuned = {"core:frequency": centre_hz} if centre_hz and len(recording.stretches) == 1 else {}
    captures = meta["captures"] or [{"core:sample_start": recording.first_index}]
    return {
        "global": meta["global"] | about,
        "captures": [capture | tuned for capture in captures],
    }
