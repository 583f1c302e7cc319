"""Lowers the checks of equinox and checkify, which would call back into Python, to Wootz's own `check` op."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from wootz._export.locations import is_installed
from wootz._jax_private import checkify_module, pure_callback_parts

CHECK = "wootz.check"
Rule = Callable[..., Sequence[Any]]


def rules() -> tuple[tuple[Any, Rule], ...]:
    """Each primitive, and the rule that is to take the place of JAX's."""
    return (pure_callback_parts()[0], _lower_callback), (checkify_module().check_p, _lower_checkify)


def _lower_callback(context: Any, *operands: Any, **parameters: Any) -> Sequence[Any]:
    """Equinox reaches its two callbacks only if a check fails. The first takes the number of a message."""
    function = parameters["callback"].callback_func
    is_equinox = getattr(function, "__module__", None) == "equinox._errors"
    if not is_equinox or function.__name__ not in ("raises", "tpu_msg"):
        return pure_callback_parts()[1](context, *operands, **parameters)
    if function.__name__ == "raises":
        messages = inspect.getclosurevars(function).nonlocals["msgs"]

        def verdicts(number: jax.Array) -> list[jax.Array]:
            # The last message takes any other number, so the run never goes on.
            return [*(jnp.all(number != at) for at in range(len(messages) - 1)), jnp.zeros((), bool)]

        for verdict, message in zip(
            _lower(context, verdicts, operands, len(messages)), messages, strict=True
        ):
            _check(verdict, message, None)
    blanks = mlir.lower_fun(
        lambda *_: [jnp.zeros(x.shape, x.dtype) for x in context.avals_out], multiple_results=True
    )
    results: Sequence[Any] = blanks(context, *operands)
    return results


def _lower_checkify(context: Any, *operands: Any, err_tree: Any, debug: bool) -> Sequence[Any]:
    """An error has a flag and a code for each kind of failure, and a description for each code."""
    descriptions = {} if debug else jax.tree.unflatten(err_tree, range(len(operands)))._metadata
    codes = sorted(descriptions)

    def verdicts(*leaves: jax.Array) -> list[jax.Array]:
        error = jax.tree.unflatten(err_tree, leaves)
        kinds = [(error._pred[kind], error._code[kind]) for kind in error._pred]
        return [~jnp.any(jnp.stack([jnp.any(flag & (own == code)) for flag, own in kinds])) for code in codes]

    for verdict, code in zip(_lower(context, verdicts, operands, len(codes)), codes, strict=True):
        failure = jax.tree.unflatten(descriptions[code], [None] * descriptions[code].num_leaves)
        _check(verdict, _message(failure), _users_line(failure.traceback_info))
    return []


def _message(failure: Any) -> str:
    """A library's texts are fixed, so they leave out the values of the run."""
    if isinstance(failure, checkify_module().FailedCheckError):
        return str(failure.fmt_string)
    if isinstance(failure, checkify_module().OOBError):
        return f"out-of-bounds indexing for an array of shape {failure.operand_shape}"
    return str(failure)


def _users_line(traceback: Any) -> Any:
    frames = [frame for frame in getattr(traceback, "frames", ()) if not is_installed(frame.file_name)]
    return ir.Location.file(frames[0].file_name, frames[0].line_num, 1) if frames else None


def _lower(context: Any, verdicts: Callable[..., Any], operands: Sequence[Any], count: int) -> Iterable[Any]:
    if count == 0:
        return []
    flags = context.replace(primitive=None, avals_out=[jax.core.ShapedArray((), jnp.dtype(bool))] * count)
    values: Iterable[Any] = mlir.lower_fun(verdicts, multiple_results=True)(flags, *operands)
    return values


def _check(verdict: Any, message: str, location: Any) -> None:
    call = stablehlo.CustomCallOp([], [verdict], CHECK, has_side_effect=ir.BoolAttr.get(True), loc=location)
    call.attributes["mhlo.backend_config"] = ir.DictAttr.get({"message": ir.StringAttr.get(message.strip())})
