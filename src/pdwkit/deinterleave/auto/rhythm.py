"""What arrival times alone say of a set of pulses. Evidence is a log likelihood ratio, in nats."""

import math

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.jit import kernel
from pdwkit.timing.echoes import direct_pulses

# One emitter leaves a gap after each pulse. Two, or noise, put about 5 % of their intervals
# under half of their tenth percentile.
MIXED_SHARE = 0.015
# A pulse within this many intervals of another is next to it in a train, one lost pulse allowed.
NEXT_IN_TRAIN = 2.5
# Chance reaches no such evidence of order in a million pulses of noise.
AMPLE_ORDER = 18.0
_REPEAT_TOLERANCE = 0.01
_SHORT_TRAIN, _CYCLE_PULSES = 64, 12
# How far an interval wanders between bursts: a radar's, and that of a source at an even level.
_DRIFT, _GENERATOR_DRIFT = 5e-3, 1.5e-4


def dead_time(piece: Piece) -> float:
    """Return the interval under which two pulses are unlikely to be of one emitter."""
    return piece.intervals.item(len(piece.intervals) // 10) / 2


def clash_share(piece: Piece) -> float:
    """Return the share of intervals that are too short for one emitter."""
    return int(piece.intervals.searchsorted(dead_time(piece), "right")) / len(piece.intervals)


def is_mixed(piece: Piece) -> bool:
    """Say whether too many intervals are too short for one emitter and its echoes."""
    if clash_share(piece) < MIXED_SHARE:
        return False
    direct = direct_pulses(piece.times, piece.as_pulses().features)
    return direct is None or clash_share(piece[direct]) >= MIXED_SHARE


def repeats_intervals(piece: Piece) -> bool:
    """Say whether most intervals have a close match, as those of a cycle do."""
    alike = piece.intervals[1:] < (1 + _REPEAT_TOLERANCE / 10) * piece.intervals[:-1]
    return 2 * int(np.count_nonzero(alike)) > len(alike)


def share_intervals(one: Piece, other: Piece) -> bool:
    """Say whether the shorter intervals, which lost pulses leave alone, lie in a common range."""
    (low, high), (other_low, other_high) = (
        piece.intervals[[len(piece) // 20, (len(piece) - 1) * 2 // 3]] for piece in (one, other)
    )
    return bool(max(low, other_low) <= (1 + _DRIFT) * min(high, other_high))


def in_other_cycles(one: Piece, other: Piece) -> bool:
    """Say whether two flat bursts each repeat intervals, and mostly not the other's."""
    if not all(piece.is_flat and repeats_intervals(piece) for piece in (one, other)):
        return False
    return _matched_share(one, other) < 0.6


def in_one_cycle(one: Piece, other: Piece) -> bool:
    """Say whether two pieces repeat the same few intervals, which is as good as a signature."""
    if one.is_metronome or other.is_metronome or min(len(one), len(other)) < _CYCLE_PULSES:
        return False
    if not (repeats_intervals(one) and repeats_intervals(other)):
        return False
    return min(_matched_share(one, other), _matched_share(other, one)) > 0.8


def _matched_share(one: Piece, other: Piece) -> float:
    low, high = (other.intervals.searchsorted(one.intervals * (1 + s * _DRIFT)) for s in (-1, 1))
    return int(np.count_nonzero(high > low)) / len(low)


def at_other_rates(one: Piece, other: Piece) -> bool:
    """Say whether steady bursts were sent at two set intervals."""
    beats = []
    for piece in (one, other):
        single = piece.intervals[
            np.abs(piece.intervals - piece.interval) <= _DRIFT * piece.interval
        ]
        beats.append((single.mean(), np.ptp(single) / len(single)))
    (low, error), (high, other_error) = sorted(beats)
    flat = one.is_flat and other.is_flat
    return bool(high - low > (_GENERATOR_DRIFT if flat else _DRIFT) * low + error + other_error)


def order_evidence(piece: Piece, least_gap: float) -> float:
    """Return the evidence that pulses were sent on a schedule, and did not come at random.

    A receiver's own recovery time leaves a gap after each pulse too, so one counts only from
    `least_gap` times the median interval.
    """
    ordered, count = piece.intervals, len(piece) - 1
    if piece.interval <= 0:
        return 0.0
    best = 0.0
    for early in {0, count // 50, count // 12}:
        if (gap := ordered.item(early) / piece.interval) >= least_gap:
            best = max(best, scarcity_evidence(early, count, 1 - 2**-gap))
    if count <= _SHORT_TRAIN and ordered[0] > 0 and best < AMPLE_ORDER:
        for lag in range(1, min(4, count - 1)):
            alike, pairs = _repeated(piece.times, lag), count - lag
            best = max(best, scarcity_evidence(pairs - alike, pairs, 1 - _REPEAT_TOLERANCE))
    return best


@kernel
def _repeated(times: FloatArray, lag: int) -> int:
    """Count the intervals that are like the one so many before."""
    count = 0
    for i in range(lag + 1, len(times)):
        interval, earlier = times[i] - times[i - 1], times[i - lag] - times[i - lag - 1]
        count += abs(interval - earlier) < _REPEAT_TOLERANCE * interval
    return count


def scarcity_evidence(seen: int, trials: int, chance: float) -> float:
    """Return the evidence that an event is rarer than `chance` in each trial.

    >>> round(scarcity_evidence(0, 10, 0.5), 2)  # ten times log 2
    6.93
    """
    share = seen / trials
    if share >= chance:
        return 0.0
    evidence = (trials - seen) * math.log((1 - share) / (1 - chance))
    return evidence + seen * math.log(share / chance) if seen else evidence
