"""The paper's recogniser through our inference and training, beside batched PyTorch."""

from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch

from benchmarks.harness import print_table, race
from benchmarks.peers.paper_pipeline import Recogniser, normalised
from pdwkit.pulses import RF, Pulses
from pdwkit.recognize.recurrent import Design, RecurrentModel
from pdwkit.recognize.sequences import Trains, Units, pack
from pdwkit.settings import Cell, ModelSettings
from pdwkit.training.episodes import Episode, sort
from pdwkit.training.network import Network

_THRESHOLDS = {"rf": 120.0, "pw": 0.9, "pa": 4.0, "aoa": 4.0}
_EMITTERS = 43


def run(data: Path | None, quick: bool) -> None:
    """Time the trains of the paper's scene, one batch's worth at a time and in bulk."""
    episodes = [Episode.simulated("paper", seed) for seed in range(1 if quick else 4)]
    trains = [train for e in episodes for train in sort(e, _THRESHOLDS, 64, 3000).trains]
    classes = tuple(episodes[0].patterns.values())
    cases: list[tuple[Cell, int]] = [("gru", 43), ("gru", 512), ("gru", len(trains))]
    print_table(
        f"Recognising {len(trains):,} trains, in million pulses a second",
        [
            "encoder",
            "trains a call",
            "pdwkit",
            "PyTorch",
            "ratio",
            "PyTorch, given tensors",
            "ratio",
        ],
        (
            _inference(Design(ModelSettings(cell), classes, Units(), 2, 1500), trains, at_once)
            for cell, at_once in [*cases, ("lstm", 43), ("lstm", 512)]
        ),
    )
    print_table(
        "The encoder's forward and backward pass on 128 trains, in ms",
        ["encoder", "pdwkit", "PyTorch", "ratio"],
        (
            _training(Design(ModelSettings(cell), classes, Units(), 2, 1500), trains[:128])
            for cell in ("gru", "lstm")
        ),
    )


def _inference(design: Design, trains: list[Pulses], at_once: int) -> list[object]:
    """Both start from pulses; PyTorch is also timed with the normalising done beforehand."""
    peer = Recogniser(design.settings.cell, classes=_EMITTERS).eval()
    arrays = {name: tensor.numpy() for name, tensor in peer.state_dict().items()}
    model = RecurrentModel.from_stored(msgspec.to_builtins(design), arrays)
    calls = [trains[start : start + at_once] for start in range(0, len(trains), at_once)]

    def tensors(call: list[Pulses]) -> list[torch.Tensor]:
        return [normalised(train.toa_us, train.features[:, RF]) for train in call]

    ready = [tensors(call) for call in calls]
    np.testing.assert_allclose(model.probabilities(Trains.of(calls[0])), peer(ready[0]), atol=1e-5)
    ours, theirs, bare = race(
        {
            "pdwkit": lambda: [model.classify(call) for call in calls],
            "PyTorch": lambda: [peer(tensors(call)).argmax(dim=1) for call in calls],
            "bare": lambda: [peer(call).argmax(dim=1) for call in ready],
        }
    ).values()
    millions = sum(map(len, trains)) / 1e6
    against = [cell for s in (theirs, bare) for cell in (millions / s, f"{s / ours:.1f}×")]
    return [design.settings.cell.upper(), at_once, millions / ours, *against]


def _training(design: Design, batch: list[Pulses]) -> list[object]:
    network, trains = Network(design), Trains.of(batch)
    packed = pack(trains, design.units)
    encoders = {
        "pdwkit": partial(network.compiled_context, packed),
        "PyTorch": partial(network.torch_context, packed, trains),
    }
    ours, theirs = race(
        {name: lambda encode=encode: encode().sum().backward() for name, encode in encoders.items()}
    ).values()
    return [design.settings.cell.upper(), 1000 * ours, 1000 * theirs, f"{theirs / ours:.1f}×"]
