"""The compiled core of `OnlineSVM`: coordinate ascent on the dual of each pair of classes.

The machine keeps rows in slots. For the row in slot i, of class y, and each other class c,
`alphas[c, i]` is its coefficient in the SVM of y against c, and `margins[c, i]` is that SVM's
output at the row, positive on y's side. There is no bias term, so one coefficient moves at a time.

The loops over slots are in single precision and free of branches, so that they vectorise.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray, IntArray, Singles
from pdwkit.jit import helper, vector_kernel

single = np.float32
_NIL, _ONE, _HALF = single(0), single(1), single(0.5)

# The KKT conditions count as met within this much margin.
_TOLERANCE = 0.02
# Steps for one pair after one row. Work that is left over is picked up by the next rows.
_STEPS = 16
# Steps for one pair, for each of its rows, when it is solved from afar.
_STEPS_PER_ROW = 2
# A class's first rows are kept though they support nothing yet, and so is a row this unlike all
# that it has: they mark the ground that it must hold against classes still to come.
_FIRST_ROWS = 200
_UNLIKE = single(0.5)
# The features are scaled anew when a spread has changed by this factor, and the rows seen by
# this one since the last time, which bounds the cost.
_SPREAD_CHANGE = 1.2
_ROWS_CHANGE = 1.1
# Beyond this squared distance the kernel is nil to single precision.
_FAR = single(40)

KEPT, SEEN, SCALED_AT = range(3)
MEAN, SQUARES, ORIGIN, STRETCH = range(4)
_LIKENESS, _SIGN, _ALPHA, _SLOPE, _ROOM, _GAIN, _OUTPUT = WORK_ROWS = range(7)


class Machine(NamedTuple):
    """The whole state. Arrays have room for more slots than are in use."""

    counts: IntArray  # by KEPT, SEEN and SCALED_AT
    moments: FloatArray  # by MEAN, SQUARES, ORIGIN and STRETCH, for each feature
    sizes: IntArray  # kept rows of each class
    rows: FloatArray  # slot, feature
    scaled: Singles  # feature, slot: (row - origin) × stretch
    codes: NDArray[np.int32]
    bounds: Singles
    alphas: Singles
    margins: Singles
    gram: Singles
    work: Singles  # scratch, by WORK_ROWS


@vector_kernel
def learn(
    machine: Machine, rows: FloatArray, codes: IntArray, bound: float, gamma: float, budget: int
) -> int:
    """Learn the rows in turn, and return how many of them violated the KKT conditions.

    If a value is not finite, learn nothing and return -1.
    """
    for r in range(len(rows)):
        for j in range(rows.shape[1]):
            if not math.isfinite(rows[r, j]):
                return -1
    outputs, sizes = machine.work[_OUTPUT], machine.sizes
    violations = 0
    for r in range(len(rows)):
        row, code = rows[r], codes[r]
        _count(machine, row)
        violates = new_class = sizes[code] == 0
        alike = _evaluate(machine, row, code)
        for c in range(len(sizes)):
            if c != code and sizes[c] > 0 and outputs[c] < 1 - _TOLERANCE:
                violates = True
        if not violates and alike and sizes[code] >= _FIRST_ROWS:
            continue
        slot = machine.counts[KEPT]
        if slot < budget:
            machine.counts[KEPT] += 1
        else:
            slot = _evict(machine, violates)
            if slot < 0:
                continue
            _evaluate(machine, row, code)
        _store(machine, slot, row, code, bound)
        violations += violates
        # While there is one class there is no boundary for a new scale to move.
        alone = sizes[code] == machine.counts[KEPT]
        if (violates or alone) and _scale_is_stale(machine, gamma, new_class):
            _rescale(machine, gamma)
            for one in range(len(sizes)):
                for other in range(one):
                    _solve(machine, one, other, True)
        elif violates:
            for c in range(len(sizes)):
                if c != code and outputs[c] < 1 - _TOLERANCE:
                    _solve(machine, code, c, new_class)
    return violations


@helper
def _count(machine: Machine, row: FloatArray) -> None:
    moments = machine.moments
    machine.counts[SEEN] += 1
    share = 1 / machine.counts[SEEN]
    for j in range(len(row)):
        step = row[j] - moments[MEAN, j]
        moments[MEAN, j] += step * share
        moments[SQUARES, j] += step * (row[j] - moments[MEAN, j])


@helper
def _scaled(machine: Machine, row: FloatArray, feature: int) -> np.float32:
    moments = machine.moments
    return single((row[feature] - moments[ORIGIN, feature]) * moments[STRETCH, feature])


@helper
def _decay(distance: np.float32) -> np.float32:
    """Return exp(-distance) to five digits, as a series for its 64th root: `exp` is scalar."""
    x = (distance if distance < _FAR else _FAR) * single(-1 / 64)
    tail = single(1 / 6) + x * (single(1 / 24) + x * single(1 / 120))
    root = _ONE + x * (_ONE + x * (_HALF + x * tail))
    for _ in range(6):
        root *= root
    return root


@helper
def _evaluate(machine: Machine, row: FloatArray, code: int | np.int64) -> bool:
    """Work out the row's kernel values and margins; return whether its class has one like it."""
    kept, own = machine.counts[KEPT], np.int32(code)
    likeness, codes = machine.work[_LIKENESS], machine.codes
    for i in range(kept):
        likeness[i] = _NIL
    for j in range(len(row)):
        value, column = _scaled(machine, row, j), machine.scaled[j]
        for i in range(kept):
            likeness[i] += (column[i] - value) * (column[i] - value)
    for i in range(kept):
        likeness[i] = _decay(likeness[i])
    alike = False
    for i in range(kept):
        alike |= (codes[i] == own) & (likeness[i] >= _UNLIKE)
    against = machine.alphas[code]
    for c in range(len(machine.sizes)):
        total, other, towards = _NIL, np.int32(c), machine.alphas[c]
        if c != code:
            for i in range(kept):
                pull = towards[i] * single(codes[i] == own) - against[i] * single(codes[i] == other)
                total += pull * likeness[i]
        machine.work[_OUTPUT, c] = total
    return alike


@helper
def _store(machine: Machine, slot: int, row: FloatArray, code: int, bound: float) -> None:
    gram, likeness = machine.gram, machine.work[_LIKENESS]
    for j in range(len(row)):
        machine.rows[slot, j] = row[j]
        machine.scaled[j, slot] = _scaled(machine, row, j)
    machine.codes[slot] = code
    machine.bounds[slot] = bound
    machine.sizes[code] += 1
    likeness[slot] = _ONE
    for i in range(machine.counts[KEPT]):
        gram[slot, i] = gram[i, slot] = likeness[i]
    for c in range(len(machine.sizes)):
        machine.margins[c, slot] = machine.work[_OUTPUT, c]


@helper
def _solve(machine: Machine, one: int, other: int, afar: bool) -> None:
    """Move the coefficient that gains the most, until the pair's KKT conditions hold."""
    if machine.sizes[one] == 0 or machine.sizes[other] == 0:
        return
    kept, codes, work = machine.counts[KEPT], machine.codes, machine.work
    signs, alphas, slopes, rooms, gains = (
        work[_SIGN],
        work[_ALPHA],
        work[_SLOPE],
        work[_ROOM],
        work[_GAIN],
    )
    # Rows of other classes take part with no sign and no room to move.
    first, second = np.int32(one), np.int32(other)
    margins_1, margins_2 = machine.margins[other], machine.margins[one]
    alphas_1, alphas_2, bounds = machine.alphas[other], machine.alphas[one], machine.bounds
    for i in range(kept):
        signs[i] = single(codes[i] == first) - single(codes[i] == second)
        rooms[i] = bounds[i] * abs(signs[i])
    for i in range(kept):
        alphas[i] = alphas_1[i] * single(signs[i] > 0) + alphas_2[i] * single(signs[i] < 0)
    for i in range(kept):
        slopes[i] = _ONE - margins_1[i] * single(signs[i] > 0) - margins_2[i] * single(signs[i] < 0)

    steps = _STEPS + afar * _STEPS_PER_ROW * (machine.sizes[one] + machine.sizes[other])
    for _ in range(steps):
        # Floats that are not negative order as their bits do, and an integer maximum vectorises.
        most = np.int32(0)
        for i in range(kept):
            move = _move(slopes[i], alphas[i], rooms[i])
            gains[i] = gain = move * (slopes[i] - _HALF * move)
            most = max(most, single(gain).view(np.int32))
        best, threshold = 0, np.int32(most).view(single)
        if threshold < _TOLERANCE**2 / 2:
            break
        while best < kept - 1 and gains[best] < threshold:
            best += 1
        move = _move(slopes[best], alphas[best], rooms[best])
        alphas[best] += move
        machine.alphas[one + other - codes[best], best] = alphas[best]
        push, kernel = move * signs[best], machine.gram[best]
        for i in range(kept):
            slopes[i] -= push * signs[i] * kernel[i]

    for i in range(kept):
        margins_1[i] += (_ONE - slopes[i] - margins_1[i]) * single(signs[i] > 0)
    for i in range(kept):
        margins_2[i] += (_ONE - slopes[i] - margins_2[i]) * single(signs[i] < 0)


@helper
def _move(slope: np.float32, alpha: np.float32, bound: np.float32) -> np.float32:
    """Return the best change of one coefficient, which stays between 0 and its bound."""
    move = slope if slope > -alpha else -alpha
    return move if move < bound - alpha else bound - alpha


@helper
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


@helper
def _stretch(machine: Machine, gamma: float, feature: int) -> float:
    squares = machine.moments[SQUARES, feature]
    return math.sqrt(gamma * machine.counts[SEEN] / squares) if squares > 0 else 0.0


@helper
def _scale_is_stale(machine: Machine, gamma: float, new_class: bool) -> bool:
    if not new_class and machine.counts[SEEN] < _ROWS_CHANGE * machine.counts[SCALED_AT]:
        return False
    for j in range(machine.rows.shape[1]):
        used, due = machine.moments[STRETCH, j], _stretch(machine, gamma, j)
        if max(used, due) > _SPREAD_CHANGE * min(used, due):
            return True
    return False


@helper
def _rescale(machine: Machine, gamma: float) -> None:
    kept, moments = machine.counts[KEPT], machine.moments
    machine.counts[SCALED_AT] = machine.counts[SEEN]
    for j in range(machine.rows.shape[1]):
        moments[ORIGIN, j], moments[STRETCH, j] = moments[MEAN, j], _stretch(machine, gamma, j)
        for slot in range(kept):
            machine.scaled[j, slot] = _scaled(machine, machine.rows[slot], j)
    for slot in range(kept):
        _evaluate(machine, machine.rows[slot], np.int64(machine.codes[slot]))
        for i in range(kept):
            machine.gram[slot, i] = machine.work[_LIKENESS, i]
        for c in range(len(machine.sizes)):
            machine.margins[c, slot] = machine.work[_OUTPUT, c]
