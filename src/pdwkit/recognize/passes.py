"""Trains that are heard for a few pulses on each pass of a beam."""

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.timing.robust import median
from pdwkit.tracks import PA, TOA

# A gap of this many usual intervals is no run of lost pulses.
_SILENCE_INTERVALS = 50
_LEAST_PASSES = 4
# Longer passes need no special care.
_PASS_PULSES = (3, 48)
# Even bursts this short are codes, such as a wildlife tag's.
_CODE_PULSES = 4
_LEAST_BEAM_DB = 3.0
# Bursts are compared over this many turns, in which a beam slips against the pulses.
_COMPARED_TURNS = 8
# With 40 % of the pulses lost, this share of a frame's bursts still start on time.
_ON_TIME_SHARE = 1 / 3
# False pulses in the pauses of a frame make its bursts seem less even than this.
_EVEN_TURN, _EVEN_SHARE = 0.05, 0.8
_GOLDEN_SHARE = 0.6180339887


def pass_starts(run: FloatArray) -> IntArray | None:
    """Return where each pass but the first starts, or None if the run is not short passes."""
    gaps_us = run[1:, TOA] - run[:-1, TOA]
    if len(gaps_us) < _LEAST_PASSES:
        return None
    silences = np.count_nonzero(gaps_us > _SILENCE_INTERVALS * gaps_us.min())
    if silences < _LEAST_PASSES or not (usual_us := median(gaps_us)):
        return None
    starts = np.flatnonzero(gaps_us > _SILENCE_INTERVALS * usual_us) + 1
    if len(starts) < _LEAST_PASSES:
        return None
    pulses = median(np.diff(starts).astype(np.float64))
    if not _PASS_PULSES[0] <= pulses <= _PASS_PULSES[1]:
        return None
    swept = _rises_and_falls(run[:, PA], starts)
    return (
        starts if swept or (pulses > _CODE_PULSES and _slips(run[starts, TOA], usual_us)) else None
    )


def _rises_and_falls(pa_db: FloatArray, starts: IntArray) -> bool:
    ends_db = np.maximum(pa_db[starts[:-1]], pa_db[starts[1:] - 1])
    return median(pa_db[(starts[:-1] + starts[1:]) // 2] - ends_db) > _LEAST_BEAM_DB


def _slips(starts_us: FloatArray, usual_us: float) -> bool:
    """Say whether bursts come evenly, yet out of step with their pulses as no frame does."""
    turns_us = np.diff(starts_us)
    turn_us = median(turns_us)
    if np.mean(np.abs(turns_us - turn_us) < _EVEN_TURN * turn_us) < _EVEN_SHARE:
        return False
    turns = min(_COMPARED_TURNS, len(starts_us) - 2)
    slips_us = starts_us[turns:] - starts_us[:-turns] - turns * turn_us
    return bool(np.mean(np.abs(slips_us) < usual_us / 4) < _ON_TIME_SHARE)


def with_uneven_silences(run: FloatArray, starts: IntArray) -> FloatArray:
    """Lengthen each silence differently, so that none can be taken for an interval."""
    added_us = np.zeros(len(run))
    silences_us = run[starts, TOA] - run[starts - 1, TOA]
    added_us[starts] = silences_us * (_GOLDEN_SHARE * np.arange(len(starts)) ** 2 % 1)
    return np.column_stack([run[:, TOA] + added_us.cumsum(), run[:, TOA + 1 :]])


def without_silences(run: FloatArray, starts: IntArray) -> FloatArray:
    """Start each pass on the last pulse of the one before. A stable train stays one."""
    gaps_us = np.diff(run[:, TOA], prepend=run[0, TOA])
    gaps_us[starts] = 0.0
    return np.column_stack([gaps_us.cumsum(), run[:, TOA + 1 :]])[gaps_us > 0]
