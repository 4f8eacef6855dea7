"""A trained model on disk: arrays in safetensors, settings as JSON. Loading runs no code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from pdwkit.errors import PdwkitError
from pdwkit.files import check_format, replacing

FORMAT = 1
# One entry holds everything, because safetensors orders several at random and equal models
# should be equal files.
_ENTRY = "pdwkit"

Arrays = Mapping[str, NDArray[Any]]


def write_model(path: Path | str, kind: str, settings: Mapping[str, Any], arrays: Arrays) -> None:
    """Store a model whole or not at all. `settings` is anything that JSON can hold."""
    # safetensors stores memory as it lies, which scrambles any other order.
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = json.loads(json.dumps({"format": FORMAT, "kind": kind, "settings": dict(settings)}))
    entry = json.dumps({**header, "crc32": _checksum(header, plain)})
    with replacing(Path(path)) as temporary:
        temporary.write_bytes(safetensors.numpy.save(plain, {_ENTRY: entry}))


def read_model(path: Path | str) -> tuple[str, dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the kind, settings and arrays that `write_model` was given."""
    if not Path(path).is_file():
        raise PdwkitError(f"{path}: no such model file. `pdwkit train` makes one.")
    try:
        with safetensors.safe_open(path, framework="numpy") as stored:
            header = json.loads(stored.metadata()[_ENTRY])
            check_format(path, header["format"], FORMAT)
            names = stored.keys()
            arrays = {name: stored.get_tensor(name) for name in names}
        intact = header.pop("crc32") == _checksum(header, arrays)
    except OSError as error:
        raise PdwkitError(f"{path}: cannot be read ({error}). Check its permissions.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise PdwkitError(
            f"{path}: not a pdwkit model, or a damaged one. Give a file made by `pdwkit train`."
        ) from error
    if not intact:
        raise PdwkitError(f"{path}: the model is damaged (wrong checksum). Copy or train it again.")
    return header["kind"], header["settings"], arrays


def _checksum(header: Mapping[str, Any], arrays: Arrays) -> int:
    """safetensors checks sizes only, and a changed weight would give wrong answers silently."""
    crc = zlib.crc32(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), crc)
        crc = zlib.crc32(array.tobytes(), crc)
    return crc
