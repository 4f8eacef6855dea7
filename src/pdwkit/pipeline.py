"""An input that arrives in chunks, and the events that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from pdwkit import events
from pdwkit.ahead import ahead
from pdwkit.arrays import IntArray
from pdwkit.emitters import Emitter
from pdwkit.errors import UsageError
from pdwkit.io.chunks import Chunk, ChunkReader, Sensor
from pdwkit.live.experts import Experts
from pdwkit.live.herald import Herald
from pdwkit.live.lane import Counts, Lane, Telling
from pdwkit.live.order import Reorderer
from pdwkit.live.preview import Trial
from pdwkit.live.roster import Roster
from pdwkit.live.sightings import Sighting
from pdwkit.live.stored import restore, store
from pdwkit.live.timing import Timing
from pdwkit.options import Options, from_keywords
from pdwkit.pulses import NO_EMITTER, Pulses
from pdwkit.readings import Reading

# Rows move on in steps that end at multiples of this, whatever the chunks they came in.
_STEP_ROWS = 16_384
# In a push of so many rows, the sorter runs ahead on another core while emitters are described.
_ROWS_WORTH_A_THREAD, _BATCHES_AHEAD = 65_536, 16
_US_PER_S = 1e6
_KIND = "saved pipeline"


@dataclass
class State:
    """All that a pipeline knows. `lanes` has each receiver under its name as text."""

    options: Options
    timing: Timing
    reader: ChunkReader
    lanes: dict[str, Lane] = field(default_factory=dict)
    counts: Counts = field(default_factory=Counts)
    unusable_rows: list[IntArray] = field(default_factory=list)
    drained_rows: int = 0
    finished: bool = False


class Pipeline:
    """Sorts, describes and identifies a stream.

    The keywords are those of `pdwkit.analyze`, and `reorder` and `lost_after` in seconds. The
    events do not depend on how the input is cut into chunks.

    >>> pipeline = Pipeline()
    >>> pipeline.push({"toa_us": np.arange(100) * 250.0, "rf_mhz": np.full(100, 9410.0)})
    []
    >>> [event["event"] for event in pipeline.finish()]
    ['new', 'labelled', 'summary']
    """

    _trials: dict[str, Trial]

    def __init__(
        self, *, reorder: float = Timing.reorder, lost_after: float = Timing.lost_after, **more: Any
    ) -> None:
        reading, options = from_keywords(more)
        timing = Timing(reorder=reorder, lost_after=lost_after)
        self._start(State(options, timing, ChunkReader(reading)))

    def push(self, chunk: Any) -> list[events.Event]:
        """Take a table or a dict of arrays, and return the events of the batches it completes."""
        return self.take([self._running().reader.copy().chunk(chunk)])

    def take(self, chunks: Sequence[Chunk]) -> list[events.Event]:
        """Push chunks that a copy of `state.reader` has gone on to read."""
        state = self._running()
        start, state.reader = state.reader.rows, chunks[-1].reader
        self._may_wrap = chunks[-1].may_wrap
        found, tellings = self._renamed(), self._sorted(chunks, start)
        if state.reader.rows - start >= _ROWS_WORTH_A_THREAD:
            tellings = ahead(tellings, _BATCHES_AHEAD)
        return [*found, *chain.from_iterable(tellings)]

    def flush(self, silent_s: float = 0.0) -> list[events.Event]:
        """Return provisional events for the pulses that wait. No other event changes by this.

        `silent_s` is how long the source has sent nothing, so that emitters can be found lost.
        """
        self._running()
        found = self._renamed()
        for name, herald in self._heralds():
            trial = self._trial(name)
            now_us = trial.now_us + silent_s * _US_PER_S
            found += herald.preview.news(
                trial, now_us, herald.on_air | herald.lost, self._provisional_id
            )
        return found

    def waiting(self) -> list[events.Labelled]:
        """Return the rows that have no label yet, with those of the last flush. Changes nothing."""
        if self.state.drained_rows == self.state.reader.rows:
            return []
        found = self._unusable()
        for name, herald in self._heralds():
            trial = self._trial(name)
            labels = herald.preview.labels(trial, herald.on_air | herald.lost)
            found.append(events.labelled(trial.pulses, labels))
        return found

    def drain(self) -> list[events.Event]:
        """Label every pulse that waits, and stay open for more. Later labels may differ by this."""
        state = self._running()
        found = self._renamed()
        if state.drained_rows < state.reader.rows:
            found += chain.from_iterable(self._step(last=True))
            self._trials, state.drained_rows = {}, state.reader.rows
        return found

    def finish(self) -> list[events.Event]:
        """End the stream: label the pulses that still wait, and sum up."""
        found = self.drain()
        self.state.finished = True
        return [*found, self.summary()]

    def summary(self) -> events.Summary:
        """Return the counts so far, and the emitters as last described."""
        reader, counts = self.state.reader, self.state.counts
        return events.Summary(
            event="summary",
            pulses=reader.rows,
            rows_left_out=reader.rows_left_out,
            late=counts.late,
            clock_resets=counts.clock_resets,
            time_origin_ns=str(reader.time_origin_ns),
            emitters=tuple(sighting.latest for sighting in self.sightings),
        )

    @property
    def sightings(self) -> list[Sighting]:
        """Each remembered emitter as last described, by a flush too, in the order of the ids."""
        found: dict[int, Sighting] = {}
        for _, herald in self._heralds():
            found |= herald.lost | herald.on_air | herald.preview.sightings
        return [found[emitter] for emitter in sorted(found)]

    @property
    def emitters(self) -> tuple[Emitter, ...]:
        """The remembered emitters, described afresh from the pulses labelled so far."""
        rosters = [herald.roster for _, herald in self._heralds()]
        found = [e for each in rosters for e in each.described(each.records, self._experts)]
        found.sort(key=lambda emitter: emitter.id)
        return self._experts.stages.identified(found, self.state.reader.frequency_kind)

    @property
    def reading(self) -> Reading:
        """How the input has been understood so far."""
        return self.state.reader.reading

    def save(self, path: str | Path) -> None:
        """Write the whole state, atomically."""
        store(Path(path), _KIND, self.state)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Return a pipeline that goes on exactly where the saved one stood."""
        return cls.from_state(restore(Path(path), _KIND, State))

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Return the pipeline whose `state` this is."""
        pipeline = cls.__new__(cls)
        pipeline._start(state)
        return pipeline

    def _start(self, state: State) -> None:
        self.state, self._experts = state, Experts(state.options)
        self._step_rows = min(_STEP_ROWS, self._experts.stages.new_sorter().batcher.size)
        self._trials, self._may_wrap = {}, False

    def _running(self) -> State:
        if self.state.finished:
            raise UsageError("This pipeline has finished. Make a new one for another stream.")
        return self.state

    def _renamed(self) -> list[events.Event]:
        self._experts.frequency_kind = self.state.reader.frequency_kind
        if not self._experts.reload_library():
            return []
        self._trials = {}
        return [event for _, herald in self._heralds() for event in herald.renamed(self._experts)]

    def _heralds(self) -> list[tuple[str, Herald]]:
        return [(name, lane.herald) for name, lane in sorted(self.state.lanes.items())]

    def _sorted(self, chunks: Sequence[Chunk], start: int) -> Iterator[Telling]:
        for chunk in chunks:
            pulses, sensors, first_row = chunk.pulses, (*chunk.sensors, None), start
            while start < chunk.reader.rows:
                stop = min(start - start % self._step_rows + self._step_rows, chunk.reader.rows)
                part = pulses[slice(*np.searchsorted(pulses.rows, (start, stop)))]
                if len(part) < stop - start:
                    self.state.unusable_rows.append(np.setdiff1d(np.arange(start, stop), part.rows))
                if chunk.codes is None:
                    self._lane(None).arrived.append(part)
                else:
                    own = chunk.codes[part.rows - first_row]
                    for code in np.unique(own):
                        self._lane(sensors[code]).arrived.append(part[own == code])
                if stop % self._step_rows == 0:
                    yield from self._step(last=False)
                self._trials, start = {}, stop

    def _lane(self, sensor: Sensor) -> Lane:
        lanes, timing = self.state.lanes, self.state.timing
        if (name := "" if sensor is None else str(sensor)) not in lanes:
            sorter = self._experts.stages.new_sorter()
            herald = Herald(Roster(timing.lost_after * _US_PER_S, sensor), sorter.batcher.size)
            lanes[name] = Lane(Reorderer(timing.reorder * _US_PER_S), sorter, herald)
        return lanes[name]

    def _step(self, last: bool) -> Iterator[Telling]:
        state = self.state
        if unusable := self._unusable():
            state.unusable_rows = []
            yield unusable
        for _, lane in sorted(state.lanes.items()):
            yield from lane.step(self._experts, state.counts, last, self._may_wrap)

    def _unusable(self) -> list[events.Labelled]:
        if not self.state.unusable_rows:
            return []
        rows = np.concatenate(self.state.unusable_rows)
        blank = replace(Pulses.of(np.full(len(rows), np.nan)), rows=rows)
        return [events.labelled(blank, np.full(len(rows), NO_EMITTER))]

    def _trial(self, name: str) -> Trial:
        if name not in self._trials:
            self._trials[name] = self.state.lanes[name].trial(self._experts, self.state.counts)
        return self._trials[name]

    def _provisional_id(self) -> int:
        self.state.counts.next_provisional_id += 1
        return self.state.counts.next_provisional_id - 1
