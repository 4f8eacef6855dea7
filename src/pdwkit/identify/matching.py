"""Comparing one signature with many at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.identify.signatures import MAIN_PARAMETERS, SWING_ENDS, Parameter, Signature, Value
from pdwkit.pulses import FULL_CIRCLE_DEG

LIMIT = 4.0
"""Standard errors that rule an entry out: in one parameter, or in the main ones together."""

# How far the same emitter moves from one day to the next, as a standard deviation: a share of
# the value, and a floor in its unit. Oscillators drift, a width depends on the signal's level,
# and a clock hardly moves.
_RF_DRIFT = (2.5e-4, 1e-3)
_PRI_DRIFT = (2.5e-3, 0.0)
_DRIFT: dict[Parameter, tuple[float, float]] = {
    "rf_mhz": _RF_DRIFT,
    "pw_us": (0.02, 0.01),
    "pri_us": _PRI_DRIFT,
    "rf_low_mhz": _RF_DRIFT,
    "rf_high_mhz": _RF_DRIFT,
    "pri_low_us": _PRI_DRIFT,
    "pri_high_us": _PRI_DRIFT,
    "rf_period_pulses": (0.03, 0.0),
    "pri_period_pulses": (0.03, 0.0),
    "pa_db": (0.0, 2.0),
    "aoa_deg": (0.0, 1.5),
}
_LEVEL_NAMES = {"rf_mhz": "rf_levels_mhz", "pw_us": "pw_levels_us", "pri_us": "pri_levels_us"}
# A parameter whose standard error exceeds this share of it is no evidence for a match.
_VAGUE_SHARE = 0.2
# Two patterns that differ rule an entry out if both are, together, this certain.
_SURE = 0.9
# Noise and lost pulses can turn one of these into another, so they only lower the rank.
_ALIKE = ({"sine", "triangular"},)
# So do these, if the entry has measured ends by which a real swing would rule it out.
_ALIKE_WITH_ENDS = (*_ALIKE, {"fixed", "agile"}, {"stable", "jitter"})
_ALIKE_DISTANCE = 3.0
# A short look misses a level, or finds a false one: this share of the levels must agree.
_LEVELS_AGREEING = 0.75
_LEVEL_ERROR_SHARE = 0.005
# So many entries, the nearest, are compared in full when none fits in the main parameters.
_NEAR_MISSES = 8

_PARAMETERS: tuple[Parameter, ...] = get_args(Parameter)
_ABSENT = Value(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Comparison:
    """How a signature stands to one entry. Distances are in standard errors."""

    index: int
    distances: dict[str, float]
    evidence: float
    """The share of the entry's main parameters that were measured well enough to count."""

    @property
    def fits(self) -> bool:
        """Whether nothing rules the entry out and something speaks for it."""
        together = math.hypot(*(self.distances.get(name, 0.0) for name in MAIN_PARAMETERS))
        return self.evidence > 0 and max(together, *self.distances.values()) <= LIMIT

    @property
    def misfit(self) -> float:
        """The sum of the squared distances: twice a negative log-likelihood."""
        return sum(distance**2 for distance in self.distances.values())


def drift(parameter: Parameter, value: FloatArray | float) -> FloatArray:
    """Return how far a parameter of this size wanders between captures."""
    share, floor = _DRIFT[parameter]
    return np.asarray(np.hypot(share * value, floor))


class Matcher:
    """The signatures of a library as arrays."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        self._signatures = signatures
        self._kinds = np.array([signature.frequency_kind or "" for signature in signatures])
        self._columns: dict[Parameter, FloatArray] = {}
        for parameter in _PARAMETERS:
            flat = [x for one in signatures for x in one.values.get(parameter, _ABSENT)]
            self._columns[parameter] = np.array(flat, dtype=np.float64).reshape(-1, 3).T.copy()

    def compare(self, seen: Signature) -> list[Comparison]:
        """Compare in full with the entries that fit in the main parameters, or else the nearest."""
        everyone = slice(None)
        distances = np.array([self._distance(seen, p, everyone)[0] for p in MAIN_PARAMETERS])
        worst = np.fmax.reduce(distances, axis=0)
        chosen = np.flatnonzero(worst <= LIMIT)
        if not len(chosen):
            close = np.flatnonzero((distances <= LIMIT).sum(axis=0) >= 2)
            chosen = close[np.argsort(worst[close], kind="stable")[:_NEAR_MISSES]]
        return self.compare_with(seen, chosen) if len(chosen) else []

    def compare_with(self, seen: Signature, chosen: IntArray) -> list[Comparison]:
        """Compare in full with the chosen entries."""
        columns = {p: self._distance(seen, p, chosen) for p in seen.values if p in _DRIFT}
        found = {p: (far.tolist(), error.tolist()) for p, (far, error) in columns.items()}
        comparisons = []
        for place, index in enumerate(chosen.tolist()):
            known = self._signatures[index]
            distances: dict[str, float] = {}
            telling = 0
            for parameter, (far, errors) in found.items():
                distance, error = far[place], errors[place]
                if np.isnan(distance):
                    continue
                if parameter in MAIN_PARAMETERS:
                    if _vague(parameter, seen, known, error) and distance <= LIMIT:
                        continue
                    telling += 1
                name = SWING_ENDS.get(parameter, parameter)
                distances[name] = max(distance, distances.get(name, 0.0))
                if parameter in seen.levels and parameter in known.levels:
                    distances[_LEVEL_NAMES[parameter]] = _level_distance(parameter, seen, known)
            distances |= _pattern_distances(seen, known)
            described = sum(parameter in known.values for parameter in MAIN_PARAMETERS)
            comparisons.append(Comparison(index, distances, telling / max(described, 1)))
        return comparisons

    def _distance(
        self, seen: Signature, parameter: Parameter, which: slice | IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the gap between the ranges in standard errors (NaN: not compared), and those."""
        low, high, error = self._columns[parameter][:, which]
        value = seen.values.get(parameter, _ABSENT)
        apart = np.abs((low + high) / 2 - value.middle)
        if parameter == "aoa_deg":
            apart = np.minimum(apart % FULL_CIRCLE_DEG, -apart % FULL_CIRCLE_DEG)
        reach = np.full(len(apart), value.high - value.low)
        if parameter == "rf_mhz":
            # With no ends to compare, as in a sheet, a swing that only brushes the range is no fit.
            reach[np.isnan(self._columns["rf_low_mhz"][0, which])] = 0.0
        gap = np.maximum(apart - (high - low + reach) / 2, 0.0)
        if parameter.endswith("_mhz"):
            comparable: BoolArray = self._kinds[which] == (seen.frequency_kind or "")
            gap[~comparable] = np.nan
        spread = np.sqrt(error**2 + (value.error**2 + drift(parameter, value.middle) ** 2))
        return gap / spread, spread


def _vague(parameter: Parameter, seen: Signature, known: Signature, error: float) -> bool:
    if parameter == "rf_mhz" and seen.frequency_kind == "offset":
        return False  # an offset near zero is as telling as any other
    if parameter in seen.levels and parameter in known.levels:
        return False
    return error > _VAGUE_SHARE * min(seen.values[parameter].high, known.values[parameter].high)


def _level_distance(parameter: Parameter, seen: Signature, known: Signature) -> float:
    """Return how far the smaller set of levels is from being part of the larger."""
    fewer, more = sorted((seen.levels[parameter], known.levels[parameter]), key=len)
    levels = np.array(fewer)
    error = np.hypot(seen.values[parameter].error, known.values[parameter].error)
    if parameter == "pri_us":
        # The mean of a burst and its pause is far less sure than the levels are.
        error = np.minimum(error, _LEVEL_ERROR_SHARE * levels)
    gaps = np.abs(levels[:, None] - np.array(more)).min(axis=1)
    distances = np.sort(gaps / np.hypot(error, drift(parameter, levels)))
    return float(distances[int(np.ceil(_LEVELS_AGREEING * len(levels))) - 1])


def _pattern_distances(seen: Signature, known: Signature) -> dict[str, float]:
    pairs = {
        "rf_pattern": (seen.rf_pattern, known.rf_pattern, seen.rf_confidence * known.rf_confidence),
        "pri_pattern": (
            seen.pri_pattern,
            known.pri_pattern,
            seen.pri_confidence * known.pri_confidence,
        ),
    }
    measured = known.values.keys() & SWING_ENDS.keys()
    alike = _ALIKE_WITH_ENDS if measured else _ALIKE
    distances = {}
    for name, (one, other, certainty) in pairs.items():
        if "unknown" in (one, other):
            continue
        if one == other:
            distances[name] = 0.0
        elif certainty > 0:
            distance = LIMIT * (certainty / _SURE) ** 2
            distances[name] = min(distance, _ALIKE_DISTANCE) if {one, other} in alike else distance
    return distances
