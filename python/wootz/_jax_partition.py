"""Has XLA's partitioner make the program of one device, and stops XLA before it generates code.

That leans on the names of XLA's pipelines, so it is first tried on a program whose answer is known.
"""

import functools
import io
import re
import uuid
from typing import Any

import jax

from wootz import _jax_private as private
from wootz import _jax_xla

_PIPELINES = "pre-spmd-partitioner,spmd-partitioner,spmd-cleanup,HLO passes after scheduling"
# Without this, a group of devices that is written as axes of a mesh can lose its order.
_OVERRIDES = [("xla_enable_rgv3_materialization", False)]

# The numbers of the fields from `CompileOptionsProto` down to `xla_disable_hlo_passes`.
_DISABLED_PASSES = [3, 3, 30]
# And from `HloModuleProto` to each instruction's `stack_frame_id`.
_STACK_FRAMES = [3, 2, 7, 15]

_TRIAL = """
module attributes {mhlo.num_partitions = 2 : i32, mhlo.num_replicas = 1 : i32} {
  sdy.mesh @mesh = <["x"=2]>
  func.func @main(%x: tensor<6xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>}) -> tensor<f32> {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<6xf32>, tensor<f32>) -> tensor<f32>
    return %sum : tensor<f32>
  }
}"""

# XLA calls back for every module that anybody compiles, on any thread. Ours have names of their own.
_captured: dict[bytes, bytes | None] = {}
_NAME = re.compile(rb"wootz_[0-9a-f]{32}")


def partition(program: bytes, encoded_options: bytes, device_ids: list[int]) -> tuple[bytes, bytes]:
    """One device's program as StableHLO text, and as an encoded `HloModuleProto`."""
    devices = _jax_xla.devices(device_ids)
    ours = next(device for device in [*devices, *_jax_xla.client().local_devices()] if _is_local(device))
    _check_recipe(ours.id, next(device.id for device in devices if device != ours))
    return _partition(program, private.CompileOptions.ParseFromString(encoded_options), devices)


def _is_local(device: Any) -> bool:
    return bool(device.process_index == device.client.process_index())


def _capture(hlo: bytes) -> None:
    # The name is the message's first field.
    name = _NAME.search(hlo, 0, 64)
    if name and name[0] in _captured:
        _captured[name[0]] = hlo
        raise InterruptedError("the partitioned program is all that is wanted")


def _partition(program: bytes | str, options: Any, devices: list[Any]) -> tuple[bytes, bytes]:
    # XLA aborts if passes are both enabled and disabled by name, and Python cannot empty the second list.
    if options.executable_build_options.debug_options.xla_disable_hlo_passes:
        options = private.CompileOptions.ParseFromString(
            _without(options.SerializeAsString(), _DISABLED_PASSES)
        )
    options.executable_build_options.debug_options.xla_enable_hlo_passes_only = _PIPELINES
    kept = [(name, value) for name, value in options.env_option_overrides if "_hlo_passes" not in name]
    options.env_option_overrides = kept + _OVERRIDES
    module, name = private.parse_module(program), f"wootz_{uuid.uuid4().hex}".encode()
    private.rename_module(module, name.decode())
    _captured[name] = None
    try:
        _jax_xla.client().compile_and_load(module, private.DeviceList(tuple(devices)), options)
    except jax.errors.JaxRuntimeError:
        if _captured[name] is None:
            raise
    finally:
        hlo = _captured.pop(name)
    if hlo is None:
        raise RuntimeError("XLA did not hand over the partitioned program")
    # A user's partitioned function comes with frames of another module, of which XLA would complain.
    if isinstance(program, bytes) and b"CustomSPMDPartitioning" in program:
        hlo = _without(hlo, _STACK_FRAMES)
    # In generic form, the few ops that are not StableHLO's need no syntax of their own.
    converted = private.parse_module(private.hlo_to_stablehlo(hlo))
    return converted.operation.get_asm(binary=True, enable_debug_info=True, print_generic_op_form=True), hlo


def _without(message: bytes, path: list[int]) -> bytes:
    """An encoded protocol buffer, less the field that `path` leads to."""
    stream, kept = io.BytesIO(message), bytearray()

    def varint() -> int:
        [byte] = stream.read(1)
        return byte if byte < 0x80 else byte & 0x7F | varint() << 7

    def encoded(number: int) -> bytes:
        return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + encoded(number >> 7)

    while (start := stream.tell()) < len(message):
        number, kind = divmod(key := varint(), 8)
        size = {1: 8, 5: 4}.get(kind) or varint()
        contents = stream.read(size if kind else 0)
        if number != path[0]:
            kept += message[start : stream.tell()]
        elif path[1:]:
            inner = _without(contents, path[1:])
            kept += encoded(key) + encoded(len(inner)) + inner
    return bytes(kept)


_is_recipe_checked = False


def _check_recipe(*device_ids: int) -> None:
    """On two devices. A failure is raised again for every program."""
    global _is_recipe_checked
    if _is_recipe_checked:
        return
    try:
        _watch_xla()
        options = private.CompileOptions()
        options.num_partitions = 2
        options.device_assignment = private.assign_devices([list(device_ids)])
        options.executable_build_options.use_spmd_partitioning = True
        options.executable_build_options.use_shardy_partitioner = True
        program, _ = _partition(_TRIAL, options, _jax_xla.devices(list(device_ids)))
        if b"(tensor<3xf32>) -> tensor<f32>" not in program or b"stablehlo.all_reduce" not in program:
            raise RuntimeError("a sum over two devices was not split between them")
    except Exception as error:
        raise RuntimeError(
            f"Wootz shards programs with jax {private.TESTED}, but this is jax {jax.__version__}, "
            f"whose partitioner failed a trial: {error}"
        ) from error
    _is_recipe_checked = True


@functools.cache
def _watch_xla() -> None:
    private.watch_scheduled_hlo(_capture, "wootz")
