"""What a user can ask of a stream alone. Importing this loads no numerical library."""

import math
from dataclasses import dataclass

from pdwkit.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Timing:
    """How long a stream waits, by the pulses' own clock.

    Args:
        reorder: For how many seconds a pulse may be late, and still be put in its place.
        lost_after: After how many seconds of silence an emitter is lost. One that pauses by habit
            gets longer.
    """

    reorder: float = 0.1
    lost_after: float = 2.0

    def __post_init__(self) -> None:
        for name, seconds in vars(self).items():
            if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
                option = name.replace("_", "-")
                raise UsageError(f"--{option}: {seconds!r} is not a positive number of seconds.")
