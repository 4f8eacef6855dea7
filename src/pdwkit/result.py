"""What an analysis returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pdwkit.arrays import IntArray
from pdwkit.emitters import Emitter
from pdwkit.io.capture import Capture
from pdwkit.io.results import Describe, labelled, write_results


@dataclass(frozen=True)
class Output:
    """Where the result files go, and which are wanted."""

    folder: str | Path
    report: bool
    also: Collection[str]

    def write(self, capture: Capture, labels: IntArray, describe: Describe) -> tuple[Emitter, ...]:
        """Write the files, and return the emitters."""

        def page(copy: Capture, emitters: Sequence[Emitter]) -> str:
            from pdwkit.report.page import render_page

            return render_page(copy.reading, emitters, copy.batches_ahead(), labels)

        report = page if self.report else None
        return write_results(
            self.folder, capture, labels, describe, formats=self.also, report=report
        )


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
        Output(folder, report, also).write(self.capture, self.labels, lambda _: self.emitters)

    def __repr__(self) -> str:
        return f"<Result: {len(self.labels):,} pulses, {len(self.emitters):,} emitters>"

    def _repr_html_(self) -> str:
        from pdwkit.report.notebook import summary_html

        return summary_html(self.capture.reading, self.emitters)
