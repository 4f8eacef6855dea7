"""One receiver's way through a stream: into time order, through the sorter, out as events."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pdwkit import events
from pdwkit.deinterleave.outcome import Outcome
from pdwkit.deinterleave.sorter import Sorter
from pdwkit.live.experts import Experts
from pdwkit.live.herald import Herald
from pdwkit.live.notes import note_fault
from pdwkit.live.order import Ordered, Reorderer
from pdwkit.live.preview import Trial
from pdwkit.pulses import NO_EMITTER, Pulses

Telling = Iterable[events.Event]
"""Events that are worked out when they are asked for. The sorter may have gone on by then."""


@dataclass
class Counts:
    """What all of a stream's receivers count together, the ids among it."""

    next_id: int = 0
    next_provisional_id: int = events.FIRST_PROVISIONAL_ID
    late: int = 0
    clock_resets: int = 0


@dataclass
class Lane:
    """Pulses wait in `arrived` until the next step."""

    order: Reorderer
    sorter: Sorter
    herald: Herald
    arrived: list[Pulses] = field(default_factory=list)

    def step(
        self, experts: Experts, counts: Counts, last: bool, may_wrap: bool
    ) -> Iterator[Telling]:
        """Move the pulses that have arrived on. With `last`, every one gets its label."""
        ordered = self.order.push(self._arrivals(), last=last)
        self.arrived = []
        if faults := list(_faults(ordered, counts, may_wrap)):
            yield faults
        for outcome in _outcomes(self.sorter, ordered.parts, counts, last):
            yield self.herald.batch(outcome, self.sorter.remembered_ids().copy(), experts)
        if last:
            yield self.herald.closing(experts)

    def trial(self, experts: Experts, counts: Counts) -> Trial:
        """Return what would be known if the stream ended here. Changes nothing."""
        ordered = copy.copy(self.order).push(self._arrivals(), last=True)
        outcomes = _outcomes(copy.deepcopy(self.sorter), ordered.parts, copy.copy(counts), True)
        return self.herald.trial(list(outcomes), ordered.late, experts)

    def _arrivals(self) -> Pulses:
        parts = self.arrived or [Pulses.of()]
        return parts[0] if len(parts) == 1 else Pulses.join(parts)


def _outcomes(sorter: Sorter, parts: list[Pulses], counts: Counts, last: bool) -> Iterator[Outcome]:
    """Sort, with new ids drawn from the count that the receivers share."""
    sorter.next_id = counts.next_id
    for pulses in parts:
        yield from sorter.push(pulses)
    if last:
        yield sorter.finish()
    counts.next_id = sorter.next_id


def _faults(ordered: Ordered, counts: Counts, may_wrap: bool) -> Iterator[events.Labelled]:
    advice = " If it wraps, give its period with --clock." * may_wrap
    for row in ordered.resets.tolist():
        counts.clock_resets += 1
        text = f"The clock went back at row {row + 1:,}. Times go on from where they were.{advice}"
        note_fault(text, counts.clock_resets - 1, counts.clock_resets)
    if len(late := ordered.late):
        counts.late += len(late)
        text = (
            f"Row {late.rows[0] + 1:,} is further out of order than --reorder allows: no emitter."
        )
        note_fault(text, counts.late - len(late), counts.late)
        yield events.labelled(late, np.full(len(late), NO_EMITTER))
