"""What an analysis returns."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from pdwkit.ahead import ahead
from pdwkit.arrays import IntArray
from pdwkit.emitters import Emitter
from pdwkit.io.capture import Capture
from pdwkit.io.results import labelled, write_results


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
        page = self._page if report else None
        write_results(folder, self.capture, self.labels, self.emitters, formats=also, report=page)

    def _page(self, capture: Capture) -> str:
        from pdwkit.report.page import render_page

        batches = chain.from_iterable(ahead(capture.batches(), 2))
        return render_page(capture.reading, self.emitters, batches, self.labels)

    def __repr__(self) -> str:
        return f"<Result: {len(self.labels):,} pulses, {len(self.emitters):,} emitters>"

    def _repr_html_(self) -> str:
        from pdwkit.report.notebook import summary_html

        return summary_html(self.capture.reading, self.emitters)
