"""The numbers by which the classifier judges the shapes fitted to a train."""

import math

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.recognize.levels import Levels
from pdwkit.recognize.repeats import Repeats
from pdwkit.recognize.series import Series
from pdwkit.recognize.study import Fits, Study
from pdwkit.recognize.waves import WAVES, Wave
from pdwkit.timing.alignment import Alignment
from pdwkit.timing.robust import median, robust_sd

# Changes whenever the numbers below do, so that a model trained on others is refused.
EVIDENCE_VERSION = 1
# How many numbers there are.
RF_EVIDENCE, PRI_EVIDENCE = 106, 108
# The fundamental holds 61 % of a sawtooth's variance and more of the others'; below this share
# there is no wave to fit.
_LEAST_STRENGTH = 0.15
# Beyond this, the ratio to the floor says how many decimals a file has, and nothing of a pattern.
_FAR_ABOVE_FLOOR = 5.0
_SHARES = np.array([0.0, 0.03, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.97, 1.0])


def evidence_of(studied: Study) -> tuple[FloatArray | None, FloatArray | None]:
    """Return the evidence on frequency and on PRI, where there is any.

    Each number is scaled to lie around -2 to 2. None depends on the unit of time. One is the
    spread in MHz, as only its size can tell agility from noise in a few pulses.
    """
    if studied.alignment is None:
        return None, None
    timing = _timing_evidence(studied.alignment)
    rf = pri = None
    if fits := studied.rf:
        scale = [math.log(fits.series.sd) / 4, fits.step / fits.series.sd / 2]
        rf = _fit_evidence(fits, [*timing, *scale])
    if fits := studied.pri:
        series = fits.series
        extremes = math.log(series.values.max() / series.values.min())
        scale = [math.log(series.sd / series.mean) / 3, fits.step / series.sd / 2]
        pri = _fit_evidence(fits, [*timing, *scale, min(extremes, 3.0), extremes > 0.6])
    return rf, pri


def _timing_evidence(alignment: Alignment) -> list[float]:
    """Describe what was explained away. Real losses are geometric; data in intervals is not."""
    links = max(len(alignment.counts), 1)
    tally = np.bincount(np.minimum(alignment.counts, 4), minlength=5) / links
    lost = alignment.lost_share
    expected = (1 - tally[0]) * (1 - lost) * lost ** np.arange(3)
    surprise = (tally[1:4] - expected) / np.sqrt((expected + 0.01) / links)
    span_us = float(alignment.links_us[alignment.counts > 0].sum())
    chance = -math.log(span_us / links) - 1 if span_us else 0.0
    return [
        *(3 * tally),
        *np.arcsinh(surprise / 2),
        3 * lost,
        5 * alignment.false_share,
        math.log1p(links * tally[0]) / 2,
        5 * np.count_nonzero(alignment.doubtful) / links,
        math.asinh(alignment.score / alignment.received - chance) if span_us else 0.0,
        math.log(alignment.received) / 2 - 2,
        alignment.frame_pulses > 0,
        alignment.frame_pulses > 16,
    ]


def _fit_evidence(fits: Fits, context: list[float]) -> FloatArray:
    series, levels, repeats = fits.series, fits.levels, fits.repeats
    shapes = WAVES if repeats.strength >= _LEAST_STRENGTH else ()
    evidence = np.array([
        *context,
        *_spread_evidence(series),
        *_step_evidence(series),
        *_level_evidence(series, levels),
        *_repeat_evidence(series, repeats, levels),
        *_wave_evidence(series, {shape: fits.wave(shape) for shape in shapes}, repeats, levels),
    ])  # fmt: skip
    evidence[np.isnan(evidence)] = 0.0
    return np.asarray(evidence.clip(-6, 6))


def _quantiles(ordered: FloatArray) -> FloatArray:
    return np.asarray(ordered[(_SHARES * (len(ordered) - 1) + 0.5).astype(np.int64)])


def _spread_evidence(series: Series) -> list[float]:
    """Noise is normal, agility is flat, and a sinusoid crowds its ends."""
    bulk = (series.bulk - series.mean) / series.sd
    squares = bulk * bulk
    kurtosis = float(squares @ squares) / len(bulk)
    flatness = math.log(4.13 / max(bulk[-1] - bulk[0], 0.1))
    return [
        math.log(len(series)) / 2 - 2,
        math.log(min(series.sd / series.floor, _FAR_ABOVE_FLOOR)),
        10 * (1 - len(bulk) / len(series)),
        *_quantiles(bulk) / 2,
        2 * math.log(0.1 + kurtosis / 2.4),
        math.asinh((kurtosis - 2.3) * math.sqrt(len(bulk)) / 3),
        math.asinh(float(squares @ bulk) / math.sqrt(6 * len(bulk))),
        math.asinh(flatness * len(bulk) / 4),
        math.log1p(series.stretch[-1] - series.stretch[0]) / 2,
    ]


def _step_evidence(series: Series) -> list[float]:
    """Steps from one pulse to the next tell waves apart even where no fit holds."""
    floor, adjacent = series.floor / series.sd, series.adjacent
    all_steps = series.scaled[1:] - series.scaled[:-1]
    steps = all_steps[adjacent]
    bends = (all_steps[1:] - all_steps[:-1])[adjacent[1:] & adjacent[:-1]]
    if len(bends) < 2:
        return [0.0] * (len(_SHARES) + 5)
    usual = max(median(np.abs(steps)), floor)
    clipped = np.clip(series.scaled, -3, 3)
    return [
        *np.arcsinh(_quantiles(np.sort(steps)) / usual) / 2,
        math.log(usual) / 2,
        math.log(max(robust_sd(bends), floor)) / 2,
        2 * float((clipped[1:] * clipped[:-1]) @ adjacent) / len(steps),
        2 * float(np.sign(steps).sum()) / len(steps),
        math.log(len(bends)) / 2 - 1,
    ]


def _level_evidence(series: Series, levels: Levels) -> list[float]:
    """Include how often a level is held, and how often it is left after a single pulse."""
    count, adjacent = len(levels.centres), series.adjacent
    gaps = np.sort(levels.centres[1:] - levels.centres[:-1]) if count > 1 else np.zeros(1)
    moved = np.abs(series.scaled[1:] - series.scaled[:-1]) > 5 * levels.noise
    triples = adjacent[1:] & adjacent[:-1]
    alone = np.count_nonzero(triples & moved[1:] & moved[:-1])
    moves = np.count_nonzero(moved & adjacent)
    # Against one normal level, whose log likelihood at unit variance is -1.42.
    gain = levels.gain + 1.42
    return [
        math.log(count),
        count > 16,
        math.log(levels.noise) / 2,
        math.asinh(2 * gain),
        math.asinh(gain * len(series) / 10),
        math.log1p(gaps[0] / levels.noise) / 2,
        math.log1p(gaps[len(gaps) // 2] / levels.noise) / 2,
        5 * (1 - levels.sizes.sum() / len(series)),
        levels.sizes.min() / levels.sizes.max(),
        2 * moves / max(int(adjacent.sum()), 1),
        math.log1p(moves) / 2,
        2 * alone / max(int(triples.sum()), 1),
        2 * alone / (moves + 1),
    ]


def _repeat_evidence(series: Series, repeats: Repeats, levels: Levels) -> list[float]:
    cycle, misfit = repeats.cycle_pulses, np.log(repeats.misfit)
    return [
        *misfit[1:4] / 2,
        misfit[cycle] / 2,
        misfit[2:17].min() / 2,
        misfit[17:].min() / 2,
        math.asinh((misfit[cycle] - median(misfit[1:])) * math.sqrt(repeats.pairs[cycle]) / 4),
        misfit[cycle] - math.log(levels.noise),
        math.log(cycle) - 2,
        cycle < 6,
        cycle > 16,
        math.log1p(repeats.pairs[cycle]) / 2 - 1,
        2 * min(repeats.strength, 1.5),
        math.log(repeats.period_pulses) - 3,
        math.log(repeats.period_pulses / len(series)) / 2,
    ]


def _wave_evidence(
    series: Series, waves: dict[str, Wave], repeats: Repeats, levels: Levels
) -> list[float]:
    """Compare the waves, and ask of the best whether it leaves anything but noise."""
    if not waves:
        return [0.0] * (3 * len(WAVES) + 13)
    best = min(waves.values(), key=lambda wave: wave.noise)
    costs = [
        float(np.log1p((wave.residuals / (3 * best.noise)) ** 2).sum()) for wave in waves.values()
    ]
    errors = np.clip(best.residuals / best.noise, -4, 4)
    energy = float(errors @ errors) + 1e-9
    turn = np.exp(2j * np.pi * best.phases)
    harmonics = abs(errors @ turn**2) ** 2 + abs(errors @ turn**3) ** 2
    pairs = np.count_nonzero(series.adjacent)
    alike = float((errors[1:] * errors[:-1]) @ series.adjacent) / energy * len(errors) / (pairs + 1)
    return [
        1.0,
        *(math.log(wave.noise) / 2 for wave in waves.values()),
        *(math.asinh(3 * math.log(wave.noise / best.noise)) for wave in waves.values()),
        *(math.log1p(cost - min(costs)) / 2 for cost in costs),
        math.log(best.period_pulses) - 3,
        min(max(best.period_pulses - 5.5, -1.0), 1.0),
        min(max(best.period_pulses / 200 - 1, 0.0), 3.0),
        math.asinh(math.log(len(series) / best.period_pulses)),
        math.log(best.amplitude),
        math.log(best.noise / levels.noise),
        math.log(best.noise / repeats.misfit[repeats.cycle_pulses]),
        math.log(min(best.noise * series.sd / series.floor, _FAR_ABOVE_FLOOR)),
        10 * np.count_nonzero(np.abs(errors) == 4) / len(errors),
        math.log1p(harmonics / energy) / 2,
        2 * alike,
        3 * (series.piece[-1] - series.piece[0] + 4) / len(series),
    ]
