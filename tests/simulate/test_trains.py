import numpy as np
import pytest

from pdwkit.pulses import RF
from pdwkit.simulate.scene import PRI_PATTERNS, RF_PATTERNS
from pdwkit.simulate.trains import random_train


@pytest.mark.parametrize("rf_pattern", RF_PATTERNS)
@pytest.mark.parametrize("pri_pattern", PRI_PATTERNS)
def test_stated_truth_is_what_the_pulses_show(rf_pattern, pri_pattern):
    rng = np.random.default_rng([RF_PATTERNS.index(rf_pattern), PRI_PATTERNS.index(pri_pattern)])
    train = random_train(rng, rf_pattern, pri_pattern, 20_000, toa_noise_us=0, rf_noise_mhz=1e-6)
    gaps, rf = np.diff(train.pulses.toa_us), train.pulses.features[:, RF]
    assert (train.rf.shape, train.pri.shape) == (rf_pattern, pri_pattern)
    assert gaps.mean() == pytest.approx(train.pri.mean, rel=0.01)
    assert np.ptp(gaps) == pytest.approx(train.pri.swing, rel=0.15, abs=1e-6 * train.pri.mean)
    assert np.ptp(rf) == pytest.approx(train.rf.swing, rel=0.15, abs=1e-4)
    if train.pri.levels:
        assert np.isclose(gaps[:, None], train.pri.levels).any(axis=1).all()


def test_lost_and_false_pulses_are_marked():
    rng = np.random.default_rng(0)
    train = random_train(rng, "fixed", "stable", 10_000, lost=0.3, false=0.1, pri_us=100)
    real = train.sent_index >= 0
    assert real.sum() == pytest.approx(7000, rel=0.03)
    assert (~real).sum() == pytest.approx(700, rel=0.15)
    assert np.ptp(train.pulses.toa_us[real] - 100 * train.sent_index[real]) < 1
    assert (np.diff(train.pulses.toa_us) >= 0).all()


def test_draws_cover_the_whole_ranges():
    rng = np.random.default_rng(1)
    sines = [random_train(rng, "sine", "sine", 8) for _ in range(300)]
    for values, low, high in [
        ([t.pri.swing / t.pri.mean for t in sines], 0.02, 0.5),
        ([t.pri.period_pulses for t in sines], 6, 200),
    ]:
        assert low <= min(values) < 1.2 * low
        assert 0.8 * high < max(values) <= high
    staggers = [random_train(rng, "hopping", "stagger", 8) for _ in range(300)]
    assert {len(t.pri.levels) for t in staggers} == set(range(2, 17))
    assert {len(t.rf.levels) for t in staggers} == set(range(2, 17))
