"""Compares Wootz with XLA:CPU on programs over several devices, in one process or in several.

Both back ends are in each process and take turns, and a result that differs is a failure.
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

os.environ.update(WOOTZ_JAX="1", WOOTZ_CACHE="0")

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

TURNS, TURN_SECONDS = 7, 0.2
COORDINATOR = "127.0.0.1:47001"

Case = tuple[Callable[..., Any], tuple[Any, ...]]


def normal(mesh: Mesh, shape: tuple[int, ...], *axes: str, scale: float = 1) -> jax.Array:
    values = np.random.default_rng(shape).standard_normal(shape, np.float32) * np.float32(scale)
    return jax.make_array_from_callback(shape, NamedSharding(mesh, P(*axes)), values.__getitem__)


def on_each(mesh: Mesh, body: Callable[..., Any]) -> Callable[..., Any]:
    return jax.shard_map(body, mesh=mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False)


def parallel_chains(mesh: Mesh) -> Case:
    """On each device, 2,000 Langevin steps for a logistic regression on 500 points."""
    features = np.random.default_rng(0).standard_normal((500, 16), np.float32)
    gradient = jax.grad(lambda w: jax.nn.log_sigmoid(features @ w).sum() - w @ w / 2)

    def chain(start: jax.Array) -> jax.Array:
        def step(w: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
            return w + 1e-3 * gradient(w) + math.sqrt(2e-3) * jax.random.normal(key, w.shape), w

        return lax.scan(step, start, jax.random.split(jax.random.key(lax.axis_index("i")), 2000))[1]

    return on_each(mesh, chain), (normal(mesh, (16 * mesh.size,), "i"),)


def training_step(mesh: Mesh) -> Case:
    """A perceptron with 0.67 million weights on every device, and 256 examples for each."""
    sizes = [784, 512, 512, 10]
    layers = [(normal(mesh, (a, b), scale=a**-0.5), normal(mesh, (b,))) for a, b in zip(sizes, sizes[1:])]

    def loss(layers: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        for weights, bias in layers[:-1]:
            x = jax.nn.gelu(x @ weights + bias)
        return -jnp.mean(jax.nn.softmax(y) * jax.nn.log_softmax(x @ layers[-1][0] + layers[-1][1]))

    def step(layers: Any, x: jax.Array, y: jax.Array) -> Any:
        return jax.tree.map(lambda w, g: w - 0.1 * g, layers, jax.grad(loss)(layers, x, y))

    return step, (layers, *(normal(mesh, (256 * mesh.size, width), "i") for width in (784, 10)))


def stencil(mesh: Mesh) -> Case:
    """50 steps of diffusion on a torus, with 512 rows of 1,024 cells on each device."""
    down = [(n, (n + 1) % mesh.size) for n in range(mesh.size)]
    up = [(target, source) for source, target in down]

    def step(_: jax.Array, u: jax.Array) -> jax.Array:
        padded = jnp.concatenate([lax.ppermute(u[-1:], "i", down), u, lax.ppermute(u[:1], "i", up)])
        return 0.2 * (u + padded[2:] + padded[:-2] + jnp.roll(u, 1, 1) + jnp.roll(u, -1, 1))

    return on_each(mesh, lambda u: lax.fori_loop(0, 50, step, u)), (
        normal(mesh, (512 * mesh.size, 1024), "i"),
    )


def all_reduce(elements: int) -> Callable[[Mesh], Case]:
    return lambda mesh: (
        on_each(mesh, lambda v: lax.psum(v, "i")),
        (normal(mesh, (elements * mesh.size,), "i"),),
    )


CASES = {
    "parallel_chains": parallel_chains,
    "training_step": training_step,
    "stencil": stencil,
    "all_reduce_4_bytes": all_reduce(1),
    "all_reduce_4_mib": all_reduce(1 << 20),
}


def seconds(fn: Callable[..., Any], args: tuple[Any, ...]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(fn(*args))
    return time.perf_counter() - start


def measure(case: Callable[[Mesh], Case]) -> list[float]:
    """The median seconds of an awaited call, on XLA and on Wootz."""
    sides = [case(Mesh(np.array(jax.devices(platform)), "i")) for platform in ("xla_cpu", "cpu")]
    sides = [(jax.jit(fn), args) for fn, args in sides]
    for want, got in zip(
        *(jax.tree.leaves(jax.block_until_ready(fn(*args))) for fn, args in sides), strict=True
    ):
        np.testing.assert_allclose(got.addressable_data(0), want.addressable_data(0), rtol=1e-3, atol=1e-4)
    # Every process must make the same calls.
    slowest = max(seconds(*side) for side in sides)
    calls = int(multihost_utils.broadcast_one_to_all(np.int32(max(3, TURN_SECONDS / slowest))))
    times: list[list[float]] = [[], []]
    for _ in range(TURNS):
        for side, taken in zip(sides, times):
            time.sleep(0.02)
            taken += [seconds(*side) for _ in range(calls)]
    return [statistics.median(taken) for taken in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help=f"some of {', '.join(CASES)}")
    parser.add_argument("--devices", type=int, default=2, help="in each process")
    parser.add_argument("--processes", type=int, default=1, help="more than one run on a private loopback")
    parser.add_argument("--rank", type=int, help=argparse.SUPPRESS)
    opts = parser.parse_args()
    if opts.processes > 1 and opts.rank is None:
        # Gloo listens on the address of the host's name, so the job gets a network and a name of its own.
        members = "".join(f'"$@" --rank {rank} & ' for rank in range(1, opts.processes))
        script = f'ip link set lo up; hostname localhost; {members} "$@" --rank 0; wait'
        return subprocess.call(["unshare", "-rnu", "sh", "-ec", script, "sh", sys.executable, *sys.argv])

    jax.config.update("jax_num_cpu_devices", opts.devices)
    if opts.processes > 1:
        jax.distributed.initialize(
            COORDINATOR,
            opts.processes,
            opts.rank,
            cluster_detection_method="deactivate",
            coordinator_bind_address=COORDINATOR,
        )
    rows = {name: measure(CASES[name]) for name in opts.only or CASES}
    if not opts.rank:
        print(f"{'milliseconds':<22}{'XLA':>10}{'Wootz':>10}{'ratio':>8}")
        for name, (xla, wootz) in rows.items():
            print(f"{name:<22}{xla * 1e3:>10.3f}{wootz * 1e3:>10.3f}{xla / wootz:>8.2f}")
        print(f"{'geometric mean':<42}{statistics.geometric_mean(a / b for a, b in rows.values()):>8.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
