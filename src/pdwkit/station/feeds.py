"""Any source as a feed of tables, which knows its place."""

import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.io import iq
from pdwkit.io.messages import printable, reading_errors
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table, blocks
from pdwkit.io.tables import load_table
from pdwkit.live.notes import note_fault
from pdwkit.station import files, sockets
from pdwkit.station.decoder import TEXT_FORMATS, Decoder, can_be_cut
from pdwkit.station.intake import Break, Intake, Pieces

_PATIENCE_S = 0.05


@dataclass
class Position:
    """The place in a source: by bytes, or by the rows of a file that is opened whole."""

    decoder: Decoder | None = None
    place: files.Place = field(default_factory=files.Place)
    fingerprint: int = 0
    rows: int = 0
    breaks: int = 0


class Feed(Protocol):
    """With `can_replay`, a restart finds the same pulses. With `is_live`, they take their time."""

    can_replay: bool
    is_live: bool

    @property
    def is_waiting(self) -> bool:
        """Whether all that has come has been read."""

    @property
    def dropped_messages(self) -> int:
        """How many messages came too fast."""

    def steps(self) -> Iterator[list[Table]]:
        """Yield what has come, or nothing after a short wait. The position is then past it."""

    def close(self) -> None:
        """End the steps, after what has come and cannot come again."""


def open_feed(
    source: str, options: ReadOptions, position: Position, *, follow: bool, listen: bool
) -> Feed:
    """Start to read stdin ("-"), an address or a path. The feed keeps `position` up to date."""
    is_address = "://" in source
    if listen and not is_address:
        raise UsageError("--listen needs an address, as in tcp://127.0.0.1:5000.")
    path = None if is_address or source == iq.STDIN else Path(source)
    name = "stdin" if source == iq.STDIN else printable(source)
    if path and (path.is_file() or path.is_dir() or not path.exists()):
        return _open_file(path, name, options, position, follow)

    fresh = Decoder.of(options, path, name)
    if position.decoder and position.decoder.text and not fresh.samples:
        fresh = position.decoder
        fresh.cut(name)
    position.decoder, position.place = fresh, files.Place()
    pieces: Pieces = partial(files.from_pipe, path)
    cannot_wait = False
    if is_address:
        address = sockets.Address.of(source, listen)
        pieces = partial(sockets.from_zmq, address, fresh.samples is not None)
        if address.scheme == sockets.TCP:
            pieces = partial(sockets.from_tcp, address)
        cannot_wait = address.scheme == sockets.SUBSCRIBE
    elif path is None and sys.stdin.isatty():
        raise UsageError("stdin is a terminal. Pipe the pulses in, or name a file or an address.")
    intake = Intake(pieces, cannot_wait=cannot_wait)
    return _Bytes(intake, name, options, position, fresh, can_replay=False, is_live=True)


def _open_file(
    path: Path, name: str, options: ReadOptions, position: Position, follow: bool
) -> Feed:
    with reading_errors(name, "a file"), path.open("rb") as file:
        start = file.read(8)
    is_samples = iq.is_recording(path, options.format)
    kind = (options.format or path.suffix.removeprefix(".")).lower()
    is_whole = not can_be_cut(start) or start.startswith(b"[") or kind.startswith("sigmf")
    if is_samples or (is_whole and not (follow and kind in TEXT_FORMATS)):
        if not follow:
            return _Rows(path, options, position)
        if not is_samples:
            raise PdwkitError(f"{name}: its format cannot be read as it grows. Drop --follow.")
    if is_samples and not options.centre and len(centres := iq.settings_in_name(path)[0]) == 1:
        raise UsageError(f"{name}: to follow it, add --centre {centres.pop() / 1e6:.9g}M.")
    if position.decoder is None or not position.place.offset:
        position.decoder = Decoder.of(options, path, name)
    intake = Intake(partial(files.from_file, path, replace(position.place), follow))
    return _Bytes(intake, name, options, position, position.decoder, True, is_live=follow)


@dataclass
class _Bytes:
    intake: Intake
    name: str
    options: ReadOptions
    position: Position
    decoder: Decoder
    can_replay: bool
    is_live: bool
    closed: bool = False
    has_worked: bool = False

    @property
    def is_waiting(self) -> bool:
        return self.intake.is_empty

    @property
    def dropped_messages(self) -> int:
        return self.intake.dropped_messages

    def steps(self) -> Iterator[list[Table]]:
        position, decoder = self.position, self.decoder
        while not (self.closed and self.can_replay):
            if (piece := self.intake.take(_PATIENCE_S)) is None:
                if self.closed and not decoder.samples:
                    decoder.cut(self.name)
                yield list(decoder.finish(self.name, self.options))
                return
            tables = []
            if isinstance(piece, Break):
                position.place, position.breaks = files.Place(), position.breaks + 1
                note_fault(piece.note, position.breaks - 1, position.breaks)
                decoder.cut(self.name)
            elif piece:
                tables = self._decoded(piece)
                if self.can_replay:
                    position.place.advance(piece)
            yield tables

    def close(self) -> None:
        self.closed = True
        self.intake.close()

    def _decoded(self, data: bytes) -> list[Table]:
        """Once a socket has worked, what it cannot read is one peer's fault and not the end."""
        tables, position, decoder = [], self.position, self.decoder
        try:
            for table in decoder.push(data, self.name, self.options):
                tables.append(table)
                self.has_worked = True
        except PdwkitError as error:
            if not (self.has_worked and "://" in self.name):
                raise
            position.breaks += 1
            note_fault(
                f"Skipped what cannot be read. {error}", position.breaks - 1, position.breaks
            )
            if decoder.arrow:
                decoder.arrow.cut()
        return tables


class _Rows:
    """A finished file in a format that has to be opened as a whole."""

    can_replay, is_live, is_waiting, dropped_messages = True, False, False, 0

    def __init__(self, path: Path, options: ReadOptions, position: Position) -> None:
        self._table, self._position, self._closed = load_table(path, options), position, False
        for note in self._table.notes:
            logging.getLogger("pdwkit").info("%s: %s", self._table.name, note)
        if (fingerprint := files.fingerprint(path)) != position.fingerprint:
            if position.rows:
                note_fault(f"{printable(path)} is another file, and is read from its start.", 0, 1)
            position.fingerprint, position.rows = fingerprint, 0

    def steps(self) -> Iterator[list[Table]]:
        table = self._table
        with reading_errors(table.name, "a table"):
            for block in blocks(table.frame.slice(self._position.rows)):
                if self._closed:
                    return
                self._position.rows += len(block)
                yield [replace(table, frame=block)]

    def close(self) -> None:
        self._closed = True
