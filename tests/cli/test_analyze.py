"""`pdwkit analyze` on one file."""

import json

import numpy as np
import polars as pl
import pytest

from pdwkit.cli import main

_STEPS = np.arange(300)
PULSES = pl.concat(
    pl.DataFrame({"toa_us": _STEPS * pri_us, "rf_mhz": rf_mhz + _STEPS % 3 / 10, "name": name})
    for pri_us, rf_mhz, name in [(1000.0, 3050, "Tower"), (730.0, 9410, "Ferry")]
).sort("toa_us")
TEXT = PULSES.write_csv()


def analyze(path, *more):
    out = path.parent / "out"
    status = main(["analyze", str(path), "--out", str(out), *more])
    if status:
        return status, None, None
    emitters = json.loads((out / "emitters.json").read_text())["emitters"]
    return status, emitters, pl.read_parquet(out / "pulses.parquet")


def test_a_file_gives_a_table_and_the_result_files(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(TEXT)
    _, emitters, rows = analyze(path)
    assert sorted((round(each["pri_us"]), each["pulses"]) for each in emitters) == [
        (730, 300),
        (1000, 300),
    ]
    assert rows.drop("emitter").equals(PULSES)
    assert rows.select("name", "emitter").n_unique() == 2
    assert "2 emitters in 600 pulses" in capsys.readouterr().out
    assert (tmp_path / "out/report.html").exists()


def _cut_parquet(path):
    PULSES.write_parquet(path)
    path.write_bytes(path.read_bytes()[:-100])


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda path: None, ["cannot be read", "Check the path"]),
        (lambda path: path.mkdir(), ["folder"]),
        (lambda path: path.write_text("a,b\n1,2\n"), ["--column toa="]),
        (lambda path: path.write_text(TEXT + "9e5,high,x\n"), ["line 602", '"rf_mhz"', '"high"']),
        (lambda path: path.write_text(TEXT + "9e5,30"), ["line 602", "cut off"]),
        (_cut_parquet, ["cut off"]),
    ],
)
def test_bad_input_gets_one_line_and_no_result(write, words, tmp_path, capsys):
    write(path := tmp_path / "capture.dat")
    assert analyze(path)[0] == 1
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert all(word in line for word in [str(path), *words])
    assert printed.out == ""
    assert not (tmp_path / "out").exists()


def test_an_output_folder_that_cannot_be_made_is_refused(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(TEXT)
    assert main(["analyze", str(path), "--out", str(path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot be written" in line
    assert [each.name for each in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    "arguments",
    [[], ["a.csv", "--method", "best"], ["a.csv", "--threshold", "rf=-1"], ["a", "--workers", "0"]],
)
def test_bad_usage_has_its_own_status(arguments):
    assert main(["analyze", *arguments]) == 2


@pytest.mark.parametrize("text", ["", "toa_us,rf_mhz\n"])
def test_an_empty_capture_gives_an_empty_table(text, tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(text)
    status, emitters, rows = analyze(path)
    assert (status, emitters, len(rows)) == (0, [], 0)
    assert "0 emitters in 0 pulses" in capsys.readouterr().out


def test_group_by_keeps_the_users_groups(tmp_path):
    names = pl.when(pl.col("toa_us") < 1e5).then("name").when(pl.col("name") == "Tower")
    frame = PULSES.with_columns(names.then(pl.lit("Late")))
    frame.write_csv(path := tmp_path / "a.csv")
    _, emitters, rows = analyze(path, "--group-by", "name", "--no-report")
    groups = {each["id"]: each["group"] for each in emitters} | {-1: None}
    assert [groups[each] for each in rows["emitter"]] == frame["name"].to_list()
    pris = {each["group"]: round(each["pri_us"]) for each in emitters}
    assert pris == {"Tower": 1000, "Late": 1000, "Ferry": 730}


def test_each_sensor_is_analysed_by_itself(tmp_path, capsys):
    frame = pl.concat(PULSES.with_columns(sensor=pl.lit(name)) for name in ("north", "south"))
    frame.write_csv(path := tmp_path / "a.csv")
    assert analyze(path)[0] == 1
    assert "--sensor sensor" in capsys.readouterr().err

    _, emitters, rows = analyze(path, "--sensor", "sensor", "--no-report")
    assert sorted((each["sensor"], round(each["pri_us"])) for each in emitters) == [
        (sensor, pri_us) for sensor in ("north", "south") for pri_us in (730, 1000)
    ]
    sensors = {each["id"]: each["sensor"] for each in emitters}
    assert [sensors[each] for each in rows["emitter"]] == frame["sensor"].to_list()


def test_a_rerun_leaves_none_of_the_last_runs_files_and_all_of_the_users(tmp_path):
    (path := tmp_path / "a.csv").write_text(TEXT)
    analyze(path, "--also", "csv")
    (tmp_path / "out/pulses.sigmf-meta").write_text("mine")
    command = ["analyze", str(tmp_path / "out/pulses.csv"), "--out", str(tmp_path / "out")]
    assert main([*command, "--no-report"]) == 0
    assert {each.name for each in (tmp_path / "out").iterdir()} == {
        *("emitters.json", "pulses.parquet"),
        *("pulses.csv", "pulses.sigmf-meta"),
    }
