"""A stream from its first pulse to its last event."""

from collections.abc import Sequence
from time import monotonic

from pdwkit import events
from pdwkit.errors import PdwkitError
from pdwkit.station.archive import Archive
from pdwkit.station.display import Display
from pdwkit.station.feeds import Feed

# A flush sorts the waiting pulses anew, and takes no more than about this share of the time.
_FLUSHING_SHARE = 0.25
# The first flush of all may take long because it compiles, which says nothing of the next.
_LONGEST_REST_S = 5.0


class Station:
    """Joins a feed, the archive's pipeline and a display.

    With `can_pause`, a stop leaves the waiting pulses in the checkpoint, so that a restart ends as
    an unbroken run would.
    """

    def __init__(self, feed: Feed, archive: Archive, display: Display, can_pause: bool) -> None:
        self._feed, self._archive, self._display = feed, archive, display
        self._pipeline, self._can_pause = archive.pipeline, can_pause
        self._stopped, self._intake = False, feed.intake

    def run(self, flush_s: float, stop: Sequence[float]) -> None:
        """Go on until the source ends, nobody reads the events, or `stop` gains a member."""
        summary = None
        try:
            self._archive.begin(can_replay=not self._intake)
            try:
                self._read(flush_s, stop)
            except PdwkitError:
                # What a live source has sent cannot be had again, so it is kept before we fail.
                if self._intake and self._pipeline.reading.rows:
                    self._end()
                raise
            self._end()
            position = self._archive.saved.position
            bad_lines = position.decoder.bad_lines
            if bad_lines and not (self._pipeline.reading.rows or self._stopped):
                raise PdwkitError(
                    "No line could be read. `pdwkit analyze` on a saved part says why."
                )
            summary = dict(self._pipeline.summary())
            emitters = summary.pop("emitters")
            summary |= {
                "bad_lines": bad_lines,
                "breaks": position.breaks,
                "dropped_messages": self._intake.dropped_messages if self._intake else 0,
                "emitters": emitters,
            }
        finally:
            if self._intake:
                self._intake.close()
            self._display.end(summary)

    def _read(self, flush_s: float, stop: Sequence[float]) -> None:
        feed, pipeline = self._feed, self._pipeline
        heard_s = monotonic()
        due_s = heard_s + flush_s
        for step in feed:
            rows = pipeline.reading.rows
            self._archive.saved.position = step.position
            is_slow = feed.is_live and step.is_all
            self._give(pipeline.take(step.chunks) if step.chunks else [], is_slow)
            now_s = monotonic()
            heard_s = now_s if pipeline.reading.rows > rows else heard_s
            if is_slow and now_s >= due_s:
                self._give(pipeline.flush(silent_s=now_s - heard_s), is_slow)
                rest_s = (monotonic() - now_s) * (1 / _FLUSHING_SHARE - 1)
                due_s = monotonic() + max(flush_s, min(rest_s, _LONGEST_REST_S))
            self._archive.commit_if_due(is_slow=is_slow)
            if (stop or self._display.is_closed) and not self._stopped:
                self._stopped = True
                if not self._intake:
                    return
                self._intake.close()  # what has come cannot come again, so it is still read

    def _end(self) -> None:
        pauses = self._stopped and self._can_pause
        found = self._pipeline.flush() if pauses else self._pipeline.drain()
        self._archive.record(found)
        try:
            self._display.show(found)
        finally:
            self._archive.commit(last=True)

    def _give(self, found: Sequence[events.Event], is_slow: bool) -> None:
        self._archive.record(found)
        if is_slow and any(event["event"] == "new" for event in found):
            self._archive.list_emitters()  # whoever sees an emitter can name it at once
        self._display.show(found)
