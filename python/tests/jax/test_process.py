"""Signals and threads."""

import functools
import platform
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import finish, run, start
from jax import lax

INTERRUPTED = """
    import signal, time, jax, numpy as np
    from jax.experimental import io_callback

    def loop(body):
        return jax.jit(lambda x, end: jax.lax.while_loop(lambda y: y < end, body, x))

    def in_callback(y):
        io_callback(lambda: time.sleep(0.01), None, ordered=True)
        return y + 1

    plain, calling = loop(lambda y: y + 1), loop(in_callback)
    for spin in [plain, plain, calling]:
        # As Jupyter does before each cell.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        assert spin(0.0, 3.0) == 3
        try:
            print("running", flush=True)
            spin(0.0, np.inf)
        except KeyboardInterrupt:
            print("caught", spin(0.0, 2.0), flush=True)

    # A program's own handler decides for itself, so this run goes on until its callback says so.
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    until_heard = loop(lambda y: io_callback(lambda: np.float32(len(heard)), y))
    assert until_heard(1.0, 1.0) == 1
    print("running", flush=True)
    print("finished", until_heard(0.0, 1.0), flush=True)
"""


def test_ctrl_c_is_a_keyboard_interrupt_and_the_next_call_works():
    child = start(INTERRUPTED)
    watchdog = threading.Timer(120, child.kill)
    watchdog.start()
    answers = []
    while child.stdout.readline() == "running\n":
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        answers.append(child.stdout.readline())
    watchdog.cancel()
    finish(child)
    assert answers == ["caught 2.0\n"] * 3 + ["finished 1.0\n"]


DONATING = """
    import functools, os, signal, threading, time, jax, jax.numpy as jnp, numpy as np

    signal.signal(signal.SIGINT, signal.default_int_handler)
    donating = functools.partial(jax.jit, donate_argnums=0)
    count_to = donating(lambda x, end: jax.lax.while_loop(lambda y: y[0] < end, lambda y: y + 1, x))

    def press_after(*delays):
        for delay in delays:
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()

    def is_idle():
        time.sleep(0.2)
        before = time.process_time()
        time.sleep(0.3)
        return time.process_time() - before < 0.05
"""


@pytest.mark.parametrize("side", [4, 400])
def test_ctrl_c_leaves_a_training_loop_its_weights(side):
    script = f"""{DONATING}
    step = donating(lambda w, steps: (w @ w, steps + 1))
    counter = jax.new_ref(jnp.zeros(()))
    bump = jax.jit(lambda counter: jax.ref.addupdate(counter, (), 1.0))
    w, steps = step(jnp.eye({side}), 0)
    bump(counter)
    for trial in range(20):
        try:
            press_after(0.02 + 0.001 * trial)
            while True:
                w, steps = step(w, steps)
                bump(counter)
        except KeyboardInterrupt:
            assert np.trace(w) == {side} and 0 <= steps - counter[...] <= trial + 1

    # Later errors are left as they are.
    try:
        step(w, None)
    except TypeError:
        print("refused")
    """
    assert run(script) == "refused\n"


def test_ctrl_c_leaves_a_long_donating_call_to_finish():
    script = f"""{DONATING}
    slow = donating(lambda x, n: jax.lax.fori_loop(0, n, lambda _, y: jnp.cos(y), x))
    slow = slow.lower(jnp.ones(2), 0).compile()
    x = jnp.ones(2)
    try:
        press_after(0.1)
        x = slow(x, 60_000_000)
        float(x[0])
    except KeyboardInterrupt:
        print(x.is_ready(), np.asarray(x).astype(float).round(4).tolist(), float((x + 1)[0]) > 1)
    """
    assert run(script) == "False [0.7391, 0.7391] True\n"


@pytest.mark.slow
def test_an_endless_donating_call_can_be_stopped():
    script = f"""{DONATING}
    def interrupted(work, *delays):
        try:
            press_after(*delays)
            work()
            time.sleep(60)
        except KeyboardInterrupt:
            return True

    # Nobody wants its result.
    assert interrupted(lambda: count_to(jnp.zeros(2), np.inf).block_until_ready(), 2) and is_idle()

    # A copy to the host does, until the second Ctrl-C. An older JAX drops the copy with the array.
    assert interrupted(lambda: np.asarray(count_to(jnp.zeros(2), np.inf)), 0.3)
    assert is_idle() == (jax.__version_info__ < (0, 12, 1))
    assert interrupted(lambda: None, 0.1) and is_idle()

    # The last call was brief, so this one cannot be left, and is ended.
    assert count_to(jnp.zeros(2), 3.0)[0] == 3
    assert interrupted(lambda: count_to(jnp.zeros(2), np.inf), 0.1) and is_idle()
    assert count_to(jnp.zeros(2), 4.0)[0] == 4
    """
    run(script)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets MXCSR")
def test_the_callers_float_mode_reaches_only_its_callbacks():
    script = """
        import ctypes, struct, jax, jax.numpy as jnp, numpy as np

        def mode(new=None):
            libm, state = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(32)
            libm.fegetenv(state)
            if new is not None:
                libm.fesetenv(state.raw[:28] + struct.pack("I", new))
            return struct.unpack_from("I", state, 28)[0] & ~0x3F

        STANDARD, FLUSHING_UPWARDS, FLUSHING_DOWNWARDS = 0x1F80, 0xDFC0, 0xBFC0
        seen = []

        def meddle(x):
            seen.append(mode(FLUSHING_DOWNWARDS))
            return x

        def divide(x, y):
            return x / jax.pure_callback(meddle, y, y), jnp.exp(jnp.float32(-95)) * y

        x, y = np.tile(np.float32([1, 1e-37]), 1 << 20), np.float32(25)
        lowered = jax.jit(divide).lower(x, y)
        mode(FLUSHING_UPWARDS)
        quotients, folded = lowered.compile()(x, y)
        assert [*seen, mode(STANDARD)] == [FLUSHING_UPWARDS] * 2
        np.testing.assert_array_equal(quotients, x / y)
        np.testing.assert_allclose(folded, 25 * np.exp(-95.0), 1e-3)
    """
    run(script, WOOTZ_THREADS="4")


@pytest.mark.parametrize("stage", ["compiling", "running"])
def test_other_threads_run_meanwhile(stage):
    def wander(x):
        # Each stage must last for many ticks.
        for turn in range(300):
            x = lax.fori_loop(0, 10_000, lambda _, y, turn=turn: jnp.cos(y + turn), x)
        return x

    lowered = jax.jit(wander).lower(1.0)
    work = lowered.compile if stage == "compiling" else functools.partial(lowered.compile(), 1.0)
    ticks, is_done = [], threading.Event()

    def tick():
        while not is_done.wait(0.0002):
            ticks.append(None)

    # With so long a turn, the other thread ticks only while this one has released the lock of its own accord.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    ticker = threading.Thread(target=tick)
    ticker.start()
    try:
        work()
    finally:
        is_done.set()
        sys.setswitchinterval(interval)
    ticker.join()
    assert len(ticks) > 3


def test_many_threads_compile_and_run_at_once():
    shared = jax.jit(lambda x, k: jax.pure_callback(np.negative, x, x @ x).sum() * k)
    ones = jnp.ones((150, 150))

    def work(k):
        own = jax.jit(lambda x: x + k, donate_argnums=0)
        return [float(own(shared(ones, k))) for _ in range(10)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[k - k * 150**3] * 10 for k in range(4)]


def test_any_number_of_threads_compiles_the_same_code(tmp_path):
    script = """
        import jax, jax.numpy as jnp, numpy as np
        def loss(layers, x):
            for weights in layers:
                x = jax.nn.softmax(jnp.sort(x) @ weights)
            return x.var()
        layers = [np.ones((40 + size, 41 + size), "f") for size in range(8)]
        jax.jit(jax.grad(loss)).lower(layers, np.ones((64, 40), "f")).compile()
    """

    def assembly(threads):
        run(script, WOOTZ_THREADS=threads, WOOTZ_DUMP=str(tmp_path / threads))
        (listing,) = (tmp_path / threads).glob("*loss*/*asm*")
        return listing.read_text()

    assert assembly("1") == assembly("3")
