"""What a stream keeps on disk: its checkpoint, its pulse log and its list of emitters."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from glob import escape
from pathlib import Path
from time import monotonic

from pdwkit import events
from pdwkit.errors import PdwkitError
from pdwkit.files import remove_leftovers, replacing
from pdwkit.io.folders import check_writable
from pdwkit.io.messages import counted, printable
from pdwkit.io.results import EMITTERS_FILE, PULSES_FILE, write_emitters
from pdwkit.live.stored import restore, store
from pdwkit.pipeline import Pipeline, State
from pdwkit.station.feeds import Position
from pdwkit.station.pulse_log import PulseLog
from pdwkit.station.settings import Keeping

_KIND = "stream's checkpoint"
# A slow source's log gets a new file after so long, however few rows it has.
_LONGEST_OPEN_S = 600.0
# No more ids than this are given out between checkpoints. After a crash, a source that cannot be
# read again skips as many, so that none stands for two emitters.
_UNSAVED_IDS = 1000
# Saving takes no more than about this share of the time, however often it is asked for.
_SAVING_SHARE = 0.2


@dataclass
class Checkpoint:
    """All that a restart needs. `exact` says that no event given out has a meaning beyond it."""

    pipeline: State
    position: Position = field(default_factory=Position)
    log: PulseLog = field(default_factory=PulseLog)
    exact: bool = True


class Archive:
    """Commits the state, the place in the source and the closed log files together."""

    def __init__(self, keeping: Keeping, fresh: State) -> None:
        self._keeping, path = keeping, keeping.checkpoint
        self.saved = Checkpoint(fresh)
        is_new = not (path and path.exists())
        if path and not is_new:
            self.saved = restore(path, _KIND, Checkpoint)
            _carry_options(self.saved.pipeline, fresh, path)
            rows = counted(self.saved.pipeline.reader.rows, "pulse")
            logging.getLogger("pdwkit").info("%s: going on after %s.", printable(path), rows)
        if keeping.out:
            check_writable(keeping.out)
            if (keeping.out / PULSES_FILE).exists():
                raise PdwkitError(
                    f"{printable(keeping.out)}: holds the results of `pdwkit analyze`. "
                    "Choose another --out."
                )
            self.saved.log.check_place(keeping.out, is_new)
            self.saved.log.publish(keeping.out)
        self.pipeline = Pipeline.from_state(self.saved.pipeline)
        self._opened_s, self._due_s = monotonic(), monotonic() + keeping.checkpoint_every
        self._saved_rows, self._saved_ids = self.pipeline.reading.rows, math.inf
        self._has_news = False

    def begin(self, *, can_replay: bool) -> None:
        """Make sure that no id which a killed run may have given out is given again."""
        if self._keeping.checkpoint:
            counts = self.pipeline.state.counts
            if not self.saved.exact:
                counts.next_id += 0 if can_replay else _UNSAVED_IDS
                counts.next_provisional_id += _UNSAVED_IDS
            self.commit()

    def record(self, found: Sequence[events.Event]) -> None:
        """Log events that are about to be given out, and commit if it is time."""
        log, out = self.saved.log, self._keeping.out
        self._has_news |= bool(found)
        for event in found if out else ():
            log.add(event)
            if event["event"] == "labelled" and log.open_rows >= self._keeping.log_rows:
                self._close_file()
        if monotonic() - self._opened_s > _LONGEST_OPEN_S:
            self._close_file()
        if self._ids > self._saved_ids + _UNSAVED_IDS:
            self.commit()

    def commit_if_due(self, *, is_slow: bool) -> None:
        """Commit if the time has come and there is something new."""
        has_news = self._has_news or self._saved_rows != self.pipeline.reading.rows
        if has_news and monotonic() >= self._due_s:
            self.commit(is_slow=is_slow)

    def commit(self, *, last: bool = False, is_slow: bool = False) -> None:
        """Write the checkpoint, and then show the log files that it counts.

        A source that `is_slow` may take hours to fill a file, so its other rows are shown too.
        """
        start_s, path, out = monotonic(), self._keeping.checkpoint, self._keeping.out
        if last:
            self._close_file()
        if path:
            self.saved.exact = last
            store(path, _KIND, self.saved)
            self._saved_ids = self._ids
        if out:
            self.saved.log.publish(out)
            if is_slow or last:
                origin_ns = self.pipeline.reading.time_origin_ns
                self.saved.log.show_open(out, origin_ns, self.pipeline.waiting())
            self.list_emitters()
        # Rows that were not shown are news until the source slows down.
        self._saved_rows, self._has_news = self.pipeline.reading.rows, not is_slow
        rest_s = (monotonic() - start_s) * (1 / _SAVING_SHARE - 1)
        self._due_s = monotonic() + max(self._keeping.checkpoint_every, rest_s)

    def list_emitters(self) -> None:
        """Renew emitters.json, from which `pdwkit library add` names them."""
        if out := self._keeping.out:
            emitters = [sighting.latest for sighting in self.pipeline.sightings]
            with replacing(out / EMITTERS_FILE) as temporary:
                write_emitters(temporary, self.pipeline.reading, emitters)

    @property
    def _ids(self) -> int:
        counts = self.pipeline.state.counts
        return counts.next_id + counts.next_provisional_id

    def _close_file(self) -> None:
        self._opened_s = monotonic()
        if (out := self._keeping.out) and self.saved.log.has_news:
            self.saved.log.close_file(out, self.pipeline.reading.time_origin_ns)
            self._has_news = True


@contextmanager
def alone_with(keeping: Keeping) -> Iterator[None]:
    """Keep other streams from the checkpoint and the log, and clear up after a killed one."""
    checkpoint = [keeping.checkpoint] if keeping.checkpoint else []
    with ExitStack() as stack:
        for path in checkpoint + ([keeping.out / EMITTERS_FILE] if keeping.out else []):
            import filelock  # only here: it loads asyncio

            try:
                stack.enter_context(filelock.FileLock(path.with_name(f".{path.name}.lock"), 0))
                remove_leftovers(path.parent, escape(path.name))
            except filelock.Timeout:
                raise PdwkitError(
                    f"{printable(path)}: another stream is using it. Stop that, or name another."
                ) from None
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", None) or "it is no file's name"
                raise PdwkitError(
                    f"{printable(path)}: cannot be written ({reason}). Choose another place."
                ) from error
        yield


def _carry_options(saved: State, fresh: State, path: Path) -> None:
    """Take the library and the model from this run. The other options are part of the state."""
    asked = fresh.options
    saved.options = replace(
        saved.options, library=asked.library, receiver=asked.receiver, model=asked.model
    )
    before = vars(saved.options) | vars(saved.timing) | vars(saved.reader.options)
    for name, value in (vars(asked) | vars(fresh.timing) | vars(fresh.reader.options)).items():
        if before[name] != value:
            option = f"--{name.replace('_', '-')}"
            values = before[name] if isinstance(before[name], list) else [before[name]]
            was = " ".join(f"{option} {each}" for each in values if each is not None)
            raise PdwkitError(
                f"{printable(path)}: was made with {printable(was) or f'no {option}'}. "
                "Run with the same, or start afresh with another --checkpoint."
            )
