"""Our inference against PyTorch's own layers and a NumPy normalisation."""

import subprocess
import sys

import msgspec
import numpy as np
import pytest
import torch

from benchmarks.peers.paper_pipeline import Recogniser, normalised
from pdwkit.errors import PdwkitError
from pdwkit.pulses import RF, Pulses
from pdwkit.recognize.model_file import write_model
from pdwkit.recognize.models import load_model
from pdwkit.recognize.recurrent import KIND, Design, RecurrentModel
from pdwkit.recognize.sequences import Trains, Units, pack
from pdwkit.recognize.verdicts import Verdict
from pdwkit.settings import ModelSettings

CLASSES = (("fixed", "stable"), ("fixed", "stagger"), ("agile", "stagger"))
UNITS = Units(0.3, 0.5)


def random_trains(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [
        Pulses.of(
            1e7 + np.cumsum(500 + rng.uniform(0, 10 ** rng.uniform(-1, 2), n)),
            rf_mhz=9000 + rng.uniform(0, 10 ** rng.uniform(-1, 2), n),
        )
        for n in lengths
    ]


def stored(cell="gru", hidden=8, layers=4, shortest=2, longest=5000):
    """A PyTorch model with large weights, so that gates saturate and classes differ."""
    torch.manual_seed(0)
    peer = Recogniser(cell, hidden, layers, (24, 16, 8), len(CLASSES)).eval()
    for name, tensor in peer.state_dict().items():
        if name.startswith("norms") and tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5) if name.endswith(("var", "weight")) else tensor.normal_(
                0, 0.2
            )
        elif tensor.is_floating_point():
            tensor.mul_(1.0 if (cell, name[8:17]) == ("rnn", "weight_hh") else 3.0)
    settings = ModelSettings(cell, hidden, layers, (24, 16, 8))
    design = msgspec.to_builtins(Design(settings, CLASSES, UNITS, shortest, longest))
    return peer, design, {name: tensor.numpy() for name, tensor in peer.state_dict().items()}


def expected(peer, trains):
    units = (UNITS.rf_mhz, UNITS.pri_us)
    return peer([normalised(t.toa_us, t.features[:, RF], units) for t in trains]).numpy()


@pytest.mark.parametrize("cell", ["gru", "lstm", "rnn"])
@pytest.mark.parametrize(("hidden", "layers"), [(8, 4), (1, 1), (13, 2)])
def test_probabilities_equal_pytorch(cell, hidden, layers):
    peer, design, arrays = stored(cell, hidden, layers)
    trains = random_trains([2, 3, 300, *np.random.default_rng(1).integers(4, 90, 50)])
    ours = RecurrentModel.from_stored(design, arrays).probabilities(Trains.of(trains))
    assert np.ptp(ours, axis=0).max() > 1e-3 or hidden == 1
    np.testing.assert_allclose(ours, expected(peer, trains), atol=2e-5)


def test_a_train_is_not_affected_by_its_company():
    model = RecurrentModel.from_stored(*stored("lstm")[1:])
    trains = Trains.of(random_trains([20, 7] * 600))
    together = model.probabilities(trains)
    for index in (0, 511, 512, 1199):
        alone = model.probabilities(trains[index : index + 1])
        np.testing.assert_allclose(together[index], alone[0], atol=1e-6)


def test_alpha_flattens_noise_and_keeps_a_swing():
    # Frequencies of 0 and 100 have std 50, so alpha is 20: (0 + 20) / 140 and (100 + 20) / 140.
    train = Pulses.of([0, 100, 200.01, 300.01, 400.02], rf_mhz=[7, 0, 100, 0, 100])
    rf, pri = pack(Trains.of([train]), Units()).inputs[:, :, 0].T
    np.testing.assert_allclose(rf, [1 / 7, 6 / 7, 1 / 7, 6 / 7], rtol=1e-6)
    np.testing.assert_allclose(pri, 0.5, atol=1e-6)


def test_constant_and_missing_values_become_one_half():
    trains = [
        Pulses.of(np.arange(5.0), rf_mhz=9410.0),
        Pulses.of(np.zeros(5)),
        Pulses.of(np.arange(5.0), rf_mhz=[0, 0, np.nan, 100, np.nan]),
    ]
    inputs = pack(Trains.of(trains), Units()).inputs
    assert (inputs[:, :, :2] == 0.5).all()
    np.testing.assert_allclose(inputs[:, 0, 2], [1 / 7, 0.5, 6 / 7, 0.5], rtol=1e-6)


def test_verdicts_sum_the_pairs_that_share_a_pattern():
    peer, design, arrays = stored()
    trains = random_trains([30] * 20)
    verdicts = RecurrentModel.from_stored(design, arrays).classify(trains)
    for verdict, (a, b, c) in zip(verdicts, expected(peer, trains), strict=True):
        best = np.argmax([a, b, c])
        assert (verdict.rf_pattern, verdict.pri_pattern) == CLASSES[best]
        assert verdict.rf_confidence == pytest.approx(c if best == 2 else a + b, abs=1e-4)
        assert verdict.pri_confidence == pytest.approx(a if best == 0 else b + c, abs=1e-4)


def test_what_the_model_never_saw_is_unknown_or_cut():
    model = RecurrentModel.from_stored(*stored(shortest=16, longest=40)[1:])
    short, long = random_trains([15, 100])
    verdicts = model.classify([Pulses.of(), short, Pulses.of(long.toa_us), long, long[:40]])
    assert verdicts[0] == verdicts[1] == Verdict("unknown", None, "unknown", None)
    assert (verdicts[2].rf_pattern, verdicts[2].rf_confidence) == ("unknown", None)
    assert verdicts[2].pri_pattern != "unknown"
    assert verdicts[3].pri_confidence == pytest.approx(verdicts[4].pri_confidence)
    assert model.classify([]) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda design, arrays: arrays.pop("dense.3.bias"),
        lambda design, arrays: arrays["encoder.weight_hh_l2"].fill(np.nan),
        lambda design, arrays: arrays["norms.0.running_var"].fill(-1),
        lambda design, arrays: design["settings"].update(hidden=9),
        lambda design, arrays: design["settings"].update(cell="lstm"),
        lambda design, arrays: design.update(classes=[["fixed", "waltz"]] * 3),
        lambda design, arrays: design.pop("units"),
    ],
)
def test_contents_that_do_not_fit_are_refused(tmp_path, damage):
    _, design, arrays = stored()
    damage(design, arrays)
    write_model(tmp_path / "odd.model", KIND, design, arrays)
    with pytest.raises(PdwkitError, match=r"odd\.model: the model's .* Train it again"):
        load_model(tmp_path / "odd.model")


def test_a_stored_model_runs_without_pytorch(tmp_path):
    write_model(tmp_path / "gru.model", KIND, *stored()[1:])
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from pdwkit.pulses import Pulses; from pdwkit.recognize.models import load_model\n"
        "print(load_model(sys.argv[1]).classify([Pulses.of(range(9), rf_mhz=5.0)])[0])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "gru.model"], capture_output=True, text=True
    )
    here = load_model(tmp_path / "gru.model").classify([Pulses.of(range(9), rf_mhz=5.0)])[0]
    assert done.stdout.strip() == str(here), done.stderr
