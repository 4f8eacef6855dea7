"""`--method box`: the paper's trains, with an id that lasts from batch to batch."""

import math
from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.carry_over import PERIODS, CarryOver
from pdwkit.deinterleave.outcome import Outcome
from pdwkit.jit import helper, kernel
from pdwkit.pulses import FEATURES, NO_EMITTER, Pulses

# Beyond this many remembered emitters, the longest silent are forgotten.
MAX_TRACKS = 4096
# A track's box shrinks by this share towards each new train's, so it follows a moving emitter
# yet remembers the channels of a slow hopper.
_FORGETTING = 0.1


@dataclass
class BoxSorter:
    """Gives each train the id of the track whose box it touches.

    A box is a row of centres and a row of half-widths, which suits an axis that wraps.
    """

    carry_over: CarryOver
    boxes: FloatArray = field(default_factory=lambda: np.zeros((0, 2, len(FEATURES))))
    ids: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))
    next_id: int = 0

    def push(self, batch: Pulses, *, last: bool = False) -> Outcome:
        """Sort one batch. With `last`, no pulse is kept waiting."""
        pulses, trains = self.carry_over.push(batch, last=last)
        boxes = np.full((trains.max(initial=-1) + 1, 2, len(FEATURES)), np.nan)
        _bound(pulses.features, trains, PERIODS, boxes)
        labels = np.append(self._continue_tracks(boxes), NO_EMITTER)[trains]

        strays = np.flatnonzero(trains < 0)
        if len(strays):
            points = np.zeros((len(strays), 2, len(FEATURES)))
            points[:, 0] = pulses.features[strays]
            labels[strays] = np.append(self.ids, NO_EMITTER)[self._nearest_tracks(points)]
        return Outcome(pulses, labels)

    def _nearest_tracks(self, boxes: FloatArray) -> IntArray:
        nearest = np.empty(len(boxes), np.int64)
        _match(boxes, self.boxes, self.carry_over.reach, PERIODS, nearest)
        return nearest

    def _continue_tracks(self, boxes: FloatArray) -> IntArray:
        """Return each train's id. The tracks that were heard move to the end of the table."""
        tracks = self._nearest_tracks(boxes)
        new = tracks < 0
        born = np.count_nonzero(new)
        tracks[new] = len(self.ids) + np.arange(born)
        self.boxes = np.concatenate([self.boxes, boxes[new]])
        self.ids = np.concatenate([self.ids, self.next_id + np.arange(born)])
        self.next_id += int(born)
        _follow(boxes, tracks, PERIODS, self.boxes)

        ids = self.ids[tracks]
        heard = np.zeros(len(self.ids), np.bool_)
        heard[tracks] = True
        order = np.argsort(heard, kind="stable")[-MAX_TRACKS:]
        self.boxes, self.ids = self.boxes[order], self.ids[order]
        return ids


@helper
def _offset(value: float, centre: float, period: float) -> float:
    offset = value - centre
    if abs(offset) > period / 2:
        offset -= period * math.floor(offset / period + 0.5)
    return offset


@helper
def _cover(boxes: FloatArray, box: int, axis: int, low: float, high: float) -> None:
    """Set a box to the span from `low` to `high`, both counted from its present centre."""
    boxes[box, 0, axis] += (low + high) / 2
    boxes[box, 1, axis] = (high - low) / 2


@kernel
def _bound(features: FloatArray, trains: IntArray, periods: FloatArray, boxes: FloatArray) -> None:
    for i in range(len(trains)):
        train = trains[i]
        for axis in range(len(periods) if train >= 0 else 0):
            half = boxes[train, 1, axis]
            offset = _offset(features[i, axis], boxes[train, 0, axis], periods[axis])
            if math.isnan(boxes[train, 0, axis]):
                boxes[train, 0, axis], boxes[train, 1, axis] = features[i, axis], 0.0
            elif abs(offset) > half:
                _cover(boxes, train, axis, min(-half, offset), max(half, offset))


@kernel
def _follow(boxes: FloatArray, tracks: IntArray, periods: FloatArray, known: FloatArray) -> None:
    for train in range(len(tracks)):
        track = tracks[train]
        for axis in range(len(periods)):
            offset = _offset(boxes[train, 0, axis], known[track, 0, axis], periods[axis])
            if not math.isnan(offset):
                low, high = offset - boxes[train, 1, axis], offset + boxes[train, 1, axis]
                half = known[track, 1, axis]
                low -= (1 - _FORGETTING) * max(0.0, low + half)
                high += (1 - _FORGETTING) * max(0.0, half - high)
                _cover(known, track, axis, low, high)


@kernel
def _match(
    boxes: FloatArray, known: FloatArray, reach: FloatArray, periods: FloatArray, nearest: IntArray
) -> None:
    """Of the known boxes within reach of each box, find the one with the nearest centre."""
    for i in range(len(boxes)):
        nearest[i], least = -1, math.inf
        for track in range(len(known)):
            distance, compared, asked = 0.0, 0, 0
            for axis in range(len(reach)):
                if reach[axis] == math.inf or math.isnan(known[track, 0, axis]):
                    continue
                asked += 1
                apart = abs(_offset(boxes[i, 0, axis], known[track, 0, axis], periods[axis]))
                if apart > boxes[i, 1, axis] + known[track, 1, axis] + reach[axis]:
                    distance = math.inf
                    break
                if not math.isnan(apart):
                    distance += apart / reach[axis]
                    compared += 1
            if distance < least and (compared or not asked):
                nearest[i], least = track, distance
