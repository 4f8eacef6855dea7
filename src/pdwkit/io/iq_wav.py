"""WAV and RF64 files with I in the left channel and Q in the right."""

import math
import os
from collections.abc import Generator
from contextlib import ExitStack
from typing import IO

import soundfile

from pdwkit.errors import PdwkitError
from pdwkit.extract.extractor import BLOCK
from pdwkit.io.iq import Recording
from pdwkit.io.iq_raw import pieces, sample_bytes
from pdwkit.io.messages import counted

# The sample types that lie in the file as SigMF has them. Others, such as 24 bits, are converted.
_DATATYPES = {
    "PCM_U8": "cu8",
    "PCM_16": "ci16_le",
    "PCM_32": "ci32_le",
    "FLOAT": "cf32_le",
    "DOUBLE": "cf64_le",
}
# Writers to a pipe state about the greatest length that the header can hold.
_UNKNOWN_BYTES = 2**31 - 2**16
# More than this after the stated end is not tags, but samples past the header's 4 GB.
_MOST_TAG_BYTES = 2**20


def read(file: IO[bytes], name: str, size: int | None, stack: ExitStack) -> Recording:
    """Describe a WAV file from which nothing has been read yet."""
    source = file if file.seekable() else os.dup(file.fileno())
    sound = stack.enter_context(soundfile.SoundFile(source))
    if sound.channels != 2:
        raise PdwkitError(
            f"{name}: has {counted(sound.channels, 'channel')}, where IQ has two. "
            "Record the baseband, not the audio."
        )
    stored = _DATATYPES.get(sound.subtype) if sound.endian in ("FILE", "LITTLE") else None
    if stored is None:

        def converted() -> Generator[bytes]:
            while data := bytes(sound.buffer_read(BLOCK, "int32")):
                yield data

        return Recording(
            datatype="ci32_le",
            chunks=converted,
            samples=size and sound.frames,
            rate_hz=sound.samplerate,
        )

    # The library has left the file at the first sample. A recorder that was stopped short has left
    # the length at zero.
    stated = sound.frames * sample_bytes(stored)
    goes_on = stated >= _UNKNOWN_BYTES if size is None else size - stated > _MOST_TAG_BYTES
    data = math.inf if goes_on or not stated else stated
    return Recording(
        datatype=stored,
        chunks=lambda: pieces(file, stored, data),
        samples=size and int(min(size, data)) // sample_bytes(stored),
        rate_hz=sound.samplerate,
    )
