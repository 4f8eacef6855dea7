"""What a user can ask of an analysis. Importing this loads no numerical library."""

import dataclasses
import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pdwkit.errors import UsageError
from pdwkit.io.options import FIELDS, ReadOptions, by_field

# Python callers may pass more kinds of value than the command line has a syntax for.
if TYPE_CHECKING:
    Thresholds = Mapping[str, float] | Sequence[str]
    File = str | Path
else:
    Thresholds = list[str]
    File = str


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to sort, describe and identify.

    Args:
        method: auto needs no settings. box is DBSCAN with a threshold for each field, and is
            the default when thresholds or settings are given.
        threshold: A half-width for the box method, as in rf=100 (MHz), pw=0.9 (µs), pa=4.45 (dB)
            or aoa=4 (degrees). Fields with none play no part. With none at all, these four apply.
        min_pulses: The fewest pulses that make a train. For box, 64 by default.
        batch: The pulses in a batch. For box, 3000 by default.
        settings: A file from `pdwkit tune` with the three settings above.
        model: A pattern model from `pdwkit train`, in place of the built-in one.
        library: A library file to identify against, or dfs for the public radar test signals.
        receiver: The library's correction to use, or none. By default, the one that fits best.
    """

    method: Literal["auto", "box"] | None = None
    threshold: Thresholds = field(default_factory=list)
    min_pulses: int | None = None
    batch: int | None = None
    settings: File | None = None
    model: File | None = None
    library: File | None = None
    receiver: str | None = None

    def __post_init__(self) -> None:
        if self.method not in (None, "auto", "box"):
            raise UsageError(f"--method: {self.method!r} is neither auto nor box.")
        pairs = [f"{name}={value}" for name, value in self.thresholds.items()]
        object.__setattr__(self, "threshold", pairs)
        if self.method == "auto" and (pairs or self.settings):
            raise UsageError("--method auto takes no thresholds. Drop them, or use --method box.")
        for name in ("min_pulses", "batch"):
            value = getattr(self, name)
            if value is not None and not (value >= 1 and value == int(value)):
                raise UsageError(
                    f"--{name.replace('_', '-')}: {value} is not a count of 1 or more."
                )
        for name in ("settings", "model", "library"):
            if isinstance(value := getattr(self, name), Path):
                object.__setattr__(self, name, str(value))
        if self.receiver and not self.library:
            raise UsageError("--receiver names a correction in a library. Add --library.")

    @property
    def thresholds(self) -> dict[str, float]:
        """The half-width given for each field."""
        found = {}
        for name, text in by_field("threshold", self.threshold).items():
            try:
                found[name] = float(text)
            except ValueError:
                found[name] = math.nan
            if name not in FIELDS[1:] or not found[name] > 0:
                raise UsageError(
                    f"--threshold: {name}={text} is not a positive half-width for one of "
                    f"{', '.join(FIELDS[1:])}."
                )
        return found

    @property
    def uses_box(self) -> bool:
        """Whether the method is box, by name or because its settings were given."""
        return self.method == "box" or bool(self.threshold or self.settings)


def from_keywords(keywords: Mapping[str, Any]) -> tuple[ReadOptions, Options]:
    """Share out a Python caller's keywords. The plurals of `column`, `unit` and `threshold` do."""
    reading = {each.name for each in dataclasses.fields(ReadOptions)}
    known = reading | {each.name for each in dataclasses.fields(Options)}
    plurals = {f"{name}s": name for name in ("column", "unit", "threshold")}
    given = {plurals.get(name, name): value for name, value in keywords.items()}
    if unknown := sorted(given.keys() - known):
        hints = difflib.get_close_matches(unknown[0], known, n=1) or sorted(known)
        raise UsageError(f"There is no option {unknown[0]!r}. Try {', '.join(hints)}.")
    return (
        ReadOptions(**{name: value for name, value in given.items() if name in reading}),
        Options(**{name: value for name, value in given.items() if name not in reading}),
    )
