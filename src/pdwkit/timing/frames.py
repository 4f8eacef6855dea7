"""Align a train that repeats a frame of intervals, however far apart their lengths are."""

import math
from itertools import pairwise
from statistics import median

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.timing.alignment import BREAK_ODDS, MAX_SKIPPED, Alignments, Trellis
from pdwkit.timing.robust import robust_sd
from pdwkit.timing.rows import count_within

MAX_LEVELS = 16
# The longest frame sought leaves room to see that a frame has more levels than that.
MAX_FRAME_PULSES = 22
_SEARCHED_PULSES = 256
# The frame recurs once for each pulse, less those lost; this share sets the timing tolerance.
_RECURRING_SHARE = 0.3
# Folding more frames than this at once lets an error in the period smear the slots.
_FOLDED_FRAMES = 24
# Where errors add up from pulse to pulse, a slot spreads wider than this, and fewer are folded.
_SMEARED_SDS, _FEWER_FRAMES = 7, 6
# A slot holds at least this share of the pulses of the fullest one.
_SLOT_SHARE = 0.28
# A lag with fewer shorter ones than this, for each pulse, is a single interval and no frame.
_LEAST_SHORTER_SHARE = 0.1
_MAX_LINK_PULSES = 48
_REACH_SDS = 8
_FALSE_SHARE = 0.05
# So many later pulses are compared with each.
_PULSES_AHEAD = MAX_FRAME_PULSES + 2
# A lag that recurs at least this nearly as often as any may be the frame.
_STRONG = 0.75


def align_frames(best: Alignments, chosen: BoolArray) -> None:
    """Improve those of the chosen trains that are better read as a frame of two or more intervals.

    >>> from pdwkit.timing.rows import Rows
    >>> times = np.delete(np.cumsum(np.tile([10.0, 30.0, 500.0], 12)), 7)
    >>> found = Alignments.as_received(Rows([35]), times, np.array([0.01]))
    >>> align_frames(found, np.array([True]))
    >>> found.frame_pulses, found.sent()
    (array([3]), array([35]))
    """
    for row in chosen.nonzero()[0].tolist():
        toa_us = best.toa_us[best.rows[row]]
        for frame_us, sd_us in _recurring_lags(toa_us[:_SEARCHED_PULSES], best.floor_us[row]):
            levels_us, filled = _fold(toa_us, frame_us, sd_us)
            # A longer frame of mostly equal intervals is a dwell, or a stable train with silences.
            steps = np.count_nonzero(np.abs(levels_us[1:] - levels_us[:-1]) > 5 * sd_us)
            if 2 <= len(levels_us) <= (MAX_FRAME_PULSES if steps > 3 else MAX_LEVELS):
                _try_cycle(best, row, levels_us, sd_us, min(max(1 - filled, 0.01), 0.9))


def _try_cycle(
    best: Alignments, row: int, levels_us: FloatArray, sd_us: float, lost: float
) -> None:
    """Try to align a train with a known cycle of intervals, each measured to `sd_us`."""
    toa_us, slots, score = best.toa_us[best.rows[row]], len(levels_us), best.score[row]
    trellis = Trellis.blank(len(toa_us), slots)
    ends_us = np.zeros(slots + _MAX_LINK_PULSES + 1)
    levels_us[np.arange(slots + _MAX_LINK_PULSES) % slots].cumsum(out=ends_us[1:])
    rarity = ends_us[slots] / slots / _FALSE_SHARE
    _viterbi(toa_us, ends_us, sd_us, lost, rarity, trellis.scores, trellis.back, trellis.counts)
    # Each level was itself read from the data, to a precision that has its price.
    base = (1 - len(toa_us)) * math.log(rarity) - np.log1p(0.1 * levels_us / sd_us).sum()
    best.adopt(np.array([row]), trellis, best.rows.starts[row], np.array([base]))
    if best.score[row] > score:
        best.frame_pulses[row] = slots


def _recurring_lags(toa_us: FloatArray, floor_us: float) -> list[tuple[float, float]]:
    """Return the time differences that may be a frame, each with its standard deviation."""
    size, reach = len(toa_us), min(_PULSES_AHEAD, len(toa_us))
    lags = np.empty(reach * size - reach * (reach + 1) // 2)
    _list_lags(toa_us, lags)
    lags.sort()
    least = max(int(_RECURRING_SHARE * size), 2)
    narrowest = float((lags[least:] - lags[:-least]).min())
    # Of a few values, the closest are much closer than the noise.
    width_us = max(narrowest * (5 + 40 / least), 6 * floor_us)
    tally = count_within(lags, width=width_us)
    strong, shares = np.empty(len(lags), np.int64), np.empty(len(lags))
    count, top = _strongest(lags, tally, toa_us, width_us, strong, shares)
    strong, shares = strong[:count], shares[:count]

    def peak(chosen: BoolArray) -> tuple[int, float, float]:
        start = strong.item(chosen.argmax())
        start += int(tally[start : start + tally[start]].argmax())
        near = lags[start : start + tally[start]]
        middle_us = near.item(len(near) // 2)
        errors = near - middle_us
        sd_us = max(robust_sd(errors) * (1 + 4 / len(near)), floor_us)
        if sd_us == floor_us:  # rounded times tie, which hides how far the others spread
            near = lags[slice(*lags.searchsorted([middle_us - 9 * sd_us, middle_us + 9 * sd_us]))]
            errors = near - middle_us
            sd_us = max(math.sqrt(float(errors @ errors) / len(errors)), floor_us)
        near = near[np.abs(errors) <= 4 * sd_us]
        return start, float(near.sum()) / len(near), sd_us

    start, lag_us, _ = first = peak(shares > 0)
    peaks = [first]
    # In a burst of equal intervals, that interval recurs almost as often as the frame.
    turns = (lags[strong] + width_us / 2) / lag_us
    others = shares * (np.abs(turns - np.rint(turns)) * lag_us > width_us)
    if (next_top := others.max()) > _STRONG * top:
        peaks.append(peak(others >= 0.9 * next_top))
    elif top > 1.08 * shares[strong.searchsorted(start, side="right") - 1]:
        peaks.append(peak(shares >= 0.97 * top))
    shorter = _LEAST_SHORTER_SHARE * size
    return [each[1:] for each in peaks if lags.searchsorted(each[1] - 5 * each[2]) >= shorter]


@kernel
def _list_lags(toa_us: FloatArray, lags: FloatArray) -> None:
    start = 0
    for ahead in range(1, _PULSES_AHEAD + 1):
        later, own = toa_us[ahead:], lags[start:]
        for i in range(len(later)):
            own[i] = later[i] - toa_us[i]
        start += len(later)


@kernel
def _strongest(
    lags: FloatArray,
    tally: IntArray,
    toa_us: FloatArray,
    width_us: float,
    strong: IntArray,
    shares: FloatArray,
) -> tuple[int, float]:
    """List the lags that recur most, and at what share of their chances.

    Return their count, and the highest share.
    """
    size = chances = len(toa_us)
    top, count = 0.0, 0
    for i, lag in enumerate(lags):
        # A long lag has fewer chances to occur, as it must end before the train does.
        while 2 * chances > size and lag >= toa_us[-1] + width_us - toa_us[chances - 1]:
            chances -= 1
        shares[i] = tally[i] / max(chances, size / 2)
        top = max(top, shares[i])
    for i in range(len(lags)):
        if shares[i] >= _STRONG * top:
            strong[count], shares[count], count = i, shares[i], count + 1
    return count, top


def _fold(
    toa_us: FloatArray, frame_us: float, sd_us: float, frames: int = _FOLDED_FRAMES
) -> tuple[FloatArray, float]:
    """Return the intervals of a frame, and how full its slots are where pulses are densest."""
    tally = count_within(toa_us, width=frames * frame_us)
    start = int(tally.argmax())
    times = toa_us[start : start + tally[start]] - toa_us[start]
    phases = times - np.floor(times / frame_us) * frame_us
    phases.sort()
    twice = np.concatenate([phases, phases + frame_us])
    gaps = twice[1:] - twice[:-1]
    # Start the circle after its widest gap, so that no slot lies across the cut.
    cut = int(gaps[: len(phases)].argmax()) + 1
    edges = (gaps[cut : cut + len(phases) - 1] > 5 * sd_us).nonzero()[0] + 1
    circle = twice[cut : cut + len(phases)].tolist()
    slots = [circle[a:b] for a, b in pairwise([0, *edges.tolist(), len(phases)])]
    fullest = max(map(len, slots))
    least = max(_SLOT_SHARE * fullest, 1 + (fullest > 2))
    slots = [slot for slot in slots if len(slot) >= least]
    if (
        frames > _FEWER_FRAMES
        and median(slot[-1] - slot[0] for slot in slots) > _SMEARED_SDS * sd_us
    ):
        return _fold(toa_us, frame_us, sd_us, _FEWER_FRAMES)
    centres = [median(slot) for slot in slots]
    levels_us = np.subtract([*centres[1:], centres[0] + frame_us], centres)
    filled = median(map(len, slots)) / max(times[-1] / frame_us, 1.0)
    return shortest_cycle(levels_us, sd_us), filled


def shortest_cycle(levels_us: FloatArray, sd_us: float) -> FloatArray:
    """Reduce several frames to one."""
    for size in range(1, len(levels_us) // 2 + 1):
        if len(levels_us) % size == 0 and abs(levels_us[size] - levels_us[0]) < 2.5 * sd_us:
            rows = levels_us.reshape(-1, size)
            if np.abs(rows - rows[0]).max() < 2.5 * sd_us:
                return np.asarray(rows.mean(axis=0))
    return levels_us


@kernel
def _viterbi(
    toa_us: FloatArray,
    ends_us: FloatArray,
    sd_us: float,
    lost: float,
    rarity: float,
    scores: FloatArray,
    back: IntArray,
    counts: IntArray,
) -> None:
    """Fill in the best path to each pulse in each slot. `ends_us` is the cycle's running sum."""
    size, slots = scores.shape
    log_lost = math.log(lost)
    match = math.log((1 - lost) * 0.38 / sd_us * rarity)
    leader = 0
    for i in range(size):
        odds = BREAK_ODDS / (toa_us[i] - toa_us[i - 1]) / slots
        broken = scores[i - 1, leader] + math.log(odds * rarity)
        fresh = i == 0 or (i <= MAX_SKIPPED and broken < 0)
        broken = 0.0 if fresh else broken
        for slot in range(slots):
            scores[i, slot] = broken
            back[i, slot] = 0 if fresh else slots + slot - leader
        for j in range(i - 1, i - MAX_SKIPPED - 2 if i > MAX_SKIPPED else -1, -1):
            link_us = toa_us[i] - toa_us[j]
            for slot in range(slots):
                if scores[j, slot] + match <= broken:
                    continue
                for count in range(1, _MAX_LINK_PULSES + 1):
                    error_us = link_us - (ends_us[slot + count] - ends_us[slot])
                    if error_us < -_REACH_SDS * sd_us:
                        break
                    if error_us < _REACH_SDS * sd_us:
                        end = (slot + count) % slots
                        score = scores[j, slot] + match + (count - 1) * log_lost
                        if score > scores[i, end]:
                            # Real clocks have heavy tails.
                            score -= 3 * math.log(1 + (error_us / sd_us) ** 2 / 5)
                        if score > scores[i, end]:
                            scores[i, end], counts[i, end] = score, count
                            back[i, end] = (i - j) * slots + end - slot
        for slot in range(slots):
            if scores[i, slot] > scores[i, leader]:
                leader = slot
