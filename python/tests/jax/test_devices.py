"""Programs over several devices of one process."""

import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from backends import TESTED, normal, run
from jax import lax
from jax.experimental import io_callback, serialize_executable
from jax.experimental.layout import Format, Layout
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpyro.infer import MCMC, NUTS
from sharded_programs import PROGRAMS, compare

# JAX raises the second from a function that it has called before.
FAILURES = (jax.errors.JaxRuntimeError, ValueError)


def line():
    return Mesh(np.array(jax.devices()), "i")


def mapped(body):
    return jax.jit(jax.shard_map(body, mesh=line(), in_specs=P("i"), out_specs=P("i"), check_vma=False))


@pytest.mark.parametrize("name", PROGRAMS)
def test_values_and_shardings_are_xlas(name):
    compare(name)


def test_pmap_with_groups_of_two_sizes():
    x = np.arange(4)
    found = jax.pmap(lambda v: lax.psum(v, "i", axis_index_groups=[[3], [0, 2, 1]]), "i")(x + 1)
    assert found.tolist() == [6, 6, 6, 4]


@pytest.mark.parametrize("width", [3, 50_001])
def test_sums_are_taken_in_the_order_of_the_ranks(width):
    x = normal(4, width) * np.float32([[1e6], [1], [-1e6], [1e-3]])
    total = mapped(lambda v: lax.psum(v, "i"))
    for _ in range(3):
        np.testing.assert_array_equal(total(x), np.tile(((x[0] + x[1]) + x[2]) + x[3], (4, 1)))


def test_a_callback_under_jit_sees_the_whole_array_once():
    seen, x = [], jax.device_put(np.arange(8), NamedSharding(line(), P("i")))
    jax.jit(lambda x: jax.debug.callback(seen.append, x * 2))(x)
    assert np.array(seen).tolist() == [list(range(0, 16, 2))]


def test_a_sharded_reference_is_updated():
    total = jax.new_ref(jax.device_put(np.zeros(8, np.float32), NamedSharding(line(), P("i"))))
    add = jax.jit(lambda total, x: jax.ref.addupdate(total, ..., x[::-1]))
    for _ in range(2):
        add(total, np.arange(8, dtype=np.float32))
    assert total[...].tolist() == list(range(14, -1, -2))


def test_exported_saved_and_printed():
    total, x = mapped(lambda v: lax.psum(v, "i")), jax.device_put(np.arange(4), NamedSharding(line(), P("i")))
    exported = jax.export.export(total)(x)
    compiled = total.lower(x).compile()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    assert exported.call(x).tolist() == loaded(x).tolist() == [6] * 4
    assert loaded.output_shardings.is_equivalent_to(x.sharding, 1)
    assert "all-reduce(" in compiled.as_text()


@pytest.mark.slow
@pytest.mark.parametrize("cache", ["WOOTZ_CACHE", "JAX_COMPILATION_CACHE_DIR"])
def test_a_second_start_finds_a_sharded_program(cache, tmp_path):
    script = """
        import jax, numpy as np
        print(jax.pmap(lambda v: jax.lax.psum(v, "i") + jax.lax.axis_index("i"), "i")(np.arange(3)))
    """
    settings = {
        cache: str(tmp_path),
        "JAX_NUM_CPU_DEVICES": "3",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    entries = []
    for _ in range(2):
        assert run(script, **settings) == "[3 4 5]\n"
        entries.append({path: path.stat().st_ino for path in tmp_path.iterdir()})
    assert entries[0] == entries[1] != {}


@pytest.mark.parametrize("others", ["wait at a collective", "never end"])
def test_an_error_on_one_device_releases_the_rest(others):
    def picky(v):
        if v[0] < 0:
            raise KeyError("no negatives")
        return v

    def body(v):
        v = io_callback(picky, v, v)
        if others == "never end":
            v = lax.while_loop(lambda v: v[0] > 0, lambda v: v + 1.0, v)
        return lax.psum(v, "i")

    fn = mapped(body)
    for failing in [0, 3]:
        with pytest.raises(FAILURES, match="no negatives"):
            fn(np.where(np.arange(4) == failing, -1.0, 1.0))
        assert fn(np.zeros(4)).tolist() == [0] * 4


def test_devices_that_part_ways_get_an_error():
    fn = mapped(lambda v: lax.cond(v[0] > 0, lambda: lax.psum(v, "i"), lambda: v))
    with pytest.raises(jax.errors.JaxRuntimeError, match="did not all reach the same collective"):
        fn(np.array([1, 1, 0, 1]))
    assert fn(np.ones(4, int)).tolist() == [4] * 4


def test_callbacks_may_wait_for_each_other_and_start_sharded_programs():
    barrier, total = threading.Barrier(4, timeout=60), mapped(lambda v: lax.psum(v, "i"))

    def inner(v):
        barrier.wait()
        return np.asarray(total(np.repeat(np.asarray(v), 4)))[:1]

    total(np.zeros(4, np.int32))
    assert mapped(lambda v: io_callback(inner, v, v))(np.arange(4)).tolist() == [0, 4, 8, 12]


def test_several_threads_run_collectives_at_once():
    fn = mapped(lambda v: lax.fori_loop(0, 50, lambda _, v: lax.pmax(v, "i") + 1, v))
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda k: fn(np.arange(4) * k).tolist(), range(30))
    assert list(results) == [[3 * k + 50] * 4 for k in range(30)]


@pytest.mark.slow
def test_ctrl_c_stops_every_device_and_only_used_devices_have_threads():
    script = """
        import glob, os, signal, threading, jax, numpy as np
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def count(v, end):
            return jax.lax.while_loop(lambda v: v < end, lambda v: jax.lax.pmax(v, "i") + 1, v)

        fn = jax.pmap(count, "i", in_axes=(0, None))
        fn(np.zeros(4), 1.0)
        try:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            fn(np.zeros(4), np.inf)
        except KeyboardInterrupt:
            print(fn(np.zeros(4), 3.0))
        names = [open(name).read() for name in glob.glob("/proc/self/task/*/comm")]
        print(sum(name.startswith("wootz-device") for name in names))
    """
    assert run(script, JAX_NUM_CPU_DEVICES="100") == "[3. 3. 3. 3.]\n3\n"


@pytest.mark.slow
def test_devices_divide_the_threads():
    script = """
        import glob, re, jax, numpy as np
        assert (jax.pmap(lambda a: a @ a)(np.ones((2, 512, 512))) == 512).all()
        names = [open(name).read().strip() for name in glob.glob("/proc/self/task/*/comm")]
        print(*sorted(name for name in names if re.fullmatch(r"wootz-\\d+", name)))
    """
    workers = run(script, JAX_NUM_CPU_DEVICES="2", WOOTZ_THREADS="7").split()
    assert workers[:4] == ["wootz-1", "wootz-1", "wootz-2", "wootz-2"] and "wootz-3" in workers


@pytest.mark.slow
def test_passes_that_the_user_disables_do_not_upset_the_partitioner():
    script = """
        import jax, numpy as np
        print(jax.pmap(lambda v: jax.lax.psum(v, "i"), "i")(np.arange(2)))
    """
    assert run(script, JAX_NUM_CPU_DEVICES="2", XLA_FLAGS="--xla_disable_hlo_passes=algsimp,cse") == "[1 1]\n"


def test_a_partitioner_that_fails_its_trial_is_not_trusted(monkeypatch):
    from wootz import _jax_partition

    monkeypatch.setattr(_jax_partition, "_is_recipe_checked", False)
    monkeypatch.setattr(_jax_partition, "_PIPELINES", "renamed")
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"with jax {TESTED}, but this is"):
        mapped(jnp.tan)(np.ones(4))


def test_numpyro_draws_parallel_chains_from_xlas_posterior():
    def model(y):
        numpyro.sample(
            "y", numpyro.distributions.Normal(numpyro.sample("mean", numpyro.distributions.Normal())), obs=y
        )

    y = normal(20) + 1
    chains = MCMC(NUTS(model), num_warmup=300, num_samples=1500, num_chains=4, progress_bar=False)
    chains.run(jax.random.key(0), y)
    draws = chains.get_samples(group_by_chain=True)["mean"]
    assert chains.chain_method == "parallel" and len({float(chain[-1]) for chain in draws}) == 4
    # The posterior is known exactly.
    np.testing.assert_allclose([draws.mean(), draws.std()], [y.sum() / 21, 21**-0.5], atol=0.02)


@pytest.mark.parametrize("devices", [1, 4])
def test_arguments_and_results_may_have_other_layouts(devices):
    sharding = NamedSharding(Mesh(np.array(jax.devices()[:devices]), "i"), P("i"))
    given, wanted = (Format(Layout(order), sharding) for order in [(2, 0, 1), (1, 2, 0)])
    values = normal(8, 3, 5)
    x = jax.device_put(values, given)
    y = jax.jit(lambda x: x + x[::-1], out_shardings=wanted)(x)
    assert [a.format.layout.major_to_minor for a in (x, y)] == [(2, 0, 1), (1, 2, 0)]
    np.testing.assert_array_equal(x, values)
    np.testing.assert_array_equal(y * 1, values + values[::-1])
    shard = y.addressable_data(0)
    assert np.argsort(np.from_dlpack(shard).strides).tolist() == [0, 2, 1]


def test_a_transpose_whose_layout_is_left_to_us_moves_nothing():
    values = normal(2, 3, 4)
    y = jax.jit(lambda x: x.transpose(1, 2, 0), out_shardings=Format(Layout.AUTO))(values)
    assert y.format.layout.major_to_minor == (2, 0, 1)
    np.testing.assert_array_equal(y, values.transpose(1, 2, 0))
