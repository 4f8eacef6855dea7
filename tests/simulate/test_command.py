import io
import time
from pathlib import Path

import polars as pl
import pytest

from pdwkit.cli import main
from pdwkit.simulate import load_scene, scene_names, simulate

HARBOUR = Path(__file__).parents[2] / "examples" / "harbour.toml"


def test_a_file_holds_what_python_returns(tmp_path, capsys):
    assert (
        main(["simulate", str(HARBOUR), "--out", str(tmp_path / "a.parquet"), "--seed", "4"]) == 0
    )
    assert pl.read_parquet(tmp_path / "a.parquet").equals(simulate(HARBOUR, 4))
    assert "7 emitters" in capsys.readouterr().err


def test_real_time_gives_the_same_rows_no_sooner_than_their_times(capsys):
    start = time.monotonic()
    assert main(["simulate", "twins", "--out", "-", "--pulses", "1500", "--real-time"]) == 0
    waited_us = (time.monotonic() - start) * 1e6
    frame = pl.read_csv(io.StringIO(capsys.readouterr().out))
    assert frame.equals(simulate("twins", pulses=1500))
    assert waited_us >= frame["toa_us"].max()


def test_help_lists_every_scene(capsys):
    main(["simulate", "--help"])
    text = capsys.readouterr().out
    assert all(name in text for name in scene_names())


def test_a_mode_inherits_from_its_emitter(tmp_path):
    path = tmp_path / "scene.toml"
    text = """
        [[emitters]]
        pw_us = 3
        rf_levels_mhz = [10, 20]
        pri_pattern = "jitter"
        [[emitters.modes]]
        [[emitters.modes]]
        pri_levels_us = [100, 120]
        rf_pattern = "fixed"
        rf_mhz = 15
    """
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    frame = simulate(path)
    assert set(frame.select("rf_pattern", "pri_pattern").unique().rows()) == {
        ("hopping", "jitter"),
        ("fixed", "stagger"),
    }
    assert [mode.pw_us for mode in load_scene(path).emitters[0].modes] == [3, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "add an [[emitters]] table"),
        ("[[emitters]]\npri_us = 1,5", "line 2"),
        ("[[emitter]]", "did you mean emitters?"),
        ("[emitters]\npri_us = 5", "start each with [[emitters]]"),
        ("[[receiver]]", "single brackets"),
        (
            "[[emitters]]\n[[emitters]]\npri = 5",
            "emitter 2: unknown key 'pri'; did you mean pri_us?",
        ),
        ("[[emitters]]\nlost = 0.1", "it belongs at the top"),
        ("[[emitters]]\n[[emitters.modes]]\npa_db = 1", "mode 1: unknown key 'pa_db'; it belongs"),
        (
            "[[emitters]]\nname = 'Ferry'\nrf_mhz = '9 GHz'",
            "('Ferry'): rf_mhz is '9 GHz'; use a num",
        ),
        ("[[emitters]]\npri_pattern = 'staggered'", '"stagger"'),
        ("[[emitters]]\npri_pattern = []", "empty"),
        ("[[emitters]]\npri_us = [800, 900, 950]", "pri_levels_us"),
        ("[[emitters]]\npri_us = [900, 800]", "lower end first"),
        ("[[emitters]]\npri_us = 0", "pri_us is 0.0; use 0.001"),
        ("[[emitters]]\npri_us = nan", "pri_us is nan"),
        ("[[emitters]]\ncount = 2.5", "a whole number"),
        ("[[emitters]]\ncount = 1" + "0" * 400, "count is 1000"),
        ("[[emitters]]\npri_levels_us = [5, 5]", "two or more that differ"),
        ("[[emitters]]\npri_pattern = 'sine'\npri_levels_us = [5, 6]", "not for sine"),
        ("[[emitters]]\nrf_swing_mhz = 50", "rf_swing_mhz has no effect"),
        ("[[emitters]]\nbeam_deg = 2", "add scan_period_s"),
        ("[[emitters]]\nstart_s = 2\nstop_s = 1", "stop_s is not after start_s"),
        ("[[emitters]]\ndfs_signal = 'FCC 9'", "FCC 6"),
        ("lost = 10\n[[emitters]]", "lost is 10.0; use 0 to 1"),
        ("[receiver]\ncolumns = ['rf']\n[[emitters]]", '"rf_mhz"'),
        ("[receiver]\nsweep_mhz = [1, 2]\n[[emitters]]", "a list of bands"),
    ],
)
def test_a_mistake_in_a_scene_gets_one_line(text, message, tmp_path, capsys):
    (tmp_path / "scene.toml").write_text(text)
    assert main(["simulate", str(tmp_path / "scene.toml"), "--out", str(tmp_path / "a.csv")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "scene.toml: " in line
    assert message in line
    assert not (tmp_path / "a.csv").exists()


def test_an_emitter_that_is_never_heard_is_mentioned(tmp_path, capsys):
    (tmp_path / "scene.toml").write_text("[[emitters]]\n[[emitters]]\npa_db = -90")
    assert main(["simulate", str(tmp_path / "scene.toml"), "--out", str(tmp_path / "a.csv")]) == 0
    assert "1 of the scene's emitters gave no pulse" in capsys.readouterr().err


def test_an_unknown_scene_lists_the_known(tmp_path, capsys):
    assert main(["simulate", "crowd", "--out", str(tmp_path / "a.csv")]) == 1
    assert "crowded" in capsys.readouterr().err
