"""Files as a test bench leaves them."""

import shlex

import h5py
import numpy as np
import pytest
import xlsxwriter

from pdwkit.errors import PdwkitError

SPANISH = ["Tiempo [us]", "Frecuencia [MHz]", "Ancho [us]", "Nivel [dBm]", "Rumbo [deg]"]


def test_a_column_is_named_without_its_unit_below_a_title(clean, assert_clean, tmp_path):
    table = clean[:, :5].rename(dict(zip(clean.columns, SPANISH, strict=False)))
    (tmp_path / "a.csv").write_text("Medida;a;b;c;d\n" + table.write_csv(separator=";"))
    names = {"toa": "Tiempo", "rf": "frecuencia", "pw": "Ancho", "pa": "Nivel", "aoa": "Rumbo"}
    assert_clean(tmp_path / "a.csv", column=names)


def test_unused_columns_are_pointed_out_with_options_that_work(clean, read, assert_clean):
    table = clean[:, :5].rename(dict(zip(clean.columns, SPANISH, strict=False)))
    notes = read(table, column=["toa=Tiempo"])[1].notes
    offered = [shlex.split(note.partition("--column")[2].rstrip("."))[0] for note in notes]
    assert_clean(table, column=["toa=Tiempo", *offered])


@pytest.mark.parametrize("order", [1, -1])
def test_without_a_time_the_error_has_an_option_for_each_field(clean, read, assert_clean, order):
    table = clean[:, :5].rename(dict(zip(clean.columns, SPANISH, strict=False)))[SPANISH[::order]]
    with pytest.raises(PdwkitError) as error:
        read(table)
    assert_clean(table, column=shlex.split(str(error.value).partition("--column")[2])[::2])


def test_a_width_is_not_offered_as_the_time(clean, read):
    with pytest.raises(PdwkitError, match=r"--column toa=NAME --column 'pw=Ancho \[us\]'$"):
        read(clean.rename({"toa_us": "Tiempo", "pw_us": "Ancho [us]"}))


@pytest.mark.parametrize(
    "header",
    [
        "Zeit [µs];Frequenz [MHz];Pulsbreite [µs];Pegel [dBm];Peilung [°]",
        "Temps (µs);Fréquence (MHz);Largeur d'impulsion (µs);Niveau (dBm);Azimut (°)",
        "t_us;CF_MHz;Duration_us;RSSI;DF",
    ],
)
def test_usual_names_need_no_option(clean, assert_clean, header):
    assert_clean(clean.rename(dict(zip(clean.columns, header.split(";"), strict=False))))


@pytest.mark.parametrize("name", ["df", "dF", "DF [%]", "DF (kHz)"])
def test_a_frequency_step_or_a_duty_factor_is_no_bearing(clean, read, name):
    assert name not in [use.column for use in read(clean.rename({"aoa_deg": name}))[1].columns]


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


@pytest.mark.parametrize("cell", ["0.5 ms", "5.0E-04 s", "0,5\u00a0µs", "\u22121 msec", "500ns"])
def test_units_in_cells_are_named_at_the_first_line(read, tmp_path, cell):
    (tmp_path / "a.csv").write_text(f"Time;Width\n{cell};2 us\n1.5 ms;2 us\n2.5 ms;2 us\n")
    with pytest.raises(PdwkitError, match=r"line 2.*has a unit.*one unit in the column's name"):
        read(tmp_path / "a.csv")


def test_rounded_times_and_repeated_rows_are_announced(clean, read):
    assert read(clean)[1].notes == ()
    for table in (
        clean.vstack(clean).sort("toa_us"),
        clean.with_columns(clean["toa_us"] // 2000 * 2000),
    ):
        assert "have the time of the one before" in read(table)[1].notes[-1]
