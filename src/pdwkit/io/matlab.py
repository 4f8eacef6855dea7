"""MATLAB's `.mat` files."""

import math
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from pdwkit.errors import PdwkitError
from pdwkit.io.limits import check_whole
from pdwkit.io.named_arrays import table_among
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.progress import Progress

# From version 7.3 on, a file is HDF5.
_HDF5_VERSION = 2


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Read vectors, a matrix, a struct of vectors or an array of structs."""
    with path.open("rb") as file:
        if scipy.io.matlab.matfile_version(file)[0] == _HDF5_VERSION:
            from pdwkit.io import hdf5

            return hdf5.read(path, name, options, progress)
        # SciPy cannot list a file that holds an object, such as a table; it can load the rest.
        with suppress(TypeError):
            cells = sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(file))
            check_whole(name, path.stat().st_size, cells * np.dtype(np.float64).itemsize)
        variables = scipy.io.loadmat(file, simplify_cells=True)
    arrays = dict(_arrays("", variables))
    if not arrays:
        raise PdwkitError(
            f"{name}: holds no arrays, and only MATLAB reads its own table objects. "
            "Use writetable, or save table2struct(T, 'ToScalar', true)."
        )
    return table_among(arrays, name, options)


def _arrays(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        value = {key: [_blank_if_empty(each[key]) for each in value] for key in value[0]}
    if isinstance(value, dict):
        for key, inner in value.items():
            if not key.startswith("__"):
                yield from _arrays(posixpath.join(path, key), inner)
    elif not isinstance(value, scipy.io.matlab.MatlabOpaque):
        yield (
            path,
            np.atleast_1d(np.array(value, dtype=object) if isinstance(value, list) else value),
        )


def _blank_if_empty(value: Any) -> Any:
    return None if isinstance(value, np.ndarray) and not value.size else value
