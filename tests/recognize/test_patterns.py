"""Names and measured values of single trains, against the parameters that made them."""

import itertools

import numpy as np
import pytest

from benchmarks.suites.patterns import describe_one, same_cycle, trains
from pdwkit.pulses import Pulses
from pdwkit.recognize.models import default_model
from pdwkit.recognize.overlay import fitted
from pdwkit.simulate.trains import random_train

INDEX = np.arange(400)


def received(intervals_us, lost=0.0, noise_us=0.05, **columns):
    rng = np.random.default_rng(5)
    toa_us = np.cumsum(intervals_us) + rng.normal(0, noise_us, len(intervals_us))
    return Pulses.of(toa_us, **columns)[rng.random(len(toa_us)) >= lost]


def both_right(verdict, train):
    return (verdict.rf_pattern, verdict.pri_pattern) == (train.rf.shape, train.pri.shape)


@pytest.mark.parametrize(
    ("lost", "false", "least"), [(0, 0, 0.99), (0.1, 0.05, 0.98), (0.3, 0.1, 0.96)]
)
def test_every_pair_of_patterns_is_named_through_losses(lost, false, least):
    drawn = trains(3, 256, lost, false)
    verdicts = default_model().classify([train.pulses for train in drawn])
    assert np.mean(list(map(both_right, verdicts, drawn, strict=True))) >= least


def test_confident_answers_on_short_trains_are_many_and_right():
    drawn = [train for sent in (16, 28, 40, 52, 64) for train in trains(1, sent)]
    verdicts = default_model().classify([train.pulses for train in drawn])
    sure = [
        both_right(verdict, train)
        for verdict, train in zip(verdicts, drawn, strict=True)
        if min(verdict.rf_confidence, verdict.pri_confidence) >= 0.9
    ]
    assert len(sure) >= len(drawn) / 2
    assert np.mean(sure) >= 0.95


@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_the_time_scale_changes_nothing(scale):
    for train in trains(1, 128, 0.1, 0.05)[::5]:
        pulses = train.pulses
        plain = describe_one(pulses)
        scaled = describe_one(Pulses(pulses.rows, pulses.toa_us * scale, pulses.features))
        assert scaled.pri_pattern == plain.pri_pattern
        assert scaled.pri_us == pytest.approx(plain.pri_us * scale, rel=1e-3)


@pytest.mark.parametrize(
    "levels",
    [(812, 905, 760, 1010), (1000, 1020), (100, 200), (800, 900, 1000), (1000,) * 8 + (20_000,)],
)
@pytest.mark.parametrize(("lost", "noise_us"), [(0, 0), (0.2, 0.05)])
def test_a_stagger_comes_in_firing_order(levels, lost, noise_us):
    found = describe_one(received(np.resize(levels, 401)[1:], lost, noise_us))
    assert found.pri_pattern == "stagger"
    assert found.pri_levels_us == pytest.approx(levels, abs=0.1)
    assert found.frame_us == pytest.approx(sum(levels), abs=0.2)
    assert found.pri_us == pytest.approx(np.mean(levels), abs=0.1)
    assert found.lost_share == pytest.approx(lost, abs=0.04)


def test_a_wildlife_tag_is_a_stagger_in_spite_of_its_coarse_clock():
    sent_us = np.cumsum(np.resize([22_000, 19_600, 24_400, 19_929_013], 240))
    found = describe_one(Pulses.of(np.round(np.round(sent_us / 250) * 250, -2)))
    assert found.pri_pattern == "stagger"
    assert found.pri_levels_us == pytest.approx([22_000, 19_600, 24_400, 19_929_000], rel=0.005)


def test_stagger_levels_survive_beam_gaps():
    rng = np.random.default_rng(6)
    right = []
    for _ in range(20):
        train = random_train(rng, "fixed", "stagger", 500, 0.1, 0.05)
        turns = np.linspace(0, rng.uniform(1, 6), len(train.pulses)) + rng.random()
        found = describe_one(train.pulses[turns % 1 >= 0.5])
        right.append(same_cycle(found.pri_levels_us, train.pri.levels, 0.005))
    assert sum(right) >= 18


@pytest.mark.parametrize(
    ("levels", "holds"),
    [
        ((1000, 900, 1100, 1250), (12, 5, 20, 8)),
        ((1000, 1200), (28, 2)),
        ((1020, 1000, 1010, 1030), (6, 6, 6, 6)),
    ],
)
@pytest.mark.parametrize(("lost", "noise_us"), [(0, 0), (0, 0.005), (0.15, 0.05)])
def test_a_dwell_has_its_levels_and_lengths(levels, holds, lost, noise_us):
    found = describe_one(received(np.resize(np.repeat(levels, holds), 450), lost, noise_us))
    assert found.pri_pattern == "dwell_switch"
    assert found.pri_levels_us == pytest.approx(levels, abs=0.1)
    assert found.pri_dwell_pulses == holds


WAVES = {
    "sine": np.sin(2 * np.pi * INDEX / 23.4),
    "triangular": np.abs(4 * (INDEX / 23.4 % 1) - 2) - 1,
    "ramp_up": 2 * (INDEX / 23.4 % 1) - 1,
    "ramp_down": 1 - 2 * (INDEX / 23.4 % 1),
}


@pytest.mark.parametrize("shape", WAVES)
def test_a_wave_has_its_range_and_period(shape):
    rf_mhz = 9000 + 40 * WAVES[shape] + np.random.default_rng(7).normal(0, 0.3, len(INDEX))
    pulses = received(1000 + 200 * WAVES[shape], lost=0.2, rf_mhz=rf_mhz)
    found = describe_one(pulses)
    assert (found.rf_pattern, found.pri_pattern) == (shape, shape)
    assert (found.rf_period_pulses, found.pri_period_pulses) == pytest.approx(
        (23.4, 23.4), abs=0.05
    )
    assert found.pri_range_us == pytest.approx((800, 1200), abs=5)
    assert found.rf_range_mhz == pytest.approx((8960, 9040), abs=1.5)

    [(pri_us, fitted_mhz)] = fitted([pulses], [found])
    assert np.isfinite(pri_us).mean() > 0.7
    assert np.nanmedian(np.abs(pri_us - (1000 + 200 * WAVES[shape])[pulses.rows])) < 0.5
    assert np.nanmedian(np.abs(fitted_mhz - (9000 + 40 * WAVES[shape])[pulses.rows])) < 0.2


def test_jitter_hops_and_widths():
    rng = np.random.default_rng(8)
    rf_mhz = rng.choice([9100, 9130, 9250], 3000) + rng.normal(0, 0.5, 3000)
    rf_mhz[rng.random(3000) < 0.2] = np.nan
    pw_us = rng.choice([1, 5, 20], 3000) + rng.normal(0, 0.03, 3000)
    found = describe_one(received(rng.uniform(800, 1200, 3000), 0.1, rf_mhz=rf_mhz, pw_us=pw_us))
    assert (found.rf_pattern, found.pri_pattern) == ("hopping", "jitter")
    assert found.pri_us == pytest.approx(1000, rel=0.007)
    assert found.pri_range_us == pytest.approx((800, 1200), abs=15)
    assert found.rf_levels_mhz == pytest.approx((9100, 9130, 9250), abs=0.2)
    assert found.rf_noise_mhz == pytest.approx(0.5, rel=0.2)
    assert found.pw_levels_us == pytest.approx((1, 5, 20), abs=0.02)


@pytest.mark.parametrize(
    ("toa_us", "pri_us"),
    [
        (333.0 * np.arange(9), 333),
        (2 * np.round(33.37 * np.arange(300) / 2), 33.37),
        ((2e7 + 5.3 * np.arange(500)).astype(np.float32), 5.3),
        (np.repeat(100.0 * np.arange(200), 2), 100),
        (20_000.0 * np.flatnonzero(np.random.default_rng(9).random(600) < 0.25), 20_000),
    ],
    ids=["burst", "coarse", "float32", "doubled rows", "sparse"],
)
def test_hard_stable_trains(toa_us, pri_us):
    found = describe_one(Pulses.of(toa_us))
    assert (found.pri_pattern, found.rf_pattern, found.rf_confidence) == ("stable", "unknown", None)
    assert found.pri_us == pytest.approx(pri_us, rel=1e-3)


def strange_intervals():
    rng = np.random.default_rng(10)
    packet = np.concatenate([[4000], np.where(rng.random(35) < 0.5, 2500, 4500), [30_000]])
    return {
        "random times": rng.exponential(1000, 400),
        "repeated packet": np.resize(packet, 400),
        "bits": rng.choice([1500, 2500], 400),
        "two tones": 1000 + 90 * np.sin(INDEX / 5.1) + 70 * np.sin(INDEX / 1.9),
        "exponential ramp": 1000 + 300 * np.exp(-6 * (INDEX / 40 % 1)),
        "random walk": 1000 + np.cumsum(rng.normal(0, 5, 400)),
    }


@pytest.mark.parametrize("name", strange_intervals())
def test_a_shape_outside_the_vocabulary_is_unknown(name):
    found = describe_one(received(strange_intervals()[name]))
    assert (found.pri_pattern, found.pri_levels_us, found.lost_share) == ("unknown", None, None)


@pytest.mark.parametrize("toa_us", [[5.0], [5.0, 9.0], [7.0] * 9000])
def test_too_little_gives_counts_and_no_claims(toa_us):
    found = describe_one(Pulses.of(toa_us, rf_mhz=9400, pw_us=2))
    assert (found.pulses, found.first_toa_us, found.last_toa_us) == (
        len(toa_us),
        toa_us[0],
        toa_us[-1],
    )
    assert (found.rf_mhz, found.pw_us, found.pa_db, found.pri_us) == (9400, 2, None, None)
    assert (found.rf_pattern, found.pri_pattern) == ("unknown", "unknown")


@pytest.mark.filterwarnings("error")
def test_any_pulses_give_finite_values():
    rng = np.random.default_rng(11)
    kinds = [
        lambda n: rng.exponential(1, n) ** 6,
        lambda n: rng.integers(0, 3, n) * 1.0,
        lambda n: rng.choice([1e-6, 1.0, 1e9], n),
        lambda n: np.where(rng.random(n) < 0.9, 1.0, rng.random(n)),
        lambda n: np.ones(n),
    ]
    for count, times, values in itertools.product((3, 4, 5, 7, 12, 40, 700), kinds, kinds):
        column = np.where(rng.random(count) < rng.choice([0, 0.5]), np.nan, values(count))
        pulses = Pulses.of(np.cumsum(times(count)), rf_mhz=column, pw_us=column, pa_db=column)
        found = describe_one(pulses)
        numbers = [
            v for k, v in vars(found).items() if k != "modes" and isinstance(v, float | tuple)
        ]
        assert all(np.isfinite(number).all() for number in numbers)
        assert fitted([pulses], [found])[0].shape == (2, count)


def test_a_wandering_oscillator_is_fixed():
    rng = np.random.default_rng(12)
    packets_mhz = np.repeat(rng.normal(433.81, 1.5e-4, 8), 19) + rng.normal(0, 1e-5, 152)
    found = describe_one(received(np.full(152, 3000.0), rf_mhz=packets_mhz))
    assert (found.rf_pattern, found.rf_levels_mhz) == ("fixed", None)
