"""HDF5 files: the Turing benchmark's, gr-pdw's, and any that holds plain arrays."""

from pathlib import Path
from typing import Any

import h5py

from pdwkit.io import gr_pdw, turing
from pdwkit.io.limits import check_unpacked
from pdwkit.io.named_arrays import table_among
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.progress import Progress


def read(path: Path, name: str, options: ReadOptions, progress: Progress) -> Table:
    """Tell the layout by the names of the datasets."""
    datasets: dict[str, Any] = {}

    # Links are not visited, and data kept elsewhere is passed over: only this file is read.
    def note(key: str, item: Any) -> None:
        own = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
        # MATLAB keeps the parts of its cells and objects in groups such as #refs#.
        if own and item.shape is not None and not key.startswith("#"):
            datasets[key] = item

    with h5py.File(path, "r", locking=False) as file:
        file.visititems(note)
        check_unpacked(name, path.stat().st_size, sum(each.nbytes for each in datasets.values()))
        if gr_pdw.is_log(datasets):
            return gr_pdw.read(datasets, file.attrs.get("samp_rate") or options.rate_hz, name)
        if turing.has_layout(datasets):
            return turing.read(datasets, name)
        return table_among(datasets, name, options)
