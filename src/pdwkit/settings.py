"""The settings file that `pdwkit tune` writes, and `analyze` and `train` read."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Annotated, Literal

import msgspec

from pdwkit.errors import PdwkitError
from pdwkit.files import check_format, replacing

FORMAT = 1
_THRESHOLDS = ("rf", "pw", "pa", "aoa")

Cell = Literal["gru", "lstm", "rnn"]
Preset = Literal["fast", "paper"]
Count = Annotated[int, msgspec.Meta(ge=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=sys.float_info.max)]
# Far beyond the paper's search (32 units, 8 layers, 1,024 nodes), yet within a laptop's memory.
Units = Annotated[int, msgspec.Meta(ge=1, le=256)]
Layers = Annotated[int, msgspec.Meta(ge=1, le=32)]
Nodes = Annotated[int, msgspec.Meta(ge=1, le=4096)]


class ModelSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The size of a recurrent recogniser, by default the paper's Table 3, and how it learns.

    Without a learning rate, the preset's is used.
    """

    cell: Cell = "gru"
    hidden: Units = 8
    layers: Layers = 4
    dense: tuple[Nodes, Nodes, Nodes] = (1024, 512, 256)
    learning_rate: Positive | None = None
    preset: Preset = "fast"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Box thresholds (keyed "rf", "pw", "pa", "aoa"), model settings, or both."""

    format: int = FORMAT
    min_pulses: Count = 64
    batch: Count = 3000
    thresholds: dict[str, Positive] = {}
    model: ModelSettings | None = None

    def __post_init__(self) -> None:
        # A misspelt threshold would be ignored, and emitters that differ only there would merge.
        for name in self.thresholds:
            if name not in _THRESHOLDS:
                raise ValueError(f"the threshold {name!r} is not one of {', '.join(_THRESHOLDS)}")


class _Version(msgspec.Struct):
    format: int = FORMAT


def load_settings(path: Path | str) -> Settings:
    """Read a settings file: JSON if it is named so, else TOML."""
    path = Path(path)
    try:
        fields = _codec(path).decode(path.read_text(encoding="utf-8-sig"), type=dict)
        check_format(path, msgspec.convert(fields, _Version).format, FORMAT)
        return msgspec.convert(fields, Settings)
    except OSError as error:
        raise PdwkitError(f"{path}: cannot be read ({error.strerror}). Check the name.") from error
    except UnicodeError as error:
        raise PdwkitError(f"{path}: not UTF-8 text. Save the settings as UTF-8.") from error
    except msgspec.DecodeError as error:
        raise PdwkitError(
            f"{path}: bad settings ({error}). Correct the file, or make one with `pdwkit tune`."
        ) from error


def save_settings(settings: Settings, path: Path) -> None:
    """Write what `load_settings` reads."""
    with replacing(path) as temporary:
        temporary.write_bytes(_codec(path).encode(_without_blanks(msgspec.to_builtins(settings))))


def _codec(path: Path) -> ModuleType:
    return msgspec.json if path.suffix.lower() == ".json" else msgspec.toml


def _without_blanks(fields: dict[str, object]) -> dict[str, object]:
    """TOML has no null."""
    return {
        name: _without_blanks(value) if isinstance(value, dict) else value
        for name, value in fields.items()
        if value not in (None, {})
    }
