import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs, make_moons

from pdwkit.identify import OnlineSVM
from pdwkit.identify.online_kernels import STRETCH
from pdwkit.reproduce.transfer_methods import batch_svm


def moons(rows, seed):
    X, y = make_moons(rows, noise=0.25, random_state=seed)
    return X * [500, 0.1] + [9400, 1], y


def test_one_pass_ends_near_a_batch_svm():
    (X, y), test = moons(1500, 0), moons(2000, 1)
    assert OnlineSVM().fit(X, y).score(*test) > batch_svm(X, y).score(*test) - 0.01


def test_classes_that_arrive_one_after_another_are_not_forgotten():
    X, y = load_digits(return_X_y=True)
    model = OnlineSVM()
    for digit in range(9, -1, -1):
        model.partial_fit(X[::2][y[::2] == digit], [f"digit {digit}"] * sum(y[::2] == digit))
    score = model.score(X[1::2], [f"digit {digit}" for digit in y[1::2]])
    assert score > batch_svm(X[::2], y[::2]).score(X[1::2], y[1::2]) - 0.02


def test_only_a_row_that_violates_the_kkt_conditions_changes_the_model():
    X, y = make_blobs(300, centers=[[0, 0], [6, 0]], random_state=0)
    model = OnlineSVM().fit(X, y)
    before, updates = model.predict_proba(X), model.n_updates_
    model.partial_fit([[0.0, 0.0]], [0])
    assert np.allclose(model.predict_proba(X), before, rtol=0, atol=1e-12)
    assert model.n_updates_ == updates
    model.partial_fit([[3.5, 0.0]], [0])
    assert np.abs(model.predict_proba(X) - before).max() > 0.01
    assert model.n_updates_ == updates + 1


@pytest.mark.parametrize("budget", [40, 2000])
def test_kept_margins_equal_a_direct_sum_and_chunks_change_nothing(budget):
    X, y = make_blobs(500, centers=4, cluster_std=3.0, random_state=0)
    whole, rowwise = OnlineSVM(budget=budget).fit(X, y), OnlineSVM(budget=budget)
    for row, label in zip(X, y, strict=True):
        rowwise.partial_fit([row], [label], classes=y[:20])
    assert np.allclose(whole.predict_proba(X), rowwise.predict_proba(X))

    machine = whole._machine
    kept = machine.counts[0]
    rows, codes, alphas = machine.rows[:kept], machine.codes[:kept], machine.alphas[:, :kept]
    for i, own in enumerate(codes):
        kernel = np.exp(-((rows - rows[i]) ** 2) @ machine.moments[STRETCH] ** 2)
        for other in set(codes) - {own}:
            direct = kernel @ (alphas[other] * (codes == own) - alphas[own] * (codes == other))
            assert machine.margins[other, i] == pytest.approx(direct, abs=0.01)


def test_the_budget_bounds_the_support_vectors():
    (X, y), test = moons(5000, 0), moons(2000, 1)
    model = OnlineSVM(budget=100).fit(X, y)
    assert len(model.support_vectors_) <= 100
    assert model.score(*test) > 0.9


@pytest.mark.parametrize(
    ("X", "y"), [([[np.nan, 0.0]], [0]), ([[0.0]], [0]), ([[0.0, 0.0]], ["a"]), ([[0, 0]], [0.5])]
)
def test_a_bad_row_is_refused_and_changes_nothing(X, y):
    model = OnlineSVM().fit([[0.0, 0.0], [1.0, 1.0]], [-1, 1])
    with pytest.raises(ValueError, match=r"NaN|features|mix text|label type"):
        model.partial_fit(X, y)
    assert model.predict([[0.0, 0.0], [1.0, 1.0]]).tolist() == [-1, 1]
