"""Each function that `jax.numpy.linalg` and `jax.scipy.linalg` export, against XLA."""

import inspect

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import pytest
from backends import LONG, check, finish, normal, start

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
        batch = np.random.default_rng(0).normal(size=(7, 43, 6, 6)).astype(np.float32)
        batch[3, 5, 2, 2] = np.nan
        cases = [(jnp.linalg.eigh, batch), (jnp.linalg.svd, batch[:3, :, :4]), (jnp.linalg.eig, batch[4:])]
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
