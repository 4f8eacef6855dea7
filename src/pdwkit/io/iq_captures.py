"""When, and on what frequency, the samples of a SigMF recording were taken."""

from typing import Annotated

import msgspec
import polars as pl

from pdwkit.io.cells import as_times
from pdwkit.io.iq import Stretch

# A capture's date-time comes from the host's clock, so a smaller gap than this is its jitter.
_LEAST_GAP_US = 1000

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class Capture(msgspec.Struct, rename=lambda name: f"core:{name}"):
    """The keys of a capture that place its samples."""

    sample_start: Count = 0
    frequency: float | None = None
    datetime: str | None = None
    global_index: Count | None = None
    header_bytes: Count = 0


def in_order(captures: list[Capture], offset: int) -> list[tuple[int, Capture]]:
    """Return at least one capture, each after the number of samples that precede it in the file."""
    ordered = sorted(captures, key=lambda capture: capture.sample_start) or [Capture()]
    # Some writers count a capture's start from the file's first sample, in spite of the offset.
    origin = offset if ordered[0].sample_start >= offset else 0
    return [(capture.sample_start - origin, capture) for capture in ordered]


def timeline(
    captures: list[Capture], offset: int, rate_hz: float
) -> tuple[int, tuple[Stretch, ...]]:
    """Return the Unix time of the file's first sample in ns, or 0, and its unbroken stretches."""
    placed = in_order(captures, offset)
    texts = pl.Series([capture.datetime for _, capture in placed], dtype=pl.String)
    (start, opening), (start_ns, *times_ns) = placed[0], as_times(texts).to_list()
    # Zero is what recorders write when they were never told the frequency.
    stretches = [Stretch(centre_hz=opening.frequency or None)]
    for (first, capture), time_ns in zip(placed[1:], times_ns, strict=True):
        before, recorded_us = stretches[-1], (first - start) * 1e6 / rate_hz
        late_us = before.late_us
        if capture.global_index is not None:
            opened = opening.sample_start if opening.global_index is None else opening.global_index
            late_us = max(late_us, (capture.global_index - opened) * 1e6 / rate_hz - recorded_us)
        elif time_ns is not None and start_ns is not None:
            by_clock_us = (time_ns - start_ns) / 1e3 - recorded_us
            late_us = by_clock_us if by_clock_us > late_us + _LEAST_GAP_US else late_us
        centre_hz = capture.frequency or before.centre_hz
        if (centre_hz, late_us) != (before.centre_hz, before.late_us):
            stretches.append(Stretch(first=first, centre_hz=centre_hz, late_us=late_us))
    return 0 if start_ns is None else start_ns - round(start * 1e9 / rate_hz), tuple(stretches)
