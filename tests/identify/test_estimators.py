import itertools
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from pdwkit.identify import (
    EMTransfer,
    OnlineSVM,
    OnlineTrAdaBoost,
    TrAdaBoostSVM,
    TransferClassifier,
)
from pdwkit.identify.feature_space import residuals
from pdwkit.identify.tradaboost import svm_predictions
from pdwkit.reproduce.transfer_methods import accuracy, batch_svm
from pdwkit.reproduce.transfer_tasks import Task, shift_task

TRANSFER = [TrAdaBoostSVM(), EMTransfer(), OnlineTrAdaBoost(), TransferClassifier()]
CENTRES = np.array([[0, 0], [8, 0], [0, 8], [8, 8]])


def blobs(classes, rows=40, shift=0.0, seed=0):
    X, y = make_blobs([rows] * len(classes), centers=CENTRES[classes] + shift, random_state=seed)
    return X * [1000, 0.01], np.array(classes)[y]


def task_and_labels(kind, per_class, seed=0):
    rng = np.random.default_rng(seed)
    task = shift_task(kind, rng, per_class=60)
    return task, task.draw_labels(per_class, rng)


def supervised(task):
    """What an SVM scores when half of the target is labelled."""
    model = batch_svm(task.target[::2], task.target_labels[::2])
    return 100 * model.score(task.target[1::2], task.target_labels[1::2])


@pytest.mark.parametrize("estimator", [OnlineSVM(), *TRANSFER], ids=repr)
def test_scikit_learn_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40 and not failed


@pytest.mark.parametrize("estimator", TRANSFER, ids=repr)
@pytest.mark.parametrize(
    ("names", "blank", "container"),
    [
        ([0, 1, 2], -1, np.array),
        ([0, 1, 2], None, list),
        ([0.0, 1.0, 2.0], np.nan, np.array),
        (list("abc"), -1, np.array),
        (list("abc"), -1, list),
        (list("abc"), None, np.array),
        (list("abc"), "", np.array),
    ],
)
def test_every_way_to_leave_a_row_unlabelled(estimator, names, blank, container):
    (source, codes), (target, truth) = blobs([0, 1, 2]), blobs([0, 1, 2], shift=1.0, seed=1)
    y = container([names[code] for code in codes] + [blank] * len(target))
    domain = [1] * len(source) + [-1] * len(target)
    model = clone(estimator).fit(np.vstack([source, target]), y, sample_domain=domain)
    assert model.classes_.tolist() == names
    assert model.score(target, np.array(names)[truth]) > 0.95
    assert model.score(np.vstack([source, target]), y) == model.score(source, y[: len(source)])


def test_a_search_is_scored_on_the_labelled_rows():
    task = Task(*blobs([0, 1, 2]), *blobs([0, 1, 2], shift=0.5, seed=1))
    X, y, domain = task.arguments(task.draw_labels(2, np.random.default_rng(0)))
    search = GridSearchCV(TrAdaBoostSVM(2), {"C": [1, 10]}, cv=2).fit(X, y, sample_domain=domain)
    assert search.best_score_ > 0.95


def test_minus_one_counts_in_the_score_without_domains():
    model = TrAdaBoostSVM().fit([[0.0], [1.0], [9.0], [10.0]], [0, 0, 1, 1])
    assert model.score([[0.0], [9.0]], [0, -1]) == 0.5


@pytest.mark.parametrize("estimator", [OnlineSVM(), *TRANSFER], ids=repr)
def test_unlabelled_rows_need_domains(estimator):
    with pytest.raises(ValueError, match="sample_domain"):
        clone(estimator).fit([[0.0], [1.0], [2.0]], ["a", "b", None])


@pytest.mark.parametrize("estimator", TRANSFER, ids=repr)
def test_a_class_that_only_the_target_has(estimator):
    task = Task(*blobs([0, 1, 2]), *blobs([0, 1, 2, 3], shift=0.5, seed=1))
    arguments = task.arguments(task.draw_labels(3, np.random.default_rng(0)))
    model = clone(estimator).fit(*arguments)
    assert np.mean(model.predict(task.target[task.target_labels == 3]) == 3) > 0.9
    again = clone(estimator).fit(*arguments)
    assert np.array_equal(model.predict_proba(task.target), again.predict_proba(task.target))


@pytest.mark.parametrize("estimator", TRANSFER, ids=repr)
def test_bad_arguments_are_refused(estimator):
    with pytest.raises(ValueError, match="No row has a label"):
        clone(estimator).fit([[0.0], [1.0]], [-1, -1], sample_domain=[1, -1])
    with pytest.raises(ValueError, match="sample_domain"):
        clone(estimator).fit([[0.0], [1.0]], [0, 1], sample_domain=[0, 1])
    with pytest.raises(ValueError, match="sample_domain"):
        clone(estimator).fit([[0.0], [1.0], [2.0]], [0, 1, -1], sample_domain=[1, 1, 2])


def test_tradaboost_weights_follow_the_published_rule():
    rows, codes = blobs([0, 1, 2], rows=20)
    # One source row and one target row carry a wrong label in the midst of another class.
    X = np.vstack([rows, [[0, 0]], rows, [[8000, 0]]])
    y = np.concatenate([codes, [1], codes, [2]])
    model = TrAdaBoostSVM(2, C=0.5).fit(X, y, sample_domain=[1] * 61 + [-1] * 61)
    assert model.errors_[0] == pytest.approx(1 / 61)
    assert model.weights_.mean() == pytest.approx(1)
    assert model.weights_[60] / model.weights_[0] == pytest.approx(1 / (1 + np.sqrt(np.log(61))))
    assert model.weights_[-1] / model.weights_[61] == pytest.approx(2 * 60)


def test_tradaboost_is_sound_at_an_error_above_a_half():
    task = Task(*blobs([0, 1, 2]), *blobs([0, 1, 2], seed=1))
    task = Task(task.source, (task.source_labels + 1) % 3, task.target, task.target_labels)
    model = TrAdaBoostSVM().fit(*task.arguments(task.draw_labels(20, np.random.default_rng(1))))
    stuck = TrAdaBoostSVM().fit(np.zeros((9, 1)), [0] * 6 + [0, 1, 2], [1] * 6 + [-1] * 3)
    assert stuck.errors_[0] > 0.5
    assert stuck.predict_proba([[0.0]]).sum() == pytest.approx(1)
    assert model.score(task.target, task.target_labels) > 0.9


def test_em_follows_the_target_and_distrusts_rows_between_classes():
    source, codes = blobs([0, 1], rows=100)
    target, truth = blobs([0, 1], rows=100, shift=np.array([3.5, 0]), seed=1)
    between = (target[truth == 0].mean(axis=0) + target[truth == 1].mean(axis=0)) / 2
    y, domain = [*codes, *[-1] * 201], [1] * 200 + [-1] * 201
    model = EMTransfer().fit(np.vstack([source, target, between]), y, sample_domain=domain)
    assert batch_svm(source, codes).score(target, truth) < 0.9 < 0.99 < model.score(target, truth)
    assert model.trusted_[:-1].mean() > 0.95 and not model.trusted_[-1]


@pytest.mark.parametrize(
    ("kind", "per_class"),
    [*itertools.product(["even", "uneven", "proportional", "many"], [0, 2]), ("misleading", 2)],
)
def test_transfer_comes_near_a_fully_labelled_target(kind, per_class):
    task, labelled = task_and_labels(kind, per_class)
    assert accuracy("TransferClassifier", task, labelled) > supervised(task) - 3


def test_transfer_keeps_up_with_an_svm_on_rings():
    source, codes = make_circles(400, noise=0.08, factor=0.5, random_state=0)
    target, truth = make_circles(400, noise=0.08, factor=0.5, random_state=1)
    task = Task(source, codes, target * [1.2, 0.9] + 3, truth)
    assert accuracy("TransferClassifier", task, np.zeros(400, dtype=bool)) > 97


@pytest.mark.parametrize("seed", range(4))
def test_classes_keep_their_names_when_features_are_strongly_correlated(seed):
    rng = np.random.default_rng(seed)
    task = shift_task("uneven", rng, per_class=80)
    spread = residuals(task.source, task.source_labels).std(axis=0)

    def flattened(rows, labels):
        across = (residuals(rows, labels) / spread).mean(axis=1, keepdims=True)
        return rows - 0.97 * across * spread

    task = replace(
        task,
        source=flattened(task.source, task.source_labels),
        target=flattened(task.target, task.target_labels),
    )
    assert accuracy("TransferClassifier", task, np.zeros(len(task.target), bool)) > 95


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_predictions_by_matrix_products_are_the_svms_own(classes):
    X, y = make_blobs(2000, centers=classes, cluster_std=4, random_state=0)
    svm = SVC(C=10, gamma=0.2).fit(X[:500], y[:500])
    np.testing.assert_array_equal(svm_predictions(svm, X), svm.predict(X))
