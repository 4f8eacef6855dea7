"""The stretches of samples that stand above the noise.

A loud cell starts a region. It grows each way until the evidence that the signal has ended is
strong (Page's cumulative sum), so a weak pulse holds together and strong ones part at a short gap.
"""

import math

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.extract.floor import LONGEST_PULSE, SEGMENT
from pdwkit.extract.samples import CELL, Singles
from pdwkit.jit import kernel

# Amplitudes below are in units of the noise's root mean square.
_NOISE_AMPLITUDE = 0.89
# Stronger signals count as this strong, or one low sample would end them.
_STRONG_AMPLITUDE = 3.5
# A sample with this much power is signal, whatever came before it.
_SURE_POWER = 16.0
# A region is expected to be weak until its samples show otherwise, as its first cell was chosen
# for being loud.
_PRIOR_POWER, _PRIOR_SAMPLES = 3.0, 8
# The evidence that ends a region: four samples of noise after a strong signal.
_ENDING_EVIDENCE = 11.5
# A region can outlast the longest pulse only if short dips keep the floor down.
_LONGEST_REGION = LONGEST_PULSE + 8 * SEGMENT


@kernel
def find_regions(
    power: Singles,
    cells: Singles,
    floors: FloatArray,
    correlation: float,
    trigger: float,
    cell: int,
    taken_to: int,
    known_to: int,
    regions: IntArray,
) -> tuple[int, int]:
    """Write the start and stop of each region. Return their count and the cell to go on from.

    The search begins at `cell`, and no region reaches back past sample `taken_to`. One that is
    still open at sample `known_to` is left for the next call, unless the samples end there.
    """
    count, enough = 0, _ENDING_EVIDENCE * math.sqrt(correlation)
    while cell < known_to // CELL:
        segment = cell // (SEGMENT // CELL)
        threshold = np.float32(trigger * floors[segment])
        end = min((segment + 1) * (SEGMENT // CELL), known_to // CELL)
        # An unsigned index spares the test for a negative one, which costs as much as the rest.
        while cell < end and cells[np.uint64(cell)] <= threshold:
            cell += 1
        if cell == end:
            continue
        seed = CELL * cell
        for n in range(seed + 1, seed + CELL):
            seed = n if power[n] > power[seed] else seed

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
                ratio = power[np.uint64(n)] / floors[np.uint64(n) // np.uint64(SEGMENT)]
                unsure += ratio
                if ratio > _SURE_POWER:
                    doubt = 0.0
                else:
                    if doubt <= 0:
                        mean = max(total / (samples + abs(n - seed) + 1), _PRIOR_POWER)
                        amplitude = min(math.sqrt(mean), _STRONG_AMPLITUDE)
                    halfway = (amplitude + _NOISE_AMPLITUDE) / 2
                    doubt += (amplitude - _NOISE_AMPLITUDE) * (halfway - math.sqrt(ratio))
                if doubt <= 0:
                    edge, total, doubt, unsure = n, total + unsure, 0.0, 0.0
                n += step
            if step > 0 and n == known_to < len(power):
                return count, cell
        regions[count, 0], regions[count, 1] = edge, last + 1
        count += 1
        taken_to = last + 1
        cell = last // CELL + 1
    return count, cell
