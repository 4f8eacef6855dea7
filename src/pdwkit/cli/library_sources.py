"""Reading what `pdwkit library` is taught from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from pdwkit.emitters import Emitter
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.events import short_id
from pdwkit.identify.sheets import is_sheet, sheet_entries, toml_rows
from pdwkit.identify.signatures import SiteParameter
from pdwkit.identify.storage import Entry
from pdwkit.io.iq import is_recording
from pdwkit.io.messages import listed, printable, reading_errors
from pdwkit.io.options import ReadOptions
from pdwkit.io.results import EMITTERS_FILE, read_results
from pdwkit.io.tables import load_table
from pdwkit.readings import FrequencyKind

# Reading a row takes about 50 µs. A longer table is pulses, or wants thinning.
_MOST_SHEET_ROWS = 200_000


def results_folder(source: Path) -> Path:
    """Return the folder if `source` is its emitters.json, and else `source`."""
    return source.parent if source.name == EMITTERS_FILE else source


def sheet(
    source: Path, label: str | None, use: Collection[SiteParameter], reading: ReadOptions
) -> list[Entry] | None:
    """Return a sheet's entries, or `None` if the source is results or pulses."""
    where = printable(source)
    if results_folder(source).is_dir() or is_recording(source, reading.format):
        return None
    if source.suffix.lower() == ".toml":
        with reading_errors(where, "TOML in UTF-8"):
            rows = toml_rows(source.read_text(encoding="utf-8-sig"), where)
    else:
        table = load_table(source, reading)
        if "toa" in reading.columns or not is_sheet(table.columns):
            return None
        with reading_errors(where, "a table"):
            # A row of units under the header completes the columns' names.
            headers = {c: f"{c} ({unit})" for c, unit in table.units.items() if c != label}
            frame = table.frame.lazy().rename(headers)
            rows = frame.head(_MOST_SHEET_ROWS + 1).collect().to_dicts()
    if len(rows) > _MOST_SHEET_ROWS:
        raise PdwkitError(f"{where}: has over {_MOST_SHEET_ROWS:,} rows. Import a part at a time.")
    origin = str(source.resolve())
    return [replace(e, sheet=origin) for e in sheet_entries(rows, where, label=label, use=use)]


def emitters(
    source: Path, label: str | None, reading: ReadOptions
) -> tuple[Sequence[Emitter], FrequencyKind | None]:
    """Return the emitters of a results folder, or analyse a capture."""
    if (folder := results_folder(source)).is_dir():
        if label is not None:
            raise UsageError(
                f"{printable(source)}: --label is for a table. Use --emitter and --name."
            )
        read, found = read_results(folder)
        return found, read.frequency_kind

    from pdwkit.analysis import analyze
    from pdwkit.cli.progress import progress_bar

    with progress_bar() as progress:
        result = analyze(source, group_by=label, progress=progress, **vars(reading))
    return result.emitters, result.capture.reading.frequency_kind


def labelled_modes(
    source: Path, label: str | None, mode_column: str, reading: ReadOptions
) -> tuple[Sequence[Emitter], FrequencyKind | None, dict[int, str | None]]:
    """Return an emitter for each name and mode of a table of pulses, and the modes by id."""
    from pdwkit.labelled_modes import describe_modes

    if label is None or results_folder(source).is_dir():
        raise UsageError("--mode-column is for a table of pulses, along with --label COLUMN.")
    return describe_modes(source, label, mode_column, reading)


def names(
    found: Sequence[Emitter], emitter: str | None, name: str | None, source: Path
) -> dict[int, str]:
    """Return the name to teach for each emitter's id."""
    chosen = found if emitter is None else [_find(found, emitter, source)]
    if name is not None and len(chosen) == 1:
        if not name.strip():
            raise UsageError("--name is empty. Give the emitter a name.")
        return {chosen[0].id: name.strip()}
    if name is None and chosen and all(each.group is not None for each in chosen):
        return {each.id: str(each.group).strip() for each in chosen}
    if not found:
        raise PdwkitError(f"{printable(source)}: has no emitter to teach. Use another capture.")
    raise UsageError(
        f"{printable(source)}: say what to teach with --emitter ID --name NAME, or for a table of"
        " labelled pulses with --label COLUMN."
    )


def labels(found: Sequence[Emitter], pairs: Sequence[str], source: Path) -> dict[int, str]:
    """Return the name given to each emitter's id in ID=NAME pairs."""
    given: dict[int, str] = {}
    for pair in pairs:
        if not (parts := re.fullmatch(r"(.+?)=\s*(\S.*?)\s*", pair)):
            raise UsageError(f'--label: {pair!r} is not ID=NAME, as in 3="Harbour radar".')
        if given.setdefault(_find(found, parts[1], source).id, parts[2]) != parts[2]:
            raise UsageError(f"--label: emitter {parts[1]!r} is given two names. Keep one.")
    return given


def _find(found: Sequence[Emitter], key: str, source: Path) -> Emitter:
    """Return the emitter with this id, or else the one with this value of --group-by."""
    by_key = {str(e.group): e for e in found if e.group is not None}
    by_key |= {text: e for e in found for text in (str(e.id), short_id(e.id))}
    if key.strip() not in by_key:
        ids = [short_id(e.id) for e in found]
        remedy = f"Name one of {listed(ids)}." if ids else "It has none so far."
        if (provisional := f"p{key.strip()}") in ids:
            remedy = f"For the stream's provisional emitter, write {provisional}."
        raise PdwkitError(f"{printable(source)}: has no emitter {key!r}. {remedy}")
    return by_key[key.strip()]
