"""Scenes from TOML, with errors for the person who typed them."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.simulate.dfs_bursts import find_signals
from pdwkit.simulate.scene import EmitterSpec, ModeSpec, Receiver, Scene

_BUILT_IN = Path(__file__).with_name("scenes")
_PRI_KEYS = ("pri_pattern", "pri_levels_us")
_RF_KEYS = ("rf_pattern", "rf_levels_mhz")
# A mode that sets one key of such a group inherits none of the others.
_PATTERN_KEYS = (_PRI_KEYS, _RF_KEYS, ("pw_us", "pw_levels_us"))
# Keys that would be ignored without one of these others.
_NEEDS = {
    **dict.fromkeys(("pri_swing", "pri_period_pulses", "pri_level_count"), _PRI_KEYS[:1]),
    **dict.fromkeys(("rf_swing_mhz", "rf_period_pulses", "rf_level_count"), _RF_KEYS[:1]),
    **dict.fromkeys(
        ("beam_deg", "beam_shape", "sidelobe_db", "scanning_share"), ("scan_period_s",)
    ),
    "pri_dwell_pulses": _PRI_KEYS[:1],
    "rf_dwell_pulses": _RF_KEYS,
    "rf_order": _RF_KEYS,
    "burst_pause_s": ("burst_pulses",),
    "band_width_mhz": ("bands",),
    "mode_s": ("modes",),
}
_LEVEL_KEYS = {"pri_us": "pri_levels_us", "rf_mhz": "rf_levels_mhz", "pw_us": "pw_levels_us"}


def scene_names() -> list[str]:
    """Return the names of the built-in scenes."""
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_scene(name: str | Path) -> Scene:
    """Return a built-in scene, or the one that a TOML file describes."""
    built_in = isinstance(name, str) and name in scene_names()
    path = _BUILT_IN / f"{name}.toml" if built_in else Path(name)
    try:
        return _scene(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise PdwkitError(
            f"{name}: {error.strerror}. Give a TOML file or one of: {', '.join(scene_names())}."
        ) from error
    except UnicodeDecodeError as error:
        raise PdwkitError(f"{name}: not UTF-8 text. Save the scene as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise PdwkitError(f"{name}: not valid TOML: {error}. Correct that line.") from error
    except UsageError as error:
        raise PdwkitError(f"{name}: {error}.") from error


def _scene(table: dict[str, Any]) -> Scene:
    receiver = _build(Receiver, table.pop("receiver", {}), "[receiver]: ")
    tables = _tables(table.pop("emitters", []), "emitters")
    emitters = tuple(_emitter(t, f"emitter {n}") for n, t in enumerate(tables, 1))
    scene = _build(Scene, table, "", receiver=receiver, emitters=emitters)
    if not scene.emitters and not scene.false_per_s:
        raise UsageError("the scene is empty; add an [[emitters]] table")
    return scene


def _emitter(table: dict[str, Any], place: str) -> EmitterSpec:
    if "name" in table:
        place += f" ({table['name']!r})"
    tables = _tables(table.pop("modes", []), "emitters.modes")
    emitter = _build(EmitterSpec, table, f"{place}: ")
    modes = tuple(
        _build(ModeSpec, _inherited(table, mode) | mode, f"{place}, mode {number}: ")
        for number, mode in enumerate(tables, 1)
    )
    everywhere = {key for each in (table, *tables) for key in each} | (
        {"modes"} if modes else set()
    )
    for key, needs in _NEEDS.items():
        if key in everywhere and everywhere.isdisjoint(needs):
            raise UsageError(f"{place}: {key} has no effect by itself; add {' or '.join(needs)}")
    if emitter.dfs_signal is not None:
        find_signals(emitter.dfs_signal)
    return replace(emitter, modes=modes)


def _inherited(emitter: dict[str, Any], mode: dict[str, Any]) -> dict[str, Any]:
    """Return the emitter's keys that a mode takes over: not a pattern that it replaces."""
    keys = {spec.name for spec in fields(ModeSpec)}
    for pattern in _PATTERN_KEYS:
        if not mode.keys().isdisjoint(pattern):
            keys -= set(pattern)
    return {key: value for key, value in emitter.items() if key in keys}


def _tables(value: object, key: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise UsageError(f"{key} must be a list of tables; start each with [[{key}]]")
    return value


def _build[T: (Scene, Receiver, EmitterSpec, ModeSpec)](
    kind: type[T], table: object, place: str, **parts: Any
) -> T:
    """Make a spec from its table, key by key, so that an error names the key."""
    try:
        if not isinstance(table, dict):
            raise UsageError("must be one table, with single brackets")
        types = get_type_hints(kind)
        values = {key: _convert(key, value, types) for key, value in table.items()}
        return kind(**values, **parts)
    except UsageError as error:
        raise UsageError(f"{place}{error}") from error


def _convert(key: str, value: object, types: dict[str, Any]) -> Any:
    if key not in types:
        raise UsageError(f"unknown key {key!r}; {_hint(key, types)}")
    try:
        return msgspec.convert(value, types[key])
    except msgspec.ValidationError as error:
        raise UsageError(f"{key} is {value!r}; use {_expected(key, types[key])}") from error


def _hint(key: str, known: Iterable[str]) -> str:
    for kind, home in (
        (Scene, "at the top, above every [table]"),
        (Receiver, "under [receiver]"),
        (EmitterSpec, "under [[emitters]], above its modes"),
    ):
        if key in get_type_hints(kind):
            return f"it belongs {home}"
    longer = sorted((name for name in known if name.startswith(f"{key.lower()}_")), key=len)
    close = longer or difflib.get_close_matches(key.lower(), list(known), n=1, cutoff=0.5)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"


def _expected(key: str, hint: object) -> str:
    text = str(hint)
    if words := dict.fromkeys(re.findall(r"'(\w+)'", text) if "Literal" in text else ()):
        listed = "a list from" if key == "columns" else "one of"
        return f"{listed} " + ", ".join(f'"{word}"' for word in words)
    if key == "sweep_mhz":
        return "a list of bands, such as [[2700, 3100], [9200, 9500]]"
    if "levels" in key:
        return "a list of numbers"
    options = get_args(hint) or (hint,)
    if str in options or bool in options:
        return "text in quotes" if str in options else "true or false"
    number = "a whole number" if int in options else "a number"
    levels = f", or list levels as {_LEVEL_KEYS[key]}" if key in _LEVEL_KEYS else ""
    return f"{number} or a range [low, high]{levels}" if "tuple" in text else number
