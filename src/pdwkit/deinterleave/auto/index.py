"""Which gates may take each pulse, found without looking at the others."""

import math
from collections.abc import Iterator

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.gates import BINS, Gates
from pdwkit.deinterleave.auto.logarithm import fine_log
from pdwkit.jit import helper, kernel
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, PW, RF, Pulses

_INDEX_BINS = 512
_BINS_A_DEGREE = _INDEX_BINS / FULL_CIRCLE_DEG
# A bearing is followed if it turns no faster than its known slope and this.
_FASTEST_TURN_DEG_A_US = 1e-5
# A block of this size is still in the processor's cache when its gates are weighed.
_BLOCK_PULSES, _BLOCK_PAIRS = 4096, 16_384

Masks = NDArray[np.uint64]
# The block's first pulse. For each pulse: its log width, and where its gates end in the last array.
Block = tuple[int, FloatArray, IntArray, IntArray]


def blocks(gates: Gates, entered: BoolArray, pulses: Pulses) -> Iterator[Block]:
    """List each pulse's gates, of those that are `entered`."""
    if not len(listed := entered.nonzero()[0]):
        return
    masks = np.zeros((AOA + 1, _INDEX_BINS + 1, (len(listed) + 63) // 64), np.uint64)
    grid = np.zeros((AOA + 1, 2))
    _fill(gates, listed, masks, grid, pulses.toa_us[0], pulses.toa_us[-1])
    log_widths, first = pulses.features[:, PW].copy(), 0
    _take_logs(log_widths)
    while first < len(pulses):
        own = slice(first, first + _BLOCK_PULSES)
        features = pulses.features[own]
        ends = np.empty(len(features), np.int64)
        numbers = np.empty(_BLOCK_PAIRS + len(listed) + 1, np.int64)
        count = _look_up(masks, grid, listed, features, log_widths[own], ends, numbers)
        yield first, log_widths[own], ends[:count], numbers
        first += count


@kernel
def _take_logs(values: FloatArray) -> None:
    for i in range(len(values)):
        values[i] = fine_log(values[i]) + (0.0 if values[i] > 0 else math.nan)


@kernel
def _fill(
    gates: Gates,
    listed: IntArray,
    masks: Masks,
    grid: FloatArray,
    first_us: float,
    last_us: float,
) -> None:
    """For bins of frequency, width and bearing, set a bit for each gate that may reach them.

    The last bin has them all, for pulses that lack the value. `grid` gets start and scale.
    """
    for axis in (RF, PW, AOA):
        start, end = math.inf, -math.inf
        for number in listed:
            gate = gates[number]
            if gate["scale"][axis]:
                start = min(start, gate["low"][axis])
                end = max(end, gate["low"][axis] + BINS / gate["scale"][axis])
        if start < end:
            grid[axis, 0], grid[axis, 1] = start, _INDEX_BINS / (end - start)
        for k, number in enumerate(listed):
            gate, bit = gates[number], np.uint64(1) << np.uint64(k % 64)
            first, last = 0, _INDEX_BINS - 1
            low, high = gate["low"][axis], gate["low"][axis] + BINS / gate["scale"][axis]
            if gate["scale"][axis] and axis != AOA:
                first, last = _bin(grid, axis, low), _bin(grid, axis, high)
            elif gate["scale"][axis]:
                age = max(abs(first_us - gate["bearing_us"]), abs(last_us - gate["bearing_us"]))
                turn = abs(gate["slope"]) * min(age, gate["slope_reach_us"] + last_us - first_us)
                turn += _FASTEST_TURN_DEG_A_US * (last_us - first_us)
                if high - low + 2 * turn < FULL_CIRCLE_DEG:
                    first = math.floor((gate["bearing"] + low - turn) * _BINS_A_DEGREE)
                    last = math.floor((gate["bearing"] + high + turn) * _BINS_A_DEGREE)
            masks[axis, _INDEX_BINS, k // 64] |= bit
            for place in range(first, last + 1):
                masks[axis, place & (_INDEX_BINS - 1), k // 64] |= bit


@helper
def _bin(grid: FloatArray, axis: int, value: float) -> int:
    place = (value - grid[axis, 0]) * grid[axis, 1]
    if not math.isfinite(place):
        return _INDEX_BINS
    return int(min(max(place, 0.0), _INDEX_BINS - 1.0))


@kernel
def _look_up(
    masks: Masks,
    grid: FloatArray,
    listed: IntArray,
    features: FloatArray,
    log_widths: FloatArray,
    ends: IntArray,
    numbers: IntArray,
) -> int:
    """Return for how many pulses there was room."""
    count, done = np.uint64(0), 0
    for i in range(len(features)):
        rf, pw = (
            np.uint64(_bin(grid, RF, features[i, RF])),
            np.uint64(_bin(grid, PW, log_widths[i])),
        )
        aoa = np.uint64(_INDEX_BINS)
        if math.isfinite(features[i, AOA]):
            aoa = np.uint64(math.floor(features[i, AOA] * _BINS_A_DEGREE) & (_INDEX_BINS - 1))
        for word in range(masks.shape[2]):
            bits = masks[RF, rf, word] & masks[PW, pw, word] & masks[AOA, aoa, word]
            # Which word has a bit cannot be predicted, so the first is stored without a branch.
            while True:
                numbers[count] = 64 * word + np.int64(trailing_zeros(bits))
                count += np.uint64(bits != 0)
                bits &= bits - np.uint64(1)
                if not bits:
                    break
        ends[i], done = count, i + 1
        if count > _BLOCK_PAIRS:
            break
    for pair in range(count):
        numbers[pair] = listed[np.uint64(numbers[pair])]
    return done
