"""Programs whose cost must grow in proportion to their size."""

import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import check, normal
from jax import lax

WIDTH = 64


def put(table, i, row):
    return table.at[i].set(row)


def kept_if_true(table, i, row):
    return jnp.where(row[0] > 0, put(table, i, row), table)


def kept_if_false(table, i, row):
    return jnp.where(row[0] > 0, table, lax.dynamic_update_index_in_dim(table, row, i, 0))


def scattered(table, i, row):
    return jnp.where(row[0] > 0, table.at[jnp.array([i, i // 2, i // 2, i + 5])].add(row), table)


def by_column(table, i, row):
    return jnp.where(row > 0, table.at[i].max(row), table)


def chained(table, i, row):
    first = put(table, i, row)
    return jnp.where(row[0] > 0, first.at[i // 2].add(first[i // 3]), table)


def nested(table, i, row):
    return jnp.where(row[1] > 0, table, kept_if_true(table, i, row).at[0, 0].add(1))


def either(table, i, row):
    return jnp.where(row[0] > 0, put(table, i, row), put(table, i // 2, table[i] - row))


def either_chain(table, i, row):
    return jnp.where(row[1] > 0, chained(table, i, row), chained(table, i // 2, -row))


def inside_cond(table, i, row):
    return lax.cond(row[0] > 0, put, lambda table, *_: table, table, i, row)


def before_cond(table, i, row):
    updated = put(table, i, row)
    return lax.cond(row[0] > 0, lambda: updated.at[0].add(row), lambda: table)


def read_after_cond(table, i, row):
    return inside_cond(table, i, row).at[i // 3].add(table[i // 2])


def switched(table, i, row):
    return lax.switch(i % 3, [put, lambda table, *_: table, scattered], table, i, row)


def if_the_outcome_suits(table, i, row):
    new = put(table, i, row)
    return jnp.where(new[i // 2, 0] > 0, new, table)


STEPS = [kept_if_true, kept_if_false, scattered, by_column, chained, nested, either, either_chain]
STEPS += [inside_cond, before_cond, read_after_cond, switched, if_the_outcome_suits]


def least_time(fn, *args):
    args, times = jax.device_put(args), []
    for _ in range(5):
        start = time.perf_counter()
        jax.block_until_ready(fn(*args))
        times.append(time.perf_counter() - start)
    return min(times)


@pytest.mark.parametrize("is_batched", [False, True])
@pytest.mark.parametrize("step", STEPS)
def test_a_guarded_update_is_in_place(step, is_batched):
    def fill(table, rows):
        # Under `vmap`, each table then has positions of its own.
        positions = jnp.arange(len(rows)) + (rows[:, 2] > 0)
        return lax.scan(lambda table, x: (step(table, *x), None), table, (positions, rows))[0]

    fn, batch = (jax.vmap(fill), [3]) if is_batched else (fill, [])
    check(fn, normal(*batch, 101, WIDTH), normal(*batch, 100, WIDTH), ulps=0)

    # Two thousand trips that each copied the table would take a thousand times as long as two.
    table = normal(*batch, 20_000, WIDTH)
    few, many = (least_time(jax.jit(fn), table, normal(*batch, trips, WIDTH)) for trips in (2, 2000))
    assert many < 50 * few


def test_a_switch_of_thousands_of_branches():
    branches = [lambda x, k=k: x * k for k in range(2000)]
    fn = jax.jit(lambda i, x: lax.switch(i, branches, x))
    assert [fn(i, np.float32(2)) for i in (0, 1500, 1999, 5000)] == [0, 3000, 3998, 3998]


def test_a_switch_whose_branches_each_capture_an_array():
    def pick(i, x, weights):
        return lax.switch(i, [lambda x, w=w: x * w for w in weights], x)

    fn, weights = jax.jit(pick), [np.float32([k, -k]) for k in range(1500)]
    for i in (0, 93, 94, 777, 1499):
        np.testing.assert_array_equal(fn(i, np.float32(2), weights), 2 * weights[i])
