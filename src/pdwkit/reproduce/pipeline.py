"""The experiments of "A Novel Batch Streaming Pipeline for Radar Emitter Classification"."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from optuna.distributions import FloatDistribution

from pdwkit.progress import Progress, silent
from pdwkit.settings import Cell, ModelSettings, Preset, Settings, save_settings
from pdwkit.training.box_search import search_box
from pdwkit.training.curves import log_epoch
from pdwkit.training.episodes import Episode, Tally, sort
from pdwkit.training.examples import Examples
from pdwkit.training.fit import Fitted, Plan, fit
from pdwkit.training.model_search import search_model, settings_of
from pdwkit.training.search import Trial

_PAPER = Settings()
# Table 1 in our units. Its pulse widths are printed as ms, which can only be ns.
_BOX_SPACE = {
    "aoa": FloatDistribution(1.0, 5.0),
    "rf": FloatDistribution(100.0, 1000.0),
    "pw": FloatDistribution(0.001, 1.0),
    "pa": FloatDistribution(1.0, 10.0),
}
CELLS: tuple[Cell, ...] = ("rnn", "lstm", "gru")
TUNED_CELLS: tuple[Cell, ...] = ("lstm", "gru")

_log = logging.getLogger("pdwkit")


@dataclass(frozen=True, kw_only=True)
class Size:
    """How much of the paper's schedule to run. A trial sees only `trial_episodes` episodes."""

    training_episodes: int
    test_episodes: int
    preset: Preset
    epochs: int
    box_trials: int
    model_trials: int
    trial_episodes: int
    trial_epochs: int
    tuned_epochs: int


SIZES = {
    "quick": Size(
        training_episodes=60,
        test_episodes=15,
        preset="fast",
        epochs=4,
        box_trials=16,
        model_trials=3,
        trial_episodes=8,
        trial_epochs=2,
        tuned_epochs=2,
    ),
    "standard": Size(
        training_episodes=400,
        test_episodes=100,
        preset="fast",
        epochs=6,
        box_trials=16,
        model_trials=16,
        trial_episodes=30,
        trial_epochs=3,
        tuned_epochs=3,
    ),
    "paper": Size(
        training_episodes=400,
        test_episodes=100,
        preset="paper",
        epochs=1000,
        box_trials=16,
        model_trials=16,
        trial_episodes=400,
        trial_epochs=1000,
        tuned_epochs=1000,
    ),
}


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a run found. Models are named by their cell, with "-tuned" after a search."""

    size: Size
    box_trials: list[Trial]
    model_trials: dict[Cell, list[Trial]]
    models: dict[str, Fitted]
    training_trains: int
    test: Examples
    test_tally: Tally
    test_accuracy: dict[str, float]


def run(size: Size, seed: int, folder: Path, progress: Progress = silent) -> Findings:
    """Run the experiments, and write each model and the best settings into `folder`.

    Work is saved as it goes, and the same call goes on from there. The test episodes are made
    last, so nothing is chosen with them.
    """
    first = seed * (size.training_episodes + size.test_episodes)
    test_seeds = range(first, first + size.test_episodes)
    training_seeds = range(test_seeds.stop, test_seeds.stop + size.training_episodes)
    work = folder / "progress"

    _log.info(f"Table 2: searching for thresholds on {size.training_episodes} episodes.")
    episodes = [Episode.simulated("paper", number) for number in training_seeds]
    box_trials = search_box(
        episodes,
        _BOX_SPACE,
        min_pulses=_PAPER.min_pulses,
        batch=_PAPER.batch,
        trials=size.box_trials,
        seed=seed,
        record=work / "box-trials.json",
        progress=progress,
    )
    thresholds = box_trials[-1].values
    examples, _ = _deinterleaved(episodes, thresholds)
    few, _ = _deinterleaved(episodes[: size.trial_episodes], thresholds)
    del episodes

    models = {}

    def train(name: str, settings: ModelSettings, epochs: int) -> None:
        _log.info(f"Training {name} on {len(examples):,} trains.")
        models[name] = fit(
            examples,
            Plan(settings, epochs, seed),
            checkpoint=work / f"{name}-{size.preset}-{epochs}-{seed}.checkpoint",
            on_epoch=log_epoch,
            progress=progress,
        )
        models[name].save(folder / f"{name}.safetensors")

    for cell in CELLS:
        train(cell, ModelSettings(cell, preset=size.preset), size.epochs)
    model_trials = {}
    for cell in TUNED_CELLS:
        _log.info(f"Tables 7 and 8: searching for the settings of the {cell.upper()}.")
        plan = Plan(ModelSettings(cell, preset=size.preset), size.trial_epochs, seed)
        record = work / f"{cell}-trials.json"
        model_trials[cell] = search_model(
            few, plan, trials=size.model_trials, record=record, progress=progress
        )
        best = settings_of(model_trials[cell][-1].values, plan.settings)
        save_settings(Settings(thresholds=thresholds, model=best), folder / f"{cell}-tuned.toml")
        train(f"{cell}-tuned", best, size.tuned_epochs)

    test, tally = _deinterleaved((Episode.simulated("paper", n) for n in test_seeds), thresholds)
    return Findings(
        size=size,
        box_trials=box_trials,
        model_trials=model_trials,
        models=models,
        training_trains=len(examples),
        test=test,
        test_tally=tally,
        test_accuracy={name: _accuracy(fitted, test) for name, fitted in models.items()},
    )


def _deinterleaved(
    episodes: Iterable[Episode], thresholds: Mapping[str, float]
) -> tuple[Examples, Tally]:
    """Return every batch's trains, each labelled with the patterns of its main emitter."""
    parts, tally = [], Tally()
    for episode in episodes:
        found = sort(episode, thresholds, _PAPER.min_pulses, _PAPER.batch)
        owned = zip(found.trains, found.owners.tolist(), strict=True)
        parts.append(Examples.of((train, *episode.patterns[owner]) for train, owner in owned))
        tally += found.tally
    return Examples.join(parts), tally


def _accuracy(fitted: Fitted, test: Examples) -> float:
    """Return the percentage of trains with both patterns right, run without PyTorch."""
    answers = np.array(fitted.design.classes)[fitted.model().probabilities(test.trains).argmax(1)]
    return 100 * float((answers == np.array(test.classes)[test.labels]).all(axis=1).mean())
