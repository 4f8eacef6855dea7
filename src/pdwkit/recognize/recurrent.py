"""The first paper's recogniser, run without PyTorch.

A recurrent encoder reads a train; the last states of all its layers, side by side, go through
three dense layers with batch normalisation to a softmax over pairs of patterns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from pdwkit.arrays import Singles
from pdwkit.emitters import PriPattern, RfPattern
from pdwkit.errors import PdwkitError
from pdwkit.pulses import Pulses
from pdwkit.recognize.cells import GATES, Layer
from pdwkit.recognize.model_file import Arrays
from pdwkit.recognize.sequences import CHANNELS, Trains, Units, pack
from pdwkit.recognize.verdicts import Verdict
from pdwkit.settings import ModelSettings

KIND = "recurrent"
# PyTorch's default, which training uses.
_NORM_EPSILON = 1e-5
# Enough trains for BLAS to reach full speed, and few enough for their states to stay in cache.
_TRAINS_AT_ONCE = 512

Pair = tuple[RfPattern, PriPattern]
Length = Annotated[int, msgspec.Meta(ge=2, le=100_000)]


class Design(msgspec.Struct, frozen=True):
    """All of a model but its weights. It has seen trains from `shortest` to `longest` pulses."""

    settings: ModelSettings
    classes: Annotated[tuple[Pair, ...], msgspec.Meta(min_length=1)]
    units: Units
    shortest: Length
    longest: Length


@dataclass(frozen=True)
class RecurrentModel:
    """A trained model. `dense` holds (weights, bias), with batch normalisation folded in."""

    design: Design
    encoder: tuple[Layer, ...]
    dense: tuple[tuple[Singles, Singles], ...]

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        """Build the model from a file's contents. The arrays have PyTorch's names."""
        try:
            design = msgspec.convert(settings, Design)
        except msgspec.ValidationError as error:
            raise PdwkitError(
                f"the model's settings are wrong ({error}). Train it again."
            ) from None
        return cls(design, _encoder(design.settings, arrays), _dense(design, arrays))

    def probabilities(self, trains: Trains) -> Singles:
        """Return each class's probability, for trains of two pulses or more."""
        trains = trains.head(self.design.longest)
        scores = np.empty((len(trains), len(self.design.classes)), np.float32)
        for start in range(0, len(trains), _TRAINS_AT_ONCE):
            part = slice(start, start + _TRAINS_AT_ONCE)
            scores[part] = self._scores(trains[part])
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def classify(self, trains: Sequence[Pulses]) -> list[Verdict]:
        """Name the likeliest pair, with each pattern's probability over all pairs that hold it.

        A train shorter than any in training is unknown, and so is a frequency never measured.
        """
        verdicts = [Verdict("unknown", None, "unknown", None)] * len(trains)
        usable = [i for i, train in enumerate(trains) if len(train.toa_us) >= self.design.shortest]
        if not usable:
            return verdicts
        joined = Trains.of([trains[i] for i in usable])
        chances = self.probabilities(joined)
        best = chances.argmax(axis=1)
        rf_chances, pri_chances = (
            (chances * (names[:, None] == names)[best]).sum(axis=1).clip(max=1).tolist()
            for names in np.array(self.design.classes).T
        )
        has_rf = np.logical_or.reduceat(np.isfinite(joined.rf_mhz), joined.starts).tolist()
        for i, label, measured, rf_chance, pri_chance in zip(
            usable, best.tolist(), has_rf, rf_chances, pri_chances, strict=True
        ):
            rf, pri = self.design.classes[label]
            verdicts[i] = (
                Verdict(rf, rf_chance, pri, pri_chance)
                if measured
                else Verdict("unknown", None, pri, pri_chance)
            )
        return verdicts

    def _scores(self, trains: Trains) -> Singles:
        packed = pack(trains, self.design.units)
        states, context = packed.inputs, []
        for layer in self.encoder:
            states = layer.forward(states, packed.keep)
            context.append(states[packed.last_steps, : layer.hidden, packed.lanes])
        values: Singles = np.concatenate(context, axis=1)
        for depth, (weights, bias) in enumerate(self.dense):
            if depth:
                np.maximum(values, 0, out=values)
            values = values @ weights
            values += bias
        return values


def _encoder(settings: ModelSettings, arrays: Arrays) -> tuple[Layer, ...]:
    sums = GATES[settings.cell] * settings.hidden

    def with_bias(name: str, columns: int) -> Singles:
        weights = _checked(arrays, f"encoder.weight_{name}", sums, columns)
        return np.column_stack([weights, _checked(arrays, f"encoder.bias_{name}", sums)])

    return tuple(
        Layer(
            with_bias(f"ih_l{depth}", settings.hidden if depth else CHANNELS),
            with_bias(f"hh_l{depth}", settings.hidden),
        )
        for depth in range(settings.layers)
    )


def _dense(design: Design, arrays: Arrays) -> tuple[tuple[Singles, Singles], ...]:
    settings, layers = design.settings, []
    inputs = settings.hidden * settings.layers
    for depth, outputs in enumerate((*settings.dense, len(design.classes))):
        weights = _checked(arrays, f"dense.{depth}.weight", outputs, inputs)
        bias = _checked(arrays, f"dense.{depth}.bias", outputs)
        if depth < len(settings.dense):
            scale, shift, mean, variance = (
                _checked(arrays, f"norms.{depth}.{name}", outputs)
                for name in ("weight", "bias", "running_mean", "running_var")
            )
            if (variance < 0).any():
                raise PdwkitError("the model's variances are negative. Train it again.")
            gain = (scale / np.sqrt(variance + _NORM_EPSILON)).astype(np.float32)
            weights, bias = weights * gain[:, None], (bias - mean) * gain + shift
        layers.append((np.ascontiguousarray(weights.T), bias))
        inputs = outputs
    return tuple(layers)


def _checked(arrays: Arrays, name: str, *shape: int) -> Singles:
    """The kernels check no bounds, so every shape is checked here."""
    if name not in arrays or arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
        raise PdwkitError(
            f'the model\'s array "{name}" is not {" × ".join(map(str, shape))} finite numbers. '
            "Train it again."
        )
    return np.ascontiguousarray(arrays[name], np.float32)
