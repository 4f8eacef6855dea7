"""Patterns as a real receiver hears them: in passes of a beam, rounded, and with collisions."""

import numpy as np
import pytest

import pdwkit


def emitter(**columns):
    rows = len(columns["toa_us"])
    (found,) = pdwkit.analyze(columns | {"one": np.zeros(rows, int)}, group_by="one").emitters
    return found


def tuned(rf_mhz):
    return emitter(toa_us=500.0 * np.arange(len(rf_mhz)), rf_mhz=rf_mhz)


@pytest.mark.parametrize("pass_pulses", [10, 15, 22])
@pytest.mark.parametrize("ratios", [[1], [1, 1.1, 1.25]])
def test_a_rotating_radar_keeps_its_pattern(ratios, pass_pulses):
    rng = np.random.default_rng(pass_pulses)
    for lost in (0, 0, 0.03, 0.1):
        levels_us, turn_us = rng.uniform(800, 2000) * np.array(ratios), rng.uniform(2.3e6, 4e6)
        sent_us = np.cumsum(np.resize(levels_us, 80_000))
        off_beam = (sent_us % turn_us - turn_us / 2) / (pass_pulses * levels_us.mean() / 2)
        heard = (np.abs(off_beam) < 1) & (rng.random(len(sent_us)) >= lost)
        toa_us = sent_us[heard] + rng.normal(0, 0.05, heard.sum())
        found = emitter(toa_us=toa_us, pa_db=-40 - 15 * off_beam[heard] ** 2)
        assert found.pri_pattern == ("stable" if len(ratios) == 1 else "stagger")
        assert (found.pri_levels_us or (found.pri_us,)) == pytest.approx(levels_us, abs=0.1)
        assert found.lost_share == pytest.approx(lost, abs=0.05)
        assert found.scan_period_us == pytest.approx(turn_us, rel=0.01)


def test_a_burst_with_a_long_and_even_pause_stays_a_frame():
    levels_us = [1000.0] * 8 + [900_000.0]
    found = emitter(toa_us=np.cumsum(np.resize(levels_us, 400)), pa_db=np.full(400, -40.0))
    assert found.pri_levels_us == pytest.approx(levels_us)


@pytest.mark.parametrize("seed", range(6))
def test_rounding_makes_no_channels(seed):
    rng = np.random.default_rng(seed)
    fixed = 5400.6 + rng.normal(0, 0.2, 2000)
    assert tuned(np.round(fixed / 1.25) * 1.25).rf_pattern == "fixed"
    channels = 5400.0 + 50 * np.arange(8)
    hops = rng.choice(channels, 2000) + rng.normal(0, 0.5, 2000)
    assert tuned(np.round(hops / 1.25) * 1.25).rf_levels_mhz == pytest.approx(channels, abs=0.4)


@pytest.mark.parametrize("hold", [1, 20])
def test_a_cycle_of_round_channels_is_no_rounding(hold):
    channels = [9000.0, 9001.0, 9002.0]
    found = tuned(np.resize(np.repeat(channels, hold), 400))
    assert found.rf_pattern == "hopping"


def test_collisions_make_no_channels():
    rng = np.random.default_rng(1)
    for _ in range(6):
        errors = np.where(rng.random(400) < 0.3, rng.normal(0, 20, 400), rng.normal(0, 0.1, 400))
        found = tuned(5400 + errors)
        assert found.rf_pattern in ("fixed", "unknown")
        assert found.rf_levels_mhz is None


def test_more_channels_than_can_be_counted_are_not_listed():
    rng = np.random.default_rng(2)
    found = tuned(rng.choice(5400.0 + 20 * np.arange(26), 2000) + rng.normal(0, 0.5, 2000))
    assert (found.rf_pattern, found.rf_levels_mhz) == ("agile", None)
    assert found.rf_range_mhz == pytest.approx((5400, 5900), abs=20)


def test_a_clock_coarser_than_the_interval_gives_no_interval():
    rf_mhz = np.random.default_rng(3).normal(9400, 0.5, 400)
    found = emitter(toa_us=np.round(377.0 * np.arange(400), -3), rf_mhz=rf_mhz)
    assert (found.pri_pattern, found.pri_us) == ("unknown", None)
