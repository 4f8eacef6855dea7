"""`pdwkit reproduce pipeline`."""

from pathlib import Path
from typing import Literal

from pdwkit.cli.progress import progress_bar
from pdwkit.cli.training_options import Seed, check_out
from pdwkit.extras import needing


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
    with needing("train"):
        import matplotlib  # noqa: F401  (needed last, so missed now rather than in an hour)

        from pdwkit.evaluate.comparison import save_tables
        from pdwkit.evaluate.pipeline_paper import SIZES, reproduce
        from pdwkit.evaluate.pipeline_paper_report import save_figures, tables

        folder = out or Path(f"pipeline-{size}")
        check_out(folder / "tables.md", [])
        with progress_bar() as progress:
            findings = reproduce(SIZES[size], seed, folder, progress)
    results = tables(findings)
    print("\n".join(table.markdown() for table in results))
    save_tables(results, folder / "tables.md")
    save_figures(findings, folder)
