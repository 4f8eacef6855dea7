"""Cutting a stream into batches, whatever the chunks it came in."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.pulses import Pulses


@dataclass
class Batcher:
    """Gives out batches of exactly `size` pulses, each in time order."""

    size: int
    parts: list[Pulses] = field(default_factory=list)
    held: int = 0

    def push(self, pulses: Pulses) -> Iterator[Pulses]:
        """Yield the batches that `pulses` completes."""
        while self.held + len(pulses) >= self.size:
            missing = self.size - self.held
            self.parts.append(pulses[:missing])
            pulses = pulses[missing:]
            yield self.drain()
        if len(pulses):
            self.parts.append(pulses)
            self.held += len(pulses)

    def drain(self) -> Pulses:
        """Return all that is held, however little."""
        parts, self.parts, self.held = self.parts or [Pulses.of()], [], 0
        return in_time_order(parts[0] if len(parts) == 1 else Pulses.join(parts))


def in_time_order(pulses: Pulses) -> Pulses:
    """Sort by arrival time, keeping the order of ties."""
    if (pulses.toa_us[1:] >= pulses.toa_us[:-1]).all():
        return pulses
    return pulses[np.argsort(pulses.toa_us, kind="stable")]


def repeats(batch: Pulses) -> IntArray:
    """Return the pulses that are copies of the one before, as when exports overlap.

    Under a coarse clock two pulses can be equal too, but then their values recur elsewhere.
    """
    tied = np.flatnonzero(batch.toa_us[1:] == batch.toa_us[:-1]) + 1
    if not len(tied):
        return tied
    values = batch.features.view(f"V{batch.features[0].nbytes}").ravel()
    copies: IntArray = tied[values[tied] == values[tied - 1]]
    if not len(copies) or len(np.unique(values)) < 0.9 * (len(batch) - len(copies)):
        return copies[:0]
    return copies
