"""Train the default model. With the defaults this rebuilds the one that ships in the package."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.neural_network import MLPClassifier

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.errors import PdwkitError
from pdwkit.progress import Progress, silent
from pdwkit.pulses import Pulses
from pdwkit.recognize.classifier import KIND, PRI_PATTERNS, RF_PATTERNS, EvidenceModel, logits
from pdwkit.recognize.evidence import evidence_of
from pdwkit.recognize.model_file import write_model
from pdwkit.recognize.study import FIRST_LOOK_PULSES, Study
from pdwkit.timing.rows import in_batches
from pdwkit.training.varied_trains import LabelledTrain, varied_train

SHIPPED_TRAINS = 120_000
# Simulated trains beside a user's own, which seldom cover every pattern, length and loss.
BESIDE_OWN_TRAINS = 20_000
_HIDDEN = (128, 64)
_EPOCHS = 40
# Every tenth train is held out, to calibrate and to score.
_HELD_OUT = 10
# A user's trains are repeated up to this share of the simulated ones, but no more than so often.
_OWN_SHARE, _MAX_REPEATS = 0.5, 20
_LEAST_TRAINS = 50
_MAX_WINDOWS = 8
_TRAINS_AT_ONCE = 1000


@dataclass(frozen=True)
class DefaultReport:
    """Accuracy is on the held-out tenth: of the user's trains, if there are ten or more."""

    trains: int
    rf_accuracy: float
    pri_accuracy: float
    losses: tuple[float, ...]


@dataclass(frozen=True)
class _Examples:
    evidence: FloatArray
    labels: IntArray
    train: IntArray


def train_default(
    out: Path,
    *,
    trains: Iterable[LabelledTrain] | None = None,
    count: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> DefaultReport:
    """Train on `count` simulated trains, and on `trains` of (pulses, rf_pattern, pri_pattern)."""
    own = list(trains or ())
    if count is None:
        count = BESIDE_OWN_TRAINS if own else SHIPPED_TRAINS
    if count + len(own) < _LEAST_TRAINS:
        raise PdwkitError(f"Too few trains: {count + len(own)}. Give {_LEAST_TRAINS} or more.")
    simulated = (varied_train(np.random.default_rng([seed, number])) for number in range(count))
    numbered = itertools.chain(_windows(own), enumerate(simulated, start=len(own)))
    rf, pri = _gather(numbered, len(own) + count, progress)
    rf_network, rf_accuracy, rf_losses = _learn(rf, RF_PATTERNS, len(own), seed, progress)
    pri_network, pri_accuracy, pri_losses = _learn(pri, PRI_PATTERNS, len(own), seed, progress)
    write_model(out, KIND, *EvidenceModel(rf_network, pri_network).stored())
    losses = tuple(map(sum, zip(rf_losses, pri_losses, strict=True)))
    return DefaultReport(len(own) + count, rf_accuracy, pri_accuracy, losses)


def _windows(trains: list[LabelledTrain]) -> Iterator[tuple[int, LabelledTrain]]:
    """Cut long trains to the length that analysis looks at. The pieces keep the train's number."""
    for number, (pulses, rf_pattern, pri_pattern) in enumerate(trains):
        for name, known in ((rf_pattern, RF_PATTERNS), (pri_pattern, PRI_PATTERNS)):
            if name not in known:
                raise PdwkitError(f'train {number + 1}: "{name}" is not one of {", ".join(known)}.')
        for window in range(min(max(len(pulses) // FIRST_LOOK_PULSES, 1), _MAX_WINDOWS)):
            part = pulses[window * FIRST_LOOK_PULSES : (window + 1) * FIRST_LOOK_PULSES]
            yield number, (part, rf_pattern, pri_pattern)


def _gather(
    trains: Iterable[tuple[int, LabelledTrain]], total: int, progress: Progress
) -> tuple[_Examples, _Examples]:
    rf, pri = [], []
    for some in itertools.batched(trains, _TRAINS_AT_ONCE, strict=False):
        progress("Fitting trains", some[0][0], total)
        heard = [(number, train) for number, train in some if len(train[0])]
        evidence = in_batches(_evidence, [train[0] for _, train in heard])
        for (number, train), (on_rf, on_pri) in zip(heard, evidence, strict=True):
            if on_rf is not None:
                rf.append((on_rf, RF_PATTERNS.index(train[1]), number))
            if on_pri is not None:
                pri.append((on_pri, PRI_PATTERNS.index(train[2]), number))
    progress("Fitting trains", total, total)
    if min(len(rf), len(pri)) < _LEAST_TRAINS // 2:
        raise PdwkitError("too few trains have five pulses and a frequency. Add simulated ones.")
    return (
        _Examples(*map(np.array, zip(*rf, strict=True))),
        _Examples(*map(np.array, zip(*pri, strict=True))),
    )


def _evidence(trains: list[Pulses]) -> list[tuple[FloatArray | None, FloatArray | None]]:
    rf, pri = (dict(zip(*part, strict=True)) for part in evidence_of(Study.of(trains)))
    return [(rf.get(number), pri.get(number)) for number in range(len(trains))]


def _learn(
    examples: _Examples, names: tuple[str, ...], own_trains: int, seed: int, progress: Progress
) -> tuple[list[FloatArray], float, list[float]]:
    """Return a calibrated network, its held-out accuracy, and the loss after each epoch."""
    held, own = examples.train % _HELD_OUT == _HELD_OUT - 1, examples.train < own_trains
    repeats = np.clip(int(_OWN_SHARE * (~own).sum() / max(int(own.sum()), 1)), 1, _MAX_REPEATS)
    rows = np.repeat(np.flatnonzero(~held), np.where(own[~held], repeats, 1))
    evidence, labels = examples.evidence[rows].astype(np.float32), examples.labels[rows]
    learner = MLPClassifier(
        _HIDDEN,
        alpha=0.01,
        batch_size=min(256, len(rows)),
        learning_rate_init=0.002,
        random_state=np.random.RandomState(seed),
    )
    late = []
    for epoch in range(_EPOCHS):
        learner.partial_fit(evidence, labels, classes=np.arange(len(names)))
        if epoch >= _EPOCHS // 2:
            layers = zip(learner.coefs_, learner.intercepts_, strict=True)
            late.append([np.vstack(layer) for layer in layers])
        progress("Training", epoch + 1, _EPOCHS)
    # The mean of the late epochs' weights lies nearer the optimum than any one of them.
    network = [np.array(layer, np.float64).mean(axis=0) for layer in zip(*late, strict=True)]

    scores, truth = logits(network, examples.evidence[held]), examples.labels[held]
    network[-1] *= minimize_scalar(
        lambda scale: -log_softmax(scale * scores, axis=1)[np.arange(len(truth)), truth].mean(),
        bounds=(0.2, 2.0),
    ).x
    right = scores.argmax(axis=1) == truth
    accuracy = right[own[held]].mean() if own[held].any() else right.mean()
    return network, float(accuracy), [float(loss) for loss in learner.loss_curve_]
