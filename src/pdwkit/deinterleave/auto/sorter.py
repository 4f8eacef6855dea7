"""The batch step: sort by the gates, review what does not fit, keep the gates fit, join kin."""

from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.deinterleave.auto.assign import NO_GATE, assign
from pdwkit.deinterleave.auto.axes import rounding_steps
from pdwkit.deinterleave.auto.copies import repeats
from pdwkit.deinterleave.auto.cycle_search import CycleSearch
from pdwkit.deinterleave.auto.fitting import fit
from pdwkit.deinterleave.auto.merging import join_kin
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.review import Review, suspects_among
from pdwkit.deinterleave.auto.step import Step
from pdwkit.deinterleave.auto.table import HISTORY_PULSES, GateTable
from pdwkit.deinterleave.outcome import Merge, Outcome, Split
from pdwkit.pulses import FEATURES, NO_EMITTER, Pulses

BATCH_PULSES = 32_768
MIN_PULSES = 6
# After a review, this many pulses go on waiting, for this many batches at most. The rest get -1.
KEPT_WAITING, MAX_WAITING_BATCHES = 5000, 64
# In a crowd fewer do, as most are the strays of gates, which every review would find again.
_KEPT_IN_A_CROWD = 2000
_STRAYS_BETWEEN_REVIEWS, _BATCHES_BETWEEN_REVIEWS = 12_000, 16
# With more gates on the air, one batch has too few pulses of each, so reviews wait for several.
_GATES_A_BATCH = 40
# A small find is left to grow for this many batches.
_PATIENT_BATCHES = 4
_BATCHES_TO_SILENCE = 16
# A gate is fitted again when it has this many times the pulses, or this many more.
_GROWTH_BETWEEN_FITS, _PULSES_BETWEEN_FITS = 8, 65_536


@dataclass
class AutoSorter:
    """Sorts a stream with no settings, in bounded memory."""

    min_pulses: int = MIN_PULSES
    table: GateTable = field(default_factory=GateTable)
    search: CycleSearch = field(default_factory=CycleSearch)
    waiting: list[Pulses] = field(default_factory=list)
    steps: FloatArray = field(default_factory=lambda: np.zeros(len(FEATURES)))
    batch_starts_us: list[float] = field(default_factory=list)
    # Since the last review: batches, and pulses that no gate took. At it: such pulses a batch.
    unreviewed_batches: int = 0
    unreviewed_strays: int = 0
    usual_strays: int = 0
    next_id: int = 0

    @property
    def ids(self) -> IntArray:
        """The emitters that have a gate."""
        return np.unique(self.table.gates["emitter"])

    def push(self, batch: Pulses, *, last: bool = False) -> Outcome:
        """Sort one batch. With `last`, no pulse is kept waiting."""
        self.batch_starts_us += batch.toa_us[:1].tolist()
        del self.batch_starts_us[:-MAX_WAITING_BATCHES]
        copies = batch[copied := repeats(batch)]
        if len(copies):
            batch = batch[np.delete(np.arange(len(batch)), copied)]
        step = self._sorted(batch, last)
        self.table.remember(step.pulses, step.places)
        self._refit()
        merges: tuple[Merge, ...] = ()
        if not self.unreviewed_batches:
            step, merges = join_kin(self.table, step, self.steps, last=last)
        splits = self._name_new_emitters(step)

        labels = np.append(self.table.gates["emitter"], NO_EMITTER).take(step.places)
        if starts_us := self.batch_starts_us[-_BATCHES_TO_SILENCE:]:
            self.table.retire(starts_us[0], starts_us[-1])
        fresh, strays = step.emitters_before == NO_EMITTER, step.places == NO_GATE
        leaving = fresh & ~strays
        waiting = (fresh & strays).nonzero()[0]
        if not self.unreviewed_batches:
            expired, waiting = np.split(waiting, [self._expired(step.pulses.toa_us[waiting], last)])
            leaving[expired] = True
        self.waiting.append(step.pulses[waiting])
        if len(copies):
            labels = np.append(np.full(len(copies), NO_EMITTER), labels[leaving])
            return Outcome(Pulses.join([copies, step.pulses[leaving]]), labels, splits, merges)
        return Outcome(step.pulses, labels, splits, merges, leaving)

    def _sorted(self, batch: Pulses, last: bool) -> Step:
        gates = self.table.gates
        gates["rest"] -= gates["rest"] > 0
        heard = gates["last_us"] >= min(self.batch_starts_us[-2:], default=0.0)
        periods = gates["period"][heard]
        self.search.earn(len(batch), len(periods), int(np.count_nonzero(periods)))
        self.unreviewed_batches += 1
        pause = min(len(periods) // _GATES_A_BATCH, _BATCHES_BETWEEN_REVIEWS)
        early = not last and self.unreviewed_batches < pause
        before = gates if early else gates.copy()
        step = Step(batch, assign(gates, batch), np.full(len(batch), NO_EMITTER))
        strays = int(np.count_nonzero(step.places == NO_GATE))
        self.unreviewed_strays += strays
        if early:
            return step
        suspects = suspects_among(gates)
        if not (last or suspects.any() or self._review_is_due(strays)):
            return step

        self.unreviewed_batches = self.unreviewed_strays = 0
        review = Review(self.table, before, suspects, self.waiting, step)
        self.waiting = []
        if not len(loose_us := review.pulses.toa_us[review.loose]):
            return step
        self.steps = np.maximum(self.steps, rounding_steps(review.pulses.features))
        kept_from_us = max(loose_us[-self._kept :][0], self.batch_starts_us[-_PATIENT_BATCHES:][0])
        step = review.run(
            self.steps, self.min_pulses, self.search, np.inf if last else kept_from_us
        )
        strayed_us = step.pulses.toa_us[step.places == NO_GATE]
        self.usual_strays = int(np.count_nonzero(strayed_us >= self.batch_starts_us[-1]))
        return step

    @property
    def _kept(self) -> int:
        return _KEPT_IN_A_CROWD if self.search.crowded else KEPT_WAITING

    def _review_is_due(self, strays: int) -> bool:
        return (
            strays > 1.4 * self.usual_strays + 4 * self.usual_strays**0.5 + 2 * self.min_pulses
            or self.unreviewed_strays > _STRAYS_BETWEEN_REVIEWS
            or self.unreviewed_batches >= _BATCHES_BETWEEN_REVIEWS
        )

    def _refit(self) -> None:
        gates = self.table.gates
        just_made = gates["fitted_at"] < 0
        for key in ("fitted_at", "reviewed_at"):
            gates[key][just_made] = gates["pulses"][just_made]
        grown = gates["pulses"] - gates["fitted_at"]
        stale = grown > np.minimum(_GROWTH_BETWEEN_FITS * gates["fitted_at"], _PULSES_BETWEEN_FITS)
        # A gate with a cycle follows its bearing only through these fits.
        stale |= (gates["period"] > 0) & (grown > HISTORY_PULSES // 4)
        for number in np.flatnonzero(stale).tolist():
            if len(pulses := self.table.recall(number)) > 2:
                fit(gates, number, Piece.of(pulses, self.steps))

    def _name_new_emitters(self, step: Step) -> tuple[Split, ...]:
        """Number the new emitters, and say which rows they take from older ones."""
        emitters = self.table.gates["emitter"]
        if not (new := emitters < NO_EMITTER).any():
            return ()
        first_id = self.next_id
        emitters[new] = first_id + np.unique(-emitters[new], return_inverse=True)[1]
        self.next_id = int(emitters.max()) + 1
        now = np.append(emitters, NO_EMITTER)[step.places]
        moved = np.flatnonzero((step.emitters_before >= 0) & (now >= first_id))
        sources, targets, rows = step.emitters_before[moved], now[moved], step.pulses.rows[moved]
        return tuple(
            Split(source, target, rows[(sources == source) & (targets == target)])
            for source, target in sorted(set(zip(sources.tolist(), targets.tolist(), strict=True)))
        )

    def _expired(self, times: FloatArray, last: bool) -> int:
        """Say how many of the pulses that still have no gate are to wait no longer."""
        if last:
            return len(times)
        return max(len(times) - self._kept, int(times.searchsorted(self.batch_starts_us[0])))
