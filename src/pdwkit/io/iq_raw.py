"""Samples with no header: in a file, in an open stream or in an array."""

import math
from collections.abc import Generator
from typing import IO, Any

from numpy.typing import NDArray

from pdwkit.errors import UsageError
from pdwkit.extract.extractor import BLOCK
from pdwkit.extract.samples import Encoding
from pdwkit.io.iq import Recording


def sample_bytes(datatype: str) -> int:
    """Return the size of one complex sample."""
    return 2 * Encoding.of(datatype).dtype.itemsize


def pieces(file: IO[bytes], datatype: str, size: float = math.inf) -> Generator[bytes]:
    """Yield the next `size` bytes of a file, or as many as it has."""
    while size > 0 and (data := file.read(int(min(size, BLOCK * sample_bytes(datatype))))):
        size -= len(data)
        yield data


def from_file(file: IO[bytes], datatype: str, size: int | None) -> Recording:
    """Describe a file that holds nothing but samples, of `size` bytes if that is known."""
    samples = None if size is None else size // sample_bytes(datatype)
    return Recording(datatype=datatype, chunks=lambda: pieces(file, datatype), samples=samples)


def from_array(samples: NDArray[Any]) -> Recording:
    """Describe complex samples in memory."""
    if samples.ndim != 1 or samples.dtype.kind != "c":
        raise UsageError(
            f"The samples are {samples.dtype} of shape {samples.shape}. "
            "Give a one-dimensional complex array: I + 1j * Q."
        )

    def chunks() -> Generator[bytes]:
        for start in range(0, len(samples), BLOCK):
            yield samples[start : start + BLOCK].astype("<c8", copy=False).tobytes()

    return Recording(datatype="cf32_le", chunks=chunks, samples=len(samples))
