"""Scans and arg-reductions, whose results depend on how their elements are grouped and ordered."""

import platform

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import check, integers, normal, run
from jax import lax

LAYOUTS = [((10**6,), 0), ((10**5, 16), 0), ((3, 300_001), 1), ((2, 70_001, 3), 1)]


def exactly(accumulate, x, axis, reverse):
    """NumPy's scan, with more digits than `x` has."""
    flip = (lambda x: np.flip(x, axis)) if reverse else (lambda x: x)
    wide = np.complex128 if x.dtype.kind == "c" else np.longdouble if x.dtype == np.float64 else np.float64
    return flip(accumulate(flip(x).astype(wide), axis))


def assert_within(found, expected, roundings):
    tolerance = roundings * float(jnp.finfo(found.dtype).eps)
    np.testing.assert_allclose(np.asarray(found).astype(expected.dtype), expected, rtol=tolerance, atol=0)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape, axis", LAYOUTS)
@pytest.mark.parametrize("term", [np.float32(0.1), np.complex64(0.1 - 0.7j)])
def test_a_running_sum_does_not_drift(term, shape, axis, reverse):
    x = np.full(shape, term)
    assert_within(lax.cumsum(x, axis, reverse), exactly(np.cumsum, x, axis, reverse), 16)


def test_nor_in_double_precision():
    x = np.full(10**6, 0.1)
    with jax.enable_x64():
        assert_within(jnp.cumsum(x), np.arange(1, 10**6 + 1) * np.longdouble(0.1), 16)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_nor_in_narrow_floats(dtype):
    x = np.full(500_000, 0.1, dtype)
    assert_within(jnp.cumsum(x), np.cumsum(x.astype(np.float64)), 1)


def test_nor_when_it_is_folded():
    x = np.full(250, 0.1, jnp.bfloat16)
    assert_within(jax.jit(lambda: jnp.cumsum(x))(), np.cumsum(x.astype(np.float64)), 4)


def test_nor_through_a_transpose():
    x = np.full((1000, 300), 0.1, np.float32)
    assert_within(jax.jit(lambda x: jnp.cumsum(x.T))(x), exactly(np.cumsum, x.ravel(), 0, False), 16)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape, axis", LAYOUTS)
def test_a_running_logsumexp_does_not_drift(shape, axis, reverse):
    x = np.full(shape, 1, np.float32)
    assert_within(lax.cumlogsumexp(x, axis, reverse), exactly(np.logaddexp.accumulate, x, axis, reverse), 16)


def test_a_running_logsumexp_may_start_with_nothing():
    x = np.where(np.arange(10_000) < 5000, -np.inf, normal(10_000) + 5).astype(np.float32)
    assert_within(lax.cumlogsumexp(x), exactly(np.logaddexp.accumulate, x, 0, False), 16)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_a_running_product_of_factors_near_one(dtype):
    """Even a tree errs by many roundings here, since each level repeats those of the one below."""
    x = np.full(4 * 10**6, 1 + 2**-23, dtype)
    np.testing.assert_allclose(jnp.cumprod(x), exactly(np.cumprod, x, 0, False), rtol=2e-4)


def test_a_running_sum_of_weights_never_falls_and_stands_still_at_zeros():
    weights = np.maximum(normal(10**6), 0)
    steps = np.diff(jnp.cumsum(weights))
    assert (steps >= 0).all() and not steps[weights[1:] == 0].any()


def test_a_scan_has_the_same_bits_on_any_number_of_threads():
    script = """
        import hashlib, jax.numpy as jnp, numpy as np
        x = np.random.default_rng(0).normal(size=(3001, 700)).astype("f")
        print([hashlib.sha256(np.asarray(jnp.cumsum(x, axis))).hexdigest() for axis in (0, 1, None)])
    """
    assert run(script, WOOTZ_THREADS="1") == run(script, WOOTZ_THREADS="3")


@pytest.mark.parametrize("isa", [None, "sse2"] if platform.machine() == "x86_64" else [None])
def test_the_first_nan_is_the_extreme(isa):
    script = """
        import jax, jax.numpy as jnp, numpy as np
        rng = np.random.default_rng(0)
        for shape, dtype in [((1000,), "f"), ((10**6,), "f"), ((37, 301), "f"), ((301, 37), jnp.bfloat16)]:
            x = np.where(rng.random(shape) < 0.02, np.nan, rng.normal(size=shape)).astype(dtype)
            def extremes(x):
                return [x.argmax(0), x.argmin(-1), x.argmax(), x.T.argmin()]
            for found, expected in zip(jax.jit(extremes)(x), extremes(x.astype("f"))):
                np.testing.assert_array_equal(found, expected)
    """
    run(script, WOOTZ_ISA=isa)


def first_of_equals(a, b):
    return jax.tree.map(lambda x, y: jnp.where(a[0] >= b[0], x, y), a, b)


def last_of_equals(a, b):
    return jax.tree.map(lambda x, y: jnp.where(a[0] > b[0], x, y), a, b)


def first_that_is_not_zero(a, b):
    return jax.tree.map(lambda x, y: jnp.where(a[0] != 0, x, y), a, b)


@pytest.mark.parametrize("choose", [first_of_equals, last_of_equals, first_that_is_not_zero])
@pytest.mark.parametrize("length", [1000, 10**6])
def test_a_reducer_may_favour_a_side(choose, length):
    def reduce(x, labels):
        start = (np.int32(0), np.int32(0))
        return [lax.reduce((x, y), start, choose, [0]) for y in (jnp.arange(length), labels)]

    x = np.where(np.arange(length) < 13, 0, integers(4, length))
    check(reduce, x, integers(1000, length))
