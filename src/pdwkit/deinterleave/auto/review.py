"""Making gates for the pulses that have none, and anew for gates that hold more than one train."""

from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.assign import NO_GATE, assign
from pdwkit.deinterleave.auto.axes import SIGNATURE, coordinates, turn
from pdwkit.deinterleave.auto.cycle_search import clock_tick, find_trains
from pdwkit.deinterleave.auto.cycles import Cycle
from pdwkit.deinterleave.auto.discover import Find, discover
from pdwkit.deinterleave.auto.gates import GATE, WAIT, Gates, bounds, fit, rewind, set_cycle
from pdwkit.deinterleave.auto.kinship import BURST_PULSES
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, Pulses

_ROUNDS = 6
# A gate made from fewer pulses misses channels and tails, which then get gates of their own.
_WORTH_WAITING_FOR = 48
_FIT_PULSES = 2048
# Pulses at random times are the strays of the gates around them if those are this much busier.
_SHADOW = 2.0
# A gate that lets in this share of noise takes pulses by their time, if that explains most.
_NOISY_SHARE = 0.02


@dataclass
class Review:
    """Rounds of discovery over the loose ones of `pulses`, and then a sorting of them all.

    `gates` stay as they stood before the first pulse.
    """

    pulses: Pulses
    gates: Gates
    steps: FloatArray
    min_pulses: int
    # Pulses from this time on can wait for the next review.
    patient_from_us: float

    def run(self, loose: BoolArray) -> tuple[Gates, IntArray] | None:
        """Return the gates after the last pulse and each pulse's gate, if anything was found."""
        known = len(self.gates)
        pulses = self.pulses[loose]
        for round_ in range(_ROUNDS):
            if len(pulses) < self.min_pulses:
                break
            pool = Piece(pulses.toa_us, coordinates(pulses, self.steps))
            first = len(self.gates)
            finds = discover(pool, self.min_pulses, thorough=round_ == _ROUNDS - 2)
            # Small finds may be bits of one emitter, which shows whole once the large have gone.
            large = [find for find in finds if len(find.members) >= _WORTH_WAITING_FOR]
            if large and round_ < _ROUNDS - 3:
                self._add_gates(pool, large)
            if len(self.gates) == first:
                self._add_gates(pool, finds)
            if not len(new := self.gates[first:]):
                break
            # Discovery trims the tails off a piece; a first sorting gives them back.
            for gate, members in zip(
                new, members_of(assign(new.copy(), pulses), len(new)), strict=True
            ):
                if len(members) >= self.min_pulses:
                    _start(gate, pool[members[:_FIT_PULSES]])
            pulses = pulses[assign(new.copy(), pulses) == NO_GATE]
        if len(self.gates) == known:
            return None
        found = self.sort()
        return self.sort() if self._time_noisy_gates(known, found[1]) else found

    def sort(self) -> tuple[Gates, IntArray]:
        """Sort all pulses, dropping any new gate that gets too few."""
        after = self.gates.copy()
        places = assign(after, self.pulses)
        kept = np.bincount(places + 1, minlength=len(after) + 1)[1:] >= self.min_pulses
        kept |= after["serial"] >= 0
        self.gates = self.gates[kept]
        return after[kept], renumbered(places, kept)

    def _piece(self, members: IntArray) -> Piece:
        pulses = self.pulses[members]
        return Piece(pulses.toa_us, coordinates(pulses, self.steps))

    def _add_gates(self, pool: Piece, finds: list[Find]) -> None:
        known = len(self.gates)
        gates = np.concatenate([self.gates, np.zeros(len(finds), GATE)])
        count = known
        noise = np.ones(len(pool), np.bool_)
        for find in sorted(finds, key=lambda each: (not each.orderly, -len(each.members))):
            piece = pool[find.members]
            if len(piece) < _WORTH_WAITING_FOR and piece.times[0] >= self.patient_from_us:
                continue
            if not find.orderly and _is_shadow(piece, gates[:count], known):
                continue
            gate = gates[count]
            gate["serial"], gate["emitter"] = -1, -1
            _start(gate, piece, find.cycle, pool.times)
            noise[find.members] = False
            count += 1
        self.gates = gates[:count]
        span_us = self.pulses.toa_us[-1] - self.pulses.toa_us[0]
        set_backgrounds(self.gates, pool.points[:, noise], span_us)

    def _time_noisy_gates(self, first: int, places: IntArray) -> bool:
        """Give new gates their cycle, if they have one and need it. Say if any got one.

        A gate needs it if it lets noise in, or if it was a burst with no bearing to know it by.
        """
        timed = False
        for number, members in enumerate(members_of(places, len(self.gates))[first:], first):
            gate, members = self.gates[number], members[:_FIT_PULSES]
            first_us, last_us = self.pulses.toa_us[members[[0, -1]]]
            noise = _noise_rate(gate) * (last_us - first_us) / len(members)
            burst = len(members) <= BURST_PULSES and not gate["scale"][AOA]
            burst &= 4 * (last_us - first_us) < self.pulses.toa_us[-1] - last_us
            if not gate["period"] and (burst or noise > _NOISY_SHARE):
                piece = self._piece(members)
                trains = find_trains(piece.times, self.min_pulses, most=1)
                if trains and len(trains[0].members) > max(
                    0.97 - 3 * noise - 0.15 * burst, 0.4
                ) * len(members):
                    _start(gate, piece[trains[0].members], trains[0].cycle, piece.times)
                    timed = True
        return timed


def renumbered(places: IntArray, kept: BoolArray) -> IntArray:
    """Return each pulse's place among the gates that are kept, or -1."""
    return np.append(np.where(kept, kept.cumsum() - 1, NO_GATE), NO_GATE)[places]


def members_of(places: IntArray, count: int) -> list[IntArray]:
    """Return the indices of each gate's pulses."""
    order = np.argsort(places.astype(np.int16), kind="stable")
    return np.split(order, np.bincount(places + 1, minlength=count + 1).cumsum()[:-1])[1:]


def _start(
    gate: np.void, piece: Piece, cycle: Cycle | None = None, clock: FloatArray | None = None
) -> None:
    fit(gate, piece)
    rewind(gate, piece)
    gate["fitted_at"] = -1  # set once its pulses are counted
    if cycle is not None and clock is not None:
        set_cycle(gate, cycle)
        gate["tick_us"] = clock_tick(clock)


def set_backgrounds(gates: Gates, noise: FloatArray, span_us: float) -> None:
    """Tell each gate the rate of noise, and its density on each axis around the gate."""
    low, high = bounds(gates)
    gates["background"][:, WAIT] = np.log((noise.shape[1] + 1) / max(span_us, 1e-9))
    for axis in SIGNATURE:
        values = noise[axis][~np.isnan(noise[axis])]
        count = len(values)
        centres = np.zeros(len(gates))
        if axis == AOA:
            values = np.add.outer([-FULL_CIRCLE_DEG, 0, FULL_CIRCLE_DEG], turn(values)).ravel()
            centres = turn(gates["bearing"])
        values.sort()
        inside = np.searchsorted(values, centres + high[:, axis])
        inside -= np.searchsorted(values, centres + low[:, axis])
        widths = np.where(gates["scale"][:, axis] > 0, high[:, axis] - low[:, axis], 1)
        gates["background"][:, axis] = np.log((inside + 0.1) / (count + 1) / widths)


def _noise_rate(gate: np.void) -> float:
    axes = [axis for axis in SIGNATURE if gate["scale"][axis]]
    return float(
        np.exp(gate["background"][WAIT] + (gate["background"] - gate["usual"])[axes].sum())
    )


def _is_shadow(piece: Piece, gates: Gates, known: int) -> bool:
    centre = np.tile(piece.spans[:, 1], (len(gates), 1))
    centre[:, AOA] = turn(centre[:, AOA] - gates["bearing"])
    low, high = bounds(gates)
    margin = (high - low) / 4
    outside = ((centre < low - margin) | (centre > high + margin))[:, SIGNATURE].any(axis=1)
    on_air = gates["last_us"] >= piece.times[0]
    on_air[known:] = True
    on_air |= gates["serial"] < 0
    busy = gates["rate"][~outside & on_air].sum()
    return bool(busy * np.ptp(piece.times) > _SHADOW * len(piece))
