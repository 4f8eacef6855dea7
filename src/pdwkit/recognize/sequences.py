"""Trains as a recurrent encoder takes them: normalised, and laid end to end in lanes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from pdwkit.arrays import FloatArray, IntArray, Singles
from pdwkit.jit import kernel, vector_kernel
from pdwkit.pulses import RF, Pulses
from pdwkit.recognize.lanes import LANES
from pdwkit.settings import Positive

CHANNELS = 2
# The paper's alpha is this, over the standard deviation.
_ALPHA_SCALE = 1000.0


class Units(msgspec.Struct, frozen=True):
    """The units in which alpha is computed. They decide how large a swing still looks flat."""

    rf_mhz: Positive = 1.0
    pri_us: Positive = 1.0


@dataclass(frozen=True)
class Trains:
    """Many trains, as stretches of two shared columns. Selecting or cropping copies no pulse."""

    toa_us: FloatArray
    rf_mhz: FloatArray
    starts: IntArray
    lengths: IntArray

    @classmethod
    def of(cls, trains: Sequence[Pulses]) -> Self:
        """Copy the times and frequencies of one or more trains."""
        lengths = np.array([len(train.toa_us) for train in trains], dtype=np.int64)
        return cls(
            np.concatenate([train.toa_us for train in trains]),
            np.concatenate([train.features[:, RF] for train in trains]),
            np.cumsum(lengths) - lengths,
            lengths,
        )

    @classmethod
    def join(cls, parts: Sequence[Trains]) -> Self:
        """Put one or more sets of trains into one."""
        offsets = np.cumsum([0] + [len(part.toa_us) for part in parts[:-1]])
        return cls(
            np.concatenate([part.toa_us for part in parts]),
            np.concatenate([part.rf_mhz for part in parts]),
            np.concatenate([part.starts + at for part, at in zip(parts, offsets, strict=True)]),
            np.concatenate([part.lengths for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | IntArray) -> Trains:
        return replace(self, starts=self.starts[which], lengths=self.lengths[which])

    def head(self, pulses: int) -> Trains:
        """Keep at most the first `pulses` of each train."""
        return replace(self, lengths=np.minimum(self.lengths, pulses))


@dataclass(frozen=True)
class Packed:
    """Inputs and `keep` as `cells.Layer` takes them, and the lane and last step of each train."""

    inputs: Singles
    keep: Singles
    lanes: IntArray
    last_steps: IntArray


def pack(trains: Trains, units: Units) -> Packed:
    """Normalise trains of two pulses or more, and share them among the lanes.

    Each pulse but the first is a step: its frequency, and the interval before it. Each channel
    becomes (x - min + alpha) / (max - min + 2 alpha), with alpha = 1000 / std. A constant
    channel becomes 0.5, which is that formula's limit, and so does a missing frequency.
    """
    steps = trains.lengths - 1
    lanes, first_steps, filled = (np.zeros(n, np.int64) for n in (len(steps), len(steps), LANES))
    _deal(np.argsort(-steps, kind="stable"), steps, lanes, first_steps, filled)
    inputs = np.zeros((filled.max(), CHANNELS, LANES), np.float32)
    keep = np.ones((len(inputs), LANES), np.float32)
    keep[0] = keep[first_steps, lanes] = 0
    columns = (trains.toa_us, trains.rf_mhz, trains.starts)
    scratch = np.empty(steps.max())
    _normalise(*columns, steps, units.rf_mhz, units.pri_us, lanes, first_steps, inputs, scratch)
    return Packed(inputs, keep, lanes, first_steps + steps - 1)


@kernel
def _deal(
    order: IntArray, steps: IntArray, lanes: IntArray, first_steps: IntArray, filled: IntArray
) -> None:
    """Longest first, each train goes to the emptiest lane, so the lanes end almost together."""
    for train in order:
        emptiest = 0
        for lane in range(LANES):
            if filled[lane] < filled[emptiest]:
                emptiest = lane
        lanes[train], first_steps[train] = emptiest, filled[emptiest]
        filled[emptiest] += steps[train]


@vector_kernel
def _normalise(
    toa_us: FloatArray,
    rf_mhz: FloatArray,
    starts: IntArray,
    steps: IntArray,
    rf_unit_mhz: float,
    pri_unit_us: float,
    lanes: IntArray,
    first_steps: IntArray,
    inputs: Singles,
    values: FloatArray,
) -> None:
    for train in range(len(steps)):
        times, frequencies = toa_us[starts[train] :], rf_mhz[starts[train] :]
        target, lane = inputs[first_steps[train] :], lanes[train]
        for channel in range(CHANNELS):
            low, high, total, count = np.inf, -np.inf, 0.0, 0
            for i in range(steps[train]):
                if channel == 0:
                    value = frequencies[i + 1] / rf_unit_mhz
                else:
                    value = (times[i + 1] - times[i]) / pri_unit_us
                values[i] = value
                if value == value:
                    low, high = min(low, value), max(high, value)
                    total += value
                    count += 1
            squares = 0.0
            for i in range(steps[train]):
                deviation = values[i] - total / count
                squares += deviation * deviation if deviation == deviation else 0.0
            gain = 1 / (high - low + 2 * _ALPHA_SCALE / np.sqrt(squares / count))
            for i in range(steps[train]):
                swing = (values[i] - 0.5 * (low + high)) * gain
                target[i, channel, lane] = 0.5 + swing if swing == swing else 0.5
