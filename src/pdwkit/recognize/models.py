"""What a pattern model is, and how one is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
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


def load_model(path: Path | str) -> PatternModel:
    """Load a model that `pdwkit train` wrote. No code in the file is run."""
    from pdwkit.recognize.model_file import read_model
    from pdwkit.recognize.recurrent import RecurrentModel

    _, settings, arrays = read_model(Path(path))
    return RecurrentModel.from_stored(settings, arrays)
