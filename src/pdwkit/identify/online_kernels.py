"""The compiled core of `OnlineSVM`: coordinate ascent on the dual of each pair of classes.

The machine keeps rows in slots. For the row in slot i, of class y, and each other class c,
`alphas[c, i]` is its coefficient in the SVM of y against c, and `margins[c, i]` is that SVM's
output at the row, positive on y's side. There is no bias term, so one coefficient moves at a time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import lean_helper, vector_kernel

# The KKT conditions count as met within this much margin.
TOLERANCE = 0.02
# Steps for one pair after one row. Work that is left over is picked up by the next rows.
_STEPS = 24
# Steps for one pair, for each kept row, when a pair is solved from afar.
_STEPS_PER_ROW = 4
# A class's first rows are kept though they support nothing yet, and so is a row this unlike all
# that it has: they mark the ground that it must hold against classes still to come.
_FIRST_ROWS = 200
_UNLIKE = 0.5
# The features are scaled anew when a spread has changed by this factor, and the rows seen by
# this one since the last time, which bounds the cost.
_SPREAD_CHANGE = 1.2
_ROWS_CHANGE = 1.1

KEPT, SEEN, SCALED_AT = range(3)
MEAN, SQUARES, STRETCH = range(3)


class Machine(NamedTuple):
    """The whole state. Arrays have room for more slots than are in use."""

    counts: IntArray  # by KEPT, SEEN and SCALED_AT
    moments: FloatArray  # for each feature, by MEAN, SQUARES and STRETCH: gamma / variance
    sizes: IntArray  # kept rows of each class
    rows: FloatArray
    codes: IntArray
    bounds: FloatArray
    alphas: FloatArray
    margins: FloatArray
    gram: NDArray[np.float32]


@vector_kernel
def learn(
    machine: Machine,
    rows: FloatArray,
    codes: IntArray,
    bounds: FloatArray,
    gamma: float,
    budget: int,
) -> int:
    """Learn the rows in turn, and return how many of them violated the KKT conditions."""
    likeness = np.empty(len(machine.codes))
    outputs = np.empty(len(machine.sizes))
    members = np.empty(len(machine.codes), dtype=np.int64)
    violations = 0
    for r in range(len(rows)):
        row, code = rows[r], codes[r]
        _count(machine, row)
        new_class = machine.sizes[code] == 0
        nearest = _evaluate(machine, row, code, likeness, outputs)
        violates = new_class
        for c in range(len(outputs)):
            if c != code and machine.sizes[c] > 0 and outputs[c] < 1 - TOLERANCE:
                violates = True
        if not violates and nearest >= _UNLIKE and machine.sizes[code] >= _FIRST_ROWS:
            continue
        slot = machine.counts[KEPT]
        if slot < budget:
            machine.counts[KEPT] += 1
        else:
            slot = _evict(machine, violates)
            if slot < 0:
                continue
            _evaluate(machine, row, code, likeness, outputs)
        _store(machine, slot, row, code, bounds[r], likeness, outputs)
        violations += violates
        # While there is one class there is no boundary for a new scale to move.
        alone = machine.sizes[code] == machine.counts[KEPT]
        afar = _STEPS_PER_ROW * machine.counts[KEPT] + _STEPS
        if (violates or alone) and _scale_is_stale(machine, gamma, new_class):
            _rescale(machine, gamma, likeness, outputs)
            for one in range(len(outputs)):
                for other in range(one):
                    _solve(machine, one, other, afar, members)
        elif violates:
            for c in range(len(outputs)):
                if c != code and outputs[c] < 1 - TOLERANCE:
                    _solve(machine, code, c, afar if new_class else _STEPS, members)
    return violations


@lean_helper
def _count(machine: Machine, row: FloatArray) -> None:
    moments = machine.moments
    machine.counts[SEEN] += 1
    for j in range(len(row)):
        step = row[j] - moments[MEAN, j]
        moments[MEAN, j] += step / machine.counts[SEEN]
        moments[SQUARES, j] += step * (row[j] - moments[MEAN, j])


@lean_helper
def _evaluate(
    machine: Machine, row: FloatArray, code: int, likeness: FloatArray, outputs: FloatArray
) -> float:
    """Fill in the row's kernel values and margins; return its likeness to its own class."""
    rows, codes, alphas, moments = machine.rows, machine.codes, machine.alphas, machine.moments
    for c in range(len(outputs)):
        outputs[c] = 0.0
    nearest = 0.0
    for i in range(machine.counts[KEPT]):
        distance = 0.0
        for j in range(len(row)):
            distance += moments[STRETCH, j] * (rows[i, j] - row[j]) ** 2
        likeness[i] = k = math.exp(-distance)
        if codes[i] == code:
            nearest = max(nearest, k)
            for c in range(len(outputs)):
                outputs[c] += alphas[c, i] * k
        else:
            outputs[codes[i]] -= alphas[code, i] * k
    return nearest


@lean_helper
def _store(
    machine: Machine,
    slot: int,
    row: FloatArray,
    code: int,
    bound: float,
    likeness: FloatArray,
    outputs: FloatArray,
) -> None:
    gram = machine.gram
    for j in range(len(row)):
        machine.rows[slot, j] = row[j]
    machine.codes[slot] = code
    machine.bounds[slot] = bound
    machine.sizes[code] += 1
    likeness[slot] = 1.0
    for i in range(machine.counts[KEPT]):
        gram[slot, i] = gram[i, slot] = likeness[i]
    for c in range(len(outputs)):
        machine.margins[c, slot] = outputs[c]


@lean_helper
def _solve(machine: Machine, one: int, other: int, steps: int, members: IntArray) -> None:
    """Move the coefficient that gains the most, until the pair's KKT conditions hold."""
    if machine.sizes[one] == 0 or machine.sizes[other] == 0:
        return
    codes, alphas, margins = machine.codes, machine.alphas, machine.margins
    bounds, gram = machine.bounds, machine.gram
    count = 0
    for i in range(machine.counts[KEPT]):
        if codes[i] == one or codes[i] == other:
            members[count] = i
            count += 1
    moved, change = members[0], 0.0
    for step in range(steps + 1):
        best, best_change, best_gain = -1, 0.0, TOLERANCE**2 / 2
        for m in range(count):
            i = members[m]
            c = one + other - codes[i]
            sign = 1.0 if codes[i] == codes[moved] else -1.0
            margins[c, i] += sign * change * gram[moved, i]
            slope = 1 - margins[c, i]
            move = min(max(slope, -alphas[c, i]), bounds[i] - alphas[c, i])
            gain = move * (slope - move / 2)
            if gain > best_gain:
                best, best_change, best_gain = i, move, gain
        if best < 0 or step == steps:
            return
        moved, change = best, best_change
        alphas[one + other - codes[moved], moved] += change


@lean_helper
def _evict(machine: Machine, urgent: bool) -> int:
    """Empty a slot and return it; or, unless urgent, return -1 if every row supports something.

    First to go is a row that supports nothing, then the one furthest on the wrong side (most
    likely noise), then the one of least weight. Small classes are spared.
    """
    codes, alphas, margins, sizes = machine.codes, machine.alphas, machine.margins, machine.sizes
    kept = machine.counts[KEPT]
    largest = 0
    for c in range(len(sizes)):
        largest = max(largest, sizes[c])
    spared = min(largest - 1, max(1, kept // (4 * len(sizes))))
    slot, best_rank, best_cost = -1, 3, 0.0
    for i in range(kept):
        if sizes[codes[i]] <= spared:
            continue
        weight, margin = 0.0, math.inf
        for c in range(len(sizes)):
            if c != codes[i] and sizes[c] > 0:
                weight += alphas[c, i]
                margin = min(margin, margins[c, i])
        rank, cost = (0, -margin) if weight == 0 else (1, margin) if margin < 0 else (2, weight)
        if rank < best_rank or (rank == best_rank and cost < best_cost):
            slot, best_rank, best_cost = i, rank, cost
    if best_rank > 0 and not urgent:
        return -1
    code = codes[slot]
    for i in range(kept):
        k = machine.gram[slot, i]
        if codes[i] == code:
            for c in range(len(sizes)):
                margins[c, i] -= alphas[c, slot] * k
        else:
            margins[code, i] += alphas[codes[i], slot] * k
    for c in range(len(sizes)):
        alphas[c, slot] = 0.0
    sizes[code] -= 1
    return slot


@lean_helper
def _stretch(machine: Machine, gamma: float, feature: int) -> float:
    squares = machine.moments[SQUARES, feature]
    return float(gamma * machine.counts[SEEN] / squares) if squares > 0 else 0.0


@lean_helper
def _scale_is_stale(machine: Machine, gamma: float, new_class: bool) -> bool:
    if not new_class and machine.counts[SEEN] < _ROWS_CHANGE * machine.counts[SCALED_AT]:
        return False
    for j in range(machine.rows.shape[1]):
        used, due = machine.moments[STRETCH, j], _stretch(machine, gamma, j)
        if max(used, due) > _SPREAD_CHANGE**2 * min(used, due):
            return True
    return False


@lean_helper
def _rescale(machine: Machine, gamma: float, likeness: FloatArray, outputs: FloatArray) -> None:
    for j in range(machine.rows.shape[1]):
        machine.moments[STRETCH, j] = _stretch(machine, gamma, j)
    machine.counts[SCALED_AT] = machine.counts[SEEN]
    gram = machine.gram
    for slot in range(machine.counts[KEPT]):
        _evaluate(machine, machine.rows[slot], machine.codes[slot], likeness, outputs)
        for i in range(machine.counts[KEPT]):
            gram[slot, i] = likeness[i]
        for c in range(len(outputs)):
            machine.margins[c, slot] = outputs[c]
