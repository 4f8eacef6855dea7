"""`pdwkit tune`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from cyclopts import App

from pdwkit.cli.parameters import DEFAULT_READING, Reading, Seed
from pdwkit.cli.progress import progress_bar
from pdwkit.cli.training_options import DEFAULT_DATA, AtLeastOne, TrainingData, captures, check_out
from pdwkit.errors import UsageError
from pdwkit.extras import needing
from pdwkit.report.markdown import Table
from pdwkit.settings import Cell, ModelSettings, Preset, Settings, load_settings, save_settings

if TYPE_CHECKING:
    from pdwkit.training.search import Trial

# Enough to rank settings, and few enough for a trial to take about a minute.
_SIMULATED_TRAINS = 20_000
_EPISODES = 10

tune = App(name="tune", help="Search for box thresholds or model settings.")


@tune.command
def box(
    *files: Path,
    out: Path,
    truth: str = "label",
    scene: str | None = None,
    episodes: Annotated[int | None, AtLeastOne] = None,
    min_pulses: Annotated[int | None, AtLeastOne] = None,
    batch: Annotated[int | None, AtLeastOne] = None,
    trials: Annotated[int, AtLeastOne] = 32,
    seed: Seed = 0,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Search for the thresholds of `pdwkit analyze --method box`.

    The score is the first paper's: accuracy in percent, plus the batches sorted a second once
    accuracy is 100. The same command goes on from the trials that are done.

    Args:
        files: Captures whose true emitters are known, or folders of them. Without any, a scene is
            simulated.
        out: The settings file to write. Model settings that it holds are kept.
        truth: The column of true emitters; -1 or blank is none.
        scene: The scene to simulate, by name or as a TOML file. Default: paper.
        episodes: How many captures of it. Default: 10.
        min_pulses: The fewest pulses in a train. Default: the settings file's, or 64.
        batch: The pulses in a batch. Default: the settings file's, or 3000.
        trials: How many sets of thresholds to try, in all.
        seed: Decides the search and the simulated captures.
    """
    if files and (scene or episodes):
        raise UsageError("--scene and --episodes simulate captures. Give them or files, not both.")
    files = captures(files)
    kept = _existing(out, files)
    min_pulses, batch = min_pulses or kept.min_pulses, batch or kept.batch
    with needing("train"), progress_bar() as progress:
        from pdwkit.io.capture import open_capture
        from pdwkit.training.box_search import search_box, space_for
        from pdwkit.training.episodes import Episode

        count = episodes or _EPISODES
        known = [
            Episode.read(open_capture(path, reading, group_by=truth), truth) for path in files
        ] or [Episode.simulated(scene or "paper", seed * count + number) for number in range(count)]
        tried = search_box(
            known,
            space_for(known),
            min_pulses=min_pulses,
            batch=batch,
            trials=trials,
            seed=seed,
            record=_record_path(out),
            progress=progress,
        )
    best = {"thresholds": tried[-1].values, "min_pulses": min_pulses, "batch": batch}
    _finish(msgspec.structs.replace(kept, **best), out, tried)


@tune.command
def model(
    *files: Path,
    out: Path,
    cell: Cell = "gru",
    preset: Preset = "fast",
    epochs: Annotated[int, AtLeastOne] = 3,
    trials: Annotated[int, AtLeastOne] = 16,
    seed: Seed = 0,
    data: TrainingData = DEFAULT_DATA,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Search for a recurrent model's sizes and learning rate, for `pdwkit train --settings`.

    The score is validation accuracy in percent, and trials that fall behind are stopped early.
    The same command goes on from the trials that are done.

    Args:
        files: Labelled trains, as for `pdwkit train`. Without any, trains are simulated.
        out: The settings file to write. Thresholds that it holds are kept.
        cell: The encoder's kind.
        preset: How each trial learns. It also sets the range of learning rates.
        epochs: The most epochs in a trial.
        trials: How many models to try, in all.
        seed: Decides the search, the simulated trains and the training.
    """
    files = captures(files)
    kept, base = _existing(out, files), ModelSettings(cell, preset=preset)
    with needing("train"), progress_bar() as progress:
        from pdwkit.training.fit import Plan
        from pdwkit.training.model_search import search_model, settings_of
        from pdwkit.training.sources import CROP_PULSES

        tried = search_model(
            data.examples(files, reading, _SIMULATED_TRAINS, seed, progress),
            Plan(base, epochs, seed, CROP_PULSES),
            trials=trials,
            record=_record_path(out),
            progress=progress,
        )
    _finish(msgspec.structs.replace(kept, model=settings_of(tried[-1].values, base)), out, tried)


def _existing(out: Path, files: Sequence[Path]) -> Settings:
    check_out(out, files)
    return load_settings(out) if out.exists() else Settings()


def _record_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.trials.json")


def _finish(settings: Settings, out: Path, tried: list[Trial]) -> None:
    save_settings(settings, out)
    rows = [[*trial.values.values(), str(trial.outcome)] for trial in reversed(tried)]
    header = [*tried[-1].values, "score"]
    print(Table("Trials, best first", header, rows, f"The best is in {out}.").markdown(), end="")
