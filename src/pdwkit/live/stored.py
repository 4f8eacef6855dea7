"""A stream's state in a file: replaced whole, with a format version and a checksum."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from pdwkit.errors import PdwkitError
from pdwkit.files import check_format, replacing
from pdwkit.io.messages import cause_of, printable
from pdwkit.state import pack, unpack

FORMAT = 1
# The header is a line of JSON, which `head -1` shows.
_HEADER_BYTES = 256

T = TypeVar("T")


@dataclass(frozen=True)
class _Header:
    format: int
    kind: str = ""
    crc32: int = 0


def store(path: Path, kind: str, state: object) -> None:
    """Write a state. `kind` is what a user would call the file."""
    data = pack(state)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(msgspec.json.encode(_Header(FORMAT, kind, zlib.crc32(data))) + b"\n")
        file.write(data)


def restore(path: Path, kind: str, shape: type[T]) -> T:
    """Read what `store` wrote."""
    try:
        with path.open("rb") as file:
            header = msgspec.json.decode(file.readline(_HEADER_BYTES), type=_Header)
            check_format(printable(path), header.format, FORMAT)
            data = file.read()
        if header.kind != kind or header.crc32 != zlib.crc32(data):
            raise ValueError("its checksum is wrong" if header.kind == kind else header.kind)
        return unpack(data, shape)
    except OSError as error:
        raise PdwkitError(f"{printable(path)}: cannot be read ({error.strerror}).") from error
    except (ValueError, EOFError, TypeError) as error:
        raise PdwkitError(
            f"{printable(path)}: is damaged or not a {kind} ({cause_of(error)}), and is left as "
            "it is. Restore a copy, or start afresh with another file."
        ) from error
