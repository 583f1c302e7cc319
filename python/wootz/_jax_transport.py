"""Carries bytes between processes, as programs of one collective each on XLA's CPU client.

So they go by whatever JAX is set to use, which is Gloo unless the user chose otherwise.
"""

import atexit
import contextlib
import threading

import jax
import numpy as np

from wootz import _jax_private as private
from wootz import _jax_xla

_EXIT_SECONDS = 30


class Wire:
    """Its methods give the address of each part. One thread uses it at a time."""

    def __init__(self, device_ids: list[int], sizes: list[int], ops: list[str]) -> None:
        """Op `n` makes `%rN` from `%aN`, on the devices with these ids, which are one in each process."""
        devices = _jax_xla.devices(device_ids)
        types = [f"tensor<{size}xui8>" for size in sizes]
        # Each result takes over the last one's memory, and so takes no page fault.
        parameters = [f"%a{n}: {ty}" for n, ty in enumerate(types)]
        parameters += [f"%last{n}: {ty} {{tf.aliasing_output = {n} : i32}}" for n, ty in enumerate(types)]
        body = "\n".join(f"%r{n} = {op} : ({ty}) -> {ty}" for n, (op, ty) in enumerate(zip(ops, types)))
        results, listed = ", ".join(f"%r{n}" for n in range(len(types))), ", ".join(types)
        program = (
            f"func.func @main({', '.join(parameters)}) -> ({listed}) {{ {body} return {results} : {listed} }}"
        )
        self._executable = _jax_xla.compile_replicated(program, devices)
        [ours] = self._executable.local_devices()
        # Messages are written straight into the first, so that a call need make no array.
        self._outgoing, self._incoming = (
            [private.put_on_device(np.zeros(size, np.uint8), ours) for size in sizes] for _ in range(2)
        )
        self._addresses = [part.block_until_ready().unsafe_buffer_pointer() for part in self._outgoing]
        self._posted: threading.Thread | None = None

    def outgoing(self) -> list[int]:
        if self._posted is not None:
            self._posted.join()
            self._posted = None
        return self._addresses

    def swap(self) -> list[int]:
        shards = self._executable.execute_sharded(
            self._outgoing + self._incoming
        ).disassemble_into_single_device_arrays()
        self._incoming = [shard for [shard] in shards]
        return [part.block_until_ready().unsafe_buffer_pointer() for part in self._incoming]

    def post(self) -> list[int]:
        """Starts a swap that the other processes may never join."""

        def swap() -> None:
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                self.swap()

        self._posted = threading.Thread(target=swap, name="wootz-farewell", daemon=True)
        self._posted.start()
        atexit.register(_outlast, self._posted)
        return []


def _outlast(swap: threading.Thread) -> None:
    """XLA must not be torn down under a swap. One that nobody joins fails once the others have gone."""
    if swap.is_alive():
        jax.distributed.shutdown()
        swap.join(_EXIT_SECONDS)


def all_to_all_wire(device_ids: list[int], frame_bytes: int) -> Wire:
    count = len(device_ids)
    op = f""""stablehlo.all_to_all"(%a0) {{
        split_dimension = 0, concat_dimension = 0, split_count = {count},
        replica_groups = dense<[{list(range(count))}]> : tensor<1x{count}xi64>}}"""
    return Wire(device_ids, [count * frame_bytes], [op])


def shifts_wire(device_ids: list[int], shifts: list[tuple[int, int]]) -> Wire:
    """Each shift is a distance around the ring of processes, and a size."""
    count = len(device_ids)

    def op(part: int, distance: int) -> str:
        pairs = [[source, (source + distance) % count] for source in range(count)]
        attribute = f"source_target_pairs = dense<{pairs}> : tensor<{count}x2xi64>"
        return f'"stablehlo.collective_permute"(%a{part}) {{{attribute}}}'

    ops = [op(part, distance) for part, (distance, _) in enumerate(shifts)]
    return Wire(device_ids, [size for _, size in shifts], ops)
