"""How one receiver's measurements turn into those that the library was taught with."""

import math
from dataclasses import dataclass, replace

from pdwkit.identify.signatures import SWING_ENDS, Parameter, Signature, Value
from pdwkit.readings import FrequencyKind


@dataclass(frozen=True, kw_only=True)
class Line:
    """library value = gain × measured value + offset, and how well that is known."""

    gain: float
    offset: float
    gain_variance: float
    offset_variance: float
    covariance: float

    def at(self, value: float) -> float:
        """Return the library's value for a measured one."""
        return self.gain * value + self.offset

    def variance_at(self, value: float) -> float:
        """Return the variance of `at(value)`."""
        variance = (self.gain_variance * value + 2 * self.covariance) * value + self.offset_variance
        return max(variance, 0.0)


@dataclass(frozen=True, kw_only=True)
class Correction:
    """A line for each main parameter of one receiver, and the emitters that it rests on."""

    lines: dict[Parameter, Line]
    frequency_kind: FrequencyKind | None
    emitters: int

    def apply(self, signature: Signature) -> Signature:
        """Return the signature as the library's own receiver would have measured it."""
        lines = dict(self.lines)
        if signature.frequency_kind != self.frequency_kind:
            lines.pop("rf_mhz", None)
        values, levels = dict(signature.values), dict(signature.levels)
        for parameter, (low, high, error) in signature.values.items():
            if line := lines.get(SWING_ENDS.get(parameter, parameter)):
                doubt = math.sqrt((line.gain * error) ** 2 + line.variance_at((low + high) / 2))
                values[parameter] = Value(line.at(low), line.at(high), doubt)
                if parameter in levels:
                    levels[parameter] = tuple(map(line.at, levels[parameter]))
        return replace(signature, values=values, levels=levels)

    def summary(self) -> str:
        """Return the correction in a line."""
        lines = (f"{p} × {line.gain:.6g} {line.offset:+.4g}" for p, line in self.lines.items())
        return f"{', '.join(lines)} (from {self.emitters} emitters)"
