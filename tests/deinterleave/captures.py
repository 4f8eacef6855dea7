"""Small captures built by hand, apart from the simulator."""

import numpy as np
import polars as pl

from pdwkit.deinterleave.ledger import Ledger
from pdwkit.deinterleave.sorter import Sorter
from pdwkit.pulses import FEATURES, Pulses


def cycle(rng, levels, span_us, start_us=0.0):
    times = np.cumsum(np.tile(levels, int(span_us / np.sum(levels)) + 1))
    return start_us + rng.uniform(0, levels[0]) + times[times < span_us]


def jittered(rng, interval, share, span_us):
    times = np.cumsum(interval * rng.uniform(1 - share, 1 + share, int(span_us / interval)))
    return times[times < span_us]


def emitter(rng, times, rf=9400.0, pw=1.0, pa=-50.0, aoa=100.0, lost=0.0):
    count = len(times)
    columns = {
        "toa_us": times + rng.normal(0, 0.05, count),
        "rf_mhz": rf + rng.normal(0, 0.4, count),
        "pw_us": pw + rng.normal(0, 0.02, count),
        "pa_db": pa + rng.normal(0, 0.4, count),
        "aoa_deg": (aoa + rng.normal(0, 1.5, count)) % 360,
    }
    return pl.DataFrame(columns).filter(rng.random(count) >= lost)


def noise(rng, count, span_us):
    ranges = [(0, span_us), (2800, 9600), (0.2, 25), (-75, -30), (0, 360)]
    names = ["toa_us", *FEATURES]
    return pl.DataFrame({n: rng.uniform(*r, count) for n, r in zip(names, ranges, strict=True)})


def mix(emitters, false=None, columns=FEATURES):
    """Return the pulses in time order, and the truth."""
    parts = [part.with_columns(label=number) for number, part in enumerate(emitters)]
    parts += [] if false is None else [false.with_columns(label=-1)]
    return as_pulses(pl.concat(parts).sort("toa_us"), columns)


def as_pulses(frame, columns=FEATURES):
    features = {name: frame[name].to_numpy() for name in columns if name in frame.columns}
    return Pulses.of(frame["toa_us"].to_numpy(), **features), frame["label"].to_numpy()


def outcomes(pulses, sorter=None):
    sorter = sorter or Sorter.by_auto()
    return [*sorter.push(pulses), sorter.finish()]


def final_labels(pulses, sorter=None):
    ledger = Ledger(len(pulses))
    for outcome in outcomes(pulses, sorter):
        ledger.record(outcome)
    return ledger.close()
