"""`pdwkit score`."""

from pathlib import Path

from pdwkit.cli.parameters import Flag
from pdwkit.errors import UsageError


def score(
    *paths: Path,
    truth: str,
    labels: tuple[str, ...] = (),
    report: bool = True,
    json: Flag = False,
) -> None:
    """Compare results, or anyone's labels, with the truth.

    Args:
        paths: Result folders, folders of result folders, or tables in any format.
        truth: The column of true labels: numbers or text, with -1 or blank for no emitter.
        labels: A column to score; repeat it to compare several. The default is `emitter`.
        report: Redraw a result folder's report.html to show what was merged, split or missed.
        json: Print JSON Lines, with every figure in full, in place of the table.
    """
    if not paths:
        raise UsageError("Name a result folder or a table to score.")

    from pdwkit.cli.progress import progress_bar
    from pdwkit.report.score_table import print_json, print_scores
    from pdwkit.report.scoring import score_paths

    with progress_bar() as progress:
        scored = score_paths(paths, truth, labels, report, progress)
    (print_json if json else print_scores)(scored)
