"""Folders of captures, and for results. Importing this loads no numerical library."""

import os
import tempfile
from pathlib import Path

from pdwkit.errors import PdwkitError
from pdwkit.io.formats import FORMATS, extension
from pdwkit.io.iq import is_recording
from pdwkit.io.messages import printable


def captures_in(folder: Path) -> list[Path]:
    """Return the files whose extension is a capture's, and not that of notes or settings too."""
    known = {each for _, names, _ in FORMATS.values() for each in names.split()} - {"txt", "json"}
    try:
        paths = [each for each in sorted(folder.iterdir()) if not each.name.startswith(".")]
        return [p for p in paths if (extension(p) in known or is_recording(p)) and p.is_file()]
    except OSError as error:
        raise PdwkitError(
            f"{printable(folder)}: cannot be read ({error.strerror}). Check its permissions."
        ) from error


def check_writable(folder: str | Path) -> None:
    """Refuse a folder that cannot take files, before the work is done. Leaves nothing behind."""
    place = Path(folder).absolute()
    try:
        nearest = next(each for each in (place, *place.parents) if os.path.lexists(each))
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise PdwkitError(
            f"{printable(folder)}: cannot be written ({error.strerror}). Choose another --out."
        ) from error
