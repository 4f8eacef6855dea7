"""What an analysis returns."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pdwkit.arrays import IntArray
from pdwkit.emitters import Emitter
from pdwkit.io.capture import Capture
from pdwkit.io.results import REPORT_FILE, labelled, write_results


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`labels` has the id of each input row's emitter, or -1; `emitters` describes each id."""

    labels: IntArray
    emitters: tuple[Emitter, ...]
    capture: Capture

    def to_frame(self) -> pl.DataFrame:
        """Return the input's rows with their `emitter`, as `pulses.parquet` holds them."""
        return labelled(self.capture, self.labels).collect()

    def save(self, folder: str | Path, *, report: bool = True, also: Collection[str] = ()) -> None:
        """Write the result files, all or none. `also` may ask for "csv" and "sigmf"."""
        extra = {REPORT_FILE: self._write_report} if report else {}
        write_results(folder, self.capture, self.labels, self.emitters, formats=also, extra=extra)

    def _write_report(self, path: Path) -> None:
        from pdwkit.report.page import render_page

        page = render_page(self.capture.reading, self.emitters, self.capture.batches(), self.labels)
        path.write_text(page, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Result: {len(self.labels):,} pulses, {len(self.emitters):,} emitters>"

    def _repr_html_(self) -> str:
        from pdwkit.report.notebook import summary_html

        return summary_html(self.capture.reading, self.emitters)
