import pytest

from pdwkit.errors import PdwkitError
from pdwkit.settings import ModelSettings, Settings, load_settings, save_settings


@pytest.mark.parametrize("name", ["s.toml", "s.json"])
@pytest.mark.parametrize("model", [None, ModelSettings("lstm", 3, learning_rate=2e-5)])
def test_settings_come_back_as_they_went(tmp_path, name, model):
    settings = Settings(batch=500, thresholds={"rf": 101.5}, model=model)
    save_settings(settings, tmp_path / name)
    assert load_settings(tmp_path / name) == settings


def test_a_file_typed_in_notepad_reads(tmp_path):
    (tmp_path / "s.toml").write_bytes(b"\xef\xbb\xbf[thresholds]\r\nrf = 100\r\n")
    assert load_settings(tmp_path / "s.toml") == Settings(thresholds={"rf": 100.0})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format = 2\nnovelty = 1", "format 2"),
        ("format = 'one'", "bad settings"),
        ("min_pluses = 3", "min_pluses"),
        ("[thresholds]\nrf_mhz = 10", "'rf_mhz' is not one of rf, pw"),
        ("batch = 0", "batch"),
        ("[thresholds]\nrf = nan", "thresholds"),
        ("[thresholds]\nrf = inf", "thresholds"),
        ("[model]\nhidden = 100000", "hidden"),
        ("toa,rf\n1,2", "line 1"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(PdwkitError, match=rf"s\.toml: .*{cause}"):
        load_settings(tmp_path / "s.toml")
