"""The batch step: sort by the gates, review what does not fit, keep the gates fit, join kin."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.deinterleave.auto.assign import NO_GATE, assign
from pdwkit.deinterleave.auto.axes import coordinates, rounding_steps
from pdwkit.deinterleave.auto.gates import Gates, fit
from pdwkit.deinterleave.auto.merging import Merging
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.review import Review, members_of, renumbered, set_backgrounds
from pdwkit.deinterleave.auto.rhythm import MIXED_SHARE
from pdwkit.deinterleave.auto.table import HISTORY_PULSES, GateTable
from pdwkit.deinterleave.batches import in_time_order
from pdwkit.deinterleave.outcome import Merge, Outcome, Split
from pdwkit.pulses import FEATURES, NO_EMITTER, Pulses

BATCH_PULSES = 32_768
MIN_PULSES = 6
# Past these, the oldest waiting pulses get -1.
KEPT_WAITING, MAX_WAITING_BATCHES = 5000, 64
_STRAYS_BETWEEN_REVIEWS = 12_000
_BATCHES_BETWEEN_REVIEWS = 16
_PULSES_BETWEEN_FITS = 65_536


@dataclass
class AutoSorter:
    """Sorts a stream with no settings, in bounded memory."""

    min_pulses: int = MIN_PULSES
    table: GateTable = field(default_factory=GateTable)
    waiting: Pulses = field(default_factory=Pulses.of)
    steps: FloatArray = field(default_factory=lambda: np.zeros(len(FEATURES)))
    batch_starts_us: list[float] = field(default_factory=list)
    # Since the last review: batches, and pulses that no gate took. Before it: such pulses a batch.
    unreviewed_batches: int = 0
    unreviewed_pulses: int = 0
    usual_strays: float = 0.0
    next_id: int = 0

    @property
    def ids(self) -> IntArray:
        """The emitters that have a gate."""
        return np.unique(self.table.gates["emitter"])

    def push(self, batch: Pulses, *, last: bool = False) -> Outcome:
        """Sort one batch. With `last`, no pulse is kept waiting."""
        self.table.gates["rest"] -= self.table.gates["rest"] > 0
        before = self.table.gates.copy()
        places = assign(self.table.gates, batch)
        strays = int(np.count_nonzero(places == NO_GATE))
        self.unreviewed_batches += 1
        self.unreviewed_pulses += strays
        self.batch_starts_us = [*self.batch_starts_us, *batch.toa_us[:1].tolist()][
            -MAX_WAITING_BATCHES:
        ]

        step = _Step(batch, places, np.full(len(batch), NO_EMITTER))
        suspects = self._suspects()
        reviewing = last or suspects.any() or self._review_is_due(strays)
        if reviewing:
            step = self._review(step, before, suspects, last)
            self.waiting = Pulses.of()
        merges = self._keep_up(step, last)
        splits = self._name_new_emitters(step)

        labels = np.append(self.table.gates["emitter"], NO_EMITTER)[step.places]
        leaving = (step.places != NO_GATE) & (step.emitters_before == NO_EMITTER)
        strayed = step.pulses[(step.places == NO_GATE) & (step.emitters_before == NO_EMITTER)]
        self.waiting = in_time_order(Pulses.join([self.waiting, strayed]))
        expired = self._expire(last) if reviewing else Pulses.of()
        self.table.forget_longest_silent()
        return Outcome(
            Pulses.join([expired, step.pulses[leaving]]) if len(expired) else step.pulses[leaving],
            np.concatenate([np.full(len(expired), NO_EMITTER), labels[leaving]]),
            splits,
            merges,
        )

    def _suspects(self) -> BoolArray:
        """Gates whose pulses have begun to clash, or always did and are now enough to try again."""
        gates = self.table.gates
        allowed = 3 + gates["taken"] * (1.5 * gates["clash_share"] + MIXED_SHARE / 2)
        grown = gates["pulses"] > 4 * gates["reviewed_at"]
        mixed = grown & (gates["clash_share"] >= MIXED_SHARE)
        free = (gates["period"] == 0) & (gates["rest"] == 0)
        return np.asarray(((gates["clashes"] > allowed) | mixed) & free)

    def _review_is_due(self, strays: int) -> bool:
        return self.unreviewed_pulses > 0 and (
            strays > 1.2 * self.usual_strays + 4 * self.usual_strays**0.5 + 2 * self.min_pulses
            or self.unreviewed_pulses > _STRAYS_BETWEEN_REVIEWS
            or self.unreviewed_batches >= _BATCHES_BETWEEN_REVIEWS
        )

    def _review(self, step: "_Step", before: Gates, suspects: BoolArray, last: bool) -> "_Step":
        table, batch_size = self.table, len(step.pulses)
        numbers = np.flatnonzero(suspects)
        histories = [table.recall(number) for number in numbers]
        pulses = Pulses.join([self.waiting, *histories, step.pulses])
        sizes = [len(self.waiting), *map(len, histories), batch_size]
        owners = np.repeat([NO_GATE, *numbers, NO_GATE], sizes)
        places = np.concatenate([owners[: len(pulses) - batch_size], step.places])
        if len(pulses) > batch_size:
            order = np.argsort(pulses.toa_us, kind="stable")
            pulses, owners, places = pulses[order], owners[order], places[order]
        emitters_before = np.append(before["emitter"], NO_EMITTER)[owners]
        if len(pulses):
            self.steps = np.maximum(self.steps, rounding_steps(pulses.features))

        loose = np.append(suspects, True)[places]
        patient_from_us = np.inf
        if not last and loose.any():
            patient_from_us = max(
                pulses.toa_us[loose][-KEPT_WAITING:][0], self.batch_starts_us[-4:][0]
            )
        for gates in (table.gates, before):
            # Emitters that overlap beyond telling would be reviewed at every batch.
            gates["rest"][numbers] = 3 ** np.minimum(gates["reviews"][numbers] + 1, 5)
            gates["reviews"][numbers] += 1
            gates["reviewed_at"][numbers] = gates["pulses"][numbers]
        review = Review(pulses, before[~suspects], self.steps, self.min_pulses, patient_from_us)
        known = len(review.gates)
        if (found := review.run(loose)) is None:
            places[owners != NO_GATE] = NO_GATE
            for number in numbers:
                table.gates["fitted_at"][number] = 0
        else:
            gates, places = found
            orphans = [
                n for n in numbers if not _hand_down(before[n], gates, places[owners == n], known)
            ]
            if orphans:
                before["fitted_at"][orphans] = 0
                for key in ("emitter", "pulses"):
                    review.gates[key] = gates[key]
                review.gates = np.concatenate([review.gates, before[orphans]])
                gates, places = review.sort()
                places[np.isin(owners, orphans) & (np.append(gates["serial"], 0)[places] >= 0)] = (
                    NO_GATE
                )
            new = np.flatnonzero(gates["emitter"] == NO_EMITTER)
            gates["emitter"][new] = NO_EMITTER - 1 - np.arange(len(new))
            table.replace(gates)

        noise = pulses[(places == NO_GATE) & (owners == NO_GATE)]
        if len(pulses):
            span_us = pulses.toa_us[-1] - pulses.toa_us[0]
            set_backgrounds(table.gates, coordinates(noise, self.steps), span_us)
            self.usual_strays = float(np.count_nonzero(noise.toa_us >= self.batch_starts_us[-1]))
        self.unreviewed_batches = self.unreviewed_pulses = 0
        return _Step(pulses, places, emitters_before)

    def _keep_up(self, step: "_Step", last: bool) -> tuple[Merge, ...]:
        """Remember the step's pulses; refit and look for kin where a gate has grown enough."""
        table, gates = self.table, self.table.gates
        table.remember(step.pulses, step.places)
        just_made = gates["fitted_at"] < 0
        gates["fitted_at"][just_made] = gates["pulses"][just_made]
        grown = gates["pulses"] - gates["fitted_at"]
        stale = grown >= np.minimum(7 * gates["fitted_at"] + 1, _PULSES_BETWEEN_FITS)
        stale |= (gates["period"] > 0) & (grown > HISTORY_PULSES // 4)
        young = gates["matched_at"] < 4 * HISTORY_PULSES
        unmatched = young & (gates["pulses"] > (1.2 if last else 4) * gates["matched_at"])
        if not (stale.any() or unmatched.any()):
            return ()
        members = cache(lambda: members_of(step.places, len(gates)))

        def pulses_of(number: int) -> Pulses:
            own = members()[number]
            return step.pulses[own] if len(own) > HISTORY_PULSES else table.recall(number)

        for number in np.flatnonzero(stale):
            if len(pulses := table.recall(number)) > 2:
                fit(gates[number], Piece(pulses.toa_us, coordinates(pulses, self.steps)))
        fresh = gates["reviewed_at"] == 0
        gates["reviewed_at"][fresh] = gates["pulses"][fresh]

        merging = Merging(table, pulses_of, self.steps, step.pulses.toa_us[:1].min(initial=np.inf))
        merging.match(np.flatnonzero(unmatched))
        gates["matched_at"][unmatched] = gates["pulses"][unmatched]
        kept = merging.fused_into == np.arange(len(gates))
        if not kept.all():
            step.places = renumbered(np.append(merging.fused_into, NO_GATE)[step.places], kept)
            table.keep(kept)
        return tuple(merging.merges)

    def _name_new_emitters(self, step: "_Step") -> tuple[Split, ...]:
        emitters = self.table.gates["emitter"]
        new = emitters < NO_EMITTER
        if not new.any():
            return ()
        first_id = self.next_id
        emitters[new] = first_id + np.unique(-emitters[new], return_inverse=True)[1]
        self.next_id = int(emitters.max()) + 1
        now = np.append(emitters, NO_EMITTER)[step.places]
        moved = np.flatnonzero((step.emitters_before >= 0) & (now >= first_id))
        pairs = np.column_stack([step.emitters_before[moved], now[moved]])
        return tuple(
            Split(source, target, step.pulses.rows[moved[(pairs == (source, target)).all(axis=1)]])
            for source, target in np.unique(pairs, axis=0).tolist()
        )

    def _expire(self, last: bool) -> Pulses:
        count = len(self.waiting)
        if not last:
            too_old = int(np.searchsorted(self.waiting.toa_us, self.batch_starts_us[0]))
            count = max(count - KEPT_WAITING, too_old)
        expired, self.waiting = self.waiting[:count], self.waiting[count:]
        return expired


@dataclass
class _Step:
    """The pulses in hand, their gates, and the emitter of those that are out already."""

    pulses: Pulses
    places: IntArray
    emitters_before: IntArray


def _hand_down(old: np.void, gates: Gates, heirs: IntArray, known: int) -> bool:
    """Give a reviewed gate's id to the new gate that took most of its history, if one did."""
    shares = np.bincount(heirs[heirs >= known], minlength=len(gates))
    shares[gates["emitter"] != NO_EMITTER] = 0
    if shares.sum() <= len(heirs) / 3:
        return False
    for key in ("reviews", "rest"):
        gates[key][shares > len(heirs) / 20] = old[key]
    heir = gates[shares.argmax()]
    heir["emitter"], heir["pulses"] = old["emitter"], max(old["pulses"] - len(heirs), 0)
    return True
