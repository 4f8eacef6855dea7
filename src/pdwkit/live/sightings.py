"""What has been said of an emitter, and the events that bring that up to date."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pdwkit import events
from pdwkit.emitters import Emitter
from pdwkit.identities import Identity
from pdwkit.pulses import FULL_CIRCLE_DEG

# Smaller changes than these are no news. Nor is a count of pulses that has less than doubled.
_SHARES = {"rf_mhz": 0.002, "pri_us": 0.02, "pw_us": 0.1}
_BEARING_DEG = 5.0


@dataclass
class Sighting:
    """An emitter as last described, and whether it has been reported lost."""

    latest: Emitter
    lost: bool = False
    told: Emitter | None = None
    verdict: str = ""
    # The last change of mode that was reported: its time, and the first time of that mode.
    changed_us: float = -math.inf
    mode_us: float | None = None

    def news(self, emitter: Emitter, lost: bool, *, any_change: bool) -> Iterator[events.News]:
        """Yield what a listener does not know yet, and remember that it does now."""
        self.latest, number, last_us = emitter, emitter.id, emitter.last_toa_us
        if self.told is None:
            first_us, self.told = emitter.first_toa_us, emitter
            yield events.New(event="new", emitter=number, toa_us=first_us, description=emitter)
        elif self.lost and lost:
            return
        elif self.lost or (emitter != self.told if any_change else _differs(emitter, self.told)):
            self.told, self.lost = emitter, False
            yield events.Updated(
                event="updated", emitter=number, toa_us=last_us, description=emitter
            )
        yield from self._mode_changes(emitter)
        if emitter.identity and (verdict := _verdict(emitter.identity)) != self.verdict:
            self.verdict = verdict
            yield events.Identified(
                event="identified", emitter=number, toa_us=last_us, identity=emitter.identity
            )
        if lost:
            self.lost = True
            yield events.Lost(event="lost", emitter=number, toa_us=last_us, description=emitter)

    def _mode_changes(self, emitter: Emitter) -> Iterator[events.ModeChanged]:
        stays = [(span[0], mode) for mode in emitter.modes for span in mode.spans_us]
        for start_us, mode in sorted(stays, key=lambda stay: stay[0])[1:]:
            if start_us > self.changed_us and mode.first_toa_us != self.mode_us:
                self.changed_us, self.mode_us = start_us, mode.first_toa_us
                yield events.ModeChanged(
                    event="mode_changed", emitter=emitter.id, toa_us=start_us, mode=mode
                )


def _verdict(identity: Identity) -> str:
    """Return the part of an identity whose change is news. Being unknown at first is none."""
    if identity.status == "unknown":
        return ""
    return f"{identity.status} {identity.candidates[0].name}"


def _differs(now: Emitter, then: Emitter) -> bool:
    if now.pulses >= 2 * then.pulses or len(now.modes) != len(then.modes):
        return True
    if (now.pri_pattern, now.rf_pattern) != (then.pri_pattern, then.rf_pattern):
        return True
    for key, share in _SHARES.items():
        if not math.isclose(getattr(now, key) or 0, getattr(then, key) or 0, rel_tol=share):
            return True
    turn_deg = math.remainder((now.aoa_deg or 0) - (then.aoa_deg or 0), FULL_CIRCLE_DEG)
    return abs(turn_deg) > _BEARING_DEG
