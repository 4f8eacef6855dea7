"""Tables of text, as people save and type them."""

import gzip
import re

import numpy as np
import polars as pl
import pytest

from pdwkit.errors import PdwkitError
from pdwkit.io import delimited, spill, text
from pdwkit.io.capture import open_capture
from pdwkit.io.tables import load_table

NAMES = "toa_us,rf_mhz,pw_us,pa_db,aoa_deg,label"


def german(csv):
    return csv.replace(",", ";").replace(".", ",")


def header(line):
    return lambda csv: csv.replace(NAMES, line)


def inserted(line):
    return lambda csv: "\n".join([*(lines := csv.split("\n"))[:30], line, *lines[30:]])


def grouped(csv):
    return re.sub(r"[\d.]{6,}", lambda number: f'"{float(number[0]):,}"', csv)


FORMS = {
    "tabs": lambda csv: csv.replace(",", "\t"),
    "bars": lambda csv: csv.replace(",", " | "),
    "semicolons": lambda csv: csv.replace(",", ";"),
    "decimal commas": german,
    "tabs and decimal commas": lambda csv: german(csv).replace(";", "\t"),
    "spaces and decimal commas": lambda csv: german(csv).replace(";", " "),
    "quoted decimal commas": lambda csv: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', csv),
    "thousands": grouped,
    "thousands in German": lambda csv: re.sub(r"(\d)(\d{3},)", r"\1.\2", german(csv)),
    "aligned": lambda csv: re.sub(r"([^,\n]+),?", lambda cell: cell[1].rjust(12), csv),
    "tabs and spaces": lambda csv: re.sub(r",([^,\n]+),", r"\t\1  ", csv).replace(",", " "),
    "aligned names with spaces": lambda csv: header(
        "Pulse Start Time (us),Freq Mean (MHz),Pulse Width [us],Top Level,DOA,label"
    )(csv).replace(",", "   "),
    "space after comma": lambda csv: csv.replace(",", ", "),
    "all quoted": lambda csv: re.sub(r"[^,\n]+", r'"\g<0>"', csv),
    "trailing separator": lambda csv: csv.replace("\n", ",\n"),
    "crlf": lambda csv: csv.replace("\n", "\r\n"),
    "cr": lambda csv: csv.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "minus sign": lambda csv: csv.replace("-", "\N{MINUS SIGN}"),
    "titles": lambda csv: 'Survey, 12 May\nThe 5" dish,,,,,\n\n# Time, in µs\n' + csv,
    "settings": lambda csv: "Type;FSW;\nCenter Freq;9,4;GHz\nTime;12;s\nValues;60;\n" + german(csv),
    "excel's hint": lambda csv: "sep=;\n" + german(csv),
    "commented header": lambda csv: "# made by savetxt\n# " + csv.replace(",", " "),
    "rule": header(NAMES + "\n------,------,-,-,-,"),
    "blank line": inserted(""),
    "blank cells": inserted(",,,,,"),
    "comment": inserted("# gain changed, by 3, at, 12, h, 30, or so"),
    "header again": inserted(NAMES),
    "blank end": lambda csv: csv + "\n \n,,,,,\n",
    "capitals": str.upper,
    "row of units": header("ToA,CF,PW,Level,DOA,label\n[µs],[MHz],[µs],[dBm],[°],-"),
    "usual names": header("Time (us),Freq Mean (MHz),PW [us],Top Level (dBm),DOA,label"),
    "other names": header("TimeOfArrival/us,FreqMHz,Pulse width in usec,amp,Bearing°,label"),
    "two-line names": header('"ToA\n(us)","RF\n(MHz)","PW\n(us)",PA,AoA,label'),
    "spaced units": lambda csv: header("ToA (us),RF (MHz),PW (us),PA,AoA,x")(csv).replace(",", " "),
}


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="a.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return saved


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 400)
    monkeypatch.setattr(delimited, "HEAD_BYTES", 800)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 1000)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_pulses(form, clean, saved, assert_clean):
    assert_clean(saved(FORMS[form](clean.write_csv())))


@pytest.mark.parametrize("form", FORMS)
def test_nor_does_it_matter_where_blocks_end(form, clean, saved, assert_clean, small_blocks):
    assert_clean(saved(gzip.compress(FORMS[form](clean.write_csv()).encode()), "a.csv.gz"))


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        *((each, "Survey") for each in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")),
        ("latin-1", "Messung Köln"),
        ("mac-roman", "Survey"),
        ("gbk", "雷达脉冲记录，第二个接收站"),  # noqa: RUF001
        ("cp932", "レーダーのパルス記録です"),
        ("cp1251", "Запись импульсов"),
    ],
)
def test_encodings(encoding, title, clean, saved, assert_clean):
    micro = "\N{GREEK SMALL LETTER MU}" if encoding in ("gbk", "cp932") else "µ"
    names = header(f"ToA ({micro}s),RF,PW ({micro}s),PA,AoA (°),label")
    assert_clean(saved(f"{title}\n{names(clean.write_csv())}".encode(encoding)))


def test_valid_utf8_is_never_taken_for_another_encoding(saved, read):
    rows = "".join(f"{n},\N{MINUS SIGN}42.62,ramp_up\n" for n in range(40))
    assert read(saved("ToA (µs),pa_db,pattern\n" + rows))[0].features[0, 2] == -42.62


def test_single_spaces_show_blank_cells(saved, read):
    pulses, _ = read(saved("toa_us rf_mhz pw_us\n1  2\n3 9410 \n5 9410 6\n"))
    np.testing.assert_equal(pulses.features[:, :2], [[np.nan, 2], [9410, np.nan], [9410, 6]])


def test_no_header(clean, saved, assert_clean):
    path = saved("60 pulses\n" + clean.write_csv(include_header=False, separator=" "))
    assert_clean(path, column=["toa=1", "rf=2", "pw=3", "pa=4", "aoa=5"], unit=["toa=us", "pw=us"])


@pytest.mark.parametrize("content", ["toa_us\n1.5\n2.25\n", "toa_us\n1,5\n2,25\n"])
def test_one_column(content, saved, read):
    assert read(saved(content))[0].toa_us.tolist() == [1.5, 2.25]


@pytest.mark.parametrize("content", ["", "\n\n", NAMES, "Time,Freq\n", "Time;Freq\ns;Hz\n"])
def test_no_rows(content, saved, read):
    pulses, reading = read(saved(content))
    assert len(pulses) == reading.rows == 0


def test_a_column_widens_as_its_cells_do(saved, small_blocks):
    rows = [f'{n},{n},{n},"two\nlines"' for n in range(300)]
    table = load_table(saved("\n".join(["a,b,c,d", *rows, "300,0.5,x,y\n"]))).frame.lazy().collect()
    assert table.dtypes == [pl.Int64, pl.Float64, pl.String, pl.String]
    assert table.rows() == [
        *((n, n, str(n), "two\nlines") for n in range(300)),
        (300, 0.5, "x", "y"),
    ]


def test_other_columns_are_carried_as_written(saved):
    table = load_table(saved("id,toa_us,aoa,serial,note\n#1,1,045,007,n/a\n#2,2,090,010,a b\n"))
    assert table.frame.rows() == [("#1", 1, 45, "007", "n/a"), ("#2", 2, 90, "010", "a b")]


def test_blank_cells_lose_a_value_and_a_blank_time_a_row(saved, read):
    pulses, reading = read(saved("toa_us,rf_mhz,pw_us\n1,,2\nn/a,9410,2\n3,9410,-\n4,9410\n"))
    assert pulses.rows.tolist() == [0, 2, 3]
    np.testing.assert_equal(pulses.features[:, :2], [[np.nan, 2], [9410, np.nan], [9410, np.nan]])
    assert (reading.rows, reading.rows_left_out) == (4, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\ntoa_us,rf_mhz\n1,2\n\n3,high\n", r'row 2 \(line 5\), column "rf_mhz": "high" is not'),
        ("toa_us,rf_mhz\n1,\x1b[2J\n", r'"\\x1b\[2J" is not a number'),
        ("toa_us,rf_mhz,pw_us\n1,2,3\n4,5,6\n7,8", "line 4 is cut off"),
        ("toa_us,rf_mhz\n1,2\n3,4\n5,6,7\n8,9\n", "line 4 has more than"),
        ("toa_us,rf_mhz\n1,5,9410,5\n2,5,9410,5\n", "line 2 has more than"),
        ("toa_us rf_mhz pw_us\n1 2 3\n4 6\n7 8 9\n1 2 3\n", "line 3 has fewer than"),
        ('toa_us,rf_mhz\n1,"9,410"\n', "could mark decimals or thousands"),
        (
            "time,rf_mhz\n2024-05-17T09:30:00,1\nlater,2\n",
            r'row 2 \(line 3\).*"later" is not a number or an ISO time',
        ),
        ("time,rf_mhz\n01/02/2024 09:30:00,1\n", "01/02/2024.*ISO time"),
        ("a,b\n1,2\n", r'"a", "b".*--column toa='),
        (bytes(range(256)) * 9, "not text"),
        ("toa_us\n" + "1" * (2 << 20), "line of over 1 MiB"),
        ("toa_us" + ",a" * 20_000 + "\n", "limit is 10,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_named(content, message, saved):
    with pytest.raises(PdwkitError, match=rf"^\S+a\.csv: .*{message}"):
        open_capture(saved(content))


def test_a_fault_in_a_late_block_has_its_line(saved, small_blocks):
    lines = ["toa_us;pw_us", *(f"{n},5;1,5" if n % 7 else "" for n in range(400)), "400,5;wide\n"]
    with pytest.raises(PdwkitError, match=r'\(line 402\), column "pw_us": "wide"'):
        open_capture(saved("\n".join(lines)))


def test_comments_among_clean_rows_are_counted_as_lines(saved, small_blocks):
    notes = ["# next, dwell", "", "// 1,2", "% x"]
    lines = ["toa_us,pw_us", *(f"{n},1.5" if n % 3 else notes[n % 4] for n in range(1, 400))]
    table = load_table(saved("\r\n".join([*lines, ""])))
    times = table.frame.lazy().collect()["toa_us"]
    assert [table.place(row) for row in range(len(times))] == [
        f"row {row} (line {time + 1})" for row, time in enumerate(times, 1)
    ]
    assert len(times) == 266


def test_unpacking_has_a_limit(saved):
    with pytest.raises(PdwkitError, match="200 times its size"):
        open_capture(saved(gzip.compress(b"toa_us\n" + (b"0" * 999 + b"\n") * 90_000), "a.gz"))


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(PdwkitError, match=r"a\.csv: cannot be read \(No such file"):
        open_capture(tmp_path / "a.csv")
    with pytest.raises(PdwkitError, match="is a folder"):
        open_capture(tmp_path)
