"""A long stream in tenths: `python -m benchmarks.soak --pulses 500000000`. Linux and macOS."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import cyclopts
import numpy as np

import pdwkit
from benchmarks.harness import print_table
from pdwkit.deinterleave.auto.sorter import BATCH_PULSES
from pdwkit.simulate import Scene, load_scene, simulate_chunks


def coming_and_going(lifetime_s: float) -> Scene:
    """Return 30 emitters at a time, which stay for about `lifetime_s`, and 5 % noise."""
    scene = load_scene("endless")
    emitters = replace(scene.emitters[0], lifetime_s=(0.2 * lifetime_s, 1.8 * lifetime_s))
    return replace(scene, emitters=(emitters,))


def peak_mb() -> float:
    """Return the most memory that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def soak(*, pulses: int = 20_000_000, lifetime_s: float = 100.0, seed: int = 0) -> None:
    """Print the CPU time of the pipeline alone, and the memory of it and the simulator together."""
    header = ["tenth", "M pulses a CPU second", "p99 / median", "peak MB", "new", "remembered"]
    scene = replace(coming_and_going(lifetime_s), duration_s=pulses / 1e3)
    print_table(f"{pulses:,} pulses", header, _tenths(scene, pulses, seed))


def _tenths(scene: Scene, pulses: int, seed: int) -> Iterator[list[object]]:
    pipeline, tenth, rows = pdwkit.Pipeline(), 1, 0
    seconds: list[float] = []
    kinds: Counter[str] = Counter()
    for chunk in simulate_chunks(scene, seed):
        for part in chunk.iter_slices(BATCH_PULSES):
            start = time.process_time()
            found = pipeline.push(part)
            seconds.append(time.process_time() - start)
            kinds.update(event["event"] for event in found)
        if (read := pipeline.reading.rows) >= tenth * pulses // 10:
            tail = float(np.percentile(seconds, 99) / np.median(seconds))
            rate = (read - rows) / sum(seconds) / 1e6
            yield [tenth, rate, tail, round(peak_mb()), kinds["new"], len(pipeline.sightings)]
            tenth, rows, seconds, kinds = tenth + 1, read, [], Counter()
            if tenth > 10:
                return


if __name__ == "__main__":
    cyclopts.run(soak)
