"""Align a train whose intervals stay near one another, whatever their pattern.

A Viterbi search picks the pulses that are real, and the number of intervals between each two. An
interval is expected near the one before it (dwells, waves) or anywhere in the usual range (jitter).
"""

import math
from typing import NamedTuple

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.timing.alignment import BREAK_ODDS, MAX_SKIPPED, Alignment, trace_back
from pdwkit.timing.robust import SD_PER_MAD, median, quantile, trimmed

# A swing of 50 % of the mean puts the longest interval at 1.67 times the shortest.
_USUAL_RATIO = 1.75
# With more to explain away than this, another reading of the intervals is worth a try.
_MANY_FLAWS = 0.08
_MOST_FLAWS = 0.6
# A count is doubtful if the next best is at least this likely beside it.
_DOUBT = 0.05


class _Guess(NamedTuple):
    """The intervals as transmitted, and the shares of lost and false pulses."""

    mean_us: float
    sd_us: float
    change_us: float
    lost: float
    false: float


def align_chain(toa_us: FloatArray, floor_us: float) -> Alignment:
    """Align three or more rising times. Intervals are known no better than `floor_us`.

    >>> align_chain(np.array([0, 100, 200, 230, 300, 500, 600, 700.0]), 0.01).counts
    array([1, 1, 1, 2, 1, 1])
    """
    intervals = toa_us[1:] - toa_us[:-1]
    ordered = np.sort(intervals)
    ends = np.searchsorted(ordered, ordered * _USUAL_RATIO, side="right")
    start = int(np.argmax(ends - np.arange(len(ends))))
    best = _fit(toa_us, intervals, ordered[start], ordered[ends[start] - 1], floor_us)
    ranges = []
    if best.flaws > _MANY_FLAWS:  # perhaps the swing is wide, and little is lost
        ranges.append((quantile(ordered, 0.01), min(ordered[-1], 2 * quantile(ordered, 0.75))))
    if best.flaws > _MOST_FLAWS:  # perhaps most pulses are lost, and single intervals are rare
        short_us = quantile(ordered, 0.06)
        ranges.append((0.8 * short_us, 1.25 * short_us))
    for low_us, high_us in ranges:
        other = _fit(toa_us, intervals, low_us, high_us, floor_us)
        best = other if other.score > best.score else best
    return best


def _fit(
    toa_us: FloatArray, intervals: FloatArray, low_us: float, high_us: float, floor_us: float
) -> Alignment:
    """Align on the guess that single intervals lie in a range, then on what that shows."""
    short, long = intervals < low_us, intervals > high_us
    lost, false = np.count_nonzero(long) / len(long), np.count_nonzero(short) / len(short) / 2
    first = _search(toa_us, _guess(intervals, ~(short | long), lost, false, floor_us, rough=True))
    single = first.counts == 1
    if not single.any():
        return first
    guess = _guess(first.links_us, single, first.lost_share, first.false_share, floor_us)
    second = _search(toa_us, guess)
    return second if second.score > first.score else first


def _guess(
    links_us: FloatArray,
    single: BoolArray,
    lost: float,
    false: float,
    floor_us: float,
    rough: bool = False,
) -> _Guess:
    singles = trimmed(links_us[single])
    mean_us = float(singles.sum()) / len(singles)
    sd_us = math.sqrt(float((singles - mean_us) @ (singles - mean_us)) / len(singles))
    if rough:  # false pulses leave stumps of intervals among the singles
        middle_us = quantile(singles, 0.5)
        spread_us = SD_PER_MAD * median(np.abs(singles - middle_us))
        if np.count_nonzero(np.abs(singles - middle_us) > 4 * spread_us) < 0.15 * len(singles):
            mean_us, sd_us = middle_us if spread_us < sd_us / 2 else mean_us, min(sd_us, spread_us)
    changes = np.abs(links_us[1:] - links_us[:-1])[single[1:] & single[:-1]]
    change_us = 1.2 * quantile(np.sort(changes), 0.45) if len(changes) else sd_us
    # A few intervals can agree by chance, so small samples claim less.
    slack = 1 + 3 / len(singles)
    return _Guess(
        mean_us,
        max(sd_us * slack, floor_us),
        max(change_us * slack, floor_us),
        min(max(lost, 0.01), 0.95),
        min(max(false, 0.003), 0.3),
    )


def _search(toa_us: FloatArray, guess: _Guess) -> Alignment:
    size = len(toa_us)
    scores, latest_us = np.empty(size), np.empty(size)
    came_from, counts = np.empty(size, np.int64), np.empty(size, np.int64)
    doubtful = np.empty(size, np.bool_)
    last = _viterbi(toa_us, *map(float, guess), scores, latest_us, came_from, counts, doubtful)
    kept = trace_back(came_from, last)
    links = kept[1:]
    return Alignment(size, kept, toa_us[kept], counts[links], doubtful[links], float(scores[last]))


@kernel
def _viterbi(
    toa_us: FloatArray,
    mean_us: float,
    sd_us: float,
    change_us: float,
    lost: float,
    false: float,
    scores: FloatArray,
    latest_us: FloatArray,
    came_from: IntArray,
    counts: IntArray,
    doubtful: BoolArray,
) -> int:
    """Fill in the best path to each pulse, with its latest interval. Return the last pulse."""
    false_cost = math.log(false / mean_us)
    log_lost = math.log(lost)
    # The more slowly intervals change, the more the latest one says, and the less sums average out.
    smooth = 1 - change_us / sd_us
    follow = 0.8 if smooth > 0.3 else 0.0
    alike = smooth if smooth > 0 else 0.0
    size = len(toa_us)
    for i in range(size):
        scores[i] = i * false_cost if i <= MAX_SKIPPED else -np.inf
        came_from[i], counts[i], doubtful[i], latest_us[i] = -1, 0, False, mean_us
        for skipped in range(MAX_SKIPPED + 1):
            j = i - 1 - skipped
            if j < 0:
                break
            link_us = toa_us[i] - toa_us[j]
            before = counts[j] if counts[j] > 0 else 1
            usual = int(link_us / mean_us)
            followed = int(link_us / latest_us[j] + 0.5)
            best, second, best_count = BREAK_ODDS / link_us, 0.0, 0
            for choice in range(3):
                count = followed if choice == 2 else usual + choice
                if count < 1 or count > 200 or (choice == 2 and 0 <= followed - usual <= 1):
                    continue
                width_us = 1.8 * sd_us * math.sqrt(count + count * (count - 1) * alike)
                z = ((link_us - count * mean_us) / width_us) ** 2
                density = (1 - follow) * 0.477 / width_us / (1 + z * z * z)
                width_us = change_us * math.sqrt(count) * (count + before)
                z = 1 + ((link_us - count * latest_us[j]) / width_us) ** 2
                density += follow * 0.637 / width_us / (z * z)
                density *= (1 - lost) * (math.exp((count - 1) * log_lost) if count > 1 else 1.0)
                if density > best:
                    second = best if best_count else 0.0
                    best, best_count = density, count
                elif density > second:
                    second = density
            score = scores[j] + skipped * false_cost + math.log(best)
            if score > scores[i]:
                scores[i], came_from[i], counts[i] = score, j, best_count
                doubtful[i] = second > _DOUBT * best
                latest_us[i] = link_us / best_count if best_count else link_us
    last = size - 1
    for skipped in range(1, MAX_SKIPPED + 1):
        i = size - 1 - skipped
        if i > 0:
            scores[i] += skipped * false_cost
            if scores[i] > scores[last]:
                last = i
    return last
