"""`pdwkit analyze`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from pdwkit.cli.progress import progress_bar
from pdwkit.io.options import ReadOptions
from pdwkit.options import Options

_DEFAULT_READING, _DEFAULT_OPTIONS = ReadOptions(), Options()


def analyze(
    file: Path,
    /,
    *,
    out: Path | None = None,
    also: Annotated[tuple[Literal["csv", "sigmf"], ...], Parameter(negative=())] = (),
    report: bool = True,
    group_by: str | None = None,
    reading: Annotated[
        ReadOptions, Parameter(name="*", group="Reading", negative=())
    ] = _DEFAULT_READING,
    options: Annotated[
        Options, Parameter(name="*", group="Analysis", negative=())
    ] = _DEFAULT_OPTIONS,
) -> None:
    """Sort pulses by emitter, then describe and identify each emitter.

    Args:
        file: A table of pulses, or an IQ recording.
        out: The folder for pulses.parquet, emitters.json and report.html.
        also: A further form of the results to write.
        report: Write report.html.
        group_by: A column by which the pulses are sorted already. -1 or blank is no emitter.
    """
    from pdwkit.analysis import run_analysis
    from pdwkit.io.results import check_writable
    from pdwkit.report.terminal import print_emitters
    from pdwkit.stages import Stages

    if out is not None:
        check_writable(out)
    with progress_bar() as progress:
        result = run_analysis(file, reading, Stages(options), group_by, progress)
        if out is not None:
            progress("Writing", 0, None)
            result.save(out, report=report, also=also)
    print_emitters(result.emitters, result.capture.reading)
