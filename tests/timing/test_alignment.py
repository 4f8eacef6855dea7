"""Alignments against the simulator's record of which pulse was which."""

import numpy as np
import pytest

from pdwkit.simulate.scene import PRI_PATTERNS
from pdwkit.simulate.trains import random_train
from pdwkit.timing.clock import align, clock_of
from pdwkit.timing.rows import Rows


def time_step_us(toa_us):
    return clock_of(Rows([len(toa_us)]), toa_us)[0].item()


def aligned(toa_us):
    rows = Rows([len(toa_us)])
    return align(rows, toa_us, clock_of(rows, toa_us)[1])


def share_of_links_right(train):
    found = aligned(train.pulses.toa_us)
    kept = found.counts >= 0
    sent = train.sent_index[kept]
    right = (np.diff(sent) == found.counts[kept][1:]) & (sent[1:] >= 0) & (sent[:-1] >= 0)
    return right.sum() / (np.count_nonzero(train.sent_index >= 0) - 1)


@pytest.mark.parametrize("pattern", PRI_PATTERNS)
@pytest.mark.parametrize(
    ("lost", "false", "swing", "least"),
    [(0, 0, (0.02, 0.8), 0.999), (0.3, 0.1, (0.02, 0.5), 0.95), (0.1, 0.05, (0.5, 0.8), 0.95)],
)
def test_links_span_the_pulses_that_were_sent(pattern, lost, false, swing, least):
    rng = np.random.default_rng(1)
    trains = [
        random_train(rng, "fixed", pattern, 256, lost, false, pri_swing=swing) for _ in range(10)
    ]
    assert np.mean([share_of_links_right(train) for train in trains]) >= least


@pytest.mark.parametrize(
    "levels", [(100, 200), (100, 100, 100, 400), (22, 19.6, 24.4, 19_930), (10, 1e6)]
)
def test_a_frame_is_not_taken_for_lost_pulses(levels):
    rng = np.random.default_rng(2)
    sent = np.flatnonzero(rng.random(300) > 0.15)
    toa_us = np.cumsum(np.resize(levels, 300))[sent] + rng.normal(0, 0.02, len(sent))
    found = aligned(toa_us)
    assert found.frame_pulses == len(levels)
    assert np.array_equal(found.counts[1:], np.diff(sent))


def test_a_silence_is_a_break_and_no_loss():
    looks = np.concatenate([start + 100.0 * np.arange(40) for start in (0, 1e6 + 37, 3e6 + 81)])
    found = aligned(looks)
    assert np.flatnonzero(found.counts == 0).tolist() == [0, 40, 80]
    assert (found.shares().lost, found.mean_us()) == (0, 100)


def test_the_clock_step_is_found_only_where_there_is_one():
    rng = np.random.default_rng(3)
    exact = 33.37 * np.arange(300)
    levels_on_a_grid = np.cumsum(np.resize([1000, 1010, 1030], 300)) + rng.normal(0, 0.003, 300)
    assert time_step_us(2 * np.round(exact / 2)) == 2
    assert time_step_us((2e7 + exact / 6).astype(np.float32).astype(float)) == 2
    assert time_step_us(exact) == 0
    assert time_step_us(levels_on_a_grid) == 0
