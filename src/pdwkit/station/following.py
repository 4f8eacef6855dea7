"""Bytes from a file that may grow and be rotated, while it is read or between two runs."""

import gzip
import io
import os
import re
import time
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from glob import escape
from pathlib import Path

from pdwkit.io.messages import printable, reading_errors
from pdwkit.station.intake import CHUNK_BYTES, PATIENCE_S, Break, Piece

_TELLING_BYTES = 4096

Opened = io.FileIO | gzip.GzipFile


@dataclass
class Place:
    """How far a file has been read. It is known again by its last bytes there, and its inode."""

    offset: int = 0
    tail: bytes = b""
    inode: int | None = None

    def read(self, file: Opened) -> bytes:
        """Move past the next bytes of a file that stands at the place."""
        data = file.read(CHUNK_BYTES)
        self.offset += len(data)
        self.tail = (self.tail + data[-_TELLING_BYTES:])[-_TELLING_BYTES:]
        return data

    def is_in(self, file: Opened) -> bool:
        """Whether a file has what was read. If so, it is left at the place."""
        file.seek(self.offset - len(self.tail))
        return file.read(len(self.tail)) == self.tail


def from_file(path: Path, place: Place, follow: bool) -> Iterator[Piece]:
    """Yield what comes after `place`, and move that along. A vain wait yields no bytes.

    To `follow` a file is to wait for more. What was rotated away unread is read first.
    """
    name = printable(path)
    with reading_errors(name, "a file"):
        current = path if place.inode is None else _holder(path, place)
        while True:
            if current == path:
                with io.FileIO(path) as file:
                    place.inode = os.fstat(file.fileno()).st_ino
                    if (yield from _current(file, path, place, follow)):
                        return
                # It has been renamed, or copied and emptied, perhaps with rows that are unread.
                if (current := _holder(path, place)) == path:
                    current = None
            if current is None:
                current, note = (
                    path,
                    f"{name} was replaced or cut short, and is read from its start.",
                )
            else:
                with _opened(current) as rotated:
                    place.is_in(rotated)
                    while data := place.read(rotated):
                        yield data
                current = _successor(path, current)
                note = f"{name} was rotated. Going on with {printable(current)}."
            place.offset, place.tail, place.inode = 0, b"", current.stat().st_ino
            yield Break(note)


def _current(
    file: io.FileIO, path: Path, place: Place, follow: bool
) -> Generator[bytes, None, bool]:
    """Yield a file's bytes while it has the name. Return whether the source has ended."""
    while place.is_in(file):
        replaced = _is_replaced(path, file)
        if not (data := place.read(file)):
            if replaced or not follow:
                return not replaced
            time.sleep(PATIENCE_S)
        yield data
    return False


def _is_replaced(path: Path, file: io.FileIO) -> bool:
    """A writer may go on with a renamed file until it starts on the new one."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    return status.st_size > 0 and not os.path.samestat(status, os.fstat(file.fileno()))


def _relatives(path: Path) -> dict[Path, os.stat_result]:
    """Return the other files that are named like this one, the oldest first."""
    found = {}
    for other in path.parent.glob(f"{escape(path.stem)}*"):
        with suppress(OSError):
            if other != path and other.is_file():
                found[other] = other.stat()
    # A larger number in a name is an older file, unless it is a date; but dates do not tie.
    by_name = sorted(found.items(), reverse=True)
    return dict(sorted(by_name, key=lambda item: item[1].st_mtime_ns))


def _holder(path: Path, place: Place) -> Path | None:
    """Return the file that has what was read: the same one under any name, or else a copy."""
    relatives = _relatives(path)
    same = [other for other, status in relatives.items() if status.st_ino == place.inode]
    for other in (*same, path, *reversed(relatives)):
        with suppress(OSError, EOFError, zlib.error), _opened(other) as file:
            if place.is_in(file):
                return other
    return None


def _successor(path: Path, rotated: Path) -> Path:
    """Return the next newer file that was rotated by the same rule, or else the current one."""

    def rule(other: Path) -> str:
        return re.sub(r"\d+", "0", other.name.removeprefix(path.stem).removesuffix(".gz"))

    series = [other for other in _relatives(path) if rule(other) == rule(rotated)]
    later = series[series.index(rotated) + 1 :] if rotated in series else []
    return next((each for each in later if each.stem != rotated.name), path)


def _opened(path: Path) -> Opened:
    return gzip.GzipFile(path) if path.suffix == ".gz" else io.FileIO(path)
