"""Between our arrays and NumPy's."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wootz import _native


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    """NumPy's own type, or else that of `ml_dtypes`, or else raw bytes."""
    if name in np.sctypeDict:
        return np.dtype(name)
    try:
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return dtype
    except (ImportError, AttributeError):
        return np.dtype(f"V{_native.itemsize(name)}")


def numpy_has(name: str) -> bool:
    """Whether the type is NumPy's own. Importing `ml_dtypes` adds more names to those that NumPy knows."""
    return name in np.sctypeDict and np.dtype(name).isbuiltin == 1


def to_numpy(array: _native.Array) -> NDArray[Any]:
    """Shares the memory, and is read-only unless nothing else holds it."""
    return np.ndarray(array.shape, numpy_dtype(array.dtype), memoryview(array))


def laid_out(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself if it is row-major and in the machine's byte order, and otherwise such a copy."""
    if array.flags.c_contiguous and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")
