"""Plots as image files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pdwkit.extras import needing
from pdwkit.files import replacing


@contextmanager
def plot(path: Path, rows: int = 1, columns: int = 1) -> Iterator[Any]:
    """Yield a (rows, columns) array of matplotlib axes, then save them in `path`'s format."""
    with needing("plots"):
        # A figure made without pyplot needs no display and leaves no global state.
        from matplotlib.figure import Figure

    figure = Figure(figsize=(4.4 * columns, 3.0 * rows), layout="constrained")
    yield figure.subplots(rows, columns, squeeze=False)
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=90)
