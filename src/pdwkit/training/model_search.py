"""The search over a recurrent model's settings: the first paper's Table 6, with pruning."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec
import optuna
from optuna.distributions import FloatDistribution, IntDistribution

from pdwkit.progress import Progress, silent
from pdwkit.settings import ModelSettings
from pdwkit.training.curves import Epoch
from pdwkit.training.examples import Examples
from pdwkit.training.fit import Plan, fit
from pdwkit.training.recipes import recipe_of
from pdwkit.training.search import Outcome, Trial, search

_DENSE = ("fc_1", "fc_2", "fc_3")


def search_model(
    examples: Examples, plan: Plan, *, trials: int, record: Path, progress: Progress = silent
) -> list[Trial]:
    """Vary `plan`'s sizes and learning rate; the score is validation accuracy in percent.

    A trial is pruned when, after an epoch, it is behind the median of the trials before it.
    """
    space = {
        "hidden": IntDistribution(2, 32),
        "layers": IntDistribution(1, 8),
        **dict.fromkeys(_DENSE, IntDistribution(256, 1024)),
        "learning_rate": FloatDistribution(*recipe_of(plan.settings).search_range),
    }

    def objective(trial: optuna.Trial) -> Outcome:
        def behind(history: list[Epoch]) -> bool:
            trial.report(100 * history[-1].validation_accuracy, len(history))
            return trial.should_prune()

        tried = replace(plan, settings=settings_of(trial.params, plan.settings))
        fitted = fit(examples, tried, on_epoch=behind)
        return Outcome(100 * fitted.accuracy, pruned=len(fitted.history) < plan.epochs)

    name = f"model {msgspec.json.encode(plan).decode()} data {examples.fingerprint()}"
    return search(
        space, objective, trials=trials, seed=plan.seed, record=record, name=name, progress=progress
    )


def settings_of(values: Mapping[str, float], base: ModelSettings) -> ModelSettings:
    """Return `base` with a trial's values."""
    return msgspec.structs.replace(
        base,
        hidden=values["hidden"],
        layers=values["layers"],
        dense=tuple(values[name] for name in _DENSE),
        learning_rate=values["learning_rate"],
    )
