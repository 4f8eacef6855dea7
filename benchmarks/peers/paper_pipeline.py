"""The first paper's whole pipeline, from scikit-learn's DBSCAN and batched PyTorch alone."""

import functools
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl
import torch
from sklearn.cluster import DBSCAN
from torch import nn

_COLUMNS = {"rf": "rf_mhz", "pw": "pw_us", "pa": "pa_db", "aoa": "aoa_deg"}


class Recogniser(nn.Module):
    """The paper's Table 3. It loads the arrays of a pdwkit model as its `state_dict`."""

    def __init__(
        self,
        cell: str = "gru",
        hidden: int = 8,
        layers: int = 4,
        dense: Sequence[int] = (1024, 512, 256),
        classes: int = 43,
    ) -> None:
        super().__init__()
        self.encoder = getattr(nn, cell.upper())(2, hidden, layers)
        widths = (hidden * layers, *dense, classes)
        self.dense = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in dense)

    @torch.inference_mode()
    def forward(self, sequences: list[torch.Tensor]) -> torch.Tensor:
        """Return the class probabilities of normalised trains, all in one packed batch."""
        last = self.encoder(nn.utils.rnn.pack_sequence(sequences, enforce_sorted=False))[1]
        values = (last[0] if isinstance(last, tuple) else last).transpose(0, 1).flatten(1)
        for dense, norm in zip(self.dense, self.norms, strict=False):
            values = norm(dense(values)).relu()
        return self.dense[-1](values).softmax(dim=1)


def normalised(
    toa_us: np.ndarray, rf_mhz: np.ndarray, units: tuple[float, float] = (1.0, 1.0)
) -> torch.Tensor:
    """Return a train's frequencies and intervals under the paper's modified min-max."""
    x = np.stack([rf_mhz[1:] / units[0], np.diff(toa_us) / units[1]])
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    alpha = 1000 / np.maximum(x.std(axis=1, keepdims=True), 1e-12)
    return torch.from_numpy(((x - low + alpha) / (high - low + 2 * alpha)).T.astype(np.float32))


@functools.cache
def _gru() -> Recogniser:
    """The weights are random, which costs the same time as trained ones."""
    return Recogniser().eval()


def run(
    frame: pl.DataFrame, thresholds: Mapping[str, float], min_pulses: int = 64, batch: int = 3000
) -> np.ndarray:
    """Cluster each batch with what the last one left over, and recognise the batch's trains.

    `frame` is in time order. Returns each row's train number, or -1. As in the paper, a train
    has no identity beyond its batch, bearing does not wrap, and leftovers wait without limit.
    """
    used = {_COLUMNS[name]: width for name, width in thresholds.items() if _COLUMNS[name] in frame}
    points = frame.select(list(used)).to_numpy() / np.array(list(used.values()))
    toa_us, rf_mhz = frame["toa_us"].to_numpy(), frame["rf_mhz"].to_numpy()
    clusterer = DBSCAN(eps=1.0, min_samples=min_pulses, metric="chebyshev")
    labels, carried, count = np.full(len(frame), -1), np.empty(0, np.int64), 0
    for start in range(0, len(frame), batch):
        rows = np.concatenate([carried, np.arange(start, min(start + batch, len(frame)))])
        found = clusterer.fit_predict(points[rows])
        carried = rows[found < 0]
        trains = [rows[found == cluster] for cluster in range(found.max() + 1)]
        if sequences := [normalised(toa_us[t], rf_mhz[t]) for t in trains if len(t) > 1]:
            _gru()(sequences).argmax(dim=1)
        labels[rows[found >= 0]] = count + found[found >= 0]
        count += len(trains)
    return labels
