"""Calls of `jax.scipy`, and sparse arrays."""

from __future__ import annotations

from functools import partial

import jax.numpy as jnp
from jax import Array
from jax.experimental import sparse
from jax.numpy import complex64, float32, float64
from jax.scipy import fft, ndimage, signal, special, stats
from jax.scipy.spatial.transform import Rotation

from .case import Case, Recipe, ascending, indices, normal, uniform

SIDE = 20_011


def entries(dtype: type, count: int) -> list[Recipe]:
    """The values, rows and columns of a sparse square, by row."""
    return [normal(dtype, count), ascending(indices(SIDE, count)), indices(SIDE, count)]


def sparse_square(entries: list[Array]) -> sparse.BCOO:
    values, *coordinates = entries
    return sparse.BCOO((values, jnp.stack(coordinates, 1)), shape=(SIDE, SIDE))


CASES = {
    "log_sum_exp": Case(partial(special.logsumexp, axis=0), normal(float64, 1003, 997)),
    "normal_quantiles": Case(special.ndtri, uniform(float64, 500_009, within=(0, 1))),
    "incomplete_gamma": Case(special.gammainc, *[uniform(float32, 50_021, within=(0.1, 20))] * 2),
    "incomplete_beta": Case(
        special.betainc, *[uniform(float64, 20_011, within=(0.5, 9))] * 2, uniform(float64, 20_011)
    ),
    "bessel": Case(special.i0e, normal(float32, 1_000_003, scale=9)),
    "student_density": Case(
        stats.t.logpdf, normal(float32, 500_009), uniform(float32, 500_009, within=(1, 30))
    ),
    "ranks": Case(stats.rankdata, indices(5000, 100_003), tolerance=0),
    "cosine_transform": Case(fft.dctn, normal(float32, 480, 642)),
    "blur": Case(partial(signal.convolve2d, mode="same"), normal(float32, 701, 903), uniform(float32, 7, 7)),
    "fft_convolve": Case(signal.fftconvolve, normal(float64, 100_003), normal(float64, 2001)),
    "power_spectrum": Case(lambda x: signal.welch(x, nperseg=250)[1], normal(float32, 5, 50_021)),
    "sample_volume": Case(
        partial(ndimage.map_coordinates, order=1),
        normal(float32, 61, 67, 71),
        [uniform(float32, 200_003, within=(0, 60))] * 3,
    ),
    "rotate_points": Case(
        lambda axes, points: Rotation.from_rotvec(axes).apply(points), *[normal(float32, 100_003, 3)] * 2
    ),
    "sparse_vector": Case(
        lambda a, x: sparse_square(a) @ x, entries(float64, 500_009), normal(float64, SIDE)
    ),
    "sparse_matrix": Case(
        lambda a, x: sparse_square(a) @ x, entries(float32, 200_003), normal(float32, SIDE, 19)
    ),
    "sparse_transposed": Case(
        lambda a, x: x @ sparse_square(a), entries(complex64, 300_007), normal(complex64, SIDE)
    ),
    "sparse_duplicates": Case(
        lambda a: sparse_square(a).sum_duplicates(nse=50_021).data, entries(float32, 50_021)
    ),
    "sparse_from_dense": Case(
        lambda x: sparse.BCOO.fromdense(x * (x > 2), nse=15_000).data, normal(float32, 701, 703)
    ),
}
