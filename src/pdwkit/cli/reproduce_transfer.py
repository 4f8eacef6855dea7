"""`pdwkit reproduce transfer`."""

from pathlib import Path
from typing import Literal

from pdwkit.cli.progress import progress_bar
from pdwkit.cli.training_options import Seed, check_out
from pdwkit.extras import needing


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
    with needing("plots"):
        import matplotlib  # noqa: F401  (needed last, so missed now rather than after the run)

    from pdwkit.evaluate.comparison import save_tables
    from pdwkit.evaluate.transfer_paper import SIZES, reproduce
    from pdwkit.evaluate.transfer_paper_report import save_figures, tables

    folder = out or Path(f"transfer-{size}")
    check_out(folder / "tables.md", [])
    with progress_bar() as progress:
        findings = reproduce(SIZES[size], seed, progress)
    results = tables(findings)
    print("\n".join(table.markdown() for table in results))
    save_tables(results, folder / "tables.md")
    save_figures(findings, folder)
