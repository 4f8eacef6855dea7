"""A library's contents, and the file that holds them."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from pdwkit.errors import PdwkitError
from pdwkit.files import check_format, replacing
from pdwkit.identify.corrections import Correction
from pdwkit.identify.signatures import Signature

FORMAT = 1
NamingMethod = Literal["match", "online"]

# No edit holds the lock for more than seconds, so a longer wait means a writer that hangs.
_LOCK_PATIENCE_S = 120


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One sighting, or one row of a sheet. A name and a mode may have many."""

    name: str
    mode: str | None = None
    signature: Signature
    sheet: str | None = None
    """The path of the sheet that it came from."""


@dataclass
class Contents:
    """The entries, and apart from them a correction for each other receiver."""

    entries: list[Entry] = field(default_factory=list)
    receivers: dict[str, Correction] = field(default_factory=dict)
    method: NamingMethod = "match"


class _Version(msgspec.Struct):
    format: int


class _Envelope(_Version):
    crc32: int
    library: msgspec.Raw


def read_contents(path: Path) -> Contents:
    """Read a library file. A writer replaces it whole, so reading needs no lock."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise PdwkitError(
            f"{path}: no such library. Start one with `pdwkit library add`, or use dfs."
        ) from None
    except OSError as error:
        raise PdwkitError(f"{path}: cannot be read ({error.strerror}).") from error
    try:
        check_format(path, msgspec.json.decode(data, type=_Version).format, FORMAT)
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.crc32 != _checksum(envelope.library):
            raise ValueError("its checksum is wrong")
        return msgspec.json.decode(envelope.library, type=Contents)
    except ValueError as error:
        raise PdwkitError(
            f"{path}: is damaged or is not a library ({error}), and is left as it is. Restore a"
            " copy; or, if it is a sheet, import it with `pdwkit library add LIBRARY SHEET`."
        ) from error


@contextmanager
def editing(path: Path, *, create: bool = False) -> Iterator[Contents]:
    """Yield the contents to change, and store them if the block succeeds. Writers take turns."""
    import filelock  # only here: it loads asyncio, which matching has no use for

    if not create or path.exists():
        read_contents(path)  # refuse before a lock file appears beside something else
    target = path.resolve()  # write through a link, not over it
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), timeout=_LOCK_PATIENCE_S)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise PdwkitError(f"{path}: another program is changing it. Try again later.") from None
    except OSError as error:
        raise PdwkitError(
            f"{path}: cannot be written ({error.strerror}). Choose another place."
        ) from error
    try:
        contents = read_contents(path) if target.exists() else Contents()
        yield contents
        body = msgspec.Raw(msgspec.json.encode(contents))
        data = msgspec.json.encode(_Envelope(FORMAT, _checksum(body), body))
        # What could not be read back (a value that is not finite) must not replace what can.
        msgspec.json.decode(body, type=Contents)
        with replacing(target) as temporary:
            temporary.write_bytes(data + b"\n")
            if target.exists():
                shutil.copymode(target, temporary)
    finally:
        lock.release()


def _checksum(body: msgspec.Raw) -> int:
    # Without the spaces and line ends, which an editor or version control may change.
    return zlib.crc32(msgspec.json.format(body, indent=-1))
