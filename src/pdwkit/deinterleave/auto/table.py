"""The gates that are known, each with its last pulses."""

from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.gates import GATE, Gates
from pdwkit.deinterleave.auto.likeness import UNLIKE_DB
from pdwkit.deinterleave.batches import in_time_order
from pdwkit.jit import kernel
from pdwkit.pulses import FEATURES, PA, Pulses

HISTORY_PULSES = 512
# Even two of 16 channels, each with a long dead time, are further apart than this share of it.
_CLOSE_SHARE = 0.06
_MEETINGS_COUNTED = 256
# Each gate with a cycle looks at every pulse, so there are fewer of them.
MAX_GATES, MAX_CYCLES, MAX_SILENT = 2048, 128, 384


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
            more = max(missing, len(self.rings) // 4)
            self.rings = np.concatenate([self.rings, np.zeros((more, *self.rings.shape[1:]))])
            self.written = np.concatenate([self.written, np.zeros(more, np.int64)])
        free = np.setdiff1d(np.arange(len(self.rings)), gates["serial"])[: len(new)]
        gates["serial"][new] = free
        self.written[free] = 0
        self.gates = gates

    def keep(self, which: BoolArray | IntArray) -> None:
        """Drop the other gates."""
        self.gates = self.gates[which]

    def forget_longest_silent(self, silent_before_us: float) -> None:
        """Drop gates until the table is within its limits."""
        gates = self.gates
        kept = np.ones(len(gates), np.bool_)
        silent = gates["last_us"] < silent_before_us
        for counted, most in (
            (silent, MAX_SILENT),
            (gates["period"] > 0, MAX_CYCLES),
            (kept, MAX_GATES),
        ):
            numbers = np.flatnonzero(counted & kept)
            kept[numbers[np.argsort(gates["last_us"][numbers])[:-most]]] = False
        if not kept.all():
            self.keep(kept)

    def remember(self, pulses: Pulses, places: IntArray) -> None:
        """Add pulses, in time order, to the histories of their gates."""
        counts = np.bincount(places + 1, minlength=len(self.gates) + 1)[1:]
        self.gates["pulses"] += counts
        serials = self.gates["serial"].copy()
        _remember(
            pulses.rows,
            pulses.toa_us,
            pulses.features,
            places,
            serials,
            counts,
            self.rings,
            self.written,
        )

    def encounters(self, number: int, others: IntArray) -> tuple[BoolArray, BoolArray]:
        """A quick look at other gates: whose pulses come near this one's, and whose rule it out."""
        serials, dead_us = self.gates["serial"], self.gates["dead_us"]
        counts = np.zeros((len(others), 4), np.int64)
        _count_encounters(
            self.rings,
            self.written,
            serials[number],
            serials[others],
            dead_us[number],
            dead_us[others],
            counts,
        )
        near, meetings, close, unlike = counts.T
        clashing = close >= 2 + meetings * _CLOSE_SHARE / 4
        return near > 0, clashing | (unlike > 2 + 0.6 * meetings)

    def forget(self, number: int) -> None:
        """Empty a gate's history."""
        self.written[self.gates["serial"][number]] = 0

    def recall(self, number: int) -> Pulses:
        """Return a gate's last pulses."""
        serial = self.gates["serial"][number]
        ring, written = self.rings[serial], self.written[serial]
        ring = np.roll(ring, -written, axis=0) if written > HISTORY_PULSES else ring[:written]
        return in_time_order(
            Pulses(ring[:, 0].astype(np.int64), ring[:, 1].copy(), ring[:, 2:].copy())
        )


@kernel
def _remember(
    rows: IntArray,
    times: FloatArray,
    features: FloatArray,
    places: IntArray,
    serials: IntArray,
    to_come: IntArray,
    rings: FloatArray,
    written: IntArray,
) -> None:
    for i in range(len(places)):
        if places[i] >= 0:
            to_come[places[i]] -= 1
            if to_come[places[i]] < HISTORY_PULSES:
                serial = serials[places[i]]
                slot = written[serial] % HISTORY_PULSES
                written[serial] += 1
                rings[serial, slot, 0], rings[serial, slot, 1] = rows[i], times[i]
                for axis in range(4):
                    rings[serial, slot, 2 + axis] = features[i, axis]


@kernel
def _count_encounters(
    rings: FloatArray,
    written: IntArray,
    own: int,
    others: IntArray,
    own_dead_us: float,
    dead_us: FloatArray,
    counts: IntArray,
) -> None:
    for k in range(len(others)):
        other = others[k]
        least, most = min(own_dead_us, dead_us[k]), max(own_dead_us, dead_us[k])
        i, j = max(written[own] - HISTORY_PULSES, 0), max(written[other] - HISTORY_PULSES, 0)
        while i < written[own] and j < written[other] and counts[k, 1] < _MEETINGS_COUNTED:
            mine, theirs = i % HISTORY_PULSES, j % HISTORY_PULSES
            lag = rings[own, mine, 1] - rings[other, theirs, 1]
            counts[k, 0] += abs(lag) < 16 * most
            if abs(lag) < 2.5 * least:
                step_db = rings[own, mine, 2 + PA] - rings[other, theirs, 2 + PA]
                counts[k, 1] += 1
                counts[k, 2] += abs(lag) < _CLOSE_SHARE * least
                counts[k, 3] += abs(step_db) > UNLIKE_DB
            i += lag <= 0
            j += lag > 0
