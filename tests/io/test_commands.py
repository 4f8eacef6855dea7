"""Reading and writing through `pdwkit analyze`."""

import json

import polars as pl

from pdwkit.cli import main


def test_a_stopped_run_gives_options_that_make_it_work(tmp_path, capsys):
    rows = [f"{n / 1000};9410,{n % 3};0,0000{15 + n % 2}".replace(".", ",") for n in range(200)]
    (path := tmp_path / "a.csv").write_text("\n".join(["Survey 3", "Time;Freq;Width", *rows, ""]))
    command = ["analyze", str(path), "--out", str(tmp_path / "out"), "--no-report", "--also", "csv"]

    assert main(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert not (tmp_path / "out").exists()

    assert main([*command, *line.partition("as in ")[2].split()]) == 0
    (emitter,) = json.loads((tmp_path / "out/emitters.json").read_text())["emitters"]
    assert (round(emitter["pri_us"]), round(emitter["rf_mhz"])) == (1000, 9410)
    assert pl.read_csv(tmp_path / "out/pulses.csv")["emitter"].to_list() == [0] * 200
