"""Naming emitters: a library of known ones, and estimators for transfer and online learning.

The estimators load on first use, because matching against a library needs no scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pdwkit.identify.em import EMTransfer
    from pdwkit.identify.library import Library, load_library
    from pdwkit.identify.online_svm import OnlineSVM
    from pdwkit.identify.online_tradaboost import OnlineTrAdaBoost
    from pdwkit.identify.tradaboost import TrAdaBoostSVM
    from pdwkit.identify.transfer import TransferClassifier

_MODULES = {
    "EMTransfer": "em",
    "Library": "library",
    "OnlineSVM": "online_svm",
    "OnlineTrAdaBoost": "online_tradaboost",
    "TrAdaBoostSVM": "tradaboost",
    "TransferClassifier": "transfer",
    "load_library": "library",
}
__all__ = [
    "EMTransfer",
    "Library",
    "OnlineSVM",
    "OnlineTrAdaBoost",
    "TrAdaBoostSVM",
    "TransferClassifier",
    "load_library",
]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
