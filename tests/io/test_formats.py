"""One capture in every format that is not delimited text."""

import datetime
import json
import zipfile

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xlsxwriter

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.io.capture import open_capture
from pdwkit.io.tables import load_table, write_table

BY_NUMBER = {
    "column": {"toa": 1, "rf": 2, "pw": 3, "pa": 4, "aoa": 5},
    "unit": {"toa": "us", "pw": "us"},
}


def vectors(frame):
    return {column.name: column.to_numpy() for column in frame}


def save_hdf5(path, arrays, **attributes):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.attrs.update(attributes)


def save_sheets(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm:ss.000"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


SAVERS = {
    "stream.arrows": lambda f, p: f.write_ipc_stream(p),
    "no-extension": lambda f, p: f.write_parquet(p),
    "odd [name]*.parquet": lambda f, p: f.write_parquet(p),
    "text.parquet": lambda f, p: f.cast(pl.String).write_parquet(p),
    "list.json": lambda f, p: f.write_json(p),
    "records.npy": lambda f, p: np.save(p, f.to_numpy(structured=True)),
    "vectors.npz": lambda f, p: np.savez_compressed(p, rate=1.0, **vectors(f)),
    "vectors.mat": lambda f, p: scipy.io.savemat(p, vectors(f) | {"site": "north"}),
    "columns.mat": lambda f, p: scipy.io.savemat(p, vectors(f), oned_as="column"),
    "struct.mat": lambda f, p: scipy.io.savemat(p, {"pdw": vectors(f)}, do_compression=True),
    "structs.mat": lambda f, p: scipy.io.savemat(p, {"pdw": f.to_numpy(structured=True)}),
    "vectors.h5": lambda f, p: save_hdf5(p, {f"run/{k}": v for k, v in vectors(f).items()}),
    "rows.h5": lambda f, p: save_hdf5(p, {k: v[None] for k, v in vectors(f).items()}),
    "records.h5": lambda f, p: save_hdf5(p, {"pdw": f.to_numpy(structured=True)}),
    "plain.xlsx": lambda f, p: f.write_excel(p),
}
MATRICES = {
    "matrix.npy": lambda m, p: np.save(p, m),
    "big-endian.npy": lambda m, p: np.save(p, m.astype(">f8")),
    "across.npz": lambda m, p: np.savez(p, m.T),
    "matrix.mat": lambda m, p: scipy.io.savemat(p, {"pdw": m, "fs": 1e6}),
    "matrix.xlsx": lambda m, p: save_sheets(p, one=m.tolist()),
}
WRITTEN = ["parquet", "arrow", "csv", "tsv", "csv.gz", "jsonl", "jsonl.gz"]


@pytest.mark.parametrize("name", SAVERS)
def test_a_saved_table_gives_the_same_pulses(name, clean, tmp_path, assert_clean):
    SAVERS[name](clean, tmp_path / name)
    assert_clean(tmp_path / name)


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_is_read_by_column_number(name, clean, tmp_path, assert_clean):
    MATRICES[name](clean.to_numpy(), tmp_path / name)
    assert_clean(tmp_path / name, **BY_NUMBER)
    with pytest.raises(PdwkitError, match=r"no header.*--column toa=1"):
        open_capture(tmp_path / name)


@pytest.mark.parametrize(
    "convert",
    [pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, vectors],
)
def test_tables_in_memory(convert, clean, assert_clean):
    assert_clean(convert(clean))


def test_a_pandas_index_can_be_the_time(read):
    index = pd.to_datetime([1_700_000_000 * 10**9 + 1, 1_700_000_000 * 10**9 + 2001], unit="ns")
    pulses, _ = read(pd.DataFrame({"site note": ["a", None]}, index=index.rename("time")))
    assert pulses.toa_us.tolist() == [0.001, 2.001]


def test_what_is_not_a_table_is_refused():
    with pytest.raises(UsageError, match="not a table"):
        open_capture(3)
    with pytest.raises(PdwkitError, match='"rf_mhz" has 1 values and "toa_us" has 2'):
        open_capture({"toa_us": [1, 2], "rf_mhz": [1]})


@pytest.mark.parametrize("extension", WRITTEN)
def test_what_is_written_is_read_back(extension, clean, tmp_path):
    write_table(clean, path := tmp_path / f"a.{extension}")
    assert load_table(path).frame.lazy().collect().equals(clean)


@pytest.mark.parametrize("extension", [*WRITTEN, "h5"])
def test_an_empty_capture_has_no_pulses(extension, clean, tmp_path, read):
    write_table(clean.clear(), path := tmp_path / f"a.{extension}")
    pulses, reading = read(path)
    assert len(pulses) == reading.rows == 0


def test_an_unknown_extension_writes_nothing(clean, tmp_path):
    with pytest.raises(UsageError, match="no format"):
        write_table(clean, tmp_path / "a.doc")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [*SAVERS, "a.csv.gz", "a.arrow", "a.jsonl"])
def test_a_file_cut_short_is_refused_in_one_line(name, clean, tmp_path):
    SAVERS.get(name, write_table)(clean, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(PdwkitError) as error:
        open_capture(path)
    assert str(error.value).startswith(str(path)) and "\n" not in str(error.value)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", toa_us=np.array([1, "a"], dtype=object))
    with pytest.raises(PdwkitError, match="allow_pickle"):
        open_capture(tmp_path / "a.npz")


def test_two_tables_in_one_file_are_not_chosen_between(clean, tmp_path):
    save_hdf5(tmp_path / "a.h5", {"one/toa_us": [1, 2], "two/toa_us": [1, 2, 3]})
    with pytest.raises(PdwkitError, match="several tables"):
        open_capture(tmp_path / "a.h5")


def test_a_sheet_as_people_lay_it_out(clean, tmp_path, assert_clean):
    rows = clean.with_columns(pl.col("toa_us", "pw_us") / 1e6).rows()
    header = [
        ["Survey 12"],
        [],
        ["ToA", "CF", "Width", "Level", "DOA"],
        ["s", "MHz", "s", "dBm", "°"],
    ]
    table = [*header, *rows[:9], [], ["# gain changed"], *rows[9:]]
    save_sheets(tmp_path / "a.xlsx", Notes=[["read me"]], Pulses=table)
    assert_clean(tmp_path / "a.xlsx")


def test_a_sheet_keeps_small_numbers_and_dates(tmp_path, read):
    start = datetime.datetime(2024, 5, 17, 9, 30)
    rows = [[start + datetime.timedelta(milliseconds=250 * n), 1.23456e-7] for n in range(3)]
    save_sheets(tmp_path / "a.xlsx", one=[["Time", "PW (s)"], *rows])
    pulses, reading = read(tmp_path / "a.xlsx")
    assert reading.time_origin_ns == 1715938200 * 10**9
    assert pulses.toa_us.tolist() == [0, 250_000, 500_000]
    assert pulses.features[:, 1] == pytest.approx(0.123456, rel=1e-12)


def test_text_in_a_sheet_is_found_by_its_line(tmp_path):
    save_sheets(tmp_path / "a.xlsx", one=[[], ["toa_us"], [1], [], ["soon"]])
    with pytest.raises(PdwkitError, match=r'row 2 \(line 5\), column "toa_us": "soon"'):
        open_capture(tmp_path / "a.xlsx")


def test_files_that_would_fill_the_memory_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        (sheet := book.add_worksheet()).write("A1", "toa_us")
        sheet.write("XFD1048576", 1)
    with zipfile.ZipFile(tmp_path / "zeros.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("toa_us.npy", bytes(70 << 20))
    with h5py.File(tmp_path / "hollow.h5", "w") as file:
        file.create_dataset("toa_us", (10**11,), "f8", chunks=(1024,))
    for path in tmp_path.iterdir():
        with pytest.raises(PdwkitError, match="limit"):
            open_capture(path)


@pytest.mark.parametrize("gap", [",", ",\r\n  "])
def test_a_long_json_list_keeps_nanoseconds(gap, tmp_path, read):
    items = (f'{{"toa_s": 1700000000.{n:09}{gap}"pw_us": 2}}' for n in range(1, 70_000))
    (tmp_path / "a.json").write_bytes(f"[{gap.join(items)}]".encode())
    np.testing.assert_allclose(read(tmp_path / "a.json")[0].toa_us, np.arange(1, 70_000) / 1000)


def test_json_lines_keep_nanoseconds_and_take_missing_keys(tmp_path, read):
    lines = ['{"toa_s": 1700000000.000000001}', "", '{"pw_us": NaN, "toa_s": 1700000000.000100002}']
    (tmp_path / "a.jsonl").write_text("\n".join([*lines, '{"toa_s": 1700000001, "pw_us": 2}']))
    pulses, _ = read(tmp_path / "a.jsonl")
    assert pulses.toa_us == pytest.approx([0.001, 100.002, 1e6], abs=1e-6)
    np.testing.assert_equal(pulses.features[:, 1], [np.nan, np.nan, 2])


def test_the_turing_layout_is_written_and_read(clean, tmp_path, read):
    write_table(clean, tmp_path / "a.h5")
    expected = clean.select("toa_us", "rf_mhz", "pw_us", "aoa_deg", "pa_db").to_numpy()
    expected[expected[:, 3] > 180, 3] -= 360
    with h5py.File(tmp_path / "a.h5") as file:
        np.testing.assert_array_equal(file["data"], expected.astype(np.float32), strict=True)
        np.testing.assert_array_equal(file["labels"], clean[["label"]].to_numpy())
    pulses, _ = read(tmp_path / "a.h5")
    np.testing.assert_allclose(pulses.features, expected[:, [1, 2, 4, 3]])
    assert open_capture(tmp_path / "a.h5").codes("label")[0].tolist() == clean["label"].to_list()


def test_the_older_turing_release(tmp_path, read):
    data = np.array([[1, 9410, 2, -90, -np.inf], [5, 9410, 2, -90, -70]], dtype=np.float32)
    names = np.array([b"ToA", b"Frequency", b"Bandwidth", b"PulseWidth", b"AoA", b"Amplitude"])
    save_hdf5(tmp_path / "a.h5", {"data": data, "metadata/feature_names": names})
    pulses, _ = read(tmp_path / "a.h5")
    np.testing.assert_equal(pulses.features, [[9410, 2, np.nan, -90], [9410, 2, -70, -90]])


def test_gr_pdw_loses_its_false_jumps_and_keeps_a_real_silence(tmp_path, read):
    true_us = np.concatenate([np.arange(2500), np.arange(5800, 6400)]) * 1000
    logged_us = np.insert(true_us, 700, true_us[698:700])
    seconds = 1_700_000_000 + logged_us // 10**6
    seconds[300:] += 1
    seconds[1500:] -= 4
    datasets = {"toa_course": seconds, "toa_fine": logged_us % 10**6 * 2}
    ones = np.ones(len(seconds))
    datasets |= {"pulse_width_samps": 8 * ones, "freq_start": 5e5 * ones, "pulse_power": -9 * ones}
    save_hdf5(tmp_path / "a.hdf5", {k: v.astype(float) for k, v in datasets.items()}, samp_rate=2e6)
    pulses, reading = read(tmp_path / "a.hdf5")
    np.testing.assert_array_equal(pulses.toa_us, true_us)
    np.testing.assert_equal(pulses.features[0], [0.5, 4, -9, np.nan])
    assert (reading.rows_left_out, reading.frequency_kind) == (2, "offset")


def test_sigmf_annotations_follow_the_offset_and_each_capture(tmp_path, read):
    edges = {"core:freq_lower_edge": 915.0e6, "core:freq_upper_edge": 915.2e6}
    meta = {
        "global": {"core:sample_rate": 2e6, "core:offset": 1000},
        "captures": [
            {"core:sample_start": 1000, "core:datetime": "2024-05-17T09:30:00Z"},
            {"core:sample_start": 5000, "core:datetime": "2024-05-17T09:30:01Z"},
        ],
        "annotations": [
            {"core:sample_start": start, "core:sample_count": 20, **edges} for start in (1200, 5200)
        ],
    }
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    pulses, reading = read(tmp_path / "a.sigmf-meta")
    assert reading.time_origin_ns == 1715938200 * 10**9
    assert pulses.toa_us.tolist() == [100, 1_000_100]
    assert pulses.features[0, :2] == pytest.approx([915.1, 10], rel=1e-12)
