"""NumPy's `.npy` and `.npz` files. Pickled objects are never loaded."""

import zipfile
from pathlib import Path

import numpy as np

from pdwkit.io.limits import check_archive
from pdwkit.io.named_arrays import table_among
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.progress import Progress


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Read one array, or the table among an archive's arrays."""
    if not zipfile.is_zipfile(path):
        return table_among({"": np.lib.format.open_memmap(path, mode="r")}, name, options)
    check_archive(path, name)
    with np.load(path, allow_pickle=False) as archive:
        return table_among(dict(archive), name, options)
