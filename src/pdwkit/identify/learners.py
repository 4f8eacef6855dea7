"""The second paper's learners at work on a library: a signature is a row of three features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.errors import PdwkitError
from pdwkit.identify.em import EMTransfer
from pdwkit.identify.matching import drift
from pdwkit.identify.online_svm import OnlineSVM
from pdwkit.identify.online_tradaboost import OnlineTrAdaBoost
from pdwkit.identify.signatures import MAIN_PARAMETERS, Signature
from pdwkit.identify.storage import Entry
from pdwkit.identify.tradaboost import TrAdaBoostSVM
from pdwkit.identify.transfer import TransferClassifier

# One against one, the work grows with the square of the number of names.
MOST_ENTRIES = 300
# An entry is a range with an error, so it is shown to a learner as so many rows.
_ROWS_AN_ENTRY = 6
# Entries lie far closer together than the library is wide, so the SVMs need a narrow kernel.
_GAMMA = 5.0
_PENALTY = 100.0


def check_size(entries: Sequence[Entry]) -> None:
    """Refuse a library that the learners would take minutes over."""
    if len(entries) > MOST_ENTRIES:
        raise PdwkitError(
            f"The paper's learners take {MOST_ENTRIES} entries at most, and the library has"
            f" {len(entries):,}. Use --method match."
        )


class Voter:
    """An `OnlineSVM` that has learnt the entries in the order in which they were taught."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        rows, names, self._fill = _source(entries)
        self._model = OnlineSVM(C=_PENALTY, gamma=_GAMMA).fit(rows, names)

    def vote(self, seen: Signature) -> str:
        """Return the name that wins the vote."""
        return str(self._model.predict(_target([seen], self._fill))[0])


def guess_names(
    method: str, entries: Sequence[Entry], heard: Mapping[int, Signature], labels: Mapping[int, str]
) -> dict[int, str]:
    """Return the name that the learner gives each emitter. It never says "unknown"."""
    source, names, fill = _source(entries)
    target = _target(list(heard.values()), fill)
    given = [labels.get(emitter) for emitter in heard]
    model: Any
    if method == "online":
        model = OnlineSVM(C=_PENALTY, gamma=_GAMMA).fit(source, names)
        for row, name in zip(target, given, strict=True):
            if name is not None:
                model.partial_fit([row], [name])
    else:
        model = {
            "tradaboost": TrAdaBoostSVM(C=_PENALTY, gamma=_GAMMA),
            "em": EMTransfer(),
            "online-tradaboost": OnlineTrAdaBoost(C=_PENALTY, gamma=_GAMMA),
            "transfer": TransferClassifier(),
        }[method]
        domain = np.repeat([1, -1], [len(source), len(target)])
        model.fit(np.vstack([source, target]), np.array([*names, *given], dtype=object), domain)
    return dict(zip(heard, model.predict(target).tolist(), strict=True))


def _source(entries: Sequence[Entry]) -> tuple[FloatArray, list[str], FloatArray]:
    """Return rows drawn from each entry, their names, and what stands in for a missing value."""
    check_size(entries)
    rng = np.random.default_rng(0)
    rows = np.full((len(entries), _ROWS_AN_ENTRY, len(MAIN_PARAMETERS)), np.nan)
    for drawn, entry in zip(rows, entries, strict=True):
        for column, parameter in enumerate(MAIN_PARAMETERS):
            if value := entry.signature.values.get(parameter):
                # A measured swing is seen whole, where a sheet's range holds the value somewhere.
                half = (value.high - value.low) / 2 if value.error == 0 else 0.0
                error = np.hypot(value.error, drift(parameter, value.middle))
                drawn[:, column] = rng.normal(value.middle, error, _ROWS_AN_ENTRY)
                drawn[:, column] += rng.uniform(-half, half, _ROWS_AN_ENTRY)
    flat = _bent(rows.reshape(-1, len(MAIN_PARAMETERS)))
    fill = np.nansum(flat, axis=0) / np.maximum(np.isfinite(flat).sum(axis=0), 1)
    names = [entry.name for entry in entries for _ in range(_ROWS_AN_ENTRY)]
    return np.where(np.isnan(flat), fill, flat), names, fill


def _target(heard: Sequence[Signature], fill: FloatArray) -> FloatArray:
    middles = [
        [one.values[p].middle if p in one.values else np.nan for p in MAIN_PARAMETERS]
        for one in heard
    ]
    rows = _bent(np.array(middles))
    return np.where(np.isnan(rows), fill, rows)


def _bent(rows: FloatArray) -> FloatArray:
    """Put widths and intervals, which span decades, on a log scale."""
    return np.column_stack([rows[:, 0], np.arcsinh(rows[:, 1:] * 100)])
