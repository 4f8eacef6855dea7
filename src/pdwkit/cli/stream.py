"""`pdwkit stream`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from pdwkit.cli.parameters import DEFAULT_ANALYSIS, DEFAULT_READING, Analysis, Flag, Reading
from pdwkit.errors import UsageError
from pdwkit.heap import share_one_heap
from pdwkit.live.timing import Timing
from pdwkit.station.settings import Keeping
from pdwkit.station.signals import stop_signals

_KEEPING, _TIMING = Keeping(), Timing()


def stream(
    source: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    follow: Flag = False,
    listen: Flag = False,
    json: Flag = False,
    flush: float = 1.0,
    timing: Annotated[Timing, Parameter(name="*")] = _TIMING,
    keeping: Annotated[Keeping, Parameter(name="*", group="Keeping")] = _KEEPING,
    reading: Reading = DEFAULT_READING,
    options: Analysis = DEFAULT_ANALYSIS,
) -> None:
    """Sort, describe and identify the emitters of a live source.

    Args:
        source: A file; - for stdin; tcp://HOST:PORT; or ZeroMQ's zmq://HOST:PORT (SUB) or
            zmq+pull://HOST:PORT. With no HOST, as in tcp://:5000, it listens on this machine alone.
        follow: At the end of a file, wait for it to grow.
        listen: Listen at the address, in place of connecting to it.
        json: Print the events as JSON Lines, even on a terminal.
        flush: The seconds after which pulses that wait for their batch give provisional events.
    """
    if not flush > 0:
        raise UsageError(f"--flush: {flush} is not a positive number of seconds. inf is never.")
    share_one_heap()  # before the imports, whose threads would get heaps of their own
    with stop_signals() as stop:
        from pdwkit.io.chunks import ChunkReader
        from pdwkit.pipeline import State
        from pdwkit.station.archive import Archive, alone_with
        from pdwkit.station.display import JsonLines, LiveTable
        from pdwkit.station.feeds import open_feed
        from pdwkit.station.running import Station

        with alone_with(keeping):
            archive = Archive(keeping, State(options, timing, ChunkReader(reading)))
            reader, position = archive.saved.pipeline.reader, archive.saved.position
            feed = open_feed(source, reader, position, follow=follow, listen=listen)
            as_table = sys.stdout.isatty() and not json
            display = LiveTable(archive.pipeline) if as_table else JsonLines()
            can_pause = not feed.intake and keeping.checkpoint is not None
            Station(feed, archive, display, can_pause).run(flush, stop)
