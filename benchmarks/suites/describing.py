"""What it costs to take in sorted pulses and to describe their emitters, awkward ones included."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, race
from benchmarks.suites.patterns import columns, fed
from pdwkit.pulses import Pulses
from pdwkit.simulate import load_scene, simulate


def run(data: Path | None, quick: bool) -> None:
    """Print the table."""
    count = 500_000 if quick else 5_000_000
    print_table(
        f"Describing {count:,} pulses",
        ["input", "emitters", "ns a pulse, adding", "ms an emitter, describing"],
        (_timed(*case) for case in _cases(count)),
    )


def _cases(count: int) -> Iterator[tuple[str, Pulses, np.ndarray]]:
    crowded = load_scene("crowded")
    for emitters in (30, 300, 1000):
        scene = replace(crowded, emitters=(replace(crowded.emitters[0], count=emitters),))
        yield "crowded", *columns(simulate(scene, 0, pulses=count), "label")
    rng, one = np.random.default_rng(0), np.zeros(count, np.int64)
    toa_us = 100.0 * np.arange(count) + rng.normal(0, 0.05, count)
    rare = np.where(rng.random(count) < 0.003, rng.integers(1, 10, count), 0)
    yield "one has 99.7 %", Pulses.of(toa_us, rf_mhz=rng.normal(9000, 0.4, count)), rare
    yield "all identical", Pulses.of(one, rf_mhz=9000, pw_us=1, pa_db=-40, aoa_deg=10), one
    yield "time only", Pulses.of(toa_us), one
    mode = np.arange(count) // 300 % 4
    switching = Pulses.of(np.cumsum(100 * 1.4**mode), rf_mhz=9000 + 50 * mode)
    yield "a change of mode every 300 pulses", switching, one


def _timed(name: str, pulses: Pulses, labels: np.ndarray) -> list[object]:
    describer = fed(pulses, labels)
    seconds = race({"add": lambda: fed(pulses, labels), "describe": describer.emitters})
    emitters = len(describer.tracks)
    return [
        name,
        emitters,
        1e9 * seconds["add"] / len(pulses),
        1e3 * seconds["describe"] / emitters,
    ]
