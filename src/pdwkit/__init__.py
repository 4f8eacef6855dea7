"""Sort received radar pulses by emitter, measure each one's patterns, and name it."""

import importlib
from typing import TYPE_CHECKING, Any

from pdwkit.errors import PdwkitError

if TYPE_CHECKING:
    from pdwkit.analysis import analyze
    from pdwkit.emitters import Emitter
    from pdwkit.evaluate.scores import score
    from pdwkit.io.iq_pulses import extract_pulses
    from pdwkit.pipeline import Pipeline
    from pdwkit.result import Result
    from pdwkit.station.pulse_log import read_log

__all__ = [
    "Emitter",
    "PdwkitError",
    "Pipeline",
    "Result",
    "analyze",
    "extract_pulses",
    "read_log",
    "score",
]

# Each name loads at its first use, so that `pdwkit --help` imports neither numba nor polars.
_HOMES = {
    "Emitter": "emitters",
    "Pipeline": "pipeline",
    "Result": "result",
    "analyze": "analysis",
    "extract_pulses": "io.iq_pulses",
    "read_log": "station.pulse_log",
    "score": "evaluate.scores",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
