"""How large an input may be. Each limit is far above any real file."""

import zipfile
from pathlib import Path

from pdwkit.errors import PdwkitError

LINE_BYTES = 1 << 20
COLUMNS = 10_000
# Titles and comments above the header. As many lines again show what the table looks like.
PREAMBLE_LINES = 1000
# Pulse tables pack about 4 to 1, and the most regular about 30 to 1. Deflate stops at 1,030.
PACKING_RATIO = 200
# Below this size, unpacking is quick whatever the ratio.
SMALL_BYTES = 64 << 20
# For the formats that can only be loaded whole.
WHOLE_BYTES = 2 << 30
SHEET_CELLS = 50_000_000


def check_columns(name: str, count: int) -> None:
    """Refuse a table that is too wide."""
    if count > COLUMNS:
        raise PdwkitError(
            f"{name}: has {count:,} columns, and the limit is {COLUMNS:,}. "
            "Save it with a row for each pulse and a column for each field."
        )


def check_unpacked(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse a file that unpacks to far more than a table does."""
    if unpacked_bytes > max(SMALL_BYTES, PACKING_RATIO * packed_bytes):
        raise PdwkitError(
            f"{name}: unpacks to over {PACKING_RATIO} times its size, which is the limit. "
            "If it is a real table, save it without compression."
        )


def check_whole(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse a file that is too large to load at once."""
    check_unpacked(name, packed_bytes, unpacked_bytes)
    if unpacked_bytes > WHOLE_BYTES:
        raise PdwkitError(
            f"{name}: unpacks to over {WHOLE_BYTES >> 30} GiB, the limit for its format. "
            "Save it as Parquet or CSV."
        )


def check_archive(path: Path, name: str) -> None:
    """Refuse a zip archive that is too large to load at once."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_whole(name, path.stat().st_size, unpacked)
