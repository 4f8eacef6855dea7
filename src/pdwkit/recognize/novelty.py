"""A cheap test, run on every pulse, of whether an emitter still does what it did.

Each pulse falls in a bin of five histograms: interval, frequency, width, and the change of the
interval and of the frequency since the pulse before. A piece of a train is foreign to a tally if,
in any of them, few of its pulses fall where the tally's did. This is one-sided on purpose: a dwell
or a slow wave shows only some of its values in any one piece.
"""

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray
from pdwkit.jit import helper, kernel
from pdwkit.tracks import PW, RF, TOA

PIECE_PULSES = 48
Keys = NDArray[np.int16]

_CHANNELS = 5
# Bins wrap around, so one size serves any scale. Column `_BINS` of a tally holds its peak.
_BINS = 512
# A bin is familiar if it and its neighbours hold this share of the fullest bin's count.
_FAMILIAR = 1 / 16
_LEAST_FAMILIAR_SHARE = 0.25
_LEAST_KEYS = 10
# Counts are halved at this peak, so that a tally follows a slow drift.
_MOST_COUNT = 4096.0
# Once the interval's peaks are this high, one piece in four is looked at until one is foreign.
_MATURE_COUNT = 256.0
_LEAP_PULSES = 4 * PIECE_PULSES
# An interval this much longer than a neighbour may span a lost pulse, and is left out.
_LOSS_RATIO = 1.7


def new_tally() -> FloatArray:
    """Return the tally of no pulses."""
    return np.zeros((_CHANNELS, _BINS + 1))


def keys_of(table: FloatArray) -> Keys:
    """Return each pulse's bin in each histogram, or -1."""
    keys = np.empty((len(table), _CHANNELS), np.int16)
    _fill_keys(table, keys)
    return keys


def likelihoods(keys: Keys, tally: FloatArray) -> FloatArray:
    """Return the log likelihood of each pulse under a tally, but for a constant."""
    channel = np.arange(_CHANNELS)
    counts = sum(tally[channel, (keys + shift) % _BINS] for shift in (-1, 0, 1))
    shares = counts / (tally[:, :_BINS].sum(axis=1) + 1) + 1 / _BINS
    return np.asarray((np.log(shares) * (keys >= 0)).sum(axis=1))


@helper
def _key(value: float, bits: int) -> int:
    """Return a bin on a log scale with 2**bits bins an octave: a float's own leading bits."""
    return int(np.float64(value).view(np.int64) >> (52 - bits)) % _BINS if value == value else -1


@kernel
def _fill_keys(table: FloatArray, keys: Keys) -> None:
    before, interval, rf_before = np.nan, np.nan, np.nan
    for i in range(len(table)):
        after = table[i + 1, TOA] - table[i, TOA] if i + 1 < len(table) else np.nan
        spans_loss = interval > _LOSS_RATIO * before or interval > _LOSS_RATIO * after
        keys[i, 0] = -1 if spans_loss else _key(interval, 7)
        keys[i, 1] = _key(table[i, RF], 11)
        keys[i, 2] = _key(table[i, PW], 4)
        change = abs(interval - before)
        usable = change < 0.45 * interval and not spans_loss
        keys[i, 3] = _key(change + 2e-4 * interval, 0) if usable else -1
        keys[i, 4] = _key(abs(table[i, RF] - rf_before) + 1e-4, 0)
        before, interval, rf_before = interval, after, table[i, RF]


@kernel
def learn(keys: Keys, tally: FloatArray) -> None:
    """Count pulses in a tally."""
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
def familiarity(keys: Keys, tally: FloatArray) -> float:
    """Return the least share of familiar pulses in any histogram, over the share that is needed."""
    least = 1.0
    for channel in range(_CHANNELS):
        needed = _FAMILIAR * tally[channel, _BINS]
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
def follow(keys: Keys, tally: FloatArray, start: int) -> int:
    """Learn piece after piece while the next is familiar. Return where the first unlearnt starts.

    A piece is learnt only after the next has passed, since a change may have begun within it.
    """
    while start + 2 * PIECE_PULSES <= len(keys):
        ahead = start + _LEAP_PULSES
        mature = tally[3, _BINS] + tally[0, _BINS] >= _MATURE_COUNT and ahead + PIECE_PULSES <= len(
            keys
        )
        if not mature or familiarity(keys[ahead : ahead + PIECE_PULSES], tally) < 1:
            ahead = start + PIECE_PULSES
            if familiarity(keys[ahead : ahead + PIECE_PULSES], tally) < 1:
                break
        learn(keys[start : start + PIECE_PULSES], tally)
        start = ahead
    return start
