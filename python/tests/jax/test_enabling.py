"""Switching Wootz on, and what JAX's settings do to it."""

import platform
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import TESTED, run

import wootz


def test_xla_stays_reachable_and_arrays_cross():
    ours, theirs = jax.devices()[0], jax.devices("xla_cpu")[0]
    assert ours.platform == jax.default_backend() == "cpu"
    assert "wootz" not in theirs.client.platform_version
    there = jax.device_put(jnp.arange(3) + 1, theirs) * 2
    back = jax.device_put(there, ours) + 1
    assert (there.devices(), back.devices(), back.tolist()) == ({theirs}, {ours}, [3, 5, 7])


def test_enabling_again_does_nothing():
    wootz.jax.enable()
    assert "wootz" in jax.devices()[0].client.platform_version


def test_nothing_changes_until_asked_and_then_it_is_too_late():
    script = """
        import sys, jax, numpy as np
        assert "wootz" not in jax.devices()[0].client.platform_version
        assert "wootz" not in sys.modules

        import wootz
        try:
            wootz.jax.enable()
        except RuntimeError as error:
            print(error)

        # A comparison needs no enabling, even with one of jaxlib's foreign functions.
        assert wootz.jax.compare(jax.numpy.linalg.eigvalsh, jax.numpy.eye(3) + 1).difference == 0
        assert "wootz" not in jax.devices()[0].client.platform_version
    """
    assert "too late to enable Wootz, as JAX has already started" in run(script, WOOTZ_JAX=None)


def test_enable_needs_no_variable_and_importing_needs_no_jax():
    script = """
        import sys, wootz
        assert "jax" not in sys.modules
        wootz.jax.enable()
        import jax
        print(jax.numpy.ones(3).sum().device.client.platform_version, jax.devices("xla_cpu"))
    """
    assert re.search(r"wootz .* \[CpuDevice", run(script, WOOTZ_JAX=None, JAX_PLATFORMS=None))


def test_a_jax_without_the_private_names_is_told_which_versions_work():
    script = """
        import jax, jaxlib.xla_client, wootz
        del jaxlib.xla_client.load_pjrt_plugin_dynamically
        try:
            wootz.jax.enable()
        except ImportError as error:
            print(error)
    """
    assert f"works with jax {TESTED}, but this is jax {jax.__version__}" in run(script)


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_release_that_has_not_been_tested_is_checked_as_it_starts(is_broken):
    script = f"""
        import jax, jaxlib.xla_client
        jax.__version__, jax.__version_info__ = "0.99.0", (0, 99, 0)
        if {is_broken}:
            jaxlib.xla_client.CompileOptions = dict
        try:
            print(jax.numpy.arange(4).sum().device.client.platform_version)
        except RuntimeError as error:
            print(error)
    """
    failure = f"works with jax {TESTED}, but this is jax 0.99.0, on which its check fails"
    assert re.search(failure if is_broken else r"^(PJRT C API\s+)?wootz ", run(script))


@pytest.mark.parametrize(
    ("variables", "damage", "message"),
    [
        (
            {"WOOTZ_JAX": "yes"},
            "",
            "WOOTZ_JAX is set, but Wootz cannot start: it must be 1 or 0, but is 'yes'",
        ),
        ({"WOOTZ_THREADS": "many"}, "", "WOOTZ_THREADS must be a positive whole number"),
        ({"WOOTZ_ISA": "mmx"}, "", "WOOTZ_ISA must be"),
        ({}, "del jaxlib.xla_client.load_pjrt_plugin_dynamically", f"works with jax {TESTED}"),
        (
            {"JAX_PLATFORMS": None},
            "sys.modules['wootz._native'] = None",
            "cannot start: import of wootz._native",
        ),
    ],
)
@pytest.mark.slow
def test_a_failure_to_start_is_named_and_never_gives_xla(variables, damage, message):
    script = f"""
        import sys, jax, jaxlib.xla_client
        {damage}
        for attempt in range(2):
            try:
                jax.numpy.ones(3)
            except RuntimeError as error:
                print(error)
    """
    assert run(script, **variables).count(message) == 2


def test_compiler_options_are_checked_as_xla_checks_them():
    def call(**options):
        return jax.jit(jnp.sin, compiler_options=options)(0.0)

    assert call(xla_embed_ir_in_executable=True) == call(xla_cpu_enable_fast_math=True) == 0
    with pytest.raises(jax.errors.JaxRuntimeError, match="No such compile option: 'xla_cpu_enable_fastmath'"):
        call(xla_cpu_enable_fastmath=True)
    with pytest.raises(jax.errors.JaxRuntimeError, match="is not a valid bool value"):
        call(xla_cpu_enable_fast_math="perhaps")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has several instruction sets")
@pytest.mark.slow
def test_the_persistent_cache_keeps_instruction_sets_apart(tmp_path):
    script = "import jax; jax.jit(jax.numpy.cos)(1.0)"
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    entries = []
    for instruction_set in ["sse2", "avx2", "sse2"]:
        run(script, WOOTZ_ISA=instruction_set, **settings)
        entries.append(len(list(tmp_path.glob("jit_cos*-cache"))))
    assert entries == [1, 2, 2]


def test_xlas_flag_sets_the_number_of_devices():
    script = """
        import jax, numpy as np

        first, second = jax.devices()
        x = jax.device_put(np.arange(4), second) + 1
        assert x.devices() == {second} and jax.device_put(x, first).sum() == 10
    """
    run(script, XLA_FLAGS="--xla_force_host_platform_device_count=2")


def test_compare_prints_the_difference_and_both_times(capsys):
    def sum_of_powers(x, key, *, terms):
        return sum(x**k for k in range(terms)), jax.random.split(key)

    comparison = wootz.jax.compare(sum_of_powers, np.arange(5), jax.random.key(0), terms=3)
    assert comparison.difference == 0
    assert min(comparison.xla_run, comparison.wootz_run, comparison.xla_compile, comparison.wootz_compile) > 0
    times = r" +XLA +[\d.]+ \w+ +Wootz +[\d.]+ \w+ +[\d.]+x (faster|slower)\n"
    assert re.fullmatch(f"largest difference 0\nrun{times}compile{times}", capsys.readouterr().out)


def test_compare_sees_a_difference():
    # XLA reads a subnormal number as zero, and Wootz does not.
    comparison = wootz.jax.compare(lambda x: jnp.where(x > 0, 7.0, 4.0), np.float32([1e-40, np.nan]))
    assert (comparison.difference, comparison.magnitude) == (3, 4)
    assert wootz.jax.compare(lambda x: x / x, np.float32([1e-40, 0])).difference == np.inf
