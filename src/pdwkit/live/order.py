"""Putting a stream in time order, through late pulses, wrong times and a clock that resets."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.batching import in_time_order
from pdwkit.jit import kernel
from pdwkit.pulses import Pulses

# At a rate that would hold more than this, the window shrinks.
MAX_HELD_PULSES = 262_144
# So many pulses in a row from the past are a clock that has reset, and no delayed packet.
RESET_PULSES = 2048
# Fewer than this are never a reset. As many after a leap ahead show whether time really went on.
_FEWEST_OF_A_RESET = 8
# A clock's cycle has to be several windows long for its restart to show. Delayed packets look
# like a restart too, but not so many times before the clock has got anywhere.
_WINDOWS_A_CYCLE, _FEWEST_RESTARTS = 4, 8
_KEPT, _LATE, _RESET = range(3)


@dataclass(frozen=True)
class Ordered:
    """Parts in time order, pulses that came too late, and the first row after each reset."""

    parts: list[Pulses]
    late: Pulses
    resets: IntArray


@dataclass
class Reorderer:
    """Holds each pulse until one has come that is `window_us` newer.

    After a reset, times go on from the newest before it, so that they never run backwards.

    >>> ordered = Reorderer(5.0).push(Pulses.of([0, 10, 8, 20, 3, 30]), last=True)
    >>> ordered.parts[0].toa_us, ordered.late.toa_us
    (array([ 0.,  8., 10., 20., 30.]), array([3.]))
    """

    window_us: float
    unjudged: Pulses = field(default_factory=Pulses.of)
    # Parts in time order. A push replaces the list, so that a shallow copy may be pushed to.
    held: list[Pulses] = field(default_factory=list)
    sorted_again: int = 0
    newest_us: float = -math.inf
    released_us: float = -math.inf
    shift_us: float = 0.0

    def push(self, pulses: Pulses, *, last: bool = False) -> Ordered:
        """Take pulses as they came. With `last`, none is held back."""
        pulses = Pulses.join([self.unjudged, pulses]) if len(self.unjudged) else pulses
        is_unsure = self.newest_us == -math.inf and not self._fit_window(pulses.toa_us)
        # Waiting for as many as had to be sorted again keeps a pulse's cost the same at any rate.
        if (is_unsure or len(pulses) < self.sorted_again) and not last:
            self.unjudged = pulses
            return Ordered([], pulses[:0], pulses.rows[:0])

        times, verdicts = pulses.toa_us.copy(), np.zeros(len(pulses), np.int64)
        clock = np.array([self.newest_us, self.shift_us])
        count = _judge(times, verdicts, clock, self.window_us, self.released_us, last)
        self.newest_us, self.shift_us = clock.tolist()
        self.unjudged, verdicts = pulses[count:], verdicts[:count]
        kept = Pulses(pulses.rows, times, pulses.features)[:count]
        late, resets = kept[:0], kept.rows[:0]
        if verdicts.any():
            late, resets = kept[verdicts == _LATE], kept.rows[verdicts == _RESET]
            kept = kept[verdicts != _LATE]
        if len(kept):
            self._hold(in_time_order(kept))
        return Ordered(self._release(math.inf if last else self.newest_us), late, resets)

    def _hold(self, pulses: Pulses) -> None:
        """Put pulses in their places. Held ones that are older than all of them are not moved."""
        self.held, newer = _cut(self.held, pulses.toa_us[0], "right")
        self.sorted_again = sum(map(len, newer))
        self.held.append(in_time_order(Pulses.join([*newer, pulses])) if newer else pulses)

    def _release(self, now_us: float) -> list[Pulses]:
        ripe, self.held = _cut(self.held, now_us - self.window_us, "left")
        while (excess := sum(map(len, self.held)) - MAX_HELD_PULSES) > 0:
            first = self.held.pop(0)
            ripe.append(first[:excess])
            self.held[:0] = [first[excess:]] * (excess < len(first))
        if ripe:
            self.released_us = float(ripe[-1].toa_us[-1])
        return ripe

    def _fit_window(self, times_us: FloatArray) -> bool:
        """Shrink the window if the clock keeps restarting inside it. Return whether that is known.

        Otherwise its cycles would pass for late pulses, and be sorted into one another.
        """
        span_us = float(np.ptp(times_us)) if len(times_us) else 0.0
        if span_us > _WINDOWS_A_CYCLE * self.window_us:
            return True
        steps_us = np.diff(times_us)
        restarts = np.count_nonzero(steps_us < -span_us / 2)
        if _FEWEST_RESTARTS <= restarts < len(times_us) / _FEWEST_OF_A_RESET / 2:
            self.window_us = span_us / _WINDOWS_A_CYCLE
            return True
        return len(times_us) >= MAX_HELD_PULSES


def _cut(
    parts: list[Pulses], time_us: float, side: Literal["left", "right"]
) -> tuple[list[Pulses], list[Pulses]]:
    """Return the parts before a time and those after it, with none empty."""
    find = bisect_left if side == "left" else bisect_right
    index = find(parts, time_us, key=lambda part: part.toa_us[-1])
    before, after = parts[:index], parts[index:]
    if after and (count := int(after[0].toa_us.searchsorted(time_us, side))):
        return [*before, after[0][:count]], [after[0][count:], *after[1:]]
    return before, after


@kernel
def _judge(
    times: FloatArray,
    verdicts: IntArray,
    clock: FloatArray,
    window_us: float,
    released_us: float,
    last: bool,
) -> int:
    """Shift and judge each time, up to the first whose verdict needs pulses yet to come."""
    newest, shift, i = clock[0], clock[1], 0
    while i < len(times):
        time, oldest = times[i] + shift, newest - window_us
        oldest = oldest if oldest > released_us else released_us
        if time < oldest:
            stop = i + 1
            while stop < len(times) and stop - i < RESET_PULSES and times[stop] + shift < oldest:
                stop += 1
            at_end = stop == len(times) and stop - i < RESET_PULSES
            if at_end and not last:
                break
            # A clock that restarts soon after its start catches up before long.
            catches_up = 2 * (times[stop - 1] - times[i]) > newest - time
            if stop - i == RESET_PULSES or (
                stop - i >= _FEWEST_OF_A_RESET and (at_end or catches_up)
            ):
                # A longer gap would pass for a beam's turn, if it came at every reset.
                gap = min(abs(times[i + 1] - times[i]), window_us)
                shift += newest + gap - time
                time, verdicts[i] = newest + gap, _RESET
            else:
                while i < stop:
                    times[i], verdicts[i] = times[i] + shift, _LATE
                    i += 1
                continue
        elif time > newest + window_us:
            if i + _FEWEST_OF_A_RESET >= len(times) and not last:
                break
            behind, j = 0, i + 1
            while j < len(times) and j <= i + _FEWEST_OF_A_RESET:
                behind += oldest <= times[j] + shift < time - window_us
                j += 1
            if 2 * behind > j - i:
                verdicts[i] = _LATE
        times[i] = time
        if time > newest and verdicts[i] != _LATE:
            newest = time
        i += 1
    clock[0], clock[1] = newest, shift
    return i
