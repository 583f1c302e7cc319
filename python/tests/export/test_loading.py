"""Libraries called from Python: `wootz.load` of one, and the result of `wootz.export`."""

import ctypes
import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.integrate
import scipy.ndimage
import tensorflow as tf
from jax.experimental import checkify
from libraries import build, flags, run

import wootz


def affine(parameters, x, power):
    return {"y": parameters["w"] @ x**power + parameters["b"], "sum": x.sum()}


def test_a_library_takes_arrays_numbers_trees_and_names():
    w, x = np.arange(6, dtype=np.float32).reshape(2, 3), np.float32([1, 2, 3])
    exported = wootz.export(affine, {"w": w, "b": 0.5}, x, 2, name="f", out=".")
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1)
    for f in [exported, wootz.load("libf.so"), pickle.loads(pickle.dumps(exported))]:
        assert [(each.name, each.dtype, each.shape) for each in f.inputs][2] == ("x", "float32", (3,))
        for outputs in [
            f(0.5, w, x, 2),
            f(np.float32(0.5), w, x, np.int32(2)),
            f({"w": np.asfortranarray(w), "b": 0.5}, x[::-1].copy()[::-1], 2),
            f(0.5, jnp.asarray(w), power=2, x=[1, 2, 3]),
            pickle.loads(pickle.dumps(f(0.5, w.astype(">f4").astype("<f4"), unaligned, 2))),
        ]:
            assert outputs[0] == 6 and outputs["result['y']"].tolist() == (w @ x**2 + 0.5).tolist()
    with pytest.raises(wootz.Error, match=r"`x` has the shape \(2,\), but must have \[3\]"):
        exported(0.5, w, x[:2], 2)
    with pytest.raises(wootz.Error, match="`x` must be an array of float32, not of float64"):
        exported(0.5, w, np.ones(3), 2)
    with pytest.raises(TypeError, match=r"not \(3 by position\)"):
        exported(0.5, w, x)
    with pytest.raises(OverflowError):
        exported(0.5, w, x, 2**31)

    counts = [sys.getrefcount(each) for each in (x, x.dtype)]
    for _ in range(1000):
        exported(0.5, w, x, 2)
    assert [sys.getrefcount(each) for each in (x, x.dtype)] == pytest.approx(counts, abs=10)


def test_it_needs_neither_framework_and_each_build_stays_itself():
    first, second = (wootz.export(fn, 1.0, name="f", out=".") for fn in (jnp.negative, jnp.square))
    assert (first(3.0), second(3.0), wootz.load("libf.so")(3.0)) == ((-3,), (9,), (9,))
    Path("libf.so").rename("other.so")
    script = "import sys, wootz; print(*wootz.load('other.so')(4), {'jax', 'tensorflow'} & set(sys.modules))"
    assert run(sys.executable, "-c", script).stdout == b"16.0 set()\n"


def test_entries_share_variables_and_threads_take_turns_with_them():
    total, other, gain = tf.Variable([1.0, 2.0]), tf.Variable(0), tf.Variable(3.0, name="gain")

    def add(x):
        other.assign_add(1)
        total.assign_add(x * gain)

    entries = {"add": (tf.function(add), tf.zeros(2)), "read": tf.function(lambda: (other + 0, total + 0))}
    library = wootz.export(entries, name="f", out=".", feed_variables=["gain"])
    assert list(library.entries) == ["add", "read"] and library.variables["gain"] is None
    with pytest.raises(wootz.Error, match="no value for the variable `gain`"):
        library.add([1, 1])
    library.variables["gain"] = 2
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(library["add"], np.ones((500, 2), np.float32)))
    count, sums = library.read()
    assert count == 500 and sums.tolist() == library.variables["Variable_2"].tolist() == [1001, 1002]
    assert wootz.load("libf.so").read()[1].tolist() == [1, 2]
    with pytest.raises(wootz.Error, match="holds a tensor<f32>, but is assigned a tensor<2xf32>"):
        library.variables["gain"] = [1, 2]
    with pytest.raises(TypeError, match="call one of them: add, read"):
        library()


def test_scipy_calls_it_without_python():
    def decay(t, rate):
        checkify.check(rate > 0, "it must decay")
        return jnp.exp(-rate * t)

    exported = wootz.export(decay, 1.0, 1.0, name="f", out=".")
    with pytest.raises(wootz.Error, match=r"test_loading.py:\d+:\d+: it must decay"):
        exported(1.0, -1.0)
    t, y = ctypes.c_float(2), ctypes.c_float()
    plain = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)(exported.address)
    scratch = np.zeros(1 << 10, np.uint8)
    assert plain(*map(ctypes.byref, (t, t, y)), scratch.ctypes.data + -scratch.ctypes.data % 64) == 0
    assert y.value == pytest.approx(np.exp(-4))

    integrand = scipy.LowLevelCallable(exported.capsule())
    del exported
    gc.collect()
    assert scipy.integrate.quad(integrand, 0, 1, args=(2,))[0] == pytest.approx((1 - np.exp(-2)) / 2)
    assert np.isnan(scipy.integrate.quad(integrand, 0, 1, args=(-2,), full_output=1)[0])

    with jax.enable_x64():
        sine = wootz.export(jnp.sin, 1.0, name="g", out=".").capsule("double (double, void *)")
        spread = wootz.export(jnp.ptp, np.ones(3), name="h", out=".")
    assert scipy.integrate.quad(scipy.LowLevelCallable(sine), 0, np.pi)[0] == pytest.approx(2, 1e-14)
    window, x = spread.capsule("int (double *, intptr_t, double *, void *)"), np.arange(9.0) ** 2
    filtered = scipy.ndimage.generic_filter(x, scipy.LowLevelCallable(window), 3)
    assert filtered.tolist() == scipy.ndimage.generic_filter(x, np.ptp, 3).tolist()
    with pytest.raises(ValueError, match="give one float"):
        wootz.export(jnp.sin, np.ones(2), name="g", out=".").capsule()


def test_what_cannot_be_loaded_says_why():
    program = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %y = stablehlo.custom_call @absent(%x) : (tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }"""
    build(program, name="calls")
    build(program, *flags("aarch64"), name="arm")
    Path("libtext.so").write_text("no library")
    for name, cause in [
        ("calls", "undefined symbol: absent; first load"),
        ("arm", "for another processor"),
        ("text", "not a shared library that Wootz exported"),
    ]:
        with pytest.raises(wootz.Error, match=f"cannot load lib{name}.so: .*{cause}"):
            wootz.load(f"lib{name}.so")
    with pytest.raises(OSError, match="libabsent.so"):
        wootz.load("libabsent.so")
    with pytest.raises(wootz.Error, match="takes no options"):
        wootz.load("libcalls.so", fast_math=True)
