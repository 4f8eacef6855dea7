"""`pdwkit extract`."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pdwkit.cli.progress import progress_bar
from pdwkit.errors import UsageError
from pdwkit.files import is_among
from pdwkit.io.messages import printable
from pdwkit.io.options import ReadOptions


def extract(
    recording: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    out: Path | None = None,
    format: str | None = None,
    rate: str | None = None,
    centre: Annotated[str | None, Parameter(alias="--center")] = None,
) -> None:
    """Find the pulses in an IQ recording, and measure arrival, width, amplitude and frequency.

    Args:
        recording: A SigMF, WAV or raw file, or - for standard input.
        out: The table to write: .parquet, .csv, .tsv, .jsonl, .arrow or .h5. Default: CSV on
            standard output.
        format: cu8, cs8, cs16, cf32, wav or sigmf, when the file's name does not tell.
        rate: The sample rate, as in 250k, when neither a header nor the name tells.
        centre: The centre frequency, as in 433.92M. Without one, frequencies are offsets.
    """
    from pdwkit.io.iq_pulses import read_recording
    from pdwkit.io.table import blocks
    from pdwkit.io.tables import check_table_path, write_table

    options = ReadOptions(format=format, rate=rate, centre=centre)
    if out is not None:
        # Samples from a pipe cannot be read again, so a bad --out has to show before they are.
        check_table_path(out)
        if is_among(out, [Path(recording)]):
            raise UsageError(f"{printable(out)}: is the recording itself. Choose another --out.")
    with progress_bar() as progress, _interrupt_ends_input() if recording == "-" else nullcontext():
        table = read_recording(recording, options, progress)
    for note in table.notes:
        logging.getLogger("pdwkit").info("%s: %s", table.name, note)
    if out is not None:
        write_table(table.frame, out)
        return
    print(",".join(table.columns))
    for block in blocks(table.frame):
        sys.stdout.write(block.write_csv(include_header=False))


@contextmanager
def _interrupt_ends_input() -> Iterator[None]:
    """Keep the pulses of a live pipe, which has no other end than Ctrl-C. A second one aborts."""

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def end_input(*_: object) -> None:
        restore()
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), sys.stdin.fileno())

    handlers = {each: signal.signal(each, end_input) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        restore()
