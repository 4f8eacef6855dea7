"""Joining gates that turn out to be one emitter's."""

from dataclasses import replace

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.assign import NO_GATE
from pdwkit.deinterleave.auto.axes import coordinates, turn
from pdwkit.deinterleave.auto.gates import bounds, fit
from pdwkit.deinterleave.auto.kinship import Kinship, kinship
from pdwkit.deinterleave.auto.likeness import drift_deg
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.step import Step, renumbered
from pdwkit.deinterleave.auto.table import HISTORY_PULSES, GateTable
from pdwkit.deinterleave.batches import in_time_order
from pdwkit.deinterleave.outcome import Merge
from pdwkit.pulses import AOA, PW, RF, Pulses

_MOST_CANDIDATES = 16
# With this many pulses, more would not change what a gate's kin are.
_GROWN_PULSES = 2048
_LEVEL_MARGIN_DB = 4.0
_FIT_PULSES = 4096


def join_kin(
    table: GateTable, step: Step, steps: FloatArray, *, last: bool
) -> tuple[Step, tuple[Merge, ...]]:
    """Look for the kin of young gates, each time that their evidence has grown enough."""
    gates = table.gates
    due = gates["pulses"] > (1.2 if last else 4) * gates["matched_at"]
    due &= gates["matched_at"] < _GROWN_PULSES
    if not due.any():
        return step, ()
    search = _Search(table, step, steps)
    search.match(np.flatnonzero(due))
    gates["matched_at"][due] = gates["pulses"][due]
    kept = search.fused_into == np.arange(len(gates))
    table.keep(kept)
    places = renumbered(np.append(search.fused_into, NO_GATE)[step.places], kept)
    return replace(step, places=places), tuple(search.merges)


class _Search:
    """One batch's search for kin. `fused_into` then has the gate that each gate has become."""

    def __init__(self, table: GateTable, step: Step, steps: FloatArray) -> None:
        self.table, self.gates, self.step, self.steps = table, table.gates, step, steps
        self.fused_into = np.arange(len(self.gates))
        self.merges: list[Merge] = []
        self._start_us = step.pulses.toa_us[:1].min(initial=np.inf)
        self._seen: dict[int, tuple[Pulses, Piece]] = {}
        self._kinships: dict[tuple[int, int], Kinship] = {}

    def match(self, numbers: IntArray) -> None:
        """Join each of these gates, the busiest first, to all the kin that it has."""
        for number in numbers[np.argsort(-self.gates["pulses"][numbers], kind="stable")].tolist():
            while self.fused_into[number] == number and (other := self._best_kin(number)) >= 0:
                number = self._join(number, other)

    def _best_kin(self, number: int) -> int:
        kin = [(self._kinship(number, other), other) for other in self._candidates(number)]
        for _, other in sorted(
            (each for each in kin if each[0]), key=lambda each: -each[0].evidence
        ):
            if not any(
                self._kinship(mine, theirs).clash
                for mine in self._family(number)
                for theirs in self._family(other)
            ):
                return other
        return -1

    def _family(self, number: int) -> list[int]:
        own = self.gates["emitter"] == self.gates["emitter"][number]
        family = np.flatnonzero(own & (self.fused_into == np.arange(len(own))))
        return list(family[np.argsort(-self.gates["pulses"][family])][:4].tolist())

    def _candidates(self, number: int) -> list[int]:
        """Other emitters' gates at about this bearing, and at this level or with this signature."""
        gates, gate = self.gates, self.gates[number]
        low, high = bounds(gates)
        apart = np.abs(turn(gates["bearing"] - gate["bearing"]))
        slopes = np.abs(gates["slope"]) + abs(gate["slope"])
        drift = drift_deg(slopes, np.abs(gates["bearing_us"] - gate["bearing_us"]))
        spans = gates["level_span"]
        level = (spans[:, 0] < spans[number, 1] + _LEVEL_MARGIN_DB) & (
            spans[:, 1] > spans[number, 0] - _LEVEL_MARGIN_DB
        )
        signature = ((low < high[number]) & (high > low[number]))[:, [RF, PW]].all(axis=1)
        near = apart - drift <= 0.65 * np.maximum(high[:, AOA], high[number, AOA])
        others = (gates["emitter"] != gate["emitter"]) & (self.fused_into == np.arange(len(gates)))
        found = np.flatnonzero(others & near & (level | signature))
        met, ruled_out = self.table.encounters(number, found)
        # A change of mode may lie further back in this batch than the histories reach.
        long = np.maximum(gates["pulses"][found], gate["pulses"]) > HISTORY_PULSES
        met |= long & (gates["last_us"][found] > self._start_us)
        found = found[(met | signature[found]) & ~ruled_out]
        if len(found) > _MOST_CANDIDATES:
            silence = np.abs(gates["last_us"][found] - gate["last_us"])
            found = found[np.lexsort((silence, ~signature[found]))[:_MOST_CANDIDATES]]
        return list(found.tolist())

    def _kinship(self, one: int, other: int) -> Kinship:
        pair = (min(one, other), max(one, other))
        if pair not in self._kinships:
            first, second = (self._look(number)[1] for number in pair)
            self._kinships[pair] = (
                kinship(first, second) if len(first) > 1 < len(second) else Kinship()
            )
        return self._kinships[pair]

    def _look(self, number: int, pulses: Pulses | None = None) -> tuple[Pulses, Piece]:
        if pulses is not None or number not in self._seen:
            pulses = self._pulses_of(number) if pulses is None else pulses
            self._seen[number] = pulses, Piece(pulses.toa_us, coordinates(pulses, self.steps))
        return self._seen[number]

    def _pulses_of(self, number: int) -> Pulses:
        own = self.step.members(number)
        return self.step.pulses[own] if len(own) > HISTORY_PULSES else self.table.recall(number)

    def _join(self, one: int, other: int) -> int:
        """Give both gates one id, and make them one gate if their pulses alternate."""
        emitters = self.gates["emitter"]
        # An id that is out already (0 or more) is kept, the oldest first.
        target, source = sorted(
            emitters[[one, other]].tolist(), key=lambda id_: (id_ < 0, abs(id_))
        )
        emitters[emitters == source] = target
        if source >= 0:
            self.merges.append(Merge(source, target))
        if not self._kinship(one, other).interlocked or self.gates["period"][[one, other]].all():
            return one

        pulses = in_time_order(Pulses.join([self._look(one)[0], self._look(other)[0]]))
        gate = self.gates[one]
        pulses_before = gate["pulses"] + self.gates["pulses"][other]
        self.table.forget(one)
        self.table.remember(pulses, np.full(len(pulses), one))
        gate["pulses"], gate["period"] = pulses_before, 0
        fit(gate, self._look(one, pulses)[1][-_FIT_PULSES:])
        gate["background"] = np.minimum(gate["background"], self.gates["background"][other])
        self.fused_into[self.fused_into == other] = one
        self._kinships = {pair: known for pair, known in self._kinships.items() if one not in pair}
        return one
