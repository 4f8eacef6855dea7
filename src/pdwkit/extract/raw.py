"""The kernels that read raw values, and so are compiled once for each sample type.

Most samples are noise, of which only the power of each cell is ever stored. Keeping more would make
memory, not arithmetic, set the pace.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray, IntArray, Singles
from pdwkit.jit import helper, vector_kernel

Raw = NDArray[Any]
Levels = tuple[float, float, float, float]
"""The raw value of zero, the scale, and the DC offset of I and of Q on that scale."""

# Samples whose power is averaged for detection: the shortest pulse found at full sensitivity.
CELL = 8
# Samples that share a noise floor.
SEGMENT = 4096
# A signal that stays on for longer than this is a carrier, and becomes part of the floor.
LONGEST_PULSE = 2**20
# The columns that describe a segment's noise. Correlation is how many of its samples are worth one
# independent sample, which is over 1 if the noise is oversampled.
FLOOR, CORRELATION = range(2)

# A cell starts a region at twice this many floors, or more in correlated noise. That is two thirds
# of what a pulse of one cell must have, as it may straddle two.
_TRIGGER = 1.9
# Amplitudes below are in units of the noise's root mean square.
_NOISE_AMPLITUDE = 0.89
# Stronger signals count as this strong, or one low sample would end them.
_STRONG_AMPLITUDE = 3.5
# A sample with this much power is signal, whatever came before it.
_SURE_POWER = 16.0
# A cell with this share of its neighbours' power has fewer than two samples of a gap in it.
_LEVEL = 0.8
# A region is expected to be weak until its samples show otherwise, as its first cell was chosen
# for being loud.
_PRIOR_POWER, _PRIOR_SAMPLES = 3.0, 8
# The evidence that ends a region: four samples of noise after a strong signal.
_ENDING_EVIDENCE = 11.5
# A region can outlast the longest pulse only if short dips keep the floor down.
_LONGEST_REGION = LONGEST_PULSE + 8 * SEGMENT


@helper
def _sample(values: Raw, n: int, levels: Levels) -> tuple[np.float32, np.float32]:
    zero, scale, dc_i, dc_q = levels
    # An unsigned index spares the test for a negative one, which costs as much as the rest.
    i, q = np.float32(values[np.uint64(2 * n)]), np.float32(values[np.uint64(2 * n + 1)])
    # Drivers fill in lost samples with zeros, which must not turn into a signal. Unsigned values
    # have no zero, and the compiler drops the test from their loops.
    if zero == 0 and (i == 0) & (q == 0):
        return np.float32(0), np.float32(0)
    return (
        i * np.float32(scale) - np.float32(zero * scale + dc_i),
        q * np.float32(scale) - np.float32(zero * scale + dc_q),
    )


@helper
def _power(values: Raw, n: int, levels: Levels) -> np.float32:
    i, q = _sample(values, n, levels)
    return i * i + q * q


@vector_kernel
def weigh(values: Raw, levels: Levels, power: Singles, cells: Singles) -> None:
    """Write the mean power of each whole cell. `power` is room for that of a segment's samples."""
    for start in range(0, len(cells), SEGMENT // CELL):
        source, means = values[2 * CELL * start :], cells[start : start + SEGMENT // CELL]
        for n in range(CELL * len(means)):
            power[n] = _power(source, n, levels)
        for cell in range(len(means)):
            total = np.float32(0)
            for n in range(CELL):
                total += power[CELL * cell + n]
            means[cell] = total * np.float32(1 / CELL)


@vector_kernel
def convert(values: Raw, levels: Levels, spans: IntArray, iq: Singles, power: Singles) -> None:
    """Write I and Q, interleaved, and the power, of one span of samples after the other."""
    done = 0
    for span in range(len(spans)):
        source = values[2 * spans[span, 0] : 2 * spans[span, 1]]
        pairs, powers = iq[2 * done :], power[done:]
        for n in range(len(source) // 2):
            i, q = _sample(source, n, levels)
            pairs[2 * n], pairs[2 * n + 1], powers[n] = i, q, i * i + q * q
        done += len(source) // 2


@vector_kernel
def find_regions(
    values: Raw,
    levels: Levels,
    cells: Singles,
    noise: FloatArray,
    cell: int,
    taken_to: int,
    known_to: int,
    regions: IntArray,
) -> tuple[int, int]:
    """Write the start and stop of each region. Return their count and the cell to go on from.

    A region is a stretch that stands above the noise. It starts at a loud cell, and grows each way
    until the evidence that the signal has ended is strong (Page's cumulative sum), so a weak pulse
    holds together and strong ones part at a short gap.

    The search begins at `cell`, and no region reaches back past sample `taken_to`. One that is
    still open at sample `known_to` is left for the next call, unless the samples end there.
    """
    count, floors = 0, noise[:, FLOOR]
    while cell < known_to // CELL:
        segment = cell // (SEGMENT // CELL)
        correlation = noise[segment, CORRELATION]
        threshold = np.float32(_TRIGGER * (1 + min(correlation, CELL)) * floors[segment])
        end = min((segment + 1) * (SEGMENT // CELL), known_to // CELL)
        while cell < end and cells[np.uint64(cell)] <= threshold:
            cell += 1
        if cell == end:
            continue
        seed, enough = max(CELL * cell, taken_to), _ENDING_EVIDENCE * math.sqrt(correlation)
        most = np.float32(0)
        for n in range(seed, CELL * (cell + 1)):
            power = _power(values, n, levels)
            seed, most = n if power > most else seed, max(power, most)

        # Forwards from the seed, then backwards, with what was learnt of the signal's strength.
        total, samples, edge, last = _PRIOR_POWER * _PRIOR_SAMPLES, _PRIOR_SAMPLES - 1, seed, seed
        for step in (1, -1):
            limit = min(known_to, seed + _LONGEST_REGION)
            if step < 0:
                limit, last, samples = (
                    max(taken_to, seed - SEGMENT) - 1,
                    edge,
                    samples + edge - seed,
                )
            n, edge, doubt, unsure, amplitude = seed + min(step, 0), seed, 0.0, 0.0, 0.0
            while n != limit and doubt <= enough:
                ratio = _power(values, n, levels) / floors[np.uint64(n) // np.uint64(SEGMENT)]
                unsure += ratio
                if ratio > _SURE_POWER:
                    doubt = 0.0
                    if step > 0 and n % CELL == CELL - 1:
                        n, skipped = _skip_level(cells, n, limit, floors[n // SEGMENT])
                        unsure += skipped
                else:
                    if doubt <= 0:
                        mean = max(total / (samples + abs(n - seed) + 1), _PRIOR_POWER)
                        amplitude = min(math.sqrt(mean), _STRONG_AMPLITUDE)
                    halfway = (amplitude + _NOISE_AMPLITUDE) / 2
                    doubt += (amplitude - _NOISE_AMPLITUDE) * (halfway - math.sqrt(ratio))
                if doubt <= 0:
                    edge, total, doubt, unsure = n, total + unsure, 0.0, 0.0
                n += step
            if step > 0 and n == known_to < len(values) // 2:
                return count, cell
        regions[count, 0], regions[count, 1] = edge, last + 1
        count += 1
        taken_to = last + 1
        cell = last // CELL + 1
    return count, cell


@helper
def _skip_level(cells: Singles, n: int, limit: int, floor: float) -> tuple[int, float]:
    """Pass the cells after sample `n` that lie on a strong pulse's top, up to the segment's end.

    Return the last sample passed, and the power of those passed, in floors.
    """
    cell, total = (n + 1) // CELL, 0.0
    end = min(limit - CELL, (n | (SEGMENT - 1)) + 1) // CELL
    while cell < end:
        if cells[cell] < max(_SURE_POWER * floor, _LEVEL * max(cells[cell - 1], cells[cell + 1])):
            break
        cell, total = cell + 1, total + cells[cell]
    return CELL * cell - 1, CELL * total / floor
