"""The gates that are known, each with its last pulses."""

from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.batching import in_time_order
from pdwkit.deinterleave.auto.gates import GATE, Gates, is_blind
from pdwkit.grouping import grouped
from pdwkit.jit import kernel
from pdwkit.pulses import FEATURES, Pulses

HISTORY_PULSES = 512
# A gate that stayed open for longer than any beam takes to return would catch a stranger.
_RETIRED_US, _RETIRED_PULSES = 30e6, 100
# A gate with a cycle costs more, and most if no feature narrows the pulses that it looks at.
MAX_GATES, MAX_SILENT, MAX_CYCLES, MAX_BLIND = 2048, 384, 128, 32


@dataclass
class GateTable:
    """A gate's history is a ring of rows (input row, time, features), found by its serial."""

    gates: Gates = field(default_factory=lambda: np.zeros(0, GATE))
    rings: FloatArray = field(
        default_factory=lambda: np.zeros((0, HISTORY_PULSES, 2 + len(FEATURES)))
    )
    written: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))

    def replace(self, gates: Gates) -> None:
        """Keep just these gates. One whose serial is -1 is new, and gets an empty ring."""
        new = np.flatnonzero(gates["serial"] < 0)
        if (missing := len(gates) - len(self.rings)) > 0:
            more = max(missing, min(len(self.rings), MAX_GATES // 4))
            rings = np.zeros((len(self.rings) + more, *self.rings.shape[1:]))
            rings[: len(self.rings)], self.rings = self.rings, rings
            self.written = np.concatenate([self.written, np.zeros(more, np.int64)])
        free = np.setdiff1d(np.arange(len(self.rings)), gates["serial"])[: len(new)]
        gates["serial"][new] = free
        self.written[free] = 0
        self.gates = gates

    def keep(self, which: BoolArray | IntArray) -> None:
        """Drop the other gates."""
        self.gates = self.gates[which]

    def retire(self, silent_before_us: float, now_us: float) -> None:
        """Close the gates that have long been silent, and drop those beyond the limits."""
        gates = self.gates
        kept = np.ones(len(gates), np.bool_)
        silent, silence_us = gates["last_us"] < silent_before_us, now_us - gates["last_us"]
        gates["retired"] |= (
            silent & (silence_us > _RETIRED_US) & (silence_us * gates["rate"] > _RETIRED_PULSES)
        )
        timed = gates["period"] > 0
        for counted, most in (
            (silent, MAX_SILENT),
            (timed & is_blind(gates) if timed.any() else timed, MAX_BLIND),
            (timed, MAX_CYCLES),
            (kept, MAX_GATES),
        ):
            if len(numbers := (counted & kept).nonzero()[0]) > most:
                kept[numbers[np.argsort(gates["last_us"][numbers])[:-most]]] = False
        if not kept.all():
            self.keep(kept)

    def remember(self, pulses: Pulses, places: IntArray) -> None:
        """Add pulses, in time order, to the histories of their gates."""
        order, ends = grouped(places, len(self.gates))
        columns = pulses.rows, pulses.toa_us, pulses.features
        _remember(columns, order, ends, self.gates, self.rings, self.written)

    def forget(self, number: int) -> None:
        """Empty a gate's history."""
        self.written[self.gates["serial"][number]] = 0

    def recall(self, number: int) -> Pulses:
        """Return a gate's last pulses."""
        serial = self.gates["serial"].item(number)
        count = min(written := self.written.item(serial), HISTORY_PULSES)
        columns = np.empty(count, np.int64), np.empty(count), np.empty((count, len(FEATURES)))
        in_order = _recall(self.rings[serial], written - count, *columns)
        return Pulses(*columns) if in_order else in_time_order(Pulses(*columns))


@kernel
def _recall(
    ring: FloatArray, first: int, rows: IntArray, times: FloatArray, features: FloatArray
) -> bool:
    """Copy a ring's pulses as they were written, and say whether that is in time order."""
    in_order, last = True, -np.inf
    for i in range(len(rows)):
        slot = np.uint64((first + i) & (HISTORY_PULSES - 1))
        rows[i], times[i] = ring[slot, 0], ring[slot, 1]
        in_order, last = in_order & (times[i] >= last), times[i]
        for axis in range(4):
            features[i, axis] = ring[slot, 2 + axis]
    return in_order


@kernel
def _remember(
    columns: tuple[IntArray, FloatArray, FloatArray],
    order: IntArray,
    ends: IntArray,
    gates: Gates,
    rings: FloatArray,
    written: IntArray,
) -> None:
    (rows, times, features), start = columns, 0
    for number, end in enumerate(ends):
        serial, first = gates[number]["serial"], max(start, end - HISTORY_PULSES)
        ring, shift = rings[serial], written[serial] - first
        for k in range(first, end):
            i, slot = np.uint64(order[np.uint64(k)]), np.uint64((k + shift) & (HISTORY_PULSES - 1))
            ring[slot, 0], ring[slot, 1] = rows[i], times[i]
            for axis in range(4):
                ring[slot, 2 + axis] = features[i, axis]
        gates[number]["pulses"] += end - start
        written[serial], start = end + shift, end
