"""Measures one function on both back ends."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from wootz import _jax_backend, _jax_xla
from wootz.jax import Comparison

_ROUNDS = 3
_SECONDS_PER_ROUND = 0.1


class _Side:
    """A function compiled for one client, with its first results and the times of later calls."""

    def __init__(self, client: Any, fn: Callable[..., Any], arrays: list[Any]) -> None:
        device = client.local_devices()[0]
        with jax.default_device(device):
            self.arrays = jax.device_put(arrays, device)
            # Neither side should be charged for its start, nor find the program in JAX's caches.
            jax.jit(lambda x: x + 1)(np.int32(0))
            lowered = jax.jit(lambda *arrays: fn(*arrays)).lower(*self.arrays)
            start = time.perf_counter()
            self.compiled = lowered.compile()
            self.compile_time = time.perf_counter() - start
        self.results = [to_numpy(result) for result in jax.tree.leaves(self.compiled(*self.arrays))]
        self.times: list[float] = []

    def time(self) -> None:
        deadline = time.perf_counter() + _SECONDS_PER_ROUND
        while (start := time.perf_counter()) < deadline:
            jax.block_until_ready(self.compiled(*self.arrays))
            self.times.append(time.perf_counter() - start)


def to_numpy(array: Any) -> np.ndarray:
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(array) if is_key else array)


def _difference(expected: np.ndarray, found: np.ndarray) -> tuple[float, float]:
    """The largest difference, and the largest finite magnitude that was expected."""
    with np.errstate(all="ignore"):
        differs = (expected != found) & ~((expected != expected) & (found != found))
        # Python's integers keep differences that a float of 64-bit values would lose.
        wide = object if expected.dtype.kind in "iu" else np.complex128
        gaps = np.abs(expected[differs].astype(wide) - found[differs].astype(wide)).astype(np.float64)
        sizes = np.abs(expected.astype(np.complex128))
    largest = np.where(np.isnan(gaps), np.inf, gaps).max(initial=0.0)
    return float(largest), float(sizes[np.isfinite(sizes)].max(initial=0.0))


def split_arguments(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], list[Any]]:
    """The function of only its arrays and floats, and those."""
    leaves, tree = jax.tree.flatten((args, kwargs))
    is_traced = [isinstance(leaf, (jax.Array, np.ndarray, np.generic, float, complex)) for leaf in leaves]

    def on_arrays(*arrays: Any) -> Any:
        given = iter(arrays)
        merged = [next(given) if traced else leaf for leaf, traced in zip(leaves, is_traced, strict=True)]
        args, kwargs = jax.tree.unflatten(tree, merged)
        return fn(*args, **kwargs)

    return on_arrays, [leaf for leaf, traced in zip(leaves, is_traced, strict=True) if traced]


def compare(fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Comparison:
    on_arrays, arrays = split_arguments(fn, args, kwargs)
    # WOOTZ_JAX takes effect only as JAX starts.
    jax.devices()
    xla = _Side(_jax_xla.client(), on_arrays, arrays)
    wootz = _Side(_jax_backend.client(), on_arrays, arrays)
    for side in [xla, wootz] * _ROUNDS:
        side.time()
    difference, magnitude = max(map(_difference, xla.results, wootz.results), default=(0.0, 0.0))
    return Comparison(
        difference=difference,
        magnitude=magnitude,
        xla_run=statistics.median(xla.times),
        wootz_run=statistics.median(wootz.times),
        xla_compile=xla.compile_time,
        wootz_compile=wootz.compile_time,
    )
