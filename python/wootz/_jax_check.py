"""Tries a release of JAX that Wootz has not been tested with, before a user's program depends on it."""

from typing import Any

import jax
import numpy as np

from wootz import _jax_private as private
from wootz import _jax_xla

# JAX rewrites it for the plugin, so it tries the program's encoding as well as buffers and calls.
_SQUARE_TWICE = """
func.func @main(%start: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %end:2 = stablehlo.while(%trip = %zero, %x = %start) : tensor<i32>, tensor<2x2xi32> cond {
    %two = stablehlo.constant dense<2> : tensor<i32>
    %goes_on = stablehlo.compare LT, %trip, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %goes_on : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %trip, %one : tensor<i32>
    %square = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
    stablehlo.return %next, %square : tensor<i32>, tensor<2x2xi32>
  }
  return %end#1 : tensor<2x2xi32>
}
"""


def check_if_untested(client: Any) -> None:
    if private.OLDEST_TESTED <= jax.__version_info__ <= private.NEWEST_TESTED:
        return
    start = np.array([[1, 2], [3, 4]], np.int32)
    try:
        device = client.local_devices()[0]
        executable = _jax_xla.compile_replicated(_SQUARE_TWICE, [device])
        results = executable.execute_sharded([private.put_on_device(start, device)])
        [[found]] = results.disassemble_into_single_device_arrays()
        if not np.array_equal(found, np.linalg.matrix_power(start, 4)):
            raise ValueError("the result is wrong")
    except Exception as error:
        raise RuntimeError(
            f"Wootz works with jax {private.TESTED}, but this is jax {jax.__version__}, "
            f"on which its check fails: {error}"
        ) from error
