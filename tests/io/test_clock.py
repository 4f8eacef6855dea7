"""Clocks that wrap or start again, and tables that only look so. Each starts from true times."""

import numpy as np
import polars as pl
import pytest

import pdwkit
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.io import capture
from pdwkit.io.capture import open_capture
from pdwkit.io.chunks import ChunkReader
from pdwkit.io.options import ReadOptions
from pdwkit.io.results import open_results, write_results
from pdwkit.pulses import Pulses
from tests.stored import restored, stored_bytes

TIME = pl.col("toa_us")


def ticks(bits, signed=False):
    true = np.cumsum(np.random.default_rng(0).integers(1, 2**bits // 200, 2000))
    shift = 2 ** (bits - 1) * signed
    return true, (true + shift) % 2**bits - shift


@pytest.mark.parametrize(("bits", "signed"), [(16, False), (24, False), (32, True), (48, False)])
def test_a_counter_is_unwrapped(bits, signed, read):
    true, wrapped = ticks(bits, signed)
    pulses, _ = read({"toa": wrapped}, unit={"toa": "10ns"})
    np.testing.assert_array_equal(pulses.toa_us, true / 100)


def test_a_time_of_day_goes_on_past_midnight(read):
    pulses, _ = read({"time": ["23:59:59.5", "23:59:59.75", "00:00:00", "00:00:00.25"]})
    assert np.diff(pulses.toa_us).tolist() == [250_000] * 3


def test_a_counter_that_has_run_for_weeks(read):
    true = np.arange(2**32 - 500, 2**32 + 500, 7)
    table = {"toa_ms": true % 2**32}
    pulses, reading = read(table)
    np.testing.assert_array_equal(pulses.toa_us + reading.time_origin_ns / 1000, true * 1000)
    np.testing.assert_array_equal(ChunkReader().read(table).toa_us, pulses.toa_us)


@pytest.mark.parametrize(("unit", "per_us"), [("ns", 1e3), ("us", 1), ("ms", 1e-3), ("s", 1e-6)])
def test_a_counter_in_another_unit_or_with_fractions_is_unwrapped(unit, per_us, read):
    true = np.arange(1, 900) * (730.25 if unit == "us" else 731)
    table = {f"toa_{unit}": true % 65536 * per_us}
    np.testing.assert_allclose(read(table)[0].toa_us, true)
    np.testing.assert_allclose(ChunkReader().read(table).toa_us, true)


def test_a_pulse_that_comes_late_across_a_wrap(read):
    true, wrapped = ticks(24)
    wrap = np.flatnonzero(np.diff(wrapped) < 0)[0]
    wrapped[[wrap, wrap + 1]] = wrapped[[wrap + 1, wrap]]
    np.testing.assert_array_equal(read({"toa_us": wrapped})[0].toa_us, true)


def test_tables_that_are_only_out_of_order_are_not_unwrapped(read):
    by_emitter = np.concatenate([np.arange(0, 10**6, 997), np.arange(5, 10**6, 1201)])
    for times in (by_emitter, np.random.default_rng(0).permutation(ticks(24)[1])):
        np.testing.assert_array_equal(read({"toa_us": times})[0].toa_us, np.sort(times))


@pytest.mark.parametrize("size", [7, 333, 2000])
def test_chunks_give_the_pulses_of_the_whole_across_a_restart(size, read):
    table = pl.DataFrame({"toa_ns": ticks(32)[1], "rf_ghz": np.linspace(-1, 300, 2000)[::-1]})
    table = table.with_columns(pl.when(pl.row_index() >= 9).then("toa_ns"))
    reader, parts = ChunkReader(), []
    for chunk in table.iter_slices(size):
        parts.append(reader.read(chunk))
        reader = restored(stored_bytes(reader), ChunkReader)
    np.testing.assert_equal(vars(Pulses.join(parts)), vars(read(table)[0]))
    assert (reader.rows, reader.rows_left_out) == (2000, 9)


def scene(seconds=5.0, rf_mhz=(3050, 9410, 9300), seed=0):
    rng, trains = np.random.default_rng(seed), []
    for label, (rf, pri) in enumerate(zip(rf_mhz, (1013.7, 731.3, 417.1), strict=True)):
        times = np.arange(rng.uniform(0, pri), seconds * 1e6, pri)
        noise = rng.normal(0, 0.3, len(times))
        trains.append(pl.DataFrame({"toa_us": times, "rf_mhz": rf + noise, "label": label}))
    return pl.concat(trains).sort("toa_us")


SCENE = scene()
ROWS = np.arange(len(SCENE))


def times_by_row(pulses):
    return pulses.toa_us[np.argsort(pulses.rows)]


def restarted(frame, at_us):
    return frame.with_columns(pl.when(at_us > TIME).then(TIME).otherwise(TIME - at_us))


@pytest.mark.parametrize(("unit", "per_us"), [("ns", 1e3), ("us", 1), ("s", 1e-6)])
@pytest.mark.parametrize("period_us", [20_000, 250_000, 1e6, 3e6])
def test_a_round_period_is_unwrapped_exactly(period_us, unit, per_us, read):
    table = SCENE.select((TIME % period_us * per_us).alias(f"toa_{unit}"), "rf_mhz")
    pulses, reading = read(table)
    np.testing.assert_allclose(pulses.toa_us, SCENE["toa_us"], rtol=0, atol=1e-6)
    assert (reading.wrap_ticks, reading.restarts) == (pytest.approx(period_us * per_us), ())
    for size in (700, len(table)):
        reader = ChunkReader()
        streamed = Pulses.join([reader.read(chunk) for chunk in table.iter_slices(size)])
        np.testing.assert_allclose(streamed.toa_us, SCENE["toa_us"], rtol=0, atol=1e-6)


def test_a_second_is_not_taken_for_two_to_the_twentieth(read):
    true = np.arange(0, 60e6, 19_993)
    np.testing.assert_array_equal(read({"toa_us": true % 1e6})[0].toa_us, true)
    np.testing.assert_array_equal(ChunkReader().read({"toa_us": true % 1e6}).toa_us, true)


def test_a_period_is_found_among_late_pulses_and_blanks(read):
    order = np.argsort(ROWS + np.random.default_rng(0).normal(0, 3, len(ROWS)))
    table = SCENE[order].with_columns(pl.when(pl.row_index() % 50 != 7).then(TIME))
    pulses, _ = read(table.with_columns(TIME % 1e6))
    np.testing.assert_allclose(times_by_row(pulses), table["toa_us"].drop_nulls(), atol=1e-6)


def test_a_period_that_is_not_round_is_measured_or_can_be_stated(read):
    table = SCENE.with_columns(TIME % 123_456.7)
    assert read(table)[1].wrap_ticks == pytest.approx(123_456.7, abs=0.1)
    for clock in ("123.4567ms", 123_456.7):
        np.testing.assert_allclose(read(table, clock=clock)[0].toa_us, SCENE["toa_us"])
        streamed = ChunkReader(ReadOptions(clock=clock)).read(table)
        np.testing.assert_allclose(streamed.toa_us, SCENE["toa_us"])


@pytest.mark.parametrize("period_us", [87_654.3, 731_234.5])
def test_a_period_is_measured_across_the_pauses_of_bursts(period_us, read):
    codes = [[410.0, 730, 410, 1100, 23_456], [950.0, 520, 640, 17_171]]
    times = np.concatenate([np.cumsum(np.tile(code, 250)) for code in codes])
    table = pl.DataFrame({"toa_us": times, "rf_mhz": [9410.0] * 1250 + [3050.0] * 1000})
    _, reading = read(table.sort("toa_us").with_columns(TIME % period_us))
    assert reading.wrap_ticks == pytest.approx(period_us, abs=0.5)


JOINED = {
    "restarted": restarted(SCENE, 3_141_592),
    "restarted early": restarted(SCENE, 314_159),
    "set back": SCENE.with_columns(pl.when(TIME < 4e6).then(TIME).otherwise(TIME - 271_828)),
    "pasted": pl.concat(scene(length, seed=n) for n, length in enumerate((1.2345, 2.7183, 0.777))),
}


@pytest.mark.parametrize("how", JOINED)
def test_a_clock_that_starts_again_goes_on(how, read):
    table = JOINED[how]
    pulses, reading = read(table)
    steps, written = np.diff(times_by_row(pulses)), np.diff(table["toa_us"])
    np.testing.assert_allclose(steps[written >= 0], written[written >= 0], atol=1e-6)
    assert (steps[written < 0] > 0).all()
    assert f"at row {np.argmax(written < 0) + 2}." in reading.notes[0]

    result = pdwkit.analyze(table)
    found = sorted((round(each.pri_us), each.pri_pattern) for each in result.emitters)
    assert found == [(417, "stable"), (731, "stable"), (1014, "stable")]
    np.testing.assert_array_equal(read(table, clock="steady")[0].toa_us, table["toa_us"].sort())


def test_restarts_in_a_large_file_are_stored_with_its_results(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "ROWS_IN_MEMORY", 0)
    restarted(true := scene(40), 31_415_926).write_parquet(tmp_path / "a.parquet")
    write_results(
        tmp_path, open_capture(tmp_path / "a.parquet"), true["label"].to_numpy(), lambda _: ()
    )
    pulses = Pulses.join(list(open_results(tmp_path).batches()))
    np.testing.assert_allclose(pulses.toa_us, true["toa_us"], rtol=0, atol=500)


def by(keys):
    return SCENE[np.argsort(keys, kind="stable")]


RANDOM = np.random.default_rng(0).random(len(SCENE))
DISORDERS = {
    "by emitter": by(SCENE["label"]),
    "by emitter, with times alone": by(SCENE["label"]).select(TIME),
    "by frequency": by(SCENE["rf_mhz"].round(1)),
    "backwards": SCENE.reverse(),
    "shuffled": by(RANDOM),
    "shuffled in blocks": by(RANDOM[ROWS // 500]),
    "joined in the wrong order": by(ROWS < 9000),
    "all a little late": by(ROWS + 80 * RANDOM),
    "a few far too late": by(ROWS + (RANDOM < 0.01) * RANDOM * 100 * len(ROWS)),
    "a few added at the end": by(RANDOM < 0.03),
    "late packets": by(ROWS + (RANDOM[ROWS // 50] < 0.02) * 3000),
    "two buffers in turn": by(ROWS // 600 * 2 + ROWS % 2),
}


@pytest.mark.parametrize("how", DISORDERS)
def test_rows_that_are_only_out_of_order_keep_their_times(how, read):
    np.testing.assert_array_equal(read(DISORDERS[how])[0].toa_us, SCENE["toa_us"])


def test_captures_that_share_some_emitters_stop_with_both_ways_out(read):
    table = pl.concat([scene(2.345), scene(2.718, (3050, 5600, 1300), seed=1)])
    table = table.filter((pl.col("label") < 2) | (pl.row_index() % 4 == 0))
    with pytest.raises(PdwkitError, match=r"goes back at row.*--clock restarts.*--clock steady"):
        read(table)
    assert read(table, clock="restarts")[0].rows.tolist() == list(range(len(table)))


@pytest.mark.parametrize("sensor", ["site", "none"])
def test_receivers_one_after_another_share_their_time(sensor, read):
    table = pl.concat(SCENE.with_columns(site=pl.lit(name)) for name in "NS")
    np.testing.assert_array_equal(times_by_row(read(table, sensor=sensor)[0]), table["toa_us"])


def test_given_emitters_one_after_another_share_their_time():
    table = pl.concat(SCENE.with_columns(train=number) for number in range(2))
    pulses = Pulses.join(list(open_capture(table, group_by="train").batches()))
    np.testing.assert_array_equal(times_by_row(pulses), table["toa_us"])


def test_one_receivers_restart_moves_no_other(read):
    north, south = (SCENE.with_columns(site=pl.lit(name)) for name in "NS")
    table = pl.concat([restarted(north, 3_141_592), south])
    times = times_by_row(read(table, sensor="site")[0])
    np.testing.assert_allclose(times[: len(north)], north["toa_us"], rtol=0, atol=500)
    np.testing.assert_array_equal(times[len(north) :], south["toa_us"])
    with pytest.raises(PdwkitError, match="one receiver's clock starts again"):
        read(table[np.argsort(np.tile(ROWS, 2), kind="stable")], sensor="site")


@pytest.mark.parametrize("clock", ["sometimes", "0s", "1 week"])
def test_a_senseless_clock(clock):
    with pytest.raises(UsageError, match="steady, restarts or a period"):
        ReadOptions(clock=clock)
