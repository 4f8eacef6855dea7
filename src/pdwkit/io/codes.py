"""A column of labels, numbers or text, as a code for each row."""

from typing import Any

import numpy as np
import polars as pl

from pdwkit.arrays import IntArray
from pdwkit.errors import PdwkitError
from pdwkit.io.messages import quoted
from pdwkit.io.table import Table, blocks
from pdwkit.pulses import NO_EMITTER


def label_values(table: Table, column: str) -> pl.Series:
    """Return a column's values in order, without blanks and -1."""
    values = table.frame.lazy().select(_label(table, column).unique().drop_nulls().sort())
    return values.collect(engine="streaming").to_series()


def codes(table: Table, column: str, rows: int) -> tuple[IntArray, list[Any]]:
    """Return each row's index into the column's values, or -1; and the values."""
    values = label_values(table, column)
    found = np.full(rows, NO_EMITTER, dtype=np.int64)
    start = 0
    for block in blocks(table.frame.select(_label(table, column))) if len(values) else ():
        code = block.to_series().replace_strict(values, np.arange(len(values)), default=NO_EMITTER)
        found[start : start + len(block)] = code.to_numpy()
        start += len(block)
    # Blanks make floats of a column of whole numbers.
    if values.dtype.is_float() and ((values % 1 == 0) & (values.abs() < 2**53)).all():
        values = values.cast(pl.Int64)
    return found, values.to_list()


def _label(table: Table, column: str) -> pl.Expr:
    kind = table.frame.collect_schema()[column]
    label = pl.nth(table.columns.index(column))
    if kind.is_nested() or kind in (pl.Binary, pl.Object):
        raise PdwkitError(
            f"{table.name}: column {quoted(column)} holds neither numbers nor text. Name another."
        )
    if kind.is_integer():
        return pl.when(label != NO_EMITTER).then(label) if kind.is_signed_integer() else label
    if kind.is_numeric():
        label = label.cast(pl.Float64)
        return pl.when(label.is_finite() & (label != NO_EMITTER)).then(label)
    label = label.cast(pl.String).str.strip_chars()
    return pl.when(~label.is_in(["", str(NO_EMITTER)])).then(label)
