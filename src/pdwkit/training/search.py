"""Gaussian-process search with Optuna, which keeps a record of its trials and resumes from it."""

import logging
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import optuna
from optuna.distributions import BaseDistribution

from pdwkit.errors import PdwkitError
from pdwkit.files import check_format, replacing
from pdwkit.progress import Progress, silent

FORMAT = 1
# Trials drawn at random before the Gaussian process takes over, and finished before any pruning.
_RANDOM_TRIALS = 5

Space = Mapping[str, BaseDistribution]

_log = logging.getLogger("pdwkit")


@dataclass(frozen=True)
class Outcome:
    """What a trial's settings scored. A pruned trial has its score when it was stopped."""

    score: float
    pruned: bool = False

    def __str__(self) -> str:
        return f"{self.score:.3f}" + (" (pruned)" if self.pruned else "")


@dataclass(frozen=True)
class Trial:
    """A finished trial, with the scores that it reported on the way."""

    values: dict[str, int | float]
    outcome: Outcome
    reports: dict[int, float]


@dataclass(frozen=True)
class _Record:
    format: int = FORMAT
    searches: dict[str, list[Trial]] = field(default_factory=dict)


def search(
    space: Space,
    objective: Callable[[optuna.Trial], Outcome],
    *,
    trials: int,
    seed: int,
    record: Path,
    name: str,
    progress: Progress = silent,
) -> list[Trial]:
    """Maximise `objective` until there are `trials` trials, and return them, worst first.

    `name` says all that the scores depend on. Trials recorded under it are not run again.
    """
    stored = _read(record)
    done = stored.searches.setdefault(f"{name} seed {seed}", [])
    if done:
        _log.info(f"Going on from trial {len(done)} in {record}.")
    elif len(stored.searches) > 1:
        _log.info(f"Starting a new search: the trials in {record} had other data or settings.")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    while len(done) < trials:
        progress("Searching", len(done), trials)
        with warnings.catch_warnings(action="ignore"):
            asked = _study(space, done, seed).ask(dict(space))
        outcome = objective(asked)
        reports = asked.study.trials[-1].intermediate_values
        done.append(Trial(asked.params, outcome, reports))
        with replacing(record) as temporary:
            temporary.write_bytes(msgspec.json.encode(stored))
        _log.info(f"Trial {len(done)} of {trials}: {outcome}")
    return sorted(done, key=lambda trial: trial.outcome.score)


def _study(space: Space, done: list[Trial], seed: int) -> optuna.Study:
    """Build the study afresh for each trial, so that a resumed search equals an unbroken one."""
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.GPSampler(
            seed=(seed * 100_003 + len(done)) % 2**32, n_startup_trials=_RANDOM_TRIALS
        ),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=_RANDOM_TRIALS),
    )
    # Pruned trials go in as complete: the sampler would else ignore them, and try there again.
    study.add_trials(
        optuna.trial.create_trial(
            params=trial.values,
            distributions=dict(space),
            value=trial.outcome.score,
            intermediate_values=trial.reports,
        )
        for trial in done
    )
    return study


def _read(path: Path) -> _Record:
    if not path.exists():
        return _Record()
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_Record)
    except (OSError, msgspec.DecodeError) as error:
        raise PdwkitError(f"{path}: cannot be read ({error}). Delete it to start afresh.") from None
    check_format(path, stored.format, FORMAT)
    return stored
