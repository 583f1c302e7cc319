"""Traces a TensorFlow function for a library."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from wootz._arrays import laid_out
from wootz._export.traced import Input, Traced
from wootz._tensorflow import private
from wootz._tensorflow.tracing import library_of


def trace(fn: Callable[..., Any], args: tuple[Any, ...], known: dict[str, Any] | None) -> Traced:
    """`known` has the variables of a library's entries by name, if it has several."""
    concrete = _concrete(fn, args)
    count = len(concrete.inputs) - len(concrete.captured_inputs)

    positional, keywords = concrete.structured_input_signature or ((), {})
    arguments = [*zip(concrete.function_type.parameters, positional, strict=False), *sorted(keywords.items())]
    names = [path for name, argument in arguments for path in _paths(argument, name)]
    if len(names) != count:
        names = [placeholder.op.name for placeholder in concrete.inputs[:count]]
    inputs = [_argument(*parts) for parts in zip(names, concrete.inputs, strict=False)]

    variables = {id(variable.handle): variable for variable in concrete.variables}
    inputs += [_captured(tensor, variables.get(id(tensor)), known) for tensor in concrete.captured_inputs]

    outputs = list(_paths(concrete.structured_outputs, "result"))
    library = library_of(concrete.inference_fn).SerializeToString()
    return Traced(
        library, concrete.name.decode(), inputs, outputs if len(outputs) == len(concrete.outputs) else []
    )


def _concrete(fn: Any, args: tuple[Any, ...]) -> Any:
    if isinstance(fn, tf.types.experimental.ConcreteFunction):
        return fn
    # As for `wootz.function`, the flag only gives the graph's loops and gradients static sizes.
    if hasattr(fn, "python_function"):
        fn = tf.function(fn.python_function, input_signature=fn.input_signature, jit_compile=True)
    elif isinstance(fn, tf.Module) or hasattr(fn, "trainable_variables"):
        model = fn
        fn = tf.function(lambda inputs, *rest: model(inputs, *rest), jit_compile=True)
    elif not hasattr(fn, "get_concrete_function"):
        fn = tf.function(fn, jit_compile=True)
    return fn.get_concrete_function(*args)


def _paths(value: Any, path: str) -> Iterator[str]:
    """The place of each tensor, in the order of `tf.nest.flatten`."""
    if isinstance(value, Mapping):
        for key in sorted(value):
            yield from _paths(value[key], f"{path}[{key!r}]")
    elif isinstance(value, tuple | list):
        fields = getattr(value, "_fields", None)
        for index, item in enumerate(value):
            yield from _paths(item, f"{path}.{fields[index]}" if fields else f"{path}[{index}]")
    elif isinstance(value, tf.TypeSpec | tf.Tensor):
        yield path


def _argument(name: str, placeholder: Any) -> Input:
    dtype, shape = placeholder.dtype, placeholder.shape
    if dtype == tf.resource and (held := private.handle_data(placeholder).shape_and_type):
        dtype, shape = tf.as_dtype(held[0].dtype), tf.TensorShape(held[0].shape)
    return Input(name, dtype.name, None if shape.rank is None else shape.as_list())


def _captured(tensor: Any, variable: Any, known: dict[str, Any] | None) -> Input:
    if variable is None and tensor.dtype == tf.resource:
        # Such as a table. The reader names the op that it cannot compile.
        return Input("")
    value = tensor if variable is None else variable.value()
    name = "" if variable is None else variable.name.removesuffix(":0")
    if variable is not None and known is not None:
        # Entries share a variable by its name, which TensorFlow gives to many.
        names = itertools.chain([name], (f"{name}_{count}" for count in itertools.count(2)))
        name = next(each for each in names if known.setdefault(each, tensor) is tensor)
    return Input(name, value.dtype.name, value=laid_out(np.asarray(value)))
