"""Factorisations, solves and Fourier transforms. A vector whose sign is free is compared without it."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array, lax
from jax.numpy import complex64, complex128, float32, float64, linalg

from .case import Case, Recipe, definite, normal, uniform


def tridiagonal_system(dtype: type, *shape: int, sides: int = 1) -> list[Recipe]:
    off_diagonal = uniform(dtype, *shape)
    return [off_diagonal, uniform(dtype, *shape, within=(4, 5)), off_diagonal, normal(dtype, *shape, sides)]


def of_eigenvalues(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    def of_matrices(a: Array) -> Array:
        values, vectors = linalg.eigh(a)
        return (vectors * function(values)[..., None, :]) @ vectors.mT.conj()

    return of_matrices


def nearest_orthogonal(a: Array) -> Array:
    u, _, vh = linalg.svd(a, full_matrices=False)
    return u @ vh


def least_squares(a: Array, b: Array) -> Array:
    q, r = linalg.qr(a)
    return jax.scipy.linalg.solve_triangular(r, q.T @ b)


CASES = {
    "cholesky_2000": Case(linalg.cholesky, definite(float64, side=2000)),
    "cholesky_complex": Case(linalg.cholesky, definite(complex128, side=600)),
    "solve_1500": Case(linalg.solve, definite(float64, side=1500), normal(float64, 1500, 3)),
    "solve_complex_batch": Case(
        linalg.solve, definite(complex128, 200, side=30), normal(complex128, 200, 30, 1)
    ),
    "slogdet_grad_batch": Case(
        jax.grad(lambda a: linalg.slogdet(a).logabsdet.sum()), definite(float64, 2000, side=14)
    ),
    "qr_1500": Case(lambda a: abs(linalg.qr(a).R), normal(float64, 1500, 1500)),
    "qr_complex": Case(lambda a: abs(linalg.qr(a).Q), normal(complex128, 400, 200)),
    "eigh_3x3_batch": Case(linalg.eigvalsh, definite(float64, 20_000, side=3)),
    "tridiagonal_batch": Case(lax.linalg.tridiagonal_solve, *tridiagonal_system(float32, 2000, 200)),
    "fft_million": Case(jnp.fft.fft, normal(complex64, 2**20)),
    "fft_prime": Case(jnp.fft.fft, normal(complex128, 100_003)),
    "fft_batch": Case(jnp.fft.fft, normal(complex128, 500, 1000)),
}

MORE = {
    "inverse_complex": Case(linalg.inv, definite(complex64, side=501)),
    "inverse_1024": Case(linalg.inv, definite(float32, side=1024)),
    "inverse_batch": Case(linalg.inv, definite(float32, 300, side=47)),
    "cholesky_batch": Case(linalg.cholesky, definite(complex64, 3001, side=11)),
    "determinant_batch": Case(linalg.det, normal(float32, 9001, 7, 7)),
    "triangular_right": Case(
        lambda a, b: lax.linalg.triangular_solve(a, b, lower=True),
        definite(float64, side=901),
        normal(float64, 333, 901),
    ),
    "qr_tall": Case(linalg.qr, normal(float32, 100_003, 12)),
    "qr_narrow": Case(linalg.qr, normal(float64, 20_011, 51)),
    "qr_batch": Case(linalg.qr, normal(float64, 501, 40, 25)),
    "regression": Case(least_squares, normal(float64, 9001, 101), normal(float64, 9001)),
    "svd_3x3_batch": Case(nearest_orthogonal, definite(float32, 20_001, side=3)),
    "svd_values_batch": Case(linalg.svdvals, normal(float64, 1501, 9, 12)),
    "matrix_log_batch": Case(of_eigenvalues(jnp.log), definite(complex64, 2001, side=6)),
    "tridiagonal_long": Case(lax.linalg.tridiagonal_solve, *tridiagonal_system(float64, 300_007)),
    "tridiagonal_many_sides": Case(
        lax.linalg.tridiagonal_solve, *tridiagonal_system(float64, 701, sides=501)
    ),
    "matrix_exponential": Case(jax.scipy.linalg.expm, normal(float64, 201, 201, scale=0.1)),
    "fft_2d": Case(jnp.fft.fft2, normal(complex64, 600, 750)),
    "rfft_batch": Case(jnp.fft.rfft, normal(float32, 301, 4096)),
    "irfft_3d": Case(jnp.fft.irfftn, normal(complex128, 60, 70, 41)),
}
