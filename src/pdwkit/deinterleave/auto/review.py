"""A second look at a batch: with the pulses that wait, and without the gates that are suspect.

A suspect gate's history is sorted afresh too, and the new gate that takes most of it keeps the id.
"""

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.assign import NO_GATE
from pdwkit.deinterleave.auto.axes import coordinates
from pdwkit.deinterleave.auto.background import set_backgrounds
from pdwkit.deinterleave.auto.cycle_search import CycleSearch
from pdwkit.deinterleave.auto.gates import Gates
from pdwkit.deinterleave.auto.rhythm import MIXED_SHARE
from pdwkit.deinterleave.auto.rounds import Rounds
from pdwkit.deinterleave.auto.step import Step
from pdwkit.deinterleave.auto.table import GateTable
from pdwkit.grouping import members_of
from pdwkit.pulses import NO_EMITTER, Pulses

# Emitters that overlap beyond telling would be reviewed at every batch, so each review of a gate
# is followed by three times the rest, up to this many batches.
_LONGEST_REST = 243


def suspects_among(gates: Gates) -> BoolArray:
    """Gates whose pulses have begun to clash, or always did and are now enough to try again."""
    allowed = 3 + gates["taken"] * (1.5 * gates["clash_share"] + MIXED_SHARE / 2)
    mixed = (gates["clash_share"] >= MIXED_SHARE) & (gates["pulses"] > 4 * gates["reviewed_at"])
    free = (gates["period"] == 0) & (gates["rest"] == 0)
    return np.asarray(((gates["clashes"] > allowed) | mixed) & free)


class Review:
    """`table` stands as after the batch, and `before` has its gates as before it."""

    def __init__(
        self,
        table: GateTable,
        before: Gates,
        suspects: BoolArray,
        waiting: list[Pulses],
        step: Step,
    ) -> None:
        self._table, self._before, self._suspects = table, before, suspects
        numbers = np.flatnonzero(suspects).tolist()
        earlier = [*waiting, *map(table.recall, numbers)]
        owners = np.array([NO_GATE] * len(waiting) + numbers, np.int64)
        owners = owners.repeat(list(map(len, earlier)))
        pulses = Pulses.join([*earlier, step.pulses])
        order: IntArray | slice = slice(None)
        if (pulses.toa_us[1:] < pulses.toa_us[:-1]).any():
            order = np.argsort(pulses.toa_us, kind="stable")
        self.pulses = pulses[order]
        # The suspect gate in whose history a pulse is, and the gate that has it now.
        self._owners = np.append(owners, np.full(len(step.pulses), NO_GATE))[order]
        self._places = np.append(owners, step.places)[order]
        self.loose = np.append(suspects, True)[self._places]
        for gates in (table.gates, before):
            rest = np.clip(3 * gates["last_rest"][numbers], 3, _LONGEST_REST)
            gates["rest"][numbers] = gates["last_rest"][numbers] = rest
            gates["reviewed_at"][numbers] = gates["pulses"][numbers]
            gates["fitted_at"][numbers] = 0

    def run(
        self, steps: FloatArray, min_pulses: int, search: CycleSearch, patient_from_us: float
    ) -> Step:
        """Update the table. Each new emitter has an id of its own below -1."""
        gates = self._before[~self._suspects]
        rounds = Rounds(self.pulses, gates, steps, min_pulses, search, patient_from_us)
        places, recalled = self._places, self._owners != NO_GATE
        kept = np.flatnonzero(self._suspects).tolist()
        if (found := rounds.run(self.loose)) is not None:
            histories = members_of(self._owners, len(self._before))
            heirs = {number: found[1][histories[number]] for number in kept}
            both = found[0], rounds.gates
            kept = [n for n in kept if not _hand_down(self._before[n], heirs[n], both, len(gates))]
            if kept:
                rounds.gates = np.concatenate([rounds.gates, self._before[kept]])
                found = rounds.sort()
            after, places = found
            new = np.flatnonzero(after["emitter"] == NO_EMITTER)
            after["emitter"][new] = NO_EMITTER - 1 - np.arange(len(new))
            self._table.replace(after)
        # A gate that stays has its history already.
        places[np.isin(self._owners, kept)] = NO_GATE

        noise = coordinates(self.pulses[(places == NO_GATE) & ~recalled], steps)
        set_backgrounds(self._table.gates, noise, float(np.ptp(self.pulses.toa_us)))
        emitters = np.append(self._before["emitter"], NO_EMITTER)
        return Step(self.pulses, places, emitters[self._owners])


def _hand_down(old: np.void, heirs: IntArray, tables: tuple[Gates, Gates], first_new: int) -> bool:
    """Give a gate's id to the new gate that took most of its history, if new ones took enough."""
    shares = np.bincount(heirs[heirs >= first_new], minlength=len(tables[0]))
    shares[tables[0]["emitter"] != NO_EMITTER] = 0
    if shares.sum() <= len(heirs) / 3:
        return False
    for gates in tables:
        for key in ("rest", "last_rest"):
            gates[key][shares > len(heirs) / 20] = old[key]
        heir = gates[shares.argmax()]
        heir["emitter"], heir["pulses"] = old["emitter"], max(old["pulses"] - len(heirs), 0)
    return True
