import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from pdwkit.deinterleave.auto import rounds, steady, table
from pdwkit.deinterleave.auto.assign import assign
from pdwkit.deinterleave.auto.cycle_search import CycleSearch
from pdwkit.deinterleave.auto.cycles import Cycle, follow
from pdwkit.deinterleave.auto.gates import GATE
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.deinterleave.auto.sorter import KEPT_WAITING
from pdwkit.deinterleave.sorter import Sorter
from pdwkit.evaluate.scores import score
from pdwkit.pulses import FEATURES, Pulses
from pdwkit.simulate import simulate
from tests.deinterleave.captures import (
    as_pulses,
    cycle,
    emitter,
    final_labels,
    jittered,
    mix,
    noise,
    outcomes,
)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def assert_sorted(capture, least_ari=0.99, sorter=None):
    pulses, truth = capture
    labels = final_labels(pulses, sorter)
    assert labels.max() == truth.max()
    assert score(truth, labels).recovered == 1
    assert adjusted_rand_score(truth, labels) >= least_ari


@pytest.mark.parametrize(
    ("scene", "ari", "recovered"),
    [
        ("paper", 0.999, 1),
        ("crowded", 0.99, 0.96),
        ("one_antenna", 0.95, 0.87),
        ("wideband", 0.95, 0.85),
        ("twins", 0.99, 1),
        ("poor_receiver", 0.95, 0.9),
        ("modes", 0.95, 0.9),
    ],
)
def test_simulated_scenes(scene, ari, recovered):
    scores = []
    for seed in (101, 102):
        pulses, truth = as_pulses(simulate(scene, seed))
        scores.append(score(truth, final_labels(pulses)))
    assert np.mean([each.ari for each in scores]) >= ari
    assert np.mean([each.recovered for each in scores]) >= recovered
    assert np.mean([each.reported for each in scores]) <= 1.1


@pytest.mark.parametrize("columns", [FEATURES, FEATURES[:2], FEATURES[:1], ()])
def test_noise_is_no_emitter(rng, columns):
    pulses, _ = mix([], noise(rng, 80_000, 1e8), columns)
    assert (final_labels(pulses) == -1).all()


@pytest.mark.parametrize("columns", [FEATURES, FEATURES[:3], FEATURES[:2], ()])
def test_bursts_of_nine_pulses_among_noise(rng, columns):
    bursts = [
        emitter(
            rng, 1e6 * k + np.arange(9) * (200 + 310.0 * k), 3000 + 900 * k, 1 + 3 * k, aoa=70 * k
        )
        for k in range(1, 6)
    ]
    assert_sorted(mix(bursts, noise(rng, 1000, 1e7), columns), least_ari=0.9)


def test_a_rare_emitter_beside_one_a_thousand_times_denser(rng):
    dense = emitter(rng, cycle(rng, [10.0], 1e6))
    rare = emitter(rng, cycle(rng, [10_007.0], 1e6), rf=9405, pw=1.1, pa=-56)
    assert_sorted(mix([dense, rare], noise(rng, 3000, 1e6)))


@pytest.mark.parametrize("intervals", [(1000, 500, 1250), (1000, 1500, 770)])
def test_a_shared_bearing_and_related_clocks_do_not_join(rng, intervals):
    trains = [cycle(rng, [float(interval)], 1e6) for interval in intervals]
    assert_sorted(mix([emitter(rng, times, rf=9400 - 100 * k) for k, times in enumerate(trains)]))


def test_channels_and_widths_of_one_emitter_join(rng):
    times = jittered(rng, 300, 0.1, 1e6)
    channels, widths = (
        rng.choice([9000, 9170, 9420, 9800], len(times)),
        rng.choice([1, 4], len(times)),
    )
    neighbour = emitter(rng, cycle(rng, [713.0], 1e6), rf=9300, pw=2.2, pa=-60)
    hopper = emitter(rng, times, channels, widths, lost=0.1)
    assert_sorted(mix([hopper, neighbour], noise(rng, 300, 1e6)))


def test_one_id_through_a_change_of_mode(rng):
    search = emitter(rng, cycle(rng, [400.0], 1e7), lost=0.1)
    track = emitter(rng, cycle(rng, [300.0, 340, 410], 1e7, 1e7), rf=9100, pw=4, lost=0.1)
    other = emitter(rng, cycle(rng, [913.0], 2e7), rf=3000, aoa=200)
    assert_sorted(mix([pl.concat([search, track]), other], noise(rng, 3000, 2e7)))


def test_one_id_through_a_silence_in_which_the_bearing_crosses_north(rng):
    times = cycle(rng, [800.0], 5e7)
    times = times[(times < 1e7) | (times > 4e7)]
    other = emitter(rng, cycle(rng, [713.0], 5e7), rf=3000, aoa=200)
    assert_sorted(mix([emitter(rng, times, aoa=350 + times * 6e-7), other], noise(rng, 3000, 5e7)))


@pytest.mark.parametrize(
    ("levels", "least_ari"),
    [
        (([400.37], [513.3, 610, 700], [1111.1]), 0.99),
        (([400.37], [801.9]), 0.99),
        ((np.linspace(400, 560, 12), np.linspace(900, 700, 20)), 0.99),
        ((np.linspace(400, 560, 80), np.linspace(900, 700, 130)), 0.95),
        ((np.repeat([400.0, 470, 530], 15), [733.3]), 0.99),
    ],
    ids=["stagger", "near a multiple", "sliding", "slowly sliding", "dwells"],
)
def test_timing_alone_parts_trains(rng, levels, least_ari):
    twins = [emitter(rng, cycle(rng, each, 1e6), lost=0.1) for each in levels]
    assert_sorted(mix(twins), least_ari)


def test_jittered_twins(rng):
    trains = [jittered(rng, 400, 0.03, 1e6), jittered(rng, 950, 0.02, 1e6)]
    assert_sorted(mix([emitter(rng, times, lost=0.1) for times in trains]), least_ari=0.85)


@pytest.mark.parametrize("unit_us", [1.0, 1e7])
def test_arrival_time_alone_at_any_scale(rng, unit_us):
    trains = [cycle(rng, [2.1], 600) * unit_us, cycle(rng, [1.33, 1.7], 600) * unit_us]
    frames = [pl.DataFrame({"toa_us": times[rng.random(len(times)) > 0.1]}) for times in trains]
    assert_sorted(mix(frames), least_ari=0.97)


def test_a_twin_that_comes_late_is_split_off_and_the_first_keeps_its_id(rng):
    first = emitter(rng, cycle(rng, [400.0], 8e6), lost=0.1)
    late = emitter(rng, cycle(rng, [513.3, 610, 700], 4e6, 4e6), lost=0.1)
    pulses, truth = mix([first, late])
    # The batch ends just after the twin has begun, too soon to notice it.
    batch = int(np.flatnonzero(truth == 1)[5])
    assert_sorted((pulses, truth), sorter=Sorter.by_auto(batch=batch))
    said = outcomes(pulses, Sorter.by_auto(batch=batch))
    assert set(said[0].labels.tolist()) <= {-1, 0}
    (split,) = [split for outcome in said for split in outcome.splits]
    assert (split.source, split.target) == (0, 1)
    assert (truth[split.rows] == 1).all()


def test_missing_values_lose_no_pulse(rng):
    pair = [
        emitter(rng, jittered(rng, 500 + 97 * k, 0.1, 1e6), 3000 * k, k, aoa=90 * k) for k in (1, 2)
    ]
    pulses, truth = mix(pair)
    pulses.features[np.arange(len(pulses)), rng.integers(0, 4, len(pulses))] = np.nan
    assert_sorted((pulses, truth))


def test_rounded_values_are_not_clusters(rng):
    twins = [emitter(rng, cycle(rng, [interval], 1e6)) for interval in (400.37, 733.3)]
    pulses, truth = mix(twins)
    pulses.features[:] = np.round(pulses.features / [1, 0.05, 1, 2]) * [1, 0.05, 1, 2]
    assert_sorted((pulses, truth))


def test_tight_clusters_at_random_times_are_emitters(rng):
    times = [np.sort(rng.uniform(0, 1e6, 500)) for _ in range(3)]
    assert_sorted(
        mix([emitter(rng, t, 1000 * k + 1000, k + 1, aoa=60 * k) for k, t in enumerate(times)])
    )


def test_a_few_sparse_emitters_with_noiseless_drifting_bearings(rng):
    radars = []
    for k in range(5):
        times = np.sort(rng.choice(np.arange(0, 1e7, 2e4), 35 + 10 * k, replace=False)) + 30 * k
        radar = emitter(rng, times, 500 + 2000 * k + rng.normal(0, 10, len(times)), 100 * (k + 1))
        radars.append(radar.with_columns(aoa_deg=45 + times * 3e-7 * (k % 3), pa_db=-80.0 - 9 * k))
    assert_sorted(mix(radars), least_ari=1)


def test_state_is_bounded(rng, monkeypatch):
    monkeypatch.setattr(table, "MAX_SILENT", 4)
    brief = [
        emitter(rng, cycle(rng, [50.0], 2e4, 1e5 * k), 3000 + 90 * k, aoa=31 * k) for k in range(60)
    ]
    sorter = Sorter.by_auto(batch=500)
    pulses, _ = mix(brief, noise(rng, 30_000, 6e6))
    assert (
        sum(len(outcome.pulses) for outcome in sorter.push(pulses)) > len(pulses) - 4 * KEPT_WAITING
    )
    assert sorter.auto.next_id > 50
    assert len(sorter.remembered_ids()) < 20


def awkward_pulses(rng):
    count = rng.choice([0, 1, 2, 5, 7, 13, 40, 300, 1500])
    times = [
        np.zeros(count),
        np.arange(count) * 100.0,
        np.sort(rng.uniform(0, 1e6, count)),
        np.sort(rng.integers(0, max(count // 4, 1), count)) * 1e3,
        np.cumsum(rng.choice([1e-3, 50, 1e7], count)),
        1e15 + np.arange(count) * 3.0,
    ][rng.integers(6)]

    def column(typical):
        values = [
            np.full(count, np.nan),
            np.full(count, typical),
            np.zeros(count),
            np.round(typical + rng.normal(0, 1, count)),
            rng.uniform(-400, 400, count),
            typical * 10 ** rng.uniform(-9, 9, count),
            typical + np.arange(count) // 20 * 7.0,
        ][rng.integers(7)]
        return np.where(rng.random(count) < rng.choice([0, 0, 0.4]), np.nan, values)

    features = dict(zip(FEATURES, map(column, (9400.0, 1.0, -50.0, 359.0)), strict=True))
    return Pulses.of(times, **features)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["auto", "box"])
def test_every_row_comes_out_once_whatever_the_input(method):
    for seed in range(120):
        rng = np.random.default_rng(seed)
        pulses, batch = awkward_pulses(rng), int(rng.choice([100, 5000]))
        sorter = Sorter.by_auto(batch=batch) if method == "auto" else Sorter.by_box({}, 8, batch)
        said = outcomes(pulses, sorter)
        rows = np.concatenate([outcome.pulses.rows for outcome in said])
        assert np.array_equal(np.sort(rows), pulses.rows)
        assert all(
            len(each.labels) == len(each.pulses) and (each.labels >= -1).all() for each in said
        )


def test_the_next_step_of_a_coarse_bearing_is_no_second_emitter(rng):
    pulses, truth = mix(
        [emitter(rng, jittered(rng, 300, 0.1, 2e6), aoa=99.0)], noise(rng, 300, 2e6)
    )
    pulses.features[:, 3] = np.round(pulses.features[:, 3] / 5) * 5
    assert_sorted((pulses, truth))


@pytest.mark.parametrize("other_rf", [3000.0, 9500.0])
def test_one_interval_alone_does_not_join_unlike_emitters(other_rf):
    times = np.arange(100) * 1000.0
    pair = [
        pl.DataFrame({"toa_us": times, "rf_mhz": 9000.0, "pw_us": 1.0}),
        pl.DataFrame({"toa_us": times + 500, "rf_mhz": other_rf, "pw_us": 10.0}),
    ]
    assert_sorted(mix(pair), least_ari=1)


def test_like_radars_whose_beams_pass_at_other_times_stay_apart(rng):
    radars = []
    for interval, scan_us, rf, aoa in ((1101.0, 2.45e6, 9420, 135), (961.0, 2.8e6, 9418.5, 137)):
        times = cycle(rng, [interval], 1e8)
        pa = -40 - 12 * ((times % scan_us - scan_us / 2) / 1e4) ** 2
        radars.append(emitter(rng, times[pa > -65], rf, pa=pa[pa > -65], aoa=aoa))
    assert_sorted(mix(radars))


def test_a_sweeping_receiver_does_not_join_emitters_in_other_bands(rng):
    pair = []
    for turn, rf in enumerate((3000, 9400)):
        times = jittered(rng, 300 + 150 * turn, 0.1, 2e6)
        pair.append(emitter(rng, times[times // 5e4 % 2 == turn], rf))
    assert_sorted(mix(pair))


def test_trains_that_overlap_on_every_axis_part_by_their_amplitudes(rng):
    pair = []
    for k in range(2):
        times = jittered(rng, 300 + 170 * k, 0.3, 1e6)
        envelope = -55 + 12 * np.sin(times / (4e4 + 3e4 * k))
        pair.append(emitter(rng, times, pw=1 + 0.04 * k, pa=envelope, lost=0.1))
    assert_sorted(mix(pair), least_ari=0.9)


def test_a_capture_of_a_few_pulses_for_each_emitter(rng):
    radars = []
    for k in range(6):
        times = cycle(rng, rng.uniform(700, 1200, 1 + k % 3), 2e4)
        channels = rng.choice([0, 30, 55, 90], len(times)) * (k % 2)
        radars.append(emitter(rng, times, 2000 + 1000 * k + channels, 1 + k, -70 + 5 * k, 55 * k))
    assert_sorted(mix(radars))


def test_rows_that_come_twice_count_once(rng):
    pair = [emitter(rng, jittered(rng, 400 * k, 0.1, 3e5), 3000 * k, k) for k in (1, 2)]
    pulses, truth = mix(pair)
    twice = np.repeat(np.arange(len(pulses)), 2)
    labels = final_labels(
        Pulses(np.arange(len(twice)), pulses.toa_us[twice], pulses.features[twice])
    )
    assert adjusted_rand_score(truth, labels[::2]) > 0.99
    assert (labels[1::2] == -1).all()


def test_noiseless_pulses_that_share_a_coarse_time_are_no_copies():
    times = np.floor(np.arange(2000) * 0.3) * 1000
    assert not final_labels(Pulses.of(times, rf_mhz=9400, pw_us=1)).any()


@pytest.mark.parametrize("seed", range(8))
def test_bursts_with_one_signature_and_other_intervals_are_other_emitters(seed):
    rng, intervals = np.random.default_rng(seed), (1428.0, 1e6 / 700, 1417.0, 333.0, 2523.0)
    bursts = [emitter(rng, 1e6 * k + np.arange(18) * each) for k, each in enumerate(intervals)]
    assert_sorted(mix(bursts, noise(rng, 500, 6e6), FEATURES[:3]), least_ari=0.9)


@pytest.mark.parametrize(("interval", "returned"), [(800.0, True), (530.0, False)])
def test_after_a_long_silence_the_interval_tells_a_return_from_a_stranger(rng, interval, returned):
    first = emitter(rng, cycle(rng, [800.0], 2e6), aoa=100)
    later = emitter(rng, cycle(rng, [interval], 2e6, 9e7), aoa=115)
    steady = emitter(rng, cycle(rng, [2713.0], 9.2e7), rf=3000, aoa=200)
    emitters = [pl.concat([first, later])] if returned else [first, later]
    assert_sorted(mix([*emitters, steady]), sorter=Sorter.by_auto(batch=1000))


def test_a_drifting_carrier_among_noise_is_one_emitter(rng):
    times = cycle(rng, [400.0], 4e7)
    drifting = emitter(rng, times, rf=9400 + times * 3e-7)
    assert_sorted(mix([drifting], noise(rng, 4000, 4e7)))


@pytest.mark.parametrize("clock_us", [1e-3, 1.0])
def test_bursts_on_one_channel_at_one_level_part_by_their_intervals(rng, clock_us):
    cycles = [[1428.0], [333.0], [924.0], [2643.0, 2998.0], [850.0, 1033.0, 1477.0]]
    signals = []
    for k, levels in enumerate(cycles):
        burst = np.cumsum(np.tile(levels, 12))
        signals.append(emitter(rng, np.add.outer(1e6 * (k + 5 * np.arange(6)), burst).ravel()))
    pulses, truth = mix(signals, noise(rng, 2000, 3.2e7), FEATURES[:3])
    pulses.toa_us[:] = np.round(pulses.toa_us / clock_us) * clock_us
    pulses.features[:, 2] += rng.normal(0, 0.8, len(pulses))
    assert_sorted((pulses, truth), least_ari=0.97)


@pytest.mark.parametrize("intervals", [(1000.0, 700.0), (1000.0, 800.0), (600.0, 900.0, 1500.0)])
def test_twins_at_round_intervals_are_no_stagger(rng, intervals):
    trains = [np.arange(47 + 91 * k, 1e6, each) for k, each in enumerate(intervals)]
    assert_sorted(mix([emitter(rng, times, lost=0.05) for times in trains]))


@pytest.mark.parametrize("intervals", [(250, 1000), (250, 3000), (400, 1000), (300, 700)])
def test_arrival_times_alone_part_round_intervals(rng, intervals):
    trains = [np.arange(47 + 109 * k, 3e6, each) for k, each in enumerate(intervals)]
    assert_sorted(mix([emitter(rng, times, lost=0.05) for times in trains], columns=()))


@pytest.mark.parametrize("columns", [FEATURES, ()])
@pytest.mark.parametrize(
    "levels", [(100, 300, 400), (100, 200, 300, 400), (120, 700, 450, 930, 610)]
)
def test_an_uneven_stagger_is_one_emitter(rng, levels, columns):
    pulses, _ = mix([emitter(rng, cycle(rng, levels, 1e6), lost=0.05)], columns=columns)
    assert np.mean(final_labels(pulses) == 0) > 0.999


def test_a_cycle_that_lacks_a_level_is_not_followed(rng, monkeypatch):
    times = np.concatenate(
        [cycle(rng, [950.0, 1100, 1020, 1230, 870], 6e4, 4e6 * k) for k in (0, 1)]
    )
    piece = Piece.of(mix([emitter(rng, times)])[0], np.zeros(4))
    assert sum(len(members) for members, _ in steady.timed_bursts(piece, 6)) == len(times)
    lacking = Cycle(np.array([950.0, 2120, 1230, 870]), np.full(4, 0.1), 0.05)
    monkeypatch.setattr(steady, "_cycle_of", lambda *_: lacking)
    assert steady.timed_bursts(piece, 6) == []


def test_a_gate_regains_the_tails_that_discovery_trimmed(rng):
    pulses, _ = mix([emitter(rng, cycle(rng, [500.0], 2e5))])
    pool, gates = Piece.of(pulses, np.zeros(4)), np.zeros(1, GATE)
    core = pool[np.flatnonzero(np.abs(pulses.features[:, 1] - 1) < 0.022)]
    gates["background"] = -10
    rounds._start(gates, 0, core)
    rounds._regain_tails(gates, [len(core)], pulses, pool, 6)
    assert np.mean(assign(gates, pulses) == 0) > 0.99


def test_coarsely_rounded_noise_is_no_emitter(rng):
    pulses, _ = mix([], noise(rng, 100_000, 1e7))
    steps = np.array([25, 0.1, 1, 5.625])
    pulses.features[:] = np.round(pulses.features / steps) * steps
    assert (final_labels(pulses) == -1).all()


@pytest.mark.parametrize(("later_levels", "emitters"), [((22, 19.5, 24.5), 1), ((31, 12, 27), 2)])
def test_a_code_joins_the_parts_of_a_drifted_carrier(rng, later_levels, emitters):
    def bursts(levels_ms, start_us, rf):
        times = cycle(rng, [*np.multiply(levels_ms, 1e3), 5e6], 3e8, start_us)
        return emitter(rng, times, rf=rf + rng.uniform(-3, 3, len(times)))

    parts = [bursts((22, 19.5, 24.5), 0, 9400), bursts(later_levels, 4e8, 9410)]
    pulses, _ = mix(parts, columns=("rf_mhz", "pa_db"))
    assert set(final_labels(pulses)) - {-1} == set(range(emitters))


def test_cycles_are_sought_again_soon_after_a_crowd_has_gone():
    search, times = CycleSearch(), np.arange(200) * 730.0
    search.earn(32_768, heard=2000, followed=0)
    search.fail()
    assert not search.trains(times, 6, most=1)
    search.earn(3_000_000, heard=5, followed=0)
    assert [len(train.members) for train in search.trains(times, 6, most=1)] == [200]


def test_a_cycle_keeps_the_pulses_that_slip_by_a_few_ticks_of_a_coarse_clock():
    levels, tick = np.array([22_000.0, 19_500, 24_500, 3e6]), 100.0
    times = np.cumsum(np.tile(levels, 100))
    times[10::25] += 3 * tick
    train = follow(times, Cycle(levels, np.full(4, 0.41 * tick), lost=0.05), tick)
    assert train.members.tolist() == list(range(len(times)))
