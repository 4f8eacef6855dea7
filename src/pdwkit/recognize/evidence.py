"""The numbers by which the classifier judges the shapes fitted to trains.

Each function returns columns, with a value for each train or for each row of the series.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray
from pdwkit.recognize.levels import LevelsByRow
from pdwkit.recognize.repeats import Repeats
from pdwkit.recognize.series import Series
from pdwkit.recognize.study import Study
from pdwkit.recognize.waves import Waves
from pdwkit.timing.alignment import Alignments
from pdwkit.timing.robust import SD_PER_MAD
from pdwkit.timing.rows import Ordered

# Changes whenever the numbers below do, so that a model trained on others is refused.
EVIDENCE_VERSION = 1
# How many numbers there are.
RF_EVIDENCE, PRI_EVIDENCE = 106, 108
# The fundamental holds 61 % of a sawtooth's variance and more of the others'; below this share
# there is no wave to fit.
_LEAST_STRENGTH = 0.15
# Beyond this, the ratio to the floor says how many decimals a file has, and nothing of a pattern.
_FAR_ABOVE_FLOOR = 5.0
_SHARES = np.array([0.0, 0.03, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.97, 1.0])[:, None]

Columns = list[NDArray[Any]]


@np.errstate(all="ignore")
def evidence_of(study: Study) -> list[tuple[list[int], FloatArray]]:
    """Return, for frequency and then for PRI, the trains that have evidence and a row for each.

    Each number is scaled to lie around -2 to 2. None depends on the unit of time. One is the
    spread in MHz, as only its size can tell agility from noise in a few pulses.
    """
    series, levels, repeats = study.series, study.levels, study.repeats
    study.waves.fit(strong := repeats.strength >= _LEAST_STRENGTH)
    timing = np.array(_timing_evidence(study.aligned))[:, series.train]
    shapes = np.array([
        *_spread_evidence(series),
        *_step_evidence(series),
        *_level_evidence(series, levels),
        *_repeat_evidence(series, repeats, levels),
        *np.where(strong, _wave_evidence(series, study.waves, repeats, levels), 0.0),
    ])  # fmt: skip
    coarseness = series.step / series.sd / 2
    extremes = np.log(series.ordered.quantile(1.0) / series.ordered.quantile(0.0))
    rf = [np.log(series.sd) / 4, coarseness]
    pri = [np.log(series.sd / series.mean) / 3, coarseness, np.minimum(extremes, 3), extremes > 0.6]
    found = []
    for own, scale in ((series.is_rf, rf), (~series.is_rf, pri)):
        evidence = np.concatenate([timing, scale, shapes]).T[own].clip(-6, 6)
        evidence[np.isnan(evidence)] = 0.0
        found.append((study.trains[series.train[own]].tolist(), evidence))
    return found


def _timing_evidence(aligned: Alignments) -> Columns:
    """Describe what was explained away. Real losses are geometric; data in intervals is not."""
    rows, counts, shares = aligned.rows, aligned.counts, aligned.shares()
    links, lost = rows.count(aligned.back > 0), shares.lost
    short = np.array([rows.count(counts == count) for count in (1, 2, 3)]) / links
    expected = (1 - shares.breaks) * (1 - lost) * lost ** np.arange(3)[:, None]
    surprise = (short - expected) / np.sqrt((expected + 0.01) / links)
    span_us = rows.sum(aligned.links_us() * (counts > 0))
    chance = -np.log(span_us / links) - 1
    return [
        3 * shares.breaks,
        *(3 * short),
        3 * rows.count(counts > 3) / links,
        *np.arcsinh(surprise / 2),
        3 * lost,
        5 * shares.false,
        np.log1p(links * shares.breaks) / 2,
        5 * rows.count(aligned.doubtful) / links,
        np.where(span_us > 0, np.arcsinh(aligned.score / rows.sizes - chance), 0.0),
        np.log(rows.sizes) / 2 - 2,
        aligned.frame_pulses > 0,
        aligned.frame_pulses > 16,
    ]


def _spread_evidence(series: Series) -> Columns:
    """Noise is normal, agility is flat, and a sinusoid crowds its ends."""
    rows, bulk = series.rows, series.scale(series.bulk)
    squares, quantiles, size = np.square(bulk.table), bulk.quantile(_SHARES), bulk.sizes
    kurtosis = bulk.sum(squares * squares) / size
    flatness = np.log(4.13 / np.maximum(quantiles[-1] - quantiles[0], 0.1))
    return [
        np.log(rows.sizes) / 2 - 2,
        np.log(np.minimum(series.sd / series.floor, _FAR_ABOVE_FLOOR)),
        10 * (1 - size / rows.sizes),
        *quantiles / 2,
        2 * np.log(0.1 + kurtosis / 2.4),
        np.arcsinh((kurtosis - 2.3) * np.sqrt(size) / 3),
        np.arcsinh(bulk.sum(squares * bulk.table) / np.sqrt(6 * size)),
        np.arcsinh(flatness * size / 4),
        np.log1p(series.stretch[rows.lasts] - series.stretch[rows.starts]) / 2,
    ]


def _step_evidence(series: Series) -> Columns:
    """Steps from one pulse to the next tell waves apart even where no fit holds."""
    rows, floor = series.rows, series.scaled_floor
    steps = np.where(series.follows, rows.steps(series.scaled), np.nan)
    ordered, bends = rows.ordered(steps), rows.ordered(np.abs(rows.steps(steps)))
    usual = np.maximum(rows.ordered(np.abs(steps)).median(), floor)
    columns = [
        *np.arcsinh(ordered.quantile(_SHARES) / usual) / 2,
        np.log(usual) / 2,
        np.log(np.maximum(SD_PER_MAD * bends.median(), floor)) / 2,
        2 * _neighbours(series, series.scaled.clip(-3, 3)) / ordered.sizes,
        2 * (rows.count(steps > 0) - rows.count(steps < 0)) / ordered.sizes,
        np.log(bends.sizes) / 2 - 1,
    ]
    return list(np.where(bends.sizes >= 2, columns, 0.0))


def _neighbours(series: Series, values: FloatArray) -> FloatArray:
    """Add up the products of values of pulses that were sent one after the other."""
    products = values * series.follows
    products[1:] *= values[:-1]
    return series.rows.sum(products)


def _level_evidence(series: Series, levels: LevelsByRow) -> Columns:
    """Include how often a level is held, and how often it is left after a single pulse."""
    rows, follows, count, noise = series.rows, series.follows, levels.count, levels.noise
    gaps = np.fmax(
        Ordered.of(np.diff(levels.centres)).at(np.array([0 * count, (count - 1) // 2])), 0
    )
    moved = follows & (np.abs(rows.steps(series.scaled)) > rows.spread(5 * noise))
    moves, alone = rows.count(moved), rows.count(moved & np.roll(moved, 1))
    # Against one normal level, whose log likelihood at unit variance is -1.42.
    gain = levels.gain + 1.42
    return [
        np.log(count),
        count > 16,
        np.log(noise) / 2,
        np.arcsinh(2 * gain),
        np.arcsinh(gain * rows.sizes / 10),
        *np.log1p(gaps / noise) / 2,
        5 * (1 - np.fmax(levels.sizes, 0).sum(axis=1) / rows.sizes),
        np.fmin.reduce(levels.sizes, axis=1) / np.fmax.reduce(levels.sizes, axis=1),
        2 * moves / np.maximum(rows.count(follows), 1),
        np.log1p(moves) / 2,
        2 * alone / np.maximum(rows.count(follows & np.roll(follows, 1)), 1),
        2 * alone / (moves + 1),
    ]


def _repeat_evidence(series: Series, repeats: Repeats, levels: LevelsByRow) -> Columns:
    cycle, misfits = repeats.cycle_pulses, np.log(repeats.misfit)
    at_cycle = np.arange(len(cycle)), cycle
    misfit, pairs = misfits[at_cycle], repeats.pairs[at_cycle]
    return [
        *misfits.T[1:4] / 2,
        misfit / 2,
        misfits[:, 2:17].min(axis=1) / 2,
        misfits[:, 17:].min(axis=1) / 2,
        np.arcsinh((misfit - Ordered.of(misfits[:, 1:]).median()) * np.sqrt(pairs) / 4),
        misfit - np.log(levels.noise),
        np.log(cycle) - 2,
        cycle < 6,
        cycle > 16,
        np.log1p(pairs) / 2 - 1,
        2 * np.minimum(repeats.strength, 1.5),
        np.log(repeats.period_pulses) - 3,
        np.log(repeats.period_pulses / series.rows.sizes) / 2,
    ]


def _wave_evidence(series: Series, waves: Waves, repeats: Repeats, levels: LevelsByRow) -> Columns:
    """Compare the waves, and ask of the best whether it leaves anything but noise."""
    rows, size, each = series.rows, series.rows.sizes, np.arange(len(series.rows))
    best = waves.noise.argmin(axis=0)
    noise, period_pulses = waves.noise[best, each], 1 / waves.rate[best, each]
    # NumPy's logarithm and sine are several times as fast in single precision.
    all_errors = (waves.residuals * rows.spread(1 / noise)).astype(np.float32)
    costs = rows.sum(np.log(1 + all_errors * all_errors / 9))
    errors = all_errors[rows.spread(best), np.arange(rows.edges[-1])].clip(-4, 4)
    energy = rows.sum(errors * errors) + 1e-9
    phases = waves.phases(best)
    angles = np.float32(2 * np.pi * np.array([[2], [3]])) * (phases - np.rint(phases)).astype(
        np.float32
    )
    harmonics = rows.sum(errors * np.cos(angles)) ** 2 + rows.sum(errors * np.sin(angles)) ** 2
    return [
        np.ones(len(rows)),
        *np.log(waves.noise) / 2,
        *np.arcsinh(3 * np.log(waves.noise / noise)),
        *np.log1p(costs - costs.min(axis=0)) / 2,
        np.log(period_pulses) - 3,
        (period_pulses - 5.5).clip(-1, 1),
        (period_pulses / 200 - 1).clip(0, 3),
        np.arcsinh(np.log(size / period_pulses)),
        np.log(waves.amplitude[best, each]),
        np.log(noise / levels.noise),
        np.log(noise / repeats.misfit[each, repeats.cycle_pulses]),
        np.log(np.minimum(noise / series.scaled_floor, _FAR_ABOVE_FLOOR)),
        10 * rows.count(np.abs(errors) == 4) / size,
        np.log1p(harmonics.sum(axis=0) / energy) / 2,
        2 * _neighbours(series, errors) / energy * size / (rows.count(series.follows) + 1),
        3 * (series.piece[rows.lasts] - series.piece[rows.starts] + 4) / size,
    ]
