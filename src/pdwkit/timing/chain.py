"""Align trains whose intervals stay near one another, whatever their pattern."""

import math

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray
from pdwkit.timing.alignment import Alignments
from pdwkit.timing.chain_search import GUESS, Guesses, search
from pdwkit.timing.robust import SD_PER_MAD
from pdwkit.timing.rows import count_within
from pdwkit.timing.wide import FORECAST_PULSES, forecast, single_range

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
# The share of intervals beyond a range whose ends are roughly known, and well known.
_ROUGH_TAIL, _SHARP_TAIL = 0.6, 0.04


def align_chains(best: Alignments) -> None:
    """Align trains that are as received.

    >>> from pdwkit.timing.rows import Rows
    >>> times = np.array([0, 100, 200, 230, 300, 500, 600, 700.0])
    >>> align_chains(found := Alignments.as_received(Rows([8]), times, np.array([0.01])))
    >>> found.counts
    array([ 0,  1,  1, -1,  1,  2,  1,  1])
    """
    ordered = best.rows.ordered(best.rows.steps(best.toa_us))
    tally = count_within(ordered.table, ratio=_USUAL_RATIO)
    start = tally.argmax(axis=1)
    guesses = _fit(best, ordered.at(start), ordered.at(start + tally.max(axis=1) - 1))
    flawed, wide = best.shares().flaws > FEW_FLAWS, _is_wide(guesses)
    if not flawed.any():
        return
    _try_rare_levels(best, guesses, flawed & (guesses["change_us"] < 0.02 * guesses["centre_us"]))
    shares, short_us = best.shares(), ordered.quantile(0.06)
    longest_us = np.minimum(ordered.quantile(1.0), 2 * ordered.quantile(0.6))
    broken = flawed & ((shares.breaks > FEW_FLAWS) | (shares.false > _MANY_FLAWS))
    for chosen, low_us, high_us in (
        (broken, ordered.quantile(0.01), longest_us),
        (shares.flaws > _MOST_FLAWS, 0.8 * short_us, 1.25 * short_us),
    ):
        if len(which := chosen.nonzero()[0]):
            other = best.afresh(which)
            others = _fit(other, low_us[which], high_us[which])
            better = (other.score > best.score[which]).nonzero()[0]
            best.put(which[better], other, better)
            guesses[which[better]] = others[better]
    wide = flawed & (wide | _is_wide(guesses)) & (best.rows.count(best.counts == 1) >= 8)
    if len(which := wide.nonzero()[0]):
        _refine(part := best.pick(which), [ordered[row] for row in which.tolist()])
        best.put(which, part, np.arange(len(which)))


def _is_wide(guesses: Guesses) -> BoolArray:
    return np.asarray(guesses["reach_us"] > _WIDE * guesses["centre_us"])


def _fit(best: Alignments, low_us: FloatArray, high_us: FloatArray) -> Guesses:
    """Align on the guess that single intervals lie in a range, then on what that shows."""
    guesses = _first_guess(best, low_us, high_us)
    search(best, guesses)
    again = (best.shares().flaws > 0) & (best.rows.count(best.counts == 1) > 0)
    if again.any():
        guesses[again] = _next_guess(best)[again]
        search(best, guesses, again)
    return guesses


def _try_rare_levels(best: Alignments, guesses: Guesses, steady: BoolArray) -> None:
    """Widen steady guesses to other intervals that come twice running, as a brief dwell's do."""
    rows, close_us = best.rows, 3 * guesses["change_us"]
    intervals, centre_us = rows.steps(best.toa_us), rows.spread(guesses["centre_us"])
    held = np.abs(rows.steps(intervals)) < rows.spread(close_us * steady)
    held &= (intervals < _RARE_RATIO * centre_us) & (intervals * _RARE_RATIO > centre_us)
    apart = held & (np.abs(intervals - centre_us) > rows.spread(3 * guesses["reach_us"]))
    if not apart.any():
        return
    # A false pulse may halve a gap by chance, but seldom twice in the same way.
    twice = np.diff(rows.ordered(intervals, apart).table) < close_us[:, None]
    if not len(which := twice.any(axis=1).nonzero()[0]):
        return
    levels_us, dwelling = np.where(held, intervals, centre_us), guesses[which]
    low_us = np.minimum.reduceat(levels_us, rows.starts)[which]
    high_us = np.maximum.reduceat(levels_us, rows.starts)[which]
    dwelling["centre_us"] = (low_us + high_us) / 2
    dwelling["reach_us"] += (high_us - low_us) / 2
    dwelling["tail"], dwelling["follow"] = _SHARP_TAIL, 0.9
    search(found := best.afresh(which), dwelling)
    # Following the last interval scores worse than one tight range, even where it is right.
    new, old = found.shares(), best.shares()
    better = (new.false + new.breaks < (old.false + old.breaks)[which]).nonzero()[0]
    np.maximum(found.score, best.score[which], out=found.score)
    best.put(which[better], found, better)


def _refine(best: Alignments, intervals: list[FloatArray]) -> None:
    """Align wide swings with sharp ends to their range, and then by their period if they have one.

    Takes each train's intervals, sorted.
    """
    starts_us = best.rows.ordered(best.links_us(), best.counts == 1).quantile(0.03)
    low_us, high_us = np.transpose(
        list(map(single_range, intervals, starts_us.tolist(), strict=True))
    )

    def search_sharply(guesses: Guesses) -> BoolArray:
        guesses["centre_us"], guesses["tail"] = (low_us + high_us) / 2, _SHARP_TAIL
        guesses["reach_us"] = 0.51 * (high_us - low_us)
        usable = best.rows.count(best.counts == 1) > 0
        search(best, guesses, usable & (guesses["follow"] == 0))
        search(best, guesses, usable & (guesses["follow"] > 0), _WIDE_PATHS)
        return usable

    search_sharply(_first_guess(best, low_us, high_us))
    improving = search_sharply(guesses := _next_guess(best))
    forecast_us = np.empty((len(best.toa_us), FORECAST_PULSES))
    for _ in range(2):
        shares, links_us, mean_us = best.shares(), best.links_us(), best.mean_us()
        improving &= shares.flaws > FEW_FLAWS
        for row in improving.nonzero()[0].tolist():
            own = best.rows[row]
            single = best.counts[own] == 1
            predicted = forecast(best.toa_us[own], single, links_us[own], mean_us[row])
            improving[row] = predicted is not None
            if predicted:
                forecast_us[own], guesses["change_us"][row] = predicted
        if not improving.any():
            break
        # Errors in the period and at a sawtooth's edge make a forecast worse than it looks.
        least_us = np.maximum(0.02 * guesses["reach_us"], best.floor_us)
        guesses["change_us"] = np.maximum(guesses["change_us"], least_us)
        guesses["follow"], guesses["lost"] = 0.95, np.maximum(shares.lost, 0.01)
        score = best.score.copy()
        search(best, guesses, improving, forecast_us=forecast_us)
        improving &= best.score > score


def _first_guess(best: Alignments, low_us: FloatArray, high_us: FloatArray) -> Guesses:
    rows = best.rows
    intervals = rows.steps(best.toa_us)
    short, long = intervals < rows.spread(low_us), intervals > rows.spread(high_us)
    singles_us = np.where(short | long, np.nan, intervals)
    # Around a steady interval, what lies far out is the stump that a false pulse left.
    errors_us = np.abs(singles_us - rows.spread(rows.ordered(singles_us).median()))
    errors = rows.ordered(errors_us)
    far = errors_us > rows.spread(4 * np.maximum(SD_PER_MAD * errors.median(), best.floor_us))
    singles_us[far & rows.spread(errors.sizes - rows.count(far) > 0.85 * errors.sizes)] = np.nan
    if not errors.sizes.all():
        singles_us = np.where(rows.spread(errors.sizes == 0), intervals, singles_us)
    lost, false = rows.count(long) / (rows.sizes - 1), rows.count(short) / (rows.sizes - 1) / 2
    return _guess(best, singles_us, rows.steps(singles_us), lost, false)


def _next_guess(found: Alignments) -> Guesses:
    singles_us, shares = np.where(found.counts == 1, found.links_us(), np.nan), found.shares()
    changes_us = singles_us - found.before(singles_us)
    return _guess(found, singles_us, changes_us, shares.lost, shares.false)


def _guess(
    best: Alignments,
    singles_us: FloatArray,
    changes_us: FloatArray,
    lost: FloatArray,
    false: FloatArray,
) -> Guesses:
    """Guess from the single intervals and from how each differs from the last. Others are NaN."""
    rows, floor_us, guesses = best.rows, best.floor_us, np.empty(len(lost), GUESS)
    singles, changes = rows.ordered(singles_us).trimmed(), rows.ordered(np.abs(changes_us))
    guesses["centre_us"], sd_us = singles.mean_and_sd()
    # A few intervals can agree by chance, so small samples claim less.
    slack = 1 + 3 / np.maximum(singles.sizes, 1)
    sd_us *= slack
    change_us = np.where(changes.sizes > 2, 1.2 * slack * changes.quantile(0.45), sd_us)
    guesses["change_us"] = np.maximum(change_us, floor_us)
    near = (changes.table < 4 * guesses["change_us"][:, None]).argmin(axis=1) / (changes.sizes + 2)
    guesses["follow"] = np.minimum(near, 0.97) * (change_us < 0.7 * sd_us)
    guesses["reach_us"], guesses["tail"] = _REACH_SDS * np.maximum(sd_us, floor_us), _ROUGH_TAIL
    guesses["lost"], guesses["false"] = lost.clip(0.01, 0.95), false.clip(0.003, 0.3)
    return guesses
