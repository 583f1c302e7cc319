"""Memory: what is shared with NumPy, what is copied, and what is overwritten."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import run

increment = jax.jit(lambda x: x + 1, donate_argnums=0)


def at_offset(offset, count=1000):
    """Counting float32s that start `offset` bytes past a cache line."""
    raw = np.zeros(4 * count + 128, np.uint8)
    array = raw[-raw.ctypes.data % 64 + offset :][: 4 * count].view(np.float32)
    array[:] = np.arange(count)
    return array


def test_an_aligned_array_is_borrowed_and_never_written():
    host = at_offset(0)
    x = jax.device_put(host)
    assert x.unsafe_buffer_pointer() == host.ctypes.data
    np.testing.assert_array_equal(increment(x), np.arange(1000) + 1)
    np.testing.assert_array_equal(increment(host), np.arange(1000) + 1)
    np.testing.assert_array_equal(host, np.arange(1000))


def test_a_borrowed_array_is_held_and_then_released():
    host = at_offset(0)
    x, owner = jax.device_put(host), weakref.ref(host.base)
    del host
    gc.collect()
    assert owner() is not None and x[999] == 999
    del x
    # JAX drops such references at its next call.
    jax.device_put(np.zeros(1))
    gc.collect()
    assert owner() is None


@pytest.mark.parametrize("offset", [1, 16])
def test_what_xla_would_copy_can_be_changed_afterwards(offset):
    host = at_offset(offset)
    x = jax.device_put(host)
    host[:] = -1
    np.testing.assert_array_equal(x + 0, np.arange(1000))


@pytest.mark.parametrize("dtype", [bool, jnp.int4, np.float16, np.int32, np.complex64, np.complex128])
def test_arrays_of_any_strides_arrive_whole(dtype):
    whole = (np.arange(70 * 3 * 65) % 7 - 3).reshape(70, 3, 65).astype(dtype)
    views = [whole.T, whole[::-1, :, ::-2], whole[5:, 1:], whole[:0].T, whole[3, :, None, 2], whole[1, 1, 1]]
    with jax.enable_x64():
        for view in [*views, np.broadcast_to(whole[0, 0], (40, 65))]:
            np.testing.assert_array_equal(np.asarray(jax.device_put(view)), view, strict=True)


def test_any_byte_but_zero_is_true():
    host = at_offset(0, 16).view(np.uint8)
    assert jnp.sum(jax.device_put(host.view(bool))) == np.count_nonzero(host)


def test_numpy_views_share_a_result_and_outlive_it():
    x = jnp.arange(1000.0)
    view, exported = np.asarray(x), np.from_dlpack(x)
    assert view.ctypes.data == exported.ctypes.data == x.unsafe_buffer_pointer()
    assert increment(x)[0] == 1
    x.delete()
    assert all((jnp.full(1000, 9.0) + k)[0] == 9 + k for k in range(3))
    np.testing.assert_array_equal(view, np.arange(1000))
    np.testing.assert_array_equal(exported, np.arange(1000))


def test_dlpack_imports_share_and_are_never_written():
    host = at_offset(0)
    x = jnp.from_dlpack(host)
    assert x.unsafe_buffer_pointer() == host.ctypes.data and x.devices() == {jax.devices()[0]}
    np.testing.assert_array_equal(increment(x), np.arange(1000) + 1)
    np.testing.assert_array_equal(host, np.arange(1000))
    np.testing.assert_array_equal(jnp.from_dlpack(host.reshape(10, 100).T), host.reshape(10, 100).T)


@pytest.mark.parametrize("offset", [4, 16, 32])
def test_dlpack_imports_are_copied_where_xla_copies(offset):
    host = at_offset(offset)
    x = jnp.from_dlpack(host)
    if jax.__version_info__ >= (0, 12, 1):
        with pytest.raises(ValueError, match="not aligned to 64 bytes"):
            jnp.from_dlpack(host, copy=False)
    host[:] = -1
    np.testing.assert_array_equal(x + 0, np.arange(1000))


def test_a_donated_array_is_overwritten_and_deleted():
    x = jnp.zeros(1000)
    address = x.unsafe_buffer_pointer()
    y = increment(x)
    assert y.unsafe_buffer_pointer() == address and x.is_deleted() and y.sum() == 1000
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        increment(x)


def test_a_donated_array_may_become_another_shape():
    x = jnp.arange(1000.0)
    address = x.unsafe_buffer_pointer()
    y = jax.jit(lambda x: x.reshape(10, 100).T * 2, donate_argnums=0)(x)
    assert y.unsafe_buffer_pointer() == address and x.is_deleted()
    np.testing.assert_array_equal(y, np.arange(1000).reshape(10, 100).T * 2)


@pytest.mark.parametrize("donated", [0, 1, (0, 1)])
def test_an_array_that_is_donated_and_also_read_is_refused_and_kept(donated):
    x = jnp.arange(1000.0)
    with pytest.raises(jax.errors.JaxRuntimeError, match="is donated, and the same buffer is argument"):
        jax.jit(lambda a, b: (a + b[::-1], a * b), donate_argnums=donated)(x, x)
    np.testing.assert_array_equal(x, np.arange(1000))


def test_references_are_updated_in_place():
    counts = jax.new_ref(jnp.zeros(100))
    add = jax.jit(lambda ref, i: jax.ref.addupdate(ref, i, 1.0))
    for i in (3, 5, 3):
        add(counts, i)
    np.testing.assert_array_equal(counts[...], np.bincount([3, 5, 3], minlength=100))


def test_other_kinds_of_memory_can_be_named():
    pinned = jnp.arange(3).sharding.with_memory_kind("pinned_host")
    x = jax.device_put(jnp.arange(3), pinned)
    y = jax.jit(lambda x: x * 2, out_shardings=pinned)(jnp.arange(3))
    assert x.sharding.memory_kind == y.sharding.memory_kind == "pinned_host"
    assert (x.tolist(), y.tolist()) == ([0, 1, 2], [0, 2, 4])


@pytest.mark.slow
def test_freed_arrays_neither_raise_the_peak_nor_stay():
    script = """
        import time, jax.numpy as jnp

        def mebibytes(key):
            return next(int(line.split()[1]) >> 10 for line in open("/proc/self/status") if key in line)

        jnp.ones(3).block_until_ready()
        before = mebibytes("VmRSS")
        for size in [200, 260, 150, 300, 230]:
            jnp.ones(size << 18).block_until_ready()
        small = [jnp.ones(1 << 17) for _ in range(600)]
        del small
        print(mebibytes("VmHWM") - before)
        deadline = time.monotonic() + 10
        while mebibytes("VmRSS") - before > 40 and time.monotonic() < deadline:
            time.sleep(0.2)
        print(mebibytes("VmRSS") - before)
    """
    peak, idle = map(int, run(script).split())
    assert 300 <= peak < 400 and idle <= 40
