"""What is remembered of an emitter between its pulses and its description. All of it is bounded.

Pulses are held as tables: a row for each, with its arrival time and then its `FEATURES`.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray
from pdwkit.pulses import FEATURES

TOA, RF, PW, PA, AOA = range(1 + len(FEATURES))
Tally = NDArray[np.int32]


def no_pulses() -> FloatArray:
    """Return an empty table."""
    return np.empty((0, 1 + len(FEATURES)))


@dataclass
class Profile:
    """One way in which the emitter seemed to transmit: a mode, or a part of one.

    `tally` counts the values that it has shown, and `settled` says that they have begun to recur.
    `run` holds consecutive pulses, which are renewed once `pulses` reaches `renew_at`. `sample`
    holds every `stride`th pulse, of those that were not `only_counted` like an echo.
    """

    tally: Tally
    settled: bool = False
    pulses: int = 0
    first_toa_us: float = 0.0
    last_toa_us: float = 0.0
    run: FloatArray = field(default_factory=no_pulses)
    renew_at: int = 0
    sample: FloatArray = field(default_factory=no_pulses)
    stride: int = 1
    only_counted: int = 0


@dataclass
class Visit:
    """An unbroken stay in one of a track's profiles."""

    profile: int
    first_toa_us: float
    last_toa_us: float


@dataclass
class Envelope:
    """The peak amplitude in equal bins of time, until it has shown `period_us` beyond doubt."""

    start_us: float
    bin_us: float
    peaks_db: FloatArray
    period_us: float | None = None


@dataclass
class Track:
    """An emitter's pulses: the newest in full, in `buffer`, and the earlier ones in summary."""

    buffer: FloatArray = field(default_factory=no_pulses)
    waiting_pulses: int = 0
    profiles: list[Profile] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    envelope: Envelope | None = None

    @property
    def waiting(self) -> FloatArray:
        """The pulses that are not yet in the summary, in the order of their coming."""
        return self.buffer[: self.waiting_pulses]

    def append(self, table: FloatArray) -> None:
        """Add waiting pulses. They may lie in the buffer itself."""
        start = self.waiting_pulses
        self.waiting_pulses = stop = start + len(table)
        if stop > len(self.buffer):
            # Fresh memory is dear only once it is written to, so it grows in few steps.
            larger = np.zeros((2 << 2 * ((stop - 1).bit_length() // 2), self.buffer.shape[1]))
            larger[:start] = self.buffer[:start]
            self.buffer = larger
        self.buffer[start:stop] = table
