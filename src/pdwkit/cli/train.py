"""`pdwkit train`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pdwkit.cli.parameters import DEFAULT_READING, Reading, Seed
from pdwkit.cli.progress import progress_bar
from pdwkit.cli.training_options import (
    DEFAULT_DATA,
    AtLeastOne,
    TrainingData,
    captures,
    changed,
    check_out,
)
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.extras import needing
from pdwkit.io.options import ReadOptions
from pdwkit.settings import Cell, Preset, load_settings

# With the fast preset's epochs, a few minutes on one core.
_SIMULATED_TRAINS = 100_000

_RECURRENT = Parameter(group="The paper's recurrent model (any of these selects it)")


def train(
    *files: Path,
    out: Path,
    seed: Seed = 0,
    cell: Annotated[Cell | None, _RECURRENT] = None,
    preset: Annotated[Preset | None, _RECURRENT] = None,
    settings: Annotated[Path | None, _RECURRENT] = None,
    hidden: Annotated[int | None, _RECURRENT] = None,
    layers: Annotated[int | None, _RECURRENT] = None,
    dense: Annotated[tuple[int, int, int] | None, _RECURRENT] = None,
    learning_rate: Annotated[float | None, _RECURRENT] = None,
    epochs: Annotated[int | None, _RECURRENT, AtLeastOne] = None,
    data: TrainingData = DEFAULT_DATA,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Train a pattern model, for `pdwkit analyze --model`.

    Args:
        files: Labelled trains, or folders of them: pulse columns, train, rf_pattern and
            pri_pattern. With no file and only --out, the shipped model is rebuilt.
        out: The model file to write. Its learning curves go beside it. If a recurrent model's
            training is stopped, the same command goes on from its last epoch.
        seed: Decides the simulated trains, the split and the first weights.
        cell: The encoder's kind. Default: gru.
        preset: fast (the default) anneals a high rate for 10 epochs. paper keeps 0.00001 for 1000.
        settings: A file from `pdwkit tune model`. Other options override it.
        hidden: Units in each encoder layer. Default: 8.
        layers: Encoder layers. Default: 4.
        dense: Nodes in the three dense layers. Default: 1024 512 256.
        learning_rate: Default: the preset's.
        epochs: Default: the preset's.
    """
    files = captures(files)
    check_out(out, [*files, settings] if settings else files)
    given = (cell, preset, settings, hidden, layers, dense, learning_rate, epochs)
    if all(option is None for option in given):
        _train_default(files, out, seed, data, reading)
        return

    stored = load_settings(settings).model if settings else None
    if settings and not stored:
        raise PdwkitError(f"{settings}: has no model settings. `pdwkit tune model` adds them.")
    sizes = {"hidden": hidden, "layers": layers, "dense": dense}
    model = changed(stored, cell=cell, preset=preset, learning_rate=learning_rate, **sizes)
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    with needing("train"), progress_bar() as progress:
        from pdwkit.training.curves import log_epoch, plot_curves
        from pdwkit.training.fit import Plan, fit
        from pdwkit.training.recipes import recipe_of
        from pdwkit.training.sources import CROP_PULSES

        examples = data.examples(files, reading, _SIMULATED_TRAINS, seed, progress)
        plan = Plan(model, epochs or recipe_of(model).epochs, seed, CROP_PULSES)
        fitted = fit(examples, plan, checkpoint=checkpoint, on_epoch=log_epoch, progress=progress)
    fitted.save(out)
    print(
        f"{out}: {model.cell.upper()} for {len(examples.classes)} pairs of patterns, from "
        f"{len(examples):,} trains. Both patterns are right on {100 * fitted.accuracy:.1f} % of "
        f"the validation trains, cut to {fitted.design.shortest} to {fitted.design.longest} pulses."
    )
    plot_curves({model.cell.upper(): fitted.history}, _curves_path(out))
    checkpoint.unlink()


def _train_default(
    files: Sequence[Path], out: Path, seed: int, data: TrainingData, reading: ReadOptions
) -> None:
    from pdwkit.report.plots import plot
    from pdwkit.training.default_model import train_default
    from pdwkit.training.sources import read_trains

    if data.lost or data.false:
        raise UsageError(
            "The default model always learns with lost and false pulses. "
            "Leave out --lost and --false, or add --cell gru."
        )
    trains = read_trains(files, data.group_by, reading)
    with progress_bar() as progress:
        report = train_default(out, trains=trains, count=data.count, seed=seed, progress=progress)
    print(
        f"{out}: default model from {report.trains:,} trains. On held-out trains, "
        f"{100 * report.rf_accuracy:.1f} % of frequency patterns and "
        f"{100 * report.pri_accuracy:.1f} % of interval patterns are right."
    )
    try:
        with plot(_curves_path(out)) as ((axes,),):
            axes.plot(range(1, len(report.losses) + 1), report.losses, ".-")
            axes.set(xlabel="epoch", ylabel="training loss")
    except PdwkitError as error:  # this model needs no extra, and the curve must not change that
        logging.getLogger("pdwkit").info(f"No learning curve was drawn. {error}")


def _curves_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.curves.png")
