"""The first paper's tables and figures, with ours beside its own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pdwkit.recognize.sequences import Units, pack
from pdwkit.report.markdown import Table, Value
from pdwkit.report.plots import plot
from pdwkit.reproduce.pipeline import CELLS, TUNED_CELLS, Findings
from pdwkit.training.curves import plot_curves
from pdwkit.training.examples import Examples
from pdwkit.training.fit import Fitted
from pdwkit.training.search import Trial

# The scores of the paper's 16 trials in Tables 2, 7 and 8, and the settings of each best one.
_SCORES = {
    "box": (81.8952, 92.3387, 93.7143, *[95.4718] * 7, 95.4983,
            105.7289, 105.7543, 105.7915, 105.8310, 106.8509),
    "lstm": (50.1031, 53.1601, 62.2538, 83.7921, 83.8592, 88.1225, 88.6277, 91.1847,
             92.0817, 92.7828, 95.5356, 95.5872, 96.4275, 96.8141, 97.9637, 98.6442),
    "gru": (15.7387, 17.8266, 77.2090, 77.7451, 78.4101, 79.7196, 82.7147, 86.2460,
            86.3491, 87.4884, 89.5969, 89.9010, 91.1434, 98.0823, 98.2472, 98.9587),
}  # fmt: skip
_BEST = {
    "box": "8.32°, 1,101 MHz, 0.917 µs, 4.45 dB",
    "lstm": "14 units, 5 layers, 826, 316 and 281 nodes, rate 3.764e-5",
    "gru": "8 units, 6 layers, 372, 745 and 942 nodes, rate 2.506e-5",
}
_VALIDATION_PERCENT = {"rnn": 87.80, "lstm": 97.55, "gru": 97.80}
_PARAMETERS = {"lstm": 2112, "gru": 1584}
_EPOCH_REACHING = {90: {"lstm": 174, "gru": 65}, 95: {"lstm": 536, "gru": 387}}
_TEST_PERCENT = {"lstm": 98.715, "gru": 98.717}

_BOX_COLUMNS = {
    "aoa": "bearing, °",
    "rf": "frequency, MHz",
    "pw": "width, µs",
    "pa": "amplitude, dB",
}
_MODEL_COLUMNS = {"hidden": "units", "layers": "layers", "fc_1": "fc_1", "fc_2": "fc_2",
                  "fc_3": "fc_3", "learning_rate": "rate"}  # fmt: skip
# Against a vanishing unit alpha is nothing, which leaves plain min-max normalisation.
_NO_ALPHA = Units(1e-9, 1e-9)


def tables(findings: Findings) -> list[Table]:
    """Return Tables 2, 4, 5, 7, 8 and 9."""
    return [
        _trials("Table 2: box thresholds", findings.box_trials, _BOX_COLUMNS, "box"),
        Table(
            "Table 4: validation accuracy, %",
            ["encoder", "paper", "ours"],
            [
                [cell.upper(), f"{_VALIDATION_PERCENT[cell]:.2f}", f"{100 * fitted.accuracy:.2f}"]
                for cell in CELLS
                for fitted in [findings.models[cell]]
            ],
            f"{findings.training_trains:,} trains from {findings.size.training_episodes} episodes, "
            f'split 9:1; {findings.size.epochs} epochs of the "{findings.size.preset}" preset.',
        ),
        _learning(findings),
        _trials("Table 7: LSTM settings", findings.model_trials["lstm"], _MODEL_COLUMNS, "lstm"),
        _trials("Table 8: GRU settings", findings.model_trials["gru"], _MODEL_COLUMNS, "gru"),
        _test(findings),
    ]


def save_figures(findings: Findings, folder: Path) -> None:
    """Draw figure-6.png (what alpha does) and figure-7.png (the learning curves)."""
    _plot_alpha(findings.test, findings.models["gru"].design.units, folder / "figure-6.png")
    histories = {cell.upper(): findings.models[cell].history for cell in CELLS}
    plot_curves(histories, folder / "figure-7.png")


def _trials(title: str, trials: Sequence[Trial], columns: dict[str, str], search: str) -> Table:
    theirs = _SCORES[search][::-1]
    rows: list[list[Value]] = [
        [
            *(trial.values[name] for name in columns),
            str(trial.outcome),
            f"{theirs[rank]:.3f}" if rank < len(theirs) else None,
        ]
        for rank, trial in enumerate(reversed(trials))
    ]
    header = [*columns.values(), "our score", "paper's score at this rank"]
    return Table(title, header, rows, f"Best first. The paper's best: {_BEST[search]}.")


def _learning(findings: Findings) -> Table:
    header, columns = [""], []
    for cell in TUNED_CELLS:
        fitted = findings.models[cell]
        header += [f"{cell.upper()}, paper", f"{cell.upper()}, ours"]
        weights = sum(a.size for name, a in fitted.arrays.items() if name.startswith("encoder."))
        columns += [
            [_PARAMETERS[cell], *(epochs[cell] for epochs in _EPOCH_REACHING.values())],
            [weights, *(_first_epoch(fitted, percent) for percent in _EPOCH_REACHING)],
        ]
    names = ["encoder parameters", *(f"epoch that reaches {p} %" for p in _EPOCH_REACHING)]
    return Table(
        "Table 5: size and speed of learning", header, [*zip(names, *columns, strict=True)]
    )


def _first_epoch(fitted: Fitted, percent: int) -> int | None:
    reached = (100 * epoch.validation_accuracy >= percent for epoch in fitted.history)
    return next((number for number, yes in enumerate(reached, 1) if yes), None)


def _test(findings: Findings) -> Table:
    tally, ours = findings.test_tally, findings.test_accuracy
    rows: list[list[Value]] = [["deinterleaving", "100", f"{tally.accuracy:.3f}"]]
    for cell in TUNED_CELLS:
        tuned = ours[f"{cell}-tuned"]
        rows.append([f"{cell.upper()}, tuned", f"{_TEST_PERCENT[cell]:.3f}", f"{tuned:.3f}"])
    rows += [[f"{cell.upper()}, as in Table 4", None, f"{ours[cell]:.3f}"] for cell in CELLS]
    lengths = findings.test.trains.lengths
    return Table(
        "Table 9: accuracy on the test episodes, %",
        ["", "paper", "ours"],
        rows,
        f"{findings.size.test_episodes} episodes gave {len(lengths):,} trains of {lengths.min()} "
        f"to {lengths.max()} pulses (median {np.median(lengths):.0f}). {tally.right:,} pulses were "
        f"sorted rightly and {tally.wrong:,} wrongly; {tally.waiting:,} were still waiting to "
        "make a train when their episode ended.",
    )


def _plot_alpha(examples: Examples, units: Units, path: Path) -> None:
    """Show a constant and a changing train of each channel, with and without alpha."""
    pairs = np.array(examples.classes)[examples.labels]
    panels = ((0, "fixed"), (0, "sine"), (1, "stable"), (1, "stagger"))
    with plot(path, rows=2, columns=2) as grid:
        for axes, (channel, pattern) in zip(grid.flat, panels, strict=True):
            train = examples.trains[np.flatnonzero(pairs[:, channel] == pattern)[:1]]
            for label, used in (("min-max", _NO_ALPHA), ("with alpha", units)):
                axes.plot(pack(train, used).inputs[:, channel, 0], ".-", lw=0.7, label=label)
            title = f"{pattern} {('frequency', 'interval')[channel]}"
            axes.set(title=title, xlabel="pulse", ylabel="normalised", ylim=(-0.05, 1.05))
        grid.flat[0].legend(loc="lower right")
