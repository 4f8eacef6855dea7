"""One receiver's sorted batches as events."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pdwkit import events
from pdwkit.arrays import IntArray
from pdwkit.deinterleave.outcome import Outcome
from pdwkit.live.experts import Experts
from pdwkit.live.preview import Preview, Trial
from pdwkit.live.roster import Roster
from pdwkit.live.sightings import Sighting
from pdwkit.pulses import Pulses

_BATCHES_BETWEEN_TIDYING = 8
# Descriptions that can wait are spread over the batches, so that no batch is slow; but not over
# all of them, since several at once cost little more than one.
_PULSES_A_RENEWAL, _BATCHES_BETWEEN_RENEWALS, _MOST_BATCHES_BETWEEN = 12_000, 4, 16


@dataclass
class Herald:
    """Knows what has been said of each emitter. It shares nothing with the sorter."""

    roster: Roster
    batch_pulses: int
    on_air: dict[int, Sighting] = field(default_factory=dict)
    lost: dict[int, Sighting] = field(default_factory=dict)
    preview: Preview = field(default_factory=Preview)
    batches: int = 0

    def batch(
        self, outcome: Outcome, remembered: IntArray, experts: Experts
    ) -> Iterator[events.Event]:
        """Take a batch, after which the sorter knew the `remembered` ids."""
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
        changed = sorted({*fallen, *risen, *self._due()})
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
            yield from self._tidy(set(remembered.tolist()))

    def closing(self, experts: Experts) -> Iterator[events.Event]:
        """Bring all that has been said up to date, once no pulse waits."""
        records = self.roster.records
        stale = [emitter for emitter, record in records.items() if record.is_stale]
        self.roster.describe(stale, experts, self.on_air)
        yield from self._news(sorted(records), any_change=True)
        yield from self.preview.close()

    def renamed(self, experts: Experts) -> Iterator[events.Event]:
        """Ask a changed library about every emitter on the air."""
        self.roster.identify(self.on_air, experts, ())
        return self._news(list(self.on_air))

    def trial(self, outcomes: Sequence[Outcome], late: Pulses, experts: Experts) -> Trial:
        """Return what would be known after these last outcomes. Changes nothing."""
        roster = self.roster.after(outcomes)
        stale = [
            emitter
            for emitter, record in roster.records.items()
            if record.is_stale and not (emitter in self.lost and record.is_silent(roster.now_us))
        ]
        roster.describe(stale, experts, self.on_air)
        return Trial.of(roster, outcomes, late)

    def _due(self) -> list[int]:
        if self.batches % _BATCHES_BETWEEN_RENEWALS:
            return []
        most = max(_BATCHES_BETWEEN_RENEWALS * self.batch_pulses // _PULSES_A_RENEWAL, 1)
        return self.roster.due(self.on_air, most, can_wait=self.batches % _MOST_BATCHES_BETWEEN > 0)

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

    def _tidy(self, remembered: set[int]) -> Iterator[events.Event]:
        for emitter in sorted(self.roster.records.keys() - remembered):
            yield from self._tell(emitter, lost=True)
            del self.lost[emitter]
            self.preview.sightings.pop(emitter, None)
        self.roster.tidy(remembered)
