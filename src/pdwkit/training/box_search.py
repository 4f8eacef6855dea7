"""The search over box thresholds, by the first paper's score."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import optuna
from optuna.distributions import FloatDistribution

from pdwkit.errors import PdwkitError
from pdwkit.grouping import members_of
from pdwkit.progress import Progress, silent
from pdwkit.pulses import AOA, FEATURES, FULL_CIRCLE_DEG, NO_EMITTER
from pdwkit.training.episodes import Episode, Tally, sort
from pdwkit.training.search import Outcome, Space, Trial, search

# A box narrower than a tight emitter's spread leaves its pulses without neighbours, and one this
# many times a wide emitter's spread already holds all of them.
_NARROWEST, _WIDEST = 1.0, 10.0
_TIGHT_PERCENTILE, _WIDE_PERCENTILE = 10, 90


def search_box(
    episodes: Sequence[Episode],
    space: Space,
    *,
    min_pulses: int,
    batch: int,
    trials: int,
    seed: int,
    record: Path,
    progress: Progress = silent,
) -> list[Trial]:
    """Search `space`, whose keys are threshold names, on all the episodes.

    A trial is pruned once it could not match the best accuracy so far even if every episode that
    remains were sorted perfectly, so pruning never loses the winner.
    """
    pulses = sum(len(episode.truth) for episode in episodes)

    def objective(trial: optuna.Trial) -> Outcome:
        to_match = min(trial.study.best_value, 100.0) if trial.number else 0.0
        if trial.number == 0:  # compiling must not count as the time that batches take
            sort(episodes[0], trial.params, min_pulses, batch)
        tally = Tally()
        for count, episode in enumerate(episodes, 1):
            tally += sort(episode, trial.params, min_pulses, batch).tally
            if count < len(episodes) and 100 * (1 - tally.wrong / pulses) < to_match:
                return Outcome(tally.accuracy, pruned=True)
        return Outcome(tally.score)

    crc = 0
    for episode in episodes:
        crc = zlib.crc32(episode.truth.data, zlib.crc32(episode.pulses.features.data, crc))
    name = f"box {min_pulses} {batch} {dict(space)} data {crc}"
    return search(
        space, objective, trials=trials, seed=seed, record=record, name=name, progress=progress
    )


def space_for(episodes: Sequence[Episode]) -> Mapping[str, FloatDistribution]:
    """Return a range for each measured feature, from how widely the true emitters spread in it."""
    spreads: dict[str, list[float]] = {}
    for episode in episodes:
        for rows in members_of(episode.truth, int(episode.truth.max(initial=NO_EMITTER)) + 1):
            for axis, values in enumerate(episode.pulses.features[rows].T):
                known = values[np.isfinite(values)]
                if len(known):
                    known = np.unwrap(known, period=FULL_CIRCLE_DEG) if axis == AOA else known
                    spreads.setdefault(FEATURES[axis], []).append(float((known - known[0]).std()))
    if not spreads:
        raise PdwkitError(
            "No pulse has both a true emitter and a frequency, width, amplitude or bearing, so "
            "there is no threshold to tune. Check --truth and --column."
        )
    everything = np.concatenate([episode.pulses.features for episode in episodes])
    space = {}
    for feature, found in spreads.items():
        varying = [spread for spread in found if spread > 0]
        if not varying:  # free of noise, so any box within the gaps between values will do
            gaps = np.diff(np.unique(everything[:, FEATURES.index(feature)]))
            varying = [float(np.nanmin(gaps, initial=1.0)) / (2 * _WIDEST)]
        tight, wide = np.percentile(varying, [_TIGHT_PERCENTILE, _WIDE_PERCENTILE]).tolist()
        name = feature.partition("_")[0]
        space[name] = FloatDistribution(_NARROWEST * tight, _WIDEST * wide, log=True)
    return space
