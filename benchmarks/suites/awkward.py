"""What awkward inputs cost for each pulse, beside the crowded scene and at two sizes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import pdwkit
from benchmarks.harness import print_table, race
from benchmarks.suites.sorting import SEED, crowded_scene
from pdwkit.pulses import FEATURES
from pdwkit.simulate import simulate


def one_dense_emitter(size: int) -> pl.DataFrame:
    others = simulate(crowded_scene(), SEED, pulses=round(0.003 * size))
    rng, count = np.random.default_rng(SEED), size - len(others)
    usual = {"rf_mhz": (9400, 0.5), "pw_us": (0.2, 0.01), "pa_db": (-40, 0.5), "aoa_deg": (20, 1.5)}
    dense = pl.DataFrame(
        {"toa_us": np.linspace(0, others["toa_us"].max(), count)}
        | {name: rng.normal(*usual[name], count) for name in FEATURES}
    )
    return pl.concat([dense, others.select(dense.columns)]).sort("toa_us")


def identical(size: int, interval_us: float) -> pl.DataFrame:
    values = dict(zip(FEATURES, (9400.0, 1.0, -50.0, 20.0), strict=True))
    return pl.DataFrame({"toa_us": np.arange(size) * interval_us}).with_columns(**values)


INPUTS: dict[str, Callable[[int], pl.DataFrame]] = {
    "crowded": lambda size: simulate(crowded_scene(), SEED, pulses=size),
    "one emitter with 99.7 %": one_dense_emitter,
    "1,000 emitters": lambda size: simulate(crowded_scene(1000), SEED, pulses=size),
    "50 % noise": lambda size: simulate(replace(crowded_scene(), false=1.0), SEED, pulses=size),
    "identical but for time": lambda size: identical(size, 100.0),
    "identical, time too": lambda size: identical(size, 0.0),
    "time only, 4 emitters": lambda size: simulate("twins", SEED, pulses=size).select("toa_us"),
    "time only, 30 emitters": lambda size: INPUTS["crowded"](size).select("toa_us"),
}


def run(data: Path | None, quick: bool) -> None:
    sizes = (100_000, 1_000_000) if quick else (500_000, 5_000_000)
    costs: dict[str, list[float]] = {name: [] for name in INPUTS}
    for size in sizes:
        frames = {name: make(size) for name, make in INPUTS.items()}
        frames = {
            name: frame.select(pl.col("^.*_(us|mhz|db|deg)$")) for name, frame in frames.items()
        }
        work = {name: lambda frame=frame: pdwkit.analyze(frame) for name, frame in frames.items()}
        for name, seconds in race(work, rounds=2).items():
            costs[name].append(seconds / len(frames[name]))
    usual = costs["crowded"]
    print_table(
        "pdwkit.analyze in memory: ns a pulse, and against the crowded scene of that size",
        ["", *(f"{size:,} pulses" for size in sizes), "time at ten times the size"],
        (
            [
                name,
                *(f"{1e9 * a:,.0f} ({a / b:.1f}×)" for a, b in zip(cost, usual, strict=True)),
                f"{10 * cost[1] / cost[0]:.1f}×",
            ]
            for name, cost in costs.items()
        ),
    )
