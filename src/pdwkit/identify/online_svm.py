"""The second paper's online learner."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import check_scalar, gen_batches
from sklearn.utils.validation import validate_data

from pdwkit.arrays import FloatArray
from pdwkit.identify.domains import Classifier, check_labels
from pdwkit.identify.online_kernels import KEPT, ORIGIN, STRETCH, WORK_ROWS, Machine, learn

# Log-odds for each unit of margin: a row on the margin is on its side 19 times in 20.
_ODDS_PER_MARGIN = 3.0
# Rows are predicted in blocks of about this many kernel values, to bound the memory.
_BLOCK_VALUES = 1_000_000
_NOT_FINITE = "Input X contains NaN or infinity."
_PLAIN = (np.ndarray, list)


class OnlineSVM(Classifier):
    """An RBF SVM, one against one, that learns a row at a time and takes new classes as they come.

    A row that meets the KKT conditions leaves every boundary as it is. Features are standardised
    with the spreads seen so far. The result does not depend on how the rows are cut into calls.

    Args:
        C: The penalty for a row inside the margin.
        gamma: The kernel's width on standardised features; "scale" is 1 / their number.
        budget: The most rows that are kept. Memory is 4 bytes × budget².
        random_state: Unused: the order of the rows alone decides.

    Attributes:
        n_updates_: How many rows violated the KKT conditions.

    >>> model = OnlineSVM().partial_fit([[0.0], [1.0], [9.0], [10.0]], list("aabb"))
    >>> model.partial_fit([[20.0]], ["c"]).predict([[0.5], [9.5], [19.0]]).tolist()
    ['a', 'b', 'c']
    """

    def __init__(
        self,
        *,
        C: float = 10.0,
        gamma: float | str = "scale",
        budget: int = 2000,
        random_state: int | None = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.budget = budget
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, then learn the rows in one pass."""
        self._forget()
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more rows. `classes` may announce classes, but none has to be announced."""
        # scikit-learn's checks cost many times what a row does, so plain arrays go round them.
        if type(X) in _PLAIN and "_machine" in self.__dict__ and self._unnamed:
            rows, labels = np.asarray(X), np.asarray(y)
            if (
                rows.dtype.kind in "iuf"
                and labels.dtype.kind in "biuU"
                and labels.ndim == 1
                and rows.shape == (len(labels) or -1, self.n_features_in_)
            ):
                return self._learn(rows, labels, 1.0, classes)
        rows, labels = validate_data(self, X, y, reset="_machine" not in self.__dict__)
        check_labels(labels)
        return self._learn(rows, labels, 1.0, classes)

    @property
    def support_vectors_(self) -> FloatArray:
        """The kept rows that some boundary rests on, unscaled."""
        return self._machine.rows[self._machine.alphas.any(axis=0)]

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return probabilities coupled from the pairs' margins; the vote's winner has the most."""
        rows = self._rows(X)
        cost = len(self._machine.codes) + len(self.classes_) ** 2
        blocks = gen_batches(len(rows), max(1, _BLOCK_VALUES // cost))
        shares = np.vstack([self._vote(rows[block]) for block in blocks])
        return shares[:, [self._codes[label] for label in self.classes_.tolist()]]

    def _vote(self, rows: FloatArray) -> FloatArray:
        machine = self._machine
        kept, classes = machine.counts[KEPT], len(machine.sizes)
        mean, stretch = machine.moments[[ORIGIN, STRETCH]]
        kernel = rbf_kernel((rows - mean) * stretch, (machine.rows[:kept] - mean) * stretch, 1.0)
        pulls = np.empty((len(rows), classes, classes))
        for code in range(classes):
            own = np.flatnonzero(machine.codes[:kept] == code)
            pulls[:, code] = kernel[:, own] @ machine.alphas[:, own].T
        learnt = machine.sizes > 0
        margins = np.where(learnt, pulls - pulls.transpose(0, 2, 1), np.inf)
        losses = logsumexp(-_ODDS_PER_MARGIN * margins, axis=2)
        shares: FloatArray = softmax(np.where(learnt, -losses, -np.inf), axis=1)
        votes = np.where(learnt, (margins > 0).sum(axis=2), -1)
        each, winner = np.arange(len(rows)), (votes + shares / 2).argmax(axis=1)
        favourite = shares.argmax(axis=1)
        shares[each, winner], shares[each, favourite] = (
            shares[each, favourite],
            shares[each, winner],
        )
        return shares

    def _forget(self) -> None:
        self.__dict__.pop("_machine", None)

    def _learn(
        self, rows: FloatArray, labels: NDArray[Any], weight: float, classes: ArrayLike | None
    ) -> Self:
        if "_machine" not in self.__dict__:
            self._start(rows.shape[1])
        listed = labels.tolist()
        codes = [self._codes.get(label) for label in listed]
        if classes is not None or None in codes:
            if not np.isfinite(rows).all():  # before a class is added for nothing
                raise ValueError(_NOT_FINITE)
            self._add_classes(listed + ([] if classes is None else np.asarray(classes).tolist()))
            codes = [self._codes[label] for label in listed]
        needed = self._machine.counts.item(KEPT) + len(codes)
        if needed > self._room < self._budget:
            self._resize(min(max(needed, 2 * self._room), self._budget))
        rows = rows.astype(np.float64, "C")
        bound = weight * self.C
        updates = learn(self._machine, rows, np.array(codes), bound, self._gamma, self._budget)
        if updates < 0:
            raise ValueError(_NOT_FINITE)
        self.n_updates_ += updates
        return self

    def _start(self, features: int) -> None:
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        self._budget = int(check_scalar(self.budget, "budget", Integral, min_val=2))
        gamma = 1 / features if self.gamma in ("scale", "auto") else self.gamma
        check_scalar(gamma, "gamma", Real, min_val=0, include_boundaries="neither")
        self._gamma = float(gamma)
        self._unnamed: bool = not hasattr(self, "feature_names_in_")
        # A label's code counts classes in the order of their arrival.
        self._codes: dict[Any, int] = {}
        self._room: int = 0
        self.n_updates_: int = 0
        self._machine: Machine = _empty_machine(0, 0, features)

    def _add_classes(self, labels: list[Any]) -> None:
        known = list(dict.fromkeys([*self._codes, *labels]))
        if len(known) == len(self._codes):
            return
        if len({isinstance(label, str) for label in known}) > 1:
            raise ValueError("Labels mix text and numbers. Use one kind throughout.")
        if len(known) > self._budget:
            raise ValueError(f"{len(known)} classes need a budget of as many rows at least.")
        self._codes = {label: code for code, label in enumerate(known)}
        self.classes_ = np.unique(known)
        self._resize(self._room)

    def _resize(self, slots: int) -> None:
        old, self._room = self._machine, int(slots)
        self._machine = _empty_machine(slots, len(self._codes), old.rows.shape[1])
        for name in Machine._fields:
            before, after = getattr(old, name), getattr(self._machine, name)
            after[tuple(map(slice, before.shape))] = before


def _empty_machine(slots: int, classes: int, features: int) -> Machine:
    return Machine(
        counts=np.zeros(3, np.int64),
        moments=np.zeros((4, features)),
        sizes=np.zeros(classes, np.int64),
        rows=np.zeros((slots, features)),
        scaled=np.zeros((features, slots), np.float32),
        codes=np.zeros(slots, np.int32),
        bounds=np.zeros(slots, np.float32),
        alphas=np.zeros((classes, slots), np.float32),
        margins=np.zeros((classes, slots), np.float32),
        gram=np.zeros((slots, slots), np.float32),
        work=np.zeros((len(WORK_ROWS), max(slots, classes)), np.float32),
    )
