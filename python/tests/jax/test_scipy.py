"""Linear algebra, special functions and random numbers, against XLA."""

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
import pytest
from backends import LONG, check, normal
from jax import lax, random
from jax.experimental import sparse

# Tiny matrices are straight-line code, and large ones are factorised in blocks.
MATRICES = [((3, 3), np.float32), ((2, 20, 20), np.float64), ((5, 5), np.complex64)]
MATRICES += [((150, 150), np.float64)]
MATRICES += [((2, 40, 40), np.complex128), ((30, 4, 4), np.float32)] * LONG


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64():
        yield


def well_conditioned(shape, dtype):
    """Its rows are rotated, so that LU must pivot."""
    dominant = normal(*shape, dtype=dtype) / shape[-1] ** 0.5 + 4 * np.eye(shape[-1], dtype=dtype)
    return np.roll(dominant, 1, -2)


def adjoint(a):
    return a.mT.conj()


def custom_calls(fn, *args):
    text = jax.jit(fn).lower(*args).compile().as_text()
    return {
        line.split('custom_call_target="')[1].split('"')[0]
        for line in text.splitlines()
        if "custom-call(" in line
    }


def factorisations(a):
    positive = a @ adjoint(a)
    solves = [
        lax.linalg.triangular_solve(positive, a, left_side=left, lower=left, transpose_a=left)
        for left in (True, False)
    ]
    tall, wide = a[..., :-1], a[..., :-1, :]
    factors = (
        jnp.linalg.cholesky(positive),
        lax.linalg.lu(a),
        lax.linalg.lu(wide),
        jnp.linalg.qr(tall, "complete"),
    )
    return factors, solves, jnp.linalg.qr(wide), jnp.linalg.inv(a), jnp.linalg.slogdet(a)


@pytest.mark.parametrize(("shape", "dtype"), MATRICES)
def test_our_own_factorisations(shape, dtype):
    check(factorisations, well_conditioned(shape, dtype), ulps=500)


@pytest.mark.parametrize("size", [3, 300])
def test_those_factorisations_never_call_lapack(size):
    def factorise(a):
        return jnp.linalg.cholesky(a), jnp.linalg.solve(a, a), jnp.linalg.qr(a), jnp.linalg.eigvalsh(a)

    assert {name for name in custom_calls(factorise, normal(size, size)) if "lapack" in name} == {
        "lapack_ssyevd_ffi"
    }


def test_a_matrix_that_cannot_be_factorised_gives_what_it_does_on_xla():
    singular = np.float32([[1, 2], [2, 4]])
    check(
        lambda a: (jnp.linalg.cholesky(-a), jnp.linalg.det(a), jnp.isfinite(jnp.linalg.inv(a)).any()),
        singular,
    )


@pytest.mark.parametrize(("shape", "dtype"), MATRICES)
def test_the_factorisations_that_jaxlib_lends(shape, dtype):
    def functions(a):
        spectra = (
            jnp.linalg.eigh(a + adjoint(a)),
            jnp.linalg.svd(a[..., :-1]),
            jnp.linalg.eig(a),
            lax.linalg.schur(a),
        )
        reductions = lax.linalg.hessenberg(a), lax.linalg.tridiagonal(a), lax.linalg.qr(a, pivoting=True)[1:]
        below, above = a[..., 0].at[..., 0].set(0), a[..., 1].at[..., -1].set(0)
        return spectra, reductions, lax.linalg.tridiagonal_solve(below, a[..., 2] + 20, above, a)

    check(functions, well_conditioned(shape, dtype), ulps=500)


@pytest.mark.slow
def test_matrix_functions_and_gradients():
    def functions(a, b):
        positive = a @ a.T
        solutions = jnp.linalg.lstsq(a[:, :3], b)[0], jnp.linalg.pinv(a), jsp.sparse.linalg.cg(positive, b)[0]
        of_matrices = jsp.linalg.expm(a), jsp.linalg.sqrtm(positive), jsp.linalg.polar(a, method="svd")

        def scalar(a):
            factor = jsp.linalg.cho_factor(a @ a.T)
            return jsp.linalg.cho_solve(factor, b).sum() + jnp.linalg.det(a) + jnp.linalg.norm(a, 2)

        return solutions, of_matrices, jax.grad(scalar)(a)

    check(functions, well_conditioned((6, 6), np.float64), normal(6, dtype=np.float64), ulps=2000)


def test_sparse_products():
    matrix = sparse.BCSR.fromdense(np.maximum(normal(20, 30) - 1, 0))
    check(lambda m, x: (m @ x, m.to_bcoo().T @ (m @ x)), matrix, normal(30, 4))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.slow
def test_special_functions(dtype):
    def functions(x, p):
        of_any = [getattr(jsp.special, name)(x) for name in "erf erfc expit log_ndtr i0e i1e".split()]
        of_positive = [getattr(jsp.special, name)(3 + 9 * p) for name in "gammaln digamma gamma".split()]
        quantiles = jsp.special.erfinv(p), jsp.special.ndtri(p), jsp.special.logit(p)
        integrals = jsp.special.gammainc(2 + p, abs(x)), jsp.special.betainc(2 + p, 1 + p, p)
        series = jsp.special.zeta(2 + p, 1 + p), jsp.special.polygamma(2, 1 + p)
        return of_any, of_positive, quantiles, integrals, series, jsp.stats.t.logpdf(x, 3 + p)

    check(functions, 2 * normal(50, dtype=dtype), np.linspace(0.01, 0.99, 50, dtype=dtype), ulps=200)


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg", *["unsafe_rbg"] * LONG])
@pytest.mark.slow
def test_random_bits_and_integers_are_exactly_those_of_xla(generator):
    def draws(seed):
        key = random.fold_in(random.key(seed, impl=generator), 3)
        bits = [random.bits(key, (3, 37), dtype) for dtype in (np.uint8, np.uint16, np.uint32, np.uint64)]
        chosen = (
            random.randint(key, (99,), -5, 1000),
            random.permutation(key, 200),
            random.bernoulli(key, 0.3, (99,)),
        )
        batched = jax.vmap(lambda key: random.uniform(key, (5,)))(random.split(key, 7))
        return bits, chosen, batched

    check(draws, np.uint32(42), ulps=0)


@pytest.mark.parametrize("dtype", [np.float32, *[np.float64] * LONG])
@pytest.mark.slow
def test_distributions(dtype):
    def draws(seed):
        key = random.key(seed)
        plain = [
            getattr(random, name)(key, (40,), dtype) for name in "normal exponential gumbel laplace".split()
        ]
        rejected = random.gamma(key, 0.7, (40,), dtype), random.poisson(key, jnp.array([3, 30]), (20, 2))
        return plain, rejected, random.categorical(key, plain[0], shape=(9,))

    check(draws, np.uint32(1), ulps=100)
