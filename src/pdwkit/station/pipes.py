"""Bytes from stdin, a named pipe or a device."""

import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pdwkit.io.messages import printable, reading_errors
from pdwkit.station.intake import READ_BYTES, Piece


def from_pipe(path: Path | None, closed: threading.Event) -> Iterator[Piece]:
    """Yield what comes through a named pipe or a device, or with no path through stdin."""
    with reading_errors(printable(path or "stdin"), "a stream"):
        # Unbuffered, since a thread that waits inside a buffer's lock would spoil the exit.
        source = path or sys.stdin.fileno()
        with open(source, "rb", buffering=0, closefd=path is not None) as pipe:
            _widen(pipe.fileno())
            while not closed.is_set() and (data := pipe.read(READ_BYTES)):
                yield data


def _widen(descriptor: int) -> None:
    """Each read costs a turn at the interpreter's lock, so a pipe should hold much."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, READ_BYTES)
