"""A text file, packed or not and in any common encoding, as blocks of whole UTF-8 lines."""

import codecs
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from pdwkit.errors import PdwkitError
from pdwkit.io import limits
from pdwkit.io.formats import GZIP_MAGIC
from pdwkit.progress import Progress

# Large enough for every core to parse a share. The first holds the header and the samples.
BLOCK_BYTES = 8 << 20
# Numbers say nothing of an encoding, so a table gives little to go on. Among all encodings, a lone
# µ is taken for a letter of some other alphabet.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]
_TELLING_LINES = re.compile(rb"^[\x01-\x09\x0b-\x7f]*+[^\n]+\n?", re.MULTILINE)
_SAMPLE_BYTES = 1 << 16


def _is_packed(path: Path) -> bool:
    """Return whether a file is gzipped, whatever its name."""
    with path.open("rb") as file:
        return file.read(len(GZIP_MAGIC)) == GZIP_MAGIC


def rows_like(path: Path, rows: int, size: int) -> float | None:
    """Estimate a file's rows from those in `size` bytes of its text, unless it is packed."""
    return None if _is_packed(path) else path.stat().st_size * rows / max(size, 1)


def text_pieces(path: Path, name: str, progress: Progress) -> Iterator[bytes]:
    """Yield a file's text in pieces that may end anywhere."""
    size, total = path.stat().st_size, 0
    with path.open("rb") as file:
        read = _reader(gzip.GzipFile(fileobj=file) if _is_packed(path) else file, name)
        while data := read(BLOCK_BYTES):
            total += len(data)
            limits.check_unpacked(name, file.tell(), total)
            progress("Reading", file.tell(), size)
            yield data


def whole_lines(pieces: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Yield the same text in blocks that end where a line does, outside any quoted cell."""
    rest = b""
    for data in pieces:
        _check_lines(name, rest, data)
        end = data.rfind(b"\n") + 1
        if b'"' in rest or b'"' in data:
            end = _outside_quotes(rest, data, end)
        if end:
            yield b"".join((rest, memoryview(data)[:end]))
        rest = data[end:] if end else rest + data
    if rest:
        yield rest


def _reader(stream: io.BufferedReader | gzip.GzipFile, name: str) -> Callable[[int], bytes]:
    head = stream.read(BLOCK_BYTES)
    # Whatever is valid UTF-8 is that, though a detector may like another reading better.
    is_utf8 = head.isascii() or "\ufffd" not in head.decode(errors="replace")[:-1]
    encoding = "utf_8" if is_utf8 and b"\0" not in head else _encoding(head, name)
    stream.seek(len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)
    if encoding == "utf_8" and b"\n" in head:
        return stream.read
    return partial(_recoded, io.TextIOWrapper(stream, encoding, errors="replace"))


def _recoded(text: io.TextIOBase, size: int) -> bytes:
    return text.read(size).encode()


def _encoding(head: bytes, name: str) -> str:
    import charset_normalizer

    sample = head[:_SAMPLE_BYTES] if b"\0" in head else b"".join(_TELLING_LINES.findall(head)[:200])
    match = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None or "\0" in str(match):
        raise PdwkitError(
            f"{name}: has zero bytes or others that are not text, and is no format that we know. "
            "Save it as UTF-8 CSV or Parquet, or give --format if it is a recording."
        )
    return match.encoding


def _check_lines(name: str, rest: bytes, data: bytes) -> None:
    """Look for a line end once in each stretch of the longest line, which costs next to nothing."""
    start = rest.rfind(b"\n") + 1 - len(rest)
    while start + limits.LINE_BYTES < len(data):
        start = data.rfind(b"\n", max(start, 0), start + limits.LINE_BYTES + 1) + 1
        if not start:
            raise PdwkitError(
                f"{name}: has a line of over {limits.LINE_BYTES >> 20} MiB, which is the limit. "
                "Save it with a line for each pulse or, if it holds IQ samples, give --format."
            )


def _outside_quotes(rest: bytes, data: bytes, end: int) -> int:
    """Move a cut back from inside a cell of several lines. A stray quote moves nothing."""
    inside = (rest.count(b'"') + data.count(b'"', 0, end)) % 2
    cut = end
    while inside and cut > max(0, end - _SAMPLE_BYTES):
        earlier = data.rfind(b"\n", 0, cut - 1) + 1
        inside ^= data.count(b'"', earlier, cut) % 2
        cut = earlier
    return end if inside else cut
