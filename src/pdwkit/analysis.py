"""A finite input from end to end: the streaming sorter, then a last pass over final labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from pdwkit.ahead import ahead
from pdwkit.arrays import IntArray
from pdwkit.deinterleave.ledger import Ledger
from pdwkit.emitters import Emitter
from pdwkit.io.capture import Capture, open_capture
from pdwkit.io.options import ReadOptions
from pdwkit.options import from_keywords
from pdwkit.progress import Progress, silent
from pdwkit.pulses import NO_EMITTER
from pdwkit.recognize.describer import Describer, by_emitter
from pdwkit.result import Output, Result
from pdwkit.stages import Stages

# Each input row's index into a column's values, and those values.
Codes = tuple[IntArray, list[Any]]


def analyze(
    source: Any, *, group_by: str | None = None, progress: Progress = silent, **options: Any
) -> Result:
    """Sort, describe and identify the emitters of a file, a table or a dict of arrays.

    The keywords are the options of `pdwkit analyze`, as in `unit={"toa": "s"}`.

    >>> times = np.concatenate([np.arange(200) * 1000.0, np.arange(100) * 1733.0])
    >>> result = analyze({"toa_us": times, "rf_mhz": [9410] * 200 + [3050] * 100})
    >>> [(each.pulses, each.pri_pattern, round(each.pri_us)) for each in result.emitters]
    [(200, 'stable', 1000), (100, 'stable', 1733)]
    """
    reading, chosen = from_keywords(options)
    return run_analysis(source, reading, Stages(chosen), group_by, progress)


def run_analysis(
    source: Any,
    reading: ReadOptions,
    stages: Stages,
    group_by: str | None,
    progress: Progress,
    output: Output | None = None,
) -> Result:
    """Do `analyze` with options that are checked already, and write any `output`."""
    capture = open_capture(source, reading, progress, group_by)
    sensors = capture.codes(capture.sensor) if capture.sensor else None
    groups = capture.codes(group_by) if group_by is not None else None
    if groups is None:
        labels = _sorted(capture, stages, sensors, progress)
    else:
        labels = _grouped(capture, groups[0], sensors)

    def describe(rows: Capture) -> tuple[Emitter, ...]:
        describer = Describer()
        sizes = ((len(p), by_emitter(p, labels.take(p.rows))) for p in rows.batches())
        done = 0
        for size, tables in ahead(sizes, 2):
            describer.take(tables)
            progress("Measuring", done := done + size, rows.reading.rows)
        emitters = describer.emitters(model=stages.model)
        for key, codes in (("group", groups), ("sensor", sensors)):
            if codes is not None:
                emitters = _with_values(emitters, labels, key, codes)
        return stages.identified(emitters, capture.reading.frequency_kind)

    if output is None:
        return Result(labels, describe(capture), capture)
    progress("Writing", 0, None)
    return Result(labels, output.write(capture, labels, describe), capture)


def _sorted(
    capture: Capture, stages: Stages, sensors: Codes | None, progress: Progress
) -> IntArray:
    ledger = Ledger(capture.reading.rows)
    for sensor in [None] if sensors is None else np.unique(sensors[0]):
        sorter = stages.new_sorter()
        if sensors is not None:
            ledger.next_sorter()
        done = 0
        for pulses in capture.batches_ahead():
            own = pulses if sensors is None else pulses[sensors[0][pulses.rows] == sensor]
            for outcome in sorter.push(own):
                ledger.record(outcome)
            progress("Sorting", done := done + len(pulses), capture.reading.rows)
        ledger.record(sorter.finish())
    return ledger.close()


def _grouped(capture: Capture, groups: IntArray, sensors: Codes | None) -> IntArray:
    """Number the groups that have a usable row, each receiver's apart."""
    labels = np.full(len(groups), NO_EMITTER)
    for pulses in capture.batches():
        labels[pulses.rows] = groups[pulses.rows]
    if sensors is not None:
        own = labels >= 0
        pairs = (sensors[0][own] + 1) * len(groups) + labels[own]
        labels[own] = np.unique(pairs, return_inverse=True)[1]
    return labels


def _with_values(
    emitters: list[Emitter], labels: IntArray, key: str, codes: Codes
) -> list[Emitter]:
    """Give each emitter the value that all its rows share."""
    code_of = np.empty(labels.max(initial=NO_EMITTER) + 2, np.int64)
    code_of[labels] = codes[0]
    values = [*codes[1], None]
    return [replace(each, **{key: values[code_of[each.id]]}) for each in emitters]
