"""A cheap test, run all along a train, of whether an emitter still does what it did.

Each pulse falls in a bin of several histograms: of its interval, frequency and width, and of how
the first two changed over one pulse and over several. A piece of a train is foreign to a tally if,
in any histogram, few of its pulses fall where the tally's did. This is one-sided on purpose: a
dwell or a slow wave shows only some of its values in any one piece.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray
from pdwkit.jit import helper, kernel
from pdwkit.tracks import PW, RF, TOA, Tally

PIECE_PULSES = 48

# The histograms: three of values, two of changes over one pulse, and two over the long lag.
_VALUES, _FIRST_LONG, _CHANNELS = 3, 5, 7
_LONG_LAG = 8
# Bins wrap around, so one size serves any scale. A tally has two more columns: an empty one for
# the pulses that have no bin, and its peak.
_BINS = 512
_WRAP, _NO_KEY, _PEAK = _BINS - 1, _BINS, _BINS + 1
_CHANNEL_STARTS = np.arange(_CHANNELS) * (_PEAK + 1)
_NEIGHBOURS = np.array([-1, 0, 1])[:, None, None]
# A change over several pulses shows late, so it has little say in where a mode begins.
_SAY = np.where(np.arange(_CHANNELS) < _FIRST_LONG, 1.0, 1 / _LONG_LAG)
# A bin is familiar if it and its neighbours hold this share of the fullest bin's count. Values may
# be as rare as the briefest of 16 dwells; changes are spread alike in every piece.
_FAMILIAR_VALUE, _FAMILIAR_CHANGE = 1 / 8, 0.4
_LEAST_FAMILIAR_SHARE = 0.45
# A tally usually finds this share of its own pulses familiar. Over the long lag, a wave of
# about that period with losses may find only half, and then asks less of others in proportion.
_USUAL_SHARE = 0.7
_LEAST_KEYS = 10
# Counts are halved at this peak, so that a tally follows a slow drift.
_MOST_COUNT = 4096
# Once the interval's peaks are this high, one piece in four is looked at until one is foreign.
_MATURE_COUNT = 256
_LEAP_PULSES = 4 * PIECE_PULSES
# An interval this much longer than a neighbour may span a lost pulse, and is left out.
_LOSS_RATIO = 1.7
# Changes smaller than these are noise, or rounding.
_LEAST_PRI_CHANGE, _LEAST_RF_CHANGE_MHZ = 2e-4, 1e-3
# What the kernel is asked to do.
_JUDGE, _LEARN, _FOLLOW = range(3)


def new_tally() -> Tally:
    """Return the tally of no pulses."""
    return np.zeros((_CHANNELS, _PEAK + 1), np.int32)


def learn(table: FloatArray, tally: Tally) -> None:
    """Count consecutive pulses in a tally."""
    _go_through(table, tally, _room(len(table)), _LEARN)


def familiarity(table: FloatArray, tally: Tally) -> float:
    """Return the least share of familiar pulses in any histogram. Under 1 means too few."""
    return _go_through(table, tally, _room(len(table)), _JUDGE)[1]


def follow(table: FloatArray, tally: Tally, start: int) -> int:
    """Learn piece after piece while the next is familiar. Return where the first unlearnt starts.

    A piece is learnt only after the next has passed, since a change may have begun within it.
    """
    if start + 2 * PIECE_PULSES > len(table):
        return start
    return start + _go_through(table[start:], tally, _room(PIECE_PULSES), _FOLLOW)[0]


def change_point(table: FloatArray, old: Tally, new: Tally) -> int:
    """Return how many of the pulses, one or more, fit the old tally before the rest fit the new."""
    _go_through(table, old, room := _room(len(table)), _JUDGE)
    keys = room[0].astype(np.int64)
    around = ((keys + _NEIGHBOURS) & _WRAP) + _CHANNEL_STARTS

    def likelihoods(tally: Tally) -> FloatArray:
        totals = tally[:, :_BINS].sum(axis=1, dtype=np.int32) + 1
        return np.asarray(
            np.log(tally.take(around).sum(axis=0, dtype=np.int32) / totals + 1 / _BINS)
        )

    odds = (likelihoods(old) - likelihoods(new)) * (keys != _NO_KEY)
    return int((odds @ _SAY).cumsum().argmax()) + 1


def _room(pulses: int) -> NDArray[np.uint16]:
    return np.empty((2, pulses, _CHANNELS), np.uint16)


@helper
def _key(value: float, bits: int) -> int:
    """Return a bin on a log scale with 2**bits bins an octave: a float's own leading bits."""
    whole = int(np.float64(value).view(np.int64))
    key = ((whole >> (52 - bits)) + ((whole >> 63) & (_BINS // 2))) & _WRAP
    return key if value == value else _NO_KEY


@helper
def _change_key(change: float, least: float) -> int:
    return _key(least if abs(change) < least else change, 1)


@kernel
def _go_through(
    table: FloatArray, tally: Tally, room: NDArray[np.uint16], task: int
) -> tuple[int, float]:
    """Judge a piece as long as `room`, or learn it, or go on from it as `follow` says.

    Return where the first unlearnt piece starts, and the last familiarity. It is one function
    because one that calls others compiles them all over again.
    """
    size, start, ahead, newer, leap = room.shape[1], 0, 0, 0, False
    while True:
        # Each pulse's bin in each histogram. `room` also keeps those of the piece before.
        piece, keys = table[ahead : ahead + size], room[newer]
        before, interval = np.nan, np.nan
        for i in range(size):
            after = piece[np.uint64(i + 1), TOA] - piece[i, TOA] if i + 1 < size else np.nan
            spans_loss = (interval > _LOSS_RATIO * before) | (interval > _LOSS_RATIO * after)
            keys[i, 0] = _key(np.nan if spans_loss else interval, 7)
            keys[i, 1], keys[i, 2] = _key(piece[i, RF], 11), _key(piece[i, PW], 4)
            for channel in range(_VALUES, _CHANNELS, 2):
                lag, change, shift_mhz = 1 if channel == _VALUES else _LONG_LAG, np.nan, np.nan
                if i > lag:
                    j = np.uint64(i - lag)
                    change = 1 - (piece[j, TOA] - piece[np.uint64(i - lag - 1), TOA]) / interval
                    flawed = spans_loss | (keys[j, 0] == _NO_KEY) | (abs(change) >= 0.45)
                    change, shift_mhz = np.nan if flawed else change, piece[i, RF] - piece[j, RF]
                keys[i, channel] = _change_key(change, _LEAST_PRI_CHANGE)
                keys[i, channel + 1] = _change_key(shift_mhz, _LEAST_RF_CHANGE_MHZ)
            before, interval = interval, after

        # Judge.
        least = 1.0
        for channel in range(_CHANNELS):
            share = _FAMILIAR_VALUE if channel < _VALUES else _FAMILIAR_CHANGE
            needed, usable, familiar = math.ceil(share * tally[channel, _PEAK]), 0, 0
            for i in range(size):
                key = keys[i, channel]
                near = tally[channel, (key - 1) & _WRAP] + tally[channel, (key + 1) & _WRAP]
                usable += key != _NO_KEY
                familiar += (key != _NO_KEY) & (near + tally[channel, key] >= needed)
            part = familiar / usable if usable >= _LEAST_KEYS else 1.0
            if part < _USUAL_SHARE and channel >= _FIRST_LONG:
                own, total = 0, 1
                for slot in range(_BINS):
                    count = tally[channel, slot]
                    near = tally[channel, (slot - 1) & _WRAP] + tally[channel, (slot + 1) & _WRAP]
                    own, total = own + (count if near + count >= needed else 0), total + count
                part *= _USUAL_SHARE * total / own if 0 < own < _USUAL_SHARE * total else 1.0
            least = part if part < least else least
        least /= _LEAST_FAMILIAR_SHARE

        # Learn: when following, the piece before.
        passed = ahead > 0 and least >= 1
        if passed or task == _LEARN:
            keys = room[newer ^ passed]
            for channel in range(_CHANNELS):
                peak = tally[channel, _PEAK]
                for i in range(size):
                    key = keys[i, channel]
                    tally[channel, key] = count = tally[channel, key] + (key != _NO_KEY)
                    peak = count if count > peak else peak
                tally[channel, _PEAK] = peak
                for slot in range(_PEAK + 1 if peak > _MOST_COUNT else 0):
                    tally[channel, slot] >>= 1

        # Go on, or after a leap look more closely.
        if passed or ahead == 0:
            start, newer = ahead, 1 - newer
            leap = start + _LEAP_PULSES + size <= len(table)
            leap &= tally[0, _PEAK] + tally[_VALUES, _PEAK] >= _MATURE_COUNT
        elif leap:
            leap = False
        else:
            return start, least
        ahead = start + (_LEAP_PULSES if leap else size)
        if task != _FOLLOW or ahead + size > len(table):
            return start, least
