"""Each function that `jax.numpy.linalg` and `jax.scipy.linalg` export, against XLA."""

import inspect

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import pytest
from backends import LONG, check, finish, normal, on, start
from jax import lax

# Functions by the arguments that they take, which are made from a matrix and a vector.
NUMPY = {
    "cond det diagonal eig eigvals inv matrix_norm matrix_rank matrix_transpose norm": lambda a, v: [a],
    "pinv qr slogdet svd svdvals trace vector_norm": lambda a, v: [a],
    "cholesky eigh eigvalsh": lambda a, v: [a @ a.T.conj()],
    "matmul solve tensorsolve vecdot": lambda a, v: [a, v],
    "lstsq": lambda a, v: [a[:, :3], v],
    "cross outer": lambda a, v: [v[:3], v[1:]],
    "matrix_power": lambda a, v: [a, -3],
    "multi_dot": lambda a, v: [[a, a, v]],
    "tensordot": lambda a, v: [a, a],
    "tensorinv": lambda a, v: [a.reshape(2, 2, 4)],
}
SCIPY = {
    "det expm hessenberg inv lu lu_factor polar qr schur sqrtm svd": lambda a, v: [a],
    "cho_factor cholesky eigh": lambda a, v: [a @ a.T.conj()],
    "qr_multiply solve solve_triangular": lambda a, v: [a, v],
    "block_diag expm_frechet rsf2csf": lambda a, v: [jnp.triu(a.real, -1), a.real],
    "cho_solve": lambda a, v: [(a, True), v],
    "lu_solve": lambda a, v: [(a, np.int32([2, 1, 3, 3])), v],
    "solve_sylvester": lambda a, v: [a, a.T, a],
    "funm": lambda a, v: [a, jnp.sin],
    "circulant companion fiedler fiedler_companion hankel toeplitz": lambda a, v: [v],
    "eigh_tridiagonal leslie": lambda a, v: [v.real, a[0, 1:].real],
    "convolution_matrix": lambda a, v: [v, 3],
    "dft hadamard helmert hilbert invhilbert invpascal pascal": lambda a, v: [4],
}
MODULES = {"numpy": (jnp.linalg, NUMPY), "scipy": (jax.scipy.linalg, SCIPY)}


@pytest.mark.parametrize("dtype", [np.float64, *[np.float32, np.complex128] * LONG])
@pytest.mark.parametrize("name", MODULES)
@pytest.mark.slow
def test_every_function(name, dtype):
    module, table = MODULES[name]
    arguments = {name: make for names, make in table.items() for name in names.split()}
    members = inspect.getmembers(module, lambda value: callable(value) and not inspect.isclass(value))
    exported = [name for name, _ in members if not name.startswith("_")]

    def functions(a, v):
        return {name: getattr(module, name)(*arguments[name](a, v)) for name in exported}

    matrix = normal(4, 4, dtype=dtype) + np.diag(dtype([3, 4, 5, 6]))
    with jax.enable_x64():
        check(functions, matrix, normal(4, dtype=dtype), ulps=500)


def test_threads_share_a_batch_of_lapack_calls_and_change_no_bit():
    script = """
        import jax, jax.numpy as jnp, numpy as np
        batch = np.random.default_rng(0).normal(size=(7, 9, 14, 14)).astype(np.float32)
        batch[3, 5, 2, 2] = np.nan
        cases = [(jnp.linalg.eigh, batch), (jnp.linalg.svd, batch[:3, :, :13]), (jnp.linalg.eig, batch[4:])]
        for function, given in cases:
            whole = jax.jit(function)(given)
            assert whole[0].devices().pop().client.platform_version.lower().count("wootz")
            single = jax.jit(function)
            for index in np.ndindex(given.shape[:2]):
                for part, alone in zip(whole, single(given[index])):
                    np.testing.assert_array_equal(np.asarray(part)[index], alone)
    """
    for threads in ("1", "5"):
        finish(start(script, WOOTZ_JAX="1", WOOTZ_THREADS=threads))


def calls_lapack(function, *args):
    return "lapack" in jax.jit(function).lower(*args).compile().as_text()


@pytest.mark.parametrize(("shape", "dtype"), [((37, 3, 3), np.float32), ((5, 7, 6, 6), np.complex128)])
def test_a_batch_of_small_spectra_is_our_own(shape, dtype):
    def spectra(a):
        values, vectors = jnp.linalg.eigh(a)
        u, singular, vh = jnp.linalg.svd(a[..., 1:, :], full_matrices=False)
        # The signs of the vectors are free, so they are compared through what they make.
        return values, (vectors * jnp.sin(values)[..., None, :]) @ vectors.mT.conj(), singular, u @ vh

    def both(a):
        return spectra(a), jax.grad(lambda a: sum(part.real.sum() for part in spectra(a)[::2]))(a)

    a = normal(*shape, dtype=dtype)
    a.reshape(-1)[0] = np.nan
    with jax.enable_x64():
        assert not calls_lapack(both, a)
        check(both, a[1:].repeat(2, 0), ulps=200)
        first, *others = on("cpu", jax.jit(jnp.linalg.eigvalsh), a)[0].reshape(-1, shape[-1])
    assert np.isnan(first).all() and np.isfinite(others).all()


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 1), np.float32),
        ((2, 3), np.float64),
        ((301, 1), np.float64),
        ((3, 23, 40, 1), np.float64),
        ((19, 9, 5), np.complex128),
    ],
)
def test_tridiagonal_systems_are_our_own_and_pivot(shape, dtype):
    below, main, above = (normal(*shape[:-1], dtype=dtype, seed=seed) for seed in range(3))
    # Elimination without pivoting would divide by these zeros, and the two entries outside are not read.
    main[..., 0] *= shape[-2] == 1
    below[..., 0] = above[..., -1] = np.nan
    with jax.enable_x64():
        system = below, main, above, normal(*shape, dtype=dtype)
        assert not calls_lapack(lax.linalg.tridiagonal_solve, *system)
        check(lax.linalg.tridiagonal_solve, *system, ulps=2000)


def test_only_the_singular_tridiagonal_system_of_a_batch_is_nan():
    below, main, above = np.ones((3, 9, 2), np.float32)
    main[1:] = 3
    check(lax.linalg.tridiagonal_solve, below, main, above, normal(9, 2, 1))


def test_complex_factorisations_in_batched_loops():
    def iterate(a):
        def step(a, _):
            return jnp.linalg.inv(a) + 3 * jnp.eye(9), jnp.fft.fft(a[0])

        return lax.scan(step, a + 9 * jnp.eye(9, dtype=a.dtype), length=3)

    check(
        lambda a: (jax.vmap(iterate)(a), lax.map(iterate, a)), normal(21, 9, 9, dtype=np.complex64), ulps=200
    )


def test_results_that_nothing_uses_take_no_memory():
    def scratch(function, x):
        return jax.jit(function).lower(x).compile().memory_analysis().temp_size_in_bytes

    def values(a):
        return jnp.linalg.eigvalsh(a), jnp.linalg.svdvals(a[..., 1:])

    a, keys = normal(2000, 6, 6), normal(300_000)
    check(values, a, ulps=50)
    assert scratch(jnp.linalg.eigvalsh, a) < 1.5 * a.nbytes
    check(jnp.argsort, keys)
    # The keys, their positions, and two lists of records that hold both.
    assert scratch(jnp.argsort, keys) < 6.5 * keys.nbytes
