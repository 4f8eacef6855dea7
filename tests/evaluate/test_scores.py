import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score, v_measure_score

from pdwkit.errors import PdwkitError
from pdwkit.evaluate.scores import score


def spoilt_labels(seed, rows, emitters):
    rng = np.random.default_rng(seed)
    truth = rng.integers(-1, emitters, rows)
    truth[rows // 3 : rows // 3 + 2500] = rng.choice([-1, 0], len(truth[rows // 3 :][:2500]))
    labels = np.where(rng.random(rows) < rng.random() / 3, rng.integers(-1, emitters, rows), truth)
    return truth, np.where(labels >= 0, labels * 3 + 5, -1)


@pytest.mark.parametrize(
    ("rows", "emitters"),
    [(1, 1), (2, 2), (50, 3), (9000, 1), (9000, 7), (70_000, 40), (9000, 5000)],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_figures_equal_scikit_learn(rows, emitters):
    truth, labels = spoilt_labels(rows + emitters, rows, emitters)
    result = score(truth, labels)
    assert result.ari == pytest.approx(adjusted_rand_score(truth, labels), abs=1e-12)
    assert result.v_measure == pytest.approx(v_measure_score(truth, labels), abs=1e-9)
    windows = [
        v_measure_score(truth[i : i + 1024], labels[i : i + 1024])
        for i in range(0, rows - 1023, 1024)
        if len(set(truth[i : i + 1024]) - {-1}) >= 2
    ]
    assert result.windows == pytest.approx(windows)
    assert result.turing == (pytest.approx(np.median(windows)) if windows else None)


@pytest.mark.parametrize("seed", range(8))
def test_recovered_and_reported_equal_their_definitions(seed):
    truth, labels = spoilt_labels(seed, 8000, 9)
    true, given = set(truth) - {-1}, set(labels) - {-1}
    found = [
        t
        for t in sorted(true)
        if any(
            ((truth == t) & (labels == g)).sum() / ((truth == t) | (labels == g)).sum() >= 0.8
            for g in given
        )
    ]
    result = score(truth, labels)
    assert list(result.found) == found
    assert result.recovered == len(found) / len(true)
    assert result.reported == len(given) / len(true)


def test_each_outcome_is_named():
    cells = [
        ("whole", 0, 80), ("whole", -1, 20),
        ("twin a", 1, 100), ("twin b", 1, 90),
        ("hopper", 2, 40), ("hopper", 3, 35), ("hopper", 4, 25),
        ("faint", -1, 90), ("faint", 0, 0),
        ("clipped", 5, 70), ("clipped", -1, 30),
        ("large", 6, 1000), ("swallowed", 6, 10),
        ("", 7, 30), ("", -1, 50),
    ]  # fmt: skip
    truth, labels, counts = zip(*cells, strict=True)
    result = score(np.repeat(truth, counts), np.repeat(labels, counts))
    assert result.found == ("large", "whole")
    assert result.merged == ("swallowed", "twin a", "twin b")
    assert result.split == ("hopper",)
    assert result.partial == ("clipped",)
    assert result.missed == ("faint",)
    assert result.false == (7,)
    assert {m.truth: m.reported for m in result.matches}["hopper"] == (2, 3, 4)


@pytest.mark.parametrize(
    "labels",
    [
        [4, 4, 9, -1, None],
        [4.0, 4.0, 9.0, -1.0, float("nan")],
        ["a", " a ", "b", "-1", ""],
        ["a", "a", "b", None, float("nan")],
        [2**40, 2**40, -5, -1, -1],
        np.array([[4], [4], [9], [-1], [-1]], dtype=np.int8),
        pd.Series(["a", "a", "b", None, None]),
        pd.Series([4, 4, 9, None, -1], dtype="Int64"),
        pd.Series(["a", "a", "b", None, None], dtype="category"),
        pl.Series(["a", "a", "b", None, "-1"], dtype=pl.Categorical),
        pl.Series([True, True, False, None, None]),
        pa.array(["a", "a", "b", None, None]),
    ],
)
def test_any_kind_of_column_scores_alike(labels):
    result = score([0, 0, 1, -1, -1], labels)
    assert (result.ari, result.recovered, result.reported_count) == (1.0, 1.0, 2)


def test_nothing_to_measure_is_none():
    for rows in (0, 5):
        result = score([-1] * rows, [None] * rows)
        assert (result.ari, result.turing, result.recovered) == (1.0, None, None)


def test_columns_that_cannot_be_labels_are_refused():
    with pytest.raises(PdwkitError, match="3 true labels and 2"):
        score([1, 2, 3], [1, 2])
    with pytest.raises(PdwkitError, match="shape"):
        score(np.zeros((3, 2)), [1, 2, 3])
    with pytest.raises(PdwkitError, match="different values"):
        score(np.arange(200_000), np.zeros(200_000))
