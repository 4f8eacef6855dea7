"""Speed of the box kernel and of the whole analysis, beside the peers."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import dbscan
import numpy as np
import polars as pl
from sklearn.cluster import DBSCAN

import pdwkit
from benchmarks.harness import command, print_race, print_table, race
from benchmarks.peers import paper_pipeline
from pdwkit.deinterleave import box_dbscan
from pdwkit.pulses import FEATURES
from pdwkit.simulate import Scene, load_scene, simulate

PAPER = {"rf": 100.0, "pw": 0.9, "pa": 4.45, "aoa": 4.0}
BATCH = 3000
SEED = 2024
# What a scene of 300 emitters costs depends on how many happen to overlap.
SEEDS = range(SEED, SEED + 6)
# The paper's pipeline works batch by batch at a steady rate, so it is timed on this many pulses.
PEER_PULSES = 300_000


def run(data: Path | None, quick: bool) -> None:
    size = 500_000 if quick else 5_000_000
    box_kernel(data)
    against_the_paper(size)
    few, many = np.mean([crowded(size, seed) for seed in SEEDS], axis=0)
    print(f"Over these scenes, a pulse among 300 emitters costs {many / few:.2f}× one among 30.\n")
    large(4 * size)


def batches_of(frame: pl.DataFrame) -> list[np.ndarray]:
    points = frame.select(FEATURES).to_numpy(order="c")
    return [points[start : start + BATCH] for start in range(0, len(points), BATCH)]


def box_kernel(data: Path | None) -> None:
    frame = pl.read_parquet(data / "scenes/paper-1.parquet") if data else simulate("paper", SEED)
    batches, reach = batches_of(frame), np.array(list(PAPER.values()))
    scaled = [batch / reach for batch in batches]
    chebyshev = DBSCAN(1, min_samples=64, metric="chebyshev")
    contenders = {
        "box_dbscan": lambda: [box_dbscan(b, reach, periods=[0, 0, 0, 360]) for b in batches],
        "dbscan": lambda: [dbscan.DBSCAN(batch, 1.0, 64) for batch in scaled],
        "scikit-learn": lambda: [chebyshev.fit_predict(batch) for batch in scaled],
    }
    print_race(
        "Clustering 3,000-pulse batches of the paper's scene", race(contenders, 5), len(frame)
    )


def against_the_paper(size: int) -> None:
    frame = simulate("paper", SEED, pulses=size).select("toa_us", *FEATURES)
    head = frame.head(PEER_PULSES)
    paper_pipeline.run(frame.head(20_000), PAPER)
    seconds = race(
        {
            "analyze": lambda: pdwkit.analyze(frame),
            "analyze, box": lambda: pdwkit.analyze(frame, threshold=PAPER),
            "scikit-learn and PyTorch": lambda: paper_pipeline.run(head, PAPER),
        },
        rounds=2,
    )
    seconds["scikit-learn and PyTorch"] *= len(frame) / len(head)
    print_race(f"The paper's scene, {len(frame):,} pulses in memory", seconds, len(frame))


def crowded_scene(emitters: int = 30) -> Scene:
    scene = load_scene("crowded")
    return replace(scene, emitters=(replace(scene.emitters[0], count=emitters),))


def peer_batches(frame: pl.DataFrame) -> list[np.ndarray]:
    """Scale by thresholds that suit the crowded scene; the paper's would make the peer slower."""
    return [batch / [15, 0.2, 100, 4] for batch in batches_of(frame)]


def crowded(size: int, seed: int) -> tuple[float, float]:
    """Return the seconds for each pulse among 30 emitters, and among 300."""
    frames = {
        "30 emitters": simulate(crowded_scene(), seed, pulses=size),
        "30 emitters, a tenth of the pulses": simulate(crowded_scene(), seed, pulses=size // 10),
        "300 emitters": simulate(crowded_scene(300), seed, pulses=size),
    }
    scaled, labels = peer_batches(frames["30 emitters"]), {}

    def analysis(name: str) -> None:
        labels[name] = pdwkit.analyze(frames[name].select("toa_us", *FEATURES)).labels

    contenders = {name: lambda name=name: analysis(name) for name in frames}
    contenders["dbscan"] = lambda: [dbscan.DBSCAN(batch, 1.0, 10) for batch in scaled]
    seconds = race(contenders)
    usual = seconds["30 emitters"] / len(frames["30 emitters"])
    rows = []
    for name, frame in {**frames, "dbscan": frames["30 emitters"]}.items():
        scored = pdwkit.score(frame["label"], labels[name]) if name in labels else None
        cost = f"{seconds[name] / len(frame) / usual:.2f}×"
        quality = [scored.ari, scored.recovered] if scored else ["", ""]
        rows.append([name, f"{len(frame):,}", seconds[name], cost, *quality])
    print_table(
        f"Crowded scene {seed} in memory: all of analyze, and the clustering alone of dbscan",
        ["", "pulses", "seconds", "time a pulse against the first", "ARI", "recovered"],
        rows,
    )
    return usual, seconds["300 emitters"] / len(frames["300 emitters"])


def large(size: int) -> None:
    frame = simulate("crowded", SEED, pulses=size).select("toa_us", *FEATURES)
    scaled = peer_batches(frame)
    with TemporaryDirectory() as folder:
        frame.write_parquet(path := Path(folder, "crowded.parquet"))
        # Each turn has a folder of its own: deleting an earlier result is the file system's work.
        outs = (Path(folder, f"out-{turn}") for turn in count())
        seconds = race(
            {
                "analyze in memory": lambda: pdwkit.analyze(frame),
                "the command, Parquet to three files": lambda: command(
                    "analyze", path, "--out", next(outs)
                )(),
                "dbscan": lambda: [dbscan.DBSCAN(batch, 1.0, 10) for batch in scaled],
                "only reading the Parquet file": lambda: pl.read_parquet(path),
            }
        )
    print_race(f"A crowded scene of {len(frame):,} pulses", seconds, len(frame))
