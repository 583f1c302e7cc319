"""A trace of `jax.profiler` shows each call of a kernel, with its scopes and its line."""

import gzip
import json
import re

import jax
import jax.numpy as jnp
import numpy as np
from backends import normal, run


def trace(folder, work):
    """The events that a viewer gets, in the order of their starts: those on Wootz's lines, and the others."""
    with jax.profiler.trace(folder, create_perfetto_trace=True):
        work()
    return read(folder)


def read(folder):
    [path] = folder.glob("**/perfetto_trace.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    lines = {e["tid"]: e["args"]["name"] for e in events if e.get("name") == "thread_name"}
    timed = [{"args": {}, **e, "line": lines[e["tid"]]} for e in events if e.get("ph") == "X"]
    timed.sort(key=lambda event: (event["ts"], -event["dur"]))
    ours = [event for event in timed if event["line"].startswith("Wootz")]
    return ours, [event for event in timed if not event["line"].startswith("Wootz")]


def named(events, pattern):
    return [event for event in events if re.match(pattern, event["name"])]


def holds(outer, inner, slack_us=0.002):
    return outer["ts"] - slack_us <= inner["ts"] and end(inner) <= end(outer) + slack_us


def end(event):
    return event["ts"] + event["dur"]


def line_of(kernel):
    return int(re.fullmatch(r".*test_trace\.py:(\d+):\d+", kernel["args"]["source"])[1])


def test_a_product_and_a_sort_have_their_scopes_lines_and_times(tmp_path):
    def ranked(x):
        with jax.named_scope("similarity"):
            product = x @ x.T
        with jax.named_scope("ranking"):
            return jnp.sort(product, axis=1)

    jitted, x = jax.jit(ranked), jnp.asarray(normal(300, 200))
    untraced, traced = jitted(x), []

    def work():
        for _ in range(2):
            with jax.profiler.TraceAnnotation("my step"):
                traced.append(jitted(x).block_until_ready())

    ours, others = trace(tmp_path, work)
    np.testing.assert_array_equal(traced[1], untraced)
    assert len(named(ours, "compiling jit_ranked for the trace")) == 1
    rows = [named(ours, name) for name in ("jit_ranked", "similarity", "dot of", "ranking", "sort of")]
    assert [len(row) for row in rows] == [2] * 5
    first_line = ranked.__code__.co_firstlineno
    for step, program, similarity, dot, ranking, sort in zip(named(others, "my step"), *rows, strict=True):
        assert dot["name"] == "dot of 300x200, 200x300" and sort["name"].startswith("sort of 300x300")
        assert (line_of(dot), line_of(sort)) == (first_line + 2, first_line + 4)
        assert dot["args"]["scope"] == "jit(ranked)/similarity/dot_general"
        assert sort["args"]["scope"] == "jit(ranked)/ranking/jit(sort)"
        assert holds(similarity, dot) and holds(ranking, sort)
        assert holds(program, similarity) and holds(program, ranking) and end(similarity) <= ranking["ts"]
        assert dot["dur"] > 10 and sort["dur"] > 10
        # The two sides read different clocks.
        assert holds(step, program, slack_us=500)


def test_each_trip_of_a_loop_in_a_called_function_is_shown_within_the_callers_scope(tmp_path):
    @jax.jit
    def settle(x, trips):
        with jax.named_scope("inner"):
            return jax.lax.fori_loop(0, trips, lambda _, x: x @ x / 64, x)

    @jax.jit
    def solve(x, trips):
        with jax.named_scope("outer"):
            return settle(x, trips)

    ours, _ = trace(tmp_path, lambda: solve(normal(64, 64), 7).block_until_ready())
    dots, [outer], [inner] = named(ours, "dot of"), named(ours, "outer"), named(ours, "inner")
    assert len(dots) == 7 and holds(outer, inner) and all(holds(inner, dot) for dot in dots)
    assert all(end(before) <= after["ts"] for before, after in zip(dots, dots[1:]))
    assert dots[0]["args"]["scope"].startswith("jit(solve)/outer/jit(settle)/inner/while/body/")


def test_a_run_with_too_many_calls_says_so_and_a_trace_holds_only_its_own_runs(tmp_path):
    @jax.jit
    def spin(x, trips):
        return jax.lax.fori_loop(0, trips, lambda _, x: x @ x.T / 48, x)

    x = jnp.ones((48, 48))
    ours, _ = trace(tmp_path / "long", lambda: np.testing.assert_array_equal(spin(x, 70_000), x))
    assert named(ours, "jit_spin")[0]["args"] == {"note": "later calls of kernels are left out"}
    spin(x, 5).block_until_ready()
    ours, _ = trace(tmp_path / "short", lambda: spin(x, 3).block_until_ready())
    assert [event["args"] for event in named(ours, ".*jit_spin")] == [{}]
    assert len(named(ours, "dot of")) == 3


def test_devices_have_lines_of_their_own_and_callbacks_and_donation_still_work(tmp_path):
    run(
        f"""
        import jax, jax.numpy as jnp, numpy as np
        jax.config.update("jax_num_cpu_devices", 2)
        x = np.ones((2, 64, 64), np.float32)
        doubled = jax.jit(lambda x: jax.pure_callback(lambda x: 2 * x, x, x) @ x, donate_argnums=0)
        with jax.profiler.trace({str(tmp_path)!r}, create_perfetto_trace=True):
            assert (np.asarray(jax.pmap(lambda x: jax.lax.psum(x @ x, "i"), "i")(x)) == 128).all()
            assert (np.asarray(doubled(jnp.asarray(x[0]))) == 128).all()
        """
    )
    lines = [event["line"] for event in named(read(tmp_path)[0], "dot of")]
    assert sorted(lines) == ["Wootz, device 0", "Wootz, device 0", "Wootz, device 1"]
