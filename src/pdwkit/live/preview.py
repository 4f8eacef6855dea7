"""Provisional events, from a trial ending of the stream.

The ids of a trial are its own, and differ from one trial to the next. So an emitter that only
trials have found is a guess: it has an id from a range apart, and is known again by its rows.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pdwkit import events
from pdwkit.arrays import IntArray
from pdwkit.deinterleave.outcome import Outcome
from pdwkit.live.roster import Record, Roster
from pdwkit.live.sightings import Sighting
from pdwkit.pulses import NO_EMITTER, Pulses

# One or two of a guess's rows may go to any emitter. This many say which it is.
_TELLING_ROWS = 4


@dataclass(frozen=True)
class Trial:
    """The emitters if the stream ended at `now_us`, and the labels of the rows that wait."""

    records: dict[int, Record]
    now_us: float
    pulses: Pulses
    labels: IntArray

    @classmethod
    def of(cls, roster: Roster, outcomes: Sequence[Outcome], late: Pulses) -> Self:
        """Gather what the roster has made of the outcomes."""
        pulses = Pulses.join([late, *(outcome.pulses for outcome in outcomes)])
        labels = np.concatenate([np.full(len(late), NO_EMITTER), *(o.labels for o in outcomes)])
        for outcome in outcomes:
            for split in outcome.splits:
                labels[np.isin(pulses.rows, split.rows)] = split.target
            for merge in outcome.merges:
                labels[labels == merge.source] = merge.target
        return cls(roster.records, roster.now_us, pulses, labels)


@dataclass
class Preview:
    """What provisional events have said, beyond the others. `guesses` has each guess's rows."""

    sightings: dict[int, Sighting] = field(default_factory=dict)
    guesses: dict[int, IntArray] = field(default_factory=dict)

    def news(
        self, trial: Trial, now_us: float, known: Mapping[int, Sighting], new_id: Callable[[], int]
    ) -> Iterator[events.News]:
        """Yield the difference between a trial and what has been said."""
        public, absorbed = self._public_ids(trial, known)
        for emitter, record in trial.records.items():
            if emitter not in known:
                if not len(rows := trial.pulses.rows[trial.labels == emitter]):
                    continue
                if emitter not in public:
                    public[emitter] = new_id()
                self.guesses[public[emitter]] = rows
            number, lost = public[emitter], record.is_silent(now_us)
            if number not in self.sightings and number in known and known[number].lost and lost:
                continue
            description = replace(record.description, id=number)
            if number not in self.sightings:
                self.sightings[number] = copy.copy(known.get(number)) or Sighting(description)
            news = self.sightings[number].news(description, lost, any_change=False)
            yield from map(_provisional, news)
        for guess, into in absorbed.items():
            yield self._merged(guess, into, trial.now_us)

    def labels(self, trial: Trial, known: Mapping[int, Sighting]) -> IntArray:
        """Return a trial's labels under the ids that have been given out; the rest are -1."""
        labels = np.full(len(trial.labels), NO_EMITTER)
        for emitter, number in self._public_ids(trial, known)[0].items():
            labels[trial.labels == emitter] = number
        return labels

    def settle(self, outcome: Outcome, now_us: float) -> Iterator[events.News]:
        """End the guesses whose rows now have their labels."""
        for guess, rows in list(self.guesses.items()):
            emitter = _owner(outcome.labels[np.isin(outcome.pulses.rows, rows)], len(rows))
            self.guesses[guess] = rows[~np.isin(rows, outcome.pulses.rows)]
            if emitter is not None:
                yield self._merged(guess, emitter, now_us)
            elif not len(self.guesses[guess]):
                yield from self._withdrawn(guess)

    def close(self) -> Iterator[events.News]:
        """Withdraw the guesses that are left once no row waits."""
        for guess in list(self.guesses):
            yield from self._withdrawn(guess)
        self.sightings.clear()

    def _public_ids(
        self, trial: Trial, known: Mapping[int, Sighting]
    ) -> tuple[dict[int, int], dict[int, int]]:
        """Return the id that each of a trial's emitters has, and the guesses that others absorb."""
        public = {emitter: emitter for emitter in trial.records if emitter in known}
        absorbed = {}
        for guess, rows in self.guesses.items():
            emitter = _owner(trial.labels[np.isin(trial.pulses.rows, rows)], len(rows))
            if emitter is not None and public.setdefault(emitter, guess) != guess:
                absorbed[guess] = public[emitter]
        return public, absorbed

    def _merged(self, guess: int, into: int, now_us: float) -> events.News:
        del self.guesses[guess], self.sightings[guess]
        return _provisional(events.Merged(event="merged", emitter=guess, toa_us=now_us, into=into))

    def _withdrawn(self, guess: int) -> Iterator[events.News]:
        del self.guesses[guess]
        sighting = self.sightings.pop(guess)
        return map(_provisional, sighting.news(sighting.latest, True, any_change=False))


def _owner(labels: IntArray, rows: int) -> int | None:
    """Return the emitter that has most of these labels, which are some of a guess's `rows`."""
    ids, counts = np.unique(labels[labels != NO_EMITTER], return_counts=True)
    most = counts.max(initial=0)
    if most < max(min(_TELLING_ROWS, rows), 1) or 4 * most < len(labels):
        return None
    return int(ids[counts.argmax()])


def _provisional(event: events.News) -> events.News:
    event["provisional"] = True
    return event
