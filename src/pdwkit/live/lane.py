"""One receiver's way through a stream: into time order, through the sorter, out as events."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pdwkit import events
from pdwkit.deinterleave.outcome import Outcome
from pdwkit.deinterleave.sorter import Sorter
from pdwkit.live.experts import Experts
from pdwkit.live.notes import note_fault
from pdwkit.live.order import Ordered, Reorderer
from pdwkit.live.preview import Preview, Trial
from pdwkit.live.roster import Roster
from pdwkit.live.sightings import Sighting
from pdwkit.pulses import NO_EMITTER, Pulses

_BATCHES_BETWEEN_TIDYING = 8
# Descriptions that can wait are spread over the batches, so that no batch is slow; but not over
# all of them, since several at once cost little more than one.
_PULSES_A_RENEWAL, _BATCHES_BETWEEN_RENEWALS = 12_000, 4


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
    roster: Roster
    arrived: list[Pulses] = field(default_factory=list)
    on_air: dict[int, Sighting] = field(default_factory=dict)
    lost: dict[int, Sighting] = field(default_factory=dict)
    preview: Preview = field(default_factory=Preview)
    batches: int = 0

    def step(self, experts: Experts, counts: Counts, last: bool) -> Iterator[events.Event]:
        """Move the pulses that have arrived on. With `last`, every one gets its label."""
        ordered = self.order.push(self._arrivals(), last=last)
        self.arrived = []
        yield from _faults(ordered, counts)
        for outcome in _outcomes(self.sorter, ordered.parts, counts, last):
            yield from self._events(outcome, experts)
        if last:
            records = self.roster.records
            stale = [emitter for emitter, record in records.items() if record.is_stale]
            self.roster.describe(stale, experts, self.on_air)
            yield from self._news(sorted(records), any_change=True)
            yield from self.preview.close()

    def trial(self, experts: Experts, counts: Counts) -> Trial:
        """Return what would be known if the stream ended here. Changes nothing."""
        ordered = copy.copy(self.order).push(self._arrivals(), last=True)
        roster, sorter = self.roster.copy(), copy.deepcopy(self.sorter)
        outcomes = list(_outcomes(sorter, ordered.parts, copy.copy(counts), last=True))
        for outcome in outcomes:
            roster.add(outcome)
        stale = [
            emitter
            for emitter, record in roster.records.items()
            if record.is_stale and not (emitter in self.lost and record.is_silent(roster.now_us))
        ]
        roster.describe(stale, experts, self.on_air)
        return Trial.of(roster, outcomes, ordered.late)

    def renamed(self, experts: Experts) -> Iterator[events.Event]:
        """Ask a changed library about every emitter on the air."""
        self.roster.identify(self.on_air, experts, ())
        return self._news(list(self.on_air))

    def _arrivals(self) -> Pulses:
        parts = self.arrived or [Pulses.of()]
        return parts[0] if len(parts) == 1 else Pulses.join(parts)

    def _events(self, outcome: Outcome, experts: Experts) -> Iterator[events.Event]:
        roster, records = self.roster, self.roster.records
        concerned = roster.add(outcome)
        now_us = roster.now_us
        for merge in outcome.merges:
            for sightings in (self.on_air, self.lost, self.preview.sightings):
                sightings.pop(merge.source, None)
        fallen = [emitter for emitter in self.on_air if records[emitter].is_silent(now_us)]
        risen = [
            emitter
            for emitter in concerned
            if emitter not in self.on_air
            and not (emitter in self.lost and self._was_noise(emitter))
        ]
        self.batches += 1
        due = []
        if self.batches % _BATCHES_BETWEEN_RENEWALS == 0:
            most = max(_BATCHES_BETWEEN_RENEWALS * self.sorter.batcher.size // _PULSES_A_RENEWAL, 1)
            due = roster.due(self.on_air, most)
        changed = sorted({*fallen, *risen, *due})
        roster.describe(changed, experts, self.on_air)
        for emitter in sorted(self.lost.keys() & risen):
            yield from self._tell(emitter, lost=False)
        yield from self._news(changed)

        for split in outcome.splits:
            yield events.Split(
                event="split",
                emitter=split.source,
                toa_us=now_us,
                into=split.target,
                rows=split.rows,
            )
        if len(outcome.pulses):
            yield events.labelled(outcome.pulses, outcome.labels)
        for merge in outcome.merges:
            yield events.Merged(
                event="merged", emitter=merge.source, toa_us=now_us, into=merge.target
            )
        yield from self.preview.settle(outcome, now_us)
        if self.batches % _BATCHES_BETWEEN_TIDYING == 0:
            yield from self._tidy()

    def _was_noise(self, emitter: int) -> bool:
        """Whether a lost emitter's new pulses were too few to say that it has been heard since."""
        return self.roster.records[emitter].heard_us <= self.lost[emitter].latest.last_toa_us

    def _news(self, emitters: Iterable[int], any_change: bool = False) -> Iterator[events.Event]:
        for emitter in emitters:
            lost = self.roster.records[emitter].is_silent(self.roster.now_us)
            yield from self._tell(emitter, lost, any_change)

    def _tell(self, emitter: int, lost: bool, any_change: bool = False) -> list[events.News]:
        description = self.roster.records[emitter].description
        sighting = self.on_air.pop(emitter, None) or self.lost.pop(emitter, None)
        sighting = sighting or Sighting(description)
        (self.lost if lost else self.on_air)[emitter] = sighting
        if news := list(sighting.news(description, lost, any_change=any_change)):
            self.preview.sightings.pop(emitter, None)
        return news

    def _tidy(self) -> Iterator[events.Event]:
        remembered = set(self.sorter.remembered_ids().tolist())
        for emitter in sorted(self.roster.records.keys() - remembered):
            yield from self._tell(emitter, lost=True)
            del self.lost[emitter]
            self.preview.sightings.pop(emitter, None)
        self.roster.tidy(remembered)


def _outcomes(sorter: Sorter, parts: list[Pulses], counts: Counts, last: bool) -> Iterator[Outcome]:
    """Sort, with new ids drawn from the count that the receivers share."""
    method = sorter.auto or sorter.box
    assert method is not None
    method.next_id = counts.next_id
    for pulses in parts:
        yield from sorter.push(pulses)
    if last:
        yield sorter.finish()
    counts.next_id = method.next_id


def _faults(ordered: Ordered, counts: Counts) -> Iterator[events.Labelled]:
    for row in ordered.resets.tolist():
        counts.clock_resets += 1
        text = f"The clock went back at row {row + 1:,}. Times go on from where they were."
        note_fault(text, counts.clock_resets - 1, counts.clock_resets)
    if len(late := ordered.late):
        counts.late += len(late)
        text = (
            f"Row {late.rows[0] + 1:,} is further out of order than --reorder allows: no emitter."
        )
        note_fault(text, counts.late - len(late), counts.late)
        yield events.labelled(late, np.full(len(late), NO_EMITTER))
