"""Making gates for pulses that have none: the plainest emitters first, then those they hid."""

from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.assign import NO_GATE, assign
from pdwkit.deinterleave.auto.background import is_shadow, noise_rate, set_backgrounds
from pdwkit.deinterleave.auto.cycle_search import CycleSearch, clock_tick
from pdwkit.deinterleave.auto.cycles import Cycle
from pdwkit.deinterleave.auto.discover import (
    FEW_SHARE,
    LARGE_PULSES,
    Find,
    discover,
    pulses_in,
    unclaimed,
)
from pdwkit.deinterleave.auto.fitting import fit
from pdwkit.deinterleave.auto.gates import (
    GATE,
    Gates,
    set_cycle,
)
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import AMPLE_ORDER, order_evidence
from pdwkit.deinterleave.auto.step import renumbered
from pdwkit.grouping import members_of
from pdwkit.pulses import Pulses

_ROUNDS = 6
_FIT_PULSES = 2048
# A gate that takes this nearly as many pulses as it was made from needs no second fit.
_SAME_SIZE = 0.002
# One that takes this many times as many may still be too tight after it.
_MUCH_GROWTH, _MOST_REFITS = 1.2, 2
# A gate that lets in this share of noise takes pulses by their time, if that explains most.
_NOISY_SHARE, _MOSTLY_NOISE = 0.02, 0.3


@dataclass
class Rounds:
    """Rounds of discovery over the loose ones of `pulses`, and then a sorting of them all.

    `gates` stay as they stood before the first pulse.
    """

    pulses: Pulses
    gates: Gates
    steps: FloatArray
    min_pulses: int
    search: CycleSearch
    # From what time on pulses can wait for the next review.
    patient_from_us: float

    def run(self, loose: BoolArray) -> tuple[Gates, IntArray] | None:
        """Return the gates after the last pulse and each pulse's gate, if anything was found."""
        known = len(self.gates)
        pulses = self.pulses[loose]
        pool = Piece.of(pulses, self.steps)
        for round_ in range(_ROUNDS):
            if len(pool) < self.min_pulses:
                break
            finds = discover(pool, self.min_pulses, self.search, large_will_do=round_ < _ROUNDS - 3)
            # What these few hide can be found by the next review.
            final = pulses_in(finds) < FEW_SHARE * len(pool) and self.patient_from_us < np.inf
            if not (sizes := self._add_gates(pool, finds) if finds else []):
                break
            new = self.gates[-len(sizes) :]
            _regain_tails(new, sizes, pulses, pool, self.min_pulses)
            if final:
                break
            left = (assign(new.copy(), pulses) == NO_GATE).nonzero()[0]
            pulses, pool = pulses[left], pool[left].as_pool()
        if len(self.gates) == known:
            return None
        found = self.sort()
        # The noise that one gate gives up may go to its neighbour.
        for _ in range(2):
            if not self._shut_out_noise(known, found[1]):
                break
            found = self.sort()
        return found

    def sort(self) -> tuple[Gates, IntArray]:
        """Sort all pulses, dropping any new gate that gets too few."""
        after = self.gates.copy()
        places = assign(after, self.pulses)
        kept = np.bincount(places + 1, minlength=len(after) + 1)[1:] >= self.min_pulses
        kept |= after["serial"] >= 0
        self.gates = self.gates[kept]
        return after[kept], renumbered(places, kept)

    def _add_gates(self, pool: Piece, finds: list[Find]) -> list[int]:
        """Return how many pulses each new gate was made from."""
        count, sizes = len(self.gates), []
        gates = np.concatenate([self.gates, np.zeros(len(finds), GATE)])
        for find in sorted(finds, key=lambda each: (not each.orderly, -len(each.piece))):
            piece = find.piece
            if len(piece) < LARGE_PULSES and piece.times[0] >= self.patient_from_us:
                continue
            if not find.orderly and is_shadow(piece, gates[:count]):
                continue
            gates["serial"][count] = gates["emitter"][count] = -1
            _start(gates, count, piece.first(_FIT_PULSES), find.cycle, pool.times)
            count += 1
            sizes.append(len(piece))
        self.gates = gates[:count]
        span_us = self.pulses.toa_us[-1] - self.pulses.toa_us[0]
        set_backgrounds(self.gates, pool.points.compress(unclaimed(pool, finds), axis=1), span_us)
        return sizes

    def _shut_out_noise(self, first: int, places: IntArray) -> bool:
        """Give a cycle to new gates that let noise in, or drop those that hold little else.

        Returns whether any gate changed.
        """
        kept, changed = np.ones(len(self.gates), np.bool_), False
        for number, members in enumerate(members_of(places, len(self.gates))[first:], first):
            gate, members = self.gates[number], members[:_FIT_PULSES]
            noise = noise_rate(gate) * np.ptp(self.pulses.toa_us[members]) / len(members)
            if gate["period"] or noise < _NOISY_SHARE:
                continue
            piece = Piece.of(self.pulses[members], self.steps)
            trains = self.search.trains(piece.times, self.min_pulses, most=1)
            if trains and len(trains[0].members) > max(0.97 - 3 * noise, 0.4) * len(members):
                _start(self.gates, number, piece[trains[0].members], trains[0].cycle, piece.times)
                changed = True
            elif noise > _MOSTLY_NOISE and order_evidence(piece, 0.2) < len(piece) / 10:
                kept[number], changed = False, True
        self.gates = self.gates[kept]
        return changed


def _regain_tails(
    gates: Gates, sizes: list[int], pulses: Pulses, pool: Piece, min_pulses: int
) -> None:
    """Discovery trims the tails off a piece; sorting the pool gives them back, some at a time."""
    growing = dict(enumerate(sizes))
    for _ in range(_MOST_REFITS):
        taken, before, growing = members_of(assign(gates.copy(), pulses), len(gates)), growing, {}
        for number, size in before.items():
            members = taken[number]
            if len(members) >= min_pulses and abs(len(members) / size - 1) > _SAME_SIZE:
                _start(gates, number, piece := pool[members[:_FIT_PULSES]])
                # Growth that brings disorder is noise, and would go on.
                if len(members) > _MUCH_GROWTH * size and order_evidence(piece, 0.45) > AMPLE_ORDER:
                    growing[number] = len(members)
        if not growing:
            break


def _start(
    gates: Gates,
    number: int,
    piece: Piece,
    cycle: Cycle | None = None,
    clock: FloatArray | None = None,
) -> None:
    fit(gates, number, piece, rewound=True)
    gate = gates[number]
    gate["fitted_at"] = -1  # set once its pulses are counted
    if cycle is not None and clock is not None:
        set_cycle(gate, cycle)
        gate["tick_us"] = clock_tick(clock)
