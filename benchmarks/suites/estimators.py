"""How long the transfer estimators take, beside plain SVMs and a Gaussian mixture."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.harness import print_table, race
from pdwkit.reproduce.transfer_methods import METHODS, accuracy
from pdwkit.reproduce.transfer_tasks import shift_task


def run(data: Path | None, quick: bool) -> None:
    small, large = (_seconds(per_class) for per_class in (100, 300 if quick else 1000))
    print_table(
        "Fitting with two labels a class, and naming the other target rows, ms",
        ["", "100 rows a class", "300 rows" if quick else "1,000 rows"],
        ([name, 1000 * small[name], 1000 * large[name]] for name in small),
    )


def _seconds(per_class: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    task = shift_task("even", rng, per_class)
    labelled = task.draw_labels(2, rng)
    mixture = GaussianMixture(len(set(task.source_labels)), covariance_type="tied", random_state=0)
    contenders = {method: partial(accuracy, method, task, labelled) for method in METHODS}
    return race(contenders | {"GaussianMixture": partial(mixture.fit_predict, task.target)}, 2)
