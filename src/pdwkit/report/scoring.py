"""Scoring tables and result folders."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.evaluate.scores import Score, score
from pdwkit.io.messages import listed, printable, quoted, reading_errors
from pdwkit.io.results import LABEL, PULSES_FILE
from pdwkit.io.tables import load_table
from pdwkit.progress import Progress
from pdwkit.report.redrawing import redraw

log = logging.getLogger("pdwkit")


@dataclass(frozen=True)
class Scored:
    """The score of one column of one table or result folder.

    `within` is the folder of result folders that the user named, if it came from one.
    """

    path: Path
    within: Path | None
    labels: str
    score: Score


def score_paths(
    paths: Sequence[Path], truth: str, labels: Sequence[str], report: bool, progress: Progress
) -> list[Scored]:
    """Score each column of each path. A folder of result folders stands for all of them."""
    found = [(each, None if each == path else path) for path in paths for each in _results_in(path)]
    scored = []
    for done, (path, within) in enumerate(found):
        progress("Scoring", done, len(found))
        true, columns = _read(path, truth, labels)
        for column in columns:
            try:
                scored.append(Scored(path, within, column.name, score(true, column)))
            except PdwkitError as error:
                raise PdwkitError(f"{printable(path)}: {error}") from error
            if report and column.name == LABEL:
                redraw(path, true, column)
    return scored


def _results_in(path: Path) -> list[Path]:
    with reading_errors(printable(path), "a result folder"):
        if not path.is_dir() or (path / PULSES_FILE).exists():
            return [path]
        folders = sorted(file.parent for file in path.rglob(PULSES_FILE))
    if not folders:
        raise PdwkitError(
            f"{printable(path)}: holds no {PULSES_FILE}. "
            "Name a folder that `pdwkit analyze --out` wrote, or a table."
        )
    return folders


def _read(path: Path, truth: str, labels: Sequence[str]) -> tuple[pl.Series, list[pl.Series]]:
    table = load_table(path / PULSES_FILE if path.is_dir() else path)
    true_name = table.column(truth)
    if not labels and LABEL not in table.columns:
        raise PdwkitError(
            f"{table.name}: has no column {quoted(LABEL)} to score. "
            f"Add --labels with one of {listed(table.columns)}."
        )
    names = list(dict.fromkeys(map(table.column, labels or [LABEL])))
    # `analyze` moves an input column of this name aside, and ours against itself is always perfect.
    if true_name == LABEL and LABEL in names:
        moved = f"{LABEL}_input"
        if moved not in table.columns:
            raise PdwkitError(
                f"{table.name}: column {quoted(LABEL)} would be scored against itself. "
                "Name another with --truth or --labels."
            )
        log.info("%s: the truth is the input's column, now named %s.", table.name, quoted(moved))
        true_name = moved
    with reading_errors(table.name, "a table"):
        places = {table.columns.index(name) for name in (true_name, *names)}
        frame = table.frame.lazy().select(pl.nth(*places)).collect()
    return frame[true_name], [frame[name] for name in names]
