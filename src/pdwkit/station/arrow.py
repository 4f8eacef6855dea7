"""An Arrow stream that comes in pieces, cut at the ends of its messages."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.io.formats import ARROW_STREAM_MAGIC
from pdwkit.io.messages import reading_errors

LARGEST_MESSAGE_BYTES = 256 << 20
_PREFIX_BYTES = 8
_END = ARROW_STREAM_MAGIC + bytes(4)
# From Arrow's Message.fbs: the kinds of message, the fields of one, and a dictionary's id field.
_SCHEMA, _DICTIONARY = 1, 2
_KIND_FIELD, _HEADER_FIELD, _BODY_FIELD = 1, 2, 3
_ID_FIELD = 0


@dataclass
class ArrowDecoder:
    """Reads each record batch with the schema and the dictionaries that came last.

    Several streams may follow one another, as when each is a message of its own.
    """

    schema: bytes = b""
    dictionaries: dict[int, bytes] = field(default_factory=dict)
    pending: list[bytes] = field(default_factory=list)
    missing_bytes: int = 0

    def push(self, data: bytes, name: str) -> Iterator[pl.DataFrame]:
        """Take more bytes, and yield the batches that they complete."""
        self.pending.append(data)
        self.missing_bytes -= len(data)
        if self.missing_bytes > 0:
            return
        rest = memoryview(b"".join(self.pending))
        batches: list[memoryview] = []
        with reading_errors(name, "an Arrow stream"):
            while (size := _size(rest, name)) <= len(rest):
                message, rest = rest[:size], rest[size:]
                if message == _END:
                    continue
                table = _table(message, _PREFIX_BYTES)
                kind = _scalar(message, table, _KIND_FIELD, "<B")
                if kind not in (_SCHEMA, _DICTIONARY):
                    batches.append(message)
                elif kind == _DICTIONARY or message != self.schema:
                    yield from self._frames(batches)
                    batches = []
                    if kind == _SCHEMA:
                        self.schema, self.dictionaries = bytes(message), {}
                    else:
                        header = _table(message, _field(message, table, _HEADER_FIELD))
                        self.dictionaries[_scalar(message, header, _ID_FIELD, "<q")] = bytes(
                            message
                        )
            self.pending, self.missing_bytes = [bytes(rest)], size - len(rest)
            yield from self._frames(batches)

    def cut(self) -> bool:
        """Drop a message that has not ended, and say whether there was one."""
        unfinished, self.pending, self.missing_bytes = any(self.pending), [], 0
        return unfinished

    def _frames(self, batches: list[memoryview]) -> Iterator[pl.DataFrame]:
        if batches:
            stream = io.BytesIO(
                b"".join([self.schema, *self.dictionaries.values(), *batches, _END])
            )
            yield pl.read_ipc_stream(stream)  # it would copy plain bytes once more


def _size(data: memoryview, name: str) -> int:
    """Return the size of the first message, or as much of it as is needed to tell."""
    if len(data) < _PREFIX_BYTES:
        return _PREFIX_BYTES
    if data[:4] != ARROW_STREAM_MAGIC:
        raise ValueError("a message does not start where the last one ended")
    size: int = _PREFIX_BYTES + struct.unpack_from("<I", data, 4)[0]
    if _PREFIX_BYTES < size <= len(data):
        size += _scalar(data, _table(data, _PREFIX_BYTES), _BODY_FIELD, "<Q")
    if size > LARGEST_MESSAGE_BYTES:
        raise PdwkitError(
            f"{name}: has an Arrow batch of over {LARGEST_MESSAGE_BYTES >> 20} MiB, which is the "
            "limit. Send smaller batches."
        )
    return size


def _table(data: memoryview, pointer: int) -> int:
    """Follow a pointer in a FlatBuffer."""
    return pointer + int(struct.unpack_from("<I", data, pointer)[0])


def _field(data: memoryview, table: int, number: int) -> int:
    """Return where a table's field is, or 0 if it is left out."""
    index = table - struct.unpack_from("<i", data, table)[0]
    entry = 4 + 2 * number
    if entry >= struct.unpack_from("<H", data, index)[0]:
        return 0
    offset: int = struct.unpack_from("<H", data, index + entry)[0]
    return offset and table + offset


def _scalar(data: memoryview, table: int, number: int, form: str) -> int:
    place = _field(data, table, number)
    return place and int(struct.unpack_from(form, data, place)[0])
