"""A stream on stdout: JSON Lines for a program, or a live table for a person."""

import errno
import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic
from typing import Any, Protocol

import msgspec

from pdwkit import events
from pdwkit.errors import PdwkitError
from pdwkit.io.messages import counted
from pdwkit.live.sightings import Sighting
from pdwkit.pipeline import Pipeline
from pdwkit.report.table import Column, emitter_columns
from pdwkit.report.terminal import layout, print_table, print_text
from pdwkit.stdout import drop_stdout

_REDRAW_S = 0.25
_MOVABLE = ("pa_db", "sensor", "pw_us", "rf_pattern", "identity")
_FAULTS = ("late", "bad_lines", "rows_left_out", "clock_resets", "breaks", "dropped_messages")


class Display(Protocol):
    """`is_closed` says that nobody reads on."""

    is_closed: bool

    def show(self, found: Sequence[events.Event]) -> None:
        """Give out events."""

    def end(self, summary: Mapping[str, Any] | None) -> None:
        """Give out the summary, if the stream has got so far."""


@contextmanager
def _writing(display: Display) -> Iterator[None]:
    """Once stdout has failed it takes everything, so that the log can still be completed."""
    try:
        yield
    except OSError as error:
        has_hung_up = error.errno == errno.EIO and stat.S_ISCHR(
            os.fstat(sys.stdout.fileno()).st_mode
        )
        display.is_closed = True
        drop_stdout()
        if not (has_hung_up or isinstance(error, BrokenPipeError)):
            raise PdwkitError(
                f"stdout: cannot be written ({error.strerror}). Send the events elsewhere."
            ) from error


class JsonLines:
    """An object for each event but `labelled`."""

    def __init__(self) -> None:
        self.is_closed = False
        self._encoder = msgspec.json.Encoder(enc_hook=lambda numbers: numbers.tolist())

    def show(self, found: Sequence[events.Event]) -> None:
        self._write([event for event in found if event["event"] != "labelled"])

    def end(self, summary: Mapping[str, Any] | None) -> None:
        self._write([summary] if summary else [])

    def _write(self, objects: Sequence[Mapping[str, Any]]) -> None:
        if objects:
            with _writing(self):
                sys.stdout.buffer.write(self._encoder.encode_lines(objects))
                sys.stdout.buffer.flush()


class LiveTable:
    """The emitters on the air, redrawn in place; and at the end, all that are remembered."""

    is_closed = False

    def __init__(self, pipeline: Pipeline) -> None:
        from rich.live import Live

        self._pipeline, self._due_s = pipeline, 0.0
        self._live = Live(
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=sys.stderr.isatty(),
        )
        self._live.start()

    def show(self, found: Sequence[events.Event]) -> None:
        from rich.text import Text

        if monotonic() >= self._due_s:
            sightings = self._pipeline.sightings
            on_air = [sighting for sighting in sightings if not sighting.lost]
            lines = [
                f"{counted(self._pipeline.reading.rows, 'pulse')}; "
                f"{counted(len(on_air), 'emitter')} on the air, {len(sightings) - len(on_air):,} "
                "lost. Ctrl-C ends.",
                "",
                *layout(_columns(on_air), _MOVABLE, self._live.console.width),
            ]
            with _writing(self):
                self._live.update(Text("\n".join(lines), no_wrap=True), refresh=True)
            self._due_s = monotonic() + _REDRAW_S

    def end(self, summary: Mapping[str, Any] | None) -> None:
        with _writing(self):
            self._print_last(summary)

    def _print_last(self, summary: Mapping[str, Any] | None) -> None:
        self._live.stop()
        if summary:
            sightings = self._pipeline.sightings
            faults = "".join(f"; {key}: {summary[key]:,}" for key in _FAULTS if summary[key])
            pulses = counted(summary["pulses"], "pulse")
            print_text(
                f"{counted(len(sightings), 'emitter')} in {pulses}{faults}\n".replace("_", " ")
            )
            status = Column("status", ["lost" if each.lost else "on air" for each in sightings])
            print_table([*_columns(sightings), status], _MOVABLE)


def _columns(sightings: Sequence[Sighting]) -> list[Column]:
    emitters = [sighting.latest for sighting in sightings]
    ids, *others = emitter_columns(emitters)
    return [replace(ids, cells=[events.short_id(each.id) for each in emitters]), *others]
