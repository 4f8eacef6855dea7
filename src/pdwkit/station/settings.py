"""What a stream keeps on disk. Importing this loads no numerical library."""

from dataclasses import dataclass
from pathlib import Path

from pdwkit.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Keeping:
    """The log and the checkpoint.

    Args:
        out: A folder for the labelled pulses, in numbered Parquet files, and for emitters.json.
        log_rows: The rows after which a file of pulses is closed.
        checkpoint: A file from which a restart goes on, with the same emitter ids.
        checkpoint_every: The seconds from one saving of it, and of emitters.json, to the next.
    """

    out: Path | None = None
    log_rows: int = 500_000
    checkpoint: Path | None = None
    checkpoint_every: float = 5.0

    def __post_init__(self) -> None:
        for name in ("log_rows", "checkpoint_every"):
            if not (value := getattr(self, name)) > 0:
                raise UsageError(f"--{name.replace('_', '-')}: {value} is not a positive number.")
