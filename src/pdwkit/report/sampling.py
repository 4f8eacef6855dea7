"""One pass over a capture of any size, keeping the few pulses that the page draws."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.emitters import Description, Emitter, Mode
from pdwkit.grouping import grouped
from pdwkit.pulses import Pulses

# These two keep the page under 10 MB, and a redraw of every plot within a frame or two.
OVERVIEW_PULSES = 120_000
EXCERPT_PULSES = 40_000
# A missed emitter has to show among the unassigned pulses, so they get this part of the overview.
_UNASSIGNED_SHARE = 0.25
_LEAST_QUOTA = 16
# An excerpt holds five turns of the longest pattern if there is room, and a few intervals if not.
_EXCERPT_LENGTH = (24, 1000)
_SCAN_TURNS = 3
# About one for each pixel of a wide screen.
TIME_BINS = 2048


@dataclass
class Excerpt:
    """Every `stride`th pulse of an emitter between two times, until there are `room` of them."""

    slot: int
    from_us: float
    to_us: float
    room: int
    stride: int = 1
    parts: list[Pulses] = field(default_factory=lambda: [Pulses.of()])
    seen: int = 0

    def add(self, batch: Pulses, own: IntArray) -> None:
        """Take what is wanted of the emitter's pulses in a batch."""
        toa_us = batch.toa_us[own]
        own = own[toa_us.searchsorted(self.from_us) : toa_us.searchsorted(self.to_us, "right")]
        taken = own[-self.seen % self.stride :: self.stride][: self.room]
        self.parts.append(batch[taken])
        self.seen += len(own)
        self.room -= len(taken)


@dataclass(frozen=True)
class Sample:
    """What the page draws. A slot is a place in the list of emitters; the last is for no emitter.

    Attributes:
        pulses: The overview, by slot and then by time.
        slots: The slot of each of these.
        intervals_us: For each, the time since the slot's previous pulse in the whole capture.
        on_air: For each time bin of `span_us` and each slot, whether a pulse arrived.
        runs: For each emitter and each of its modes, consecutive pulses.
        scans: For emitters too large to be drawn whole, a few turns of the beam.
    """

    pulses: Pulses
    slots: IntArray
    intervals_us: FloatArray
    span_us: tuple[float, float]
    on_air: BoolArray
    runs: list[list[Pulses]]
    scans: dict[int, Pulses]


class _Thinner:
    """Keeps an even share of each group's pulses: all of a small group, a quota of a large one."""

    def __init__(self, sizes: IntArray, quotas: FloatArray) -> None:
        self.shares = np.minimum(quotas / np.maximum(sizes, 1), 1)
        self._seen = np.zeros_like(sizes)
        self._rng = np.random.default_rng(0)

    def thin(self, groups: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return the pulses' order by group, where each group starts in it, and places to keep."""
        order, ends = grouped(groups.astype(np.int64, copy=False), len(self._seen))
        counts = np.diff(starts := np.append(0, ends))
        before = np.ceil(self._seen * self.shares)
        self._seen += counts
        wanted = (np.ceil(self._seen * self.shares) - before).astype(np.int64)
        group = np.repeat(np.arange(len(wanted)), wanted)
        stratum = np.arange(len(group)) - (np.cumsum(wanted) - wanted)[group]
        # A random pulse of each stratum: a fixed stride would fall in step with a hop cycle.
        low, high = ((stratum + end) * counts[group] // wanted[group] for end in (0, 1))
        return order, starts, starts[group] + self._rng.integers(low, high)


def sample(
    emitters: Sequence[Emitter],
    unassigned: int,
    batches: Iterable[Pulses],
    labels: IntArray,
    truth: IntArray | None = None,
) -> Sample:
    """Thin the capture. With `truth` codes, no true emitter is thinned away either."""
    ids = [emitter.id for emitter in emitters]
    slot_of = np.full(max(ids, default=0) + 2, len(ids))  # label -1 takes the last entry
    slot_of[ids] = np.arange(len(ids))
    budget = OVERVIEW_PULSES if truth is None else OVERVIEW_PULSES * 3 // 4
    sizes = np.array([emitter.pulses for emitter in emitters], np.int64)
    spare = max(budget * _UNASSIGNED_SHARE, budget - int(sizes.sum()))
    quotas = np.append(np.full(len(ids), _quota(sizes, budget - min(unassigned, spare))), spare)
    thinner = _Thinner(np.append(sizes, unassigned), quotas)
    if truth is not None:
        true_sizes = np.bincount(truth)
        true_thinner = _Thinner(true_sizes, np.array(_quota(true_sizes, OVERVIEW_PULSES - budget)))

    runs, scans = _plan_excerpts(emitters, thinner.shares)
    wanting = [*(run for modes in runs for run in modes), *scans.values()]
    first_us = min((emitter.first_toa_us for emitter in emitters), default=0.0)
    span_us = first_us, max((emitter.last_toa_us for emitter in emitters), default=0.0)
    edges_us = np.linspace(*span_us, TIME_BINS + 1)[1:-1]
    on_air = np.zeros((TIME_BINS, len(ids) + 1), np.bool_)
    last_us = np.full(len(ids) + 1, np.nan)
    parts = [(Pulses.of(), np.empty(0, np.int64), np.empty(0))]
    for batch in filter(len, batches):
        slots = slot_of.take(labels.take(batch.rows))
        order, starts, places = thinner.thin(slots)
        if truth is not None:
            true_order, _, true_places = true_thinner.thin(truth[batch.rows])
            keep = np.zeros(len(batch), np.bool_)
            keep[order[places]] = keep[true_order[true_places]] = True
            places = np.flatnonzero(keep[order])
        kept, slot = batch[order[places]], slots[order[places]]
        before_us = np.where(places > starts[slot], batch.toa_us[order[places - 1]], last_us[slot])
        parts.append((kept, slot, kept.toa_us - before_us))
        heard = np.diff(starts) > 0
        last_us[heard] = batch.toa_us[order[starts[1:][heard] - 1]]
        _mark(on_air, edges_us, batch.toa_us, slots)
        wanting = [e for e in wanting if e.room and e.to_us >= batch.toa_us[0]]
        for excerpt in wanting:
            if heard[excerpt.slot] and excerpt.from_us <= batch.toa_us[-1]:
                excerpt.add(batch, order[starts[excerpt.slot] : starts[excerpt.slot + 1]])

    pulses, slot_parts, intervals_us = zip(*parts, strict=True)
    slots = np.concatenate(slot_parts)
    order = np.argsort(slots, kind="stable")
    return Sample(
        pulses=Pulses.join(pulses)[order],
        slots=slots[order],
        intervals_us=np.concatenate(intervals_us)[order],
        span_us=span_us,
        on_air=on_air,
        runs=[[Pulses.join(run.parts) for run in modes] for modes in runs],
        scans={slot: Pulses.join(scan.parts) for slot, scan in scans.items()},
    )


def modes_of(emitter: Emitter) -> Sequence[Description]:
    """Return an emitter's modes, the busiest first; one that has no others is its own."""
    return sorted(emitter.modes, key=lambda m: -m.pulses) if len(emitter.modes) > 1 else [emitter]


def _quota(sizes: IntArray, budget: float) -> float:
    """Return the largest count to which the groups can be cut and all fit in the budget."""
    ascending = np.sort(sizes)
    left = budget - (np.cumsum(ascending) - ascending)
    return float((left / np.arange(len(sizes), 0, -1)).max(initial=_LEAST_QUOTA))


def _plan_excerpts(
    emitters: Sequence[Emitter], shares: FloatArray
) -> tuple[list[list[Excerpt]], dict[int, Excerpt]]:
    scanning = {s: e for s, e in enumerate(emitters) if e.scan_period_us and shares[s] < 1}
    count = sum(len(modes_of(emitter)) for emitter in emitters) + len(scanning)
    room = int(np.clip(EXCERPT_PULSES // max(count, 1), *_EXCERPT_LENGTH))
    runs = [
        [Excerpt(slot, *_longest_span_us(mode), room) for mode in modes_of(emitter)]
        for slot, emitter in enumerate(emitters)
    ]
    scans = {}
    for slot, emitter in scanning.items():
        window_us = _SCAN_TURNS * (emitter.scan_period_us or 0)
        heard_us = max(emitter.last_toa_us - emitter.first_toa_us, window_us)
        stride = int(emitter.pulses * window_us / heard_us / room) + 1
        from_us = emitter.first_toa_us
        scans[slot] = Excerpt(slot, from_us, from_us + window_us, room, stride)
    return runs, scans


def _longest_span_us(mode: Description) -> tuple[float, float]:
    spans_us = mode.spans_us if isinstance(mode, Mode) else ()
    return max(spans_us, key=lambda s: s[1] - s[0], default=(mode.first_toa_us, mode.last_toa_us))


def _mark(on_air: BoolArray, edges_us: FloatArray, toa_us: FloatArray, slots: IntArray) -> None:
    first, last = edges_us.searchsorted(toa_us[[0, -1]], "right")
    cuts = [0, *toa_us.searchsorted(edges_us[first:last]).tolist(), len(toa_us)]
    for row, start, end in zip(on_air[first : last + 1], cuts, cuts[1:], strict=False):
        row[slots[start:end]] = True
