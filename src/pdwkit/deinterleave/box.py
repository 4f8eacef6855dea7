"""DBSCAN whose neighbourhood is a box."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave import box_kernels
from pdwkit.errors import UsageError
from pdwkit.grouping import grouped


def box_dbscan(
    points: ArrayLike,
    thresholds: ArrayLike,
    min_pulses: int = 64,
    *,
    periods: Sequence[float | None] | FloatArray | None = None,
) -> IntArray:
    """Cluster `points` (n, d) exactly as DBSCAN does; -1 is noise.

    Two points are neighbours when they differ by at most the threshold on every axis. A core
    point has at least `min_pulses` neighbours, itself included. `periods` gives, for each axis,
    the value at which it wraps, or None (or 0, or inf) if it does not.

    >>> bearings = [[359.0], [0.5], [1.0], [180.0]]
    >>> box_dbscan(bearings, [2.0], min_pulses=3, periods=[360])
    array([ 0,  0,  0, -1])
    """
    values = np.array(points, dtype=np.float64, order="C")
    if values.ndim != 2:
        raise UsageError(f"points must have the shape (n, d), not {values.shape}.")
    if not np.isfinite(values).all():
        raise UsageError("points must be finite. Leave out the rows or axes that are not.")
    reach = _for_each_axis(thresholds, "thresholds", values.shape[1])
    if not all(threshold >= 0 for threshold in reach):
        raise UsageError(f"thresholds must be zero or more, not {reach}.")
    if min_pulses < 1:
        raise UsageError(f"min_pulses must be at least 1, not {min_pulses}.")
    given = _for_each_axis(periods, "periods", values.shape[1])
    wraps = [period if period > 0 else np.inf for period in given]
    return cluster(values, np.array(reach), int(min_pulses), np.array(wraps))


def _for_each_axis(given: object, name: str, axes: int) -> list[float]:
    values = np.asarray(given, dtype=np.float64)
    if values.shape not in ((), (axes,)):
        raise UsageError(f"{name} needs one value for each of the {axes} axes.")
    return list(values.tolist()) if values.ndim else [float(values)] * axes


def cluster(
    points: FloatArray, reach: FloatArray, min_pulses: int, periods: FloatArray
) -> IntArray:
    """Return the labels. Wraps `points` into their periods, in place."""
    count, axes = points.shape
    cell_of = np.empty(count, np.int64)
    boxes = np.empty((count, 2, axes))
    slots = np.full(1 << (2 * count).bit_length(), -1, np.int32)
    cells = box_kernels.fill_cells(
        points, reach, periods, slots, np.empty(count, np.int64), cell_of, boxes
    )
    members, ends = grouped(cell_of, cells)
    starts = np.concatenate(([0], ends))

    tree_boxes = np.empty((2 * cells, 2, axes))
    tree = np.empty((2 * cells, 3), np.int64)
    order = np.arange(cells)
    box_kernels.build_tree(
        boxes, reach, order, tree_boxes, tree, np.empty((cells + 1, 2), np.int64)
    )

    labels = np.full(count, -1, np.int64)
    box_kernels.label(
        points,
        (reach, periods),
        min_pulses,
        (boxes, starts, members),
        (tree_boxes, tree, order),
        (
            np.zeros((4, cells), np.int64),
            np.empty((count + 1, 4), np.int64),
            np.empty((2, 2, axes)),
        ),
        labels,
    )
    return labels
