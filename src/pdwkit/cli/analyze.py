"""`pdwkit analyze`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from pdwkit.cli.parameters import DEFAULT_ANALYSIS, DEFAULT_READING, Analysis, Reading
from pdwkit.cli.progress import progress_bar
from pdwkit.errors import UsageError
from pdwkit.heap import reuse_freed_arrays
from pdwkit.io.folders import check_writable


def analyze(
    *files: Path,
    out: Path | None = None,
    also: tuple[Literal["csv", "sigmf"], ...] = (),
    report: bool = True,
    group_by: str | None = None,
    workers: Annotated[int | None, Parameter(group="Many captures")] = None,
    scheduler: Annotated[str | None, Parameter(group="Many captures")] = None,
    reading: Reading = DEFAULT_READING,
    options: Analysis = DEFAULT_ANALYSIS,
) -> None:
    """Sort pulses by emitter, then describe and identify each emitter.

    Args:
        files: Tables of pulses, IQ recordings, or folders of them. Each is analysed by itself.
        out: The folder for pulses.parquet, emitters.json and report.html. With several files, it
            gets a folder for each and summary.csv, and a rerun skips those that are unchanged.
        also: A further form of the results to write.
        report: Write report.html.
        group_by: A column by which the pulses are sorted already. -1 or blank is no emitter.
        workers: How many files to analyse at once. By default, one for each core.
        scheduler: The address of a Dask scheduler, whose workers are to analyse the files.
    """
    if not files:
        raise UsageError("Name a file to analyse, as in: pdwkit analyze capture.csv")
    if workers is not None and (workers < 1 or scheduler):
        raise UsageError("--workers is a count of 1 or more, and is not for use with --scheduler.")

    if also and out is None:
        raise UsageError("--also adds to the result files. Name their folder with --out.")
    if out is not None:
        check_writable(out)
    if len(files) > 1 or files[0].is_dir() or scheduler:
        from pdwkit.survey.jobs import Request
        from pdwkit.survey.running import print_survey, run_survey

        request = Request(
            reading=reading, options=options, group_by=group_by, report=report, also=also
        )
        with progress_bar() as progress:
            rows, findings = run_survey(files, out, request, scheduler or workers, progress)
        print_survey(rows, findings)
        return

    from pdwkit.analysis import run_analysis
    from pdwkit.report.terminal import print_emitters
    from pdwkit.result import Output
    from pdwkit.stages import Stages

    reuse_freed_arrays()
    output = None if out is None else Output(out, report, also)
    with progress_bar() as progress:
        result = run_analysis(files[0], reading, Stages(options), group_by, progress, output)
    print_emitters(result.emitters, result.capture.reading)
    verdicts = {each.identity.status for each in result.emitters if each.identity}
    if verdicts == {"unknown"} and options.library != "dfs":
        logging.getLogger("pdwkit").info(
            "No emitter fits the library. If this is another receiver, run `pdwkit library adapt`."
        )
