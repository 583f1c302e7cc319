"""What the plugin asks of JAX: its foreign functions and its callbacks, and what XLA can do for it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from wootz import _interrupt, _jax_partition, _jax_transport, _jax_xla, _native
from wootz import _jax_private as private

_TYPED_FFI = 1

# By name: a capsule, or one for each stage, and the version of the interface that it is written for.
_targets: dict[str, tuple[Any, int]] = {}

check_options = _jax_xla.check_options
partition = _jax_partition.partition
replace_next_error = _interrupt.replace_next_error
all_to_all_wire = _jax_transport.all_to_all_wire
shifts_wire = _jax_transport.shifts_wire


def register_target(name: str, target: Any, platform: str, api_version: int = 0, traits: int = 0) -> None:
    private.register_xla_target(name, target, platform, api_version, traits)
    _targets[name] = target, api_version


def register_type(name: str, registration: Any) -> None:
    private.register_xla_type(name, registration)
    capsules = registration if isinstance(registration, dict) else {"type_id": registration}
    _native.register_ffi_type(name, capsules["type_id"], capsules.get("type_info"))


def find_target(name: str) -> dict[str, Any] | None:
    """A foreign function's capsules, by stage. Those built into jaxlib are only in XLA's own table."""
    if name in _targets:
        target, api_version = _targets[name]
    else:
        target = private.xla_targets("Host").get(name)
        api_version = _TYPED_FFI if target is None or isinstance(target, dict) else 0
    if api_version != _TYPED_FFI:
        raise NotImplementedError("it is registered with api_version=0, and Wootz has only the typed FFI")
    return target if target is None or isinstance(target, dict) else {"execute": target}


def run_callback(
    callback: Callable[..., Sequence[Any]], operands: list[tuple[str, list[int], bytes]]
) -> list[bytes]:
    """Each operand is StableHLO's name for its elements, its shape and its bytes. A token is None."""
    arrays = [
        None if element == "!stablehlo.token" else np.ndarray(shape, _dtype(element), data)
        for element, shape, data in operands
    ]
    return [b"" if result is None else np.asarray(result).tobytes() for result in callback(*arrays)]


@functools.cache
def _dtype(element: str) -> np.dtype[Any]:
    irregular = {"i1": "bool", "bf16": "bfloat16", "complex<f32>": "complex64", "complex<f64>": "complex128"}
    if element in irregular:
        name = irregular[element]
    elif element.startswith("f"):
        name = element.replace("f", "float", 1).replace("E", "_e").lower()
    else:
        name = element.replace("i", "int")
    return np.dtype(getattr(ml_dtypes, name, name))
