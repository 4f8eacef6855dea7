"""The first paper's streaming step: cluster a batch, and carry the rest over to the next."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.batching import batches_of
from pdwkit.deinterleave.box import cluster
from pdwkit.pulses import AOA, FEATURES, FULL_CIRCLE_DEG, NO_EMITTER, Pulses

PERIODS = np.where(np.arange(len(FEATURES)) == AOA, FULL_CIRCLE_DEG, np.inf)


def reach_of(thresholds: Mapping[str, float]) -> FloatArray:
    """Order thresholds named rf, pw, pa and aoa as the features are; inf where there is none."""
    return np.array([thresholds.get(name.split("_")[0], np.inf) for name in FEATURES], np.float64)


@dataclass
class CarryOver:
    """Pulses that formed no train wait for more of their kind, but not without end."""

    reach: FloatArray
    min_pulses: int
    max_batches: int = 16
    max_pulses: int = 30_000
    waiting: Pulses = field(default_factory=Pulses.of)
    ages: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))

    def push(self, batch: Pulses, *, last: bool = False) -> tuple[Pulses, IntArray]:
        """Return the pulses that leave, with this batch's train numbers (-1: waited in vain)."""
        pulses = Pulses.join([self.waiting, batch])
        ages = np.concatenate([self.ages + 1, np.zeros(len(batch), np.int64)])
        trains = self._cluster(pulses.features)
        stay = np.flatnonzero((trains < 0) & (ages < (0 if last else self.max_batches)))
        stay = stay[-max(self.max_pulses, 2 * self.min_pulses) :]
        self.waiting, self.ages = pulses[stay], ages[stay]
        leave = np.ones(len(pulses), np.bool_)
        leave[stay] = False
        return pulses[leave], trains[leave]

    def _cluster(self, features: FloatArray) -> IntArray:
        """Cluster on the axes that most pulses have. Pulses that lack one of them stay out."""
        known = np.isfinite(features)
        used = np.isfinite(self.reach)
        complete: slice | IntArray = slice(None)
        if not known.all():
            used &= 2 * np.count_nonzero(known, axis=0) > len(features)
            complete = np.flatnonzero(known[:, used].all(axis=1))
        trains = np.full(len(features), NO_EMITTER)
        points = np.ascontiguousarray(features[complete].compress(used, axis=1))
        trains[complete] = cluster(points, self.reach[used], self.min_pulses, PERIODS[used])
        return trains


def batch_trains(
    batches: Iterable[Pulses],
    thresholds: Mapping[str, float],
    min_pulses: int = 64,
    batch: int = 3000,
) -> Iterator[list[Pulses]]:
    """Yield the trains of each batch as the paper forms them, with no identity between batches."""
    carry_over = CarryOver(reach_of(thresholds), min_pulses)
    for pulses in batches_of(batches, batch):
        leaving, trains = carry_over.push(pulses)
        yield [leaving[trains == train] for train in range(trains.max(initial=-1) + 1)]
