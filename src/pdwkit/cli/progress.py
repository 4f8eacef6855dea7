"""A progress bar on stderr, for work that turns out to be long."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pdwkit.progress import Progress, silent

# Work that ends sooner than this shows no bar.
_PATIENCE_S = 0.5


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield the callback that moves the bar. Without a terminal there is no bar."""
    if not sys.stderr.isatty():
        yield silent
        return

    import rich.console
    import rich.progress

    bar = rich.progress.Progress(
        console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False
    )
    task = bar.add_task("", total=None)
    shown_from = time.monotonic() + _PATIENCE_S

    def move(step: str, done: int, total: int | None) -> None:
        bar.update(task, description=step, completed=done, total=total)
        if time.monotonic() > shown_from:
            bar.start()

    try:
        yield move
    finally:
        bar.stop()
