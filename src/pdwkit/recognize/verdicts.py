"""What a pattern model is, and what it says."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pdwkit.emitters import PriPattern, RfPattern
from pdwkit.pulses import Pulses


@dataclass(frozen=True)
class Verdict:
    """The patterns of one train, each with the probability that it is right."""

    rf_pattern: RfPattern
    rf_confidence: float | None
    pri_pattern: PriPattern
    pri_confidence: float | None


class PatternModel(Protocol):
    """Anything that names patterns."""

    def classify(self, trains: Sequence[Pulses]) -> list[Verdict]:
        """Return a verdict for each train, which holds one emitter's pulses in time order."""
