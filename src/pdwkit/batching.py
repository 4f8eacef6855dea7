"""Cutting a stream into batches in time order, whatever the chunks it came in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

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


def batches_of(parts: Iterable[Pulses], size: int) -> Iterator[Pulses]:
    """Yield each batch of `size` pulses, and then any that are left."""
    batcher = Batcher(size)
    for part in parts:
        yield from batcher.push(part)
    if batcher.held:
        yield batcher.drain()


def in_time_order(pulses: Pulses) -> Pulses:
    """Sort by arrival time, keeping the order of ties."""
    if (pulses.toa_us[1:] >= pulses.toa_us[:-1]).all():
        return pulses
    return pulses[np.argsort(pulses.toa_us, kind="stable")]
