"""A long stream in tenths: `python -m benchmarks.soak --pulses 500000000`. Linux and macOS.

The work of a tenth depends on the emitters that it happens to hold. So the last two tenths repeat
the first two, whose emitters have been forgotten by then: the last and the second differ only in
what came before them.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.queues import Queue

import cyclopts
import numpy as np
import polars as pl

import pdwkit
from benchmarks.harness import print_table
from pdwkit.deinterleave.auto.sorter import BATCH_PULSES
from pdwkit.pulses import FEATURES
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
    """Print the pipeline's CPU time and memory. The simulator has a process of its own."""
    scene = replace(coming_and_going(lifetime_s), duration_s=pulses / 1e3)
    batches = -(-pulses // (10 * BATCH_PULSES))
    context = multiprocessing.get_context("spawn")
    queue = context.Queue(16)
    context.Process(target=_send, args=(scene, seed, batches, queue), daemon=True).start()
    header = ["tenth", "M pulses a CPU second", "p99 / median", "peak MB", "new", "remembered"]
    print_table(f"{10 * batches * BATCH_PULSES:,} pulses", header, _tenths(queue, batches))


def _send(scene: Scene, seed: int, batches: int, queue: Queue) -> None:
    start_us = 0.0
    for tenths in (8, 2):
        for _, batch in zip(range(tenths * batches), _batches(scene, seed), strict=False):
            batch = batch.with_columns(pl.col("toa_us") + start_us)
            queue.put(batch)
        start_us = batch["toa_us"][-1]


def _batches(scene: Scene, seed: int) -> Iterator[pl.DataFrame]:
    rest = []
    for chunk in simulate_chunks(scene, seed):
        *whole, last = pl.concat([*rest, chunk.select("toa_us", *FEATURES)]).iter_slices(
            BATCH_PULSES
        )
        yield from (batch.rechunk() for batch in whole)
        rest = [last]


def _tenths(queue: Queue, batches: int) -> Iterator[list[object]]:
    pipeline = pdwkit.Pipeline()
    for tenth in range(1, 11):
        seconds, new = [], 0
        for _ in range(batches):
            batch, start = queue.get(timeout=60), time.process_time()
            found = pipeline.push(batch)
            seconds.append(time.process_time() - start)
            new += sum(event["event"] == "new" for event in found)
        tail = float(np.percentile(seconds, 99) / np.median(seconds))
        rate = batches * BATCH_PULSES / sum(seconds) / 1e6
        yield [tenth, rate, tail, round(peak_mb()), new, len(pipeline.sightings)]


if __name__ == "__main__":
    cyclopts.run(soak)
