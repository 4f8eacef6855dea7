"""Following one train, whose intervals go round a cycle, through a crowd of other pulses."""

import math
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.axes import middle
from pdwkit.jit import helper, kernel

MAX_LEVELS = 32
# Some milliseconds of looking for a train that is not in hand.
MOST_TRIES = 150_000
# What it costs to pick a train up anew, in nats. Chance chains in noise earn less.
_START_COST = 14.0
_GATE_SIGMAS = 4.0
# Under a coarse clock most intervals are equal, so their scatter hides the few that are ticks off.
_SLIP_COST = 3.0
# The readings kept for each pulse, which differ in where the cycle stands.
_READINGS = 3
# After a hit this sure, the pulses that might follow a miss are not worth a look.
_SURE_HIT = 2.0
# What it costs a gliding interval to jump, as at the end of a ramp.
_JUMP_COST = 4.0
# A train is no longer in hand after this many intervals without a pulse.
_LOST_AFTER = 3
# With its tries used up, the search goes on only from readings this close to the best.
_NARROW_BEAM = 4.0
# Evidence earns more tries, up to that of a sure hit for each pulse.
_TRIES_A_NAT = 40
_RATE_WINDOW = 16
# A level's scatter leans on that of all levels as on this many intervals of its own.
_POOLED_INTERVALS = 4
_LEAST_LOST, _MOST_LOST = 0.03, 0.6


@dataclass(frozen=True)
class Cycle:
    """Intervals in firing order, the scatter of each, and the share of pulses lost.

    A slow sweep is one level with a `glide_us`: the scatter of an interval around the one before.
    """

    levels_us: FloatArray
    scatters_us: FloatArray
    lost: float
    glide_us: float = 0.0


@dataclass(frozen=True)
class Train:
    """The pulses that a cycle explains, the evidence in nats, and the cycle fitted to them.

    `phases` has the level that follows each pulse, or -1 where the train is picked up anew.
    """

    members: IntArray
    phases: IntArray
    evidence: float
    cycle: Cycle


def follow(
    times: FloatArray,
    cycle: Cycle,
    tick: float,
    *,
    resumed: bool = False,
    tries: float = MOST_TRIES,
) -> Train:
    """Find the likeliest train among sorted times, which a clock has rounded to `tick`.

    If `resumed`, it ran up to the first of them. Where it is lost, about `tries` steps are spent on
    picking it up, spread over the times.
    """
    count, levels, least_scatter_us = len(times), cycle.levels_us, least_scatter(tick)
    # For each reading: its score, and the interval that led to it.
    scores = np.empty((count * _READINGS, 2))
    # For each reading: the level that comes next, the reading before, the intervals since then.
    links = np.empty((count * _READINGS, 3), np.int64)
    path = np.empty((count, 3), np.int64)
    shape = levels, cycle.scatters_us, cycle.lost, cycle.glide_us, tick
    work = np.zeros(count, np.bool_), scores, links
    length, evidence = _viterbi(times, shape, resumed, float(tries), work, path)
    members, phases, steps = path[count - length :].T
    direct = np.flatnonzero(steps == 1)
    if len(direct) >= 4 * len(levels):
        level_of = (phases[direct] - 1) % len(levels)
        errors = times[members[direct]] - times[members[direct - 1]] - levels[level_of]
        seen = np.bincount(level_of, minlength=len(levels))
        shifts = np.bincount(level_of, errors, len(levels)) / np.maximum(seen, 1)
        squares = np.bincount(level_of, (errors - shifts[level_of]) ** 2, len(levels))
        pooled = squares.sum() / (len(direct) - len(levels))
        scatters = np.sqrt((squares + _POOLED_INTERVALS * pooled) / (seen + _POOLED_INTERVALS))
        lost = min(max(1 - np.count_nonzero(steps) / steps.sum(), _LEAST_LOST), _MOST_LOST)
        glide = cycle.glide_us and max(1.5 * middle(np.abs(np.diff(errors))), least_scatter_us)
        cycle = Cycle(levels + shifts, np.maximum(scatters, least_scatter_us), float(lost), glide)
    return Train(members.copy(), phases.copy(), evidence, cycle)


def least_scatter(tick: float) -> float:
    """Return the scatter that rounding both ends of an interval gives it."""
    return 0.41 * tick


@helper
def first_from(times: FloatArray, start: int, time: float) -> int:
    """Return the first index from `start` on whose time is at least `time`."""
    reach = 1
    while start + reach < len(times) and times[start + reach] < time:
        start += reach
        reach *= 2
    end = min(start + reach, len(times))
    while start < end:
        centre = (start + end) // 2
        if times[centre] < time:
            start = centre + 1
        else:
            end = centre
    return start


@kernel
def _viterbi(
    times: FloatArray,
    shape: tuple[FloatArray, FloatArray, float, float, float],
    resumed: bool,
    tries: float,
    work: tuple[BoolArray, FloatArray, IntArray],
    path: IntArray,
) -> tuple[int, float]:
    """End `path` with the best one, as (pulse, next level, intervals since the last pulse or 0).

    A pulse scores the log of how much likelier the cycle makes it than chance does. A start is
    linked as -2 - pulse; `path` holds, until the end, the reading that each start follows.
    """
    (levels, scatters, lost, glide, tick), (reached, scores, links) = shape, work
    count, period = len(times), len(levels)
    mean_level = 0.0
    for level in levels:
        mean_level += level / period
    start_cost = _START_COST + math.log(period)
    hit = math.log((1 - lost) / math.sqrt(2 * math.pi))
    miss = math.log(lost)
    best, best_reading, best_time = 0.0, -1, -math.inf

    spent, trying_until = -tries / 2, -math.inf
    for i in range(count):
        astray = times[i] - best_time > _LOST_AFTER * mean_level
        # Tries come in runs that are long enough to meet a pulse of the train.
        thrifty = spent > i * (tries / 2 / count)
        if astray and not thrifty:
            trying_until = times[i] + _LOST_AFTER * mean_level
        starts = period if astray and times[i] <= trying_until else 0
        if not (starts or reached[i]):
            continue
        path[i, 0] = best_reading
        start_score = best - (0.0 if resumed and i == 0 else start_cost)
        for reading in range(i * _READINGS, (i + reached[i]) * _READINGS):
            if scores[reading, 0] > best:
                spent -= _TRIES_A_NAT * min(scores[reading, 0] - best, _SURE_HIT)
                best, best_reading, best_time = scores[reading, 0], reading, times[i]
        low, high = max(i - _RATE_WINDOW, 0), min(i + _RATE_WINDOW, count - 1)
        spacing = max((times[high] - times[low]) / max(high - low, 1), 1e-9)
        # Each reading goes on; a gliding one also jumps; and with no train in hand, all start.
        for k in range(0 if reached[i] else 2 * _READINGS, 2 * _READINGS + starts):
            source = i * _READINGS + k % _READINGS
            score, phase, depth = scores[source, 0], links[source, 0], min(8 + 2 * period, 24)
            glides = glide > 0 and k < _READINGS
            if k >= 2 * _READINGS:
                source, score, phase = -2 - i, start_score, k - 2 * _READINGS
                depth = 8 if i == 0 else 2
            elif k >= _READINGS:
                score, depth = score - _JUMP_COST if glide > 0 else -math.inf, 3
            least = best - (_NARROW_BEAM if thrifty and not astray else start_cost)
            if score < least:
                continue
            due, variance, j, sure = times[i], 0.0, i + 1, False
            for step in range(1, depth + 1):
                due += scores[source, 1] if glides else levels[phase]
                variance += (glide * (2 * step - 1) if glides else scatters[phase]) ** 2
                phase = phase + 1 if phase + 1 < period else 0
                sigma = math.sqrt(variance)
                spent += 1
                j = first_from(times, j, due - _GATE_SIGMAS * (sigma + tick))
                for near in range(j, min(j + 16, count)):
                    error = (times[near] - due) / (sigma + tick)
                    if error > _GATE_SIGMAS:
                        break
                    misfit = min(((times[near] - due) / sigma) ** 2 / 2, _SLIP_COST + error**2 / 2)
                    gain = hit + math.log(spacing / sigma) - misfit
                    sure |= gain > _SURE_HIT
                    interval = (times[near] - times[i]) / step
                    slot = near * _READINGS
                    for reading in range(slot, slot + _READINGS * (not reached[near])):
                        scores[reading, 0] = -math.inf
                    reached[near], spent = True, spent + 1
                    for reading in range(near * _READINGS, (near + 1) * _READINGS):
                        if scores[reading, 0] > -math.inf and (
                            scores[reading, 1] == interval if glide else links[reading, 0] == phase
                        ):
                            slot = reading
                            break
                        if scores[reading, 0] < scores[slot, 0]:
                            slot = reading
                    if score + gain > scores[slot, 0]:
                        scores[slot, 0], scores[slot, 1] = score + gain, interval
                        links[slot, 0], links[slot, 1], links[slot, 2] = phase, source, step
                score += miss
                if sure or score < least - _SURE_HIT:
                    break

    # Writing from the far end never overtakes the entries that are still to be read.
    length, reading = 0, best_reading
    while reading != -1:
        if reading >= 0:
            pulse, phase, step = reading // _READINGS, links[reading, 0], links[reading, 2]
            reading = links[reading, 1]
        else:
            pulse, phase, step = -2 - reading, -1, 0
            reading = path[pulse, 0]
        length += 1
        path[count - length, 0], path[count - length, 1] = pulse, phase
        path[count - length, 2] = step
    return length, best
