"""The loops of box DBSCAN.

Points go into cells no wider than the thresholds, so that all in a cell are neighbours. Most
questions are then settled between the cells' bounding boxes, found through a k-d tree, and no
list of neighbours is ever stored. A box is an array (2, axes) of low and high corners.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import helper, kernel

Metric = tuple[FloatArray, FloatArray]  # thresholds, periods
Cells = tuple[FloatArray, IntArray, IntArray]  # boxes, where each starts in members, members
Tree = tuple[FloatArray, IntArray, IntArray]  # boxes, (first, end, node to skip to), cell order

# How many pairs between two boxes are neighbours.
NONE, SOME, ALL = range(3)
_BESIDE_A_CORE = -1
_LEAF_CELLS = 12
_PAIRS_TO_TRY_ONE_BY_ONE = 256
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_LARGEST_CELL_NUMBER = 2.0**62


@helper
def _hashed(key: int, value: float, side: float) -> int:
    step = value * (1 / side if side > 0 else 2.0**30)
    step = min(max(step, -_LARGEST_CELL_NUMBER), _LARGEST_CELL_NUMBER)
    return (key + math.floor(step)) * _HASH_MULTIPLIER


@kernel
def fill_cells(
    points: FloatArray,
    reach: FloatArray,
    periods: FloatArray,
    slots: NDArray[np.int32],
    keys: IntArray,
    cell_of: IntArray,
    boxes: FloatArray,
) -> int:
    """Hash points into cells and return how many cells there are.

    A tight cluster often straddles a grid as fine as the thresholds. So a point first tries the one
    cell of its place in a grid twice as coarse, and only if it does not fit there, the fine grid.
    """
    count, axes = points.shape
    for i in range(count):
        keys[i] = 0
    for axis in range(axes):
        period, side = periods[axis], 2 * reach[axis]
        for i in range(count):
            if period < math.inf and not 0 <= points[i, axis] < period:
                points[i, axis] %= period
            keys[i] = _hashed(keys[i], points[i, axis], side)

    cells = 0
    mask = len(slots) - 1
    for i in range(count):
        key, coarse = keys[i], True
        slot = (key >> 30) & mask
        while True:
            cell = int(slots[slot])
            if cell < 0:
                cell = cells
                cells += 1
                slots[slot] = cell
                keys[cell] = key  # that point's own key is no longer needed
                for axis in range(axes):
                    boxes[cell, 0, axis] = boxes[cell, 1, axis] = points[i, axis]
                break
            fits = keys[cell] == key
            for axis in range(axes):
                value, low, high = points[i, axis], boxes[cell, 0, axis], boxes[cell, 1, axis]
                fits &= max(value - low, high - value) <= reach[axis]
            if fits:
                for axis in range(axes):
                    boxes[cell, 0, axis] = min(boxes[cell, 0, axis], points[i, axis])
                    boxes[cell, 1, axis] = max(boxes[cell, 1, axis], points[i, axis])
                break
            slot = (slot + 1) & mask
            if coarse and keys[cell] == key:
                key, coarse = 1, False
                for axis in range(axes):
                    key = _hashed(key, points[i, axis], reach[axis])
                slot = (key >> 30) & mask
        cell_of[i] = cell
    return cells


@kernel
def build_tree(
    boxes: FloatArray,
    reach: FloatArray,
    order: IntArray,
    tree_boxes: FloatArray,
    tree: IntArray,
    stack: IntArray,
) -> None:
    """Lay out a k-d tree of the cells in depth-first order; a leaf skips to the next node."""
    stack[0, 0], stack[0, 1] = 0, len(order)
    depth = 1 if len(order) else 0
    nodes = 0
    while depth:
        depth -= 1
        first, end = stack[depth, 0], stack[depth, 1]
        widest, width, middle = 0, -1.0, 0.0
        for axis in range(len(reach)):
            low, high = math.inf, -math.inf
            for k in range(first, end):
                low = min(low, boxes[order[k], 0, axis])
                high = max(high, boxes[order[k], 1, axis])
            tree_boxes[nodes, 0, axis], tree_boxes[nodes, 1, axis] = low, high
            if (high - low) / reach[axis] > width:
                widest, width, middle = axis, (high - low) / reach[axis], low / 2 + high / 2
        tree[nodes, 0], tree[nodes, 1] = first, end
        nodes += 1
        if end - first > _LEAF_CELLS:
            cut = first
            for k in range(first, end):
                if boxes[order[k], 0, widest] < middle:
                    order[cut], order[k] = order[k], order[cut]
                    cut += 1
            if cut in (first, end):
                cut = (first + end) // 2
            stack[depth, 0], stack[depth, 1] = cut, end
            stack[depth + 1, 0], stack[depth + 1, 1] = first, cut
            depth += 2
    for node in range(nodes - 1, -1, -1):
        is_leaf = tree[node, 1] - tree[node, 0] <= _LEAF_CELLS
        tree[node, 2] = node + 1 if is_leaf else tree[tree[node + 1, 2], 2]


@helper
def _contact(these: FloatArray, a: int, those: FloatArray, b: int, metric: Metric) -> int:
    reach, periods = metric
    some = every = True
    for axis in range(len(reach)):
        gap = max(these[a, 0, axis] - those[b, 1, axis], those[b, 0, axis] - these[a, 1, axis])
        span = max(these[a, 1, axis] - those[b, 0, axis], those[b, 1, axis] - these[a, 0, axis])
        some &= min(gap, periods[axis] - span) <= reach[axis]
        every &= min(span, periods[axis] - gap) <= reach[axis]
    return some + every


@helper
def _near(points: FloatArray, i: int, j: int, metric: Metric) -> bool:
    reach, periods = metric
    near = True
    for axis in range(len(reach)):
        distance = abs(points[i, axis] - points[j, axis])
        near &= min(distance, periods[axis] - distance) <= reach[axis]
    return near


@helper
def _cells_around(cell: int, boxes: FloatArray, k_d: Tree, metric: Metric, found: IntArray) -> int:
    """List the other cells in contact with `cell`, each as 2 * number + (1 if wholly)."""
    tree_boxes, tree, order = k_d
    count = node = 0
    while node < tree[0, 2]:
        if _contact(boxes, cell, tree_boxes, node, metric) == NONE:
            node = tree[node, 2]
            continue
        if tree[node, 2] == node + 1:
            for k in range(tree[node, 0], tree[node, 1]):
                contact = _contact(boxes, cell, boxes, order[k], metric)
                if contact != NONE and order[k] != cell:
                    found[count] = 2 * order[k] + (contact == ALL)
                    count += 1
        node += 1
    return count


@helper
def _any_pair(
    points: FloatArray, members: IntArray, stack: IntArray, bounds: FloatArray, metric: Metric
) -> bool:
    """Say whether two ranges of `members`, in `stack[0]`, hold a pair of neighbours.

    Halving the wider range until boxes decide keeps two full cells from costing n² tests.
    """
    reach = metric[0]
    depth = 1
    while depth:
        depth -= 1
        a, a_end, b, b_end = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
        if (a_end - a) * (b_end - b) <= _PAIRS_TO_TRY_ONE_BY_ONE:
            for i in range(a, a_end):
                for j in range(b, b_end):
                    if _near(points, members[i], members[j], metric):
                        return True
            continue
        wider, widest, width = 0, 0, -1.0
        for side in range(2):
            for axis in range(len(reach)):
                low, high = math.inf, -math.inf
                for k in range(stack[depth, 2 * side], stack[depth, 2 * side + 1]):
                    low = min(low, points[members[k], axis])
                    high = max(high, points[members[k], axis])
                bounds[side, 0, axis], bounds[side, 1, axis] = low, high
                if high > low and (high - low) / reach[axis] > width:
                    wider, widest, width = side, axis, (high - low) / reach[axis]
        contact = _contact(bounds, wider, bounds, 1 - wider, metric)
        if contact == ALL:
            return True
        if contact == SOME:
            low, high = bounds[wider, 0, widest], bounds[wider, 1, widest]
            cut = stack[depth, 2 * wider]
            for k in range(cut, stack[depth, 2 * wider + 1]):
                if points[members[k], widest] - low < high - points[members[k], widest]:
                    members[cut], members[k] = members[k], members[cut]
                    cut += 1
            for k in range(4):
                stack[depth + 1, k] = stack[depth, k]
            stack[depth, 2 * wider] = stack[depth + 1, 2 * wider + 1] = cut
            depth += 2
    return False


@helper
def _root(parent: IntArray, cell: int) -> int:
    while parent[cell] != cell:
        parent[cell] = parent[parent[cell]]
        cell = parent[cell]
    return cell


@kernel
def label(
    points: FloatArray,
    metric: Metric,
    min_pulses: int,
    cells: Cells,
    k_d: Tree,
    scratch: tuple[IntArray, IntArray, FloatArray],
    labels: IntArray,
) -> None:
    """Find the core points, join their cells, and give border points to a core neighbour."""
    boxes, starts, members = cells
    by_cell, stack, bounds = scratch
    found, core_end, parent, number = by_cell[0], by_cell[1], by_cell[2], by_cell[3]
    for cell in range(len(found)):
        around = _cells_around(cell, boxes, k_d, metric, found)
        first, end = starts[cell], starts[cell + 1]
        sure = possible = end - first
        for k in range(around):
            size = starts[found[k] // 2 + 1] - starts[found[k] // 2]
            possible += size
            sure += size * (found[k] & 1)
        # Core points move to the front of their cell.
        core_end[cell] = first
        for i in range(first, end if possible >= min_pulses else first):
            neighbours = sure
            for k in range(around if sure < min_pulses else 0):
                if not found[k] & 1:
                    for j in range(starts[found[k] // 2], starts[found[k] // 2 + 1]):
                        neighbours += _near(points, members[i], members[j], metric)
                        if neighbours >= min_pulses:
                            break
            if neighbours >= min_pulses:
                members[i], members[core_end[cell]] = members[core_end[cell]], members[i]
                core_end[cell] += 1

        parent[cell] = cell
        for k in range(around if core_end[cell] > first else 0):
            other = found[k] // 2
            number[other] = _BESIDE_A_CORE
            if other < cell and core_end[other] > starts[other]:
                mine, theirs = _root(parent, cell), _root(parent, other)
                stack[0, 0], stack[0, 1] = first, core_end[cell]
                stack[0, 2], stack[0, 3] = starts[other], core_end[other]
                if mine != theirs and (
                    found[k] & 1 or _any_pair(points, members, stack, bounds, metric)
                ):
                    parent[max(mine, theirs)] = min(mine, theirs)

    clusters = 0
    for cell in range(len(found)):
        if core_end[cell] > starts[cell]:
            if parent[cell] == cell:
                number[cell] = clusters
                clusters += 1
            number[cell] = number[_root(parent, cell)]
            for i in range(starts[cell], starts[cell + 1]):
                labels[members[i]] = number[cell]

    for cell in range(len(found)):
        if number[cell] == _BESIDE_A_CORE:
            for k in range(_cells_around(cell, boxes, k_d, metric, found)):
                other = found[k] // 2
                for i in range(starts[cell], starts[cell + 1]):
                    for j in range(starts[other], core_end[other]):
                        if labels[members[i]] >= 0:
                            break
                        if _near(points, members[i], members[j], metric):
                            labels[members[i]] = number[other]
