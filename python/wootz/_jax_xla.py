"""XLA's own CPU client, which stays beside ours."""

import functools
from typing import Any

import jax

from wootz import _jax_private as private

_NOTHING = "module { func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> } }"

PLATFORM = "xla_cpu"

is_displaced = False
"""Whether JAX's `cpu` platform is Wootz, and XLA is `PLATFORM`."""


def client() -> Any:
    """It is not kept here, since a client that outlives JAX's own reference outlives its distributed job."""
    return jax.devices(PLATFORM if is_displaced else "cpu")[0].client


def devices(ids: list[int]) -> list[Any]:
    by_id = {device.id: device for device in client().devices()}
    return [by_id[number] for number in ids]


def compile_replicated(program: str, replicas: list[Any], overrides: tuple[tuple[str, Any], ...] = ()) -> Any:
    """For whichever client the devices belong to."""
    options = private.CompileOptions()
    options.num_replicas = len(replicas)
    options.device_assignment = private.assign_devices([[device.id] for device in replicas])
    options.env_option_overrides = list(overrides)
    return replicas[0].client.compile_and_load(program, private.DeviceList(tuple(replicas)), options)


def check_options(encoded: bytes) -> None:
    """Raises what XLA would for the `compiler_options` in an encoded `CompileOptionsProto`."""
    _check_overrides(tuple(private.CompileOptions.ParseFromString(encoded).env_option_overrides))


@functools.cache
def _check_overrides(overrides: tuple[tuple[str, Any], ...]) -> None:
    compile_replicated(_NOTHING, client().local_devices()[:1], overrides)
