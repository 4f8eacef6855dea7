"""Labelled pulses in, described emitters out."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.emitters import Emitter, Mode
from pdwkit.pulses import FEATURES, Pulses
from pdwkit.recognize.models import PatternModel

RUN_PULSES = 1024


@dataclass
class _Track:
    pulses: int
    first_toa_us: float
    last_toa_us: float
    run: Pulses


@dataclass
class Describer:
    """Keeps a bounded record of each emitter, and describes it on request."""

    tracks: dict[int, _Track] = field(default_factory=dict)

    def add(self, pulses: Pulses, labels: IntArray) -> None:
        """Take a block of pulses and the emitter of each; -1 is none."""
        order = np.argsort(labels, kind="stable")
        for part in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            if len(part) and labels[part[0]] >= 0:
                times = pulses.toa_us[part]
                run = pulses[part[:RUN_PULSES]]
                track = _Track(len(part), float(times.min()), float(times.max()), run)
                self._absorb(int(labels[part[0]]), track)

    def merge(self, source: int, target: int) -> None:
        """Give all of one emitter's pulses to another."""
        if source in self.tracks:
            self._absorb(target, self.tracks.pop(source))

    def forget(self, emitter: int) -> None:
        """Drop an emitter."""
        self.tracks.pop(emitter, None)

    def emitters(
        self, ids: Iterable[int] | None = None, model: PatternModel | None = None
    ) -> list[Emitter]:
        """Describe the given emitters, or all in the order of their ids."""
        described = []
        for emitter in sorted(self.tracks) if ids is None else ids:
            track = self.tracks[emitter]
            values = dict(zip(FEATURES, map(_typical, track.run.features.T), strict=True))
            values["pri_us"] = _typical(np.diff(track.run.toa_us))
            span = (track.first_toa_us, track.last_toa_us)
            common = dict(values, pulses=track.pulses, first_toa_us=span[0], last_toa_us=span[1])
            described.append(
                Emitter(id=emitter, modes=(Mode(spans_us=(span,), **common),), **common)
            )
        return described

    def _absorb(self, emitter: int, other: _Track) -> None:
        track = self.tracks.setdefault(emitter, other)
        if track is not other:
            track.pulses += other.pulses
            track.first_toa_us = min(track.first_toa_us, other.first_toa_us)
            track.last_toa_us = max(track.last_toa_us, other.last_toa_us)
            if len(track.run) < RUN_PULSES:
                both = Pulses.join([track.run, other.run])
                track.run = both[np.argsort(both.toa_us, kind="stable")[:RUN_PULSES]]


def _typical(values: FloatArray) -> float | None:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else None
