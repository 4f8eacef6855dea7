"""Captures with known truth, and how well the box method sorts them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdwkit.arrays import BoolArray, IntArray
from pdwkit.deinterleave.carry_over import batch_trains
from pdwkit.errors import PdwkitError
from pdwkit.io.capture import Capture
from pdwkit.io.messages import quoted
from pdwkit.pulses import FEATURES, NO_EMITTER, Pulses
from pdwkit.recognize.recurrent import Pair
from pdwkit.simulate import simulate
from pdwkit.training.sources import grouped_pulses


@dataclass(frozen=True)
class Episode:
    """Pulses in time order, numbered from 0, with each one's emitter (0 upward, or -1).

    `patterns` holds each emitter's pair, where that is known.
    """

    pulses: Pulses
    truth: IntArray
    patterns: Mapping[int, Pair]

    @classmethod
    def read(cls, capture: Capture, truth: str) -> Self:
        """Take the true emitters from the column `truth`."""
        pulses, codes, names = grouped_pulses(capture, truth)
        if not names or not len(pulses):
            raise PdwkitError(
                f"{capture.source.name}: no pulse has an emitter in {quoted(truth)}. "
                "Name the column of true emitters with --truth."
            )
        return cls(replace(pulses, rows=np.arange(len(pulses))), codes, {})

    @classmethod
    def simulated(cls, scene: str, seed: int) -> Self:
        """Simulate a built-in scene or a TOML file."""
        frame = simulate(scene, seed)
        columns = {name: frame[name].to_numpy() for name in FEATURES if name in frame.columns}
        emitters = frame.select("label", "rf_pattern", "pri_pattern").unique("label").rows()
        return cls(
            Pulses.of(frame["toa_us"].to_numpy(), **columns),
            frame["label"].to_numpy().astype(np.int64),
            {label: (rf, pri) for label, rf, pri in emitters},
        )


@dataclass(frozen=True)
class Tally:
    """Counts of pulses, and the processor time that their batches took."""

    right: int = 0
    wrong: int = 0
    waiting: int = 0
    batches: int = 0
    seconds: float = 0.0

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(value + getattr(other, name) for name, value in vars(self).items()))

    @property
    def accuracy(self) -> float:
        """The percentage sorted rightly, of the pulses that are not still waiting."""
        return 100 * self.right / max(self.right + self.wrong, 1)

    @property
    def score(self) -> float:
        """The paper's score: accuracy and, once that is 100, also the batches sorted a second."""
        return self.accuracy + (self.batches / self.seconds if self.accuracy == 100 else 0.0)


@dataclass(frozen=True)
class Sorted:
    """An episode's trains, batch after batch, and the emitter with most pulses in each."""

    trains: list[Pulses]
    owners: IntArray
    tally: Tally


def sort(episode: Episode, thresholds: Mapping[str, float], min_pulses: int, batch: int) -> Sorted:
    """Deinterleave as the paper does, and judge each pulse.

    An emitter's pulse is right if its train is mostly that emitter's, is the emitter's largest
    train in the batch, and does not come after a train with later pulses of the emitter. A false
    pulse is right if it is in no train. An emitter's last pulses, if fewer than `min_pulses`, are
    still waiting when the episode ends: no thresholds could make a train of them.
    """
    started_s = time.thread_time()
    batches = list(batch_trains([episode.pulses], dict(thresholds), min_pulses, batch))
    seconds = time.thread_time() - started_s

    truth, trains = episode.truth, [train for found in batches for train in found]
    # A pulse in no train has train -1, which finds the extra last entry of these arrays.
    owners, sizes = np.full(len(trains) + 1, NO_EMITTER), np.zeros(len(trains) + 1, np.int64)
    batch_of = np.repeat(np.arange(len(batches) + 1), [*map(len, batches), 1])
    train_of = np.full(len(truth), -1)
    for index, train in enumerate(trains):
        train_of[train.rows] = index
        counts = np.bincount(truth[train.rows] + 1)
        owners[index], sizes[index] = counts.argmax() - 1, counts.max()

    by_size = np.argsort(-sizes, kind="stable")
    places = (batch_of * (truth.max() + 2) + owners)[by_size]
    largest = np.zeros(len(owners), bool)
    largest[by_size[np.unique(places, return_index=True)[1]]] = True

    placed = (owners[train_of] == truth) & largest[train_of]
    late, waiting = _order_faults(truth, batch_of[train_of], len(batches), min_pulses)
    right = int(np.where(truth == NO_EMITTER, train_of < 0, placed & ~late).sum())
    tally = Tally(right, len(truth) - right - waiting, waiting, len(batches), seconds)
    return Sorted(trains, owners[:-1], tally)


def _order_faults(
    truth: IntArray, batch_of: IntArray, never: int, min_pulses: int
) -> tuple[BoolArray, int]:
    """Return which pulses were overtaken by later ones of their emitter, and how many wait."""
    # The narrowest type, because NumPy sorts 16-bit integers in linear time.
    order = np.argsort((truth + 1).astype(np.min_scalar_type(truth.max() + 1)), kind="stable")
    keys = (truth * (never + 1) + batch_of)[order]
    late = np.empty(len(truth), bool)
    late[order] = keys > np.minimum.accumulate(keys[::-1])[::-1]
    tails = np.bincount(truth[(batch_of == never) & ~late & (truth != NO_EMITTER)])
    return late, int(tails[tails < min_pulses].sum())
