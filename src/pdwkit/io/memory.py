"""Tables that are in memory already: polars, pandas, Arrow, NumPy, or a dict of arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.io.limits import check_columns
from pdwkit.io.messages import quoted
from pdwkit.io.names import distinct
from pdwkit.io.table import Table

NAME = "the table"


def table_of(source: Any, name: str = NAME) -> Table:
    """Wrap a table without copying its numbers, where their layout allows."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return Table(name=name, frame=source)
    if isinstance(source, np.ndarray) and source.dtype.names:
        source = {column: source[column].ravel() for column in source.dtype.names}
    if isinstance(source, np.ndarray) and source.ndim in (1, 2):
        columns = np.atleast_2d(source.T)
        check_columns(name, len(columns))
        return Table(name=name, frame=_frame(name, [("", each) for each in columns]), headed=False)
    # A pandas table has items too, and read this way it needs no pyarrow.
    if isinstance(source, Mapping) or hasattr(source, "iloc"):
        if getattr(getattr(source, "index", None), "name", None) not in (None, *source):
            source = source.reset_index()
        return Table(name=name, frame=_frame(name, list(source.items())))
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        return Table(name=name, frame=pl.DataFrame(source))
    raise UsageError(
        f"A {type(source).__name__} is not a table of pulses. Pass a path, a polars, pandas or "
        "Arrow table, or a dict of arrays."
    )


def _frame(name: str, columns: list[tuple[Any, Any]]) -> pl.DataFrame:
    names = distinct(str(key) for key, _ in columns)
    series = [_series(key, values) for key, (_, values) in zip(names, columns, strict=True)]
    for column in series:
        if len(column) != len(series[0]):
            raise PdwkitError(
                f"{name}: column {quoted(column.name)} has {len(column):,} values and "
                f"{quoted(names[0])} has {len(series[0]):,}. Give each a value for every pulse."
            )
    return pl.DataFrame(series)


def _series(name: str, values: Any) -> pl.Series:
    if np.isscalar(values):
        values = [values]
    if isinstance(values, np.ndarray):
        if values.ndim == 2 and 1 in values.shape:
            values = values.ravel()
        if values.dtype.kind == "S":
            values = np.char.decode(values, errors="replace")
        elif values.dtype.kind == "O":
            values = values.tolist()
        elif values.dtype.kind in "mM":
            values = values.astype(f"{values.dtype.kind}8[ns]")
        elif not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
    elif hasattr(values, "iloc") and values.dtype.kind in "mM":
        values = values.to_numpy(f"{values.dtype.kind}8[ns]")
    elif hasattr(values, "iloc") and hasattr(values, "cat"):
        codes = pl.Series(values.cat.codes.to_numpy()).replace(-1, None)
        return _series(name, values.cat.categories.to_series()).gather(codes)
    # Text that pandas keeps as Arrow is taken as it is.
    elif hasattr(values, "iloc") and values.dtype.kind == "O" and not _is_arrow(values.dtype):
        values = values.astype(object).where(values.notna(), None).tolist()
    return pl.Series(name, values, strict=False)


def _is_arrow(kind: Any) -> bool:
    return getattr(kind, "storage", None) == "pyarrow"
