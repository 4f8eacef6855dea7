"""Align a train whose intervals stay near one another, whatever their pattern."""

import math
from dataclasses import replace

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.timing.alignment import Alignment
from pdwkit.timing.chain_search import Guess, search
from pdwkit.timing.robust import SD_PER_MAD, median, quantile, trimmed
from pdwkit.timing.wide import forecast, single_range

# A swing of 50 % of the mean puts the longest interval at 1.67 times the shortest.
_USUAL_RATIO = 1.75
# With less than this to explain away, a train is taken as it came.
FEW_FLAWS = 0.015
# With more than this, most pulses may be lost, or the swing may be far wider than is usual.
_MANY_FLAWS, _MOST_FLAWS = 0.15, 0.6
# From this reach, as a share of the centre, sums of intervals begin to overlap.
_WIDE = 0.21
_WIDE_PATHS = 3
# A brief dwell is sought up to this ratio from the main one, short of a lost pulse's 2.
_RARE_RATIO = 1.9
# An even distribution reaches this many standard deviations from its centre.
_REACH_SDS = math.sqrt(3)


def align_chain(toa_us: FloatArray, floor_us: float) -> Alignment:
    """Align three or more rising times. Intervals are known no better than `floor_us`.

    >>> align_chain(np.array([0, 100, 200, 230, 300, 500, 600, 700.0]), 0.01).counts
    array([1, 1, 1, 2, 1, 1])
    """
    intervals = toa_us[1:] - toa_us[:-1]
    ordered = np.sort(intervals)
    ends = np.searchsorted(ordered, ordered * _USUAL_RATIO, side="right")
    start = int(np.argmax(ends - np.arange(len(ends))))
    best, guess = _fit(toa_us, ordered[start], ordered[ends[start] - 1], floor_us)
    if best.flaws <= FEW_FLAWS:
        return best
    wide = guess.reach_us > _WIDE * guess.centre_us
    if guess.change_us < 0.02 * guess.centre_us and (dwelling := _rare_levels(intervals, guess)):
        # Following the last interval scores worse than one tight range, even where it is right.
        found = search(toa_us, dwelling)
        if found.false_share + found.break_share < best.false_share + best.break_share:
            best = replace(found, score=max(found.score, best.score))
    ranges = []
    if best.break_share > FEW_FLAWS or best.false_share > _MANY_FLAWS:
        ranges.append((quantile(ordered, 0.01), min(ordered[-1], 2 * quantile(ordered, 0.6))))
    if best.flaws > _MOST_FLAWS:
        short_us = quantile(ordered, 0.06)
        ranges.append((0.8 * short_us, 1.25 * short_us))
    for low_us, high_us in ranges:
        other = _fit(toa_us, low_us, high_us, floor_us)
        if other[0].score > best.score:
            best, guess = other
    if wide or guess.reach_us > _WIDE * guess.centre_us:
        best = _refine(toa_us, ordered, best, floor_us)
    return best


def _rare_levels(intervals: FloatArray, steady: Guess) -> Guess | None:
    """Widen a steady guess to other intervals that come twice running, as a brief dwell's do."""
    shares = intervals[1:] / steady.centre_us
    held = np.abs(intervals[1:] - intervals[:-1]) < 3 * steady.change_us
    held &= (shares < _RARE_RATIO) & (shares > 1 / _RARE_RATIO)
    apart = np.abs(intervals[1:] - steady.centre_us) > 3 * steady.reach_us
    # A false pulse may halve a gap by chance, but seldom twice in the same way.
    if not (np.diff(np.sort(intervals[1:][held & apart])) < 3 * steady.change_us).any():
        return None
    levels_us = np.append(intervals[1:][held], steady.centre_us)
    low_us, high_us = levels_us.min(), levels_us.max()
    return steady._replace(
        centre_us=(low_us + high_us) / 2,
        reach_us=(high_us - low_us) / 2 + steady.reach_us,
        tail=0.04,
        follow=0.9,
    )


def _better(one: Alignment, other: Alignment) -> Alignment:
    return other if other.score > one.score else one


def _fit(
    toa_us: FloatArray, low_us: float, high_us: float, floor_us: float
) -> tuple[Alignment, Guess]:
    """Align on the guess that single intervals lie in a range, then on what that shows."""
    guess = _first_guess(toa_us, low_us, high_us, floor_us)
    found = search(toa_us, guess)
    if found.flaws == 0 or not (found.counts == 1).any():
        return found, guess
    guess = _next_guess(found, floor_us)
    return _better(found, search(toa_us, guess)), guess


def _refine(toa_us: FloatArray, ordered: FloatArray, best: Alignment, floor_us: float) -> Alignment:
    """Align a wide swing with sharp ends to its range, and then by its period if it has one."""
    singles = np.sort(best.links_us[best.counts == 1])
    if len(singles) < 8:
        return best
    low_us, high_us = single_range(ordered, quantile(singles, 0.03))
    sharp = {
        "centre_us": (low_us + high_us) / 2,
        "reach_us": 0.51 * (high_us - low_us),
        "tail": 0.04,
    }
    guess = _first_guess(toa_us, low_us, high_us, floor_us)._replace(**sharp)
    best = _better(best, search(toa_us, guess, _WIDE_PATHS if guess.follow else 1))
    if not (best.counts == 1).any():
        return best
    guess = _next_guess(best, floor_us)._replace(**sharp)
    best = _better(best, search(toa_us, guess, _WIDE_PATHS if guess.follow else 1))
    for _ in range(2):
        if best.flaws <= FEW_FLAWS or not (predicted := forecast(toa_us, best)):
            break
        # Errors in the period and at a sawtooth's edge make a forecast worse than it looks.
        change_us = max(predicted[1], 0.02 * guess.reach_us, floor_us)
        periodic = guess._replace(change_us=change_us, follow=0.95, lost=max(best.lost_share, 0.01))
        found = search(toa_us, periodic, forecast_us=predicted[0])
        if found.score <= best.score:
            break
        best = found
    return best


def _first_guess(toa_us: FloatArray, low_us: float, high_us: float, floor_us: float) -> Guess:
    intervals = toa_us[1:] - toa_us[:-1]
    short, long = intervals < low_us, intervals > high_us
    single = ~(short | long)
    if single.any():
        # Around a steady interval, what lies far out is the stump that a false pulse left.
        errors = np.abs(intervals - median(intervals[single]))
        steady = single & (errors <= 4 * max(SD_PER_MAD * median(errors[single]), floor_us))
        single = steady if np.count_nonzero(steady) > 0.85 * np.count_nonzero(single) else single
    else:
        single = ~single
    lost, false = np.count_nonzero(long) / len(long), np.count_nonzero(short) / len(short) / 2
    return _guess(intervals, single, lost, false, floor_us)


def _next_guess(found: Alignment, floor_us: float) -> Guess:
    return _guess(found.links_us, found.counts == 1, found.lost_share, found.false_share, floor_us)


def _guess(
    links_us: FloatArray, single: BoolArray, lost: float, false: float, floor_us: float
) -> Guess:
    singles = trimmed(links_us[single])
    centre_us = float(singles.sum()) / len(singles)
    # A few intervals can agree by chance, so small samples claim less.
    slack = 1 + 3 / len(singles)
    sd_us = slack * math.sqrt(float((singles - centre_us) @ (singles - centre_us)) / len(singles))
    change_us, follow = sd_us, 0.0
    changes = np.sort(np.abs(links_us[1:] - links_us[:-1])[single[1:] & single[:-1]])
    if len(changes) > 2:
        change_us = 1.2 * slack * quantile(changes, 0.45)
        if change_us < 0.7 * sd_us:
            near = np.searchsorted(changes, 4 * max(change_us, floor_us)) / (len(changes) + 2)
            follow = min(float(near), 0.97)
    return Guess(
        centre_us=centre_us,
        reach_us=_REACH_SDS * max(sd_us, floor_us),
        tail=0.6,
        change_us=max(change_us, floor_us),
        follow=follow,
        lost=min(max(lost, 0.01), 0.95),
        false=min(max(false, 0.003), 0.3),
    )
