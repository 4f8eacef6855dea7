"""Logarithms for kernels, from a float's own bits: a call would cost a loop its registers."""

import math

import numpy as np

from pdwkit.jit import helper

_FRACTION_BITS = 52
_ROOT_OF_A_HALF = int(np.float64(0.5**0.5).view(np.int64))


@helper
def rough_log(value: float) -> float:
    """Return a positive number's logarithm to within 0.006."""
    bits = np.float64(value).view(np.int64)
    fraction = (bits & (2**_FRACTION_BITS - 1)) * 2.0**-_FRACTION_BITS
    octaves = (bits >> _FRACTION_BITS) - 1023 + fraction * (1.3466 - 0.3466 * fraction)
    return float(octaves * math.log(2))


@helper
def fine_log(value: float) -> float:
    """Return it to within 1e-9, by the series of artanh."""
    bits = np.float64(value).view(np.int64)
    octaves = (bits - _ROOT_OF_A_HALF) >> _FRACTION_BITS
    near_one = np.int64(bits - (octaves << _FRACTION_BITS)).view(np.float64)
    x = (near_one - 1) / (near_one + 1)
    y = x * x
    return float(
        octaves * math.log(2) + x * (2 + y * (2 / 3 + y * (0.4 + y * (2 / 7 + y * 2 / 9))))
    )
