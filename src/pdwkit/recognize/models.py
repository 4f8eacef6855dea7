"""Load a pattern model."""

import functools
from pathlib import Path

from pdwkit.errors import PdwkitError
from pdwkit.recognize import classifier
from pdwkit.recognize.model_file import read_model
from pdwkit.recognize.verdicts import PatternModel

DEFAULT_MODEL = Path(__file__).with_name("default.safetensors")


def load_model(path: Path | str) -> PatternModel:
    """Load a model that `pdwkit train` wrote. No code in the file is run."""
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
