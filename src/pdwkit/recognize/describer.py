"""Labelled pulses in, described emitters out."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.emitters import Emitter
from pdwkit.jit import kernel
from pdwkit.pulses import Pulses
from pdwkit.recognize.models import PatternModel, default_model
from pdwkit.recognize.modes import modes_of
from pdwkit.recognize.segments import advance, finished, merged
from pdwkit.tracks import Track

# An emitter's pulses wait until there are this many: late ones find their place, and the fixed
# cost of a step is spread thin.
WAITING_PULSES = 8192


@dataclass
class Describer:
    """Keeps a bounded record of each emitter, and describes it on request.

    >>> describer = Describer()
    >>> describer.add(Pulses.of(np.cumsum([812, 905, 760, 1010] * 20)), np.zeros(80, np.int64))
    >>> [(each.pri_pattern, each.pri_levels_us) for each in describer.emitters()]
    [('stagger', (812.0, 905.0, 760.0, 1010.0))]
    """

    tracks: dict[int, Track] = field(default_factory=dict)

    def add(self, pulses: Pulses, labels: IntArray) -> None:
        """Take a block of pulses and the emitter of each; -1 is none."""
        if not len(labels):
            return
        if labels.max() < 4 * len(labels):
            ids, places = np.arange(-1, labels.max() + 1), np.add(labels, 1, dtype=np.int64)
        else:  # a few large ids, as late in a stream
            ids, places = np.unique(labels, return_inverse=True)
        sizes = np.bincount(places)
        stops = np.cumsum(sizes)
        table = np.empty((len(pulses), 1 + pulses.features.shape[1]))
        _deal(pulses.toa_us, pulses.features, places, stops - sizes, table)
        present = (sizes > 0) & (ids >= 0)
        parts = zip(*(column[present].tolist() for column in (ids, sizes, stops)), strict=True)
        for emitter, size, stop in parts:
            if (track := self.tracks.get(emitter)) is None:
                track = self.tracks[emitter] = Track()
            track.waiting_pulses += size
            part = table[stop - size : stop]
            if track.waiting_pulses < WAITING_PULSES:
                track.waiting.append(part.copy())  # a view would keep the whole block alive
            else:
                track.waiting.append(part)
                advance(track)

    def merge(self, source: int, target: int) -> None:
        """Give all of one emitter's pulses to another."""
        if source != target and source in self.tracks:
            track = self.tracks.pop(source)
            self.tracks[target] = (
                merged(track, self.tracks[target]) if target in self.tracks else track
            )

    def forget(self, emitter: int) -> None:
        """Drop an emitter."""
        self.tracks.pop(emitter, None)

    def emitters(
        self, ids: Iterable[int] | None = None, model: PatternModel | None = None
    ) -> list[Emitter]:
        """Describe the given emitters, or all in the order of their ids. Changes no state."""
        return [
            _describe(emitter, self.tracks[emitter], model or default_model())
            for emitter in (sorted(self.tracks) if ids is None else ids)
        ]


def _describe(emitter: int, track: Track, model: PatternModel) -> Emitter:
    modes = modes_of(finished(track), model)
    main = {name: value for name, value in vars(modes[0]).items() if name != "spans_us"}
    return replace(
        Emitter(**main, id=emitter, modes=tuple(modes)),
        pulses=sum(mode.pulses for mode in modes),
        first_toa_us=min(mode.first_toa_us for mode in modes),
        last_toa_us=max(mode.last_toa_us for mode in modes),
    )


@kernel
def _deal(
    toa_us: FloatArray, features: FloatArray, places: IntArray, cursors: IntArray, table: FloatArray
) -> None:
    """Copy pulses into the table, those of each place together and in their order."""
    for i in range(len(toa_us)):
        row = cursors[places[i]]
        cursors[places[i]] = row + 1
        table[row, 0] = toa_us[i]
        for column in range(4):
            table[row, 1 + column] = features[i, column]
