"""Labelled pulses in, described emitters out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import batched

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.emitters import Emitter, Mode
from pdwkit.jit import kernel
from pdwkit.pulses import FEATURES, Pulses
from pdwkit.recognize.looks import Draft
from pdwkit.recognize.merging import merged
from pdwkit.recognize.models import default_model
from pdwkit.recognize.modes import Memo, modes_of
from pdwkit.recognize.segments import advance, finished
from pdwkit.recognize.verdicts import PatternModel
from pdwkit.tracks import TOA, Track

# An emitter's pulses wait until there are this many: late ones find their place, and the fixed
# cost of a step is spread thin.
WAITING_PULSES = 8192
# Enough to fill batches, and few enough to take little memory.
_EMITTERS_AT_ONCE = 160


@dataclass
class Describer:
    """Keeps a bounded record of each emitter, and describes it on request.

    >>> describer = Describer()
    >>> describer.add(Pulses.of(np.cumsum([812, 905, 760, 1010] * 20)), np.zeros(80, np.int64))
    {0: 80}
    >>> [(each.pri_pattern, each.pri_levels_us) for each in describer.emitters()]
    [('stagger', (812.0, 905.0, 760.0, 1010.0))]
    """

    tracks: dict[int, Track] = field(default_factory=dict)

    def add(self, pulses: Pulses, labels: IntArray) -> dict[int, int]:
        """Take pulses and the emitter of each, -1 for none. Return how many each emitter got."""
        tables = by_emitter(pulses, labels)
        self.take(tables)
        return {emitter: len(table) for emitter, table in tables.items()}

    def take(self, tables: Mapping[int, FloatArray]) -> None:
        """Take what `by_emitter` gave, perhaps on another thread."""
        for emitter, table in tables.items():
            if (track := self.tracks.get(emitter)) is None:
                track = self.tracks[emitter] = Track()
            # Steps fall at fixed counts, so the size of the blocks changes nothing.
            while (room := WAITING_PULSES - track.waiting_pulses) < len(table):
                track.append(table[:room])
                advance(track)
                table = table[room:]
            track.append(table)

    def merge(self, source: int, target: int) -> None:
        """Give all of one emitter's pulses to another."""
        if source != target and source in self.tracks:
            track = self.tracks.pop(source)
            if target in self.tracks:
                track = merged(self.tracks[target], track)
            self.tracks[target] = track
            if track.waiting_pulses > WAITING_PULSES:
                advance(track)

    def forget(self, emitter: int) -> None:
        """Drop an emitter."""
        self.tracks.pop(emitter, None)

    def emitters(
        self,
        ids: Iterable[int] | None = None,
        model: PatternModel | None = None,
        known: Memo | None = None,
    ) -> list[Emitter]:
        """Describe the given emitters, or all in the order of their ids. Changes no state.

        A caller who asks again and again with one model may keep a mapping for `known`, which
        spares the work on what has not changed.
        """
        ids, found = sorted(self.tracks) if ids is None else ids, list[Emitter]()
        for some in batched(ids, _EMITTERS_AT_ONCE, strict=False):
            tracks = [finished(self.tracks[emitter]) for emitter in some]
            found += map(
                _emitter, some, modes_of(tracks, model or default_model(), known), strict=True
            )
        return found


def by_emitter(pulses: Pulses, labels: IntArray) -> dict[int, FloatArray]:
    """Return a table of each emitter's pulses."""
    if not len(labels):
        return {}
    top = int(labels.max())
    if top < 4 * len(labels):
        ids, places = np.arange(-1, top + 1), np.add(labels, 1, dtype=np.int64)
    else:  # a few large ids, as late in a stream
        ids, places = np.unique(labels, return_inverse=True)
    stops, table = np.zeros(len(ids), np.int64), np.empty((len(labels), 1 + len(FEATURES)))
    _sort_by_place(pulses.toa_us, pulses.features, places, stops, table)
    starts = np.append(0, stops[:-1])
    present = (stops > starts) & (ids >= 0)
    parts = zip(*(each[present].tolist() for each in (ids, starts, stops)), strict=True)
    return {emitter: table[start:stop] for emitter, start, stop in parts}


def _emitter(number: int, modes: list[Mode]) -> Emitter:
    known: Draft = vars(modes[0]) | {
        "pulses": sum(mode.pulses for mode in modes),
        "first_toa_us": min(mode.first_toa_us for mode in modes),
        "last_toa_us": max(mode.last_toa_us for mode in modes),
    }
    del known["spans_us"]
    return Emitter(**known, id=number, modes=tuple(modes))


@kernel
def _sort_by_place(
    toa_us: FloatArray, features: FloatArray, places: IntArray, stops: IntArray, table: FloatArray
) -> None:
    """A stable counting sort. `stops` comes as zeros, and is left with where each place ends."""
    for i in range(len(places)):
        stops[np.uint64(places[i])] += 1
    total = 0
    for place in range(len(stops)):
        stops[place], total = total, total + stops[place]
    for i in range(len(places)):
        own = np.uint64(places[i])
        row = np.uint64(stops[own])
        stops[own] += 1
        table[row, TOA] = toa_us[i]
        for column in range(4):
            table[row, 1 + column] = features[i, column]
