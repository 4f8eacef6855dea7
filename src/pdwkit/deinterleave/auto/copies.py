"""Pulses that stand twice in a batch."""

import numpy as np

from pdwkit.arrays import IntArray
from pdwkit.pulses import Pulses


def repeats(batch: Pulses) -> IntArray:
    """Return the pulses that are copies of the one before, as when exports overlap.

    Under a coarse clock two pulses can be equal too, but then their values recur elsewhere.
    """
    tied = np.flatnonzero(batch.toa_us[1:] == batch.toa_us[:-1]) + 1
    if not len(tied):
        return tied
    values = batch.features.view(f"V{batch.features[0].nbytes}").ravel()
    copies: IntArray = tied[values[tied] == values[tied - 1]]
    if not len(copies) or len(np.unique(values)) < 0.9 * (len(batch) - len(copies)):
        return copies[:0]
    return copies
