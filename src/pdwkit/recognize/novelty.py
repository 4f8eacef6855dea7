"""A cheap test, run all along a train, of whether an emitter still does what it did.

Each pulse falls in a bin of several histograms: of its interval, frequency and width, and of how
the first two changed over one pulse and over several. A piece of a train is foreign to a tally if,
in any histogram, few of its pulses fall where the tally's did. This is one-sided on purpose: a
dwell or a slow wave shows only some of its values in any one piece.
"""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.jit import helper, kernel
from pdwkit.tracks import PW, RF, TOA

PIECE_PULSES = 48

_VALUES, _CHANNELS = 3, 7
_LONG_LAG = 8
# Bins wrap around, so one size serves any scale. Column `_BINS` of a tally holds its peak.
_BINS = 512
# A bin is familiar if it and its neighbours hold this share of the fullest bin's count. Values may
# be as rare as the briefest of 16 dwells; changes are spread alike in every piece.
_FAMILIAR_VALUE, _FAMILIAR_CHANGE = 1 / 8, 0.4
_LEAST_FAMILIAR_SHARE = 0.45
_LEAST_KEYS = 10
# Counts are halved at this peak, so that a tally follows a slow drift.
_MOST_COUNT = 4096.0
# Once the interval's peaks are this high, one piece in four is looked at until one is foreign.
_MATURE_COUNT = 256.0
_LEAP_PULSES = 4 * PIECE_PULSES
# An interval this much longer than a neighbour may span a lost pulse, and is left out.
_LOSS_RATIO = 1.7
# Changes smaller than these are noise, or rounding.
_LEAST_PRI_CHANGE, _LEAST_RF_CHANGE_MHZ = 2e-4, 1e-3


def new_tally() -> FloatArray:
    """Return the tally of no pulses."""
    return np.zeros((_CHANNELS, _BINS + 1))


def learn(table: FloatArray, tally: FloatArray) -> None:
    """Count consecutive pulses in a tally."""
    _learn(_keys(table), tally)


def familiarity(table: FloatArray, tally: FloatArray) -> float:
    """Return the least share of familiar pulses in any histogram. Under 1 means too few."""
    return _familiarity(_keys(table), tally)


def follow(table: FloatArray, tally: FloatArray, start: int) -> int:
    """Learn piece after piece while the next is familiar. Return where the first unlearnt starts.

    A piece is learnt only after the next has passed, since a change may have begun within it.
    """
    return _follow(table, tally, start, *np.empty((2, PIECE_PULSES, _CHANNELS), np.int64))


def change_point(table: FloatArray, old: FloatArray, new: FloatArray) -> int:
    """Return how many of the pulses, one or more, fit the old tally before the rest fit the new."""
    keys, channel = _keys(table), np.arange(_CHANNELS)

    def likelihoods(tally: FloatArray) -> FloatArray:
        counts = sum(tally[channel, (keys + shift) % _BINS] for shift in (-1, 0, 1))
        return np.asarray(np.log(counts / (tally[:, :_BINS].sum(axis=1) + 1) + 1 / _BINS))

    # A change over several pulses shows late, so it has little say.
    weights = (keys >= 0) * np.where(channel < _CHANNELS - 2, 1.0, 1 / _LONG_LAG)
    odds = ((likelihoods(old) - likelihoods(new)) * weights).sum(axis=1)
    return int(np.argmax(np.cumsum(odds))) + 1


def _keys(table: FloatArray) -> IntArray:
    keys = np.empty((len(table), _CHANNELS), np.int64)
    _fill_keys(table, keys)
    return keys


@helper
def _key(value: float, bits: int) -> int:
    """Return a bin on a log scale with 2**bits bins an octave: a float's own leading bits."""
    if value != value:
        return -1
    key = int(np.float64(value).view(np.int64)) >> (52 - bits)
    return (key + (_BINS // 2 if value < 0 else 0)) & (_BINS - 1)


@helper
def _change_key(change: float, least: float) -> int:
    return _key(change if not abs(change) < least else least, 1)


@kernel
def _fill_keys(table: FloatArray, keys: IntArray) -> None:
    """Put in each pulse's bin in each histogram, or -1."""
    before, interval = np.nan, np.nan
    for i in range(len(table)):
        after = table[i + 1, TOA] - table[i, TOA] if i + 1 < len(table) else np.nan
        spans_loss = interval > _LOSS_RATIO * before or interval > _LOSS_RATIO * after
        keys[i, 0] = -1 if spans_loss else _key(interval, 7)
        keys[i, 1] = _key(table[i, RF], 11)
        keys[i, 2] = _key(table[i, PW], 4)
        for channel in range(_VALUES, _CHANNELS, 2):
            j = i - (1 if channel == _VALUES else _LONG_LAG)
            keys[i, channel], keys[i, channel + 1] = -1, -1
            if j >= 1:
                change = interval - (table[j, TOA] - table[j - 1, TOA])
                if keys[i, 0] >= 0 and keys[j, 0] >= 0 and abs(change) < 0.45 * interval:
                    keys[i, channel] = _change_key(change / interval, _LEAST_PRI_CHANGE)
                keys[i, channel + 1] = _change_key(
                    table[i, RF] - table[j, RF], _LEAST_RF_CHANGE_MHZ
                )
        before, interval = interval, after


@kernel
def _learn(keys: IntArray, tally: FloatArray) -> None:
    for channel in range(_CHANNELS):
        peak = tally[channel, _BINS]
        for i in range(len(keys)):
            key = keys[i, channel]
            if key >= 0:
                count = tally[channel, np.uint64(key)] + 1
                tally[channel, np.uint64(key)] = count
                peak = count if count > peak else peak
        tally[channel, _BINS] = peak
        if peak > _MOST_COUNT:
            for key in range(_BINS + 1):
                tally[channel, key] /= 2


@kernel
def _familiarity(keys: IntArray, tally: FloatArray) -> float:
    least = 1.0
    for channel in range(_CHANNELS):
        needed = tally[channel, _BINS] * (
            _FAMILIAR_VALUE if channel < _VALUES else _FAMILIAR_CHANGE
        )
        usable, familiar = 0, 0
        for i in range(len(keys)):
            key = keys[i, channel]
            if key >= 0:
                count = tally[channel, np.uint64((key - 1) & (_BINS - 1))]
                count += tally[channel, np.uint64((key + 1) & (_BINS - 1))]
                usable += 1
                familiar += count + tally[channel, np.uint64(key)] >= needed
        if usable >= _LEAST_KEYS and familiar < least * usable:
            least = familiar / usable
    return least / _LEAST_FAMILIAR_SHARE


@kernel
def _follow(
    table: FloatArray, tally: FloatArray, start: int, keys: IntArray, next_keys: IntArray
) -> int:
    _fill_keys(table[start : start + PIECE_PULSES], keys)
    leap = True
    while start + 2 * PIECE_PULSES <= len(table):
        leap = leap and start + _LEAP_PULSES + PIECE_PULSES <= len(table)
        leap = leap and tally[0, _BINS] + tally[_VALUES, _BINS] >= _MATURE_COUNT
        ahead = start + (_LEAP_PULSES if leap else PIECE_PULSES)
        _fill_keys(table[ahead : ahead + PIECE_PULSES], next_keys)
        if _familiarity(next_keys, tally) >= 1:
            _learn(keys, tally)
            start, keys, next_keys, leap = ahead, next_keys, keys, True
        elif leap:
            leap = False
        else:
            break
    return start
