"""SigMF recordings: a pair of files, or an archive."""

import json
import tarfile
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Annotated, TypeVar

import msgspec
import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.extract.samples import DATATYPE
from pdwkit.io.iq import Recording, Stretch
from pdwkit.io.iq_raw import pieces, sample_bytes
from pdwkit.io.messages import counted, printable, quoted

_META, _DATA = ".sigmf-meta", ".sigmf-data"
# A capture's date-time comes from the host's clock, so a smaller gap than this is its jitter.
_LEAST_GAP_US = 1000

T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class _Global(msgspec.Struct, rename=lambda name: f"core:{name}"):
    datatype: str
    sample_rate: Annotated[float, msgspec.Meta(gt=0)] | None = None
    num_channels: int = 1
    offset: Count = 0
    dataset: str | None = None
    trailing_bytes: Count = 0


class _Capture(msgspec.Struct, rename=lambda name: f"core:{name}"):
    sample_start: Count = 0
    frequency: float | None = None
    datetime: str | None = None
    global_index: Count | None = None
    header_bytes: Count = 0


class _Meta(msgspec.Struct):
    about: _Global = msgspec.field(name="global")
    captures: list[_Capture] = []


class _Verbatim(msgspec.Struct):
    """What results keep of the metadata, extensions included."""

    about: dict[str, object] = msgspec.field(name="global")
    captures: list[object] = []


def read(path: Path, name: str, rate_hz: float | None, stack: ExitStack) -> Recording:
    """Describe the recording of which `path` is the metadata, the samples or the archive."""
    if path.suffix.lower() == ".sigmf":
        text, file, size = _unpack(stack.enter_context(tarfile.open(path)), name)  # noqa: SIM115
        meta = _decode(text, _Meta)
    else:
        text = _beside(path, path.with_suffix(_META).name, name).read_bytes()
        meta = _decode(text, _Meta)
        data = _beside(path, Path(meta.about.dataset or path.with_suffix(_DATA)).name, name)
        file, size = stack.enter_context(data.open("rb")), data.stat().st_size
    about, datatype = meta.about, _datatype(meta.about, name)
    captures = sorted(meta.captures, key=lambda capture: capture.sample_start) or [_Capture()]
    # Some writers count a capture's start from the file's first sample, in spite of the offset.
    origin = about.offset if captures[0].sample_start >= about.offset else 0
    firsts = [0] + [capture.sample_start - origin for capture in captures[1:]]
    headers = sum(capture.header_bytes for capture in captures)
    samples = max(size - headers - about.trailing_bytes, 0) // sample_bytes(datatype)

    def chunks() -> Generator[bytes]:
        for capture, first, last in zip(captures, firsts, [*firsts[1:], samples], strict=True):
            file.seek(capture.header_bytes, 1)
            yield from pieces(file, datatype, (min(last, samples) - first) * sample_bytes(datatype))

    rate_hz = rate_hz or about.sample_rate
    times_ns = _times_ns(captures)
    verbatim = _decode(text, _Verbatim)
    return Recording(
        datatype=datatype,
        chunks=chunks,
        samples=samples,
        rate_hz=rate_hz,
        stretches=_stretches(captures, firsts, times_ns, rate_hz or 1.0),
        time_zero_ns=times_ns[0] or 0,
        first_index=about.offset,
        sigmf={"global": verbatim.about, "captures": verbatim.captures},
    )


def _decode(text: bytes, kind: type[T]) -> T:
    return msgspec.json.decode(text.decode(json.detect_encoding(text)), type=kind, strict=False)


def _beside(path: Path, wanted: str, name: str) -> Path:
    if path.exists() and not path.with_name(wanted).exists():
        raise PdwkitError(f"{name}: needs {printable(wanted)}. Put that in the same folder.")
    return path.with_name(wanted) if path.exists() else path


def _unpack(archive: tarfile.TarFile, name: str) -> tuple[bytes, IO[bytes], int]:
    files = {PurePosixPath(member.name): member for member in archive if member.isfile()}
    pairs = [path for path in files if path.suffix == _META and path.with_suffix(_DATA) in files]
    # macOS adds a hidden twin of each file.
    pairs = [path for path in pairs if not path.name.startswith("._")]
    if len(pairs) != 1:
        raise PdwkitError(
            f"{name}: holds {counted(len(pairs), 'recording')}. "
            f"Unpack it with tar, and name one {_META} file."
        )
    data = files[pairs[0].with_suffix(_DATA)]
    meta, samples = archive.extractfile(files[pairs[0]]), archive.extractfile(data)
    assert meta and samples  # both are regular files
    return meta.read(), samples, data.size


def _datatype(about: _Global, name: str) -> str:
    # Bytes have no order, but some writers give them one; others leave it out where it is needed.
    kind, _, order = about.datatype.partition("_")
    datatype = kind if kind.endswith("8") else f"{kind}_{order or 'le'}"
    if not DATATYPE.fullmatch(datatype):
        raise PdwkitError(
            f"{name}: core:datatype is {quoted(about.datatype)}, which is not IQ. "
            "Convert it to a complex type, such as cf32_le."
        )
    if about.num_channels != 1:
        raise PdwkitError(
            f"{name}: has {counted(about.num_channels, 'channel')}. Save each as a recording."
        )
    return datatype


def _times_ns(captures: list[_Capture]) -> list[int | None]:
    texts = pl.Series([capture.datetime for capture in captures], dtype=pl.String)
    zoned = texts.str.replace(r"(:\d\d:\d\d(?:\.\d+)?)$", "${1}Z")
    return zoned.str.to_datetime("%+", time_unit="ns", strict=False).dt.epoch("ns").to_list()


def _stretches(
    captures: list[_Capture], firsts: list[int], times_ns: list[int | None], rate_hz: float
) -> tuple[Stretch, ...]:
    """Give each capture its frequency and its delay, and leave out those that change neither."""
    # Zero is what recorders write when they were never told the frequency.
    stretches = [Stretch(centre_hz=captures[0].frequency or None)]
    first_index = captures[0].global_index or 0
    for capture, first, time_ns in zip(captures[1:], firsts[1:], times_ns[1:], strict=True):
        before = stretches[-1]
        late_us = before.late_us
        if capture.global_index is not None:
            late_us = max(late_us, (capture.global_index - first_index - first) * 1e6 / rate_hz)
        elif time_ns is not None and times_ns[0] is not None:
            by_clock_us = (time_ns - times_ns[0]) / 1e3 - first * 1e6 / rate_hz
            late_us = by_clock_us if by_clock_us > late_us + _LEAST_GAP_US else late_us
        centre_hz = capture.frequency or before.centre_hz
        if (centre_hz, late_us) != (before.centre_hz, before.late_us):
            stretches.append(Stretch(first=first, centre_hz=centre_hz, late_us=late_us))
    return tuple(stretches)
