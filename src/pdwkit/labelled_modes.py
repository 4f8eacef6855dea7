"""Describing a table of pulses whose columns name both the emitter and its mode."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pdwkit.emitters import Emitter
from pdwkit.io.capture import open_capture
from pdwkit.io.options import ReadOptions
from pdwkit.pulses import NO_EMITTER
from pdwkit.readings import FrequencyKind
from pdwkit.recognize.describer import Describer


def describe_modes(
    source: Path, label: str, mode_column: str, reading: ReadOptions
) -> tuple[Sequence[Emitter], FrequencyKind | None, dict[int, str | None]]:
    """Describe each pair of a name and a mode as an emitter; return the modes by id too."""
    capture = open_capture(source, reading, group_by=label)
    (name_codes, names), (mode_codes, modes) = capture.codes(label), capture.codes(mode_column)
    texts = [None, *map(str, modes)]
    pairs, ids = np.unique(name_codes * len(texts) + mode_codes + 1, return_inverse=True)
    ids[name_codes < 0] = NO_EMITTER
    describer = Describer()
    for pulses in capture.batches():
        describer.add(pulses, ids[pulses.rows])
    found = [replace(e, group=names[pairs[e.id] // len(texts)]) for e in describer.emitters()]
    return (
        found,
        capture.reading.frequency_kind,
        {e.id: texts[pairs[e.id] % len(texts)] for e in found},
    )
