"""A survey from its list of files to its summary."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pdwkit.errors import PdwkitError
from pdwkit.io.messages import printable
from pdwkit.progress import Progress
from pdwkit.report.terminal import print_emitters, print_text
from pdwkit.survey.cluster import on_cluster
from pdwkit.survey.cores import on_cores
from pdwkit.survey.jobs import Finding, Request, unchanged
from pdwkit.survey.plan import plan
from pdwkit.survey.summary import SUMMARY_FILE, Row, is_summary, print_summary, write_summary


def run_survey(
    files: Sequence[Path],
    out: Path | None,
    request: Request,
    place: int | str | None,
    progress: Progress,
) -> tuple[list[Row], list[Finding]]:
    """Return a row for each capture and, with no `out` to hold them, the findings in full.

    `place` is a count of local workers or a Dask scheduler's address.
    """
    summary = out / SUMMARY_FILE if out else None
    if summary and summary.exists() and not is_summary(summary):
        raise PdwkitError(f"{printable(summary)}: is no summary of ours. Use another --out.")
    if request.options.library or request.options.model or request.options.settings:
        from pdwkit.stages import Stages  # only here: the workers wait while it loads

        Stages(request.options)  # a bad file fails once, and not for every capture
    jobs = plan(files, out, request)
    rows: dict[Path, Row] = {}
    for done, job in enumerate(jobs):
        progress("Looking for earlier results", done, len(jobs))
        if earlier := unchanged(job):
            rows[job.path] = Row.of(earlier)
    left, whole = [job for job in jobs if job.path not in rows], {}
    for finding in on_cluster(left, place) if isinstance(place, str) else on_cores(left, place):
        rows[finding.job.path] = Row.of(finding)
        progress("Analysing", len(rows), len(jobs))
        if finding.problem:
            logging.getLogger("pdwkit").warning("%s", finding.problem)
        elif not out:
            whole[finding.job.path] = finding
    ordered = [rows[job.path] for job in jobs]
    if summary:
        write_summary(ordered, summary)
    return ordered, [whole[job.path] for job in jobs if job.path in whole]


def print_survey(rows: Sequence[Row], findings: Sequence[Finding]) -> None:
    """Print the findings and the summary; then fail, if any capture did."""
    for finding in findings:
        print_emitters(finding.emitters, replace(finding.reading, name=finding.job.name))
        print_text("")
    print_summary(rows)
    if failed := sum(row.status == "failed" for row in rows):
        raise PdwkitError(f"{failed:,} of {len(rows):,} captures failed. The reasons are above.")
