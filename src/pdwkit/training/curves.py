"""Learning curves: a line for each epoch, and a plot like the first paper's Figure 7."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pdwkit.report.plots import plot


@dataclass(frozen=True)
class Epoch:
    """One point of the curves. Accuracy is the share of trains with both patterns right."""

    training_loss: float
    validation_loss: float
    validation_accuracy: float


def log_epoch(history: Sequence[Epoch]) -> None:
    """Tell the user about the latest epoch."""
    last = history[-1]
    logging.getLogger("pdwkit").info(
        f"Epoch {len(history)}: training loss {last.training_loss:.4f}, validation loss "
        f"{last.validation_loss:.4f}, validation accuracy {100 * last.validation_accuracy:.2f} %"
    )


def plot_curves(histories: Mapping[str, Sequence[Epoch]], path: Path) -> None:
    """Plot each named run's validation accuracy, and its losses."""
    with plot(path, columns=2) as ((accuracy, loss),):
        for name, history in histories.items():
            epochs = range(1, len(history) + 1)
            percent = [100 * epoch.validation_accuracy for epoch in history]
            (line,) = accuracy.plot(epochs, percent, ".-", label=name)
            loss.plot(epochs, [e.validation_loss for e in history], ".-", color=line.get_color())
            loss.plot(epochs, [e.training_loss for e in history], ":", color=line.get_color())
        accuracy.set(xlabel="epoch", ylabel="validation accuracy, %")
        loss.set(xlabel="epoch", ylabel="validation loss (dotted: training)", yscale="log")
        for axes in (accuracy, loss):
            axes.xaxis.get_major_locator().set_params(integer=True)
        accuracy.legend()
