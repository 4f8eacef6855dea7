"""`pdwkit library`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from pdwkit.cli.parameters import DEFAULT_READING, Reading
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.identities import BUILT_IN, AdaptMethod

if TYPE_CHECKING:
    from pdwkit.identify.storage import Entry

library = App(name="library", help="Keep a library of known emitters.")


@library.command
def add(
    library: Path,
    source: Path,
    /,
    *,
    emitter: str | None = None,
    name: str | None = None,
    mode: str | None = None,
    label: Annotated[str | None, Parameter(alias="--group-by")] = None,
    mode_column: str | None = None,
    receiver: str | None = None,
    use: tuple[Literal["aoa", "pa"], ...] = (),
    method: Literal["match", "online"] | None = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Teach a name from an analysis, or import a labelled table or a sheet of ranges.

    Args:
        library: The library file. It is made if need be.
        source: A folder from `analyze --out`, a table of labelled pulses, or a sheet (CSV, TOML).
        emitter: The id of the emitter to teach. Without it, every labelled one is taught.
        name: What to call the emitter.
        mode: What to call its main mode.
        label: The table's column that holds the names.
        mode_column: The column of a table of pulses that holds the modes' names.
        receiver: The stored correction that applies to the source, or none. Default: the best fit.
        use: Know the emitter by its bearing or its amplitude too, as suits a fixed site.
        method: How this library chooses among the entries that fit, from now on: by the closest
            match (as a new library does), or by the vote of the paper's online SVM.
    """
    from pdwkit.cli import library_sources as sources
    from pdwkit.identify.storage import editing
    from pdwkit.identify.teaching import import_sheet, teach

    _check_editable(library)
    if library.is_dir() or source.suffix == ".pdwlib":
        raise UsageError("Name the library file first, and then what to teach it from.")
    entries = sources.sheet(source, label, use, reading)
    if entries is None:
        if mode_column is None:
            emitters, kind = sources.emitters(source, label, reading)
            modes = {each.id: mode for each in emitters}
        else:
            emitters, kind, modes = sources.labelled_modes(source, label, mode_column, reading)
        names = sources.names(emitters, emitter, name, source)
    elif {emitter, name, mode, mode_column, receiver} != {None}:
        raise UsageError(
            f"{source}: a sheet brings its own names and values."
            " Leave out --emitter, --name, --mode, --mode-column and --receiver."
        )
    with editing(library, create=True) as contents:
        if entries is None:
            entries = teach(
                contents, emitters, kind, names, modes=modes, receiver=receiver, use=use
            )
        else:
            import_sheet(contents, entries)
        contents.method = method or contents.method
        if contents.method == "online":
            from pdwkit.identify.learners import check_size

            check_size(contents.entries)
    _print_entries(entries)


@library.command(name="list")
def list_(library: Path, /) -> None:
    """Show the names, modes and receivers in a library.

    Args:
        library: The library file, or dfs.
    """
    from pdwkit.identify.library import load_contents
    from pdwkit.report.terminal import print_text

    contents = load_contents(library)
    if contents.entries:
        _print_entries(contents.entries)
    else:
        print("The library has no entries.")
    for receiver, correction in contents.receivers.items():
        print_text(f"\nReceiver {receiver!r}: {correction.summary()}")


@library.command
def remove(
    library: Path,
    name: str | None = None,
    /,
    *,
    mode: str | None = None,
    receiver: str | None = None,
) -> None:
    """Remove a name, one mode of it, or a receiver's correction.

    Args:
        library: The library file.
        name: The name to remove.
        mode: Remove only this mode of it.
        receiver: The correction to remove.
    """
    from pdwkit.identify.storage import editing
    from pdwkit.identify.teaching import forget

    _check_editable(library)
    if (name is None) == (receiver is None) or (mode and name is None):
        raise UsageError("Give the name to remove, or else --receiver NAME.")
    with editing(library) as contents:
        if name is not None:
            gone = forget(contents, name, mode)
            done = f"Removed {gone:,} {'entry' if gone == 1 else 'entries'}."
        elif contents.receivers.pop(receiver or "", None):
            done = "Removed the correction."
        else:
            raise PdwkitError(
                f"{library}: has no receiver {receiver!r}. `pdwkit library list` shows them."
            )
    print(done)


@library.command
def adapt(
    library: Path,
    source: Path,
    /,
    *,
    reference: Path | None = None,
    label: tuple[str, ...] = (),
    receiver: str | None = None,
    method: AdaptMethod = "match",
    reading: Reading = DEFAULT_READING,
) -> None:
    """Learn how another receiver measures, so that the library names what it hears.

    Args:
        library: The library file. Its entries stay as they are.
        source: A folder from `analyze --out`, or a capture, from the new receiver.
        reference: A folder of results that the library was taught from. Emitters that both
            receivers heard then count, whether they have a name or not.
        label: An emitter whose name you know, as in 3="Harbour radar". Three are enough, and
            none are needed if many of the library's emitters are on the air.
        receiver: What to call the correction. Default: the source's name.
        method: What pairs emitters with entries: our search, or one of the estimators.
    """
    from pdwkit.cli import library_sources as sources
    from pdwkit.identify.library import NO_RECEIVER
    from pdwkit.identify.storage import editing
    from pdwkit.identify.teaching import adapt_to, landmarks
    from pdwkit.report.terminal import print_text

    _check_editable(library)
    receiver = receiver or sources.results_folder(source).resolve().stem
    if receiver == NO_RECEIVER:
        raise UsageError(f"{NO_RECEIVER!r} stands for no correction. Choose another --receiver.")
    emitters, kind = sources.emitters(source, None, reading)
    if len({emitter.sensor for emitter in emitters}) > 1:
        raise PdwkitError(f"{source}: holds several receivers. Adapt to a capture from one.")
    labels = sources.labels(emitters, label, source)
    earlier = sources.emitters(reference, None, reading) if reference else None
    with editing(library) as contents:
        unnamed = landmarks(contents, *earlier) if earlier else []
        matched = adapt_to(contents, receiver, emitters, kind, labels, method, unnamed)
    print_text(f"Receiver {receiver!r}: {contents.receivers[receiver].summary()}")
    for emitter, entry in matched.items():
        print_text(f"  emitter {emitter} is {entry.name if entry in unnamed else repr(entry.name)}")


def _check_editable(library: Path) -> None:
    if str(library) == BUILT_IN:
        raise UsageError(f"{BUILT_IN} is built in and cannot be changed. Name a file of your own.")


def _print_entries(entries: list[Entry]) -> None:
    """Print a row for each name and mode, with the ranges that its entries cover."""
    from pdwkit.identify.signatures import MAIN_PARAMETERS, SITE_PARAMETERS
    from pdwkit.report.table import Column
    from pdwkit.report.terminal import print_table

    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        groups.setdefault((entry.name, entry.mode or ""), []).append(entry)
    cells = {"name": [name for name, _ in groups], "mode": [mode for _, mode in groups]}
    for parameter in (*MAIN_PARAMETERS, *SITE_PARAMETERS.values()):
        cells[parameter] = []
        for group in groups.values():
            ends = [x for e in group for x in e.signature.values.get(parameter, ())[:2]]
            shown = dict.fromkeys(f"{end:.6g}" for end in sorted(ends)[:1] + sorted(ends)[-1:])
            cells[parameter].append(" to ".join(shown))
    for key in ("rf_pattern", "pri_pattern"):
        found = ({getattr(e.signature, key) for e in group} for group in groups.values())
        cells[key] = [", ".join(sorted(patterns - {"unknown"})) for patterns in found]
    cells["entries"] = [str(len(group)) for group in groups.values()]
    print_table([Column(key, texts) for key, texts in cells.items() if any(texts) or key == "name"])
