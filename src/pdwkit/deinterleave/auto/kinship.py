"""Whether two pieces are one emitter. Evidence is in nats, and adds up."""

from dataclasses import dataclass

from pdwkit.deinterleave.auto import likeness
from pdwkit.deinterleave.auto.interleaving import MOST_FOR_A_HANDOVER, Interleaving
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.rhythm import (
    at_other_rates,
    in_one_cycle,
    in_other_cycles,
    share_intervals,
)
from pdwkit.pulses import PW, RF

_ENOUGH = 7.0
# Clocks at nearly related rates can interlock for long, so timing alone is never overwhelming.
_LEAST_TIMING, _MOST_TIMING = 2.5, 7.5
# For timing that two emitters could show too. With a shared bearing it is not yet enough.
_DOUBTFUL_TIMING = 3.5
_NOTHING_ALIKE = -1.5
_PULSES_FOR_A_CLASH = 24
_SLIGHT_DRIFT_DEG = 2.0
# Ranges lie beside each other if the gap between them is under this share of the whole.
_BESIDE = -0.5
# Ratios of two intervals: of one pattern seen in parts, and beyond any pattern.
_LIKE_RATE, _FAR_RATE = 1.15, 3.0


@dataclass(frozen=True)
class Kinship:
    """`interlocked` pieces alternate within one train. Pieces that `clash` are two trains."""

    evidence: float = 0.0
    interlocked: bool = False
    clash: bool = False

    def __bool__(self) -> bool:
        return self.evidence >= _ENOUGH


def kinship(one: Piece, other: Piece) -> Kinship:
    """Weigh how the pieces' pulses fall between each other, and what features they share."""
    pair = Interleaving(one, other)
    if pair.together and pair.interlock < _LEAST_TIMING and not pair.keeps_one_distance:
        return Kinship(clash=pair.intruders >= _PULSES_FOR_A_CLASH)
    if (timing := _timing_evidence(pair)) is None:
        return Kinship()
    same = [alike for axis in (RF, PW) if (alike := likeness.alike(pair, axis)) is not None]
    # Two beams that pass again and again, each at its own rate and in its own time.
    rivals = timing < _LEAST_TIMING and pair.keeps_two_intervals and pair.handovers < -_ENOUGH
    rivals = rivals and not (one.is_flat and other.is_flat and one.course)
    if timing < _LEAST_TIMING and likeness.alike(pair, PW) is False and not rivals:
        return Kinship()
    if (bearing := likeness.bearing_evidence(pair)) is None:
        return Kinship()
    if not pair.together and _has_drifted(pair):
        return Kinship(_ENOUGH + timing)
    if timing < _LEAST_TIMING:
        back = _has_come_back(pair, same, same_bearing=bearing > 0)
        return Kinship(_ENOUGH) if back else Kinship(clash=rivals)
    if (amplitude := likeness.amplitude_evidence(pair)) is None:
        return Kinship()

    alternating = pair.handovers > 2 * MOST_FOR_A_HANDOVER
    other_band = likeness.in_other_bands(one.span(RF)[1], other.span(RF)[1])
    if other_band and (not pair.together or min(bearing, amplitude) <= 0):
        return Kinship()
    features = _NOTHING_ALIKE if same == [False, False] else likeness.SAME_FEATURE * sum(same)
    return Kinship(timing + bearing + amplitude + features, pair.together or alternating)


def _timing_evidence(pair: Interleaving) -> float | None:
    """None if the timing is that of two clocks."""
    # A burst that took a few of another's pulses would seem to interlock with it.
    bursts = pair.keeps_two_intervals and pair.few.is_burst and pair.many.is_burst
    if pair.together and (pair.interlock < _LEAST_TIMING or bursts or pair.may_be_two_clocks):
        return None if pair.keeps_two_intervals else _DOUBTFUL_TIMING
    handed = max(pair.handovers, _DOUBTFUL_TIMING * pair.shares_one_interval)
    if pair.few.course and pair.few.roughness_db is not None:
        # A receiver that sweeps hands over from one emitter to another, so these must agree.
        handed = min(handed, _DOUBTFUL_TIMING)
    strays_only = pair.keeps_two_intervals and not pair.together
    return min(max(0.0 if strays_only else pair.interlock, handed), _MOST_TIMING)


def _has_drifted(pair: Interleaving) -> bool:
    """With no bearing to go by: is it one code, on a carrier that has moved on a little?"""
    if pair.few.course or likeness.alike(pair, PW) is False:
        return False
    return bool(likeness.alike(pair, RF, _BESIDE)) and in_one_cycle(pair.few, pair.many)


def _has_come_back(pair: Interleaving, same: list[bool], *, same_bearing: bool) -> bool:
    """Of two pieces that are never heard together: is one the other, after a silence?"""
    few, many = pair.few, pair.many
    if few.is_burst and many.is_burst:
        steady = few.is_metronome or many.is_metronome
        apart = at_other_rates(few, many) if steady else in_other_cycles(few, many)
        if apart or few.interval > _FAR_RATE * many.interval:
            return False
    # Over a long silence almost any bearing could be the same, so the intervals must agree too.
    if (
        not share_intervals(few, many)
        and likeness.bearing_evidence(pair, _SLIGHT_DRIFT_DEG) is None
    ):
        return False
    if all(same) and (same or same_bearing):
        return True
    # One pass of a beam shows only a part of a sweep in frequency.
    like_rate = few.interval < _LIKE_RATE * many.interval and pair.handovers > -_LEAST_TIMING
    beside = likeness.alike(pair, PW) and likeness.alike(pair, RF, _BESIDE)
    return bool(same_bearing and like_rate and beside and not pair.keeps_two_intervals)
