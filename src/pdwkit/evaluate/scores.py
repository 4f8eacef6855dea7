"""How well labels agree with the truth."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.errors import PdwkitError
from pdwkit.evaluate.scores_matching import Contingency, Label, Match, Outcome, match
from pdwkit.io.codes import codes
from pdwkit.io.table import Table
from pdwkit.pulses import NO_EMITTER

TURING_WINDOW = 1024
# More distinct true values than this are a measurement that was taken for the truth by mistake.
MAX_TRUE_EMITTERS = 100_000
# Windows sorted at a time: few enough to stay in the processor's cache.
_WINDOWS_A_BLOCK = 64
# Up to this many possible values, counting in a table is quicker than sorting.
_MAX_TABLE = 1 << 22


@dataclass(frozen=True, kw_only=True)
class Score:
    """The figures of one labelling. One that has nothing to be measured on is `None`.

    Attributes:
        ari: The adjusted Rand index, with "no emitter" as one more class.
        v_measure: The V-measure, likewise.
        turing: The median V-measure of the 1,024-row windows that hold two emitters or more.
        recovered: The share of true emitters that were found.
        reported: Reported emitters for each true one.
        matches: What became of each true emitter.
        false: The reported emitters that consist mostly of false pulses.
        windows: The V-measures behind `turing`.
    """

    pulses: int
    ari: float
    v_measure: float
    turing: float | None
    recovered: float | None
    reported: float | None
    reported_count: int
    matches: tuple[Match, ...] = field(repr=False)
    false: tuple[Label, ...]
    windows: FloatArray = field(repr=False, compare=False)

    def having(self, outcome: Outcome) -> tuple[Label, ...]:
        """Return the true emitters with this outcome."""
        return tuple(m.truth for m in self.matches if m.outcome == outcome)

    @property
    def found(self) -> tuple[Label, ...]:
        """True emitters that one reported emitter overlaps by 80 % or more."""
        return self.having("found")

    @property
    def merged(self) -> tuple[Label, ...]:
        """True emitters that share a reported emitter with another."""
        return self.having("merged")

    @property
    def split(self) -> tuple[Label, ...]:
        """True emitters that were reported in several pieces."""
        return self.having("split")

    @property
    def partial(self) -> tuple[Label, ...]:
        """True emitters reported once, but with too many pulses left out or added."""
        return self.having("partial")

    @property
    def missed(self) -> tuple[Label, ...]:
        """True emitters with most of their pulses in no emitter."""
        return self.having("missed")


def score(truth: Any, labels: Any) -> Score:
    """Compare two columns of numbers or text. -1, blank and missing mean "no emitter".

    >>> result = score(["a", "a", "b", "b", None], [7, 7, 7, 7, -1])
    >>> result.merged, result.recovered, result.reported
    (('a', 'b'), 0.0, 0.5)
    """
    (true, true_names), (given, given_names) = encode(truth), encode(labels)
    if len(true) != len(given):
        raise PdwkitError(
            f"There are {len(true):,} true labels and {len(given):,} to score."
            " Give one of each for every pulse."
        )
    if len(true_names) > MAX_TRUE_EMITTERS:
        raise PdwkitError(
            f"The truth has {len(true_names):,} different values, and the limit is"
            f" {MAX_TRUE_EMITTERS:,}. Give the column that names each pulse's emitter."
        )
    width = len(given_names) + 1
    pairs = true * width + given
    if (len(true_names) + 1) * width <= _MAX_TABLE:
        counts = np.bincount(pairs)
        cells = np.flatnonzero(counts)
        counts = counts[cells]
    else:
        cells, counts = np.unique(pairs, return_counts=True)
    table = Contingency(cells // width, cells % width, counts, true_names, given_names)
    matches, false = match(table)
    windows = _window_scores(true, given, pairs)
    margins = (table.true_sizes, table.given_sizes, counts)
    found = sum(m.outcome == "found" for m in matches)
    return Score(
        pulses=len(true),
        ari=_adjusted_rand(*margins),
        v_measure=float(_v_measure(*(_entropy(sizes) for sizes in margins))),
        turing=turing_score(windows),
        recovered=found / len(matches) if matches else None,
        reported=len(given_names) / len(matches) if matches else None,
        reported_count=len(given_names),
        matches=matches,
        false=false,
        windows=windows,
    )


def turing_score(windows: FloatArray) -> float | None:
    """Return the Turing benchmark's figure for the windows of one capture or of many."""
    return float(np.median(windows)) if len(windows) else None


def encode(column: Any) -> tuple[IntArray, list[Label]]:
    """Return a code for each row, 0 for no emitter, and the labels that 1, 2... stand for."""
    series = _series(column)
    if series.dtype.is_signed_integer():  # the usual kind, which a table renumbers fastest
        values = series.cast(pl.Int64).fill_null(NO_EMITTER).to_numpy()
        if len(values) and values.min() >= NO_EMITTER and values.max() < _MAX_TABLE:
            shifted = values + 1
            present = np.bincount(shifted) > 0
            present[0] = False
            return np.cumsum(present)[shifted], [*(np.flatnonzero(present) - 1).tolist()]
    indices, names = codes(Table(name="labels", frame=series.to_frame("l")), "l", len(series))
    return indices + 1, names


def _series(column: Any) -> pl.Series:
    if not isinstance(column, pl.Series):
        array = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
        if array.ndim == 2 and array.shape[1] == 1:  # as the Turing data set stores its labels
            array = array[:, 0]
        if array.ndim != 1:
            raise PdwkitError(f"Labels have the shape {array.shape}. Give one for each pulse.")
        # pandas marks a missing value with NaN or NA, also among text.
        objects = (None if str(value) in ("nan", "<NA>") else value for value in array)
        column = pl.Series(list(objects) if array.dtype == object else array, strict=False)
    return pl.Series(column)


def _adjusted_rand(true_sizes: IntArray, given_sizes: IntArray, cells: IntArray) -> float:
    def pairs(sizes: IntArray) -> int:
        return int((sizes * (sizes - 1) // 2).sum())

    both, true, given = pairs(cells), pairs(true_sizes), pairs(given_sizes)
    if both == true == given:
        return 1.0
    total = pairs(cells.sum(keepdims=True))
    return 2 * (both * total - true * given) / ((true + given) * total - 2 * true * given)


def _entropy(sizes: IntArray) -> FloatArray:
    shares = sizes[sizes > 0] / sizes.sum()
    return np.asarray(-(shares * np.log(shares)).sum())


def _v_measure(true: FloatArray, given: FloatArray, joint: FloatArray) -> FloatArray:
    """Return the V-measure from three entropies. Two labellings of one class each agree."""
    both = true + given
    return np.divide(2 * (both - joint), both, out=np.ones_like(both), where=both > 0).clip(0, 1)


def _window_scores(true: IntArray, given: IntArray, pairs: IntArray) -> FloatArray:
    scores = [np.empty(0)]
    end, step = len(true) // TURING_WINDOW * TURING_WINDOW, _WINDOWS_A_BLOCK * TURING_WINDOW
    narrow = np.min_scalar_type(max(int(pairs.max(initial=0)), 1 << 16))  # sorts faster
    for start in range(0, end, step):
        blocks = [
            np.sort(
                column[start : min(start + step, end)].astype(narrow).reshape(-1, TURING_WINDOW)
            )
            for column in (true, given, pairs)
        ]
        (true_entropy, classes), (given_entropy, _), (joint, _) = map(_row_entropies, blocks)
        emitters = classes - (blocks[0][:, 0] == 0)
        scores.append(_v_measure(true_entropy, given_entropy, joint)[emitters >= 2])
    return np.concatenate(scores)


def _row_entropies(rows: IntArray) -> tuple[FloatArray, IntArray]:
    """Return the entropy of each sorted row, and how many values it holds."""
    begins = np.ones(rows.shape, np.bool_)
    np.not_equal(rows[:, 1:], rows[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    shares = np.diff(starts, append=rows.size) / TURING_WINDOW
    row = starts // TURING_WINDOW
    return np.bincount(row, -shares * np.log(shares)).astype(np.float64), np.bincount(row)
