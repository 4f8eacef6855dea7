"""Naming emitters from a library."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pdwkit.dfs_signals import read_signals
from pdwkit.emitters import Emitter, Span
from pdwkit.errors import PdwkitError
from pdwkit.identify.corrections import Correction
from pdwkit.identify.matching import LIMIT, Comparison, Matcher, drift
from pdwkit.identify.sheets import sheet_entries
from pdwkit.identify.signatures import MAIN_PARAMETERS, SITE_PARAMETERS, Signature, signatures_of
from pdwkit.identify.storage import Contents, read_contents
from pdwkit.identities import BUILT_IN, Candidate, Identity
from pdwkit.readings import FrequencyKind

NO_RECEIVER = "none"
# Where the built-in signals are used, with room to spare: CBRS, and Wi-Fi at 5 GHz.
_BUILT_IN_BANDS_MHZ = ((3500.0, 3750.0), (5170.0, 5955.0))

# One name beats another that also fits if its misfit is lower by this: 20 times as likely.
_DECISIVE = 2 * math.log(20)
# A name needs half of its entry's main parameters; on less, the match is only `ambiguous`.
_ENOUGH_EVIDENCE = 0.5
# Past the first few, a candidate is listed only if it scores nearly as well as the best.
_FEW_CANDIDATES = 3
_NEARLY = 0.85
_MOST_CANDIDATES = 10
# The misfit at which the score has fallen to 1/e.
_SCORE_SCALE = 16.0
# Among entries that fit alike, the narrow one ranks first, and one whose burst has as many
# pulses. Neither rules an entry out: bursts repeat, and lose pulses.
_BREADTH_MISFIT = 0.1
_COUNT_MISFIT = 4.0


class Library:
    """Known emitters, ready to be matched. `load_library` makes one.

    With `bands_mhz`, no entry fits an emitter whose carrier is known to lie outside them all.
    """

    def __init__(
        self, contents: Contents, receiver: str | None = None, bands_mhz: Sequence[Span] = ()
    ) -> None:
        self.entries, self._bands_mhz = contents.entries, bands_mhz
        self._matcher = Matcher([entry.signature for entry in self.entries])
        self._kinds = {entry.signature.frequency_kind for entry in self.entries} - {None}
        corrections: dict[str, Correction | None] = {NO_RECEIVER: None, **contents.receivers}
        if receiver is not None and receiver not in corrections:
            raise PdwkitError(
                f"The library has no correction for receiver {receiver!r}. Choose from"
                f" {', '.join(map(repr, corrections))}, or make one with `pdwkit library adapt`."
            )
        self._corrections = corrections if receiver is None else {receiver: corrections[receiver]}
        self._told: set[str] = set()
        self._voter = None
        if contents.method == "online" and self.entries:
            from pdwkit.identify.learners import Voter

            self._voter = Voter(self.entries)

    @property
    def chooses_correction(self) -> bool:
        """Whether the emitters decide among corrections, since no receiver was named."""
        return len(self._corrections) > 1

    def identify(
        self, emitters: Sequence[Emitter], frequency_kind: FrequencyKind | None
    ) -> list[Identity]:
        """Return an identity for each emitter of one capture.

        Unless a receiver was named, each sensor's emitters get the stored correction under which
        most of them fit, and none if no correction does better than that.
        """
        return [identity for identity, _ in self.matched(emitters, frequency_kind)]

    def matched(
        self, emitters: Sequence[Emitter], frequency_kind: FrequencyKind | None
    ) -> list[tuple[Identity, Correction | None]]:
        """Do `identify`, and return with each identity the correction that was applied."""
        if frequency_kind and self._kinds - {frequency_kind}:
            self._tell(
                "Carrier frequencies and offsets are never compared, so frequency plays no part"
                " for some entries. --centre turns offsets into carriers."
            )
        sensors = defaultdict(list)
        for place, emitter in enumerate(emitters):
            sensors[emitter.sensor].append(place)
        found: dict[int, tuple[Identity, Correction | None]] = {}
        for places in sensors.values():
            trials = {
                name: [self._identity(emitters[i], frequency_kind, correction) for i in places]
                for name, correction in self._corrections.items()
            }
            best = max(trials, key=lambda name: sum(i.status != "unknown" for i in trials[name]))
            if best != NO_RECEIVER and self.chooses_correction:
                self._tell(
                    f"Using the library's correction for receiver {best!r}, which fits best."
                    " --receiver chooses another, or none."
                )
            for place, identity in zip(places, trials[best], strict=True):
                found[place] = identity, self._corrections[best]
        return [found[place] for place in range(len(emitters))]

    def _identity(
        self, emitter: Emitter, kind: FrequencyKind | None, correction: Correction | None
    ) -> Identity:
        fitting: list[Comparison] = []
        near: list[Comparison] = []
        contenders: set[str] = set()
        for seen in signatures_of(emitter, kind, SITE_PARAMETERS):
            seen = correction.apply(seen) if correction else seen
            compared = self._matcher.compare(seen)
            if self._is_out_of_band(seen):
                compared = [
                    replace(one, distances=one.distances | {"rf_mhz": math.inf}) for one in compared
                ]
            fits = [one for one in compared if one.fits]
            near += [one for one in compared if not one.fits and _is_near(one)]
            fitting += fits
            sound = [one for one in fits if one.evidence >= _ENOUGH_EVIDENCE]
            least = min((one.misfit for one in sound), default=0.0)
            names = {self.entries[c.index].name for c in sound if c.misfit < least + _DECISIVE}
            if self._voter and sound:
                names = {self._voter.vote(seen)} & {self.entries[c.index].name for c in sound}
            contenders |= names
        if not fitting:
            nearest = self._ranked(near, emitter, set())
            return Identity(status="unknown", nearest=nearest[0] if nearest else None)
        return Identity(
            status="known" if len(contenders) == 1 else "ambiguous",
            candidates=self._ranked(fitting, emitter, contenders),
        )

    def _is_out_of_band(self, seen: Signature) -> bool:
        if not self._bands_mhz or seen.frequency_kind != "carrier":
            return False
        rf = seen.values["rf_mhz"]
        return not any(rf.low <= high and low <= rf.high for low, high in self._bands_mhz)

    def _ranked(
        self, comparisons: Sequence[Comparison], emitter: Emitter, contenders: set[str]
    ) -> tuple[Candidate, ...]:
        """Return the best entry of each name and mode; a name that was beaten scores no higher."""
        scored = [(self._score(one, emitter), one) for one in comparisons]
        scored.sort(key=lambda pair: (self.entries[pair[1].index].name not in contenders, -pair[0]))
        best: dict[tuple[str, str | None], Candidate] = {}
        ceiling = 1.0
        for score, one in scored:
            entry = self.entries[one.index]
            room = _MOST_CANDIDATES if score >= _NEARLY * scored[0][0] else _FEW_CANDIDATES
            if (entry.name, entry.mode) not in best and len(best) < room:
                ceiling = min(ceiling, score)
                against = _against(one)
                best[entry.name, entry.mode] = Candidate(
                    name=entry.name,
                    mode=entry.mode,
                    score=round(ceiling, 4),
                    agrees=tuple(name for name in one.distances if name not in against),
                    disagrees=against,
                )
        return tuple(best.values())

    def _score(self, comparison: Comparison, emitter: Emitter) -> float:
        values = self.entries[comparison.index].signature.values
        misfit = comparison.misfit
        for parameter in values.keys() & MAIN_PARAMETERS:
            low, high, _ = values[parameter]
            if high > low and "rf_low_mhz" not in values:
                misfit += _BREADTH_MISFIT * math.log1p((high - low) / drift(parameter, high))
        if burst := values.get("pulses"):
            # Pulses are often lost, and seldom gained.
            off = max(1 - emitter.pulses / burst.low, 4 * (emitter.pulses / burst.high - 1), 0.0)
            misfit += _COUNT_MISFIT * min(1.0, off)
        return comparison.evidence * math.exp(-misfit / _SCORE_SCALE)

    def _tell(self, note: str) -> None:
        if note not in self._told:
            self._told.add(note)
            logging.getLogger("pdwkit").info(note)


def load_library(path_or_name: str | Path, receiver: str | None = None) -> Library:
    """Load a library file, or the built-in "dfs".

    `receiver` names a correction that `pdwkit library adapt` stored, or is "none". Without it,
    the correction that fits the capture best is used.

    >>> len(load_library("dfs").entries)
    19
    """
    bands_mhz = _BUILT_IN_BANDS_MHZ if str(path_or_name) == BUILT_IN else ()
    return Library(load_contents(path_or_name), receiver, bands_mhz)


def load_contents(path_or_name: str | Path) -> Contents:
    """Read a library file, or the built-in "dfs"."""
    if str(path_or_name) != BUILT_IN:
        return read_contents(Path(path_or_name))
    return Contents(sheet_entries(read_signals(), BUILT_IN, quiet=True))


def _is_near(comparison: Comparison) -> bool:
    """Whether all that disagrees concerns one quantity, as pri_us and pri_pattern do."""
    quantities = {name.partition("_")[0] for name in _against(comparison)}
    return len(quantities) <= 1 and comparison.evidence >= _ENOUGH_EVIDENCE


def _against(comparison: Comparison) -> tuple[str, ...]:
    """Return the parameters that are out of tolerance, and the patterns that differ at all."""
    return tuple(
        name
        for name, distance in comparison.distances.items()
        if distance > (0 if name.endswith("_pattern") else LIMIT)
    )
