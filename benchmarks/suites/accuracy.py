"""How well the default method sorts, beside HDBSCAN and a DBSCAN tuned with the truth."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import HDBSCAN

import pdwkit
from benchmarks.harness import print_table
from pdwkit.deinterleave import box_dbscan
from pdwkit.pulses import FEATURES
from pdwkit.simulate import simulate

KINDS = ("paper", "crowded", "one_antenna", "wideband", "twins")
FRESH_SEEDS = range(1001, 1011)
GRID = {
    "rf_mhz": (5, 15, 40, 100, 400, np.inf),
    "pw_us": (0.03, 0.1, 0.3, 0.9, 5, np.inf),
    "pa_db": (4, np.inf),
    "aoa_deg": (0.5, 1.5, 4),
}


def run(data: Path | None, quick: bool) -> None:
    seeds = FRESH_SEEDS[: 2 if quick else None]
    fresh = {kind: [simulate(kind, seed) for seed in seeds] for kind in KINDS}
    header = ["kind", "ARI", "recovered", "reported"]
    print_table("Fresh seeds", header, ([k, *means(v, auto)] for k, v in fresh.items()))
    labels = auto(simulate("noise", seeds[0], pulses=1_000_000))
    print(f"Emitters in a million pulses of noise: {labels.max() + 1}\n")
    captures = {kind: frames[:3] for kind, frames in fresh.items()}
    if data:
        captures = {k: [*map(pl.read_parquet, sorted(data.glob(f"scenes/{k}-*")))] for k in KINDS}
        print_table("Reference scenes", header, ([k, *means(v, auto)] for k, v in captures.items()))
        print_table("Other people's files", ["file", *header[1:]], outside(data / "outside"))
    if not quick:
        print_table(
            "The peers on the same scenes",
            ["kind", "HDBSCAN ARI", "recovered", "tuned DBSCAN ARI", "recovered"],
            ([k, *means(v, hdbscan)[:2], *means(v, tuned)[:2]] for k, v in captures.items()),
        )


def means(frames: list[pl.DataFrame], method) -> list[float]:
    scores = [pdwkit.score(frame["label"], method(frame)) for frame in frames]
    return np.mean([[each.ari, each.recovered, each.reported] for each in scores], axis=0).tolist()


def auto(frame: pl.DataFrame) -> np.ndarray:
    return pdwkit.analyze(frame).labels


def hdbscan(frame: pl.DataFrame) -> np.ndarray:
    points = frame.select(name for name in FEATURES if name in frame.columns).to_numpy()
    return HDBSCAN(min_cluster_size=20, copy=False).fit_predict(points / points.std(axis=0))


def tuned(frame: pl.DataFrame) -> np.ndarray:
    """The best of a grid of exact box DBSCANs over the whole capture, chosen by the truth."""
    names = [name for name in FEATURES if name in frame.columns]
    points = frame.select(names).to_numpy()
    periods = [360 * (name == "aoa_deg") for name in names]
    grid = itertools.product(itertools.product(*(GRID[name] for name in names)), (8, 32))
    tries = (box_dbscan(points, reach, least, periods=periods) for reach, least in grid)
    return max(tries, key=lambda labels: pdwkit.score(frame["label"], labels).ari)


def outside(folder: Path) -> Iterator[list[object]]:
    for path in sorted(folder.glob("airex/*.csv")):
        labels = pdwkit.analyze(path, unit={"toa": "s", "rf": "Hz", "pw": "s"}).labels
        scored = pdwkit.score(pl.read_csv(path)["RadarID"], labels)
        yield [path.name, scored.ari, scored.recovered, scored.reported]
    for kind in ("jitter", "sliding", "sinusoidal", "stagger"):
        frames = [*map(pl.read_csv, sorted(folder.glob(f"timing-only/{kind}-*")))]
        yield [f"timing only, {kind}", *means(frames, auto)]
    motus = pl.read_csv(folder / "motus/antenna-1.csv")
    labels, tag = auto(motus), motus["label"].to_numpy() == 0
    overlap = max(
        ((labels == found) & tag).sum() / ((labels == found) | tag).sum()
        for found in range(max(labels.max() + 1, 1))
    )
    yield [f"Motus: the tag's overlap is {overlap:.3f}", "", "", ""]
