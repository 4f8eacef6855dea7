"""`pdwkit train` and `pdwkit tune`, as a user runs them."""

import contextlib
import subprocess
import sys

import polars as pl
import pytest

from pdwkit.cli import main
from pdwkit.io.options import ReadOptions
from pdwkit.recognize.model_file import read_model
from pdwkit.recognize.models import load_model
from pdwkit.settings import ModelSettings, Settings, load_settings, save_settings
from pdwkit.simulate import simulate
from pdwkit.training import curves
from pdwkit.training.episodes import Episode, sort
from pdwkit.training.sources import read_trains

TINY = ["--layers", "1", "--dense", "8", "8", "8", "--epochs", "2"]


def pdwkit(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def labelled():
    """43 interleaved trains of 40 pulses, each of another pair of patterns."""
    frame = simulate("paper", 0).rename({"label": "train"})
    return frame.filter(pl.int_range(pl.len()).over("train") < 40)


def test_train_is_seeded_and_resumes(tmp_path, monkeypatch, capsys):
    def train(name, seed):
        return pdwkit("train", "--out", tmp_path / name, "--count", 112, "--seed", seed, *TINY)

    def interrupt(history):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, contextlib.suppress(SystemExit):
        patch.setattr(curves, "log_epoch", interrupt)
        assert train("a", 1) == 130
    assert train("a", 1) == 0
    notes = capsys.readouterr().err
    assert "Epoch 2" in notes
    assert "Epoch 1" not in notes
    assert train("b", 1) == train("c", 2) == 0
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c
    assert sorted(path.name for path in tmp_path.glob("a*")) == ["a", "a.curves.png"]
    assert len(load_model(tmp_path / "a").design.classes) == 56


def test_train_learns_the_classes_of_a_file_under_a_settings_file(tmp_path, labelled):
    labelled.write_csv(tmp_path / "trains.csv")
    save_settings(Settings(model=ModelSettings("lstm", hidden=3, layers=5)), tmp_path / "s.toml")
    options = ["--settings", tmp_path / "s.toml", "--out", tmp_path / "m", *TINY]
    assert pdwkit("train", tmp_path / "trains.csv", *options) == 0
    design = load_model(tmp_path / "m").design
    assert design.settings == ModelSettings("lstm", 3, 1, (8, 8, 8))
    assert set(design.classes) == set(labelled.select("rf_pattern", "pri_pattern").rows())


def test_train_without_an_architecture_makes_the_default_kind(tmp_path):
    assert pdwkit("train", "--out", tmp_path / "m", "--count", 60) == 0
    assert read_model(tmp_path / "m")[0] == "evidence"


def test_patterns_may_be_typed_freely_and_once_a_train(tmp_path, labelled):
    spelt = {"ramp_up": "Positive", "ramp_down": " Ramp down", "dwell_switch": "Dwell & Switch"}
    first = pl.int_range(pl.len()).over("train") == 0
    typed = labelled.with_columns(pl.when(first).then(pl.col("^.*_pattern$").replace(spelt)))
    typed.rename({"rf_pattern": "RF Pattern"}).reverse().write_csv(tmp_path / "typed.csv")
    trains = read_trains([tmp_path / "typed.csv"], None, ReadOptions())
    truth = labelled.sort("train", "toa_us").partition_by("train")
    for (pulses, *pair), frame in zip(trains, truth, strict=True):
        assert tuple(pair) == frame.select("rf_pattern", "pri_pattern").row(0)
        assert pulses.toa_us == pytest.approx(frame["toa_us"].to_numpy())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f.drop("train"), "--group-by"),
        (lambda f: f.drop("pri_pattern"), 'no column "pri_pattern"'),
        (lambda f: f.with_columns(rf_pattern=pl.lit("chirp")), 'train "0" has "chirp"'),
        (lambda f: f.with_columns(train=pl.col("train") // 2), 'has "agile" and "fixed"'),
        (lambda f: f.with_columns(train=pl.int_range(pl.len())), "no train has 16 pulses"),
        (lambda f: f.filter(pl.col("train") < 3), "to learn from: 3"),
    ],
)
def test_trains_that_cannot_be_used_get_one_line(tmp_path, labelled, capsys, change, cause):
    change(labelled).write_parquet(tmp_path / "t.parquet")
    assert pdwkit("train", tmp_path / "t.parquet", "--out", tmp_path / "m", *TINY) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--hidden", 0], "--hidden"),
        (["--dense", 8, 8, 10**9], "--dense"),
        (["--learning-rate", "nan"], "--learning-rate"),
        (["--lost", 30], "--lost is 30"),
        (["--lost", 0.3], "--cell gru"),
        (["--epochs", 0], "--epochs"),
    ],
)
def test_options_that_make_no_sense_are_bad_usage(tmp_path, capsys, options, cause):
    assert pdwkit("train", "--out", tmp_path / "m", *options) == 2
    assert cause in "".join(capsys.readouterr())


@pytest.mark.parametrize("command", [["train", *TINY], ["tune", "box", "--trials", 1]])
def test_a_folder_stands_for_its_captures(tmp_path, labelled, capsys, command):
    assert pdwkit(*command, tmp_path, "--out", tmp_path / "made") == 1
    assert "no capture in it" in capsys.readouterr().err
    labelled.rename({"train": "label"}).write_parquet(tmp_path / "a.parquet")
    assert pdwkit(*command, tmp_path, "--out", tmp_path / "a.parquet") == 2
    assert pdwkit(*command, tmp_path, "--out", tmp_path / "made") == 0


def test_trains_that_each_start_at_zero_keep_their_times(tmp_path, caplog):
    caplog.set_level("INFO", "pdwkit")
    steps = pl.int_range(50)
    columns = {"rf_mhz": 9410.0, "rf_pattern": pl.lit("fixed"), "pri_pattern": pl.lit("stable")}
    written = [pl.select(toa_us=steps * (1000.0 + n), train=n, **columns) for n in range(20)]
    pl.concat(written).write_csv(tmp_path / "a.csv")
    trains = read_trains([tmp_path / "a.csv"], None, ReadOptions())
    assert [each[0].toa_us.tolist() for each in trains] == [[*each["toa_us"]] for each in written]
    assert not caplog.text


@pytest.mark.parametrize("command", [["train"], ["tune", "box"], ["tune", "model"]])
def test_an_input_is_never_written_over(tmp_path, command):
    (tmp_path / "t.csv").write_text("toa_us\n1\n")
    assert pdwkit(*command, tmp_path / "t.csv", "--out", tmp_path / "t.csv") == 2
    assert (tmp_path / "t.csv").read_text() == "toa_us\n1\n"


def test_tune_writes_thresholds_and_model_settings_that_work(tmp_path):
    out = tmp_path / "s.toml"
    simulate("paper", 1).drop("pa_db").rename({"label": "radar"}).write_parquet(
        tmp_path / "c.parquet"
    )
    box = ["tune", "box", tmp_path / "c.parquet", "--truth", "radar", "--trials", 8]
    assert pdwkit(*box, "--out", out) == 0
    assert pdwkit("tune", "model", "--count", 56, "--trials", 2, "--epochs", 1, "--out", out) == 0

    settings = load_settings(out)
    assert set(settings.thresholds) == {"rf", "pw", "aoa"}
    assert sort(Episode.simulated("paper", 2), settings.thresholds, 64, 3000).tally.accuracy > 90
    options = ["--settings", out, "--count", 56, "--epochs", 1]
    assert pdwkit("train", *options, "--out", tmp_path / "m") == 0
    assert load_model(tmp_path / "m").design.settings == settings.model != ModelSettings()


def test_without_the_extra_each_command_says_how_to_install_it(tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, optuna=None); from pdwkit.cli import main\n"
        "for command in 'train --cell gru', 'tune box', 'tune model', 'reproduce pipeline':\n"
        "    print(main([*command.split(), '--out', sys.argv[1]]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "out"], capture_output=True, text=True
    )
    assert done.stdout.split() == ["1"] * 4
    assert done.stderr.count('pip install ".[train]"') == 4
