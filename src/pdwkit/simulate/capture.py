"""A scene and a seed become a labelled capture."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.errors import PdwkitError, UsageError
from pdwkit.pulses import FEATURES, NO_EMITTER
from pdwkit.simulate.loading import load_scene
from pdwkit.simulate.modes import US_PER_S
from pdwkit.simulate.population import TrueEmitter, arrivals
from pdwkit.simulate.receiver import (
    TOA,
    draw_noise,
    false_pulses,
    false_ranges,
    heard,
    measure,
    report,
)
from pdwkit.simulate.scene import Count, Scene, Value, span
from pdwkit.simulate.transmitter import Transmitter

# About 20 GB as a table in memory, and 60 GB as CSV.
MAX_IN_MEMORY = 2e8
MAX_IN_FILE = 1e9
# Pulses sent in one chunk, roughly: enough that each emitter's share is worth an array call.
_CHUNK_PULSES = 200_000
# New emitters in one chunk, roughly, however few pulses each sends.
_CHUNK_BIRTHS = 1000
# The size of the trial run that finds how many pulses a scene gives.
_TRIAL_PULSES = 300_000
_TRUTH_SCHEMA = {
    "label": pl.Int64,
    "rf_pattern": pl.String,
    "pri_pattern": pl.String,
    "name": pl.String,
    "mode": pl.Int64,
}
_Truth = tuple[int, str | None, str | None, str | None, int | None]
_FALSE: _Truth = (NO_EMITTER, None, None, None, None)


def simulate(
    scene: Scene | str | Path,
    seed: int = 0,
    *,
    pulses: int | None = None,
    emitters: Sequence[TrueEmitter] | None = None,
) -> pl.DataFrame:
    """Return a capture in time order, with the truth beside each pulse.

    `scene` is a `Scene`, the name of a built-in one or a TOML file. `pulses` stretches it in time
    to about that many pulses. `emitters`, from `draw_emitters`, take the place of the scene's own.

    >>> simulate("paper", seed=1)["label"].n_unique()
    43
    """
    chunks = simulate_chunks(scene, seed, pulses=pulses, emitters=emitters, limit=MAX_IN_MEMORY)
    return pl.concat(chunks, rechunk=True)


def simulate_chunks(
    scene: Scene | str | Path,
    seed: int = 0,
    *,
    pulses: int | None = None,
    emitters: Sequence[TrueEmitter] | None = None,
    limit: float = math.inf,
) -> Iterator[pl.DataFrame]:
    """Yield the rows of `simulate` in one chunk or more, in bounded memory.

    A scene that would give more than `limit` pulses is refused at once.
    """
    scene = _prepared(scene, seed, pulses)
    if (size := pulses or _most_pulses(scene, seed)) > limit:
        raise PdwkitError(
            f"The scene would give about {size:.2g} pulses, and the limit is {limit:.0g}. "
            "Check that duration_s is in seconds and pri_us in µs, or ask for fewer pulses."
        )
    return _chunks(scene, seed, emitters)


def draw_emitters(
    scene: Scene | str | Path, seed: int = 0, *, pulses: int | None = None
) -> list[TrueEmitter]:
    """Return the true parameters behind `simulate`; an emitter's place in the list is its label."""
    return list(arrivals(_prepared(scene, seed, pulses), seed))


def _prepared(scene: Scene | str | Path, seed: int, pulses: int | None) -> Scene:
    """Load `scene` if it is a name, and stretch it to about `pulses`."""
    if seed < 0:
        raise UsageError(f"The seed is {seed}; use 0 or more.")
    scene = scene if isinstance(scene, Scene) else load_scene(scene)
    if pulses is None:
        return scene
    if pulses < 1:
        raise UsageError(f"{pulses} pulses were asked for; ask for 1 or more.")
    # The second trial is long enough to average over beams and over emitters that come and go.
    factor = min(1.0, _TRIAL_PULSES / max(_most_pulses(scene, seed), 1))
    for size in (min(pulses, _TRIAL_PULSES), pulses):
        received = sum(len(chunk) for chunk in _chunks(_stretched(scene, factor), seed))
        if not received:
            raise PdwkitError("The scene gives no pulses, so it cannot be stretched. Check it.")
        factor *= size / received
    return _stretched(scene, factor)


def _first(scene: Scene, coming: Iterator[TrueEmitter]) -> list[TrueEmitter]:
    """Take the emitters that replace no other."""
    return list(itertools.islice(coming, sum(spec.count for spec in scene.emitters)))


def _most_pulses(scene: Scene, seed: int) -> float:
    """Estimate the pulses of a scene if none were lost, without making any."""
    duration_us = scene.duration_s * US_PER_S
    specs = [spec for spec in scene.emitters for _ in range(spec.count)]
    sent = sum(
        _rate(e) * duration_us
        if spec.lifetime_s
        else min(_rate(e) * max(min(e.stop_us, duration_us) - e.start_us, 0), e.pulses)
        for spec, e in zip(specs, _first(scene, arrivals(scene, seed)), strict=True)
    )
    return sent * (1 + scene.false) + scene.false_per_s * scene.duration_s


def _stretched(scene: Scene, factor: float) -> Scene:
    """Scale when things start and stop. Rates, beams, modes and lifetimes stay as they are."""

    def times[V: (Value, Value | None)](value: V) -> V:
        return value if value is None else (span(value)[0] * factor, span(value)[1] * factor)

    def counts(value: Count | None) -> Count | None:
        if value is None:
            return None
        low, high = span(value)
        return math.ceil(low * factor), math.ceil(high * factor)

    emitters = tuple(
        replace(
            spec,
            start_s=times(spec.start_s),
            stop_s=times(spec.stop_s),
            pulses=spec.pulses if spec.lifetime_s else counts(spec.pulses),
        )
        for spec in scene.emitters
    )
    return replace(scene, emitters=emitters, duration_s=max(scene.duration_s * factor, 1e-6))


def _rate(emitter: TrueEmitter) -> float:
    """Return the pulses sent in a µs by the busiest mode."""
    return 1 / min(mode.mean_interval_us for mode in emitter.modes)


def _chunks(
    scene: Scene, seed: int, emitters: Sequence[TrueEmitter] | None = None
) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng([seed, 0])
    noise = draw_noise(rng, scene.receiver)
    if emitters is None:
        coming = arrivals(scene, seed)
        emitters = _first(scene, coming)
    else:
        coming = iter(())
    ranges = false_ranges(emitters, scene.receiver)
    blank = [] if any(emitter.name for emitter in emitters) else ["name"]
    blank += [] if any(spec.modes for spec in scene.emitters) else ["mode"]
    for start_us, end_us, runs in _windows(scene, emitters, coming):
        truths = [*(truth for truth, _ in runs), _FALSE]
        sent = np.concatenate([np.empty((5, 0)), *(values for _, values in runs)], axis=1)
        source = np.repeat(np.arange(len(runs)), [values.shape[1] for _, values in runs])
        measured = sent.copy() if scene.false_like_emitters else sent
        measure(rng, measured, scene.receiver, noise)
        kept = heard(measured, scene.receiver) & (rng.random(len(source)) >= scene.lost)
        false = false_pulses(rng, scene, ranges, sent[:, kept], (start_us, end_us))
        measure(rng, false, scene.receiver, noise)
        false = false[:, heard(false, scene.receiver)]

        values = np.concatenate([measured[:, kept], false], axis=1)
        source = np.concatenate([source[kept], np.full(false.shape[1], len(runs))])
        # Noise must not carry a pulse into the next chunk's time.
        values[TOA].clip(start_us, end_us, out=values[TOA])
        order = np.argsort(values[TOA], kind="stable")
        values = values.take(order, axis=1)
        report(rng, values, scene.receiver)
        yield _frame(scene, values, truths, source[order]).drop(blank)


def _windows(
    scene: Scene, first: Sequence[TrueEmitter], coming: Iterator[TrueEmitter]
) -> Iterator[tuple[float, float, list[tuple[_Truth, FloatArray]]]]:
    """Yield each stretch of time with the runs of pulses that were sent in it."""
    on_air = [Transmitter(emitter) for emitter in first]
    waiting = next(coming, None)
    start_us, duration_us = 0.0, scene.duration_s * US_PER_S
    births = sum(s.count / span(s.lifetime_s)[1] for s in scene.emitters if s.lifetime_s)
    longest_us = _CHUNK_BIRTHS / births * US_PER_S if births else math.inf
    while start_us < duration_us:
        rate = scene.false_per_s / US_PER_S
        rate += (1 + scene.false) * sum(_rate(source.emitter) for source in on_air)
        end_us = start_us + _CHUNK_PULSES / rate if rate else math.inf
        if not scene.false_per_s:  # then a long silence needs no chunks of its own
            end_us = max(end_us, min((source.next_us for source in on_air), default=0))
        end_us = min(end_us, start_us + longest_us, duration_us)
        runs: list[tuple[_Truth, FloatArray]] = []
        while waiting is not None and waiting.start_us < end_us:
            on_air.append(Transmitter(waiting))
            waiting = next(coming, None)
        for source in on_air:
            emitter = source.emitter
            for number, values in source.until(end_us):
                mode = emitter.modes[number]
                truth = (emitter.label, mode.rf.shape, mode.pri.shape, emitter.name, number)
                runs.append((truth, values))
        yield start_us, end_us, runs
        on_air = [source for source in on_air if not source.finished]
        start_us = end_us


def _frame(
    scene: Scene, values: FloatArray, truths: list[_Truth], source: IntArray
) -> pl.DataFrame:
    columns = {"toa_us": values[TOA]}
    columns |= {n: values[1 + i] for i, n in enumerate(FEATURES) if n in scene.receiver.columns}
    truth = pl.DataFrame(truths, schema=_TRUTH_SCHEMA, orient="row")
    return pl.DataFrame(columns, nan_to_null=True).hstack(truth[source])
