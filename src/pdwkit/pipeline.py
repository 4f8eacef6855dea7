"""An input that arrives in chunks, and the events that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from pdwkit import events
from pdwkit.deinterleave.outcome import Outcome
from pdwkit.deinterleave.sorter import Sorter
from pdwkit.emitters import Emitter
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.files import replacing
from pdwkit.io.chunks import ChunkReader
from pdwkit.options import Options, from_keywords
from pdwkit.pulses import NO_EMITTER, Pulses
from pdwkit.recognize.describer import Describer
from pdwkit.stages import Stages
from pdwkit.state import pack, unpack

FORMAT = 1


@dataclass
class _Version:
    format: int


@dataclass
class _State:
    format: int
    options: Options
    reader: ChunkReader
    sorter: Sorter
    describer: Describer = field(default_factory=Describer)
    now_us: float = 0.0
    finished: bool = False


class Pipeline:
    """Sorts and describes a stream. The keywords are those of `pdwkit.analyze`.

    The events do not depend on how the input is cut into chunks.

    >>> pipeline = Pipeline()
    >>> pipeline.push({"toa_us": np.arange(100) * 250.0, "rf_mhz": np.full(100, 9410.0)})
    []
    >>> [event["event"] for event in pipeline.finish()]
    ['new', 'labelled', 'summary']
    """

    def __init__(self, **options: Any) -> None:
        reading, chosen = from_keywords(options)
        self._stages = Stages(chosen)
        self._state = _State(FORMAT, chosen, ChunkReader(reading), self._stages.new_sorter())

    def push(self, chunk: Any) -> list[events.Event]:
        """Take a table or a dict of arrays, and return the events of the batches it completes."""
        state = self._running()
        first_row = state.reader.rows
        pulses = state.reader.read(chunk)
        found = list(self._left_out(first_row, pulses))
        for outcome in state.sorter.push(pulses):
            found += self._events(outcome)
        return found

    def finish(self) -> list[events.Event]:
        """End the stream: label the pulses that still wait, and sum up."""
        state = self._running()
        found = list(self._events(state.sorter.finish()))
        state.finished = True
        return [*found, events.Summary(event="summary", pulses=state.reader.rows)]

    @property
    def emitters(self) -> tuple[Emitter, ...]:
        """The emitters as described from the pulses labelled so far."""
        described = self._state.describer.emitters(model=self._stages.model)
        return self._stages.identified(described, self._state.reader.frequency_kind)

    def save(self, path: str | Path) -> None:
        """Write the whole state, atomically."""
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(pack(self._state))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Return a pipeline that goes on exactly where the saved one stood."""
        try:
            data = Path(path).read_bytes()
            if unpack(data, _Version).format > FORMAT:
                raise PdwkitError(f"{path}: saved by a newer pdwkit. Upgrade to open it.")
            state = unpack(data, _State)
        except OSError as error:
            raise PdwkitError(f"{path}: cannot be read ({error.strerror}).") from error
        except (ValueError, EOFError, TypeError) as error:
            raise PdwkitError(f"{path}: damaged, or not a saved pipeline ({error}).") from error
        pipeline = cls.__new__(cls)
        pipeline._stages, pipeline._state = Stages(state.options), state
        return pipeline

    def _running(self) -> _State:
        if self._state.finished:
            raise UsageError("This pipeline has finished. Make a new one for another stream.")
        return self._state

    def _left_out(self, first_row: int, pulses: Pulses) -> Iterator[events.Event]:
        if first_row + len(pulses) < self._state.reader.rows:
            rows = np.setdiff1d(np.arange(first_row, self._state.reader.rows), pulses.rows)
            yield events.Labelled(
                event="labelled", rows=rows, emitters=np.full(len(rows), NO_EMITTER)
            )

    def _events(self, outcome: Outcome) -> Iterator[events.Event]:
        state, pulses, labels = self._state, outcome.pulses, outcome.labels
        state.now_us = now_us = float(pulses.toa_us.max(initial=state.now_us))
        known = set(state.describer.tracks)
        state.describer.add(pulses, labels)
        for emitter in sorted(state.describer.tracks.keys() - known):
            first_us = float(pulses.toa_us[labels == emitter].min())
            yield events.New(event="new", emitter=emitter, toa_us=first_us)
        for split in outcome.splits:
            yield events.Split(
                event="split",
                emitter=split.source,
                toa_us=now_us,
                into=split.target,
                rows=split.rows,
            )
        if len(pulses):
            yield events.Labelled(event="labelled", rows=pulses.rows, emitters=labels)
        for merge in outcome.merges:
            state.describer.merge(merge.source, merge.target)
            yield events.Merged(
                event="merged", emitter=merge.source, toa_us=now_us, into=merge.target
            )
