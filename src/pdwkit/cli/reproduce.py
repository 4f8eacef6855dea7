"""`pdwkit reproduce`."""

import importlib
from pathlib import Path
from typing import Literal

from cyclopts import App

from pdwkit.cli.parameters import Seed
from pdwkit.cli.progress import progress_bar
from pdwkit.extras import needing
from pdwkit.report.markdown import save_tables

reproduce = App(name="reproduce", help="Run a paper's experiments, our figures beside theirs.")


@reproduce.command
def pipeline(
    *,
    size: Literal["quick", "standard", "paper"] = "quick",
    out: Path | None = None,
    seed: Seed = 0,
) -> None:
    """Print the batch streaming paper's tables with our figures beside its own.

    If it is stopped, the same command goes on from where it was.

    Args:
        size: quick takes minutes. standard has the paper's 500 episodes and 48 trials, trains
            briefly, and takes under an hour. paper is its whole schedule, and takes weeks.
        out: The folder for the tables, figures, models and settings. Default: pipeline-SIZE.
        seed: Decides the episodes, the searches and the training.
    """
    folder = out or Path(f"pipeline-{size}")
    with needing("train"), progress_bar() as progress:
        from pdwkit.reproduce.pipeline import SIZES, run
        from pdwkit.reproduce.pipeline_report import save_figures, tables

        _check_ready(folder)
        findings = run(SIZES[size], seed, folder, progress)
    print(save_tables(tables(findings), folder / "tables.md"))
    save_figures(findings, folder)


@reproduce.command
def transfer(
    *, size: Literal["quick", "paper"] = "quick", out: Path | None = None, seed: Seed = 0
) -> None:
    """Print the transfer and online learning paper's results with our figures beside its own.

    Args:
        size: quick has a tenth of the rows and takes under a minute. paper has its 9,000 rows a
            domain and 20 repeats, and takes hours.
        out: The folder for the tables and figures. Default: transfer-SIZE.
        seed: Decides the data and the labels.
    """
    folder = out or Path(f"transfer-{size}")
    with needing("plots"), progress_bar() as progress:
        from pdwkit.reproduce.transfer import SIZES, run
        from pdwkit.reproduce.transfer_report import save_figures, tables

        _check_ready(folder)
        findings = run(SIZES[size], seed, progress)
    print(save_tables(tables(findings), folder / "tables.md"))
    save_figures(findings, folder)


def _check_ready(folder: Path) -> None:
    """Miss what the last step needs now, and not in an hour."""
    from pdwkit.io.folders import check_writable

    importlib.import_module("matplotlib")
    check_writable(folder)
