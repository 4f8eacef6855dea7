"""A job for each capture, with a folder that is its alone and stays so from run to run."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pdwkit.errors import PdwkitError
from pdwkit.identities import BUILT_IN
from pdwkit.io.folders import captures_in
from pdwkit.io.messages import printable
from pdwkit.survey.jobs import RECEIPT_FILE, Job, Request, read_receipt
from pdwkit.survey.summary import SUMMARY_FILE, is_summary

# With its mark and a temporary file's prefix, a name stays under the usual limit of 255 bytes.
_LONGEST_NAME_BYTES = 200


def plan(files: Sequence[Path], out: Path | None, request: Request) -> list[Job]:
    """Return a job for each file, and for each capture in a folder.

    One that is named twice, or by both halves of SigMF, has one job.
    """
    request = _with_absolute_paths(request)
    names: dict[Path, str] = {}
    for file in (each for named in files for each in captures_at(named)):
        names.setdefault(Path(os.path.abspath(file)), str(file))  # noqa: PTH100 - keeps links
    for path in [each for each in names if each.suffix == ".sigmf-data"]:
        if path.with_suffix(".sigmf-meta") in names:
            del names[path]
    alike = Counter(_plain_name(path).casefold() for path in names)
    jobs = [
        Job(name, path, out and _folder(out.absolute(), path, alike), request)
        for path, name in names.items()
    ]
    _check_apart(jobs)
    return jobs


def _check_apart(jobs: Sequence[Job]) -> None:
    """Refuse an input that another capture's results could replace or remove."""
    owners = {job.folder.resolve(): job for job in jobs if job.folder}
    for job in jobs:
        if (owner := owners.get(job.path.resolve().parent, job)) is not job:
            raise PdwkitError(
                f"{printable(job.name)}: is an input, and lies where the results of "
                f"{printable(owner.name)} would go. Use another --out."
            )


def captures_at(path: Path) -> list[Path]:
    """Return a folder's captures, or else the path itself."""
    if not path.is_dir():
        return [path]
    found = [each for each in captures_in(path) if not is_summary(each)]
    if not found:
        raise PdwkitError(f"{printable(path)}: is a folder with no capture in it. Name the files.")
    return found


def _folder(out: Path, path: Path, alike: Counter[str]) -> Path:
    """Use the capture's name; with a mark made from its path, if another has a claim to that."""
    name = _plain_name(path)
    plain = out / name
    marked = out / f"{name}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
    receipt = read_receipt(plain)
    if receipt and receipt.input == printable(path):
        return plain
    if (marked / RECEIPT_FILE).exists() or alike[name.casefold()] > 1:
        return marked
    # A capture that is gone was most likely moved here, and its results are not to count twice.
    is_free = not Path(receipt.input).exists() if receipt else _is_vacant(plain)
    return plain if is_free and name.casefold() != SUMMARY_FILE else marked


def _is_vacant(folder: Path) -> bool:
    try:
        return all(each.name.startswith(".") for each in folder.iterdir())
    except OSError as error:
        return isinstance(error, FileNotFoundError)


def _plain_name(path: Path) -> str:
    stem = Path(path.name.removesuffix(".gz")).stem.lstrip(".") or "capture"
    return os.fsencode(stem)[:_LONGEST_NAME_BYTES].decode(errors="ignore") or "capture"


def _with_absolute_paths(request: Request) -> Request:
    options = request.options

    def absolute(file: str | Path | None) -> str | None:
        return str(Path(file).absolute()) if file else None

    library = BUILT_IN if options.library == BUILT_IN else absolute(options.library)
    model, settings = absolute(options.model), absolute(options.settings)
    return replace(
        request, options=replace(options, library=library, model=model, settings=settings)
    )
