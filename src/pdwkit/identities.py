"""What a library says of an emitter."""

from dataclasses import dataclass
from typing import Literal

# The name of the library that needs no file.
BUILT_IN = "dfs"
# What can pair a new receiver's emitters with a library's entries.
AdaptMethod = Literal["match", "tradaboost", "em", "online", "online-tradaboost", "transfer"]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A library entry that fits, with the parameters that speak for and against it."""

    name: str
    mode: str | None
    score: float
    agrees: tuple[str, ...] = ()
    disagrees: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Identity:
    """The verdict and its candidates, best first. An unknown emitter has none."""

    status: Literal["known", "ambiguous", "unknown"]
    candidates: tuple[Candidate, ...] = ()
    nearest: Candidate | None = None
    """For an unknown emitter, the entry that came closest, if only one quantity is far off."""
