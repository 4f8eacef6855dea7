"""Either method behind one door: chunks of any size in, outcomes out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from pdwkit.arrays import IntArray
from pdwkit.batching import Batcher
from pdwkit.deinterleave.auto.sorter import BATCH_PULSES, MIN_PULSES, AutoSorter
from pdwkit.deinterleave.box_sorter import BoxSorter
from pdwkit.deinterleave.carry_over import CarryOver, reach_of
from pdwkit.deinterleave.outcome import Outcome
from pdwkit.pulses import Pulses

DEFAULT_THRESHOLDS = {"rf": 100.0, "pw": 0.9, "pa": 4.45, "aoa": 4.0}
_FEWEST_WITH_A_RHYTHM = 4


@dataclass
class Sorter:
    """Every pulse that goes in comes out in exactly one outcome."""

    batcher: Batcher
    auto: AutoSorter | None = None
    box: BoxSorter | None = None

    @classmethod
    def by_auto(cls, min_pulses: int | None = None, batch: int | None = None) -> Self:
        """The method that needs no settings."""
        least = max(int(min_pulses or MIN_PULSES), _FEWEST_WITH_A_RHYTHM)
        return cls(Batcher(int(batch or BATCH_PULSES)), auto=AutoSorter(least))

    @classmethod
    def by_box(cls, thresholds: Mapping[str, float], min_pulses: int, batch: int) -> Self:
        """The first paper's method."""
        carry_over = CarryOver(reach_of(thresholds or DEFAULT_THRESHOLDS), min_pulses)
        return cls(Batcher(batch), box=BoxSorter(carry_over))

    def push(self, pulses: Pulses) -> Iterator[Outcome]:
        """Yield the outcome of each batch that `pulses` completes."""
        return map(self._method.push, self.batcher.push(pulses))

    def finish(self) -> Outcome:
        """Sort what is left, and let no pulse wait."""
        return self._method.push(self.batcher.drain(), last=True)

    def remembered_ids(self) -> IntArray:
        """Return the ids that may still be given to a pulse."""
        return self._method.ids

    @property
    def next_id(self) -> int:
        """The id that the next new emitter gets."""
        return self._method.next_id

    @next_id.setter
    def next_id(self, value: int) -> None:
        self._method.next_id = value

    @property
    def _method(self) -> AutoSorter | BoxSorter:
        method = self.auto or self.box
        assert method is not None
        return method
