"""The array types that kernels take: one dtype each, so that each kernel compiles once."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
Singles = NDArray[np.float32]
