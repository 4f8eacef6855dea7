import csv
import json

import numpy as np
import polars as pl
import pytest
import sigmf

from pdwkit.emitters import Emitter
from pdwkit.errors import PdwkitError
from pdwkit.io.capture import open_capture
from pdwkit.io.folders import check_writable
from pdwkit.io.options import ReadOptions
from pdwkit.io.results import open_results, read_results, write_results

EMITTERS = (
    Emitter(id=0, pulses=1, first_toa_us=0.0, last_toa_us=1.0, pri_levels_us=(1.0, 2.0)),
    Emitter(id=1, pulses=1, first_toa_us=2.0, last_toa_us=3.0, group="=1+1"),
)
LABELS = np.array([1, -1, 0])


@pytest.fixture
def capture(tmp_path):
    rows = ["1715938200.000200001,-5,=A1,-3", ",4,@b,1", "1715938200.000100001,3,-2,2"]
    (tmp_path / "a.csv").write_text("\n".join(["Zeit,Freq,emitter,+x", *rows, ""]))
    options = ReadOptions(column={"toa": "Zeit"}, unit={"rf": "kHz"}, centre="166M")
    return open_capture(tmp_path / "a.csv", options)


def test_every_row_comes_out_in_input_order(capture, tmp_path):
    write_results(tmp_path / "out", capture, LABELS, lambda _: EMITTERS)
    table = pl.read_parquet(tmp_path / "out/pulses.parquet")
    assert table.columns == ["Zeit", "Freq", "emitter_input", "+x", "emitter"]
    assert table["emitter"].to_list() == [1, -1, 0]
    assert str(table["Zeit"][0]) == "1715938200.000200001"
    document = json.loads((tmp_path / "out/emitters.json").read_text())
    assert (document["format"], document["time_origin_ns"]) == (1, "1715938200000000000")
    assert document["emitters"][0]["identity"] is None


def test_results_are_read_as_the_input_was(capture, tmp_path):
    write_results(tmp_path / "out", capture, LABELS, lambda _: EMITTERS)
    assert read_results(tmp_path / "out") == (capture.reading, EMITTERS)
    again = open_results(tmp_path / "out")
    np.testing.assert_equal(vars(next(again.batches())), vars(next(capture.batches())))


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "emitters.json").write_text('{"format": 2}')
    with pytest.raises(PdwkitError, match="has format 2"):
        read_results(tmp_path)


def test_text_stays_text_in_a_spreadsheet(capture, tmp_path):
    write_results(tmp_path, capture, LABELS, lambda _: EMITTERS, formats=["csv"])
    rows = list(csv.reader((tmp_path / "pulses.csv").read_text("utf-8-sig").splitlines()))
    assert [row[2:4] for row in rows] == [
        ["emitter_input", "'+x"],
        ["'=A1", "-3"],
        ["'@b", "1"],
        ["-2", "2"],
    ]
    first, second = csv.DictReader((tmp_path / "emitters.csv").read_text("utf-8-sig").splitlines())
    assert (json.loads(first["pri_levels_us"]), second["group"]) == ([1, 2], "'=1+1")
    assert second["pri_levels_us"] == ""


def test_a_failure_leaves_the_earlier_results(capture, tmp_path):
    write_results(out := tmp_path / "out", capture, LABELS, lambda _: EMITTERS)
    before = {path: path.read_bytes() for path in out.iterdir()}

    def full(*_):
        raise OSError(28, "No space left on device")

    with pytest.raises(PdwkitError, match=r"report\.html: cannot be written \(No space"):
        write_results(out, capture, LABELS * 0, lambda _: (), report=full)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_a_large_captures_report_is_made_from_the_rows_just_written(clean, tmp_path, monkeypatch):
    monkeypatch.setattr("pdwkit.io.capture.ROWS_IN_MEMORY", 0)
    clean.select(pl.lit("a").alias("emitter"), pl.all()).write_parquet(path := tmp_path / "a.pq")
    capture = open_capture(path)
    (expected,) = capture.batches()

    def report(copied, _):
        path.unlink()
        np.testing.assert_equal(vars(next(copied.batches())), vars(expected))
        return "page"

    write_results(
        tmp_path / "[out]", capture, clean["label"].to_numpy(), lambda _: (), report=report
    )
    assert (tmp_path / "[out]/report.html").read_text() == "page"


@pytest.mark.parametrize("folder", ["plain", "no\N{NO-BREAK SPACE}break"])
def test_the_input_is_never_replaced(folder, clean, tmp_path, monkeypatch):
    (out := tmp_path / folder).mkdir()
    clean.write_parquet(path := out / "pulses.parquet")
    monkeypatch.chdir(tmp_path)
    capture = open_capture(f"{folder}/pulses.parquet")
    monkeypatch.chdir(out)
    with pytest.raises(PdwkitError, match="is the input"):
        write_results(out, capture, clean["label"].to_numpy(), lambda _: ())
    assert pl.read_parquet(path).equals(clean)


@pytest.mark.parametrize("half", ["meta", "data"])
def test_both_halves_of_a_sigmf_input_are_spared(half, tmp_path):
    samples = np.zeros(1000, np.complex64)
    samples[200:250] = 1
    samples.tofile(raw := tmp_path / "a_433M_1000k.cf32")
    out = tmp_path / "out"
    write_results(out, open_capture(raw), LABELS[:1], lambda _: EMITTERS, formats=["sigmf"])
    before = {path: path.read_bytes() for path in out.glob("*.sigmf-*")}
    capture = open_capture(out / f"pulses.sigmf-{half}")
    with pytest.raises(PdwkitError, match="is the input"):
        write_results(out, capture, LABELS[:1], lambda _: EMITTERS, formats=["sigmf"])
    write_results(out, capture, LABELS[:1], lambda _: EMITTERS)
    assert len(before) == 2
    assert {path: path.read_bytes() for path in out.glob("*.sigmf-*")} == before


def test_a_folder_is_checked_without_a_trace(tmp_path):
    check_writable(tmp_path / "a/b")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(PdwkitError, match="cannot be written"):
        check_writable(tmp_path / "file/out")


def test_an_empty_capture_gives_empty_results(tmp_path):
    capture = open_capture({"toa_us": []})
    write_results(tmp_path, capture, LABELS[:0], lambda _: (), formats=["csv", "sigmf"])
    for name in ("pulses.parquet", "pulses.csv", "pulses.sigmf-meta"):
        assert open_capture(tmp_path / name).reading.rows == 0
    assert (tmp_path / "emitters.csv").read_text("utf-8-sig").startswith("id,pulses,")


def test_a_table_as_sigmf_is_valid_and_gives_the_same_pulses(clean, tmp_path, assert_clean):
    labels = clean["label"].to_numpy()
    write_results(tmp_path, open_capture(clean), labels, lambda _: EMITTERS, formats=["sigmf"])
    meta = json.loads((tmp_path / "pulses.sigmf-meta").read_text())
    sigmf.validate.validate(meta)
    assert [each["core:label"] for each in meta["annotations"]] == [f"emitter {n}" for n in labels]
    assert_clean(tmp_path / "pulses.sigmf-meta")


def test_a_sigmf_box_covers_the_sweep_of_a_chirp(tmp_path):
    table = pl.DataFrame({"toa_us": [300, 200, 100], "chirp_mhz": [0.4, None, -0.2]})
    capture = open_capture(table.with_columns(rf_mhz=2800.0, pw_us=80.0))
    write_results(tmp_path, capture, LABELS, lambda _: EMITTERS, formats=["sigmf"])
    boxes = json.loads((tmp_path / "pulses.sigmf-meta").read_text())["annotations"]
    edges = [(box["core:freq_lower_edge"], box["core:freq_upper_edge"]) for box in boxes]
    assert edges == [(2800e6 - half, 2800e6 + half) for half in (106_250, 6_250, 206_250)]


def test_annotations_lie_on_the_samples_beside_them(tmp_path):
    samples = np.zeros(1000, np.complex64)
    samples[200:250] = 1
    samples.tofile(tmp_path / "a.sigmf-data")
    meta = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 1e6},
        "captures": [{"core:sample_start": 0}],
        "annotations": [{"core:sample_start": 200, "core:sample_count": 50}],
    }
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    capture = open_capture(tmp_path / "a.sigmf-meta")
    write_results(tmp_path / "out", capture, LABELS[:1], lambda _: EMITTERS, formats=["sigmf"])
    recording = sigmf.fromfile(tmp_path / "out/pulses.sigmf-meta")
    (pulse,) = recording.get_annotations()
    found = recording.read_samples(pulse["core:sample_start"], pulse["core:sample_count"])
    assert (found.sum(), len(found), pulse["core:label"]) == (50, 50, "emitter 1")
