"""`pdwkit analyze` on many files, on local cores and on a Dask cluster on loopback."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import polars as pl
import pytest
from distributed import Client

from pdwkit.cli import main
from pdwkit.files import replacing
from pdwkit.io.tables import write_table

PATIENCE_S = 180


def write_capture(path, pri_us):
    steps = np.arange(1200)
    trains = [(pri_us, 3050, 0), (730.0, 9410, 1)]
    frames = [
        pl.DataFrame({"toa_us": steps * pri, "rf_mhz": rf + steps % 3 / 10, "label": label})
        for pri, rf, label in trains
    ]
    write_table(pl.concat(frames).sort("toa_us"), path)
    return path


def analyze(files, out, *more):
    status = main(["analyze", *map(str, files), "--out", str(out), *more])
    return status, pl.read_csv(out / "summary.csv")


def results(out):
    return {
        path.parent.name: (path.read_text(), pl.read_parquet(path.parent / "pulses.parquet").rows())
        for path in out.glob("*/emitters.json")
    }


def slowest_pri_us(folder):
    emitters = json.loads((folder / "emitters.json").read_text())["emitters"]
    return round(max(each["pri_us"] for each in emitters))


def wait_until(condition):
    end = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.005)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Sixteen captures, and their results from one process."""
    folder = tmp_path_factory.mktemp("survey")
    files = [write_capture(folder / f"c{number}.parquet", 900.0 + number) for number in range(16)]
    assert analyze(files, folder / "out", "--workers", "1")[0] == 0
    return files, folder / "out"


def test_a_bad_file_is_reported_and_the_others_finish(tmp_path, capsys):
    (tmp_path / "bad.csv").write_text("a,b\n1,2\n")
    files = [tmp_path / "bad.csv", write_capture(tmp_path / "a.csv", 900.0), tmp_path / "gone.h5"]
    status, summary = analyze(files, tmp_path / "out")
    assert status == 1
    assert summary.select("status", "folder", "pulses", "emitters").rows() == [
        ("failed", None, None, None),
        ("done", "a", 2400, 2),
        ("failed", None, None, None),
    ]
    assert "--column toa=" in summary["problem"][0]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"a", "summary.csv"}
    printed = capsys.readouterr()
    assert "3 captures: 2 emitters in 2,400 pulses" in printed.out
    assert "bad.csv: none of the columns" in printed.err
    assert "2 of 3 captures failed" in printed.err


def test_a_rerun_does_only_what_has_changed(tmp_path):
    files = [write_capture(tmp_path / f"{name}.csv", 900.0) for name in "abc"]
    out = tmp_path / "out"

    def statuses(*more):
        return analyze(files, out, *more)[1]["status"].to_list()

    assert statuses() == ["done"] * 3
    assert main(["score", str(out), "--truth", "label"]) == 0
    assert statuses() == ["unchanged"] * 3
    write_capture(files[0], 950.0)
    (out / "b/pulses.parquet").unlink()
    assert statuses() == ["done", "done", "unchanged"]
    assert slowest_pri_us(out / "a") == 950
    assert statuses("--library", "dfs") == ["done"] * 3


def test_inputs_with_one_name_keep_their_own_folders(tmp_path):
    names = ["mon/x.csv", "tue/x.csv", "tue/X.parquet", "wed/y.csv", "thu/y.csv"]
    files = [write_capture(tmp_path / name, 900.0 + number) for number, name in enumerate(names)]
    out = tmp_path / "out"
    first = analyze([*files[:4], files[0]], out, "--no-report")[1]["folder"].to_list()
    second = analyze([files[4], files[1]], out, "--no-report")[1]["folder"].to_list()
    assert second[1] == first[1]
    assert [slowest_pri_us(out / name) for name in [*first, second[0]]] == list(range(900, 905))


def test_without_a_folder_each_table_is_printed(survey, capsys):
    assert main(["analyze", *map(str, survey[0][:2])]) == 0
    assert capsys.readouterr().out.count(".parquet: 2 emitters in 2,400 pulses") == 2


def test_a_whole_folder_has_one_turing_score(survey, capsys):
    assert main(["score", str(survey[1]), "--truth", "label", "--json", "--no-report"]) == 0
    overall = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (overall["path"], overall["turing"]) == ("all 16", 1)


def test_local_workers_outlive_one_of_their_number(survey, tmp_path):
    files, alone = survey
    others = set(multiprocessing.active_children())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(analyze, files, tmp_path, "--workers", "2")
        wait_until(lambda: running.done() or any(tmp_path.glob("*/emitters.json")))
        (set(multiprocessing.active_children()) - others).pop().kill()
        assert running.result(PATIENCE_S)[0] == 0
    assert results(tmp_path) == results(alone)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(survey, tmp_path):
    files, alone = survey
    out, contact = tmp_path / "out", tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def dask(*arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *local]
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
            process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        dask("scheduler", "--port", "0", "--scheduler-file", str(contact))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, PATIENCE_S)

        pool = ThreadPoolExecutor(1)
        running = pool.submit(analyze, files, out, "--scheduler", address)
        wait_until(lambda: running.done() or any(out.glob("*/emitters.json")))
        workers[0].kill()
        assert len(list(out.glob("*/emitters.json"))) < len(files)
        status, summary = running.result(PATIENCE_S)
    assert status == 0
    assert summary.equals(pl.read_csv(alone / "summary.csv"))
    assert results(out) == results(alone)


def test_a_folder_stands_for_its_captures(tmp_path, capsys):
    assert main(["analyze", str(tmp_path)]) == 1
    assert "no capture in it" in capsys.readouterr().err
    for name in ("b.csv", "a.tsv", "README.txt", ".hidden.csv"):
        (tmp_path / name).write_text("toa_us\n1\n2\n")
    for _ in range(2):
        assert main(["analyze", str(tmp_path), "--out", str(tmp_path), "--no-report"]) == 0
        assert pl.read_csv(tmp_path / "summary.csv")["folder"].to_list() == ["a", "b"]


def test_an_earlier_summary_is_no_capture(tmp_path):
    write_capture(tmp_path / "a.csv", 900.0)
    analyze([tmp_path], tmp_path)
    status, summary = analyze([tmp_path], tmp_path / "elsewhere")
    assert (status, summary["folder"].to_list()) == (0, ["a"])


@pytest.mark.parametrize("header", ["capture_id,toa_us,rf_mhz", "capture,toa_us,rf_mhz"])
def test_a_capture_named_like_the_summary_is_a_capture(header, tmp_path, capsys):
    write_capture(tmp_path / "a.csv", 900.0)
    (tmp_path / "summary.csv").write_text(text := f"{header}\n1,5,9410\n1,9,9410\n")
    assert main(["analyze", str(tmp_path), "--out", str(tmp_path)]) == 1
    assert "no summary of ours" in capsys.readouterr().err
    assert (tmp_path / "summary.csv").read_text() == text
    assert analyze([tmp_path], tmp_path / "out", "--workers=1")[1]["pulses"].to_list() == [2400, 2]


def test_a_summary_that_a_spreadsheet_has_saved_is_still_ours(tmp_path):
    write_capture(tmp_path / "a.csv", 900.0)
    summary = analyze([tmp_path], tmp_path)[1]
    style = {"separator": ";", "quote_style": "always", "line_terminator": "\r\n"}
    summary.write_csv(tmp_path / "summary.csv", include_bom=True, **style)
    assert analyze([tmp_path], tmp_path)[1]["status"].to_list() == ["unchanged"]


def test_one_captures_results_do_not_replace_another_capture(tmp_path, capsys):
    files, out = [write_capture(tmp_path / f"{name}.csv", 900.0) for name in "ab"], tmp_path / "out"
    analyze(files, out, "--workers=1", "--also=csv")
    assert analyze([files[0], out / "a/pulses.csv"], out, "--workers=1")[0] == 1
    assert "is an input" in capsys.readouterr().err
    assert (out / "a/pulses.csv").exists()


def test_only_our_own_temporary_files_are_cleared_away(tmp_path):
    write_capture(tmp_path / "a.csv", 900.0)
    (folder := tmp_path / "out/a").mkdir(parents=True)
    (folder / ".20240517-notes.txt").touch()
    with replacing(folder / "report.html") as left:
        left.touch()
    (folder / "report.html").rename(left)
    assert analyze([tmp_path], tmp_path / "out")[0] == 0
    assert {path.name for path in folder.glob(".*")} == {".20240517-notes.txt", ".receipt.json"}


def test_names_stay_text_in_the_summary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [write_capture(tmp_path / name, 900.0).name for name in ("=1+1.csv", 'é, "b".csv')]
    assert analyze(files, tmp_path / "out")[1]["folder"].to_list() == ["'=1+1", 'é, "b"']


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_no_temporary_file(number, survey, tmp_path):
    line = [sys.executable, "-m", "pdwkit", "analyze", *survey[0], "--out", tmp_path, "--workers=2"]
    with subprocess.Popen(
        line,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        wait_until(lambda: any(tmp_path.glob("*/.*-pulses.parquet")))
        command.send_signal(number)
        _, notes = command.communicate(timeout=PATIENCE_S)
    assert (command.returncode, b"Warning" in notes) == (128 + number, False)
    assert not list(tmp_path.glob("*/.*-*"))
