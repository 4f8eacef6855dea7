"""What awkward inputs cost for each pulse, beside the crowded scene and at several sizes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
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


def spread_out(size: int) -> pl.DataFrame:
    scene = crowded_scene(1000)
    emitters = replace(scene.emitters[0], bands=1000, sector_deg=(360, 360))
    return simulate(replace(scene, emitters=(emitters,)), SEED, pulses=size)


def identical(size: int, interval_us: float) -> pl.DataFrame:
    values = dict(zip(FEATURES, (9400.0, 1.0, -50.0, 20.0), strict=True))
    return pl.DataFrame({"toa_us": np.arange(size) * interval_us}).with_columns(**values)


INPUTS: dict[str, Callable[[int], pl.DataFrame]] = {
    "crowded": lambda size: simulate(crowded_scene(), SEED, pulses=size),
    "one emitter with 99.7 %": one_dense_emitter,
    "1,000 emitters in three narrow bands": lambda size: simulate(
        crowded_scene(1000), SEED, pulses=size
    ),
    "1,000 emitters, all around and in any band": spread_out,
    "50 % noise": lambda size: simulate(replace(crowded_scene(), false=1.0), SEED, pulses=size),
    "identical but for time": lambda size: identical(size, 100.0),
    "identical, time too": lambda size: identical(size, 0.0),
    "time only, 4 emitters": lambda size: simulate("twins", SEED, pulses=size).select("toa_us"),
    "time only, 30 emitters": lambda size: INPUTS["crowded"](size).select("toa_us"),
}


def run(data: Path | None, quick: bool) -> None:
    sizes = (50_000, 500_000) if quick else (200_000, 2_000_000, 20_000_000)
    print_table(
        "pdwkit.analyze in memory: ns a pulse, and against the crowded scene of that size",
        ["", *(f"{size:,} pulses" for size in sizes)],
        _rows(sizes),
    )


def _rows(sizes: tuple[int, ...]) -> Iterator[list[str]]:
    crowded = {size: _measured(INPUTS["crowded"](size)) for size in sizes}
    for name, make in INPUTS.items():
        yield [name, *(_beside(_measured(make(size)), crowded[size]) for size in sizes)]


def _measured(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(pl.col("^.*_(us|mhz|db|deg)$"))


def _beside(frame: pl.DataFrame, crowded: pl.DataFrame) -> str:
    frames = {"own": frame, "crowded": crowded}
    seconds = race({name: partial(pdwkit.analyze, each) for name, each in frames.items()})
    own, usual = (1e9 * seconds[name] / len(each) for name, each in frames.items())
    return f"{own:,.0f} ({own / usual:.1f}×)"
