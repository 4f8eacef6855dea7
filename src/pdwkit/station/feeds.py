"""Any source as a feed of pulses, each with the place in the source after it."""

import copy
import logging
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from pdwkit.ahead import all_ready
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.io import iq, json_lines
from pdwkit.io.chunks import Chunk, ChunkReader
from pdwkit.io.messages import printable, reading_errors
from pdwkit.io.table import Table, blocks
from pdwkit.io.tables import load_table
from pdwkit.live.notes import note_fault
from pdwkit.station import sockets
from pdwkit.station.decoder import TEXT_FORMATS, Decoder, can_be_cut
from pdwkit.station.following import Place, from_file
from pdwkit.station.intake import CHUNK_BYTES, Break, Intake, Piece, Pieces, size_of
from pdwkit.station.pipes import from_pipe
from pdwkit.station.senders import Senders

# Enough to keep the decoder busy through a slow batch, and to give the pipeline several at once.
_STEPS_AHEAD = 4


@dataclass
class Position:
    """The place in a source: by bytes, or by the rows of a file that is opened whole."""

    decoder: Decoder = field(default_factory=Decoder)
    place: Place = field(default_factory=Place)
    fingerprint: int = 0
    rows: int = 0
    breaks: int = 0

    def count_break(self, note: str) -> None:
        """Count and report that the source does not go on as it was."""
        self.breaks += 1
        note_fault(note, self.breaks - 1, self.breaks)


@dataclass(frozen=True)
class Step:
    """What has come, which is nothing after a short wait. With `is_all`, no more had come."""

    chunks: list[Chunk]
    position: Position
    is_all: bool = False


@dataclass(frozen=True)
class Feed:
    """With `is_live`, pulses take their time. Only a source that cannot replay has an `intake`."""

    steps: Iterator[Step]
    is_live: bool
    intake: Intake | None = None

    def __iter__(self) -> Iterator[Step]:
        """Yield the steps that are ready as one, while the next are decoded on another core."""
        for ready in all_ready(self.steps, _STEPS_AHEAD):
            yield replace(ready[-1], chunks=[chunk for step in ready for chunk in step.chunks])


def open_feed(
    source: str, reader: ChunkReader, position: Position, *, follow: bool, listen: bool
) -> Feed:
    """Start to read stdin ("-"), an address or a path, going on from a reader and a position."""
    is_address, options = "://" in source, reader.options
    reader, position = reader.copy(), copy.deepcopy(position)
    if listen and not is_address:
        raise UsageError("--listen needs an address, as in tcp://127.0.0.1:5000.")
    path = None if is_address or source == iq.STDIN else Path(source)
    name = "stdin" if source == iq.STDIN else printable(source)
    if path and (path.is_file() or path.is_dir() or not path.exists()):
        return _open_file(path, name, reader, position, follow)

    fresh = Decoder.of(options, path, name)
    if position.decoder.text and not fresh.samples:
        fresh = position.decoder
        fresh.cut(name)
    position.decoder, position.place = fresh, Place()
    pieces: Pieces = partial(from_pipe, path)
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
    return Feed(_decoded(iter(intake.take, None), name, reader, position, intake), True, intake)


def _open_file(
    path: Path, name: str, reader: ChunkReader, position: Position, follow: bool
) -> Feed:
    options = reader.options
    with reading_errors(name, "a file"), path.open("rb") as file:
        start = file.read(CHUNK_BYTES)
    is_samples = iq.is_recording(path, options.format)
    kind = (options.format or path.suffix.removeprefix(".")).lower()
    is_whole = not can_be_cut(start) or json_lines.is_list(start) or kind.startswith("sigmf")
    if is_samples or (is_whole and not (follow and kind in TEXT_FORMATS)):
        if not follow:
            return Feed(
                _rows(load_table(path, options), _fingerprint(path), reader, position), False
            )
        if not is_samples:
            raise PdwkitError(f"{name}: its format cannot be read as it grows. Drop --follow.")
    if is_samples and not options.centre and len(centres := iq.settings_in_name(path)[0]) == 1:
        raise UsageError(f"{name}: to follow it, add --centre {centres.pop() / 1e6:.9g}M.")
    if position.place.inode is None:
        position.decoder = Decoder.of(options, path, name)
    return Feed(_decoded(from_file(path, position.place, follow), name, reader, position), follow)


def _decoded(
    pieces: Iterable[Piece],
    name: str,
    reader: ChunkReader,
    position: Position,
    intake: Intake | None = None,
) -> Iterator[Step]:
    options, has_worked = reader.options, False
    senders = Senders(position.decoder, name, options)

    def read(tables: Iterable[Table]) -> None:
        nonlocal has_worked
        position.decoder = senders.current
        try:
            for table in tables:
                chunks.append(reader.chunk(table))
                has_worked = True
        except PdwkitError as error:
            # Once a socket has worked, what it cannot read is one peer's fault.
            if not (has_worked and "://" in name):
                raise
            position.count_break(f"Skipped what cannot be read. {error}")
            if position.decoder.arrow:
                position.decoder.arrow.cut()

    chunks: list[Chunk] = []
    try:
        for piece in pieces:
            if isinstance(piece, Break):
                position.count_break(piece.note)
                if piece.cuts:
                    senders.current.cut(name)
            elif piece:
                for data in senders.turns(piece) if isinstance(piece, list) else [piece]:
                    read(senders.current.push(data, name, options))
            is_all = not isinstance(piece, Break) and size_of(piece) < CHUNK_BYTES
            yield Step(chunks, copy.deepcopy(position), is_all)
            chunks = []
        for decoder in senders.each():
            if intake and intake.is_closed and not decoder.samples:
                decoder.cut(name)
            read(decoder.finish(name, options))
    except PdwkitError:
        if intake:
            yield Step(chunks, position)
        raise
    yield Step(chunks, position)


def _rows(
    table: Table, fingerprint: int, reader: ChunkReader, position: Position
) -> Iterator[Step]:
    """Go through a finished file in a format that has to be opened as a whole."""
    for note in table.notes:
        logging.getLogger("pdwkit").info("%s: %s", table.name, note)
    if fingerprint != position.fingerprint:
        if position.rows:
            position.count_break(f"{table.name} is another file, and is read from its start.")
        position.fingerprint, position.rows = fingerprint, 0
    with reading_errors(table.name, "a table"):
        for block in blocks(table.frame.slice(position.rows)):
            position = replace(position, rows=position.rows + len(block))
            yield Step([reader.chunk(replace(table, frame=block))], position)


def _fingerprint(path: Path) -> int:
    """Return a number that changes if a finished file is another."""
    with reading_errors(printable(path), "a file"), path.open("rb") as file:
        head, size = file.read(CHUNK_BYTES), path.stat().st_size
        file.seek(max(size - CHUNK_BYTES, 0))
        return zlib.crc32(head + file.read()) + (size << 32)
