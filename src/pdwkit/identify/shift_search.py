"""Finding the best fit of the shift model: many starts, then moves out of local optima."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.identify.domains import one_hot
from pdwkit.identify.shift_model import Mixtures, Problem, joined

# The most (trial, component, row) cells in one batch of trials, which bounds time and memory.
_CELLS = 1_200_000
_FEWEST_TRIALS = 8
# Starts pair each of so many of the target's largest clusters with each component.
_ANCHORS = 4
# Starts are blurred, so that centres a little off still find their rows.
_BLUR = 2.0
# Components are tried at so many of the places that the fit explains worst.
_SITES = 3
_ROUNDS = 6
# So many new namings are tried, anchored on so many components at most. With the gain taken as 1,
# a centre is off by about the noise.
_RENAMINGS = 16
_MOST_ANCHORED = 16
_UNKNOWN_GAIN_VARIANCE = 0.5
# The search runs twice. Moving the centres as one at first keeps them in order; setting them free
# at once keeps a large retuned class from dragging the rest along.
_RIGID_STEPS = (5, 1)
_START_STEPS = 10
# A move must gain this much log-evidence to earn another round.
_WORTHWHILE = 1.0


def clusters(rows: FloatArray, count: int, rng: np.random.RandomState) -> IntArray:
    """Return each row's cluster by a few rounds of k-means, numbered from 0 with none empty."""
    centres, _ = kmeans_plusplus(rows, min(count, len(rows)), random_state=rng)
    for _ in range(8):
        nearest = cdist(rows, centres, "sqeuclidean").argmin(axis=1)
        found = np.unique(nearest, return_inverse=True)[1]
        centres = group_means(rows, found)
    return found


def group_means(rows: FloatArray, groups: IntArray) -> FloatArray:
    """Return the mean row of each group; no group may be empty."""
    members = one_hot(groups, int(groups.max()) + 1)
    return np.asarray(members.T @ rows / members.sum(axis=0)[:, None])


def search(problem: Problem, rng: np.random.RandomState) -> Mixtures:
    """Return the one trial with the most evidence."""
    return joined([_attempt(problem, steps, rng) for steps in _RIGID_STEPS]).best(1)


def _attempt(problem: Problem, rigid_steps: int, rng: np.random.RandomState) -> Mixtures:
    most = max(_FEWEST_TRIALS, _CELLS // problem.allowed.size)
    sites = clusters(problem.rows, 2 * len(problem.centres), rng)
    trials = problem.improve(_starts(problem, sites, most, rng), rigid_steps, rigid=True)
    trials = problem.improve(trials, _START_STEPS - rigid_steps).best(8)
    best = problem.improve(joined([trials, _from_labels(problem)]), 15).best(1)
    for _ in range(_ROUNDS):
        moves = problem.improve(_moves(problem, best, sites, most, rng), 4).best(8)
        rivals = problem.improve(joined([best, moves]), 15)
        best = rivals.best(1)
        if best.evidence[0] < rivals.evidence[0] + _WORTHWHILE:
            break
    return best


def _starts(problem: Problem, sites: IntArray, most: int, rng: np.random.RandomState) -> Mixtures:
    rows, source = problem.rows, problem.centres[problem.in_source]
    largest = np.argsort(-np.bincount(sites), kind="stable")[:_ANCHORS]
    anchored = (group_means(rows, sites)[largest, None] - source).reshape(-1, rows.shape[1])
    scale = np.maximum(rows.std(axis=0), 1.0) / problem.spread
    centre = rows.mean(axis=0)
    plain = [centre - scale * source.mean(axis=0), centre - source.mean(axis=0), 0 * centre]
    offsets = np.vstack([*plain, rng.permutation(anchored)])[:most]
    gains = np.ones_like(offsets)
    gains[0] = scale
    return problem.start(gains, offsets, _BLUR)


def _from_labels(problem: Problem) -> Mixtures:
    """Start with each component at its labelled rows, which is right if the source misleads."""
    labelled = problem.allowed & ~problem.allowed.all(axis=0)
    has = labelled.any(axis=1)
    means = labelled[has] @ problem.rows / labelled[has].sum(axis=1, keepdims=True)
    moves = (means - problem.centres[has])[problem.in_source[has]]
    offset = np.median(moves, axis=0) if len(moves) else np.zeros(problem.rows.shape[1])
    start = problem.start(np.ones((2, len(offset))), np.stack([offset, offset]), 1.0)
    start.centres[0, has] = means
    return start


def _moves(
    problem: Problem, best: Mixtures, sites: IntArray, most: int, rng: np.random.RandomState
) -> Mixtures:
    """Return trials that each drop a component, put it elsewhere, or rename them all."""
    components = len(problem.centres)
    rows, expected = problem.rows, problem.expected(best.gain, best.offset)[0]
    own = (np.linalg.solve(best.covariance[0], rows.T).T * rows).sum(axis=1) / 2
    fit = best.log_odds(rows)[0].max(axis=0) - own
    surprise = np.bincount(sites, fit.mean() - fit) / np.sqrt(np.bincount(sites))
    places = group_means(rows, sites)[np.argsort(-surprise, kind="stable")[:_SITES]]

    which = np.tile(np.arange(components), 2 + len(places))
    centres = np.vstack([expected, expected, np.repeat(places, components, axis=0)])
    counts = np.where(np.arange(len(which)) < components, 0.0, len(rows) / (2 * components))
    chosen = rng.permutation(len(which))[:most]
    trials = best.take(np.zeros(len(chosen), dtype=np.int64))
    trials.centres[np.arange(len(chosen)), which[chosen]] = centres[chosen]
    trials.counts[np.arange(len(chosen)), which[chosen]] = counts[chosen]

    return joined([trials, _renamings(problem, best)])


def _renamings(problem: Problem, best: Mixtures) -> Mixtures:
    """Return trials that keep the fitted centres and give them other components' names.

    A wrong naming bends the shift to suit itself, so besides the fitted shift, each one that
    carries some component onto one of the largest clusters is tried.
    """
    largest = np.argsort(-best.counts[0], kind="stable")[:_ANCHORS]
    anchored = best.centres[0, largest, None] - problem.centres[problem.in_source][:_MOST_ANCHORED]
    offsets = np.vstack([best.offset, *anchored])
    gains = np.vstack([best.gain, np.ones_like(offsets[1:])])
    labelled = ~problem.allowed.all(axis=0)
    claims = problem.allowed[:, labelled] / problem.allowed[:, labelled].sum(axis=0)
    by_labels = best.log_odds(problem.rows[labelled])[0] @ claims.T
    doubt = np.diag(best.covariance[0]) / best.counts[0, :, None, None]
    orders, totals = [], []
    for trial, expected in enumerate(problem.expected(gains, offsets)):
        # Here the first axis runs over the fitted centres, each under every component's name.
        moves, blur = best.centres[0, :, None] - expected, _UNKNOWN_GAIN_VARIANCE * (trial > 0)
        densities, _ = problem.move_densities(moves, doubt + blur, best.move_shares)
        fits = (np.log(densities.sum(axis=0)).sum(axis=2) + by_labels).T
        orders.append(linear_sum_assignment(fits, maximize=True))
        totals.append(fits[orders[-1]].sum() if trial else np.inf)
    chosen = np.argsort(-np.array(totals), kind="stable")[:_RENAMINGS]
    order = np.array([orders[trial][1] for trial in chosen])
    trials = best.take(np.zeros(len(chosen), dtype=np.int64))
    return trials._replace(
        centres=best.centres[0][order],
        counts=best.counts[0][order],
        gain=gains[chosen],
        offset=offsets[chosen],
    )
