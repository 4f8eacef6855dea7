"""The noise floor and the DC offset, followed through a recording.

Each segment's level is the mean of its quiet cells, so pulses do not raise it even at a high duty
cycle. A rise in level that lasts becomes the floor, from the segment where it began. If the rise
has a constant envelope it is a long pulse, and the old floor is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.extract.samples import CELL, Singles, Window
from pdwkit.jit import helper, kernel, vector_kernel

SEGMENT = 4096
# A signal that stays on for longer than this is a carrier, and becomes part of the floor.
LONGEST_PULSE = 2**20

_CELLS = SEGMENT // CELL
# A noise-like rise that lasts this many segments is a new floor, and a shorter one is a burst.
_LASTING = 5
# Cells up to this multiple of the level are quiet. White noise varies little from cell to cell, so
# a tighter bound takes in all but 1 in 250 of them and keeps out more of any weak pulses.
_QUIET, _QUIET_IF_WHITE, _WHITE_SPREAD = 3.0, 2.2, 1.4 / CELL
# A level rests on at least this many cells, as the lowest few are low by chance.
_FEWEST_QUIET = 8
# Variance over squared mean of the cells' power: white noise has 1 / CELL, a carrier far less.
_STEADY_SPREAD = 0.5 / CELL
# A steady signal that raises the level by less is too weak to be followed as a pulse.
_PULSE_RISE = 3.5
# In a file without noise, what lies 70 dB under the strongest signal nearby is rounding error.
_DYNAMIC_RANGE = 1e7
# The DC offset moves half way to the mean of this many quiet samples.
_DC_INERTIA = 2048
# A first guess at the DC offset is taken if it lowers the level to this share.
_QUIETER = 0.7

_LEVEL, _SPREAD, _PEAK = range(3)


@dataclass
class NoiseFloor:
    """The floor of each segment of a sliding window, known some segments behind its end."""

    least: float
    floors: FloatArray = field(default_factory=lambda: np.empty(0))
    # How many samples of noise are worth one independent sample: over 1 if it is oversampled.
    correlation: float = 1.0
    carrier_segments: int = 0
    # Level, spread and peak from `_LASTING` segments before the first unknown floor onwards.
    summaries: FloatArray = field(default_factory=lambda: np.empty((0, 3)))
    # The last floor before its neighbours had their say, and how many segments it has been kept.
    kept: FloatArray = field(default_factory=lambda: np.zeros(2))

    def add(self, window: Window, start: int, *, final: bool) -> None:
        """Take in the window's samples from `start`: whole segments, unless they are the last."""
        new = _summaries(window, start)
        levels, spreads = new[:, _LEVEL], new[:, _SPREAD]
        audible = (levels > 4 * self.least) & (levels < np.inf)
        steady = spreads < _STEADY_SPREAD
        self.carrier_segments += int(np.count_nonzero(audible & steady))
        noise = sorted(spreads[audible & ~steady].tolist())
        if noise:
            # The spread tends to 1 as noise stays correlated for longer than a cell.
            spread = min(noise[len(noise) // 2], 1.0)
            self.correlation = max(CELL * spread / (1 - 0.9 * spread**2), 1.0)

        before = self.summaries
        if not len(before):
            before = new[:1].repeat(_LASTING, axis=0)
            self.kept[0] = np.nan_to_num(levels.min(), posinf=0)
        summaries = np.concatenate([before, new])
        if final:
            summaries = np.concatenate([summaries, summaries[-1:].repeat(_LASTING, axis=0)])
        floors = np.empty(len(summaries) - 2 * _LASTING)
        _follow(summaries, self.least, self.kept, floors)
        self.summaries = summaries[len(floors) :]
        self.floors = np.concatenate([self.floors, floors])

    def leftover_dc(self, window: Window) -> tuple[float, float]:
        """Return by how much to move the DC offset, judging by the newest segment with a floor."""
        start = (len(self.floors) - 1) * SEGMENT
        part = window.part(start, start + SEGMENT)
        return _quiet_mean(part.iq, part.cells, _QUIET * self.floors[-1], _DC_INERTIA)


def first_dc(window: Window, fill: Callable[[tuple[float, float]], object]) -> tuple[float, float]:
    """Return the DC offset of the first samples, which `fill` puts in the window less an offset."""

    def level_without(dc: tuple[float, float]) -> float:
        fill(dc)
        return float(_summaries(window, 0)[:, _LEVEL].min())

    level = level_without((0.0, 0.0))
    cells = window.iq[: 2 * CELL * len(window.cells)].view(np.complex64).reshape(-1, CELL)
    means = cells[window.cells > 0].mean(axis=1)
    if len(means) < _FEWEST_QUIET:
        return 0.0, 0.0
    move = _quiet_mean(window.iq, window.cells, _QUIET * level, _DC_INERTIA)
    median = float(np.median(means.real)), float(np.median(means.imag))
    centred = level_without(median)
    # Pulses at the centre frequency also move the median, but taking it off brings no more quiet.
    # And under a large offset, noise with dropouts passes for clean pulses with silence between.
    return median if centred < _QUIETER * level or centred > level == 0 else move


def _summaries(window: Window, start: int) -> FloatArray:
    summaries = np.empty((-(-(len(window) - start) // SEGMENT), 3))
    _summarise(window.power, window.cells, start // CELL, summaries)
    return summaries


@vector_kernel
def quiet_level(cells: Singles, least: float, fewest: int) -> tuple[float, float]:
    """Return the mean power of the quietest group of cells from `least` up, and its spread."""
    # Floats of one sign order as their bits do, and a minimum of integers vectorises.
    lowest, limit = np.int32(2**31 - 1), np.float32(least)
    for n in range(len(cells)):
        lowest = min(lowest, np.float32(cells[n] if cells[n] >= limit else np.inf).view(np.int32))
    limit, quiet = np.float32(_QUIET * np.int32(lowest).view(np.float32)), _QUIET_IF_WHITE
    while True:
        count, total, squares = _tally(cells, np.float32(least), limit)
        spread = squares * count / total**2 - 1
        if count < fewest and limit < np.inf:
            limit = np.float32(max(2.0 * limit, 1e-30))
        elif quiet * total > 1.02 * count:
            limit = np.float32(quiet * total / count * limit)
        elif spread > _WHITE_SPREAD and quiet < _QUIET:
            quiet = _QUIET
        elif total > 0:
            # Leaving out the loud cells shrinks both figures where noise is correlated.
            return total / count * limit * (1 + 1.6 * min(spread, 0.7) ** 3), spread * (1 + spread)
        else:
            return 0.0, 0.0


@helper
def _tally(cells: Singles, least: np.float32, limit: np.float32) -> tuple[float, float, float]:
    """Count the cells within bounds, and sum them and their squares as shares of `limit`."""
    count = total = squares = np.float32(0)
    scale = np.float32(1 / max(limit, 1e-37))
    for n in range(len(cells)):
        inside = (cells[n] >= least) & (cells[n] <= limit)
        share = cells[n] * scale if inside else np.float32(0)
        count += np.float32(inside)
        total += share
        squares += share * share
    return np.float64(count), np.float64(total), np.float64(squares)


@kernel
def _summarise(power: Singles, cells: Singles, first_cell: int, summaries: FloatArray) -> None:
    for segment in range(len(summaries)):
        # A last, short segment borrows from the one before.
        stop = min(first_cell + (segment + 1) * _CELLS, len(cells))
        start = max(stop - _CELLS, 0)
        part = cells[start:stop]
        fewest = min(_FEWEST_QUIET, 1 + len(part) // 16)
        bits, lowest, highest = part.view(np.int32), np.int32(1), np.int32(0)
        for n in range(len(bits)):
            lowest, highest = min(lowest, bits[n]), max(highest, bits[n])
        if highest == 0:
            level, spread = np.inf, 1.0  # nothing but zeros: no news of the noise
        else:
            dropouts = lowest == 0 and _is_noisy(power[CELL * start : CELL * stop])
            level, spread = quiet_level(part, 1e-37 if dropouts else 0.0, fewest)
        summaries[segment, _LEVEL], summaries[segment, _SPREAD] = level, spread
        summaries[segment, _PEAK] = np.int32(highest).view(np.float32)


@helper
def _is_noisy(power: Singles) -> bool:
    """Tell noise with dropouts from clean pulses in silence, by how often the power leaps."""
    pairs = leaps = 0
    for n in range(len(power) - 1):
        low, high = min(power[n], power[n + 1]), max(power[n], power[n + 1])
        pairs += low > 0
        leaps += (low > 0) & (high > 1.5 * low)
    return pairs > SEGMENT // 8 and leaps > 0.4 * pairs


@kernel
def _follow(summaries: FloatArray, least: float, kept: FloatArray, floors: FloatArray) -> None:
    floor, kept_for = kept[0], kept[1]
    for n in range(len(floors)):
        at, before = n + _LASTING, floor
        floor, kept_for = _next_floor(summaries, at, max(floor, least), kept_for)
        # A step lies somewhere within a segment, so the higher neighbour sets the threshold.
        after = _next_floor(summaries, at + 1, max(floor, least), kept_for)[0]
        peak = max(summaries[at - 1, _PEAK], summaries[at, _PEAK], summaries[at + 1, _PEAK])
        floors[n] = max(before, floor, after, least, peak / _DYNAMIC_RANGE)
    kept[0], kept[1] = floor, kept_for


@helper
def _next_floor(
    summaries: FloatArray, at: int, floor: float, kept_for: float
) -> tuple[float, float]:
    if summaries[at, _LEVEL] == np.inf:
        return 0.0, 0.0
    lasting = 0.0
    for first in range(at - _LASTING + 1, at + 1):
        lowest = np.inf
        for segment in range(first, first + _LASTING):
            lowest = min(lowest, summaries[segment, _LEVEL])
        lasting = max(lasting, lowest)
    spread = min(summaries[at - 1, _SPREAD], summaries[at, _SPREAD])
    steady = min(spread, summaries[min(at + 1, len(summaries) - 1), _SPREAD]) < _STEADY_SPREAD
    if steady and lasting > _PULSE_RISE * floor and kept_for * SEGMENT <= LONGEST_PULSE + SEGMENT:
        return floor, kept_for + 1
    return lasting, 0.0


@kernel
def _quiet_mean(iq: Singles, cells: Singles, limit: float, inertia: int) -> tuple[float, float]:
    i = q = 0.0
    count = inertia
    for cell in range(len(cells)):
        if 0 < cells[cell] <= limit:
            count += CELL
            for n in range(CELL * cell, CELL * (cell + 1)):
                i += iq[2 * n]
                q += iq[2 * n + 1]
    return i / count, q / count
