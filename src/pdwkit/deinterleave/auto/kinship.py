"""Whether two pieces are one emitter. Evidence is in nats, and adds up."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.deinterleave.auto.axes import middle, turn
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import scarcity_evidence
from pdwkit.pulses import PA, PW, RF

# The evidence needed. Shared features give at most what is below, and never suffice without
# timing, unless the pieces are the same in every feature and are never heard together.
ENOUGH = 7.0
_SAME_BEARING, _SAME_FEATURE, _SAME_PERIOD = 3.0, 2.5, 3.5
_OTHER_LEVEL, _NOTHING_ALIKE = -2.5, -1.5
# Clocks at nearly related rates can interlock for long, so timing alone is never overwhelming.
_LEAST_TIMING, _MOST_TIMING = 2.5, 7.5
# What the best of several tries finds in two unrelated pieces.
_BY_CHANCE = 1.5
_MOST_FOR_A_HANDOVER = 5.0
# Of the changes between two pieces of one emitter, this share follows on with no silence.
_PROMPT_SHARE = 0.4

# A receiver's gain differs by this much between the channels of one emitter.
_GAIN_RIPPLE_DB = 3.0
# With noise and a beam's movement, adjacent pulses of one emitter seldom differ by this much.
UNLIKE_DB = 5.0
# Unheard, an emitter may move by a degree a second, up to a limit.
_UNSEEN_DRIFT_DEG_A_US, _MOST_DRIFT_DEG = 1e-6, 30.0
# Pulses are adjacent in a train if no more than this many intervals apart: some get lost.
ADJACENT = 4.0
# The least gap between two pieces' pulses that is a pulse interval, as a share of their own.
_LEAST_GAP = 0.15
BURST_PULSES = 128
_FLAT_DB = 2.0
_LIKE_RATE = 1.15
_RUN_PULSES = 8
_PULSES_FOR_A_CLASH = 24
_PULSES_COMPARED = 256
_NEAREST_COMPARED = 32


@dataclass(frozen=True)
class Kinship:
    """`interlocked` pieces alternate within one train. Pieces that `clash` are two trains."""

    evidence: float = 0.0
    interlocked: bool = False
    clash: bool = False

    def __bool__(self) -> bool:
        return self.evidence >= ENOUGH


def kinship(one: Piece, other: Piece) -> Kinship:
    """Weigh how the pieces' pulses fall between each other, and what features they share."""
    few, many = (one, other) if one.interval > other.interval else (other, one)
    first, last = np.searchsorted(few.times, many.times[[0, -1]])
    first, last = max(first - _NEAREST_COMPARED, 0), last + _NEAREST_COMPARED
    few_here = few[first : last : (last - first) // _PULSES_COMPARED + 1]
    after = np.searchsorted(many.times, few_here.times)
    before, after = np.maximum(after - 1, 0), np.minimum(after, len(many) - 1)
    since, until = few_here.times - many.times[before], many.times[after] - few_here.times
    distances = np.minimum(np.abs(since), np.abs(until))
    gaps = since + until

    inside = before < after
    within = inside & (gaps <= 3 * ADJACENT * many.interval)
    intruders = int(np.count_nonzero(inside & (gaps <= 2.5 * many.interval)))
    together = intruders > 1 + len(few_here) // 30
    interlock = _interlock(distances[within], gaps[within], _least_gap(few, many))
    locked = together and _keep_one_distance(distances[within], gaps[within])
    if together and interlock < _LEAST_TIMING and not locked:
        return Kinship(clash=intruders >= _PULSES_FOR_A_CLASH)

    closest = np.argsort(distances)[:_NEAREST_COMPARED]
    bearing = _bearing_evidence(few, many, few_here.times[closest])
    if bearing is None:
        return Kinship()
    same = [alike for axis in (RF, PW) if (alike := _alike(few, many, axis)) is not None]
    handovers = 0.0 if together else _handovers(few, many)
    if not together and _keep_one_interval(few, many):
        handovers = max(handovers, _SAME_PERIOD)
    if max(interlock, handovers) < _LEAST_TIMING and not locked:
        if _are_other_bursts(few, many):
            return Kinship()
        like_rate = few.interval < _LIKE_RATE * many.interval
        if bearing and like_rate and _alike(few, many, PW) and _alike(few, many, RF, -0.5):
            return Kinship(ENOUGH)  # a passing beam shows a part of a sweep
        return Kinship(ENOUGH if all(same) and (same or bearing) else 0.0)

    adjacent = closest[distances[closest] <= ADJACENT * few.interval]
    nearest = np.where(np.abs(since) < np.abs(until), before, after)[adjacent]
    steps_db = few_here.points[PA, adjacent] - many.points[PA, nearest]
    if not together:  # the one pulse at a handover may be a stray
        beside = many.points[PA].take(nearest + np.array([[-1], [1]]), mode="clip")
        steps_db = np.fmin(
            np.abs(steps_db), np.abs(few_here.points[PA, adjacent] - beside).min(axis=0)
        )
    if (amplitude := _amplitude_evidence(few, many, steps_db, distances[adjacent])) is None:
        return Kinship()
    # A receiver that sweeps hands over from one emitter to another too.
    measured = few.course and few.roughness_db is not None
    handed = min(handovers, ENOUGH - _SAME_BEARING - 0.5) if measured else handovers
    timing = min(max(interlock, handed), _MOST_TIMING)
    if together and (interlock < _LEAST_TIMING or _may_be_locked(few, many, distances[inside])):
        if is_metronome(few) and is_metronome(many) and not _keep_one_interval(few, many):
            return Kinship()
        timing = _SAME_PERIOD
    evidence = timing + bearing + amplitude + _SAME_FEATURE * sum(same)
    evidence += _NOTHING_ALIKE * (same == [False, False])
    return Kinship(evidence, interlocked=together or handovers > 2 * _MOST_FOR_A_HANDOVER)


def _least_gap(few: Piece, many: Piece) -> float:
    """Two of a hopper's many channels come much closer than their own intervals.

    So do two clocks at related rates, and any two emitters whose overlapping pulses were dropped.
    """
    if is_metronome(few) or is_metronome(many):
        return _LEAST_GAP * many.interval
    widths_us = np.exp(np.fmax(few.points[PW, 0], many.points[PW, 0]))
    return float(
        np.fmax(_LEAST_GAP / 5 * many.interval, min(3 * widths_us, _LEAST_GAP * many.interval))
    )


def _keep_one_distance(distances: FloatArray, gaps: FloatArray) -> bool:
    """Two steps of one cycle are always the same time apart, however long the cycle is."""
    if len(distances) < _RUN_PULSES:
        return False
    ordered = np.sort(distances)
    counts = np.searchsorted(ordered, 1.25 * ordered) - np.arange(len(ordered))
    first = int(counts.argmax())
    chance = min(0.5 * ordered[first] / middle(gaps), 0.9) + 1e-9
    evidence = scarcity_evidence(len(ordered) - counts[first], len(ordered), 1 - chance)
    return bool(counts[first] > 0.3 * len(ordered) and evidence > 2 * ENOUGH)


def _interlock(distances: FloatArray, gaps: FloatArray, least_gap: float) -> float:
    """A stranger lands anywhere in a gap; the emitter's own pulse keeps its distance."""
    best = 0.0
    ordered = np.sort(distances)
    for strays in {0, len(gaps) // 40, len(gaps) // 10} if len(gaps) else ():
        if ordered[strays] > least_gap:
            chance = float(np.minimum(2 * ordered[strays] / gaps, 0.95).mean())
            if strays <= chance * len(gaps) / 4:
                best = max(best, scarcity_evidence(strays, len(gaps), chance) - _BY_CHANCE)
    return best


def _handovers(few: Piece, many: Piece) -> float:
    """One piece falls silent just as the other starts: the longer the runs, the less by chance."""
    sides = []
    for own, other in ((few, many), (many, few)):
        gaps = np.diff(other.times, prepend=-np.inf, append=np.inf)
        sides.append(
            own.times[gaps[np.searchsorted(other.times, own.times)] > 2.5 * other.interval]
        )
    times = np.concatenate(sides)
    order = np.argsort(times, kind="stable")
    times = times[order]
    switches = np.flatnonzero(np.diff(order < len(sides[0]))) + 1
    if not len(switches) or many.interval <= 0:
        return 0.0
    steps = times[switches] - times[switches - 1]
    ends = np.concatenate([[0], switches, [len(times)]])
    runs = np.diff(ends)
    long_runs = np.minimum(runs[1:], runs[:-1]) >= _RUN_PULSES
    windows = np.array([[1.5], [ADJACENT]]) * np.where(long_runs, few.interval, many.interval)
    prompt = (steps <= windows) & (steps > _LEAST_GAP * many.interval)
    # By chance, a run would start anywhere in the other piece's silence.
    silences = np.append(
        times[switches[1:]] - times[switches[:-1] - 1], times[-1] - times[ends[-3]]
    )
    chances = np.minimum(windows / silences, _PROMPT_SHARE)
    odds = np.where(prompt, _PROMPT_SHARE / chances, (1 - _PROMPT_SHARE) / (1 - chances))
    return float(np.minimum(np.log(odds), _MOST_FOR_A_HANDOVER).sum(axis=1).max())


def drift_deg(slopes: FloatArray | float, silence_us: FloatArray | float) -> FloatArray:
    """Return how far a bearing may have moved in a silence."""
    return np.asarray(np.minimum((slopes + _UNSEEN_DRIFT_DEG_A_US) * silence_us, _MOST_DRIFT_DEG))


def _bearing_evidence(few: Piece, many: Piece, times: FloatArray) -> float | None:
    """None if the bearings rule kinship out."""
    if few.course is None or many.course is None:
        return 0.0
    (when, degrees), (other_when, other_degrees) = few.course.near(times), many.course.near(times)
    drift = drift_deg(abs(few.course.slope) + abs(many.course.slope), np.abs(when - other_when))
    apart = middle(np.abs(turn(degrees - other_degrees)) - drift)
    noise = max(few.course.noise, many.course.noise)
    return _SAME_BEARING if apart <= 1.2 * noise else 0.0 if apart <= 3 * noise else None


def _amplitude_evidence(
    few: Piece, many: Piece, steps_db: FloatArray, apart_us: FloatArray
) -> float | None:
    """None if the amplitudes of adjacent pulses rule kinship out."""
    known = np.isfinite(steps_db)
    if few.roughness_db is None or many.roughness_db is None or not known.any():
        return 0.0
    # A moving beam changes the level in step with the time between two pulses.
    intervals = np.maximum(apart_us[known] / max(many.interval, 1e-9), 1)
    usual = (2 if known.sum() > 3 else 4) * min(few.roughness_db, many.roughness_db) + 0.05
    excess = middle(np.abs(steps_db[known]) - usual * np.minimum(intervals, ADJACENT) ** 0.7)
    if excess > _GAIN_RIPPLE_DB:
        return None
    return _SAME_FEATURE if excess <= 0 else _OTHER_LEVEL


def _alike(few: Piece, many: Piece, axis: int, least_shared: float = 0.2) -> bool | None:
    """Whether the two cover much the same values on an axis; None if either lacks it."""
    (low, _, high), (other_low, _, other_high) = few.spans[axis], many.spans[axis]
    if math.isnan(low + other_low):
        return None
    shared = min(high, other_high) - max(low, other_low)
    return bool(shared >= least_shared * (max(high, other_high) - min(low, other_low)))


def is_metronome(piece: Piece) -> bool:
    """Say whether a piece keeps one interval, but for lost pulses."""
    count = len(piece.intervals)
    return bool(
        piece.intervals[int(0.55 * count)] - piece.intervals[count // 8] < 0.005 * piece.interval
    )


def _keep_one_interval(few: Piece, many: Piece) -> bool:
    return few.interval < 1.002 * many.interval and is_metronome(few) and is_metronome(many)


def is_burst(piece: Piece) -> bool:
    """Say whether a piece is short, and not known to be one pass of a beam at a bearing."""
    swing_db = piece.spans[PA, 2] - piece.spans[PA, 0]
    return len(piece) <= BURST_PULSES and bool(piece.course is None or swing_db < _FLAT_DB)


def _are_other_bursts(few: Piece, many: Piece) -> bool:
    """Bursts at different intervals have only a signature in common, as test signals do."""
    if not (is_burst(few) and is_burst(many) and (is_metronome(few) or is_metronome(many))):
        return False
    return few.interval > 1.02 * many.interval


def _may_be_locked(few: Piece, many: Piece, distances: FloatArray) -> bool:
    """Two clocks at related rates keep their distance too, but do not make one even train."""
    if not is_metronome(few):
        return False
    both = np.sort(np.concatenate([few.times, many.times]))
    first, last = np.searchsorted(
        both, [max(few.times[0], many.times[0]), min(few.times[-1], many.times[-1])]
    )
    steps = np.diff(both[first : last + 1]) / middle(distances)
    return bool((np.abs(steps - 1) < 0.02).mean() < 0.6)
