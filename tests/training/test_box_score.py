"""The deinterleaving score, on episodes small enough to count by eye."""

import numpy as np
import polars as pl
import pytest

from benchmarks.peers import paper_pipeline
from pdwkit.pulses import Pulses
from pdwkit.simulate import simulate
from pdwkit.training.episodes import Episode, Tally, sort


def tally(rf_mhz, truth, min_pulses=3, batch=100):
    episode = Episode(Pulses.of(np.arange(len(truth)), rf_mhz=rf_mhz), np.array(truth), {})
    found = sort(episode, {"rf": 1.0}, min_pulses, batch).tally
    return found.right, found.wrong, found.waiting


@pytest.mark.parametrize(
    ("rf_mhz", "truth", "expected"),
    [
        pytest.param([0, 9] * 3, [0, 1] * 3, (6, 0, 0), id="apart"),
        pytest.param([0] * 7, [0, 1] * 3 + [0], (4, 3, 0), id="merged"),
        pytest.param([0, 9] * 3 + [0], [0] * 7, (4, 3, 0), id="split"),
        pytest.param([0, 5, 10, 15], [0] * 4, (0, 4, 0), id="never clustered"),
        pytest.param([0, 0, 9, 0], [0] * 4, (3, 1, 0), id="dropped from the middle"),
        pytest.param([0, 0, 0, 9, 9], [0, 0, 0, 1, 1], (3, 0, 2), id="too few at the end"),
        pytest.param([0, 0, 0, 0, 9], [0, 0, 0, -1, -1], (4, 1, 0), id="false pulses"),
    ],
)
def test_pulses_are_judged(rf_mhz, truth, expected):
    assert tally(rf_mhz, truth) == expected


def test_carried_pulses_are_right_unless_overtaken():
    assert tally([0, 0, 0, 9, 9, 9, 9, 9], [0, 0, 0, 1, 1, 1, 1, 1], batch=4) == (8, 0, 0)
    assert tally([9, 0, 0, 0, 9, 9, 9, 9], [0] * 8, batch=4) == (7, 1, 0)


def test_speed_counts_only_at_full_accuracy():
    assert Tally(right=50, batches=4, seconds=0.5).score == 108
    assert Tally(right=99, wrong=1, batches=4, seconds=0.5).score == 99


def test_trains_equal_those_of_the_scikit_learn_pipeline():
    thresholds = {"rf": 120.0, "pw": 0.9, "pa": 4.0}
    whole = Episode.simulated("paper", 0)
    frame = simulate("paper", 0).head(9000).with_row_index()
    frame = frame.with_columns(train=paper_pipeline.run(frame, thresholds))
    theirs = frame.filter(pl.col("train") >= 0).group_by("train").agg("index")["index"].to_list()
    ours = sort(Episode(whole.pulses[:9000], whole.truth[:9000], {}), thresholds, 64, 3000)
    assert sorted(train.rows.tolist() for train in ours.trains) == sorted(theirs)
    assert ours.tally.accuracy == 100
