"""XLA's own CPU client, which stays beside ours."""

import functools
from typing import Any

import jax

from wootz import _jax_private as private

_NOTHING = "module { func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> } }"

is_displaced = False
"""Whether JAX's `cpu` platform is Wootz."""


@functools.cache
def client() -> Any:
    return private.make_xla_client() if is_displaced else jax.devices("cpu")[0].client


def check_options(encoded: bytes) -> None:
    """Raises what XLA would for the `compiler_options` in an encoded `CompileOptionsProto`."""
    _check_overrides(tuple(private.CompileOptions.ParseFromString(encoded).env_option_overrides))


@functools.cache
def _check_overrides(overrides: tuple[tuple[str, Any], ...]) -> None:
    device, options = client().local_devices()[0], private.CompileOptions()
    options.env_option_overrides = list(overrides)
    options.device_assignment = private.assign_devices([[device.id]])
    client().compile_and_load(_NOTHING, private.DeviceList((device,)), options)
