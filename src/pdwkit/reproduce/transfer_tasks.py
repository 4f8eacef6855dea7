"""Transfer tasks: the second paper's data, and harder ones in which a source can help or harm."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray, FloatArray

FEATURES = ("PA", "CF, MHz", "PW, µs", "PRI, µs", "AOA, °")
_MODES = np.array(["search", "tracking", "guidance"])
# The paper's Tables 1 and 2: for each mode, the range of each feature.
_TABLE_1 = [
    [(16, 20), (3121, 3333), (7.1, 7.2), (800, 860), (66, 68)],
    [(6, 16), (2019, 2020), (1.1, 1.3), (400, 550), (46, 48)],
    [(2, 12), (2150, 2250), (0.3, 0.5), (300, 400), (62, 64)],
]
_TABLE_2 = [
    [(22, 30), (2850, 3098), (4.5, 4.6), (620, 680), (45, 47)],
    [(11, 13), (2550, 2551), (0.4, 0.6), (700, 760), (25, 27)],
    [(4, 7), (2748, 2758), (0.5, 0.7), (220, 300), (50, 52)],
]

Kind = Literal["even", "uneven", "unshifted", "misleading", "lumpy", "proportional", "many"]


@dataclass(frozen=True)
class Task:
    """Rows of a source and a target, with the true class of each."""

    source: FloatArray
    source_labels: NDArray[Any]
    target: FloatArray
    target_labels: NDArray[Any]

    def draw_labels(self, per_class: int, rng: np.random.Generator) -> BoolArray:
        """Choose which target rows are labelled."""
        labelled = np.zeros(len(self.target), dtype=bool)
        for label in np.unique(self.target_labels):
            rows = rng.permutation(np.flatnonzero(self.target_labels == label))
            labelled[rows[:per_class]] = True
        return labelled

    def arguments(self, labelled: BoolArray) -> tuple[FloatArray, NDArray[Any], FloatArray]:
        """Return X, y and sample_domain for `fit`."""
        given = np.where(labelled, self.target_labels.astype(object), np.array(None))
        domain = np.repeat([1.0, -1.0], [len(self.source), len(self.target)])
        labels = np.concatenate([self.source_labels.astype(object), given])
        return np.vstack([self.source, self.target]), labels, domain


def paper_task(error: float, rng: np.random.Generator, per_mode: int = 3000) -> Task:
    """Draw the paper's data. It does not define its error: here each value is off by up to that
    share of itself, uniformly."""
    modes = np.repeat(np.arange(len(_MODES)), per_mode)

    def draw(table: object) -> FloatArray:
        low, high = np.moveaxis(np.array(table)[modes], 2, 0)
        return np.asarray(rng.uniform(low, high) * (1 + rng.uniform(-error, error, low.shape)))

    return Task(draw(_TABLE_1), _MODES[modes], draw(_TABLE_2), _MODES[modes])


def shift_task(kind: Kind, rng: np.random.Generator, per_class: int = 150) -> Task:
    """Draw overlapping classes, and the same through another receiver with a quarter retuned.

    - uneven: a third of the classes are absent from the target, the rest up to 10 times apart.
    - unshifted: as uneven, but the receiver is the same and nothing is retuned.
    - misleading: the source's labels are shuffled among its classes.
    - lumpy: each class is two clusters.
    - proportional: the noise is a share of the value, with heavy tails.
    - many: 40 features with correlated noise, where the others have 4 to 6.
    """
    classes = int(rng.integers(8, 15))
    features = 40 if kind == "many" else int(rng.integers(4, 7))
    lumps = 2 if kind == "lumpy" else 1
    # In units of the noise. More features separate classes better, so each spans less.
    extent = rng.uniform(6, 14, features) * (5 / features) ** 0.75
    centres = rng.uniform(-0.5, 0.5, (classes, lumps, features)) * extent
    moved = centres.copy()
    if kind != "unshifted":
        moved = moved * rng.uniform(0.8, 1.3, features) + rng.normal(0, 2.2, features)
        for retuned in rng.choice(classes, classes // 4, replace=False):
            moved[retuned, :, rng.integers(features)] += rng.choice([-1, 1]) * rng.uniform(2, 6)
    counts = np.full(classes, per_class)
    if kind in ("uneven", "unshifted"):
        counts = (per_class * 10 ** rng.uniform(-1, 0, classes)).astype(int)
        counts[rng.choice(classes, classes // 3, replace=False)] = 0
    mixing = np.eye(features) + rng.normal(0, 0.5 / np.sqrt(features), (features, features))
    mixing /= np.linalg.norm(mixing, axis=0)
    unit, origin = 10 ** rng.uniform(-1, 2, features), rng.uniform(20, 200, features)

    def draw(where: FloatArray, labels: NDArray[Any], noise: float) -> FloatArray:
        shape = (len(labels), features)
        errors = (
            0.8 * rng.standard_t(5, shape) if kind == "proportional" else rng.normal(size=shape)
        )
        rows = where[labels, rng.integers(lumps, size=len(labels))] + noise * errors @ mixing
        return np.asarray(unit * (np.exp(rows / 5) if kind == "proportional" else rows + origin))

    source, target = np.repeat(np.arange(classes), per_class), np.repeat(np.arange(classes), counts)
    names = rng.permutation(classes) if kind == "misleading" else np.arange(classes)
    noise = 1.0 if kind == "unshifted" else rng.uniform(0.9, 1.2)
    return Task(draw(centres, source, 1.0), names[source], draw(moved, target, noise), target)
