"""The emitters that a sorter remembers: when each was heard, and its latest description."""

import copy
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pdwkit.deinterleave.outcome import Merge, Outcome, Split
from pdwkit.emitters import Emitter
from pdwkit.live.experts import Experts
from pdwkit.recognize.describer import Describer
from pdwkit.tracks import TOA, Track

# A description takes milliseconds, so it is renewed when the evidence has grown by this factor or
# by this many pulses.
_GROWTH, _MOST_PULSES_BETWEEN = 8, 131_072
# So many pulses show nearly any pattern, and then it takes this many more to show much else.
_TELLING_PULSES, _FEWEST_PULSES_BETWEEN = 512, 32_768
# Noise falls into any gate now and then. This many pulses show that its emitter is there.
_HEARD_PULSES = 5
# An emitter is lost after this many times the longest that it took to be heard, within a limit.
_PATIENCE_FACTOR, _LONGEST_PATIENCE_US = 3.0, 600e6
# Beyond this many, a silent emitter keeps its description and loses the pulses behind it.
_SILENT_TRACKS = 64
# On fewer pulses, an emitter that has come back is still described as it was before.
_FEWEST_TO_DESCRIBE_ANEW = 32


@dataclass
class Record:
    """One emitter. `description` is as old as its count of pulses shows."""

    description: Emitter
    patience_us: float
    pulses: int = 0
    first_us: float = math.inf
    last_us: float = -math.inf
    heard_us: float = -math.inf
    unheard_pulses: int = 0
    due_at_pulses: int = 0
    visit_us: float | None = None

    @property
    def is_stale(self) -> bool:
        """Whether pulses have come, or gone, since the description."""
        return self.pulses != self.description.pulses

    def is_silent(self, now_us: float) -> bool:
        """Whether it has not been heard for longer than is usual for it."""
        return now_us - self.heard_us > self.patience_us

    def add(self, pulses: int, last_us: float) -> None:
        """Count pulses, of which the last came at `last_us`."""
        if last_us - self.last_us > self.patience_us:
            self.unheard_pulses = 0
        self.unheard_pulses += pulses
        if self.unheard_pulses >= _HEARD_PULSES or not self.pulses:
            self.heard_us, self.unheard_pulses = max(self.heard_us, last_us), 0
        self.pulses, self.last_us = self.pulses + pulses, max(self.last_us, last_us)


@dataclass
class Roster:
    """Follows one sorter's outcomes, in bounded memory."""

    lost_after_us: float
    sensor: int | float | str | None = None
    describer: Describer = field(default_factory=Describer)
    records: dict[int, Record] = field(default_factory=dict)
    now_us: float = -math.inf

    def after(self, outcomes: Sequence[Outcome]) -> Roster:
        """Return a copy that has taken the outcomes. Tracks that they leave alone are shared."""
        touched = {int(emitter) for outcome in outcomes for emitter in np.unique(outcome.labels)}
        touched |= {e for each in outcomes for m in each.merges for e in (m.source, m.target)}
        tracks = {
            emitter: copy.deepcopy(track) if emitter in touched else track
            for emitter, track in self.describer.tracks.items()
        }
        records = {emitter: copy.copy(record) for emitter, record in self.records.items()}
        roster = replace(self, describer=Describer(tracks), records=records)
        for outcome in outcomes:
            roster.add(outcome)
        return roster

    def add(self, outcome: Outcome) -> list[int]:
        """Take an outcome, and return the emitters that it concerns."""
        pulses, labels = outcome.pulses, outcome.labels
        self.now_us = float(pulses.toa_us.max(initial=self.now_us))
        concerned = [emitter for split in outcome.splits for emitter in self._split(split)]
        for emitter, count in self.describer.add(pulses, labels).items():
            record = self._record(emitter)
            if record.first_us == math.inf:
                record.first_us = float(pulses.toa_us[(labels == emitter).argmax()])
            record.add(count, float(self.describer.tracks[emitter].waiting[-1, TOA]))
            concerned.append(emitter)
        concerned += [self._merge(merge) for merge in outcome.merges]
        return sorted(self.records.keys() & concerned)

    def due(self, emitters: Iterable[int], most: int, *, can_wait: bool) -> list[int]:
        """Return those that most need a new description: the changed ones, then the grown.

        With `can_wait`, none is returned for growth alone, unless `most` have grown.
        """
        needs = []
        for emitter in emitters:
            record, track = self.records[emitter], self.describer.tracks.get(emitter)
            has_changed = not record.due_at_pulses or _visit_us(track) != record.visit_us
            if has_changed or record.pulses >= record.due_at_pulses:
                needs.append((not has_changed, record.description.last_toa_us, emitter))
        if can_wait and len(needs) < most and all(need[0] for need in needs):
            return []
        return [emitter for *_, emitter in sorted(needs)[:most]]

    def describe(self, emitters: Collection[int], experts: Experts, on_air: Iterable[int]) -> None:
        """Renew the emitters' descriptions."""
        for description in self.described(emitters, experts):
            record, track = self.records[description.id], self.describer.tracks.get(description.id)
            record.description = description
            own = _pulses(track)
            more = max((_GROWTH - 1) * own, _FEWEST_PULSES_BETWEEN * (own >= _TELLING_PULSES))
            record.due_at_pulses = record.pulses + min(more, _MOST_PULSES_BETWEEN)
            record.visit_us = _visit_us(track)
            usual_us = min(_PATIENCE_FACTOR * _longest_wait_us(track), _LONGEST_PATIENCE_US)
            # At the end of its life, an emitter's last pulses may be noise, far apart.
            if not record.is_silent(self.now_us) or record.pulses == own <= _HEARD_PULSES**2:
                record.patience_us = max(self.lost_after_us, usual_us)
        self.identify(emitters, experts, on_air)

    def identify(self, emitters: Collection[int], experts: Experts, on_air: Iterable[int]) -> None:
        """Ask the library about the emitters, as they were last described."""
        if emitters:
            others = [self.records[each].description for each in on_air if each in self.records]
            descriptions = [self.records[emitter].description for emitter in emitters]
            for named in experts.identified(descriptions, others):
                self.records[named.id].description = named

    def described(self, emitters: Collection[int], experts: Experts) -> list[Emitter]:
        """Return descriptions from all the pulses so far. Changes nothing."""
        records = {emitter: self.records[emitter] for emitter in emitters}
        anew = [
            emitter
            for emitter, record in records.items()
            if _pulses(self.describer.tracks.get(emitter))
            >= min(max(record.description.pulses, 1), _FEWEST_TO_DESCRIBE_ANEW)
        ]
        fresh = dict(zip(anew, experts.described(self.describer, anew), strict=True))
        return [
            replace(
                fresh.get(emitter, record.description),
                sensor=self.sensor,
                pulses=record.pulses,
                first_toa_us=min(record.first_us, record.last_us),
                last_toa_us=record.last_us,
            )
            for emitter, record in records.items()
        ]

    def tidy(self, remembered: Iterable[int]) -> None:
        """Forget the emitters that the sorter has, and what the silent ones do not need."""
        for emitter in self.records.keys() - remembered:
            del self.records[emitter]
            self.describer.forget(emitter)
        silent = [e for e in self.describer.tracks if self.records[e].is_silent(self.now_us)]
        silent.sort(key=lambda emitter: (self.records[emitter].heard_us, emitter))
        for emitter in silent[:-_SILENT_TRACKS]:
            self.describer.forget(emitter)
        for track in map(self.describer.tracks.__getitem__, silent[-_SILENT_TRACKS:]):
            if len(track.buffer) > 2 * track.waiting_pulses:
                track.buffer = track.waiting.copy()

    def _record(self, emitter: int) -> Record:
        if emitter not in self.records:
            blank = Emitter(id=emitter, pulses=0, first_toa_us=0.0, last_toa_us=0.0)
            self.records[emitter] = Record(blank, self.lost_after_us)
        return self.records[emitter]

    def _split(self, split: Split) -> tuple[int, int]:
        source, target = self._record(split.source), self._record(split.target)
        source.pulses, source.due_at_pulses = source.pulses - len(split.rows), 0
        target.add(len(split.rows), max(source.last_us, self.now_us))
        # What was learnt of the source was learnt from a mixture.
        self.describer.forget(split.source)
        return split.source, split.target

    def _merge(self, merge: Merge) -> int:
        self.describer.merge(merge.source, merge.target)
        source, target = self._record(merge.source), self._record(merge.target)
        del self.records[merge.source]
        target.pulses, target.due_at_pulses = target.pulses + source.pulses, 0
        target.first_us = min(target.first_us, source.first_us)
        target.last_us = max(target.last_us, source.last_us)
        target.heard_us = max(target.heard_us, source.heard_us)
        return merge.target


def _pulses(track: Track | None) -> int:
    return track.waiting_pulses + sum(each.pulses for each in track.profiles) if track else 0


def _visit_us(track: Track | None) -> float | None:
    """Return when the track last seemed to change its mode, if it has."""
    return track.visits[-1].first_toa_us if track and len(track.visits) > 1 else None


def _longest_wait_us(track: Track | None) -> float:
    """Return the longest time that `_HEARD_PULSES` pulses took: a scan, or a burst's pause."""
    longest = 0.0
    for table in [track.waiting, *(each.run for each in track.profiles)] if track else []:
        times = table[:, TOA]
        longest = (times[_HEARD_PULSES:] - times[:-_HEARD_PULSES]).max(initial=longest)
    return float(longest)
