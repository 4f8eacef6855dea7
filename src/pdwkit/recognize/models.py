"""What a pattern model is, and how one is loaded."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pdwkit.emitters import PriPattern, RfPattern
from pdwkit.errors import PdwkitError
from pdwkit.pulses import Pulses
from pdwkit.recognize.model_file import read_model

DEFAULT_MODEL = Path(__file__).with_name("default.safetensors")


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
    from pdwkit.recognize import classifier

    kind, settings, arrays = read_model(path)
    try:
        if kind == classifier.KIND:
            return classifier.EvidenceModel.from_stored(settings, arrays)
        if kind == "recurrent":
            from pdwkit.recognize.recurrent import RecurrentModel

            return RecurrentModel.from_stored(settings, arrays)
    except PdwkitError as error:
        raise PdwkitError(f"{path}: {error}") from error
    raise PdwkitError(f'{path}: this pdwkit has no model of the kind "{kind}". Upgrade pdwkit.')


@functools.cache
def default_model() -> PatternModel:
    """Return the model that ships in the package."""
    return load_model(DEFAULT_MODEL)
