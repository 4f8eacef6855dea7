"""Stored files: each is written whole or not at all, and says which format it has."""

import os
import signal
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pdwkit.errors import PdwkitError

# Without our name, a user's .20240517-notes.txt would pass for a temporary file.
_TEMPORARY = ".pdwkit-"


def check_format(where: str | Path, found: object, known: int) -> None:
    """Refuse a file of another format than the one that this version writes."""
    if found != known:
        raise PdwkitError(
            f"{where}: has format {found!r}, and this pdwkit reads format {known}. Upgrade pdwkit."
        )


def is_among(path: Path, inputs: Iterable[Path]) -> bool:
    """Say whether a file is one of the inputs, by whatever name or link."""
    return path.exists() and any(each.exists() and path.samefile(each) for each in inputs)


def flush(path: Path) -> None:
    """Wait until a file is on the disk."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def tidy_on_sigterm() -> Iterator[None]:
    """Have SIGTERM unwind the work as Ctrl-C does, so that no temporary file stays."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write; it takes the place of `path` if the block succeeds."""
    temporary = path.with_name(f"{_TEMPORARY}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        flush(temporary)
        temporary.replace(path)
    except OSError as error:
        raise PdwkitError(
            f"{path}: cannot be written ({error.strerror or error}). Choose another place."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_leftovers(folder: Path, names: str = "*") -> None:
    """Remove what `replacing` left when it was killed, for the files that match a glob pattern."""
    for leftover in folder.glob(f"{_TEMPORARY}{'[0-9a-f]' * 8}-{names}"):
        leftover.unlink(missing_ok=True)
