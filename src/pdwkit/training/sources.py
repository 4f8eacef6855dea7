"""Where training data comes from: the user's labelled files, or the simulator."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.errors import PdwkitError
from pdwkit.grouping import members_of
from pdwkit.io.capture import Capture, open_capture
from pdwkit.io.messages import counted, quoted
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.io.tables import load_table
from pdwkit.progress import Progress, silent
from pdwkit.pulses import Pulses
from pdwkit.simulate.scene import PRI_PATTERNS, RF_PATTERNS
from pdwkit.simulate.trains import random_train
from pdwkit.training.examples import Labelled

# A model learns from stretches of these lengths: from the fewest pulses that can show a pattern,
# to enough for one turn of the longest period in the vocabulary.
CROP_PULSES = (16, 256)
# One gap squeezes a normalised interval pattern almost flat. With no clean trains to start from,
# a model learns to ignore the intervals.
_CLEAN_SHARE = 1 / 3
# The columns that tell trains apart when none is named: ours, and that of `pdwkit simulate`.
_GROUP_COLUMNS = ("train", "label")
_VOCABULARY = {"rf_pattern": RF_PATTERNS, "pri_pattern": PRI_PATTERNS}
_PAPER_NAMES = {"positive": "ramp_up", "negative": "ramp_down", "dwell_and_switch": "dwell_switch"}


def simulated_trains(
    count: int, seed: int, lost: float = 0.0, false: float = 0.0, progress: Progress = silent
) -> Iterator[Labelled]:
    """Yield every pair of patterns in turn, with shares of up to `lost` and `false` pulses."""
    rng = np.random.default_rng(seed)
    pairs = itertools.cycle(itertools.product(RF_PATTERNS, PRI_PATTERNS))
    for number, (rf, pri) in enumerate(itertools.islice(pairs, count), 1):
        marred = rng.random() >= _CLEAN_SHARE if lost or false else False
        share = marred * rng.uniform(0, lost)
        sent = round(CROP_PULSES[1] / (1 - share))
        train = random_train(rng, rf, pri, sent, share, marred * rng.uniform(0, false))
        yield train.pulses, rf, pri
        progress("Simulating trains", number, count)


def read_trains(
    paths: Sequence[Path], group_by: str | None, options: ReadOptions
) -> list[Labelled]:
    """Read pulses that have a train column, and `rf_pattern` and `pri_pattern` columns."""
    trains = []
    for path in paths:
        table = load_table(path, options)
        apart = group_by or _group_column(table)
        capture = open_capture(table, options, group_by=apart)
        pulses, groups, names = grouped_pulses(capture, apart)
        parts = [pulses[members] for members in members_of(groups, len(names))]
        named = zip(names, parts, strict=True)
        usable = {name: part for name, part in named if len(part) >= CROP_PULSES[0]}
        if not usable:
            raise PdwkitError(
                f"{capture.source.name}: no train has {CROP_PULSES[0]} pulses or more. "
                "Name the column that tells trains apart with --group-by."
            )
        if short := len(names) - len(usable):
            logging.getLogger("pdwkit").info(
                f"{capture.source.name}: left out {counted(short, 'train')} of fewer than "
                f"{CROP_PULSES[0]} pulses."
            )
        patterns = (_patterns(capture, column, usable) for column in _VOCABULARY)
        trains += list(zip(usable.values(), *patterns, strict=True))
    return trains


def grouped_pulses(capture: Capture, column: str) -> tuple[Pulses, IntArray, list[Any]]:
    """Return all pulses in time order, each one's index into `column`'s values, and those."""
    if capture.sensor:
        raise PdwkitError(
            f"{capture.source.name}: pulses of several receivers would be mixed. "
            "Give each receiver's pulses as a file of its own."
        )
    codes, values = capture.codes(column)
    pulses = Pulses.join([Pulses.of(), *capture.batches()])
    return pulses, codes[pulses.rows], values


def _group_column(table: Table) -> str:
    present = {column.strip().lower() for column in table.columns}
    for column in _GROUP_COLUMNS:
        if column in present:
            return column
    raise PdwkitError(
        f'{table.name}: there is no column "train". '
        "Name the column that tells trains apart with --group-by."
    )


def _patterns(capture: Capture, column: str, trains: dict[Any, Pulses]) -> Iterator[Any]:
    """Yield each train's pattern. It need be written on only one of the train's rows."""
    present = {_spelt(name) for name in capture.source.columns}
    if column not in present:
        raise PdwkitError(
            f'{capture.source.name}: there is no column "{column}". Add one with each train\'s '
            f"pattern: {', '.join(_VOCABULARY[column])}."
        )
    codes, values = capture.codes(column)
    for name, train in trains.items():
        written = (values[code] for code in np.unique(codes[train.rows]) if code >= 0)
        found = {_PAPER_NAMES.get(_spelt(text), _spelt(text)): text for text in written}
        if len(found) != 1 or found.keys().isdisjoint(_VOCABULARY[column]):
            what = " and ".join(map(quoted, [*found.values()][:2])) or "nothing"
            raise PdwkitError(
                f"{capture.source.name}: train {quoted(name)} has {what} in {column}. "
                f"Give each train one of {', '.join(_VOCABULARY[column])}."
            )
        yield from found


def _spelt(text: object) -> str:
    """Spell "Ramp up" and "dwell & switch" as the vocabulary does."""
    return re.sub(r"[\W_]+", "_", str(text).lower()).strip("_")
