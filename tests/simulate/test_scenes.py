from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from pdwkit.errors import PdwkitError
from pdwkit.simulate import (
    EmitterSpec,
    ModeSpec,
    Receiver,
    Scene,
    draw_emitters,
    load_scene,
    scene_names,
    simulate,
    simulate_chunks,
)

EXACT = Receiver(
    toa_noise_us=0, rf_noise_mhz=0, pw_noise_us=0, pw_noise_share=0, pa_noise_db=0, aoa_noise_deg=0
)


def alone(receiver=EXACT, duration_s=1.0, scene=None, **spec):
    spec = {"pri_us": 100.0, "rf_mhz": 3000.0, "pw_us": 2.0, "pa_db": -40.0, "aoa_deg": 10.0} | spec
    emitters = (EmitterSpec(**spec),)
    return simulate(
        Scene(emitters=emitters, receiver=receiver, duration_s=duration_s, **scene or {})
    )


def intervals(frame):
    return np.diff(frame["toa_us"].to_numpy())


@pytest.mark.parametrize("name", scene_names())
def test_built_in_scenes_are_seeded_and_in_time_order(name):
    frame = simulate(name, seed=3)
    assert frame["toa_us"].is_sorted()
    assert frame.equals(simulate(name, seed=3))
    assert not frame.equals(simulate(name, seed=4))
    assert frame["label"].max() < max(len(draw_emitters(name, seed=3)), 1)


def test_paper_has_the_same_43_pairs_in_bands_of_their_own():
    pairs = []
    for seed in (0, 1):
        rf = pl.col("rf_mhz")
        each = (
            simulate("paper", seed)
            .group_by("label", "rf_pattern", "pri_pattern")
            .agg(pl.len(), low=rf.min(), high=rf.max())
            .sort("low")
        )
        assert each["len"].to_list() == [1500] * 43
        assert (each["low"][1:] - each["high"][:-1]).min() > 200
        pairs.append(set(each.select("rf_pattern", "pri_pattern").rows()))
    assert len(pairs[0]) == 43
    assert pairs[0] == pairs[1]


def test_twins_differ_only_in_timing():
    frame = simulate("twins", seed=5)
    means = frame.group_by("label").agg(pl.col("rf_mhz", "pw_us", "pa_db").mean()).drop("label")
    assert len(means) == 5
    assert np.ptp(means.to_numpy(), axis=0).max() < 0.2


@pytest.mark.parametrize(
    ("spec", "cycle"),
    [
        ({}, [100]),
        ({"pri_levels_us": (80, 120, 95)}, [80, 120, 95]),
        (
            {"pri_pattern": "dwell_switch", "pri_levels_us": (80, 120), "pri_dwell_pulses": 3},
            [80, 80, 80, 120, 120, 120],
        ),
        ({"pri_pattern": "ramp_up"}, [90, 94, 98, 102, 106, 110]),
        ({"pri_pattern": "ramp_down"}, [110, 106, 102, 98, 94, 90]),
        ({"pri_pattern": "sine"}, 100 + 10 * np.sin(np.arange(6) * np.pi / 3)),
        ({"pri_pattern": "triangular"}, 90 + np.array([0, 1, 2, 3, 2, 1]) * 20 / 3),
        ({"burst_pulses": 3, "burst_pause_s": 0.001}, [100, 100, 1100]),
    ],
)
def test_intervals_follow_the_pattern_across_chunks(spec, cycle):
    measured = intervals(alone(duration_s=45, pri_swing=0.2, pri_period_pulses=6, **spec))
    errors = [
        np.abs(measured - np.resize(np.roll(cycle, shift), len(measured))).max()
        for shift in range(len(cycle))
    ]
    assert min(errors) < 1e-3


def test_jitter_and_agility_fill_their_ranges_independently():
    frame = alone(pri_pattern="jitter", pri_swing=0.2, rf_pattern="agile", rf_swing_mhz=50)
    gaps, rf = intervals(frame), frame["rf_mhz"].to_numpy()[1:]
    assert np.quantile(gaps, [0, 0.25, 0.5, 1]) == pytest.approx([90, 95, 100, 110], abs=0.4)
    assert np.quantile(rf, [0, 0.25, 1]) == pytest.approx([2975, 2987.5, 3025], abs=1)
    assert np.abs(np.corrcoef([gaps[1:], gaps[:-1], rf[1:]]) - np.eye(3)).max() < 0.05


def test_channels_and_widths_are_held():
    frame = alone(
        rf_levels_mhz=(10, 30, 20), rf_dwell_pulses=4, pw_levels_us=(1, 5), pw_dwell_pulses=1
    )
    runs = frame["rf_mhz"].rle().struct.unnest()[1:-1]
    assert set(runs["len"]) == {4}
    assert set(zip(runs["value"], runs["value"][1:], strict=False)) == {
        (10, 30),
        (30, 20),
        (20, 10),
    }
    assert set(frame["pw_us"].diff().abs()[1:]) == {4}
    assert set(frame["rf_pattern"]) == {"hopping"}


def test_modes_take_turns():
    modes = (ModeSpec(pri_us=100, mode_s=0.3), ModeSpec(pri_levels_us=(200, 300), mode_s=0.1))
    frame = alone(modes=modes)
    assert frame["mode"].rle().struct.field("value").to_list() == [0, 1, 0, 1, 0]
    assert frame["mode"].rle().struct.field("len").to_list() == pytest.approx(
        [3000, 400, 3000, 400, 2000], abs=8
    )
    assert set(frame.select("mode", "pri_pattern").unique().rows()) == {
        (0, "stable"),
        (1, "stagger"),
    }


@pytest.mark.parametrize("shape", ["gaussian", "sinc"])
def test_beam_bearing_and_time_on_air(shape):
    frame = alone(
        scan_period_s=0.2, beam_deg=36, beam_shape=shape, sidelobe_db=-50,
        aoa_deg=350, aoa_deg_per_s=25, start_s=0.1, stop_s=0.9,
    )  # fmt: skip
    assert frame["toa_us"].min() >= 1e5
    assert frame["toa_us"].max() < 9e5
    assert (frame["pa_db"] >= -43).sum() == pytest.approx(8000 * 36 / 360, rel=0.02)
    assert frame["pa_db"].min() >= -75
    assert frame["aoa_deg"].to_numpy() == pytest.approx(
        (350 + 25 * (frame["toa_us"].to_numpy() / 1e6 - 0.1) + 0.006) % 360, abs=0.02
    )


def test_losses_false_pulses_and_noise_are_as_stated():
    receiver = Receiver(rf_noise_mhz=2, aoa_noise_deg=1, missing=0.1)
    frame = alone(receiver, duration_s=5, scene={"lost": 0.3, "false": 0.2})
    real = frame.filter(pl.col("label") == 0)
    assert len(real) == pytest.approx(35_000, rel=0.02)
    assert len(frame) / len(real) == pytest.approx(1.2, abs=0.01)
    assert real["rf_mhz"].std() == pytest.approx(2, rel=0.03)
    assert real["aoa_deg"].null_count() / len(real) == pytest.approx(0.1, abs=0.01)
    assert frame["toa_us"].null_count() == 0


def test_false_pulses_are_alike_from_start_to_end():
    false = simulate("dfs", seed=1).filter(pl.col("label") == -1)
    early, late = false.head(1000), false.tail(400)
    for column in ("rf_mhz", "pw_us", "pa_db"):
        assert late[column].std() == pytest.approx(early[column].std(), rel=0.2)


def test_a_sweeping_receiver_with_a_coarse_clock():
    receiver = replace(
        EXACT, sweep_mhz=((2000, 2500), (2500, 3500)), sweep_dwell_s=0.1, time_step_us=8, columns=()
    )
    frame = alone(receiver)
    assert frame.columns == ["toa_us", "label", "rf_pattern", "pri_pattern"]
    assert set(frame["toa_us"] // 1e5) == {1, 3, 5, 7, 9}
    assert set(frame["toa_us"] % 8) == {0}


@pytest.mark.parametrize("name", ["paper", "crowded", "twins", "noise"])
@pytest.mark.parametrize("pulses", [10_000, 400_000])
def test_stretching_gives_about_the_pulses_asked_for(name, pulses):
    assert len(simulate(name, pulses=pulses)) == pytest.approx(pulses, rel=0.1)


def test_an_endless_run_has_bounded_chunks_and_a_steady_count_of_emitters():
    scene = load_scene("endless")
    spec = replace(scene.emitters[0], lifetime_s=(0.5, 2), scan_period_s=None)
    scene = replace(scene, emitters=(spec,), duration_s=12)
    chunks = list(simulate_chunks(scene))
    assert len(chunks) > 2
    assert max(map(len, chunks)) < 300_000
    frame = pl.concat(chunks).filter(pl.col("label") >= 0)
    assert frame["toa_us"].is_sorted()
    assert frame["label"].n_unique() > 250
    assert 28 <= frame.filter(pl.col("toa_us") > 11.99e6)["label"].n_unique() <= 32


def test_a_long_silence_is_skipped():
    scene = Scene(emitters=(EmitterSpec(pri_us=1, start_s=1e5, pulses=10),), duration_s=2e5)
    assert [len(chunk) for chunk in simulate_chunks(scene)] == [0, 10, 0]


def test_the_same_emitters_can_be_heard_from_elsewhere():
    moved = [replace(e, aoa_deg=90.0, aoa_deg_per_s=0.0) for e in draw_emitters("crowded", 1)]
    first, second = (
        frame.filter(pl.col("label") >= 0)
        .group_by("label")
        .agg(pl.median("pw_us", "aoa_deg"))
        .sort("label")
        for frame in (simulate("crowded", 1), simulate("crowded", 2, emitters=moved))
    )
    assert second["pw_us"].to_numpy() == pytest.approx(first["pw_us"].to_numpy(), abs=0.03)
    assert second["aoa_deg"].to_numpy() == pytest.approx(90, abs=0.5)


def test_test_signals_keep_to_their_published_figures():
    frame = simulate(replace(load_scene("dfs"), receiver=EXACT), seed=2).drop_nulls("name")
    assert frame["name"].n_unique() == 19
    for (_, name), burst in frame.group_by("label", "name"):
        gaps = intervals(burst)
        if name == "FCC 0":
            assert gaps == pytest.approx([1428] * 17)
        elif name == "FCC 1":
            assert len(burst) == np.ceil(19e6 / 360 / gaps[0])
        elif name == "FCC 5":
            assert 8 <= (gaps > 2000).sum() + 1 <= 20
            assert burst["pw_us"].is_between(50, 100).all()
        elif name == "ETSI 5":
            rates = np.unique((1e6 / gaps).round(1))
            assert len(burst) == 10 * len(rates)
            assert 19.9 <= np.diff(rates).min() <= np.ptp(rates) <= 50.1
        elif name == "CBRS P0N 1":
            assert 15 <= len(burst) <= 40
            assert 900 <= 1e6 / gaps[0] <= 1100


def test_a_slip_of_units_is_refused_at_once():
    with pytest.raises(PdwkitError, match="duration_s is in seconds"):
        alone(duration_s=2e6)
