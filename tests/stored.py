"""A state by way of the file that a stream's checkpoint is."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from pdwkit.live.stored import restore, store


def stored_bytes(state):
    # Some tests save after every byte, and cannot wait for the disk each time.
    with TemporaryDirectory() as folder, patch("pdwkit.files.flush", lambda _: None):
        store(path := Path(folder) / "state", "state", state)
        return path.read_bytes()


def restored(data, shape):
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "state").write_bytes(data)
        return restore(path, "state", shape)
