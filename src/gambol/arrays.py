"""Lets maths that training also needs run on NumPy arrays and torch tensors alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Tensor = Any  # a NumPy array or a torch tensor


def namespace(array: Tensor) -> Any:
    """The array API namespace of `array`; NumPy is its own, which keeps generation light."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)
