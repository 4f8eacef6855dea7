"""What a deinterleaver says after each batch."""

from dataclasses import dataclass
from functools import cached_property

from pdwkit.arrays import BoolArray, IntArray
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

    They are those of `batch` that are `leaving`, or all of it. A file has no need to pick them out.
    """

    batch: Pulses
    batch_labels: IntArray
    splits: tuple[Split, ...] = ()
    merges: tuple[Merge, ...] = ()
    leaving: BoolArray | None = None

    @cached_property
    def pulses(self) -> Pulses:
        """The pulses that have their label."""
        return self.batch if self.leaving is None else self.batch[self.leaving]

    @cached_property
    def labels(self) -> IntArray:
        """Their labels."""
        return self.batch_labels if self.leaving is None else self.batch_labels[self.leaving]
