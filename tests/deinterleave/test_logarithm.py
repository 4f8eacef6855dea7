import numpy as np

from pdwkit.deinterleave.auto.logarithm import fine_log, rough_log
from pdwkit.jit import kernel


@kernel
def both(values, rough, fine):
    for i, value in enumerate(values):
        rough[i], fine[i] = rough_log(value), fine_log(value)


def test_logarithms_keep_their_stated_errors():
    values = np.append(np.geomspace(1e-300, 1e300, 50_001), np.linspace(0.5, 2, 10_001))
    both(values, *(found := np.empty((2, len(values)))))
    assert (np.abs(found - np.log(values)).max(axis=1) < [0.006, 1e-9]).all()
