"""Changing a library's contents."""

import difflib
import logging
from collections.abc import Collection, Mapping, Sequence

from pdwkit.emitters import Emitter
from pdwkit.errors import PdwkitError
from pdwkit.identify.adaptation import adapt
from pdwkit.identify.library import Library
from pdwkit.identify.signatures import MAIN_PARAMETERS, SiteParameter, signatures_of
from pdwkit.identify.storage import Contents, Entry
from pdwkit.identities import AdaptMethod
from pdwkit.readings import FrequencyKind


def teach(
    contents: Contents,
    emitters: Sequence[Emitter],
    frequency_kind: FrequencyKind | None,
    names: Mapping[int, str],
    *,
    modes: Mapping[int, str | None] | None = None,
    receiver: str | None = None,
    use: Collection[SiteParameter] = (),
) -> list[Entry]:
    """Add an entry for each mode of the emitters whose ids are in `names`; return the entries.

    `emitters` is the whole capture, which tells the receiver unless `receiver` does. `modes` names
    the emitters' main modes.
    """
    library = Library(Contents(contents.entries, contents.receivers), receiver)
    taught = []
    for emitter, (identity, correction) in zip(
        emitters, library.matched(emitters, frequency_kind), strict=True
    ):
        if (name := names.get(emitter.id)) is None:
            continue
        signatures = signatures_of(emitter, frequency_kind, use)
        if not signatures[0].values.keys() & set(MAIN_PARAMETERS):
            raise PdwkitError(
                f"Emitter {emitter.id} has no frequency, width or interval to know it by."
                " Teach it from a longer capture."
            )
        others = [c.name for c in identity.candidates if c.name != name]
        if others:
            logging.getLogger("pdwkit").warning(
                "%r also fits %r, so either may come out as ambiguous.", name, others[0]
            )
        for place, signature in enumerate(signatures):
            signature = correction.apply(signature) if correction else signature
            mode = modes.get(emitter.id) if modes and not place else None
            taught.append(Entry(name=name, mode=mode, signature=signature))
    touched = set(names.values())
    held = [entry for entry in contents.entries if entry.name in touched]
    contents.entries += [entry for entry in taught if entry not in held]
    return taught


def import_sheet(contents: Contents, entries: Sequence[Entry]) -> None:
    """Add a sheet's entries, in place of those that it gave the same name and mode before."""
    fresh = {(entry.sheet, entry.name, entry.mode) for entry in entries}
    kept = [e for e in contents.entries if (e.sheet, e.name, e.mode) not in fresh]
    contents.entries = [*kept, *entries]


def forget(contents: Contents, name: str, mode: str | None = None) -> int:
    """Remove a name, or one mode of it; return how many entries went."""
    _check_names(contents, [name])
    kept = [e for e in contents.entries if e.name != name or mode not in (None, e.mode)]
    if not (gone := len(contents.entries) - len(kept)):
        raise PdwkitError(f"{name!r} has no mode {mode!r}. `pdwkit library list` shows its modes.")
    contents.entries = kept
    return gone


def landmarks(
    contents: Contents, emitters: Sequence[Emitter], frequency_kind: FrequencyKind | None
) -> list[Entry]:
    """Return entries for the emitters of a capture that the library has no name for.

    A new receiver that hears them too can be adapted to on them, however few names there are.
    """
    matched = Library(Contents(contents.entries, contents.receivers)).matched(
        emitters, frequency_kind
    )
    # Without this, a capture from the wrong receiver would give a correction to the wrong scale.
    if not any(identity.status == "known" for identity, _ in matched):
        raise PdwkitError(
            "--reference: the library knows none of its emitters. Give a capture that the library"
            " was taught from."
        )
    return [
        Entry(
            name=f"emitter {emitter.id} of the reference",
            mode=None,
            signature=correction.apply(signature) if correction else signature,
        )
        for emitter, (identity, correction) in zip(emitters, matched, strict=True)
        if identity.status == "unknown"
        for signature in signatures_of(emitter, frequency_kind)
    ]


def adapt_to(
    contents: Contents,
    receiver: str,
    emitters: Sequence[Emitter],
    frequency_kind: FrequencyKind | None,
    labels: Mapping[int, str],
    method: AdaptMethod = "match",
    unnamed: Sequence[Entry] = (),
) -> dict[int, Entry]:
    """Store a correction for the receiver that heard `emitters`; return those that it rests on.

    A method other than "match" is a learner that says which entry each emitter may be. The
    `unnamed` entries, from `landmarks`, count as evidence and are not stored.
    """
    _check_names(contents, labels.values())
    entries = [*contents.entries, *unnamed]
    heard = {emitter.id: signatures_of(emitter, frequency_kind)[0] for emitter in emitters}
    guesses = None
    if method != "match" and heard and entries:
        from pdwkit.identify.learners import guess_names

        guesses = guess_names(method, entries, heard, labels)
    spare = {entry.name for entry in contents.entries} - set(labels.values())
    contents.receivers[receiver], matched = adapt(entries, heard, labels, guesses, len(spare))
    return matched


def _check_names(contents: Contents, names: Collection[str]) -> None:
    known = {entry.name for entry in contents.entries}
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]!r}?" if close else "`pdwkit library list` shows them."
            raise PdwkitError(f"The library has no name {name!r}. {hint}")
