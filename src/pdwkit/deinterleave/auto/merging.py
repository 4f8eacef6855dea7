"""Joining gates that turn out to be one emitter's."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.batching import in_time_order
from pdwkit.deinterleave.auto.assign import NO_GATE
from pdwkit.deinterleave.auto.candidates import Candidates
from pdwkit.deinterleave.auto.fitting import fit
from pdwkit.deinterleave.auto.gates import Gates
from pdwkit.deinterleave.auto.kinship import Kinship, kinship
from pdwkit.deinterleave.auto.pieces import BURST_PULSES, Piece
from pdwkit.deinterleave.auto.step import Step, renumbered
from pdwkit.deinterleave.auto.table import HISTORY_PULSES, GateTable
from pdwkit.deinterleave.outcome import Merge
from pdwkit.grouping import members_of
from pdwkit.pulses import Pulses

# With this many pulses, more would not change what a gate's kin are.
_GROWN_PULSES = HISTORY_PULSES
_FIT_PULSES = 4096
# In nats: timing, bearing, amplitude and a feature all agree.
_BEYOND_DOUBT = 12.0
# So many gates of each of two emitters are asked whether they clash.
_FAMILY_ASKED = 4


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
    _drop_needless_cycles(gates)
    if not search.unfused.all():
        table.keep(search.unfused)
        places = renumbered(np.append(search.fused_into, NO_GATE), search.unfused)
        step = replace(step, places=places[step.places])
    return step, tuple(search.merges)


def _drop_needless_cycles(gates: Gates) -> None:
    """What took itself for a burst may prove a bit of a lasting emitter that needs no cycle."""
    emitters, pulses, timed = gates["emitter"].copy(), gates["pulses"].copy(), gates["period"] > 0
    for number in timed.nonzero()[0]:
        plain = pulses[~timed & (emitters == emitters[number])]
        if plain.max(initial=0) > max(pulses[number], BURST_PULSES):
            gates["period"][number] = 0


class _Search:
    """One batch's search for kin. `fused_into` then has the gate that each gate has become."""

    def __init__(self, table: GateTable, step: Step, steps: FloatArray) -> None:
        self.table, self.gates, self.step, self.steps = table, table.gates, step, steps
        self.fused_into = np.arange(len(self.gates))
        self.merges: list[Merge] = []
        self.unfused = np.ones(len(self.gates), np.bool_)
        self._members = members_of(step.places, len(self.gates))
        self._candidates = Candidates(table, np.array([len(own) for own in self._members]))
        self._seen: dict[int, tuple[Pulses, Piece]] = {}
        self._kinships: defaultdict[int, dict[int, Kinship]] = defaultdict(dict)
        # For each gate, all those of its emitter: they share one list.
        by_emitter = defaultdict[int, list[int]](list)
        self._families = [by_emitter[each] for each in self.gates["emitter"].tolist()]
        for number, family in enumerate(self._families):
            family.append(number)
        self._near: dict[int, list[int]] = {}

    def match(self, numbers: IntArray) -> None:
        """Join each of these gates, the busiest first, to all the kin that it has."""
        for number in numbers[np.argsort(-self.gates["pulses"][numbers], kind="stable")].tolist():
            while kin := self._kin(number := int(self.fused_into[number])):
                for other in kin:
                    self._join_if_kin(int(self.fused_into[number]), int(self.fused_into[other]))

    def _join_if_kin(self, one: int, other: int) -> None:
        """A gate that has a surer kin joins that instead, and may then prove a stranger."""
        if not self._are_kin(one, other):
            return
        while (evidence := self._kinship(one, other).evidence) < _BEYOND_DOUBT:
            third = next(iter(self._kin(other)), one)
            if self._kinship(other, third).evidence <= evidence:
                break
            one, other = other, third
        self._join(one, other)

    def _kin(self, number: int) -> list[int]:
        """Return a gate's kin, the surest first."""
        if number not in self._near:
            self._near[number] = self._candidates.of(number)
        near: dict[int, None] = dict.fromkeys(self.fused_into[self._near[number]].tolist())
        kin = [other for other in near if self._are_kin(number, other)]
        return sorted(kin, key=lambda other: -self._kinship(number, other).evidence)

    def _are_kin(self, one: int, other: int) -> bool:
        if self._families[one] is self._families[other] or not self._kinship(one, other):
            return False
        pairs = product(self._busiest_of_family(one), self._busiest_of_family(other))
        return not any(self._kinship(*pair).clash for pair in pairs)

    def _busiest_of_family(self, number: int) -> list[int]:
        family = (each for each in self._families[number] if self.unfused[each])
        return sorted(family, key=self.gates["pulses"].item, reverse=True)[:_FAMILY_ASKED]

    def _kinship(self, one: int, other: int) -> Kinship:
        if other not in self._kinships[one]:
            first, second = (self._look(number)[1] for number in sorted((one, other)))
            found = kinship(first, second) if len(first) > 1 < len(second) else Kinship()
            self._kinships[one][other] = self._kinships[other][one] = found
        return self._kinships[one][other]

    def _look(self, number: int, pulses: Pulses | None = None) -> tuple[Pulses, Piece]:
        if pulses is not None or number not in self._seen:
            pulses = self._pulses_of(number) if pulses is None else pulses
            self._seen[number] = pulses, Piece.of(pulses, self.steps)
        return self._seen[number]

    def _pulses_of(self, number: int) -> Pulses:
        own = self._members[number]
        return self.step.pulses[own] if len(own) > HISTORY_PULSES else self.table.recall(number)

    def _join(self, one: int, other: int) -> None:
        """Give both gates one id, and make them one gate if their pulses alternate."""
        emitters = self.gates["emitter"]
        # An id that is out already (0 or more) is kept, the oldest first.
        target, source = sorted(
            emitters[[one, other]].tolist(), key=lambda id_: (id_ < 0, abs(id_))
        )
        family = sorted(self._families[one] + self._families[other])
        for number in family:
            emitters[number], self._families[number] = target, family
        if source >= 0:
            self.merges.append(Merge(source, target))
        if not self._kinship(one, other).interlocked or self.gates["period"][[one, other]].all():
            return

        pulses = in_time_order(Pulses.join([self._look(one)[0], self._look(other)[0]]))
        gate = self.gates[one]
        pulses_before = gate["pulses"] + self.gates["pulses"][other]
        self.table.forget(one)
        self.table.remember(pulses, np.full(len(pulses), one))
        gate["pulses"], gate["period"], gate["retired"] = pulses_before, 0, False
        fit(self.gates, one, self._look(one, pulses)[1].last(_FIT_PULSES))
        self._candidates.fused(one, other)
        gate["background"] = np.minimum(gate["background"], self.gates["background"][other])
        self.fused_into[self.fused_into == other] = one
        self.unfused[other] = False
        self._near.pop(one, None)
        for known in self._kinships.pop(one, {}):
            self._kinships[known].pop(one, None)
