"""`wootz.export` on JAX functions, against XLA and NumPy."""

import functools
import importlib.util
import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from libraries import LONG, ROOT, TARGETS, assert_near, build, link, plain_call, run, undefined

import wootz

sys.path.append(str(ROOT / "bench"))
import registry  # noqa: E402

WORKLOADS = registry.load(ROOT / "bench/workloads")
SAMPLE = ["kalman_filter", "adaptive_rk", "sort_topk_cumsum", "black_scholes", "mlp_train", "resnet_block"]
EMULATED_SAMPLE = ["kalman_filter"]


def parameters():
    return re.findall(r"\*(\w+)[,)]", re.search(r"^int f\(.*?\);", Path("f.h").read_text(), re.M | re.S)[0])


def check(fn, *args, tolerance=1e-5, target="native", **options):
    wootz.export(fn, *args, name="f", out=".", **TARGETS[target], **options)
    expected = jax.tree.leaves(jax.jit(fn)(*args))
    assert_near(plain_call(jax.tree.leaves(args), expected, target), expected, tolerance)


@pytest.mark.parametrize(
    "name, target",
    [(name, "x86-64-v3") for name in (WORKLOADS if LONG else SAMPLE)]
    + [(name, "aarch64") for name in (WORKLOADS if LONG else EMULATED_SAMPLE)],
)
def test_benchmark_program(name, target):
    work = WORKLOADS[name]
    if not all(map(importlib.util.find_spec, work.requires)):
        pytest.skip(f"it needs {work.requires}")
    with jax.enable_x64(work.x64):
        fn, args = work.build(np.random.default_rng(0))
        check(fn, *args, tolerance=work.tol, target=target)
    assert undefined("libf.a") == set()


def everything(a, image, key):
    """One of each family that a compiler usually leaves to a library. Signs of vectors cancel out."""
    spd = a @ a.T + 8 * jnp.eye(len(a))
    factor, (q, r), (values, vectors) = jnp.linalg.cholesky(spd), jnp.linalg.qr(a), jnp.linalg.eigh(spd)
    u, s, vh = jnp.linalg.svd(a)
    halves = a.astype(jnp.float16) * 2, (a.astype(jnp.bfloat16) * 2).astype(jnp.float32)
    return {
        "convolution": jax.lax.conv(image, a[:3, :18].reshape(3, 2, 3, 3), (1, 1), "SAME"),
        "maths": [
            jnp.exp(a),
            jnp.sin(a * 100),
            jnp.tanh(a),
            jnp.log(spd**2 + 1),
            jax.lax.erf(a),
            jnp.abs(a) ** 1.5,
        ],
        "rounding": [jnp.floor(a), jnp.round(a), jnp.fmod(a, 0.375), jnp.arctan2(a, a.T), *halves],
        "order": [jnp.sort(a.ravel()), jnp.argsort(a), jax.lax.top_k(a, 3)[1], jnp.cumsum(a, 1)],
        "random": [jax.random.bits(key, (100,)), jax.random.normal(key, (100,))],
        "fft": [jnp.fft.fft(a), jnp.fft.rfft(a[:, :17])],
        "solves": [
            factor,
            jax.scipy.linalg.solve_triangular(factor, a, lower=True),
            jnp.linalg.solve(spd, a),
            jnp.linalg.solve(spd + 1j * a, a + 0j),
            jax.lax.linalg.tridiagonal_solve(a[0], a[1] + 5, a[2], a),
        ],
        "factors": [q @ r, jnp.abs(r), values, vectors * values @ vectors.T, s, u * s @ vh],
        "lanes": [jnp.linalg.eigvalsh(a.reshape(25, 4, 4)), jnp.linalg.svdvals(a.reshape(20, 4, 5))],
    }


@pytest.mark.parametrize("target", TARGETS)
def test_every_family_needs_no_symbol(target):
    rng = np.random.default_rng(0)
    args = rng.standard_normal((20, 20), np.float32), rng.standard_normal((1, 2, 9, 9), np.float32)
    args += (np.array([1, 2], np.uint32),)
    if target == "x86-64-v4" and "avx512vl" not in Path("/proc/cpuinfo").read_text():
        wootz.export(everything, *args, name="f", out=".", **TARGETS[target])
    else:
        check(everything, *args, tolerance=1e-4, target=target)
    if target == "armv7":
        # The shared library has the helpers in it, and GCC's for division would report a zero divisor.
        assert all(name.startswith("__aeabi_") for name in undefined("libf.a")) and undefined("libf.so") <= {
            "raise"
        }
    else:
        assert undefined("libf.a") == undefined("libf.so") == set()


def test_arguments_and_results_are_named_after_their_places():
    def step(params, state, unused, *rest):
        return {"state": state * params["gain"] + params["bias"][0], "cost": (rest[0], jnp.sum(state))}

    params = {"gain": np.float32(2), "bias": [np.arange(3, dtype=np.float32)]}
    check(step, params, np.ones(3, np.float32), np.int32(1), np.bool_(True))
    assert parameters() == [
        *["arg_params_bias_0", "arg_params_gain", "arg_state", "arg_unused", "arg_rest_0"],
        *["result_cost_0", "result_cost_1", "result_state", "scratch"],
    ]


def test_a_jitted_function_keeps_its_static_and_unused_arguments_and_what_it_captures():
    weights = jnp.asarray(np.random.default_rng(0).random((50, 50), np.float32))
    keys, table = jax.random.split(jax.random.key(0), 200), np.linspace(0, 1, 2000)

    @functools.partial(jax.jit, static_argnums=1, donate_argnums=0)
    def power(x, times, unused, key):
        noise = jax.vmap(jax.random.uniform)(keys).mean() + (jax.random.uniform(key) * table).mean()
        return jnp.linalg.matrix_power(weights / 25, times) @ x + noise

    x, key = np.ones(50, np.float32), jax.random.key(7)
    exported = wootz.export(power, jax.ShapeDtypeStruct((50,), np.float32), 3, 1.0, key, name="f", out=Path())
    assert (exported.header, exported.shared, exported.custom_calls) == (Path("f.h"), Path("libf.so"), ())
    assert parameters() == ["arg_x", "arg_unused", "arg_key", "result0", "scratch"]
    results = plain_call([x, np.float32(0), jax.random.key_data(key)], [x])
    assert_near(results, [power(x, 3, 1.0, key)], 1e-5)


def test_a_module_that_holds_its_weights_is_a_function():
    import equinox

    model, x = equinox.nn.MLP(4, 2, 8, 2, key=jax.random.key(0)), np.arange(4, dtype=np.float32)
    for fn in [equinox.filter_jit(model), model]:
        wootz.export(fn, x, name="f", out=".")
        assert_near(plain_call([x], [x[:2]]), [model(x)], 1e-5)
    assert parameters() == ["arg_x", "result0", "scratch"]


def test_the_command_takes_a_serialised_export_and_settles_its_shapes():
    shape = jax.export.symbolic_shape("n, 2")
    exported = jax.export.export(jax.jit(lambda x: x.mean(0)))(jax.ShapeDtypeStruct(shape, np.float32))
    Path("mean.mlirbc").write_bytes(exported.mlir_module_serialized)
    build(Path("mean.mlirbc"), "--shape=arr_0=5x2")
    x = np.arange(10, dtype=np.float32).reshape(5, 2)
    np.testing.assert_array_equal(plain_call([x], [x[0]]), [[4, 5]])


def test_the_command_takes_hlo_text():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    Path("gram.txt").write_text(jax.jit(lambda x: (x @ x.T, x.sum(0))).lower(x).as_text("hlo"))
    build(Path("gram.txt"))
    expected = [x @ x.T, x.sum(0)]
    assert_near(plain_call([x], expected), expected, 0)


def checked_root(x):
    def complain(x):
        return jax.pure_callback(np.abs, x, x)

    return jnp.sqrt(jax.lax.cond(x < 0, complain, lambda x: x, x))


CALLBACK_LINE = checked_root.__code__.co_firstlineno + 2

CALL_WITH_A_NUMBER = """
    #include <stdio.h>
    #include <stdlib.h>
    #include "f.h"
    static WOOTZ_ALIGNED float x, y, scratch[F_SCRATCH_BYTES];
    int main(int count, char **arguments) {
      x = strtof(arguments[count - 1], NULL);
      int status = f(&x, &y, scratch);
      return status == 0 ? printf("%.3f", y) < 0 : printf("%d %s", status, f_message(status)) < 0;
    }"""


def test_a_callback_is_refused_with_its_line_or_becomes_a_status():
    with pytest.raises(
        wootz.Error, match=rf"test_jax\.py:{CALLBACK_LINE}:\d+: a library cannot call back into Python"
    ):
        wootz.export(checked_root, 1.0, name="f", out="out")
    assert not Path("out").exists()

    wootz.export(checked_root, 1.0, name="f", out=".", callbacks="fail")
    program = link(CALL_WITH_A_NUMBER, "libf.a")
    assert run(*program, 9).stdout == b"3.000"
    expected = rf"256 test_jax\.py:{CALLBACK_LINE}:\d+: the program reached a Python callback"
    assert re.fullmatch(expected, run(*program, -9).stdout.decode())


def test_an_ordered_callback_leaves_no_token_in_the_call():
    def noisy(x):
        jax.lax.cond(x < 0, lambda: jax.debug.print("negative", ordered=True), lambda: None)
        return {"half": x / 2}

    wootz.export(noisy, 1.0, name="f", out=".", callbacks="fail")
    assert parameters() == ["arg_x", "result_half", "scratch"]
    assert run(*link(CALL_WITH_A_NUMBER, "libf.a"), 9).stdout == b"4.500"


def test_the_error_checks_of_diffrax_become_a_status():
    import diffrax

    def decay(rate):
        term, steps = diffrax.ODETerm(lambda t, y, _: -rate * y), diffrax.PIDController(1e-5, 1e-7)
        return diffrax.diffeqsolve(
            term, diffrax.Tsit5(), 0, 1, 0.1, 1.0, stepsize_controller=steps, max_steps=50
        ).ys[0]

    wootz.export(decay, 1.0, name="f", out=".")
    program = link(CALL_WITH_A_NUMBER, "libf.a")
    assert run(*program, 2).stdout.decode() == f"{np.exp(-2):.3f}"
    line = decay.__code__.co_firstlineno + 2
    expected = rf"\d+ test_jax\.py:{line}:\d+: The maximum number of solver steps was reached.*"
    assert re.fullmatch(expected, run(*program, 1e6).stdout.decode(), re.DOTALL)


def test_a_missing_linker_is_a_warning():
    with pytest.warns(UserWarning, match="libf.so is not written, as there is no linker `absent-cc`"):
        exported = wootz.export(jnp.sin, 1.0, name="f", out=".", linker="absent-cc")
    assert exported.shared is None and exported.archive.exists()


def test_the_controller_example_balances_and_is_small():
    example = ROOT / "examples/export/controller"
    run(sys.executable, example / "export.py", ".")
    lines = run(*link(example / "main.c", "-O2", "-s", "libcontroller.a", "-lm")).stdout.decode().splitlines()
    first, last = (
        [abs(float(number)) for number in re.findall(r"-?\d+\.\d+", line)] for line in (lines[0], lines[-1])
    )
    assert first == [0, 0.4] and max(last) < 0.005
    assert Path("main").stat().st_size < 100_000


PAINTED_STACK = """
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include "f.h"

static WOOTZ_ALIGNED char stack[1 << 20], x[F_ARG0_BYTES], n[4], y[F_RESULT0_BYTES], scratch[F_SCRATCH_BYTES];
static int status = -1;

static void call(void) { status = f((void *)x, (void *)n, (void *)y, scratch); }

int main(void) {
    static ucontext_t here, there;
    size_t untouched = 0;
    n[0] = 2;
    memset(stack, 'p', sizeof stack);
    getcontext(&there);
    there.uc_stack.ss_sp = stack, there.uc_stack.ss_size = sizeof stack, there.uc_link = &here;
    makecontext(&there, call, 0);
    swapcontext(&here, &there);
    while (stack[untouched] == 'p') untouched++;
    printf("%d %zu %d", status, sizeof stack - untouched, F_STACK_BYTES);
}
"""


def test_a_call_keeps_within_the_stack_that_the_header_states():
    def rotate(x, trips):
        def step(_, rows):
            return [a * 0.5 + b for a, b in zip(rows, rows[1:] + rows[:1])]

        return jnp.stack(jax.lax.fori_loop(0, trips, step, list(x)))

    wootz.export(rotate, np.ones((500, 16), np.float32), np.int32(2), name="f", out=".")
    status, used, stated = map(int, run(*link(PAINTED_STACK, "libf.a")).stdout.split())
    assert status == 0 and 0 < used <= stated <= 64 << 10
