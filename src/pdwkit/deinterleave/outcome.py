"""What a deinterleaver says after each batch."""

from dataclasses import dataclass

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
    """Pulses that have their label, and changes to earlier labels: splits first, then merges."""

    pulses: Pulses
    labels: IntArray
    splits: tuple[Split, ...] = ()
    merges: tuple[Merge, ...] = ()
