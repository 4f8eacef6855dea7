# ruff: noqa: E501  (a sheet reads best on one line)
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import pdwkit
from pdwkit.cli import main
from pdwkit.identify.library import load_library

RADARS = {"harbour": (9410, 1.0, 1000), "airport": (2800, 3.0, 1733), "ship": (3050, 0.4, 610)}
SHEET = "name,mode,rf_min_mhz,rf_max_mhz,pw_us,pri_us\nHarbour,search,9380,9440,0.5-1.5,1000\n"
SAME_SHEETS = {
    "semicolons.csv": "Name;Mode;RF (GHz);Width (ns);PRF (kHz)\nHarbour;search;9,38 – 9,44;500..1500;1\n",
    "tolerance.csv": "name,mode,Frequency [MHz],PW (µs),pri_ms,note\nHarbour,search,9410±30,0.5 to 1.5,1,x\n",
    "total.csv": SHEET
    + ",,,,,\nTotal,1,9380,9440,,1000\nAverage:,,9380,9440,,\nSum (1 radar),,,,,\n",
    "numbered.csv": "No.,name,mode,rf_mhz,pw_us,pri_us\n1,Harbour,search,9380-9440,0.5-1.5,1000\nTOTAL,1,,,,1000\n",
    "spelt_out.csv": "Radar,Mode,Pulse repetition frequency (Hz),Centre frequency (MHz),Pulse length (us)\nHarbour,search,1000,9380-9440,0.5-1.5\n",
    "cell_units.csv": "name,mode,rf_mhz,PW,PRI,PRF\nHarbour,search,9.38 GHz - 9.44 GHz,1 µs ± 50%,1ms,?\n",
    "long_units.csv": "name,mode,RF (gigahertz),PW (nsec),PRI (msec)\nHarbour,search,9.38-9.44,500-1500,1\n",
    "long_cell_units.csv": "name,mode,RF,PW,PRF\nHarbour,search,9380-9440 megahertz,500 nsec to 1500 nsec,1000 pps\n",
    "picoseconds.csv": "name,mode,rf_mhz,PW (ps),PRI (seconds)\nHarbour,search,9380-9440,5e5-15e5,0.001\n",
    "bom.toml": '\ufeffname="Harbour"\nmode="search"\nrf_mhz=[9380,9440]\npw="0.5-1.5 µs"\npri_us=1000',
    "unit_row.csv": "name,mode,RF,PW,PRI\n,,GHz,ns,ms\nHarbour,search,9.38-9.44,500-1500,1\n",
    "list.toml": '[[emitter]]\nname="Harbour"\nmode="search"\nrf_mhz=[9380,9440]\npw_us={min=0.5,max=1.5}\npri_us=1000',
    "keys.toml": '[Harbour]\nrf_mhz=[9380,9440]\n[Harbour.search]\npw_us="0.5-1.5"\nprf_hz=1000',
    "nested.toml": '[[emitter]]\nname="Harbour"\nrf_mhz=[9380,9440]\n[[emitter.modes]]\nname="search"\npw_us=[0.5,1.5]\npri_us=1000',
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pulses(offset_mhz=0.0):
    rng = np.random.default_rng(0)
    return pl.concat(
        pl.DataFrame(
            {
                "toa_us": np.arange(200.0) * pri,
                "rf_mhz": rng.normal(rf + offset_mhz, 0.3, 200),
                "pw_us": rng.normal(pw, 0.02, 200),
                "who": name,
            }
        )
        for name, (rf, pw, pri) in RADARS.items()
    )


def names(table, **options):
    result = pdwkit.analyze(table, group_by="who", library="site.pdwlib", **options)
    return {e.group: [(c.name, c.mode) for c in e.identity.candidates] for e in result.emitters}


def library(*arguments):
    return main(["library", arguments[0], "site.pdwlib", *arguments[1:]])


def add_sheet(folder, text=SHEET, name="sheet.csv", *options):
    (folder / name).write_text(text, encoding="utf-8")
    return library("add", name, *options)


def test_teach_list_and_remove(capsys):
    result = pdwkit.analyze(pulses(), group_by="who")
    result.save("results", report=False)
    [harbour] = [str(e.id) for e in result.emitters if e.group == "harbour"]
    for _ in range(2):
        assert library("add", "results", "--emitter", harbour, "--name", "H", "--mode", "m") == 0
    assert len(load_library("site.pdwlib").entries) == 1
    assert names(pulses()) == {"harbour": [("H", "m")], "airport": [], "ship": []}
    capsys.readouterr()
    assert library("list") == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["H", "m"]
    assert library("add", "results", "--emitter", "9", "--name", "X") == 1
    assert library("add", "results", "--name", "X") == 2
    assert library("remove", "H", "--mode", "other") == 1
    assert library("remove", "H") == 0
    assert names(pulses())["harbour"] == []
    assert library("list") == 0


@pytest.mark.parametrize("method", ["match", "online"])
def test_labelled_pulses_then_a_new_receiver(method, capsys):
    everyone = {name: [(name, None)] for name in RADARS}
    pulses().write_csv("labelled.csv")
    assert library("add", "labelled.csv", "--label", "who", "--method", method) == 0
    assert names(pulses()) == everyone
    moved = pulses(offset_mhz=40)
    assert not any(names(moved).values())
    pdwkit.analyze(moved, group_by="who").save("roof", report=False)
    assert library("adapt", "roof") == 1
    assert "thin" in capsys.readouterr().err
    assert library("adapt", "roof", *(f"--label={name}={name}" for name in RADARS)) == 0
    assert names(moved) == names(moved, receiver="roof") == names(pulses()) == everyone
    # What the new receiver teaches is stored as the first one would have measured it.
    assert library("add", "roof", "--emitter", "ship", "--name", "ship") == 0
    stored = load_library("site.pdwlib").entries[-1].signature.values["rf_mhz"]
    assert stored.low == pytest.approx(3050, abs=1)
    assert library("remove", "--receiver", "roof") == 0
    assert not any(names(moved).values())


def test_unnamed_emitters_of_a_reference_carry_two_names_to_a_new_receiver(capsys):
    more = pl.col("who") + " 2", pl.col("rf_mhz") + 500, pl.col("toa_us") * 1.37
    here = pl.concat([pulses(), pulses().with_columns(more)])
    there = here.with_columns(pl.col("rf_mhz") + 40, pl.col("pw_us") * 1.2)
    for folder, table in {"here": here, "there": there}.items():
        pdwkit.analyze(table, group_by="who").save(folder, report=False)
    for name in ("harbour", "ship"):
        assert library("add", "here", "--emitter", name, "--name", name) == 0
    assert library("adapt", "there") == 1
    assert "--reference" in capsys.readouterr().err
    assert library("adapt", "there", "--reference", "there") == 1
    assert "knows none" in capsys.readouterr().err
    assert library("adapt", "there", "--reference", "here") == 0
    named = {who: found for who, found in names(there).items() if found}
    assert named == {"harbour": [("harbour", None)], "ship": [("ship", None)]}


def test_labelled_pulses_with_a_column_of_modes():
    pulses().with_columns(radar=pl.lit("Multi")).write_csv("labelled.csv")
    assert library("add", "labelled.csv", "--label", "radar", "--mode-column", "who") == 0
    assert names(pulses()) == {mode: [("Multi", mode)] for mode in RADARS}


@pytest.mark.parametrize("name", SAME_SHEETS)
def test_a_sheet_as_people_type_it(tmp_path, name):
    assert add_sheet(tmp_path, SAME_SHEETS[name], name) == 0
    [entry] = load_library("site.pdwlib").entries
    assert (entry.name, entry.mode) == ("Harbour", "search")
    ranges = {key: value[:2] for key, value in entry.signature.values.items()}
    expected = {"rf_mhz": (9380, 9440), "pw_us": (0.5, 1.5), "pri_us": (1000, 1000)}
    assert ranges == {key: pytest.approx(value) for key, value in expected.items()}


def test_everyday_words_for_patterns_and_a_name_that_starts_like_a_total(tmp_path):
    add_sheet(
        tmp_path,
        "name,pri_us,rf_pattern,pri_pattern\nTotal rig,500,Constant,Fixed\nB,700,Frequency hopping,Staggered\n",
    )
    entries = load_library("site.pdwlib").entries
    assert [(e.name, e.signature.rf_pattern, e.signature.pri_pattern) for e in entries] == [
        ("Total rig", "fixed", "stable"),
        ("B", "hopping", "stagger"),
    ]


def test_a_bearing_and_an_amplitude_in_other_units(tmp_path):
    text = "name,pri_us,Bearing (radians),Amplitude (dBFS)\nA,500,1,-20\n"
    assert add_sheet(tmp_path, text, "sheet.csv", "--use=aoa", "--use=pa") == 0
    [entry] = load_library("site.pdwlib").entries
    lows = {key: value.low for key, value in entry.signature.values.items()}
    assert lows == pytest.approx({"pri_us": 500, "aoa_deg": 57.29578, "pa_db": -20})


def test_slips_of_the_hand_are_named(tmp_path, capsys):
    assert add_sheet(tmp_path, 'name = "A"\nrf_mhz = 9380-9440', "sheet.toml") == 1
    assert "[200, 500]" in capsys.readouterr().err
    add_sheet(tmp_path)
    assert main(["library", "add", "sheet.csv", "site.pdwlib"]) == 2
    assert "library file first" in capsys.readouterr().err
    assert library("remove", "Harbour") == library("list") == 0
    assert "no entries" in capsys.readouterr().out


def test_an_edited_sheet_replaces_its_rows(tmp_path):
    add_sheet(tmp_path)
    assert names(pulses())["harbour"] == [("Harbour", "search")]
    add_sheet(tmp_path, SHEET.replace(",1000", ",1200"))
    assert names(pulses())["harbour"] == []


def test_scattered_measurements_of_one_name_join_up(tmp_path):
    rows = np.random.default_rng(0).normal([9400, 1.2, 1040], [40, 0.2, 60], (100, 3))
    pl.DataFrame(rows, ["rf_mhz", "pw_us", "pri_us"]).with_columns(mode=7).write_csv("rows.csv")
    assert library("add", "rows.csv") == 0
    assert names(pulses()) == {"harbour": [("7", None)], "airport": [], "ship": []}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,rf,pri_us\nA,9410,1000\n", "no unit"),
        ("name,pri_us\nA,fast\n", "'fast'"),
        ("name,pri_us\nA,500-200\n", "backwards"),
        ("name,pri_us\nA,800/1000\n", "pri_levels_us"),
        ("name,pri_us\nA,8 9 10\n", "one number"),
        ("name,pri_us\nA,800 us - 1 ms\n", "Write a number"),
        ("name,pri_us\nA,1 ms ± 5\n", "Write a number"),
        ("name,pri_us\nA,5 GHz\n", "Write a number"),
        ("name,pri_us\nA,5 min\n", "Write a number"),
        ("name,rf_mhz,PRI (megahertz)\nA,9410,5\n", "no unit that fits"),
        ("name,pri_us\nA,5-10%\n", "Write a number"),
        ("name,pri_us\nTotal,5\n", "no emitters"),
        ("name,pri_us\n", "no rows"),
        ("name,pri_us\nA,0\n", "above zero"),
        ("name,pri_min_us,pri_max_us\nA,500,\nB,1,2\n", "one end"),
        ("name,pri_us\nA,100\n,500\n", "entry 2"),
        ("name,pri_us,pri_pattern\nA,500,wobbly\n", "'wobbly'"),
        ('name,rf_mhz\nA,"9,300-9,500"\n', "comma"),
    ],
)
def test_a_faulty_sheet_gets_one_line_and_adds_nothing(tmp_path, capsys, text, cause):
    assert add_sheet(tmp_path, text) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "site.pdwlib").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data.replace(b"9380", b"9381"), "checksum"),
        (lambda data: data.replace(b"Harbour", b"\xff\xfe"), "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data.replace(b'"format":1', b'"format":2'), "Upgrade"),
    ],
)
def test_a_damaged_library_is_never_overwritten(tmp_path, capsys, damage, cause):
    add_sheet(tmp_path)
    path = tmp_path / "site.pdwlib"
    path.write_bytes(damaged := damage(path.read_bytes()))
    for command in (["add", "sheet.csv"], ["remove", "Harbour"], ["list"]):
        assert library(*command) == 1
        assert cause in capsys.readouterr().err
    assert path.read_bytes() == damaged


def test_writers_at_once_lose_nothing(tmp_path):
    for i in range(8):
        (tmp_path / f"{i}.toml").write_text(f'name = "radar {i}"\npri_us = {100 + i}')
    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(lambda i: library("add", f"{i}.toml"), range(8)))
    assert len(load_library("site.pdwlib").entries) == 8
    assert json.loads((tmp_path / "site.pdwlib").read_bytes())["format"] == 1


def test_a_writer_that_dies_in_mid_write_leaves_the_library_usable(tmp_path):
    add_sheet(tmp_path)
    dying = (
        "import os, sys, pathlib; from pdwkit.identify import library, storage\n"
        "assert 'sklearn' not in sys.modules\n"
        "os.fsync = lambda _: os._exit(9)\n"
        "with storage.editing(pathlib.Path('site.pdwlib')) as contents: contents.entries.clear()"
    )
    assert subprocess.run([sys.executable, "-c", dying], check=False).returncode == 9
    assert add_sheet(tmp_path, SHEET.replace("Harbour", "Other")) == 0
    assert [entry.name for entry in load_library("site.pdwlib").entries] == ["Harbour", "Other"]
