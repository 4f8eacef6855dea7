"""The period of a scanning beam, from the amplitude of an emitter's pulses over time."""

from bisect import bisect_left
from itertools import accumulate

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.emitters import Description
from pdwkit.jit import kernel
from pdwkit.timing.robust import median, quantile, robust_sd
from pdwkit.tracks import PA, TOA, Envelope

_BINS, _WIDENING = 2048, 4
# Bins start at a few intervals, so that the pulses themselves leave no gaps between them.
_INTERVALS_A_BIN = 2
# With this many turns in the envelope, wider bins would only blur them.
_ENOUGH_TURNS = 12
# The main beam is what lies within this much of the top; side lobes are 13 dB down or more.
_BEAM_DB = 9.0
# How far from a whole number of turns two looks may be.
_TURN_SLACK = 0.04
# Looks of flat amplitude may be bursts. They pass as a scan only if as slow as a turning antenna.
_SLOW_SCAN_US = 5e5
# Enough to tell a beam from noise.
_SAMPLED_PULSES = 400
# How many turns may hide in what seems one.
_PARTS = np.arange(1, 5, dtype=np.float32)[:, None]


def extend_envelope(envelope: Envelope | None, table: FloatArray) -> Envelope:
    """Add pulses in time order, widening the bins as needed."""
    if envelope is None:
        intervals = np.diff(table[:256, TOA])
        usual_us = median(intervals[intervals > 0]) if intervals.any() else 1.0
        envelope = Envelope(
            float(table[0, TOA]), _INTERVALS_A_BIN * usual_us, np.full(_BINS, -np.inf)
        )
    done = 0
    while envelope.period_us is None:
        reached = done + _raise_peaks(
            table[done:], envelope.start_us, envelope.bin_us, envelope.peaks_db
        )
        if reached == len(table):
            break
        # Fast looks of flat amplitude are bursts, and a scan may yet show at a longer scale.
        slow = _BINS * envelope.bin_us >= _ENOUGH_TURNS * _SLOW_SCAN_US
        if reached > done and (slow or beam_shaped(table[:_BINS, PA])):
            turn, _ = _turn_bins(envelope.peaks_db, _ENOUGH_TURNS)
            if turn:
                envelope.period_us = turn * envelope.bin_us
        wider = np.full(_BINS, -np.inf)
        wider[: _BINS // _WIDENING] = envelope.peaks_db.reshape(-1, _WIDENING).T.copy().max(axis=0)
        envelope.peaks_db, envelope.bin_us, done = wider, _WIDENING * envelope.bin_us, reached
    return envelope


def scan_period_us(envelope: Envelope, run: FloatArray, mode: Description) -> float | None:
    """Return the time between the beam's passes, given a run of the mode and its description."""
    period_us, looks = envelope.period_us, _ENOUGH_TURNS
    if period_us is None:
        turn, looks = _turn_bins(envelope.peaks_db)
        if turn is None:
            return None
        period_us = turn * envelope.bin_us
    if mode.frame_us and period_us < 1.5 * mode.frame_us:
        return None
    if beam_shaped(run[:, PA]):
        return period_us
    slow = period_us >= _SLOW_SCAN_US and mode.pri_pattern != "unknown"
    return period_us if slow and looks > 2 else None


def beam_shaped(pa_db: FloatArray) -> bool:
    """Say whether amplitude rises and falls by much more than it changes from pulse to pulse."""
    pa_db = pa_db[np.isfinite(pa_db)]
    if len(pa_db) < 8:
        return False
    some = slice(None, None, len(pa_db) // _SAMPLED_PULSES | 1)
    ordered = np.sort(pa_db[some])
    swing_db = quantile(ordered, 0.95) - quantile(ordered, 0.05)
    bends_db = pa_db[2:][some] - 2 * pa_db[1:-1][some] + pa_db[:-2][some]
    # For noise alone, the swing is 1.35 times the spread of these second differences.
    return swing_db > max(2.0, 2.2 * robust_sd(bends_db))


def _turn_bins(peaks_db: FloatArray, least: int = 2) -> tuple[float | None, int]:
    """Return the period of the looks in bins, if `least` or more have one, and how many do."""
    heard = (peaks_db > -np.inf).nonzero()[0]
    if len(heard) < 4:
        return None, 0
    # Not the very top, which may be a false pulse.
    top_db = np.sort(peaks_db[heard]).item(-2 - len(heard) // 200)
    lit = (peaks_db > top_db - _BEAM_DB).nonzero()[0]
    gaps = lit[1:] - lit[:-1]
    if len(wide := sorted(gaps[gaps > 3].tolist())) < least - 1:
        return None, 0
    # Gaps within a look, from lost pulses, are far shorter than those between looks.
    between = wide[bisect_left(list(accumulate(wide)), sum(wide) / 3)]
    starts = np.concatenate([[0], (gaps > max(3, between / 6)).nonzero()[0] + 1])
    if len(starts) < least:
        return None, 0
    power = np.minimum(peaks_db[lit] - top_db, 0) + _BEAM_DB
    weights = np.add.reduceat(power, starts)
    centres = np.add.reduceat(power * lit, starts) / weights
    ordered = np.sort(weights)
    real = weights >= 0.3 * quantile(ordered, 0.85)
    # A look at either end of the capture may be cut short, which moves its centre.
    for end in (0, -1):
        faint = weights[end] < 0.85 * ordered[-1]
        if lit[end] == heard[end] and (faint or np.count_nonzero(real) > 3):
            real[end] = False
    centres = centres[real]
    # A beam that sweeps to and fro passes twice a period, at uneven steps.
    for passes in (1, 2):
        steps = centres[passes:] - centres[:-passes]
        if len(steps) < 2 * passes - 1:
            break
        usual = quantile(np.sort(steps), 0.4)
        turns = np.rint(steps / usual)
        regular = (turns > 0) & (np.abs(steps / usual - turns) < _TURN_SLACK + 1 / usual)
        once = int(np.count_nonzero(regular & (turns == 1)))
        if np.count_nonzero(regular) >= 0.8 * len(steps) and 2 * once > len(steps) and usual >= 16:
            if once + 1 < least:
                break
            turn = float(steps @ regular / (turns @ regular))
            return turn / _turns_within(turn, lit, power), once + 1
    return None, 0


def _turns_within(turn: float, lit: IntArray, power: FloatArray) -> int:
    """A receiver that sweeps chops the looks, so that only every few may seem regular."""
    angles = _PARTS * (lit * (2 * np.pi / turn)).astype(np.float32)
    bunched = (np.hypot(np.cos(angles) @ power, np.sin(angles) @ power) / power.sum()).tolist()
    return int(np.argmax(bunched)) + 1 if max(bunched) > max(bunched[0] + 0.1, 0.7) else 1


@kernel
def _raise_peaks(table: FloatArray, start_us: float, bin_us: float, peaks_db: FloatArray) -> int:
    """Enter pulses. Return the first that lies beyond the last bin."""
    rate = 1 / bin_us
    for i in range(len(table)):
        place = (table[i, TOA] - start_us) * rate
        if place >= len(peaks_db):
            return i
        if place >= 0:
            # With no amplitude, being heard at all is what counts: far below any real level.
            pa_db = table[i, PA] if abs(table[i, PA]) < np.inf else -1000.0
            peak_db = peaks_db[np.uint32(place)]
            peaks_db[np.uint32(place)] = pa_db if pa_db > peak_db else peak_db
    return len(table)
