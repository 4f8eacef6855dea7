import numpy as np
import pytest
import torch

from pdwkit.errors import PdwkitError
from pdwkit.recognize.cells import Layer
from pdwkit.recognize.recurrent import Design
from pdwkit.recognize.sequences import Trains, Units, pack
from pdwkit.settings import ModelSettings
from pdwkit.simulate.trains import random_train
from pdwkit.training.examples import Examples
from pdwkit.training.fit import Plan, fit
from pdwkit.training.network import Network

PAIRS = [(rf, pri) for rf in ("fixed", "agile") for pri in ("stable", "stagger")]
SMALL = ModelSettings(layers=2, dense=(16, 16, 16), learning_rate=0.003)
RANGES = {"pri_us": (300, 900), "pri_swing": (0.2, 0.4), "rf_swing_mhz": (40, 90)}


def examples(count, seed=0):
    rng = np.random.default_rng(seed)
    return Examples.of(
        (random_train(rng, *pair, rng.integers(20, 40), rf_noise_mhz=0.4, **RANGES).pulses, *pair)
        for pair in PAIRS * (count // len(PAIRS))
    )


@pytest.mark.parametrize("cell", ["gru", "lstm", "rnn"])
def test_compiled_states_and_gradients_equal_pytorch(cell):
    torch.manual_seed(0)
    network = Network(Design(ModelSettings(cell, 5, 3), tuple(PAIRS), Units(), 2, 99))
    trains = examples(52).trains
    packed, weights = pack(trains, Units()), torch.randn(52, 15)
    results = []
    for context in (network.compiled_context(packed), network.torch_context(packed, trains)):
        gradients = torch.autograd.grad((context * weights).sum(), network.encoder.parameters())
        results.append((context, *gradients))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("cell", "count"), [("gru", 1584), ("lstm", 2112)])
def test_the_default_encoder_has_the_parameters_of_table_5(cell, count):
    network = Network(Design(ModelSettings(cell), tuple(PAIRS), Units(), 2, 99))
    assert sum(weights.numel() for weights in network.encoder.parameters()) == count
    assert [dense.in_features for dense in network.dense] == [32, 1024, 512, 256]


def test_a_trained_model_knows_fresh_trains():
    model = fit(examples(800), Plan(SMALL, epochs=15)).model()
    fresh = examples(200, seed=1)
    assert (model.probabilities(fresh.trains).argmax(axis=1) == fresh.labels).mean() > 0.95


def test_the_best_validation_epoch_is_kept():
    data = examples(400)
    noise = Examples(data.trains, np.random.default_rng(0).permutation(data.labels), data.classes)
    fitted = fit(noise, Plan(SMALL, epochs=12))
    training, held_out = noise.split(np.random.default_rng(0))
    answers = fitted.model().probabilities(held_out.trains).argmax(axis=1)
    assert (len(training), len(held_out)) == (360, 40)
    assert fitted.history[-1].validation_accuracy < fitted.accuracy
    assert (answers == held_out.labels).mean() == pytest.approx(fitted.accuracy)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    data, plan, checkpoint = examples(300), Plan(SMALL, 4, 3, (16, 32)), tmp_path / "checkpoint"
    fit(data, plan, checkpoint=checkpoint, on_epoch=lambda history: len(history) == 2)
    epochs = []
    resumed = fit(data, plan, checkpoint=checkpoint, on_epoch=lambda h: epochs.append(len(h)))
    unbroken = fit(data, plan)
    assert epochs == [3, 4]
    assert resumed.history[-1].validation_loss == unbroken.history[-1].validation_loss
    np.testing.assert_equal(resumed.arrays, unbroken.arrays)

    for other_data, other_plan in ((examples(300, 1), plan), (data, Plan(SMALL, 4, 4, (16, 32)))):
        with pytest.raises(PdwkitError, match="other data or settings"):
            fit(other_data, other_plan, checkpoint=checkpoint)


def test_an_overflowing_gradient_does_not_ruin_the_model(monkeypatch):
    backward, errors = Layer.backward, iter([0, 0, np.inf])

    def overflowing(*arguments):
        error = next(errors, 0)
        return [gradient + error for gradient in backward(*arguments)]

    monkeypatch.setattr(Layer, "backward", overflowing)
    fitted = fit(examples(400), Plan(SMALL, epochs=1))
    assert all(np.isfinite(array).all() for array in fitted.arrays.values())


def test_the_paper_preset_takes_adam_steps_of_its_rate():
    # Adam's first step moves a weight by the learning rate, whatever the gradient.
    settings = ModelSettings(layers=1, dense=(8, 8, 8), preset="paper")
    fitted = fit(examples(100), Plan(settings, epochs=1))
    torch.manual_seed(0)
    start = Network(fitted.design).state_dict()
    for name in ("encoder.weight_ih_l0", "dense.3.weight"):
        assert np.abs(fitted.arrays[name] - start[name].numpy()).max() == pytest.approx(1e-5, 0.01)


def test_units_follow_the_scale_of_the_trains():
    data = examples(100)
    trains = data.trains
    scaled = Trains(trains.toa_us * 1000, trains.rf_mhz / 100, trains.starts, trains.lengths)
    units = Examples(scaled, data.labels, data.classes).units()
    np.testing.assert_allclose(
        pack(scaled, units).inputs, pack(trains, data.units()).inputs, atol=1e-5
    )


def test_crops_stay_inside_their_trains():
    data = examples(100)
    cut = data.cropped(np.random.default_rng(0), 8, 16)
    source = np.searchsorted(data.trains.starts, cut.trains.starts, side="right") - 1
    ends = (data.trains.starts + data.trains.lengths)[source]
    assert (cut.trains.starts + cut.trains.lengths <= ends).all()
    assert (cut.labels == data.labels[source]).all()
    assert set(cut.trains.lengths) == set(range(8, 17))
