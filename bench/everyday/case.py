"""A call to time, and recipes for its arguments, which are made only when it runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

Rng = np.random.Generator
Recipe = Callable[[Rng], Any]


class Case:
    """`recipes` may be nested in lists. `tolerance` is a share of each result's greatest element."""

    def __init__(self, function: Callable[..., Any], *recipes: Any, tolerance: float = 1e-4) -> None:
        self.function, self.recipes, self.tolerance = function, recipes, tolerance

    def arguments(self, rng: Rng) -> Any:
        return jax.tree.map(lambda recipe: recipe(rng), self.recipes)


def normal(dtype: Any, *shape: int, scale: float = 1) -> Recipe:
    def make(rng: Rng) -> Any:
        values: Any = rng.normal(0, scale, shape)
        if np.dtype(dtype).kind == "c":
            values = values + 1j * rng.normal(0, scale, shape)
        return values.astype(dtype)

    return make


def uniform(dtype: Any, *shape: int, within: tuple[float, float] = (0.1, 0.9)) -> Recipe:
    """For an integer type, the upper bound is left out."""
    draw = "integers" if np.dtype(dtype).kind in "iub" else "uniform"
    return lambda rng: getattr(rng, draw)(*within, shape).astype(dtype)


def indices(limit: int, *shape: int) -> Recipe:
    return uniform(np.int32, *shape, within=(0, limit))


def ascending(recipe: Recipe) -> Recipe:
    return lambda rng: np.sort(recipe(rng))


def definite(dtype: Any, *batch: int, side: int) -> Recipe:
    """Hermitian matrices whose eigenvalues are at least 1."""

    def make(rng: Rng) -> Any:
        root = normal(dtype, *batch, side, side, scale=side**-0.5)(rng)
        return root @ root.conj().swapaxes(-1, -2) + np.eye(side, dtype=dtype)

    return make


def key(rng: Rng) -> Any:
    return rng.integers(0, 2**32, 2, np.uint32)
