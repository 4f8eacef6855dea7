import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, v_measure_score

from pdwkit.cli import main
from pdwkit.emitters import Emitter
from pdwkit.io.capture import open_capture
from pdwkit.io.results import write_results


def write_folder(folder, rows, seed, truth_column="label"):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=rows)
    labels = np.where(rng.random(rows) < 0.1 * seed, -1, np.minimum(truth, 1))
    capture = open_capture({"toa_us": np.arange(rows) * 10.0, truth_column: truth})
    emitters = [
        Emitter(id=n, pulses=int((labels == n).sum()), first_toa_us=0, last_toa_us=rows * 10.0)
        for n in range(2)
    ]
    write_results(folder, capture, labels, lambda _: emitters, report=lambda *_: "before")
    return truth, labels


def run_json(capsys, *arguments):
    assert main(["score", *map(str, arguments), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_text_labels_side_by_side(tmp_path, capsys):
    path = tmp_path / "labels.csv"
    path.write_text("Radar,mine,theirs\n" + "ferry,0,a\n" * 6 + "tug,1,a\n" * 4 + ",-1,b\n" * 2)
    assert (
        main(["score", str(path), "--truth", "radar", "--labels", "mine", "--labels", "theirs"])
        == 0
    )
    text = capsys.readouterr().out
    assert [line.split()[1:3] for line in text.splitlines()[1:3]] == [
        ["mine", "1.0000"],
        ["theirs", f"{adjusted_rand_score([0] * 6 + [1] * 4 + [2] * 2, [0] * 10 + [1] * 2):.4f}"],
    ]
    assert "merged  ferry: 6 pulses, 60 % overlap as a" in text
    assert "false   reported b" in text


def test_a_folder_of_results_pools_its_windows(tmp_path, capsys):
    windows = []
    for seed, rows in enumerate([1024, 5 * 1024, 2 * 1024]):
        truth, labels = write_folder(tmp_path / str(seed), rows, seed)
        windows += map(
            v_measure_score, truth.reshape(-1, 1024), labels.reshape(-1, 1024), strict=True
        )
    *each, overall = run_json(capsys, tmp_path, "--truth", "label", "--no-report")
    assert [row["merged"] for row in each] == [[1, 2]] * 3
    assert overall["turing"] == pytest.approx(np.median(windows))
    assert overall["ari"] == pytest.approx(np.mean([row["ari"] for row in each]))
    assert (tmp_path / "0" / "report.html").read_text() == "before"


def test_each_folder_of_results_has_its_own_means(tmp_path, capsys):
    for seed, name in enumerate(["auto/a", "auto/b", "box/a", "box/b"]):
        write_folder(tmp_path / name, 500, seed)
    *rows, auto, box = run_json(capsys, tmp_path / "auto", tmp_path / "box", "--truth", "label")
    assert box["path"] == f"all 2 in {tmp_path / 'box'}"
    assert auto["ari"] == pytest.approx((rows[0]["ari"] + rows[1]["ari"]) / 2)
    assert box["ari"] == pytest.approx((rows[2]["ari"] + rows[3]["ari"]) / 2)


def test_an_empty_capture_has_no_figures(tmp_path, capsys):
    (tmp_path / "empty.csv").write_text("label,emitter\n")
    (row,) = run_json(capsys, tmp_path / "empty.csv", "--truth", "label")
    assert (row["pulses"], row["ari"], row["v_measure"]) == (0, None, None)


def test_the_report_gains_the_truth(tmp_path, capsys):
    write_folder(tmp_path, 500, 0)
    run_json(capsys, tmp_path, "--truth", "label")
    assert "<b>2</b> merged" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_page_that_the_run_did_not_write_is_left_alone(tmp_path, capsys):
    capture = open_capture({"toa_us": [0.0, 10.0], "label": [0, 0]})
    write_results(tmp_path, capture, np.full(2, -1), lambda _: ())
    (tmp_path / "report.html").write_text("mine")
    run_json(capsys, tmp_path, "--truth", "label")
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_truth_column_named_emitter_is_the_inputs(tmp_path, capsys):
    truth, labels = write_folder(tmp_path, 500, 1, truth_column="emitter")
    (row,) = run_json(capsys, tmp_path, "--truth", "emitter")
    assert row["ari"] == pytest.approx(adjusted_rand_score(truth, labels))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.parquet", "--truth", "nope"], 'no column "nope"'),
        (["a.parquet", "--truth", "x"], "Add --labels"),
        (["b.parquet", "--truth", "emitter"], "against itself"),
        (["gone.csv", "--truth", "x"], "gone.csv"),
        ([".", "--truth", "x"], "holds no pulses.parquet"),
    ],
)
def test_bad_input_gets_one_line(arguments, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"x": [1], "y": [1]}).write_parquet("a.parquet")
    pl.DataFrame({"emitter": [1]}).write_parquet("b.parquet")
    assert main(["score", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
