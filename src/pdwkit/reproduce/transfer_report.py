"""The second paper's tables and figures, with its numbers beside ours."""

from pathlib import Path

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.report.markdown import Table, Value
from pdwkit.report.plots import plot
from pdwkit.reproduce.transfer import (
    BOOSTED,
    COMBINED,
    HARD_LABELS,
    OFFLINE,
    ONLINE,
    PAPER_ERROR,
    REFIT,
    Findings,
)
from pdwkit.reproduce.transfer_tasks import FEATURES

# The paper's Table 3: the source's mean and standard deviation, then the target's.
_TABLE_3 = [
    (0.72, 0.21, 0.86, 0.09),
    (0.81, 0.12, 0.61, 0.26),
    (0.76, 0.32, 0.44, 0.13),
    (0.86, 0.24, 0.54, 0.09),
    (0.59, 0.03, 0.78, 0.16),
]
_EXPERIMENTS = [*list(OFFLINE)[:5], REFIT, ONLINE, COMBINED, *list(OFFLINE)[5:]]
_PAPER_ACCURACY: dict[str, Value] = dict(
    zip(_EXPERIMENTS, (52.6, "< 52.6", 74.5, 46.1, 69.9, "< 60", "< 60", 73.5), strict=False)
)
# For each online method: what it replaces, and the paper's share of that one's time.
_PAPER_TIMES = {ONLINE: (REFIT, 100 * 10.5 / 189), COMBINED: (BOOSTED, 5.3)}


def tables(findings: Findings) -> list[Table]:
    """Return Table 3, the accuracies, the running times, and the same methods on a hard task."""
    errors = findings.size.errors
    return [
        _table_3(findings),
        Table(
            "Experiments 1 to 7 and the combination: % right, by measurement error",
            ["", f"paper, {PAPER_ERROR:.0%}", *(f"{error:.0%}" for error in errors)],
            [[n, _PAPER_ACCURACY.get(n), *_accuracies(findings, n)] for n in _EXPERIMENTS],
            "The paper's accuracies cannot be had from its Tables 1 and 2: the modes lie so far"
            " apart that an SVM on standardised features tells them apart from the target's"
            " labels alone. It does not define its error; here each value is off by up to the"
            " stated share of itself. No baseline was weakened to match.",
        ),
        Table(
            "Processor time: learning online as a % of refitting at each lot of new rows",
            ["", "against", "paper", "ours, in all", "ours, one lot", "online, s", "refit, s"],
            [_times(findings, name) for name in _PAPER_TIMES],
            f"The later half of the labelled rows arrives in {findings.size.steps} lots. The time"
            " in all includes the first fit, so its share falls as the lots grow more; the paper"
            " does not say how many it had.",
        ),
        Table(
            "A task where transfer matters: % right",
            ["", "ours"],
            [[name, float(np.mean(scores))] for name, scores in findings.hard.items()],
            "8 to 14 overlapping modes through another receiver, a quarter of them retuned, and in"
            f" every other repeat a third off the air; {HARD_LABELS} labels a mode, or none.",
        ),
    ]


def save_figures(findings: Findings, folder: Path) -> None:
    """Draw the paper's Figures 3 to 8. A cross is the paper's own number."""
    panels = {
        "Figure 3: few labels": _EXPERIMENTS[:3],
        "Figure 4: no labels": [*_EXPERIMENTS[3:5], _EXPERIMENTS[-1]],
        "Figure 8: the combination": [_EXPERIMENTS[2], COMBINED],
    }
    with plot(folder / "accuracy.png", 1, len(panels)) as axes:
        for ax, (title, names) in zip(axes.flat, panels.items(), strict=True):
            for name in names:
                errors = [100 * error for error in findings.size.errors]
                [line] = ax.plot(errors, _accuracies(findings, name), ".-", label=name)
                if isinstance(theirs := _PAPER_ACCURACY.get(name), float):
                    ax.plot(100 * PAPER_ERROR, theirs, "x", color=line.get_color())
            ax.set(title=title, xlabel="measurement error, % (×: the paper)", ylabel="right, %")
            ax.legend(fontsize="x-small")
    curves = {
        "Figure 5: time": ([REFIT, ONLINE], 1),
        "Figure 6: accuracy": ([REFIT, ONLINE], 2),
        "Figure 7: the combination's time": ([BOOSTED, COMBINED], 1),
    }
    with plot(folder / "online.png", 1, len(curves)) as axes:
        for ax, (title, (names, column)) in zip(axes.flat, curves.items(), strict=True):
            for name in names:
                ax.plot(*_curve(findings, name)[:, [0, column]].T, ".-", label=name)
            style = (
                {"ylabel": "seconds a lot", "yscale": "log"}
                if column == 1
                else {"ylabel": "right, %"}
            )
            ax.set(title=title, xlabel="labelled target rows", **style)
            ax.legend(fontsize="x-small")


def _table_3(findings: Findings) -> Table:
    domains = findings.example.source, findings.example.target
    largest = np.vstack(domains).max(axis=0)
    ours = np.array([f(rows / largest, axis=0) for rows in domains for f in (np.mean, np.std)]).T
    return Table(
        "Table 3: the domains after normalisation, as ours (the paper's)",
        ["", "source mean", "source s.d.", "target mean", "target s.d."],
        [
            [feature, *(f"{a:.2f} ({b:.2f})" for a, b in zip(mine, theirs, strict=True))]
            for feature, mine, theirs in zip(FEATURES, ours, _TABLE_3, strict=True)
        ],
        "The paper does not say how it normalises. Here each feature is divided by its largest"
        " value in either domain.",
    )


def _accuracies(findings: Findings, name: str) -> list[float]:
    return [round(float(np.mean(findings.over_error[name, e])), 1) for e in findings.size.errors]


def _curve(findings: Findings, name: str) -> FloatArray:
    return np.asarray(np.mean(findings.arrivals[name], axis=0))


def _times(findings: Findings, name: str) -> list[Value]:
    other, paper = _PAPER_TIMES[name]
    ours, theirs = _curve(findings, name)[:, 1], _curve(findings, other)[:, 1]
    shares = 100 * ours.sum() / theirs.sum(), 100 * ours[1:].sum() / theirs[1:].sum()
    return [name, other, *(float(f"{x:.2g}") for x in (paper, *shares, ours.sum(), theirs.sum()))]
