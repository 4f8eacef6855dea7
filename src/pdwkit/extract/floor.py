"""The noise floor and the DC offset, followed through a recording.

Each segment's level is the mean of its quiet cells, so pulses do not raise it even at a high duty
cycle. A rise in level that lasts becomes the floor, from the segment where it began. If the rise
has a constant envelope it is a long pulse, and the old floor is kept.
"""

from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import FloatArray, Singles
from pdwkit.extract.raw import CELL, CORRELATION, FLOOR, LONGEST_PULSE, SEGMENT, Levels
from pdwkit.extract.samples import Encoding, Pair, Window
from pdwkit.jit import helper, kernel, vector_kernel

_CELLS = SEGMENT // CELL
# A noise-like rise that lasts this many segments is a new floor, and a shorter one is a burst.
_LASTING = 5
# Cells up to this multiple of the level are quiet. White noise varies little from cell to cell, so
# a tighter bound takes in all but 1 in 250 of them and keeps out more of any weak pulses.
_QUIET, _QUIET_IF_WHITE, _WHITE_SPREAD = 3.0, 2.2, 1.4 / CELL
# A level rests on at least this many cells, as the lowest few are low by chance.
_FEWEST_QUIET = 8
# So small a share of cells is no group of its own if there are so many times more just above it.
_FEW, _CROWDED = 1 / 8, 1.8
# Variance over squared mean of the cells' power: white noise has 1 / CELL, a carrier far less.
_STEADY_SPREAD = 0.5 / CELL
# A steady signal that raises the level by less is too weak to be followed as a pulse.
_PULSE_RISE = 3.5
# Less than this many times the power of rounding says nothing of the kind of noise.
_AUDIBLE = 4.0
# In a file without noise, what lies 70 dB under the strongest signal nearby is rounding error.
_DYNAMIC_RANGE = 1e7
# The DC offset moves half way to the mean of this many quiet samples, in this many segments.
_DC_INERTIA, _DC_SEGMENTS = 512, 2
# A first guess at the DC offset is taken if it lowers the level to this share.
_QUIETER = 0.7

_LEVEL, _SPREAD, _PEAK = range(3)


@dataclass
class NoiseFloor:
    """The floor of each segment of a sliding window, known some segments behind its end."""

    least: float
    noise: FloatArray = field(default_factory=lambda: np.empty((0, 2)))
    carrier_segments: int = 0
    # Level, spread and peak from `_LASTING` segments before the first unknown floor onwards.
    summaries: FloatArray = field(default_factory=lambda: np.empty((0, 3)))
    # The last floor before its neighbours had their say, and how many segments it has been kept.
    kept: FloatArray = field(default_factory=lambda: np.zeros(2))

    def add(self, window: Window, start: int, levels: Levels, *, final: bool) -> None:
        """Take in the window's samples from `start`: whole segments, unless they are the last."""
        new, before = _summaries(window, start, levels), self.summaries
        steady = (new[:, _SPREAD] < _STEADY_SPREAD) & (new[:, _LEVEL] > _AUDIBLE * self.least)
        self.carrier_segments += int(np.count_nonzero(steady))
        if not len(before):
            before = new[:1].repeat(_LASTING, axis=0)
            self.kept[0] = np.nan_to_num(new[:, _LEVEL].min(), posinf=0)
        summaries = np.concatenate([before, new])
        if final:
            summaries = np.concatenate([summaries, summaries[-1:].repeat(_LASTING, axis=0)])
        noise = np.empty((len(summaries) - 2 * _LASTING, 2))
        _follow(summaries, self.least, self.kept, noise)
        self.summaries = summaries[len(noise) :]
        self.noise = np.concatenate([self.noise, noise])

    def next_dc(self, window: Window, encoding: Encoding, dc: Pair) -> Pair:
        """Return the DC offset, moved towards that of the newest segments with a floor."""
        part = window.after((len(self.noise) - _DC_SEGMENTS) * SEGMENT)
        floor = self.noise[-_DC_SEGMENTS:, FLOOR].min()
        return _moved_dc(part, _DC_SEGMENTS * SEGMENT, encoding, dc, floor)


def first_dc(window: Window, encoding: Encoding) -> Pair:
    """Return the DC offset of a recording's first samples."""

    def level_without(dc: Pair) -> float:
        window.weigh(encoding.levels(dc))
        return float(_summaries(window, 0, encoding.levels(dc))[:, _LEVEL].min())

    none, samples = (0.0, 0.0), CELL * len(window.cells)
    level = level_without(none)
    iq, _ = window.samples(encoding.levels(none), [(0, samples)])
    means = iq.view(np.complex64).reshape(-1, CELL).mean(axis=1)[window.cells > 0]
    if len(means) < _FEWEST_QUIET:
        return none
    moved = _moved_dc(window, samples, encoding, none, level)
    median = float(np.median(means.real)), float(np.median(means.imag))
    centred = level_without(median)
    # Pulses at the centre frequency also move the median, but taking it off brings no more quiet.
    # And under a large offset, noise with dropouts passes for clean pulses with silence between.
    return median if centred < _QUIETER * level or centred > level == 0 else moved


def _moved_dc(window: Window, samples: int, encoding: Encoding, dc: Pair, floor: float) -> Pair:
    iq, _ = window.samples(encoding.levels(dc), [(0, samples)])
    i, q = _quiet_mean(iq, window.cells[: samples // CELL], _QUIET * floor)
    return dc[0] + i, dc[1] + q


def _summaries(window: Window, start: int, levels: Levels) -> FloatArray:
    summaries = np.empty((-(-(len(window) - start) // SEGMENT), 3))
    # A last, short segment borrows from the one before.
    first = max(min(start, len(window) // CELL * CELL - SEGMENT), 0)
    part = window.after(first)
    # Single samples matter only where there are zeros to explain.
    _, power = part.samples(levels, [(0, 0 if part.cells.min(initial=1) > 0 else len(part))])
    _summarise(power, part.cells, (start - first) // CELL, summaries)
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
            limit = np.float32(2 * limit + 1e-30)
        elif quiet * total > 1.02 * count:
            limit = np.float32(quiet * total / count * limit)
        elif spread > _WHITE_SPREAD and quiet < _QUIET:
            quiet = _QUIET
        elif count < _FEW * len(cells) and _is_tail(cells, np.float32(least), limit, count):
            limit = np.float32(_QUIET * limit)
        elif total > 0:
            # Leaving out the loud cells shrinks both figures where noise is correlated.
            level = total / count * np.float64(limit)
            return level * (1 + 2.4 * min(spread, 0.7) ** 3), spread * (1 + spread)
        else:
            return 0.0, 0.0


@helper
def _is_tail(cells: Singles, least: np.float32, limit: np.float32, count: float) -> bool:
    """Tell the low end of narrow-band noise, which cells crowd just above, from rare gaps."""
    return _tally(cells, least, np.float32(_QUIET * limit))[0] > _CROWDED * count


@helper
def _tally(cells: Singles, least: np.float32, limit: np.float32) -> tuple[float, float, float]:
    """Count the cells within bounds, and sum them and their squares as shares of `limit`."""
    count = total = squares = np.float32(0)
    scale = np.float32(1 / (limit + 1e-37))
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
def _follow(summaries: FloatArray, least: float, kept: FloatArray, noise: FloatArray) -> None:
    floor, kept_for = kept[0], kept[1]
    for n in range(len(noise)):
        at, before = n + _LASTING, floor
        floor, kept_for = _next_floor(summaries, at, max(floor, least), kept_for)
        # A step lies somewhere within a segment, so the higher neighbour sets the threshold.
        after = _next_floor(summaries, at + 1, max(floor, least), kept_for)[0]
        peak = max(summaries[at - 1, _PEAK], summaries[at, _PEAK], summaries[at + 1, _PEAK])
        noise[n, FLOOR] = max(before, floor, after, least, peak / _DYNAMIC_RANGE)

        total = count = 0.0
        for near in range(n, at + _LASTING + 1):
            level, spread = summaries[near, _LEVEL], summaries[near, _SPREAD]
            if _AUDIBLE * least < level < np.inf and spread >= _STEADY_SPREAD:
                total, count = total + spread, count + 1
        # The spread tends to 1 as noise stays correlated for longer than a cell.
        spread = min(total / max(count, 1.0), 1.0)
        noise[n, CORRELATION] = max(CELL * spread / (1 - 0.95 * spread**2), 1.0)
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


@vector_kernel
def _quiet_mean(iq: Singles, cells: Singles, limit: float) -> Pair:
    i = q = 0.0
    count = _DC_INERTIA
    for cell in range(len(cells)):
        if 0 < cells[cell] <= limit:
            count += CELL
            for n in range(CELL * cell, CELL * (cell + 1)):
                i += iq[2 * n]
                q += iq[2 * n + 1]
    return i / count, q / count
