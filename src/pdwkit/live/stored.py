"""A stream's state in a file: replaced whole, with a format version and a checksum."""

import io
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pdwkit.errors import PdwkitError
from pdwkit.files import check_format, replacing
from pdwkit.io.messages import cause_of, printable

FORMAT = 1
# The header is a line of JSON, which `head -1` shows. Arrays follow in NumPy's format, and then the
# rest as MessagePack, with each array's place.
_HEADER_BYTES = 256


@dataclass(frozen=True)
class _Header:
    format: int
    kind: str = ""
    crc32: int = 0
    array_bytes: int = 0


def store(path: Path, kind: str, state: object) -> None:
    """Write a state. `kind` is what a user would call the file."""
    crc32 = 0

    def place_of(value: Any) -> Any:
        """Write an array at once. Packing them all first would take 60 MB more on a busy stream."""
        nonlocal crc32
        if isinstance(value, np.generic):
            return value.item()
        np.save(saved := io.BytesIO(), value, allow_pickle=False)
        place, crc32 = file.tell() - _HEADER_BYTES, zlib.crc32(saved.getbuffer(), crc32)
        file.write(saved.getbuffer())
        return place

    with replacing(path) as temporary, temporary.open("wb") as file:
        file.seek(_HEADER_BYTES)
        rest = msgspec.msgpack.encode(state, enc_hook=place_of)
        header = _Header(FORMAT, kind, zlib.crc32(rest, crc32), file.tell() - _HEADER_BYTES)
        file.write(rest)
        file.seek(0)
        file.write(msgspec.json.encode(header).ljust(_HEADER_BYTES - 1) + b"\n")


def restore[T](path: Path, kind: str, shape: type[T]) -> T:
    """Read what `store` wrote."""

    def array_at(_: type, place: int) -> object:
        arrays.seek(place)
        return np.load(arrays, allow_pickle=False)

    try:
        with path.open("rb") as file:
            header = msgspec.json.decode(file.readline(_HEADER_BYTES), type=_Header)
            check_format(printable(path), header.format, FORMAT)
            data = file.read()
        if header.kind != kind or header.crc32 != zlib.crc32(data):
            raise ValueError("its checksum is wrong" if header.kind == kind else header.kind)
        arrays = io.BytesIO(data)
        return msgspec.msgpack.decode(data[header.array_bytes :], type=shape, dec_hook=array_at)
    except OSError as error:
        raise PdwkitError(f"{printable(path)}: cannot be read ({error.strerror}).") from error
    except (ValueError, EOFError, TypeError) as error:
        raise PdwkitError(
            f"{printable(path)}: is damaged or not a {kind} ({cause_of(error)}), and is left as "
            "it is. Restore a copy, or start afresh with another file."
        ) from error
