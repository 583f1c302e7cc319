"""`wootz.export`. JAX and TensorFlow are imported only for a function of theirs."""

import dataclasses
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from wootz import _native
from wootz._export.exported import Exported
from wootz._export.traced import Traced

Function = Callable[..., Any]


def export(
    fn: Function | Mapping[str, Function | tuple[Any, ...]],
    /,
    *example_args: Any,
    name: str,
    out: str | os.PathLike[str],
    bounds: Mapping[str, int] | None = None,
    shapes: Mapping[str, str] | None = None,
    target: str | None = None,
    cpu: str | None = None,
    cpp_class: str | None = None,
    feed_variables: Sequence[str] | Literal["all"] = (),
    callbacks: Literal["refuse", "fail"] = "refuse",
    profile: bool = False,
    fast_math: bool = False,
    linker: str | os.PathLike[str] | None = None,
) -> Exported:
    """Compiles a JAX function, a `tf.function` or a Keras model to `NAME.h`, `libNAME.a` and `libNAME.so`.

    Only the shapes and types of `example_args` matter. Each array in them is an argument of the C function,
    named after its place. What `fn` captures is built in. The options are those of `wootz build`.

    A dict of functions gives an entry `NAME_KEY` for each. A value may be `(function, *its_example_args)`.
    Each call chooses the sizes in `bounds`. JAX's symbolic shapes name them, or `shapes={"x": "Nx3"}` does.
    """
    if callbacks not in ("refuse", "fail"):
        raise ValueError(f"callbacks must be 'refuse' or 'fail', not {callbacks!r}")
    for size, bound in (bounds or {}).items():
        if bound < 1:
            raise ValueError(f"the bound of {size} must be 1 or more, not {bound}")
    variables: dict[str, Any] | None = {} if isinstance(fn, Mapping) else None
    entries: list[tuple[str | None, Traced]] = []
    for key, value in fn.items() if isinstance(fn, Mapping) else [(None, fn)]:
        function, *args = (
            value if isinstance(value, tuple) and not callable(value) else (value, *example_args)
        )
        traced = _trace(function, tuple(args), variables)
        entries.append((key, dataclasses.replace(traced, shapes={**traced.shapes, **(shapes or {})})))

    options: dict[str, object] = {
        "bounds": [(str(size), bound) for size, bound in (bounds or {}).items()],
        "target": target,
        "cpu": cpu,
        "cpp_class": cpp_class,
        "feed_variables": [feed_variables] if isinstance(feed_variables, str) else list(feed_variables),
        "callbacks_fail": callbacks == "fail",
        "profile": profile,
        "fast_math": fast_math,
        "linker": linker,
    }
    try:
        header, archive, shared, missing, calls = _native.export(entries, name, out, options)
    except _native.Error as refusal:
        raise _native.Error(_with_function(str(refusal), [traced for _, traced in entries])) from None
    if missing is not None:
        warnings.warn(f"lib{name}.so is not written, as there is no linker `{missing}`", stacklevel=2)
    return Exported(header, archive, shared, tuple(calls))


def _trace(fn: Function, args: tuple[Any, ...], variables: dict[str, Any] | None) -> Traced:
    if _is_tensorflow(fn, args):
        from wootz._export import from_tensorflow

        return from_tensorflow.trace(fn, args, variables)
    from wootz._export import from_jax

    return from_jax.trace(fn, args)


def _with_function(refusal: str, entries: list[Traced]) -> str:
    """Adds the name of the user's function to a message that starts with a line of it."""
    place = re.match(r"(.*?:\d+):\d+: ", refusal)
    names = [traced.functions[place[1]] for traced in entries if place and place[1] in traced.functions]
    return f"{refusal} (in `{names[0]}`)" if names else refusal


def _is_tensorflow(fn: Callable[..., Any], args: tuple[Any, ...]) -> bool:
    tf, keras = sys.modules.get("tensorflow"), sys.modules.get("keras")
    if tf is None:
        return False
    if keras is not None and isinstance(fn, keras.Layer):
        return bool(keras.backend.backend() == "tensorflow")
    kinds = (tf.Module, tf.types.experimental.ConcreteFunction, tf.Tensor, tf.TensorSpec, tf.Variable)
    return hasattr(fn, "get_concrete_function") or any(
        isinstance(x, kinds) for x in tf.nest.flatten((fn, args))
    )
