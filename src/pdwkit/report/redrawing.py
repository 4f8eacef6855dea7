"""Putting the truth into a result folder's report."""

import logging
from pathlib import Path

import polars as pl

from pdwkit.errors import PdwkitError
from pdwkit.files import replacing
from pdwkit.io.messages import printable, reading_errors
from pdwkit.io.results import REPORT_FILE, listed_files, open_results, read_results

log = logging.getLogger("pdwkit")


def redraw(folder: Path, truth: pl.Series, labels: pl.Series) -> None:
    """Draw the report again, if the folder has one that its run wrote."""
    if not ((folder / REPORT_FILE).is_file() and REPORT_FILE in listed_files(folder)):
        return
    from pdwkit.report.page import render_page

    try:
        reading, emitters = read_results(folder)
        with reading_errors(printable(folder), "a result folder"):
            batches = open_results(folder).batches()
            page = render_page(reading, emitters, batches, labels.to_numpy(), truth=truth)
        with replacing(folder / REPORT_FILE) as temporary:
            temporary.write_text(page, encoding="utf-8")
    except PdwkitError as error:  # the scores stand without the page
        log.warning("The report is left as it was. %s", error)
    else:
        log.info("%s now shows the truth.", printable(folder / REPORT_FILE))
