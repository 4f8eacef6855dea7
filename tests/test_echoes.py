"""Echoes stay with their emitter, and say nothing of its pattern."""

import numpy as np
import polars as pl
import pytest

import pdwkit
from pdwkit.pulses import Pulses
from pdwkit.recognize.overlay import fitted
from tests.deinterleave.captures import emitter

INTERVALS = {
    "stable": lambda rng, count: np.full(count, 1000.0),
    "jitter": lambda rng, count: rng.uniform(850, 1150, count),
    "stagger": lambda rng, count: np.resize([900.0, 1130.0, 970.0], count),
}


def heard(paths, pattern="stable", count=3000, channels=(9400.0,), beam=False, **second):
    """Each path is a delay in µs, a loss in dB, and the share of its pulses that are received."""
    rng = np.random.default_rng(3)
    times, rf = np.cumsum(INTERVALS[pattern](rng, count)), rng.choice(channels, count)
    pa = np.maximum(-30 - beam * 1700 * (times / 4e5 % 1 - 0.5) ** 2, -75)
    parts = [emitter(rng, times, rf, pa=pa, lost=0.05)] + [
        emitter(rng, times + delay, **{"rf": rf} | second, pa=pa - loss, lost=1 - share)
        for delay, loss, share in paths
    ]
    return pl.concat(parts).filter(pl.col("pa_db") > -68).sort("toa_us")


@pytest.mark.parametrize("pattern", INTERVALS)
@pytest.mark.parametrize(
    "paths", [[(7, 12, 0.5)], [(300, 7, 0.95)], [(40, 30, 0.1)], [(20, 15, 0.8), (55, 8, 0.8)]]
)
@pytest.mark.parametrize("more", [{}, {"beam": True}, {"channels": (9400, 9430, 9470)}])
def test_echoes_change_no_pattern(paths, pattern, more):
    table = heard(paths, pattern, **more)
    result = pdwkit.analyze(table)
    (found,) = result.emitters
    assert (found.pri_pattern, len(found.modes)) == (pattern, 1)
    assert found.pri_us == pytest.approx(1000, rel=0.01)
    assert found.pulses == np.count_nonzero(result.labels == 0) > 0.9 * len(table)
    assert found.scan_period_us == (pytest.approx(4e5, rel=0.02) if "beam" in more else None)


@pytest.mark.parametrize("seed", range(8))
def test_four_paths_at_random(seed):
    paths = np.random.default_rng(seed).uniform([5, 6, 0.9], [280, 14, 0.9], (4, 3))
    found = max(pdwkit.analyze(heard(paths)).emitters, key=lambda each: each.pulses)
    assert (found.pri_pattern, round(found.pri_us), round(found.pa_db)) == ("stable", 1000, -30)


def test_a_long_train_has_the_amplitude_and_losses_of_the_direct_path():
    (found,) = pdwkit.analyze(heard([(60, 10, 1)], count=40_000)).emitters
    assert found.pa_db == pytest.approx(-30, abs=0.1)
    assert found.lost_share == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(("loss", "second"), [(0, {}), (10, {"pw": 0.3}), (10, {"rf": 9430})])
def test_a_pair_that_was_sent_as_such_is_no_echo(loss, second):
    table = heard([(60, loss, 0.95)], **second).with_columns(radar=0)
    (found,) = pdwkit.analyze(table, group_by="radar").emitters
    assert found.pri_levels_us == pytest.approx((60, 940), abs=0.1)


def test_a_plot_shows_the_interval_between_direct_pulses():
    table = heard([(60, 10, 1)], count=300)
    intervals, _ = fitted([Pulses.of(**table.to_dict())], pdwkit.analyze(table).emitters)[0]
    assert np.isnan(intervals[table["pa_db"].to_numpy() < -35]).mean() > 0.98
    assert np.nanmedian(intervals) == pytest.approx(1000, abs=0.1)
