import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from pdwkit.deinterleave import box_dbscan
from pdwkit.errors import UsageError


def random_case(seed):
    rng = np.random.default_rng(seed)
    axes, count = rng.integers(1, 6), rng.integers(1, 700)
    centres = rng.uniform(-20, 20, (rng.integers(1, 8), axes))
    points = centres[rng.integers(len(centres), size=count)]
    points += rng.normal(0, rng.uniform(0.1, 3), points.shape)
    points[: count // 8] = rng.uniform(-20, 20, (count // 8, axes))
    if seed % 3 == 0:  # ties at exactly the threshold, and repeated points
        points = np.round(points)
    return points, 2.0 ** rng.integers(-1, 3, axes), int(rng.integers(1, 70))


def assert_same_as(reference, labels, distances):
    core = np.isin(np.arange(len(labels)), reference.core_sample_indices_)
    assert np.array_equal(labels < 0, reference.labels_ < 0)
    pairs = set(zip(labels[core], reference.labels_[core], strict=True))
    assert len(pairs) == len(set(labels[core])) == len(set(reference.labels_[core]))
    for border in np.flatnonzero(~core & (labels >= 0)):
        assert labels[border] in labels[core & (distances[border] <= 1)]


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_scikit_learn(seed):
    points, reach, min_pulses = random_case(seed)
    reference = DBSCAN(1, min_samples=min_pulses, metric="chebyshev").fit(points / reach)
    labels = box_dbscan(points, reach, min_pulses)
    assert_same_as(reference, labels, (np.abs(points[:, None] - points) / reach).max(axis=2))


@pytest.mark.parametrize("seed", range(30))
def test_agrees_with_scikit_learn_on_an_axis_that_wraps(seed):
    points, reach, min_pulses = random_case(seed)
    periods = np.full(len(reach), np.inf)
    periods[0] = period = [3.0, 11.0, 25.0, 6.5][seed % 4]
    apart = np.abs(points[:, None] - points)
    apart[..., 0] = np.minimum(apart[..., 0] % period, -apart[..., 0] % period)
    distances = (apart / reach).max(axis=2)
    reference = DBSCAN(1, min_samples=min_pulses, metric="precomputed").fit(distances)
    assert_same_as(reference, box_dbscan(points, reach, min_pulses, periods=periods), distances)


def test_a_million_pulses_in_one_box():
    points = np.random.default_rng(0).uniform(0.6, 1.4, (1_000_000, 4))
    assert not box_dbscan(points, [1, 1, 1, 1]).any()


def test_full_cells_whose_boxes_touch_but_whose_points_do_not():
    along = np.random.default_rng(0).uniform(0, 1, 200_000)
    strip = np.column_stack([along, 1 - along])
    labels = box_dbscan(np.vstack([strip, strip + 1.01]), [1, 1])
    assert np.array_equal(labels, np.repeat([0, 1], len(strip)))


def test_zero_and_infinite_thresholds_and_no_points():
    points = np.array([[1, 0], [1, 1e9], [1 + 1e-12, 5], [1e300, 0]])
    assert box_dbscan(points, [0, np.inf], 2).tolist() == [0, 0, -1, -1]
    assert box_dbscan(np.zeros((0, 3)), [1, 1, 1]).shape == (0,)


def test_leaves_its_input_alone():
    points = np.array([[-10.0], [350.0]])
    assert box_dbscan(points, [1], 2, periods=[360]).tolist() == [0, 0]
    assert points[0, 0] == -10


@pytest.mark.parametrize(
    ("points", "thresholds", "min_pulses"),
    [([1, 2], [1], 1), ([[np.nan]], [1], 1), ([[1]], [1, 2], 1), ([[1]], [-1], 1), ([[1]], [1], 0)],
)
def test_refuses_nonsense(points, thresholds, min_pulses):
    with pytest.raises(UsageError):
        box_dbscan(points, thresholds, min_pulses)
