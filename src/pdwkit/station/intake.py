"""A source read by a thread of its own, so that it is not kept waiting while a batch is sorted."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pdwkit.live.notes import note_fault

# A few seconds of the fastest common software radios. Beyond it, the source is held back.
MAX_BYTES = 16 << 20
# The most that is read at once, which is what a pipe can hold; and that is decoded at once, which
# is enough that the cost of a call vanishes.
READ_BYTES, CHUNK_BYTES = 1 << 20, 2 << 20
# How long a silent source is waited for, before signals and flushes have their turn.
PATIENCE_S = 0.05


@dataclass(frozen=True)
class Break:
    """What follows does not continue what came before: a new connection, or a new file.

    Where senders are told apart, only one has ended, and it `cuts` nothing short.
    """

    note: str
    cuts: bool = True


Messages = list[tuple[int, bytes]]
"""Each has a number for its sender."""
Piece = bytes | Messages | Break
Pieces = Callable[[threading.Event], Iterator[Piece]]
"""Yields what a source sends, until it ends or the event is set."""


def size_of(piece: Piece) -> int:
    """Return how many bytes a piece brings."""
    if isinstance(piece, list):
        return sum(len(data) for _, data in piece)
    return len(piece) if isinstance(piece, bytes) else 0


class Intake:
    """A bounded queue. A source that `cannot_wait` loses the messages that find it full."""

    def __init__(self, pieces: Pieces, *, cannot_wait: bool = False) -> None:
        self.dropped_messages = 0
        self._cannot_wait = cannot_wait
        self._queue: deque[Piece | BaseException | None] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._closed = threading.Event()
        threading.Thread(target=self._read, args=(pieces,), daemon=True).start()

    @property
    def is_closed(self) -> bool:
        """Whether it was closed, as opposed to its source having ended."""
        return self._closed.is_set()

    def take(self) -> Piece | None:
        """Return what has come, which is no bytes after a vain wait; or None at the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue, PATIENCE_S)
            parts: list[Any] = []
            size = 0
            while self._queue and size < CHUNK_BYTES and isinstance(self._queue[0], bytes | list):
                parts.append(self._queue.popleft())
                size += size_of(parts[-1])
            self._bytes -= size
            self._changed.notify()
            if self._queue and not parts:
                if isinstance(piece := self._queue.popleft(), BaseException):
                    raise piece
                return piece
        return [*chain(*parts)] if parts and isinstance(parts[0], list) else b"".join(parts)

    def close(self) -> None:
        """Read no more. What has come can still be taken, and then the source has ended."""
        with self._changed:
            self._queue.append(None)
            self._closed.set()
            self._changed.notify_all()

    def _read(self, pieces: Pieces) -> None:
        try:
            for piece in pieces(self._closed):
                self._put(piece, size_of(piece))
                if self._closed.is_set():
                    return
            self._put(None, 0)
        except BaseException as error:  # raised again in the thread that takes it
            self._put(error, 0)

    def _put(self, piece: Piece | BaseException | None, size: int) -> None:
        with self._changed:
            if self._cannot_wait and size and self._bytes >= MAX_BYTES:
                self.dropped_messages += 1
                text = "The source is too fast and cannot be held back: a message was dropped."
                note_fault(text, self.dropped_messages - 1, self.dropped_messages)
                return
            self._changed.wait_for(lambda: self._bytes < MAX_BYTES or self._closed.is_set())
            self._queue.append(piece)
            self._bytes += size
            self._changed.notify()
