"""What `pdwkit train` and `pdwkit tune` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from cyclopts import Parameter, validators

from pdwkit.errors import UsageError
from pdwkit.files import is_among
from pdwkit.io.options import ReadOptions
from pdwkit.progress import Progress
from pdwkit.settings import ModelSettings

if TYPE_CHECKING:
    from pdwkit.training.examples import Examples

# Ten times this would not fit in an ordinary machine's memory.
_MOST_TRAINS = 2_000_000
# With more lost than this, a train is mostly holes and its pattern is gone.
_MOST_LOST = 0.9

AtLeastOne = Parameter(validator=validators.Number(gte=1))


@Parameter(name="*", group="Training data")
@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """The trains to learn from.

    Args:
        group_by: The column that tells the files' trains apart. Default: train, or else label.
        count: How many trains to simulate, beside any in files.
        lost: Simulated trains lose a random share of their pulses up to this, as in 0.3.
        false: They gain a random share of false pulses up to this.
    """

    group_by: str | None = None
    count: int | None = None
    lost: float = 0.0
    false: float = 0.0

    def __post_init__(self) -> None:
        for name, most in (("count", _MOST_TRAINS), ("lost", _MOST_LOST), ("false", 1)):
            if not 0 <= (getattr(self, name) or 0) <= most:
                raise UsageError(f"--{name} is {getattr(self, name):,}. Use 0 to {most:,}.")

    def examples(
        self, files: Sequence[Path], reading: ReadOptions, usual: int, seed: int, bar: Progress
    ) -> Examples:
        """Gather the files' trains and simulated ones: `usual` many, unless told or given files."""
        from pdwkit.training.examples import Examples
        from pdwkit.training.sources import read_trains, simulated_trains

        count = (0 if files else usual) if self.count is None else self.count
        if not count and (self.lost or self.false):
            raise UsageError("--lost and --false apply to simulated trains. Add --count N.")
        own = read_trains(files, self.group_by, reading)
        return Examples.of([*own, *simulated_trains(count, seed, self.lost, self.false, bar)])


DEFAULT_DATA = TrainingData()


def changed(settings: ModelSettings | None, **options: object) -> ModelSettings:
    """Return `settings`, or the paper's, with the options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return msgspec.convert(msgspec.to_builtins(settings or {}) | given, ModelSettings)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        option = place.strip("`").partition("[")[0].replace("_", "-")
        raise UsageError(f"--{option}: {problem.replace('`', '')}.") from None


def captures(named: Sequence[Path]) -> tuple[Path, ...]:
    """Return the files, with each folder's captures in its place."""
    from pdwkit.survey.plan import captures_at

    return tuple(file for path in named for file in captures_at(path))


def check_out(out: Path, inputs: Sequence[Path]) -> None:
    """Find out before the long work, not after it, that `out` cannot or must not be written."""
    from pdwkit.io.folders import check_writable

    if out.is_dir():
        raise UsageError(f"{out}: is a folder. Give --out the name of a file.")
    if is_among(out, inputs):
        raise UsageError(f"{out}: is also an input. Choose another --out.")
    check_writable(out.parent)
