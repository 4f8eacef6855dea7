"""Files as a test bench leaves them."""

import shlex

import h5py
import numpy as np
import pytest
import xlsxwriter

from pdwkit.errors import PdwkitError

GERMAN = ["Zeit [us]", "Frequenz [MHz]", "Breite [us]", "Pegel [dBm]", "Peilung [deg]"]


def test_a_column_is_named_without_its_unit_below_a_title(clean, assert_clean, tmp_path):
    table = clean[:, :5].rename(dict(zip(clean.columns, GERMAN, strict=False)))
    (tmp_path / "a.csv").write_text("Messung;a;b;c;d\n" + table.write_csv(separator=";"))
    names = {"toa": "Zeit", "rf": "frequenz", "pw": "Breite", "pa": "Pegel", "aoa": "Peilung"}
    assert_clean(tmp_path / "a.csv", column=names)


def test_unused_columns_are_pointed_out_with_options_that_work(clean, read, assert_clean):
    table = clean[:, :5].rename(dict(zip(clean.columns, GERMAN, strict=False)))
    notes = read(table, column=["toa=Zeit"])[1].notes
    offered = [shlex.split(note.partition("--column")[2].rstrip("."))[0] for note in notes]
    assert_clean(table, column=["toa=Zeit", *offered])


def test_peak_power_is_an_amplitude(clean, assert_clean):
    assert_clean(clean.rename({"pa_db": "Pk Pwr (dBm)"}))


def test_a_cover_sheet_with_a_time_is_passed_over(clean, assert_clean, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        cover = book.add_worksheet("Info")
        cover.write_row(0, 0, ["Time", "noon"])
        cover.write_row(1, 0, ["Operator", "me"])
        clean.write_excel(book, "Data")
    assert_clean(tmp_path / "a.xlsx")


def test_hdf5_attributes_give_units(clean, assert_clean, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({name: clean[name].to_numpy() for name in ("rf_mhz", "pa_db", "aoa_deg")})
        file.create_dataset("toa", data=clean["toa_us"] / 1e6).attrs["units"] = "s"
        file.create_dataset("pw", data=clean["pw_us"] * 1e3).attrs["Unit"] = np.bytes_("ns")
    assert_clean(tmp_path / "a.h5")


def test_complex_samples_are_not_a_table(read, tmp_path):
    np.save(tmp_path / "a.npy", np.ones(100, np.complex64))
    with pytest.raises(PdwkitError, match="holds complex samples"):
        read(tmp_path / "a.npy")


def test_units_in_cells_are_named_at_the_first_line(read, tmp_path):
    (tmp_path / "a.csv").write_text("Time,Width\n0.5 ms,2 us\n1.5 ms,2 us\n2.5 ms,2 us\n")
    with pytest.raises(PdwkitError, match=r"line 2.*0\.5 ms.*unit in the column's name"):
        read(tmp_path / "a.csv")


def test_rounded_times_and_repeated_rows_are_announced(clean, read):
    assert read(clean)[1].notes == ()
    for table in (
        clean.vstack(clean).sort("toa_us"),
        clean.with_columns(clean["toa_us"] // 2000 * 2000),
    ):
        assert "have the time of the one before" in read(table)[1].notes[-1]
