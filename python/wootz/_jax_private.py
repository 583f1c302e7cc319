"""The only module that uses JAX's private names. Importing it checks that they are all there."""

import os
import pkgutil
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

OLDEST_TESTED, NEWEST_TESTED = (0, 10, 2), (0, 12, 2)
TESTED = " to ".join(".".join(map(str, release)) for release in (OLDEST_TESTED, NEWEST_TESTED))
_BRIDGE, _CLIENT, _CORE = "jax._src.xla_bridge", "jaxlib.xla_client", "jaxlib._jax"


def _find(module: str, name: str) -> Any:
    try:
        return pkgutil.resolve_name(f"{module}:{name}")
    except (ImportError, AttributeError):
        raise ImportError(
            f"Wootz works with jax {TESTED}, but this is jax {jax.__version__}, which has no {module}.{name}"
        ) from None


has_started: Callable[[], bool] = _find(_BRIDGE, "backends_are_initialized")
register_backend: Callable[..., None] = _find(_BRIDGE, "register_backend_factory")
make_xla_client: Callable[[], Any] = _find(_BRIDGE, "make_cpu_client")
make_plugin_client: Callable[[str, dict[str, Any]], Any] = _find(_CLIENT, "make_c_api_client")
initialize_plugin: Callable[[str], None] = _find(_CLIENT, "initialize_pjrt_plugin")
load_plugin: Callable[[str, str], object] = _find(_CLIENT, "load_pjrt_plugin_dynamically")
register_profiler: Callable[[object], None] = _find("jaxlib._profiler", "register_plugin_profiler")

# The first function that is given for a platform hears of all its foreign functions, or all their types.
watch_targets: Callable[[str, Callable[..., None]], None] = _find(_CLIENT, "register_custom_call_handler")
watch_types: Callable[[str, Callable[..., None]], None] = _find(_CLIENT, "register_custom_type_handler")

register_xla_target: Callable[..., None] = _find(_CORE, "register_custom_call_target")
register_xla_type: Callable[[str, Any], None] = _find(_CORE, "register_custom_type")
xla_targets: Callable[[str], dict[str, Any]] = _find(_CORE, "custom_call_targets")

CompileOptions: Any = _find(_CLIENT, "CompileOptions")
DeviceList: Callable[[tuple[Any, ...]], Any] = _find(_CLIENT, "DeviceList")
_create_assignment: Callable[[Any], Any] = _find(_CLIENT, "DeviceAssignment.create")


# A place in a message or a profile is then the user's, even for a library's function that they handed to us.
_find("jax._src.source_info_util", "register_exclusion")(os.path.dirname(__file__) + os.sep)


def skip_needless_cache_keys(is_ours: Callable[[Any], bool]) -> None:
    """JAX hashes each program for its persistent cache even if there is none, which slows small ones."""
    cache = _find("jax._src", "compilation_cache")
    ask_jax = _find("jax._src.compilation_cache", "is_cache_used")

    def is_cache_used(backend: Any) -> bool:
        # A name that JAX no longer has counts as a use.
        settings = ("jax_compilation_cache_dir", "jax_share_binary_between_hosts")
        has_use = (
            any(getattr(jax.config, name, True) for name in settings)
            or getattr(cache, "_cache", True) is not None
        )
        return bool(ask_jax(backend) and (has_use or not is_ours(backend)))

    cache.is_cache_used = is_cache_used


def pure_callback_parts() -> tuple[Any, Callable[..., list[Any]]]:
    """The primitive, and JAX's rule for lowering it."""
    return _find("jax._src.callback", "pure_callback_p"), _find("jax._src.callback", "pure_callback_lowering")


def checkify_module() -> Any:
    return _find("jax._src", "checkify")


def lower_with_rules(traced: Any, rules: tuple[tuple[Any, Any], ...]) -> Any:
    """Lowers for the CPU, with `rules` in the place of JAX's own for their primitives."""
    parameters = _find("jax._src.interpreters.mlir", "LoweringParameters")(override_lowering_rules=rules)
    return traced.lower(lowering_platforms=("cpu",), _private_parameters=parameters)


def export_with_rules(rules: tuple[tuple[Any, Any], ...], jitted: Any, checks: list[Any]) -> Any:
    """Likewise, as `jax.export.export` does."""
    return jax.export.export(
        jitted, platforms=["cpu"], disabled_checks=checks, _override_lowering_rules=rules
    )


def put_on_device(array: np.ndarray[Any, Any], device: Any) -> jax.Array:
    """A copy, whatever the calling thread is tracing or guarding against."""
    shape = jax.core.ShapedArray(array.shape, array.dtype)
    sharding = jax.sharding.SingleDeviceSharding(device)
    with jax.transfer_guard("allow"):
        placed: jax.Array = _find(_CLIENT, "batched_device_put")(
            shape, sharding, [array], [device], force_copy=True
        )
    return placed


def parse_module(program: bytes | str) -> Any:
    """As MLIR, from text or bytecode."""
    context = _find("jax._src.interpreters.mlir", "make_ir_context")()
    if isinstance(program, bytes) and program.startswith(b"ML\xefR") and b"StableHLO" in program[:32]:
        return _find(_CORE, "mlir.deserialize_portable_artifact")(program, context)
    return _find("jaxlib.mlir.ir", "Module").parse(program, context)


def rename_module(module: Any, name: str) -> None:
    module.operation.attributes["sym_name"] = _find("jaxlib.mlir.ir", "StringAttr").get(name, module.context)


def hlo_to_stablehlo(encoded: bytes) -> bytes:
    stablehlo: bytes = _find(_CORE, "mlir.hlo_to_stablehlo")(encoded)
    return stablehlo


def watch_scheduled_hlo(callback: Callable[[bytes], None], name: str) -> None:
    stage = _find("jax.extend.xla", "PipelineStage.POST_SCHEDULER")
    _find("jax.extend.xla", "register_hlo_module_transformation")(
        callback, name=name, stage=stage, platforms="cpu"
    )


def assign_devices(ids: list[list[int]]) -> Any:
    """`ids` has a row for each replica, and a column for each partition."""
    return _create_assignment(np.array(ids, np.int32))


def started_backends() -> dict[str, Any]:
    """JAX's own table, which it replaces when it clears its back ends."""
    backends: dict[str, Any] = _find(_BRIDGE, "_backends")
    return backends
