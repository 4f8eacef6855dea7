"""What arrival times alone say of a set of pulses. Evidence is a log likelihood ratio, in nats."""

import math

import numpy as np

from pdwkit.arrays import FloatArray

# One emitter leaves a gap after each pulse. Two, or noise, put about 5 % of their intervals
# under half of their tenth percentile.
MIXED_SHARE = 0.015
# A pulse within this many intervals of another is next to it in a train, one lost pulse allowed.
NEXT_IN_TRAIN = 2.5
_REPEAT_TOLERANCE = 0.01
_SHORT_TRAIN = 64


def dead_time(ordered_intervals: FloatArray) -> float:
    """Return the interval under which two pulses are unlikely to be of one emitter."""
    return float(ordered_intervals[len(ordered_intervals) // 10]) / 2


def clash_share(times: FloatArray) -> float:
    """Return the share of intervals that are too short for one emitter."""
    intervals = np.sort(np.diff(times))
    return float(np.searchsorted(intervals, dead_time(intervals), side="right") / len(intervals))


def order_evidence(times: FloatArray, least_gap: float) -> float:
    """Return the evidence that pulses were sent on a schedule, and did not come at random.

    A receiver's own recovery time leaves a gap after each pulse too, so one counts only from
    `least_gap` times the median interval.
    """
    intervals = np.diff(times)
    ordered = np.sort(intervals)
    count, median = len(ordered), float(ordered[len(ordered) // 2])
    if median <= 0:
        return 0.0
    best = 0.0
    for early in {0, count // 50, count // 12}:
        if (gap := float(ordered[early]) / median) >= least_gap:
            best = max(best, scarcity_evidence(early, count, 1 - 2**-gap))
    if count <= _SHORT_TRAIN and ordered[0] > 0:
        for lag in range(1, min(4, count - 1)):
            alike = np.abs(intervals[lag:] - intervals[:-lag]) < _REPEAT_TOLERANCE * intervals[lag:]
            unlike = len(alike) - int(np.count_nonzero(alike))
            best = max(best, scarcity_evidence(unlike, len(alike), 1 - _REPEAT_TOLERANCE))
    return best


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
