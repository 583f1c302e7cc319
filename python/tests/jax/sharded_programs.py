"""Programs over four devices, which may be in several processes, and their comparison with XLA."""

import jax
import jax.numpy as jnp
import numpy as np
from backends import assert_agree, integers, normal
from jax import lax
from jax.experimental import checkify
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

PROGRAMS = {}
BOTH = ("x", "y")


def program(fn):
    """`fn(mesh)` gives results that are sharded over the mesh, which is 2 by 2."""
    PROGRAMS[fn.__name__] = fn
    return fn


def put(mesh, values, *axes):
    return jax.make_array_from_callback(values.shape, NamedSharding(mesh, P(*axes)), values.__getitem__)


def by_rows(mesh, body, values):
    mapped = jax.shard_map(body, mesh=mesh, in_specs=P(BOTH), out_specs=P(BOTH), check_vma=False)
    return jax.jit(mapped)(put(mesh, values, BOTH))


def compare(name):
    def shards(platform):
        # The devices are out of order, so that a rank is not an id.
        mesh = Mesh(np.array(jax.devices(platform))[[[2, 0], [1, 3]]], BOTH)
        leaves = jax.tree.leaves(PROGRAMS[name](mesh))
        assert all(leaf.sharding.device_set <= set(jax.devices(platform)) for leaf in leaves)
        found = [shard for leaf in leaves for shard in leaf.addressable_shards]
        return [(shard.device.id, shard.index) for shard in found], [
            np.asarray(shard.data) for shard in found
        ]

    (our_places, ours), (their_places, theirs) = shards("cpu"), shards("xla_cpu")
    assert our_places == their_places
    assert_agree(ours, theirs, ulps=64)


@program
def every_collective(mesh):
    def body(v):
        ring = [(n, (n + 1) % 4) for n in range(4)]
        return (
            *[reduce(v, axes) for reduce in (lax.psum, lax.pmax, lax.pmin) for axes in ("x", ("y", "x"))],
            lax.all_gather(v, ("y", "x"), axis=1, tiled=True),
            lax.psum_scatter(v, "y", scatter_dimension=1, tiled=True),
            lax.all_to_all(v, BOTH, 1, 0, tiled=True),
            lax.ppermute(v, BOTH, ring),
            lax.ppermute(v, "x", [(1, 0)]),
            v * lax.axis_index(("y", "x")),
        )

    return by_rows(mesh, body, normal(12, 8))


@program
def large_collectives_of_odd_sizes(mesh):
    def body(v):
        return (
            lax.psum(v, BOTH),
            lax.psum(v[:, :3], "y"),
            lax.all_gather(v, "x"),
            lax.ppermute(v, "y", [(0, 1)]),
        )

    return by_rows(mesh, body, normal(4 * 101, 333))


@program
def other_element_types(mesh):
    def body(v):
        wide = [v.astype(dtype) for dtype in (jnp.int8, jnp.uint32, jnp.bfloat16)] + [v * (1 + 2j)]
        return lax.psum(wide, BOTH), lax.all_gather(v > 3, "x"), lax.pmax(v.astype(jnp.float16), "y")

    return by_rows(mesh, body, integers(8, 8, 5))


@program
def collectives_in_loops_and_branches(mesh):
    def body(v):
        def step(v):
            is_large = lax.pmax(v.max(), BOTH) > 40
            return lax.cond(is_large, lambda: v + 7, lambda: v + lax.psum(v, "y"))

        return lax.while_loop(lambda v: lax.psum(v.sum(), BOTH) < 5000, step, v)

    return by_rows(mesh, body, integers(4, 8, 3, low=1))


@program
def partly_manual(mesh):
    def body(v):
        return lax.psum(v @ v.T, "x")

    mapped = jax.shard_map(body, mesh=mesh, in_specs=P("x"), out_specs=P(), axis_names={"x"})
    return jax.jit(mapped)(put(mesh, normal(8, 6), "x", "y"))


@program
def training_step_with_donation(mesh):
    def step(weights, x):
        def loss(weights):
            return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] + weights[2]) ** 2)

        return jax.tree.map(lambda w, g: w - 0.1 * g, weights, jax.grad(loss)(weights))

    weights = [put(mesh, normal(6, 8), None, "y"), put(mesh, normal(8, 4), "y"), put(mesh, normal(4))]
    updated = jax.jit(step, donate_argnums=0)(weights, put(mesh, normal(10, 6), "x"))
    assert weights[0].is_deleted()
    return updated


@program
def what_the_partitioner_rewrites(mesh):
    def fn(v, where):
        moved = lax.with_sharding_constraint(v, NamedSharding(mesh, P(("y", "x"))))
        special = jax.scipy.special.erf(v) + jnp.sinh(v) + jnp.arcsin(jnp.tanh(v) / 2)
        ordered = jnp.sort(v, 0), lax.top_k(v, 3), v.argmax(1), jnp.cumsum(v, 1)
        return moved, special, ordered, v[where], v.at[where].add(1), v[:7, 1:].max(), jnp.roll(v, 3, 0)

    return jax.jit(fn)(put(mesh, normal(8, 8), "x", "y"), put(mesh, integers(8, 6)))


@program
def random_numbers(mesh):
    return jax.jit(lambda v: v + jax.random.uniform(jax.random.key(1), v.shape))(put(mesh, normal(8, 8), "y"))


@program
def explicit_sharding(mesh):
    mesh = Mesh(mesh.devices, BOTH, axis_types=(AxisType.Explicit,) * 2)
    a, b = put(mesh, normal(8, 6), "x", "y"), put(mesh, normal(6, 4), "y")
    with jax.set_mesh(mesh):
        return jax.jit(lambda a, b: jnp.einsum("ij,jk->ik", a, b, out_sharding=P("x", "y")))(a, b)


@program
def partitioned_by_the_user(mesh):
    def partition(mesh, arguments, _):
        return mesh, lambda v: lax.psum(v.sum(1), "y"), NamedSharding(mesh, P("x")), (arguments[0].sharding,)

    row_sums = custom_partitioning(lambda v: v.sum(1))
    row_sums.def_partition(partition=partition, sharding_rule="i j -> i")
    return jax.jit(lambda v: row_sums(v))(put(mesh, normal(8, 6), "x", "y"))


@program
def callbacks_and_foreign_functions(mesh):
    def body(v):
        return jax.pure_callback(np.flip, v, v), jnp.linalg.eigvalsh(v @ v.T + jnp.eye(3))

    return by_rows(mesh, body, normal(12, 5))


@program
def checked(mesh):
    error, result = jax.jit(checkify.checkify(lambda v: 1 / v, checkify.div_checks))(
        put(mesh, np.arange(8), "x")
    )
    assert "division by zero" in error.get()
    return result
