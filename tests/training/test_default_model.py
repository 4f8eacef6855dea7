"""Training the default kind of model, and loading it."""

import numpy as np
import pytest

from pdwkit.errors import PdwkitError
from pdwkit.pulses import Pulses
from pdwkit.recognize.model_file import read_model, write_model
from pdwkit.recognize.models import DEFAULT_MODEL, load_model
from pdwkit.training.default_model import train_default


def test_a_seed_gives_the_same_file(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        report = train_default(tmp_path / name, count=100, seed=seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (tmp_path / "a").read_bytes() != (tmp_path / "c").read_bytes()
    assert report.losses[-1] < report.losses[0] / 2


def test_it_learns_what_the_users_labels_say(tmp_path):
    rng = np.random.default_rng(0)

    def bent_ramp():
        intervals = 1000 + 300 * (np.arange(200) / rng.uniform(20, 40) % 1) ** 4
        return Pulses.of(np.cumsum(intervals), rf_mhz=rng.normal(9000, 0.3, 200))

    own = [(bent_ramp(), "fixed", "ramp_up") for _ in range(30)]
    report = train_default(tmp_path / "model", trains=own, count=300)
    assert (report.trains, report.pri_accuracy) == (330, 1)
    assert load_model(DEFAULT_MODEL).classify([bent_ramp()])[0].pri_pattern == "unknown"
    assert load_model(tmp_path / "model").classify([bent_ramp()])[0].pri_pattern == "ramp_up"


def test_bad_requests_name_their_cause(tmp_path):
    with pytest.raises(PdwkitError, match="Too few"):
        train_default(tmp_path / "model", count=5)
    with pytest.raises(PdwkitError, match='train 1: "wobble"'):
        train_default(tmp_path / "model", trains=[(Pulses.of([0.0]), "fixed", "wobble")])


@pytest.mark.parametrize(
    ("kind", "version", "dropped", "message"),
    [
        ("oracle", 1, "", "no model of the kind"),
        ("evidence", 99, "", "another version"),
        ("evidence", 1, "pri.1", "do not fit"),
        ("evidence", 1, "rf.0", "do not fit"),
    ],
)
def test_a_model_that_cannot_run_is_refused(tmp_path, kind, version, dropped, message):
    arrays = read_model(DEFAULT_MODEL)[2]
    arrays.pop(dropped, None)
    write_model(tmp_path / "model", kind, {"evidence": version}, arrays)
    with pytest.raises(PdwkitError, match=f"model: .*{message}"):
        load_model(tmp_path / "model")
