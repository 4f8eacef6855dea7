"""Pattern recognition and measurement: accuracy, calibration, modes and scans.

Models that `pdwkit train` wrote to build/models/ are scored beside the default one.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import print_table
from pdwkit.emitters import Emitter
from pdwkit.pulses import FEATURES, RF, Pulses
from pdwkit.recognize.describer import Describer
from pdwkit.recognize.models import default_model, load_model
from pdwkit.recognize.verdicts import PatternModel, Verdict
from pdwkit.simulate import draw_emitters, load_scene, simulate
from pdwkit.simulate.scene import PRI_PATTERNS, RF_PATTERNS
from pdwkit.simulate.trains import Train, random_train

MODELS = Path("build/models")
BLOCK_PULSES = 65_536
SURE = 0.9
CHANGES = ("pri_us", "rf_mhz", "pri_pattern", "rf_pattern")
LOSSES = ((0.0, 0.0), (0.1, 0.05), (0.2, 0.05), (0.3, 0.1), (0.5, 0.1))


def run(data: Path | None, quick: bool) -> None:
    """Print every table."""
    repeats = 2 if quick else 10
    models = {"default": default_model()}
    models |= {path.stem: load_model(path) for path in sorted(MODELS.glob("*.safetensors"))}
    print_table(
        "Both patterns right, %, on 256 pulses sent",
        ["lost, false", *models],
        ([f"{lost:.0%}, {false:.0%}", *_accuracies(models, trains(repeats, 256, lost, false))]
         for lost, false in LOSSES),
    )  # fmt: skip
    print_table(
        "Both patterns right, %, on clean trains",
        ["pulses", *models],
        ([sent, *_accuracies(models, trains(repeats, sent))] for sent in (16, 32, 64, 128, 512)),
    )
    example = trains(1, 64)[0]
    _calibration([train for sent in range(16, 65, 6) for train in trains(repeats // 2, sent)])
    print_table(
        "Measured within tolerance, %, on 256 pulses sent",
        ["lost, false", *dict(_checks(example, describe_one(example.pulses)))],
        ([f"{lost:.0%}, {false:.0%}", *_measured(trains(repeats, 256, lost, false))]
         for lost, false in LOSSES[:4]),
    )  # fmt: skip
    print_table(
        "Scenes, grouped by the truth",
        ["scene", "emitters", "mode count right", "patterns right", "scanning", "scan within 2 %",
         "wrong scans"],
        (_scene(name, range(1 if quick else 5))
         for name in ("crowded", "wideband", "poor_receiver", "modes")),
    )  # fmt: skip
    print_table(
        "One change of mode, after 300 to 5,000 pulses, with 10 % lost and 5 % false",
        ["what changes", "two modes, %", "median error of the change, pulses"],
        (_changes(what, 4 * repeats) for what in CHANGES),
    )
    if data:
        print_table(
            "Reference trains",
            ["file", "both right", "pri_us within 1 %", "staggers within 0.5 %"],
            _reference(data / "trains"),
        )


def trains(repeats: int, sent: int, lost: float = 0.0, false: float = 0.0) -> list[Train]:
    """Draw `repeats` trains for each pair of patterns."""
    rng = np.random.default_rng([sent, round(100 * lost)])
    pairs = list(itertools.product(RF_PATTERNS, PRI_PATTERNS)) * repeats
    return [random_train(rng, rf, pri, sent, lost, false) for rf, pri in pairs]


def describe_one(pulses: Pulses) -> Emitter:
    """Describe pulses that are all one emitter's."""
    return fed(pulses, np.zeros(len(pulses), np.int64)).emitters()[0]


def fed(pulses: Pulses, labels: np.ndarray) -> Describer:
    """Return a describer that has taken the pulses in blocks, as from a file."""
    describer = Describer()
    for start in range(0, len(pulses), BLOCK_PULSES):
        describer.add(pulses[start : start + BLOCK_PULSES], labels[start : start + BLOCK_PULSES])
    return describer


def columns(frame: pl.DataFrame, label: str) -> tuple[Pulses, np.ndarray]:
    """Return the pulses of a table, and a column of labels."""
    features = {name: frame[name] for name in FEATURES if name in frame.columns}
    return Pulses.of(frame["toa_us"], **features), frame[label].to_numpy().astype(np.int64)


def _right(verdict: Verdict | Emitter, train: Train) -> bool:
    return (verdict.rf_pattern, verdict.pri_pattern) == (train.rf.shape, train.pri.shape)


def _accuracies(models: dict[str, PatternModel], drawn: Sequence[Train]) -> Iterator[str]:
    for model in models.values():
        verdicts = model.classify([train.pulses for train in drawn])
        yield f"{100 * np.mean(list(map(_right, verdicts, drawn, strict=True))):.1f}"


def _calibration(drawn: Sequence[Train]) -> None:
    verdicts = default_model().classify([train.pulses for train in drawn])
    right = np.array(list(map(_right, verdicts, drawn, strict=True)))
    sure = np.array([min(v.rf_confidence or 0, v.pri_confidence or 0) >= SURE for v in verdicts])
    print(
        f"Clean trains of 16 to 64 pulses: {sure.mean():.1%} answered with both confidences at "
        f"{SURE} or more, and {right[sure].mean():.1%} of those right\n"
    )
    answers = np.array([
        (confidence, name == truth.shape)
        for v, train in zip(verdicts, drawn, strict=True)
        for name, confidence, truth in (
            (v.rf_pattern, v.rf_confidence, train.rf), (v.pri_pattern, v.pri_confidence, train.pri)
        )
        if name != "unknown"
    ])  # fmt: skip
    bands = itertools.pairwise((0.55, 0.7, 0.9, 0.99, 1.01))
    within = [answers[(answers[:, 0] >= low) & (answers[:, 0] < high)] for low, high in bands]
    print_table(
        "Calibration on them",
        ["answers", "mean confidence", "right"],
        ([len(band), *band.mean(axis=0).tolist()] for band in within),
    )


def same_cycle(found: Sequence[float] | None, true: Sequence[float], share: float) -> bool:
    """Say whether the levels agree in order, wherever the cycle is taken to start."""
    if found is None or len(found) != len(true):
        return False
    return any(np.allclose(np.roll(found, turn), true, share, 0) for turn in range(len(true)))


def _checks(train: Train, found: Emitter) -> Iterator[tuple[str, bool | None]]:
    """Yield each measured value's name and whether it is right, or None if it does not apply."""
    pri, rf, sent = train.pri, train.rf, train.sent_index[train.sent_index >= 0]
    stagger, dwell = pri.shape == "stagger", pri.shape == "dwell_switch"
    mean_us = pri.mean if stagger else pri.at(np.arange(sent[0], sent[-1])).mean()
    yield "pri_us 1 %", abs((found.pri_us or 0) / mean_us - 1) < 0.01
    levels_right = same_cycle(found.pri_levels_us, pri.levels, 0.005)
    yield "stagger levels 0.5 %", levels_right if stagger else None
    yield "dwell levels 0.5 %", levels_right if dwell and sum(pri.dwells) < 200 else None
    holds_right = same_cycle(found.pri_dwell_pulses, pri.dwells, 0.25)
    yield "dwell lengths 25 %", holds_right if dwell and sum(pri.dwells) < 120 else None
    period_right = abs((found.pri_period_pulses or 0) / (pri.period_pulses or 1) - 1) < 0.02
    yield "period 2 %", period_right if pri.period_pulses else None
    true_swing = np.ptp(pri.at(np.arange(1000))) if pri.shape.startswith("ramp") else pri.swing
    swing_right = abs(np.ptp(found.pri_range_us or 0) - true_swing) < 0.1 * true_swing
    yield "swing 10 %", swing_right if pri.swing and not pri.levels else None
    heard = np.unique(rf.at(sent))
    channels = found.rf_levels_mhz or ()
    hops_right = len(channels) == len(heard) and np.allclose(
        channels, heard, 0, 3 * train.rf_noise_mhz
    )
    yield "hop channels", hops_right if rf.levels else None
    lost = 1 - len(sent) / (sent[-1] - sent[0] + 1)
    yield (
        "lost share 2 points",
        found.lost_share is not None and abs(found.lost_share - lost) < 0.02,
    )


def _measured(drawn: Sequence[Train]) -> Iterator[str]:
    rows = [[ok for _, ok in _checks(train, describe_one(train.pulses))] for train in drawn]
    for column in zip(*rows, strict=True):
        yield f"{100 * np.mean([ok for ok in column if ok is not None]):.1f}"


def _scene(name: str, seeds: range) -> list[object]:
    """Scan periods are counted for the emitters that were heard for three turns or more."""
    totals = np.zeros(6, np.int64)
    for seed in seeds:
        frame, truths = simulate(name, seed), draw_emitters(load_scene(name), seed)
        for found in fed(*columns(frame, "label")).emitters():
            own = frame.filter(pl.col("label") == found.id)
            true = set(own.select("rf_pattern", "pri_pattern").unique().iter_rows())
            modes = own["mode"].n_unique() if "mode" in own.columns else 1
            beam = truths[found.id].beam
            scan_us = beam.period_us if beam else np.inf
            scanning = found.last_toa_us - found.first_toa_us > 3 * scan_us
            close = abs((found.scan_period_us or 0) / scan_us - 1) < 0.02
            named = {(mode.rf_pattern, mode.pri_pattern) for mode in found.modes}
            wrong = found.scan_period_us is not None and not close
            totals += [
                1,
                len(found.modes) == modes,
                named == true,
                scanning,
                scanning and close,
                wrong,
            ]
    return [name, *totals.tolist()]


def _changes(what: str, count: int) -> list[object]:
    """Change one thing only: the mean interval, the centre frequency, or a pattern."""
    errors = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        rf, pri = rng.permutation(RF_PATTERNS), rng.permutation(PRI_PATTERNS)
        first = {"pri_us": 1000.0, "rf_mhz": 9000.0, "pri_pattern": pri[0], "rf_pattern": rf[0]}
        other = {"pri_us": 1300.0, "rf_mhz": 9300.0, "pri_pattern": pri[1], "rf_pattern": rf[1]}
        steady = {"toa_noise_us": 0.05, "rf_noise_mhz": 0.4, "rf_swing_mhz": (60.0, 400.0)}
        before, after = (
            random_train(
                np.random.default_rng(seed), sent=int(rng.integers(300, 5000)), lost=0.1,
                false=0.05, **steady, **mode,
            ).pulses
            for mode in (first, first | {what: other[what]})
        )  # fmt: skip
        toa_us = np.append(before.toa_us, after.toa_us + before.toa_us[-1])
        rf_mhz = np.append(before.features[:, RF], after.features[:, RF])
        modes = describe_one(Pulses.of(toa_us, rf_mhz=rf_mhz)).modes
        if len(modes) == 2:
            change = np.searchsorted(toa_us, max(mode.first_toa_us for mode in modes))
            errors.append(abs(change - len(before)))
    return [what, f"{100 * len(errors) / count:.0f}", float(np.median(errors))]


def _reference(folder: Path) -> Iterator[list[object]]:
    clean = pl.read_parquet(folder / "clean.parquet").partition_by("train", as_dict=True)
    for path in sorted(folder.glob("*.parquet")):
        named, means, staggers = [], [], []
        for found in fed(*columns(pl.read_parquet(path), "train")).emitters():
            true = clean[found.id,]
            patterns, intervals = (
                true.select("rf_pattern", "pri_pattern").row(0),
                np.diff(true["toa_us"]),
            )
            named.append((found.rf_pattern, found.pri_pattern) == patterns)
            means.append(abs((found.pri_us or 0) / intervals.mean() - 1) < 0.01)
            if patterns[1] == "stagger":
                misfits = np.array([np.std(intervals[n:] - intervals[:-n]) for n in range(2, 17)])
                size = 2 + int(np.argmax(misfits < 2 * misfits.min()))
                levels = [intervals[slot::size].mean() for slot in range(size)]
                staggers.append(same_cycle(found.pri_levels_us, levels, 0.005))
        yield [path.stem, *(f"{100 * np.mean(each):.1f}" for each in (named, means, staggers))]
