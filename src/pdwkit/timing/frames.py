"""Align a train that repeats a frame of intervals, however far apart their lengths are."""

import math

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.timing.alignment import BREAK_ODDS, MAX_SKIPPED, Alignment, trace_back
from pdwkit.timing.robust import median, robust_sd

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
_MAX_LINK_PULSES = 48
_REACH_SDS = 8


def align_frames(toa_us: FloatArray, floor_us: float) -> list[Alignment]:
    """Return an alignment for each likely frame of two or more intervals.

    >>> times = np.delete(np.cumsum(np.tile([10.0, 30.0, 500.0], 12)), 7)
    >>> [(found.frame_pulses, int(found.counts.sum())) for found in align_frames(times, 0.01)]
    [(3, 35)]
    """
    found = []
    for frame_us, sd_us in _recurring_lags(toa_us[:_SEARCHED_PULSES], floor_us):
        levels_us, filled = _fold(toa_us, frame_us, sd_us)
        # A longer frame of mostly equal intervals is a dwell, or a stable train with silences.
        steps = np.count_nonzero(np.abs(levels_us[1:] - levels_us[:-1]) > 5 * sd_us)
        if 2 <= len(levels_us) <= (MAX_FRAME_PULSES if steps > 3 else MAX_LEVELS):
            found.append(align_cycle(toa_us, levels_us, sd_us, 1 - filled))
    return found


def align_cycle(toa_us: FloatArray, levels_us: FloatArray, sd_us: float, lost: float) -> Alignment:
    """Align rising times with a known cycle of intervals, each measured to `sd_us`."""
    size, slots = len(toa_us), len(levels_us)
    scores = np.empty((size, slots))
    came_from, counts = np.empty((size, slots), np.int64), np.empty((size, slots), np.int64)
    ends_us = np.concatenate([[0.0], np.cumsum(np.resize(levels_us, slots + _MAX_LINK_PULSES))])
    false_cost = math.log(0.05 / levels_us.mean())
    lost = min(max(lost, 0.01), 0.9)
    _viterbi(toa_us, ends_us, sd_us, lost, false_cost, scores, came_from, counts)
    scores += false_cost * np.arange(size - 1, -1, -1)[:, None]
    last = int(np.argmax(scores))
    path = trace_back(came_from.ravel(), last)
    kept, links = path // slots, counts.ravel()[path[1:]]
    # Each level was itself read from the data, to a precision that has its price.
    score = float(scores.flat[last] - np.log(1 + 0.1 * levels_us / sd_us).sum())
    return Alignment(size, kept, toa_us[kept], links, np.zeros(len(links), np.bool_), score, slots)


def _recurring_lags(toa_us: FloatArray, floor_us: float) -> list[tuple[float, float]]:
    """Return the time differences that may be a frame, each with its standard deviation."""
    size = len(toa_us)
    reach = range(1, min(MAX_FRAME_PULSES + 3, size))
    lags = np.sort(np.concatenate([toa_us[j:] - toa_us[:-j] for j in reach]))
    least = max(int(_RECURRING_SHARE * size), 2)
    narrowest = float((lags[least:] - lags[:-least]).min())
    # Of a few values, the closest are much closer than the noise.
    width_us = max(narrowest * (5 + 40 / least), 6 * floor_us)
    tally = np.empty(len(lags), np.int64)
    _count_within(lags, width_us, tally)
    # A long lag has fewer chances to occur, as it must end before the train does.
    shares = tally / np.maximum(np.searchsorted(toa_us, toa_us[-1] - lags + width_us), size / 2)

    def peak_from(start: int) -> tuple[int, float, float]:
        start += int(np.argmax(tally[start : start + tally[start]]))
        near = lags[start : start + tally[start]]
        errors = near - near[len(near) // 2]
        sd_us = max(robust_sd(errors) * (1 + 4 / len(near)), floor_us)
        if sd_us == floor_us:  # rounded times tie, which hides how far the others spread
            middle_us = near[len(near) // 2]
            near = lags[
                slice(*np.searchsorted(lags, [middle_us - 9 * sd_us, middle_us + 9 * sd_us]))
            ]
            errors = near - middle_us
            sd_us = max(math.sqrt(float(errors @ errors) / len(errors)), floor_us)
        return start, float(near[np.abs(errors) <= 4 * sd_us].mean()), sd_us

    top = float(shares.max())
    start, lag_us, sd_us = peak_from(int(np.argmax(shares >= 0.75 * top)))
    peaks = [(lag_us, sd_us)]
    # In a burst of equal intervals, that interval recurs almost as often as the frame.
    turns = (lags + width_us / 2) / lag_us
    others = np.where(np.abs(turns - np.rint(turns)) * lag_us > width_us, shares, 0.0)
    if others.max() > 0.75 * top:
        peaks.append(peak_from(int(np.argmax(others >= 0.9 * others.max())))[1:])
    elif top > 1.08 * shares[start]:
        peaks.append(peak_from(int(np.argmax(shares >= 0.97 * top)))[1:])
    return peaks


def _fold(
    toa_us: FloatArray, frame_us: float, sd_us: float, frames: int = _FOLDED_FRAMES
) -> tuple[FloatArray, float]:
    """Return the intervals of a frame, and how full its slots are where pulses are densest."""
    ends = np.searchsorted(toa_us, toa_us + frames * frame_us)
    start = int(np.argmax(ends - np.arange(len(ends))))
    times = toa_us[start : ends[start]] - toa_us[start]
    phases = np.sort(times % frame_us)
    gaps = np.append(phases[1:], phases[0] + frame_us) - phases
    # Start the circle after its widest gap, so that no slot lies across the cut.
    cut = int(np.argmax(gaps)) + 1
    phases = np.concatenate([phases[cut:], phases[:cut] + frame_us])
    edges = np.flatnonzero(phases[1:] - phases[:-1] > 5 * sd_us) + 1
    firsts, stops = np.append(0, edges), np.append(edges, len(phases))
    sizes = stops - firsts
    full = sizes >= max(_SLOT_SHARE * sizes.max(), 1 + (sizes.max() > 2))
    smeared = median((phases[stops - 1] - phases[firsts])[full]) > _SMEARED_SDS * sd_us
    if frames > _FEWER_FRAMES and smeared:
        return _fold(toa_us, frame_us, sd_us, _FEWER_FRAMES)
    centres = (phases[(firsts + stops - 1) // 2] + phases[(firsts + stops) // 2])[full] / 2
    levels_us = np.append(centres[1:], centres[0] + frame_us) - centres
    filled = median(sizes[full].astype(np.float64)) / max(times[-1] / frame_us, 1.0)
    return shortest_cycle(levels_us, sd_us), filled


def shortest_cycle(levels_us: FloatArray, sd_us: float) -> FloatArray:
    """Reduce several frames to one."""
    for size in range(1, len(levels_us) // 2 + 1):
        if len(levels_us) % size == 0:
            rows = levels_us.reshape(-1, size)
            if np.abs(rows - rows[0]).max() < 2.5 * sd_us:
                return np.asarray(rows.mean(axis=0))
    return levels_us


@kernel
def _count_within(ordered: FloatArray, width: float, tally: IntArray) -> None:
    stop = 0
    for start in range(len(ordered)):
        while stop < len(ordered) and ordered[stop] <= ordered[start] + width:
            stop += 1
        tally[start] = stop - start


@kernel
def _viterbi(
    toa_us: FloatArray,
    ends_us: FloatArray,
    sd_us: float,
    lost: float,
    false_cost: float,
    scores: FloatArray,
    came_from: IntArray,
    counts: IntArray,
) -> None:
    """Fill in the best path to each pulse in each slot. `ends_us` is the cycle's running sum."""
    size, slots = scores.shape
    log_lost = math.log(lost)
    match = math.log((1 - lost) * 0.38 / sd_us)
    leader = 0
    for i in range(size):
        broken = scores[i - 1, leader] + math.log(BREAK_ODDS / (toa_us[i] - toa_us[i - 1]) / slots)
        fresh = i == 0 or (i <= MAX_SKIPPED and i * false_cost > broken)
        for slot in range(slots):
            scores[i, slot] = i * false_cost if fresh else broken
            came_from[i, slot] = -1 if fresh else (i - 1) * slots + leader
            counts[i, slot] = 0
        for skipped in range(MAX_SKIPPED + 1):
            j = i - 1 - skipped
            if j < 0:
                break
            link_us = toa_us[i] - toa_us[j]
            for slot in range(slots):
                for count in range(1, _MAX_LINK_PULSES + 1):
                    z = (link_us - (ends_us[slot + count] - ends_us[slot])) / sd_us
                    if z < -_REACH_SDS:
                        break
                    if z < _REACH_SDS:
                        score = scores[j, slot] + skipped * false_cost + match
                        score -= 3 * math.log(1 + z * z / 5)  # real clocks have heavy tails
                        score += (count - 1) * log_lost
                        end = (slot + count) % slots
                        if score > scores[i, end]:
                            scores[i, end], counts[i, end] = score, count
                            came_from[i, end] = j * slots + slot
        for slot in range(slots):
            if scores[i, slot] > scores[i, leader]:
                leader = slot
