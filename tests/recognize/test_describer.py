"""Long trains: modes, scans, and the bounded state."""

import numpy as np
import pytest

from benchmarks.suites.patterns import describe_one, trains
from pdwkit.pulses import Pulses
from pdwkit.recognize.describer import Describer
from pdwkit.recognize.segments import MAX_PROFILES
from pdwkit.simulate.trains import random_train
from tests.stored import restored, stored_bytes

STAGGER = (812.0, 905.0, 760.0, 1010.0)


def received(intervals_us, rf_mhz=9000.0, lost=0.1, **columns):
    rng, count = np.random.default_rng(0), len(intervals_us)
    toa_us = np.cumsum(intervals_us) + rng.normal(0, 0.05, count)
    pulses = Pulses.of(toa_us, rf_mhz=rf_mhz + rng.normal(0, 0.4, count), **columns)
    return pulses[rng.random(count) >= lost]


def fed(pulses, labels, block=65_536, describer=None):
    describer, labels = describer or Describer(), np.broadcast_to(labels, len(pulses))
    for start in range(0, len(pulses), block):
        describer.add(pulses[start : start + block], labels[start : start + block])
    return describer


def search_track_search(counts):
    parts = np.full(counts[0], 1500.0), np.resize(STAGGER, counts[1]), np.full(counts[2], 1500.0)
    return np.concatenate(parts)


@pytest.mark.parametrize("counts", [(400, 300, 400), (150_000, 500, 40_000)])
def test_each_mode_has_its_values_and_time_spans(counts):
    intervals = search_track_search(counts)
    pulses = received(intervals)
    found = describe_one(pulses)
    search, track = found.modes
    assert (found.pri_pattern, search.pri_pattern, track.pri_pattern) == (
        "stable",
        "stable",
        "stagger",
    )
    assert track.pri_levels_us == pytest.approx(STAGGER, abs=0.1)
    assert found.pulses == search.pulses + track.pulses == len(pulses)
    first, second = np.cumsum(intervals)[np.cumsum(counts)[:2]]
    assert np.ravel(track.spans_us) == pytest.approx([first, second], abs=8000)
    ends = [pulses.toa_us[0], first, second, pulses.toa_us[-1]]
    assert np.ravel(search.spans_us) == pytest.approx(ends, abs=8000)


@pytest.mark.parametrize("change", ["rf", "pw", "pri by 3 %", "pri doubled", "jitter", "hops"])
def test_a_change_in_one_thing_is_a_mode(change):
    rng, after = np.random.default_rng(1), np.arange(5000) >= 3000
    pri_us = {"pri by 3 %": 1030, "pri doubled": 2000, "jitter": rng.uniform(900, 1100, 5000)}
    rf_mhz = {"rf": 9040, "hops": rng.choice([8900, 9000, 9100], 5000)}
    pulses = received(
        np.where(after, pri_us.get(change, 1000), 1000),
        np.where(after, rf_mhz.get(change, 9000), 9000),
        pw_us=np.where(after & (change == "pw"), 3, 2) + rng.normal(0, 0.02, 5000),
    )
    counts = [mode.pulses for mode in describe_one(pulses).modes]
    assert counts == pytest.approx(np.bincount(after[pulses.rows]), abs=10)


@pytest.mark.parametrize("fade", [slice(0, 4000), slice(4000, None), slice(0, 0)])
@pytest.mark.parametrize("intervals", [[500.0], STAGGER])
def test_losses_are_those_of_the_whole_train_without_its_silences(fade, intervals):
    rng, intervals_us = np.random.default_rng(2), np.resize(intervals, 40_000)
    intervals_us[20_000] += 5e6
    chances = np.full(len(intervals_us), 0.05)
    chances[fade] = 0.3
    kept = rng.random(len(chances)) >= chances
    found = describe_one(received(intervals_us, lost=0)[kept])
    assert found.lost_share == pytest.approx(1 - kept.mean(), abs=0.004)


def test_with_most_pulses_lost_a_stable_interval_is_right_or_unknown():
    rng, found = np.random.default_rng(4), []
    for _ in range(150):
        toa_us = 870 * np.flatnonzero(rng.random(800) >= 0.6)
        found.append(describe_one(Pulses.of(toa_us + rng.normal(0, 0.03, len(toa_us)))).pri_us)
    known = [pri_us for pri_us in found if pri_us]
    assert len(known) >= 145
    assert known == pytest.approx([870] * len(known), abs=0.05)


@pytest.mark.parametrize("pulses", [3, 4])
def test_a_beam_that_passes_in_a_few_pulses_keeps_its_interval(pulses):
    toa_us = np.arange(60_000) * 1013.7
    pa_db = -40 - 20 * ((toa_us % 2.1e6 - 1e6) / (1013.7 * pulses / 2)) ** 2
    found = describe_one(Pulses.of(toa_us, pa_db=pa_db)[pa_db > -60])
    assert (found.pri_pattern, found.pri_us) == ("stable", pytest.approx(1013.7, abs=0.1))


def test_no_pattern_is_cut_into_modes():
    assert [len(describe_one(t.pulses).modes) for t in trains(1, 5000, 0.2, 0.05)] == [1] * 56


@pytest.mark.parametrize("hold", [60, 150, 1000])
def test_slow_hops_are_not_modes(hold):
    channels = (9000, 9130, 9210, 8900)
    rf_mhz = np.resize(np.repeat(channels, hold), 12 * hold)
    found = describe_one(received(np.full(12 * hold, 100.0), rf_mhz))
    assert (len(found.modes), found.rf_pattern) == (1, "hopping")
    assert found.rf_levels_mhz == pytest.approx(sorted(channels), abs=0.3)


def test_slow_dwells_are_not_modes():
    found = describe_one(received(np.resize(np.repeat([1000, 1130, 900], 250), 3000)))
    assert (len(found.modes), found.pri_pattern) == (1, "dwell_switch")
    assert found.pri_dwell_pulses == pytest.approx((250, 250, 250), abs=3)


@pytest.mark.parametrize("turns", [3.5, 300])
def test_a_scanning_beam_has_a_period_and_one_mode(turns):
    rng, period_us = np.random.default_rng(2), 1_234_567
    toa_us = np.cumsum(np.resize(STAGGER, int(turns * period_us / 872)))
    pa_db = (
        -40 - 12 * ((toa_us / period_us % 1 - 0.5) / 0.08) ** 2 + rng.normal(0, 0.5, len(toa_us))
    )
    heard = pa_db + rng.normal(0, 6, len(toa_us)) > -70
    found = describe_one(Pulses.of(toa_us, pa_db=pa_db)[heard])
    assert found.scan_period_us == pytest.approx(period_us, rel=0.005)
    assert (len(found.modes), found.pri_pattern) == (1, "stagger")


@pytest.mark.parametrize("intervals", [[1000.0], [1000.0] * 30 + [80_000.0], [22e3, 24e3, 2e7]])
def test_a_steady_amplitude_shows_no_scan(intervals):
    pa_db = np.random.default_rng(3).normal(-50, 3, 6000)
    assert describe_one(received(np.resize(intervals, 6000), pa_db=pa_db)).scan_period_us is None


@pytest.mark.parametrize(("lowest", "typical"), [(0, 355), (-180, -5)])
def test_a_bearing_that_crosses_north(lowest, typical):
    aoa_deg = (np.linspace(-25, 15, 30_000) - lowest) % 360 + lowest
    found = describe_one(received(np.full(30_000, 100.0), aoa_deg=aoa_deg))
    assert found.aoa_deg == pytest.approx(typical, abs=0.5)


def test_blocks_saving_and_asking_change_nothing():
    pulses = received(search_track_search((20_000, 9000, 11_000)))
    labels = np.where(pulses.rows % 50 == 0, -1, 10**12)
    early = fed(pulses[:17_000], labels[:17_000], block=777)
    saved = stored_bytes(early)
    early.emitters()
    assert stored_bytes(early) == saved
    resumed = fed(pulses[17_000:], labels[17_000:], 3001, restored(saved, Describer))
    (found,) = fed(pulses, labels).emitters()
    assert resumed.emitters() == [found]
    assert (found.id, found.pulses) == (10**12, np.count_nonzero(labels >= 0))


def test_state_stops_growing():
    block, describer, sizes = received(np.full(60_000, 100.0)), Describer(), []
    for turn in range(40):
        fed(Pulses(block.rows, block.toa_us + 6e6 * turn, block.features), 0, describer=describer)
        sizes.append(len(stored_bytes(describer)))
    assert max(sizes) < 1.05 * sizes[0] < 600_000
    assert describer.emitters()[0].pulses == 40 * len(block)


def test_late_pulses_are_counted():
    pulses = received(np.full(30_000, 100.0))
    late = np.arange(len(pulses)) % 1000 == 0
    (found,) = fed(pulses[late], 0, describer=fed(pulses[~late], 0)).emitters()
    assert (found.pulses, found.first_toa_us) == (len(pulses), pulses.toa_us[0])
    assert (found.pri_pattern, len(found.modes)) == ("stable", 1)


@pytest.mark.parametrize("count", [600, 60_000])
@pytest.mark.parametrize("parts", ["channels", "halves", "a few"])
def test_merged_parts_are_described_as_the_whole(count, parts):
    channel = np.random.default_rng(4).integers(2, size=count)
    pulses = received(np.resize(STAGGER, count), 9000 + 100 * channel)
    rows = pulses.rows
    labels = {"channels": channel[rows], "halves": rows > count / 3, "a few": rows % 40 == 0}[parts]
    cut = len(pulses) * 2 // 3
    describer = fed(pulses[:cut], labels[:cut].astype(np.int64))
    describer.merge(0, 1)
    (found,) = fed(pulses[cut:], 1, describer=describer).emitters()
    assert (found.id, found.pulses, len(found.modes)) == (1, len(pulses), 1)
    assert (found.first_toa_us, found.last_toa_us) == (pulses.toa_us[0], pulses.toa_us[-1])
    assert found.pri_levels_us == pytest.approx(STAGGER, abs=0.1)
    assert found.rf_levels_mhz == pytest.approx((9000, 9100), abs=0.2)
    describer.forget(1)
    assert describer.emitters() == []


def test_slow_hops_in_random_order_give_one_mode_with_every_channel():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        train = random_train(
            rng, "hopping", "stable", 20_000, 0.1, rf_order="random", rf_dwell_pulses=(60, 250),
            rf_swing_mhz=(200.0, 800.0), rf_noise_mhz=0.3,
        )  # fmt: skip
        (mode,) = describe_one(train.pulses).modes
        assert mode.rf_levels_mhz == pytest.approx(np.unique(train.rf.at(train.sent_index)), abs=1)


def test_a_brief_pattern_does_not_speak_for_pulses_that_have_none():
    random_us = np.random.default_rng(5).exponential(3000, 10_000)
    found = describe_one(received(np.append(np.full(500, 1000.0), random_us)))
    assert [mode.pri_pattern for mode in found.modes] == ["unknown", "stable"]


def test_an_emitter_is_described_alike_alone_among_others_and_from_memory():
    describer, known = Describer(), {}
    drawn = [train for sent in (4, 40, 700) for train in trains(1, sent, 0.2, 0.05)[::3]]
    for number, train in enumerate(drawn):
        fed(train.pulses, number, describer=describer)
    together = describer.emitters()
    assert [describer.emitters([each.id], known=known)[0] for each in together] == together
    assert len(known) >= len(together)
    assert describer.emitters(known=known) == together


@pytest.mark.parametrize("period", [8, 9])
def test_a_fast_wave_with_losses_leaves_room_for_a_later_mode(period):
    index = np.arange(120_000)
    rf_mhz = 9000 + 60 * (index / period % 1) + 200 * (index >= 110_000)
    describer = fed(received(np.full(len(index), 300.0), rf_mhz), 0)
    assert len(describer.tracks[0].profiles) < MAX_PROFILES / 2
    assert [mode.rf_pattern for mode in describer.emitters()[0].modes] == ["ramp_up"] * 2
