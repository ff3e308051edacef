"""Names for the arrays that the statistics pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def sums_by(index: Ints, values: Floats, size: int) -> Floats:
    """Add up values by index. Unlike a threaded group-by, this rounds alike on every run."""
    return np.bincount(index, values, size).astype(np.float64, copy=False)


def ratio(top: Floats, bottom: Floats, otherwise: float | Floats = 0.0) -> Floats:
    """Divide, with a stated result wherever the divisor is not positive."""
    positive = bottom > 0
    return np.where(positive, top / np.where(positive, bottom, 1.0), otherwise)
