"""Scores on stdout."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

import numpy as np

from pdwkit.evaluate.scores import Score, turing_score
from pdwkit.io.messages import counted, printable
from pdwkit.report.scoring import Scored
from pdwkit.report.table import BLANK, Column
from pdwkit.report.terminal import print_table, print_text
from pdwkit.report.words import percent

_FIGURES = {"ari": 4, "v_measure": 4, "turing": 4, "recovered": 3, "reported": 2}
_OUTCOMES = ("found", "merged", "split", "partial", "missed", "false")
# Beyond these, the lists are for --json and the report.
_MOST_EXPLAINED = 8
_MOST_LISTED = 20

Row = dict[str, object]


def print_scores(scored: Sequence[Scored]) -> None:
    """Print a row of figures for each labelling, then what went wrong in each."""
    rows = [*map(_row, scored), *_overall(scored)]
    columns = [Column(key, [str(row[key]) for row in rows]) for key in ("path", "labels")]
    for key, places in _FIGURES.items():
        cells = [BLANK if row[key] is None else f"{row[key]:.{places}f}" for row in rows]
        columns.append(Column(key, cells, numeric=True))
    print_table(columns, movable=("path", "labels"))
    for each in scored if len(scored) <= _MOST_EXPLAINED else ():
        print_text("\n" + "\n".join(map(printable, _explained(each))))


def print_json(scored: Sequence[Scored]) -> None:
    """Print an object for each labelling, and for several paths one for each column over all."""
    for each in scored:
        lists = {outcome: getattr(each.score, outcome) for outcome in _OUTCOMES}
        print(json.dumps(_row(each) | lists | {"matches": list(map(asdict, each.score.matches))}))
    for row in _overall(scored):
        print(json.dumps(row))


def _row(each: Scored) -> Row:
    row: Row = {"path": str(each.path), "labels": each.labels, "pulses": each.score.pulses}
    return row | {key: _figure(each.score, key) for key in _FIGURES}


def _figure(score: Score, key: str) -> float | None:
    """An empty capture agrees with anything, which is no figure to show or to average."""
    return getattr(score, key) if score.pulses else None


def _overall(scored: Sequence[Scored]) -> list[Row]:
    """Return means over each named folder's captures, and over those named one by one.

    The Turing score is the median of all their windows.
    """
    groups: dict[tuple[Path | None, str], list[Score]] = {}
    for each in scored:
        groups.setdefault((each.within, each.labels), []).append(each.score)
    several = len({each.within for each in scored}) > 1
    rows: list[Row] = []
    for (within, labels), scores in groups.items():
        if len(scores) > 1:
            where = f" in {within}" if several and within else ""
            row: Row = {"path": f"all {len(scores):,}{where}", "labels": labels}
            row["pulses"] = sum(score.pulses for score in scores)
            for key in _FIGURES:
                known = [v for s in scores if (v := _figure(s, key)) is not None]
                row[key] = fmean(known) if known else None
            rows.append(row | {"turing": turing_score(np.concatenate([s.windows for s in scores]))})
    return rows


def _explained(each: Scored) -> list[str]:
    score = each.score
    counts = ", ".join(f"{len(getattr(score, outcome)):,} {outcome}" for outcome in _OUTCOMES)
    true = counted(len(score.matches), "true emitter")
    lines = [
        f"{each.path}, {each.labels}: {true}, {score.reported_count:,} reported",
        f"  {counts}",
    ]
    faults = sorted((m for m in score.matches if m.outcome != "found"), key=lambda m: -m.pulses)
    for match in faults[:_MOST_LISTED]:
        where = f" as {_some(match.reported)}" if match.reported else ""
        lines.append(
            f"  {match.outcome:<8}{match.truth}: {counted(match.pulses, 'pulse')},"
            f" {percent(match.overlap)} overlap{where}"
        )
    if len(faults) > _MOST_LISTED:
        lines.append(f"  and {len(faults) - _MOST_LISTED:,} more, which --json lists")
    if score.false:
        lines.append(f"  {'false':<8}reported {_some(score.false)}")
    return lines


def _some(labels: Sequence[object]) -> str:
    more = len(labels) - _MOST_EXPLAINED
    return ", ".join(map(str, labels[:_MOST_EXPLAINED])) + (
        f" and {more:,} more" if more > 0 else ""
    )
