"""A simulated capture on its way to a file or a pipe."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator

import polars as pl

from pdwkit.io.messages import counted, printable
from pdwkit.io.spill import gathered
from pdwkit.io.tables import check_table_path, write_table
from pdwkit.progress import Progress
from pdwkit.pulses import NO_EMITTER
from pdwkit.simulate.capture import MAX_IN_FILE, simulate_chunks
from pdwkit.simulate.modes import US_PER_S
from pdwkit.simulate.scene import Scene

# In real time, pulses leave in parcels of this length.
_TICK_US = 20_000.0

log = logging.getLogger("pdwkit")


def write_file(scene: Scene, seed: int, size: int | None, path: str, progress: Progress) -> None:
    """Write a capture of about `size` pulses, and say what it holds."""
    check_table_path(path)
    chunks = simulate_chunks(scene, seed, pulses=size, limit=MAX_IN_FILE)
    labels: set[int] = set()
    pulses = 0

    def counting() -> Iterator[pl.DataFrame]:
        nonlocal pulses
        for chunk in chunks:
            pulses += len(chunk)
            labels.update(chunk["label"].unique())
            progress("Simulating", pulses, size)
            yield chunk

    write_table(gathered(counting(), size), path)
    emitters = counted(len(labels - {NO_EMITTER}), "emitter")
    log.info("%s: %s, %s.", printable(path), counted(pulses, "pulse"), emitters)
    if silent := set(range(sum(spec.count for spec in scene.emitters))) - labels:
        log.warning(
            "%d of the scene's emitters gave no pulse. Check pa_db against sensitivity_db, "
            "start_s against duration_s, and rf_mhz against sweep_mhz.",
            len(silent),
        )


def write_stream(chunks: Iterable[pl.DataFrame], real_time: bool) -> None:
    """Write CSV to stdout, at once or as the pulses' times come."""
    start = time.monotonic()
    header = True
    for chunk in chunks:
        ticks = chunk.group_by(pl.col("toa_us") // _TICK_US, maintain_order=True)
        for part in (part for _, part in ticks) if real_time else [chunk]:
            if real_time:
                time.sleep(max(start + part["toa_us"][-1] / US_PER_S - time.monotonic(), 0))
            sys.stdout.buffer.write(part.write_csv(include_header=header).encode())
            sys.stdout.buffer.flush()
            header = False
