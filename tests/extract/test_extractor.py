"""The extractor against pulses whose parameters are known. At 1 MS/s a sample is a microsecond."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import signal as dsp

from pdwkit.extract.extractor import BLOCK, Extractor
from pdwkit.extract.raw import LONGEST_PULSE
from pdwkit.simulate.iq import Burst, digitise, render
from tests.stored import restored, stored_bytes

LENGTH = 400_000


@pytest.fixture
def rng():
    return np.random.default_rng(6)


def extract(signal, datatype="cf32_le"):
    data = signal if isinstance(signal, bytes) else signal.astype(np.complex64).tobytes()
    extractor = Extractor(datatype, 1e6)
    return pl.concat([extractor.push(data), extractor.finish()])


def train(rng, width, snr_db, interval=3001, length=LENGTH, **more):
    starts = np.arange(500, length - width - 500, interval)
    return [
        Burst(start + rng.random(), width, snr_db, **{"frequency": rng.uniform(-0.45, 0.45)} | more)
        for start in starts
    ]


def assert_found(table, bursts, samples=1.0, cycles=0.01):
    assert len(table) == len(bursts)
    assert table["toa_us"].to_list() == pytest.approx([b.start for b in bursts], abs=samples)
    assert table["pw_us"].to_list() == pytest.approx([b.width for b in bursts], abs=2 * samples)
    assert table["rf_mhz"].to_list() == pytest.approx([b.frequency for b in bursts], abs=cycles)


def flagged(table):
    return table.filter(pl.any_horizontal("clipped", "overlapped", "cut")).height


@pytest.mark.parametrize("snr_db", [18, 30, 60])
@pytest.mark.parametrize("width", [8, 50, 2000])
def test_pulses_are_measured(rng, width, snr_db):
    bursts = train(rng, width, snr_db)
    table = extract(render(bursts, LENGTH, rng))
    assert_found(table, bursts, cycles=0.15 / width)
    assert table["pa_db"].mean() == pytest.approx(snr_db, abs=0.2)
    assert table["snr_db"].mean() == pytest.approx(snr_db, abs=0.5)
    assert flagged(table) == 0
    assert (table["chirp_mhz"] == 0).all()


def test_the_shortest_pulses_at_15_db_are_found(rng):
    bursts = train(rng, 8, 15, interval=203, length=1_000_000)
    found = extract(render(bursts, 1_000_000, rng))["toa_us"].to_numpy()
    starts = np.array([burst.start for burst in bursts])
    nearest = np.minimum(found.searchsorted(starts - 3), len(found) - 1)
    hits = np.count_nonzero(abs(found[nearest] - starts) < 3)
    assert hits >= 0.999 * len(bursts)
    assert len(found) <= len(bursts)


@pytest.mark.parametrize("band", [1, 0.8, 0.25, 0.1, 0.03])
def test_noise_of_any_bandwidth_holds_no_pulses(rng, band):
    noise = render([], 3_000_000, rng)
    if band < 1:
        noise = dsp.sosfilt(dsp.butter(6, band, output="sos").astype(np.float32), noise)
    assert extract(noise).is_empty()


def test_a_weak_long_pulse_stays_whole(rng):
    bursts = train(rng, 1000, 6)
    assert_found(extract(render(bursts, LENGTH, rng)), bursts, samples=20, cycles=1e-4)


def test_a_signal_too_weak_to_follow_gives_no_fragments(rng):
    table = extract(render(train(rng, 1000, 1), LENGTH, rng))
    assert table.filter(pl.col("pw_us") < 500).height <= 1


@pytest.mark.parametrize(("width", "interval"), [(8, 32), (180, 200), (20_000, 20_300)])
def test_high_duty_cycle(rng, width, interval):
    bursts = train(rng, width, 20, interval)
    assert_found(extract(render(bursts, LENGTH, rng)), bursts, cycles=0.02)


def test_chunks_and_restarts_change_nothing(rng):
    length = 2 * BLOCK + 100_001
    bursts = [*train(rng, 700, 30, 997, length), Burst(BLOCK - 90_000, 150_000, 14, 0.3)]
    bursts += [*train(rng, 90, 30, 40_009, length), *train(rng, 20, 8, 5003, length)]
    drifting = render(bursts, length, rng) + np.linspace(3, 4, length, dtype=np.float32)
    data = digitise(drifting, "<i2", 200)
    extractor, tables = Extractor("ci16_le", 1e6), []
    cuts = [0, 1, 2, 7, *sorted(rng.integers(8, len(data), 150)), len(data)]
    for start, stop in pairwise(cuts):
        tables.append(extractor.push(data[start:stop]))
        extractor = restored(stored_bytes(extractor), Extractor)
    assert_frame_equal(
        pl.concat([*tables, extractor.finish()]), extract(data, "ci16_le"), check_exact=True
    )


def test_pulses_across_every_boundary_are_whole(rng):
    bursts = [Burst(start - 40.5, 90, 20, 0.1) for start in range(4096, LENGTH - 100, 4096)]
    assert_found(extract(render(bursts, LENGTH, rng)), bursts)


def test_state_stays_small_and_pulses_come_promptly(rng):
    data = render([Burst(5000, 100, 20)], 70_000, rng).tobytes()
    extractor = Extractor("cf32_le", 1e6)
    assert [len(extractor.push(data)) for _ in range(20)] == [1] * 20
    assert len(stored_bytes(extractor)) < len(data)


@pytest.mark.parametrize("dc", [0.5, 3 - 2j, 40j])
def test_dc_offset_is_removed(rng, dc):
    bursts = train(rng, 100, 18, length=5 * BLOCK)
    drift = np.linspace(0, 1.5, 5 * BLOCK, dtype=np.float32)
    table = extract(render(bursts, 5 * BLOCK, rng) + dc + drift)
    assert_found(table, bursts, cycles=0.001)
    assert table["snr_db"].mean() == pytest.approx(18, abs=0.6)


def test_pulses_at_the_centre_frequency_are_no_dc_offset(rng):
    on = np.arange(LENGTH) % 1000 >= 200
    table = extract((render([], LENGTH, rng) + 10 * on)[:-900])
    assert table["pw_us"].to_list() == pytest.approx([800] * 399, abs=1)


@pytest.mark.parametrize("gain", ["up", "down", "drift"])
def test_the_threshold_follows_the_floor(rng, gain):
    bursts = train(rng, 60, 18)
    at = np.arange(LENGTH)
    gains = {
        "up": np.where(at < 151_777, 1, 10),
        "down": np.where(at < 151_777, 10, 1),
        "drift": 10 ** (0.5 * np.sin(at / 60_000)),
    }
    table = extract(render(bursts, LENGTH, rng) * gains[gain])

    # Within two segments of a step, its higher side sets the threshold.
    def is_clear(time):
        return (gain == "drift") | (abs(time - 151_777) > 8192)

    assert len(table) <= len(bursts)
    assert_found(table.filter(is_clear(pl.col("toa_us"))), [b for b in bursts if is_clear(b.start)])


@pytest.mark.parametrize("width", [30_000, 900_000])
@pytest.mark.parametrize("frequency", [0.0, 0.2])
def test_a_very_long_pulse_is_whole(rng, width, frequency):
    bursts = [Burst(50_000, width, 18, frequency), Burst(width + 51_000, 50, 18, 0.1)]
    assert_found(extract(render(bursts, width + 100_000, rng)), bursts)


@pytest.mark.parametrize("snr_db", [0, 3, 6, 10, 20])
@pytest.mark.parametrize("start", [-10, 200_000])
def test_pulses_are_found_on_a_carrier(rng, snr_db, start):
    length = LONGEST_PULSE + 500_000
    bursts = train(rng, 100, snr_db + 20, 30_011, length)
    table = extract(render([*bursts, Burst(start, length * 2, snr_db, 0.47)], length, rng))
    assert_found(table.filter(~pl.col("cut")), bursts, samples=1.5)
    assert table["cut"].sum() <= 1


def test_pulses_cut_by_the_recording_have_no_width(rng):
    bursts = [Burst(-50, 9000, 20, 0.1), Burst(20_000, 100, 20), Burst(60_000, 90_000, 20, 0.2)]
    table = extract(render(bursts, 100_003, rng))
    assert table["cut"].to_list() == [True, False, True]
    assert table["pw_us"].is_null().to_list() == [True, False, True]
    assert table["sample_count"].to_list() == pytest.approx([8950, 100, 40_003], abs=1)


@pytest.mark.parametrize(("dtype", "datatype"), [("u1", "cu8"), ("i1", "ci8"), (">i2", "ci16_be")])
def test_clipping_is_flagged_and_spares_the_frequency(rng, dtype, datatype):
    bursts = [replace(b, snr_db=[20, 45][n % 2]) for n, b in enumerate(train(rng, 200, 0))]
    table = extract(digitise(render(bursts, LENGTH, rng), dtype, 30), datatype)
    assert_found(table, bursts, cycles=0.001)
    assert table["clipped"].to_list() == [b.snr_db == 45 for b in bursts]
    assert not table["overlapped"].any()


@pytest.mark.parametrize(
    ("dtype", "datatype", "rail"), [("<f4", "cf32_le", 1), ("<i2", "ci16_le", 2047)]
)
def test_clipping_is_seen_below_the_format_s_range(rng, dtype, datatype, rail):
    values = render([Burst(1000, 200, 20, 0.11), Burst(3000, 200, 40, 0.11)], 9000, rng).view("f4")
    data = (values * rail / 30).clip(-rail, rail).astype(dtype).tobytes()
    assert extract(data, datatype)["clipped"].to_list() == [False, True]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
@pytest.mark.parametrize(("width", "interval"), [(4, 9001), (8, 40), (100, 120), (40_000, 90_000)])
def test_a_file_without_noise(rng, scale, width, interval):
    bursts = train(rng, width, 0, interval)
    table = extract(render(bursts, LENGTH, rng, noise=0) * scale)
    assert_found(table, bursts, samples=0.2, cycles=1e-4)
    assert table["pa_db"].to_list() == pytest.approx([20 * np.log10(scale)] * len(bursts), abs=0.2)
    assert flagged(table) == 0


@pytest.mark.parametrize("noise", [0, 0.01])
def test_noise_under_one_count(rng, noise):
    bursts = train(rng, 50, 0)
    for dtype, datatype in [("u1", "cu8"), ("i1", "ci8")]:
        assert_found(
            extract(digitise(render(bursts, LENGTH, rng, noise), dtype, 3), datatype), bursts
        )


@pytest.mark.parametrize("sweep", [0.05, -0.3, 0.8])
def test_a_chirp_has_its_centre_and_its_sweep(rng, sweep):
    bursts = train(rng, 500, 20, frequency=-0.07, sweep=sweep)
    table = extract(render(bursts, LENGTH, rng))
    assert_found(table, bursts, cycles=0.003)
    assert table["chirp_mhz"].to_list() == pytest.approx([sweep] * len(bursts), abs=0.01)
    assert flagged(table) == 0


def test_a_phase_code_is_one_pulse_at_its_carrier(rng):
    code = np.repeat([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1], 10)
    signal = render([], 20_000, rng)
    signal[5000:5130] += 20 * dsp.convolve(code, [0.25, 0.5, 0.25], "same") * 1j ** np.arange(130)
    table = extract(signal)
    assert_found(table, [Burst(4999.5, 130, 0, 0.25)], cycles=0.002)
    assert flagged(table) == 0


def test_slow_edges_are_timed_at_half_amplitude(rng):
    bursts = train(rng, 200, 40, rise=80)
    table = extract(render(bursts, LENGTH, rng))
    assert_found(table, bursts, samples=2)
    assert flagged(table) == 0


@pytest.mark.parametrize("snr_db", [15, 25, 50])
def test_a_gaussian_pulse_has_no_others_in_its_skirts(rng, snr_db):
    offset = np.arange(LENGTH) % 1000 - 500
    shape = 0.5 ** ((offset / 35) ** 2) * np.exp(1j * offset)
    table = extract(render([], LENGTH, rng) + 10 ** (snr_db / 20) * shape)
    assert len(table) == pytest.approx(LENGTH // 1000, rel=0.005)
    assert table["pw_us"].mean() == pytest.approx(70, rel=0.06)


def test_a_short_gap_parts_two_pulses(rng):
    bursts = [b for a in train(rng, 50, 20) for b in (a, replace(a, start=a.start + 57))]
    assert_found(extract(render(bursts, LENGTH, rng)), bursts)


@pytest.mark.parametrize("snr_db", [30, 50, 70])
@pytest.mark.parametrize("interval", [130, 3001])
def test_a_filter_s_ringing_is_no_pulse(rng, snr_db, interval):
    bursts = train(rng, 100, snr_db, interval, 100_000, frequency=0.02)
    pulses = render(bursts, 100_000, rng, noise=0)
    filtered = dsp.convolve(pulses, dsp.firwin(101, 0.25), "same")
    assert_found(extract(filtered + render([], 100_000, rng)), bursts, samples=1.5)


def test_a_burst_of_noise_is_one_pulse(rng):
    signal = render([], 50_000, rng)
    signal[20_000:23_000] *= 10
    assert extract(signal)["pw_us"].to_list() == pytest.approx([3000], abs=6)


def test_clicks_are_left_out_but_a_strong_short_pulse_is_not(rng):
    signal = render([Burst(30_500, 2, 30)], 50_000, rng)
    signal[1000::1000] = 8
    assert extract(signal)["toa_us"].to_list() == pytest.approx([30_500], abs=0.5)


@pytest.mark.parametrize("second", [(60, 100, 25), (30, 40, 25), (60, 100, 15), (60, 100, 40)])
def test_overlapping_tones_are_parted(rng, second):
    delay, width, snr_db = second
    firsts = train(rng, 100, 25, frequency=-0.1)
    bursts = [b for a in firsts for b in (a, Burst(a.start + delay, width, snr_db, 0.13))]
    table = extract(render(bursts, LENGTH, rng))
    assert_found(table, bursts, samples=3, cycles=0.002)
    assert table["overlapped"].all()
    assert table["pa_db"].to_list() == pytest.approx([b.snr_db for b in bursts], abs=1)


def test_overlapping_chirps_are_flagged(rng):
    bursts = [Burst(5000, 400, 25, 0.1, 0.2), Burst(5200, 400, 25, -0.2, -0.1)]
    assert extract(render(bursts, 20_000, rng))["overlapped"].to_list() == [True]


def test_keying_that_leaks_gives_each_pulse_and_the_leak(rng):
    bursts = [Burst(4900, 3000, 15, 0.1), *(Burst(5000 + 250 * n, 120, 45, 0.1) for n in range(10))]
    table = extract(render(bursts, 20_000, rng))
    assert_found(table, bursts)
    assert table["overlapped"].all()


@pytest.mark.parametrize("hole", [np.nan, np.inf, 1e30, 0])
def test_holes_in_the_samples_make_no_pulses(rng, hole):
    bursts = train(rng, 100, 20)
    signal = render(bursts, LENGTH, rng) + 4
    for burst in bursts[::3]:
        signal[int(burst.start) + 50] = hole
        signal[int(burst.start) + 500 :][:1000] = hole
    assert_found(extract(signal), bursts)


def test_a_pulse_that_runs_into_a_hole_has_no_width(rng):
    signal = render([Burst(5000, 400, 20, 0.1)], 20_000, rng)
    signal[5300:6000] = np.nan
    assert extract(signal).select("cut", "pw_us").rows() == [(True, None)]


@pytest.mark.parametrize("seed", range(40))
def test_any_jumble_gives_one_ordered_table_however_it_is_fed(seed):
    rng = np.random.default_rng(seed)
    length = int(10 ** rng.uniform(2, 5.4))
    draws = rng.uniform([0, 0, 0, -0.5], [length - 1, 3.5, 50, 0.5], (1 + length // 1000, 4))
    bursts = [Burst(start, 10**width, *rest) for start, width, *rest in draws]
    data = render(bursts, length, rng, noise=seed % 4 > 0).tobytes()
    cuts = [0, *sorted(rng.integers(0, len(data), 20)), len(data)]
    table = pl.concat(Extractor("cf32_le", 1e6).run(data[a:b] for a, b in pairwise(cuts)))
    assert_frame_equal(table, extract(data), check_exact=True)
    assert table["toa_us"].is_sorted()


@pytest.mark.parametrize("datatype", ["cu8", "ci16_le", "cf32_le"])
def test_any_bytes_give_a_sound_table(rng, datatype):
    for size in [*range(0, 70, 3), 1000, 32_768, 100_001, 600_000]:
        for data in (
            rng.bytes(size),
            bytes(size),
            b"\xff" * size,
            rng.bytes(size // 9) + bytes(size),
        ):
            table = extract(data, datatype)
            assert table["toa_us"].is_sorted()
            assert table["pa_db"].is_finite().all() and table["pa_db"].null_count() == 0
            assert (table["pw_us"] > 0).all()
