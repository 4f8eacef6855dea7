"""The analysis of one capture among many. Importing this loads no numerical library."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import msgspec

from pdwkit.emitters import Emitter
from pdwkit.errors import PdwkitError
from pdwkit.files import remove_leftovers, replacing
from pdwkit.io.messages import cause_of, printable
from pdwkit.io.options import ReadOptions
from pdwkit.options import Options
from pdwkit.progress import silent
from pdwkit.readings import Reading

FORMAT = 1
RECEIPT_FILE = ".receipt.json"


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is asked of every capture."""

    reading: ReadOptions
    options: Options
    group_by: str | None = None
    report: bool = True
    also: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    """`name` is the capture as the user wrote it. Paths are absolute, for a distant worker."""

    name: str
    path: Path
    folder: Path | None
    request: Request


@dataclass(frozen=True)
class Finding:
    """How a job went. `problem` is the line that says why it failed."""

    job: Job
    status: Literal["done", "unchanged", "failed"]
    reading: Reading = Reading()  # noqa: RUF009
    emitters: Sequence[Emitter] = ()
    problem: str = ""


@dataclass(frozen=True)
class Receipt:
    """Whose results a folder holds; and once they are whole, what they rest on and their files."""

    input: str
    format: int = FORMAT
    basis: str = ""
    files: tuple[str, ...] = ()


def read_receipt(folder: Path) -> Receipt | None:
    """Return a folder's receipt, if it has a sound one."""
    try:
        return msgspec.json.decode((folder / RECEIPT_FILE).read_bytes(), type=Receipt)
    except OSError, ValueError:
        return None


def unchanged(job: Job) -> Finding | None:
    """Return the results of an earlier run, if this one would give the same."""
    if job.folder and (receipt := read_receipt(job.folder)) and receipt.format == FORMAT:
        from pdwkit.io.results import read_results  # only here: the workers wait while it loads

        with suppress(PdwkitError):
            if receipt.basis == _basis(job, receipt.files):
                return Finding(job, "unchanged", *read_results(job.folder))
    return None


def run_job(job: Job) -> Finding:
    """Analyse a capture and write its results. Whatever goes wrong is this capture's alone."""
    try:
        return _analysed(job)
    except PdwkitError as error:
        return failure(job, str(error))
    except Exception as error:
        return failure(job, f"could not be analysed ({type(error).__name__}: {cause_of(error)}).")


def failure(job: Job, problem: str) -> Finding:
    """Return a failed job's finding, whose line starts with the capture as the user wrote it."""
    problem = problem.removeprefix(f"{printable(job.path)}: ")
    return Finding(job, "failed", problem=f"{printable(job.name)}: {problem}")


def _analysed(job: Job) -> Finding:
    from pdwkit.analysis import run_analysis
    from pdwkit.io.results import listed_files
    from pdwkit.stages import Stages

    request, folder = job.request, job.folder
    # Taken first, so that a capture which changes meanwhile is analysed again next time.
    inputs = _inputs(job)
    stages = Stages(request.options)
    result = run_analysis(job.path, request.reading, stages, request.group_by, silent)
    if folder:
        _write_receipt(folder, Receipt(printable(job.path)))
        remove_leftovers(folder)
        result.save(folder, report=request.report, also=request.also)
        files = listed_files(folder)
        basis = _basis(job, files, inputs)
        _write_receipt(folder, Receipt(printable(job.path), basis=basis, files=files))
    return Finding(job, "done", result.capture.reading, result.emitters)


def _write_receipt(folder: Path, receipt: Receipt) -> None:
    with replacing(folder / RECEIPT_FILE) as temporary:
        temporary.write_bytes(msgspec.json.encode(receipt))


def _basis(job: Job, files: Sequence[str], inputs: str | None = None) -> str:
    """`pdwkit score` redraws the report, so that is only asked to be there."""
    from pdwkit.io.results import REPORT_FILE

    assert job.folder
    outputs = [
        (job.folder / name).exists() if name == REPORT_FILE else _stamp(job.folder / name)
        for name in files
    ]
    return f"{inputs or _inputs(job)} {outputs}"


def _inputs(job: Job) -> str:
    options, path = job.request.options, job.path
    pair = [path.with_suffix(f".sigmf-{part}") for part in ("meta", "data") if path.name]
    named = [Path(each) for each in (options.library, options.model, options.settings) if each]
    stamps = [_stamp(each) for each in (path, *pair, *named)]
    return f"{version('pdwkit')} {job.request!a} {stamps}"


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
