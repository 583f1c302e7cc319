"""Compiled programs: looking at them, and saving them."""

import gc
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import normal, run
from jax import lax
from jax.experimental import serialize_executable


def test_as_text_shows_the_optimised_program():
    def program(x):
        y = lax.fori_loop(0, x.argmax(), lambda _, y: jax.scipy.special.erf(y @ y), x.T.T)
        jax.debug.print("{}", y, ordered=True)
        return (
            lax.top_k(jnp.cumsum(y, 1), 2),
            jnp.sort(y),
            jnp.linalg.eigh(y),
            jnp.fft.fft(y),
            y.at[y.argmin(0)].add(1),
        )

    text = jax.jit(program).lower(normal(9, 9)).compile().as_text()
    assert all(part in text for part in ["ENTRY", "f32[9,9]", " while(", "chlo.erf", "lapack_ssyevd_ffi"])
    assert "transpose" not in jax.jit(lambda x: x.T.T + 1).lower(normal(9, 9)).compile().as_text()


def test_memory_and_cost_analysis():
    a = normal(200, 200)
    compiled = jax.jit(lambda a, b, c: (a @ b @ b, c + 1), donate_argnums=2).lower(a, a, a[0]).compile()
    memory = compiled.memory_analysis()
    sizes = memory.argument_size_in_bytes, memory.output_size_in_bytes, memory.alias_size_in_bytes
    assert sizes == (2 * a.nbytes + 800, a.nbytes + 800, 800)
    assert memory.temp_size_in_bytes >= a.nbytes and memory.generated_code_size_in_bytes > 0
    assert compiled.cost_analysis()["flops"] == pytest.approx(2 * 2 * 200**3, rel=0.01)


def test_a_dropped_executable_releases_its_code():
    def code_bytes():
        mappings = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
        ranges = [addresses.split("-") for addresses, permissions, *_ in mappings if "x" in permissions]
        return sum(int(end, 16) - int(start, 16) for start, end in ranges)

    def compile_all():
        return [jax.jit(lambda x, k=k: x + k).lower(1.0).compile() for k in range(5)]

    # The first round may load libraries.
    compile_all()
    gc.collect()
    before = code_bytes()
    programs = compile_all()
    assert [float(program(1.0)) for program in programs] == [1, 2, 3, 4, 5] and code_bytes() > before
    del programs
    gc.collect()
    assert code_bytes() <= before


def test_fast_math_is_an_option_of_jit():
    def cancel(x):
        return x - x

    x = np.float32([np.inf])
    assert np.isnan(jax.jit(cancel)(x))
    assert jax.jit(cancel, compiler_options={"xla_cpu_enable_fast_math": True})(x) == 0


def test_a_serialised_executable_runs_and_a_damaged_one_is_refused():
    table = normal(20, 20)
    compiled = jax.jit(lambda x: x + jnp.linalg.eigvalsh(jnp.diag(x))[0] + table[0]).lower(table[1]).compile()
    saved, *trees = serialize_executable.serialize(compiled)
    loaded = serialize_executable.deserialize_and_load(saved, *trees, execution_devices=jax.devices()[:1])
    np.testing.assert_allclose(loaded(table[1]), table[1] + table[1].min() + table[0], rtol=1e-5)

    damaged = bytearray(saved)
    damaged[saved.index(b"wootz code") + 500] ^= 1
    with pytest.raises(jax.errors.JaxRuntimeError, match="the saved executable is damaged"):
        serialize_executable.deserialize_and_load(bytes(damaged), *trees, execution_devices=jax.devices()[:1])


def test_programs_are_hashed_for_the_persistent_cache_only_once_there_is_one(tmp_path):
    script = f"""
        import jax, numpy as np

        asked = []
        jax.monitoring.register_event_listener(lambda event, **_: asked.append(event.endswith("use_cache")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        for folder, platform in [(None, "cpu"), (None, "xla_cpu"), ({str(tmp_path)!r}, "cpu")]:
            jax.config.update("jax_compilation_cache_dir", folder)
            jax.jit(lambda x: x + 1)(jax.device_put(np.ones(3), jax.devices(platform)[0]))
            print(sum(asked))
    """
    assert run(script).split() == ["0", "1", "2"]
    assert len(list(tmp_path.glob("jit__lambda*cache"))) == 1


def test_the_persistent_cache_serves_a_second_process(tmp_path):
    script = """
        import jax, numpy as np
        events = []
        jax.monitoring.register_event_listener(lambda name, **_: events.append(name.split("/")[-1]))
        x = jax.device_put(np.arange(100.0)[::-1])
        y = jax.jit(lambda x: jax.numpy.sort(x) * 2, donate_argnums=0)(x)
        print(np.asarray(y)[-1], x.is_deleted(), events.count("cache_hits"), events.count("cache_misses"))
    """
    settings = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "a cache"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "JAX_RAISE_PERSISTENT_CACHE_ERRORS": "1",
    }
    assert [run(script, **settings) for _ in range(2)] == ["198.0 True 0 1\n", "198.0 True 1 0\n"]


def test_an_exported_function_with_a_symbolic_shape_is_called():
    argument = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: x.mean(0) + x.shape[0]))(argument)
    for x in [normal(2, 3), normal(50, 3)]:
        np.testing.assert_allclose(exported.call(x), x.mean(0) + len(x), rtol=1e-6)


@pytest.mark.slow
def test_six_hundred_nested_calls():
    script = """
        import functools, sys, threading, jax
        sys.setrecursionlimit(100_000)
        threading.stack_size(512 << 20)
        nested = functools.reduce(lambda inner, _: jax.jit(lambda x: inner(x) + 1), range(600), lambda x: x)
        threading.Thread(target=lambda: print(nested(0))).start()
    """
    assert run(script) == "600\n"
