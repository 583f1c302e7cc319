"""Profiles and the log lead from time back to the user's Python."""

import html
import inspect
import re

import jax
import jax.numpy as jnp
import pytest
from backends import normal, run

import wootz


def line_of(table, kernel):
    [row] = [row for row in table.splitlines() if kernel in row]
    return int(re.search(r"test_profile\.py:(\d+):", row)[1])


def test_each_kernel_has_its_own_line_even_in_a_function_that_two_lines_call(capsys):
    def ranked(x, key, *, axis):
        product = x @ x.T
        rows = jnp.sort(product, axis=axis)
        noise = jnp.sort(jax.random.normal(key, (300, 70)), axis=axis)
        return rows, noise

    found = wootz.jax.profile(ranked, normal(200, 90), jax.random.key(0), axis=1)
    assert capsys.readouterr().out == f"{found.table}\n"
    lines = [line_of(found.table, kernel) for kernel in ("dot of", "sort of 200x200", "sort of 300x70")]
    assert lines == [ranked.__code__.co_firstlineno + offset for offset in (1, 2, 3)]
    assert "product = x @ x.T" in found.page
    assert html.unescape(re.search(r'srcdoc="([^"]*)"', found._repr_html_())[1]) == found.page


def test_a_profile_is_of_the_arguments_that_were_given():
    def repeat(x, trips, unused):
        return jax.lax.fori_loop(0, trips, lambda _, x: jnp.tanh(x @ x), x)

    table = wootz.jax.profile(repeat, normal(64, 64), jnp.int32(37), 1.5).table
    [row] = [row for row in table.splitlines() if "dot of" in row]
    assert re.search(r"% +37 ", row)


def test_a_function_with_a_callback_is_refused():
    with pytest.raises(wootz.Error, match="callback"):
        wootz.jax.profile(lambda x: jax.pure_callback(abs, x, x), normal(3))


def test_the_log_has_each_compilation_and_says_what_the_cache_had(tmp_path):
    script = """
        import os, jax
        os.dup2(1, 2)
        jax.jit(jax.numpy.tanh)(1.0)
    """
    logs = [run(script, WOOTZ_LOG=log, WOOTZ_CACHE=str(tmp_path / "cache")) for log in ("1", "1", "0")]
    assert [re.sub(r"\d+\.\d", "N", log) for log in logs] == [
        'wootz: "jit_tanh" was compiled in N ms\n',
        'wootz: "jit_tanh" came from the disk cache in N ms\n',
        "",
    ]


def test_a_loop_in_a_library_function_has_the_line_of_the_call():
    def search(sorted_keys, wanted):
        shifted = jnp.sort(wanted) + 1
        return jnp.gcd(sorted_keys, shifted)

    table = wootz.jax.profile(search, jnp.arange(20_000), jnp.arange(20_000)).table
    assert "unknown" not in table
    assert f"test_profile.py:{search.__code__.co_firstlineno + 2}:" in table


def test_a_library_function_that_is_given_directly_has_the_line_that_gave_it():
    table = wootz.jax.profile(jnp.sort, normal(200, 90)).table
    assert line_of(table, "sort of") == inspect.currentframe().f_lineno - 1
