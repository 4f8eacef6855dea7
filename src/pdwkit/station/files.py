"""Bytes from a pipe, or from a file that may still be growing."""

import os
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pdwkit.io.messages import printable, reading_errors
from pdwkit.station.intake import CHUNK_BYTES, Break, Piece

_POLL_S = 0.05
_TELLING_BYTES = 4096


@dataclass
class Place:
    """How far a file has been read, and the last bytes there, by which it is known again."""

    offset: int = 0
    tail: bytes = b""

    def advance(self, data: bytes) -> None:
        """Move past more bytes."""
        self.offset += len(data)
        self.tail = (self.tail + data[-_TELLING_BYTES:])[-_TELLING_BYTES:]

    def is_in(self, descriptor: int) -> bool:
        """Whether an open file has what was read. If so, it is left at the place."""
        os.lseek(descriptor, self.offset - len(self.tail), os.SEEK_SET)
        return os.read(descriptor, len(self.tail)) == self.tail


def fingerprint(path: Path) -> int:
    """Return a number that changes if a finished file is another."""
    with reading_errors(printable(path), "a file"), path.open("rb") as file:
        head, size = file.read(CHUNK_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(size - CHUNK_BYTES, 0))
        return zlib.crc32(head + file.read()) + (size << 32)


def from_pipe(path: Path | None, closed: threading.Event) -> Iterator[Piece]:
    """Yield what comes through a named pipe or a device, or with no path through stdin."""
    with reading_errors(printable(path or "stdin"), "a stream"):
        # Unbuffered, since a thread that waits inside a buffer's lock would spoil the exit.
        source = path or sys.stdin.fileno()
        with open(source, "rb", buffering=0, closefd=path is not None) as pipe:
            _widen(pipe.fileno())
            while not closed.is_set() and (data := pipe.read(CHUNK_BYTES)):
                yield data


def from_file(path: Path, start: Place, follow: bool, closed: threading.Event) -> Iterator[Piece]:
    """Yield a file from `start` on. To `follow` it is to wait for more, and for its successor."""
    name, place = printable(path), Place(start.offset, start.tail)
    while True:
        with reading_errors(name, "a file"), path.open("rb", buffering=0) as file:
            while place.is_in(file.fileno()):
                replaced = follow and _is_replaced(path, file.fileno())
                if data := file.read(CHUNK_BYTES):
                    place.advance(data)
                    yield data
                elif replaced:
                    break
                elif not follow or closed.wait(_POLL_S):
                    return
        place = Place()
        yield Break(f"{name} was replaced or cut short, and is read from its start.")


def _is_replaced(path: Path, descriptor: int) -> bool:
    try:
        return not os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:  # between a log's rotation and its first new line
        return False


def _widen(descriptor: int) -> None:
    """Each read costs a turn at the interpreter's lock, so a pipe should hold much."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
