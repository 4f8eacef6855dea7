"""Columns, units, clocks and order, whatever the format."""

import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.io import capture, ordering
from pdwkit.io.capture import open_capture
from pdwkit.io.chunks import ChunkReader
from pdwkit.io.options import ReadOptions
from pdwkit.pulses import Pulses
from tests.stored import stored_bytes

TIMES = {"toa_us": [1.0, 2.0, 3.0]}


def test_the_specific_name_wins_and_is_announced(read):
    pulses, reading = read({"Time (s)": [0, 0], "TOA (ms)": [1, 2]})
    assert pulses.toa_us.tolist() == [1000, 2000]
    assert reading.notes == ('The arrival time is column "TOA (ms)", not "Time (s)".',)


def test_a_tie_stops_with_an_option_that_works(read):
    table = TIMES | {"CF (MHz)": [3000] * 3, "RF (GHz)": [9.0] * 3}
    with pytest.raises(PdwkitError, match="could each be the frequency") as error:
        read(table)
    option = shlex.split(str(error.value).partition("--column")[2])[0]
    assert read(table, column=[option])[0].features[0, 0] == 3000


def test_a_field_can_be_switched_off(read):
    assert np.isnan(
        read(TIMES | {"angle": ["a", "b", "c"]}, column={"aoa": "none"})[0].features
    ).all()


@pytest.mark.parametrize(
    ("name", "values", "options", "index", "expected"),
    [
        ("Frequency", [9.41e9, 3e9, 1e9], {}, 0, 9410),
        ("Frequency", [9.41, 3, 16], {}, 0, 9410),
        ("Frequency", [35_000, 35_000, 0], {}, 0, 35_000),
        ("rf_khz", [-5, 4, 3], {"centre": "166M"}, 0, 165.995),
        ("rf_mhz", [433.9, 434, 434], {"centre": "433.92M"}, 0, 433.9),
        ("Freq", [433.9e6, 434e6, 434e6], {"centre": "433.92M"}, 0, 433.9),
        ("rf_mhz", [-1, 9410, 9410], {}, 0, np.nan),
        ("PW", [250, 3, 3], {"unit": ["pw=samples@100M"]}, 1, 2.5),
        ("PW (samples)", [250, 3, 3], {"rate": "100M"}, 1, 2.5),
        ("PW", [200, 3, 3], {"unit": ["pw=12.5ns"]}, 1, 2.5),
        ("pw_us", [-2, 3, 3], {}, 1, np.nan),
        ("Amplitude", [1000, 4000, 5000], {}, 2, 60),
        ("Power (mW)", [0.01, 1, 1], {}, 2, -20),
        ("pa_db", [np.inf, 1, 1], {}, 2, np.nan),
        ("AoA", [np.pi, 1, 1], {"unit": ["aoa=radians"]}, 3, 180),
        ("aoa_deg", [-999, 1, 1], {}, 3, np.nan),
    ],
)
def test_values_come_in_our_units(name, values, options, index, expected, read):
    pulses, _ = read(TIMES | {name: np.array(values, float)}, **options)
    np.testing.assert_allclose(pulses.features[0, index], expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"Time": [0.001, 0.002]}, "s and ms fit.*--unit toa=s$"),
        ({"Time": [1_700_000_000, 1_700_000_009]}, "--unit toa="),
        (TIMES | {"Freq": [35.0] * 3}, "GHz and MHz fit|MHz and GHz fit"),
        (TIMES | {"Freq": [-5.0, 4, 3]}, "--unit rf="),
        (TIMES | {"AoA": [0.5, 1, 3]}, "rad and deg fit"),
        ({"toa (ticks)": [1, 2], "PW": [1, 1]}, "--unit toa=samples@100M --unit pw=us$"),
    ],
)
def test_units_are_never_guessed(table, message, read):
    with pytest.raises(PdwkitError, match=message):
        read(table)


@pytest.mark.parametrize(
    "options",
    [{"unit": ["toa=MHz"]}, {"unit": ["time=s"]}, {"column": ["toa"]}, {"centre": "high"}],
)
def test_senseless_options(options, read):
    with pytest.raises(UsageError):
        read(TIMES, **options)


@pytest.mark.parametrize(
    ("values", "kind"),
    [([9410, 3000, -1], "carrier"), ([-12, 5, 30], "offset"), ([0.1, 0.2, 0.1], "offset")],
)
def test_carriers_are_told_from_offsets(values, kind, read):
    assert read(TIMES | {"rf_mhz": values})[1].frequency_kind == kind


@pytest.mark.parametrize(
    ("name", "cells", "expected_us"),
    [
        ("time", ["1715938200.000000001", "1715938200.000100002"], [0.001, 100.002]),
        ("time", ["1715938200000000001", "1715938200000100002"], [0.001, 100.002]),
        ("time", ["1715938200.000001", "1715938200.000102"], [1, 102]),
        ("toa_ms", ["1715938200000.000001", "1715938200000.100002"], [0.001, 100.002]),
        ("time", ["2024-05-17T09:30:00.000000001Z", "2024-05-17 11:30:00.5+02:00"], [0.001, 5e5]),
        ("time", ["2024-05-17 09:30:00.000000001", "2024-05-17 09:30:01"], [0.001, 1e6]),
        ("time", ["2024/05/17 09:30:00.25 UTC", "2024-05-17T09:30:01"], [25e4, 1e6]),
        ("toa_s", ["1715938201.5", "1715938200.5"], [5e5, 15e5]),
    ],
)
def test_unix_time_keeps_its_nanoseconds(name, cells, expected_us, tmp_path, read):
    (tmp_path / "a.csv").write_text("\n".join([name, *cells, ""]))
    pulses, reading = read(tmp_path / "a.csv")
    assert reading.time_origin_ns == 1715938200 * 10**9
    assert pulses.toa_us == pytest.approx(expected_us, abs=1e-6)


def test_a_time_of_day_takes_the_date_beside_it(read):
    pulses, reading = read({"Date": ["2024-05-17", "2024-05-18"], "Time": ["09:30:00.25"] * 2})
    assert reading.time_origin_ns == 1715938200 * 10**9
    assert pulses.toa_us.tolist() == [250_000, 86_400_250_000]


def test_numpy_dates_of_any_resolution(read):
    pulses, _ = read({"time": np.array([1715938200, 1715938201], "datetime64[s]")})
    assert pulses.toa_us.tolist() == [0, 1e6]


def test_a_unit_is_judged_on_values_however_late_they_start(read):
    late = np.where(np.arange(20_000) % 9973 == 9972, 9.41e9, np.nan)
    assert np.nanmax(read({"toa_us": np.arange(20_000), "freq": late})[0].features) == 9410


def test_a_stream_keeps_offsets_that_turn_negative():
    reader = ChunkReader()
    reader.read({"toa_us": [1], "rf_mhz": [5.5]})
    assert reader.read({"toa_us": [2], "rf_mhz": [-7.5]}).features[0, 0] == -7.5


@pytest.mark.parametrize("way", ["in memory", "on disk", "as it is read"])
def test_batches_are_full_and_in_stable_time_order(way, monkeypatch, tmp_path):
    if way != "in memory":
        monkeypatch.setattr(ordering, "SORTED_AT_ONCE", 40_000)
        monkeypatch.setattr(ordering, "_MOST_BLOCKS_LATE", 1)
        monkeypatch.setattr(capture, "ROWS_IN_MEMORY", 0)
    times = np.random.default_rng(0).integers(0, 50_000, 150_000).astype(float)
    if way == "as it is read":
        monkeypatch.delattr(ordering, "Spill")
        times = times // 1000 + np.arange(len(times)) // 100
    times[::1000] = np.nan
    pl.DataFrame({"toa_us": times, "pw_us": times + 1}).write_parquet(tmp_path / "a.parquet")
    opened = open_capture(tmp_path / "a.parquet")
    for _ in range(2):
        batches = list(opened.batches())
        assert [len(batch) for batch in batches] == [65_536, 65_536, 18_778]
        pulses = Pulses.join(batches)
        np.testing.assert_array_equal(pulses.rows, np.argsort(times, kind="stable")[:-150])
        np.testing.assert_array_equal(pulses.features[:, 1], times[pulses.rows] + 1)
        assert all(each.flags.carray for batch in batches for each in vars(batch).values())


def test_pandas_text_and_categories_are_carried():
    text = pd.Series(["a", None, "b"], dtype="str")
    columns = {"text": text, "kind": text.astype("category"), "objects": text.astype(object)}
    table = open_capture(pd.DataFrame(TIMES | columns)).table().collect()
    assert [table[name].to_list() for name in columns] == [["a", None, "b"]] * 3


def test_a_reset_in_a_keysight_list_is_not_a_pulse(read):
    pulses, reading = read({"Operation": [1, 0, 2], "Pulse Start Time (s)": [0, 1e-3, 2e-3]})
    assert (pulses.rows.tolist(), reading.rows_left_out) == ([0, 1], 1)


def test_several_receivers_are_not_read_as_one():
    table = TIMES | {"SensorID": ["north", "south", "north"]}
    with pytest.raises(PdwkitError, match=r"2 receivers.*--sensor SensorID"):
        open_capture(table)
    assert open_capture(table, ReadOptions(sensor="sensorid")).sensor == "SensorID"
    assert open_capture(table, ReadOptions(sensor="none")).sensor is None
    reader = ChunkReader()
    reader.read({"toa_us": [1], "rx": [1]})
    with pytest.raises(PdwkitError, match="2 receivers"):
        reader.read({"toa_us": [2], "rx": [2]})


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ([7, -1, 3, None, 7], [3, 7]),
        ([7.0, -1.0, 3.0, np.nan, 7.0], [3, 7]),
        (["b", "-1", " a", "", "b"], ["a", "b"]),
        (pl.Series(["b", None, "a", None, "b"], dtype=pl.Categorical), ["a", "b"]),
    ],
)
def test_codes(column, values):
    codes, found = open_capture({"toa_us": np.arange(5), "x": column}).codes("x")
    assert (codes.tolist(), found) == ([1, -1, 0, -1, 1], values)


def test_a_refused_chunk_changes_nothing():
    reader = ChunkReader()
    reader.read({"time": ["2024-05-17T09:30:00.25"]})
    before = stored_bytes(reader)
    with pytest.raises(PdwkitError, match=r'row 3, column "time": "soon"'):
        reader.read({"time": ["2024-05-17T09:30:01", "soon"]})
    assert stored_bytes(reader) == before
    assert reader.read({"time": ["2024-05-17T09:30:01"]}).toa_us.tolist() == [1e6]
