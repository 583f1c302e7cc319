"""Writes the files beside this one: programs as JAX sends them, and XLA's results for them.

NAME.bc is the portable artifact; in symbolic.bc it is inside a serialised `Exported`.
NAME.mlir has two functions of constants, @inputs and @expected.
Run with jax 0.12.1 and flatbuffers: python generate.py
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export, lax
from jax._src.interpreters import mlir
from jax._src.lib import _jax
from jax._src.lib.mlir.dialects import hlo
from jax.scipy import special
from jax.sharding import AxisType, NamedSharding, PartitionSpec

HERE = Path(__file__).parent


def maths(x: jax.Array) -> Any:
    functions = (jnp.exp2, jnp.log2, jnp.arcsin, jnp.cumsum, jnp.sort, jnp.argmax, jnp.fft.rfft)
    specials = (special.erf, special.erfinv, special.gammaln, special.digamma)
    return [f(x) for f in functions + specials], lax.top_k(x, 2), lax.approx_min_k(x, 3)


def linalg(a: jax.Array) -> Any:
    positive = a @ a.mT + jnp.eye(3)
    packed, scales = jnp.linalg.qr(a, mode="raw")
    return (
        jnp.linalg.cholesky(jnp.stack([positive[0], -positive[1]])),
        lax.linalg.lu(a),
        jnp.linalg.qr(a),
        jnp.linalg.solve(positive, a),
        lax.linalg.triangular_solve(positive, a, transpose_a=True),
        lax.linalg.ormqr(packed.mT, scales, a, left=False, transpose=True),
    )


def control(x: jax.Array, n: jax.Array) -> Any:
    return (
        lax.scan(lambda carry, y: (carry * y + x[0], carry), x[1], x),
        lax.switch(n, [jnp.sin, jnp.cos, lambda y: y * x], x),
        lax.fori_loop(0, n, lambda i, y: y.at[i].add(x[i]), x),
        jnp.where(np.array([1, 0, 1, 0, 0, 0, 0, 1, 1], bool), x, 0),
        x[:3] * np.array([True, False, False]),
        jax.random.normal(jax.random.key(n), (3,)),
        jax.random.bits(jax.random.key(n, impl="rbg"), (3,), "uint32"),
    )


def convolution(x: jax.Array, w: jax.Array) -> Any:
    def pooled(x: jax.Array, w: jax.Array) -> jax.Array:
        y = lax.conv(x, w, (1, 2), "SAME")
        return lax.reduce_window(y, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID").sum()

    return jax.grad(pooled, (0, 1))(x, w)


def one_device(x: jax.Array) -> Any:
    mesh = jax.make_mesh((1,), ("x",), axis_types=(AxisType.Auto,))
    spec = PartitionSpec("x")
    types = (jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.int4, bool, jnp.complex64)
    sharding = NamedSharding(mesh, spec)
    constrained = [lax.with_sharding_constraint((4 * x).astype(t), sharding) for t in types]
    return constrained, jax.shard_map(jnp.sin, mesh=mesh, in_specs=spec, out_specs=spec)(x)


def symbolic(x: jax.Array, i: jax.Array) -> Any:
    rows = x.shape[0]
    return (
        jnp.cumsum(x, 0),
        lax.top_k(x[:, 0], rows - 1),
        lax.approx_max_k(x[:, 0], rows - 2),
        lax.dynamic_slice(x, (i, i), (rows - 2, 2)),
        lax.scan(lambda carry, y: (carry + y, carry), x[0], x),
        tuple(jnp.linalg.qr(x)),
        jax.random.uniform(jax.random.key(0), (rows,)),
        jax.random.bits(jax.random.key(0, impl="rbg"), (2 * rows,), "uint32"),
        x.reshape(-1)[::2],
        jnp.pad(x, ((rows, 1), (0, 0))),
        x.mean(0),
    )


def constants(name: str, arrays: Sequence[Any]) -> str:
    with mlir.make_ir_context():
        elements = [mlir.dtype_to_ir_type(array.dtype) for array in arrays]
        types = [
            "tensor<" + "".join(f"{size}x" for size in array.shape) + f"{element}>"
            for array, element in zip(arrays, elements, strict=True)
        ]
    lines = [f"func.func @{name}() -> ({', '.join(types)}) {{"]
    for index, (array, ty) in enumerate(zip(arrays, types, strict=True)):
        data = np.asarray(array).tobytes().hex()
        lines.append(f'  %{index} = stablehlo.constant dense<"0x{data}"> : {ty}')
    values = ", ".join(f"%{index}" for index in range(len(arrays)))
    return "\n".join([*lines, f"  return {values} : {', '.join(types)}", "}", ""])


def write(function: Callable[..., Any], *inputs: Any, artifact: bytes | None = None) -> None:
    if artifact is None:
        module = mlir.module_to_bytecode(jax.jit(function).lower(*inputs).compiler_ir())
        artifact = _jax.mlir.serialize_portable_artifact(module, hlo.get_current_version(), True)
    expected = jax.tree.leaves(jax.jit(function)(*inputs))
    (HERE / f"{function.__name__}.bc").write_bytes(artifact)
    text = constants("inputs", inputs) + constants("expected", expected)
    (HERE / f"{function.__name__}.mlir").write_text(text)


def main() -> None:
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    generator = np.random.default_rng(0)

    def draw(*shape: int) -> np.ndarray:
        return generator.uniform(0.1, 0.9, shape).astype(np.float32)

    write(maths, draw(8))
    write(linalg, draw(2, 3, 3))
    write(control, draw(9), np.int32(2))
    write(convolution, draw(1, 2, 4, 4), draw(2, 2, 3, 3))
    write(one_device, draw(8))
    shape = export.symbolic_shape("2*b, 3", constraints=["b >= 2"])
    types = jax.ShapeDtypeStruct(shape, np.float32), jax.ShapeDtypeStruct((), np.int32)
    exported = export.export(jax.jit(symbolic))(*types)
    write(symbolic, draw(6, 3), np.int32(1), artifact=bytes(exported.serialize()))


if __name__ == "__main__":
    main()
