"""One table over all captures. It does without polars, as every run would wait for its import."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from pdwkit.files import replacing
from pdwkit.io.formats import FORMULA, NUMBER
from pdwkit.io.messages import counted, printable
from pdwkit.report.table import BLANK, Column
from pdwkit.report.terminal import print_table, print_text
from pdwkit.report.words import unassigned_pulses
from pdwkit.survey.jobs import Finding

SUMMARY_FILE = "summary.csv"
_COUNTS = ("pulses", "emitters", "unassigned")
_HEADER_BYTES = 256


@dataclass(frozen=True)
class Row:
    """A capture in brief. `known` has the names that the library gave."""

    capture: str
    folder: str | None
    status: str
    pulses: int | None = None
    emitters: int | None = None
    unassigned: int | None = None
    known: str | None = None
    problem: str | None = None

    @classmethod
    def of(cls, finding: Finding) -> Self:
        """Sum a finding up."""
        job, emitters = finding.job, finding.emitters
        if finding.status == "failed":
            return cls(printable(job.name), None, finding.status, problem=finding.problem)
        identities = [each.identity for each in emitters if each.identity]
        names = {each.candidates[0].name for each in identities if each.status == "known"}
        unassigned, pulses = unassigned_pulses(emitters, finding.reading)
        folder, known = job.folder.name if job.folder else None, "; ".join(sorted(names)) or None
        return cls(
            printable(job.name), folder, finding.status, pulses, len(emitters), unassigned, known
        )


_COLUMNS = [each.name for each in fields(Row)]


def is_summary(path: Path) -> bool:
    """Say whether a file is the summary of some run, even if a spreadsheet has saved it again."""
    if path.name != SUMMARY_FILE:
        return False
    try:
        with path.open("rb") as file:
            header = file.readline(_HEADER_BYTES)
    except OSError:
        return False
    return re.findall(r"\w+", header.decode(errors="replace")) == _COLUMNS


def write_summary(rows: Sequence[Row], path: Path) -> None:
    """Write the table as CSV."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_COLUMNS)
        writer.writerows(map(_as_text, vars(row).values()) for row in rows)


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and re.match(FORMULA, cell) and not re.match(NUMBER, cell)
    return f"'{cell}" if is_formula else cell


def print_summary(rows: Sequence[Row]) -> None:
    """Print the totals, and the table without the problems, which have been reported."""
    pulses, emitters = (sum(getattr(row, key) or 0 for row in rows) for key in _COUNTS[:2])
    print_text(
        f"{counted(len(rows), 'capture')}: "
        f"{counted(emitters, 'emitter')} in {counted(pulses, 'pulse')}\n"
    )
    columns = []
    for key in (each for each in _COLUMNS if each != "problem"):
        values, form = [getattr(row, key) for row in rows], "," * (key in _COUNTS)
        if any(value is not None for value in values):
            cells = [BLANK if value is None else format(value, form) for value in values]
            columns.append(Column(key, cells, numeric=key in _COUNTS))
    print_table(columns, movable=("known", "folder"))
