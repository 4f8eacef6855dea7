"""What a deinterleaver says after each batch."""

from dataclasses import dataclass
from functools import cached_property

from pdwkit.arrays import IntArray
from pdwkit.pulses import Pulses


@dataclass(frozen=True)
class Merge:
    """Emitter `source` was part of `target`; its id is not used again."""

    source: int
    target: int


@dataclass(frozen=True)
class Split:
    """A new emitter `target` was hidden in `source`, and these rows, already out, are its own."""

    source: int
    target: int
    rows: IntArray


@dataclass(frozen=True)
class Outcome:
    """Pulses that have their label, and changes to earlier labels: splits first, then merges.

    They are those of `batch` that are `chosen`, or all of it. A file needs only their rows.
    """

    batch: Pulses
    labels: IntArray
    splits: tuple[Split, ...] = ()
    merges: tuple[Merge, ...] = ()
    chosen: IntArray | None = None

    @cached_property
    def pulses(self) -> Pulses:
        """The pulses that the labels are of."""
        return self.batch if self.chosen is None else self.batch[self.chosen]

    @property
    def rows(self) -> IntArray:
        """Their input rows."""
        return self.batch.rows if self.chosen is None else self.batch.rows.take(self.chosen)
