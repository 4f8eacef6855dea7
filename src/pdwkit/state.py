"""Stateful objects as bytes, without pickle.

A stateful class is a dataclass whose fields are numbers, text, arrays, other such dataclasses,
or lists, tuples and dicts of these, all fully annotated.
"""

import io
from typing import Any

import msgspec
import numpy as np


def pack(value: object) -> bytes:
    """Return `value` as MessagePack, with each array in NumPy's own format."""
    return msgspec.msgpack.encode(value, enc_hook=_encode)


def unpack[T](data: bytes, kind: type[T]) -> T:
    """Rebuild what `pack` was given. Raises `ValueError` or `EOFError` on damaged data.

    >>> unpack(pack({"times": np.arange(3)}), dict[str, np.ndarray])
    {'times': array([0, 1, 2])}
    """
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_decode)


def _encode(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    return buffer.getvalue()


def _decode(kind: type, value: bytes) -> object:
    return np.load(io.BytesIO(value), allow_pickle=False)
