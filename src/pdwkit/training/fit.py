"""Training the recurrent recogniser: seeded, resumable, and keeping the best validation epoch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from pdwkit.errors import PdwkitError
from pdwkit.progress import Progress, silent
from pdwkit.recognize.model_file import read_model, write_model
from pdwkit.recognize.recurrent import KIND, Design, RecurrentModel
from pdwkit.settings import ModelSettings
from pdwkit.training.curves import Epoch
from pdwkit.training.examples import Examples
from pdwkit.training.network import Network
from pdwkit.training.recipes import Recipe, recipe_of

_CHECKPOINT = "checkpoint"
_VALIDATION_BATCH = 1024


@dataclass(frozen=True)
class Plan:
    """All that decides a run but its data. With `crop`, trains are cut to lengths in that range."""

    settings: ModelSettings
    epochs: int
    seed: int = 0
    crop: tuple[int, int] | None = None


@dataclass
class Fitted:
    """The weights of the best epoch so far, and the course of the run."""

    design: Design
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    history: list[Epoch] = field(default_factory=list)

    @property
    def accuracy(self) -> float:
        """The best validation accuracy."""
        return max(epoch.validation_accuracy for epoch in self.history)

    def model(self) -> RecurrentModel:
        """Return the model as `analyze` would run it."""
        return RecurrentModel.from_stored(msgspec.to_builtins(self.design), self.arrays)

    def save(self, path: Path) -> None:
        """Write the model file."""
        write_model(path, KIND, msgspec.to_builtins(self.design), self.arrays)


def fit(
    examples: Examples,
    plan: Plan,
    *,
    checkpoint: Path | None = None,
    on_epoch: Callable[[list[Epoch]], bool | None] | None = None,
    progress: Progress = silent,
) -> Fitted:
    """Train on nine tenths of the examples, and validate on the rest after each epoch.

    With `checkpoint`, the run is saved there after each epoch and goes on from what it finds.
    On a CPU with as many threads, the result is that of an unbroken run. `on_epoch` may end
    the run by returning true.
    """
    rng = np.random.default_rng(plan.seed)
    training, validation = examples.split(rng)
    lengths = examples.trains.lengths
    shortest, longest = plan.crop or (int(lengths.min()), int(lengths.max()))
    if plan.crop:
        longest = min(longest, int(lengths.max()))
        validation = validation.cropped(rng, shortest, longest)
    design = Design(plan.settings, examples.classes, training.units(), shortest, longest)
    recipe = recipe_of(plan.settings)
    network = _new_network(design, recipe, plan.seed)
    rate = plan.settings.learning_rate or recipe.learning_rate
    rates = (rate * recipe.encoder_rate_factor, rate, rate)
    parts = (network.encoder, network.dense, network.norms)
    optimiser = torch.optim.Adam([{"params": part.parameters()} for part in parts], fused=True)

    fitted = Fitted(design)
    run = {"plan": msgspec.json.encode(plan).decode(), "data": examples.fingerprint()}
    if checkpoint and checkpoint.exists():
        _restore(checkpoint, run, network, optimiser, fitted)

    for epoch in range(len(fitted.history), plan.epochs):
        rng = np.random.default_rng([plan.seed, epoch + 1])
        seen = training.cropped(rng, shortest, longest) if plan.crop else training
        # Batches of nearly equal size: batch normalisation cannot take a last one of one train.
        batches = np.array_split(rng.permutation(len(seen)), math.ceil(len(seen) / recipe.batch))
        steps, losses = plan.epochs * len(batches), []
        for step, batch in enumerate(batches, epoch * len(batches) + 1):
            for group, peak in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = peak * recipe.rate_share(step / (steps + 1))
            losses.append(_learn(network, optimiser, recipe, seen[batch]))
            progress("Training", step, steps)
        loss, accuracy = _validate(network, validation)
        if not math.isfinite(loss):
            raise PdwkitError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        if not fitted.history or accuracy > fitted.accuracy:
            fitted.arrays = _arrays(network.state_dict())
        fitted.history.append(Epoch(float(np.mean(losses)), loss, accuracy))
        if checkpoint:
            _store(checkpoint, run, network, optimiser, fitted)
        if on_epoch and on_epoch(fitted.history):
            break
    return fitted


def _new_network(design: Design, recipe: Recipe, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        network = Network(design)
        if recipe.input_gain:
            weights = network.encoder.weight_ih_l0.mul_(recipe.input_gain)
            network.encoder.bias_ih_l0.sub_(0.5 * weights.sum(dim=1))
    return network.to("cuda" if torch.cuda.is_available() else "cpu")


def _learn(network: Network, optimiser: torch.optim.Adam, recipe: Recipe, batch: Examples) -> float:
    logits = network.train()(batch.trains)
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(batch.labels).to(logits.device))
    optimiser.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    norm = torch.nn.utils.clip_grad_norm_(network.encoder.parameters(), recipe.max_gradient_norm)
    # Over a long train a gradient can overflow, and one such step would ruin every weight.
    if norm.isfinite():
        optimiser.step()
    return float(loss.item())


def _validate(network: Network, examples: Examples) -> tuple[float, float]:
    with torch.no_grad():
        starts = range(0, len(examples), _VALIDATION_BATCH)
        parts = [network.eval()(examples.trains[at : at + _VALIDATION_BATCH]) for at in starts]
    logits, labels = torch.cat(parts).cpu(), torch.tensor(examples.labels)
    loss = torch.nn.functional.cross_entropy(logits, labels)
    return float(loss), float((logits.argmax(dim=1) == labels).double().mean())


def _arrays(tensors: dict[str, torch.Tensor], prefix: str = "") -> dict[str, NDArray[Any]]:
    return {prefix + name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def _store(
    path: Path, run: dict[str, Any], network: Network, optimiser: torch.optim.Adam, fitted: Fitted
) -> None:
    arrays = {f"best/{name}": array for name, array in fitted.arrays.items()}
    arrays |= _arrays(network.state_dict(), "last/")
    for index, moments in optimiser.state_dict()["state"].items():
        arrays |= _arrays(moments, f"adam{index}/")
    history = msgspec.to_builtins(fitted.history)
    write_model(path, _CHECKPOINT, {"run": run, "history": history}, arrays)


def _restore(
    path: Path, run: dict[str, Any], network: Network, optimiser: torch.optim.Adam, fitted: Fitted
) -> None:
    kind, stored, arrays = read_model(path)
    if kind != _CHECKPOINT or stored["run"] != run:
        raise PdwkitError(
            f"{path}: this is from a run with other data or settings. Repeat that run's command "
            "to go on with it, or delete the file to start afresh."
        )
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, array in arrays.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = torch.tensor(array)
    fitted.arrays = _arrays(groups.pop("best"))
    fitted.history = msgspec.convert(stored["history"], list[Epoch])
    network.load_state_dict(groups.pop("last"))
    moments = {int(group.removeprefix("adam")): tensors for group, tensors in groups.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
