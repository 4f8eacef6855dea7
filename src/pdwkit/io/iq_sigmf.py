"""SigMF recordings: a pair of files, or an archive."""

import json
import tarfile
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Annotated

import msgspec

from pdwkit.errors import PdwkitError
from pdwkit.extract.samples import DATATYPE
from pdwkit.io.iq import Recording
from pdwkit.io.iq_captures import Capture, Count, in_order, timeline
from pdwkit.io.iq_raw import pieces, sample_bytes
from pdwkit.io.limits import check_whole
from pdwkit.io.messages import counted, printable, quoted

_META, _DATA = ".sigmf-meta", ".sigmf-data"


class _Global(msgspec.Struct, rename=lambda name: f"core:{name}"):
    datatype: str
    sample_rate: Annotated[float, msgspec.Meta(gt=0)] | None = None
    num_channels: int = 1
    offset: Count = 0
    dataset: str | None = None
    trailing_bytes: Count = 0


class _Meta(msgspec.Struct):
    about: _Global = msgspec.field(name="global")
    captures: list[Capture] = []


class _Verbatim(msgspec.Struct):
    """What results keep of the metadata, extensions included."""

    about: dict[str, object] = msgspec.field(name="global")
    captures: list[dict[str, object]] = []


def read(path: Path, name: str, rate_hz: float | None, stack: ExitStack) -> Recording:
    """Describe the recording of which `path` is the metadata, the samples or the archive."""
    if path.suffix.lower() == ".sigmf":
        text, file, size = _unpack(stack.enter_context(tarfile.open(path)), name)  # noqa: SIM115
        meta = _decode(text, _Meta)
    else:
        described = _beside(path, path.with_suffix(_META).name, name)
        check_whole(name, described.stat().st_size, described.stat().st_size)
        text = described.read_bytes()
        meta = _decode(text, _Meta)
        data = _beside(path, Path(meta.about.dataset or path.with_suffix(_DATA)).name, name)
        file, size = stack.enter_context(data.open("rb")), data.stat().st_size
    about, datatype = meta.about, _datatype(meta.about, name)
    starts, captures = zip(*in_order(meta.captures, about.offset), strict=True)
    firsts = [0, *starts[1:]]
    headers = sum(capture.header_bytes for capture in captures)
    samples = max(size - headers - about.trailing_bytes, 0) // sample_bytes(datatype)

    def chunks() -> Generator[bytes]:
        for capture, first, last in zip(captures, firsts, [*firsts[1:], samples], strict=True):
            file.seek(capture.header_bytes, 1)
            yield from pieces(file, datatype, (min(last, samples) - first) * sample_bytes(datatype))

    rate_hz = rate_hz or about.sample_rate
    time_zero_ns, stretches = timeline(meta.captures, about.offset, rate_hz or 1.0)
    verbatim = _decode(text, _Verbatim)
    return Recording(
        datatype=datatype,
        chunks=chunks,
        samples=samples,
        rate_hz=rate_hz,
        stretches=stretches,
        time_zero_ns=time_zero_ns,
        first_index=about.offset,
        sigmf={"global": verbatim.about, "captures": verbatim.captures},
    )


def _decode[T](text: bytes, kind: type[T]) -> T:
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
    check_whole(name, files[pairs[0]].size, files[pairs[0]].size)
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
