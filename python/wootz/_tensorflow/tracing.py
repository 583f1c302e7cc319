"""From a call of a `tf.function` to a graph and the flat tensors that it takes."""

import weakref
from collections.abc import Hashable
from typing import Any

import numpy as np
import tensorflow as tf

from wootz import _native
from wootz._arrays import laid_out
from wootz._tensorflow import private
from wootz._tensorflow.variables import handle_of

_PLAIN = frozenset({bool, int, float, str, bytes, type(None)})
# TensorFlow looks inside an object that has one of these.
_PROTOCOLS = ("__tf_tracing_type__", "__tf_flatten__", "__attrs_attrs__", "__array__", "__wrapped__")


def library_of(function: Any) -> Any:
    """A FunctionDefLibrary with an atomic function, and then all that it calls."""
    found, unread = {}, [function]
    while unread:
        if (function := unread.pop()).name not in found:
            found[function.name] = function.cached_definition
            unread.extend(getattr(function, "children", ()))
    return tf.compat.v1.GraphDef(library={"function": found.values()}).library


def flat_arguments(traced: Any, concrete: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The tensors and variable handles that `concrete` takes before its `captured_inputs`."""
    # The Python function's signature fills in the defaults, and the graph's converts the values.
    given = private.bind(traced, args, kwargs)
    signature = concrete.function_type
    flat: list[Any] = signature.unpack_inputs(signature.bind_with_defaults(given.args, given.kwargs, {}))
    return flat


def variable_spec(placeholder: Any) -> Any:
    """The type and shape of what a handle's variable holds, or `None` if it is not known to hold numbers."""
    # `concrete.variables` would not do, as it lacks those whose handles go straight to raw ops.
    if contents := private.handle_data(placeholder).shape_and_type:
        spec = tf.TensorSpec(contents[0].shape, contents[0].dtype) if len(contents) == 1 else None
    else:
        # A bare handle says nothing, but the ops that read and assign it do.
        dtypes = (op.get_attr("dtype") for op in placeholder.consumers() if "dtype" in op.node_def.attr)
        spec = next((tf.TensorSpec(None, dtype) for dtype in dtypes), None)
    try:
        return spec if spec is not None and _native.itemsize(spec.dtype.name) else None
    except _native.Error:
        return None


class Unrecognised(Exception):
    """Only TensorFlow can tell which graph an argument calls for."""


class Description:
    """A quick stand-in for TensorFlow's choice of a graph, which takes longer than many whole functions.

    Calls with equal keys have the same graph, and their `leaves` go to the same inputs of it.
    """

    __slots__ = ("key", "leaves", "_variables")

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        # A strategy has a function traced for each replica.
        if tf.distribute.has_strategy():
            raise Unrecognised
        self.leaves: list[Any] = []
        self._variables: dict[int, int] = {}
        self.key = (*map(self._describe, args), self._describe(kwargs) if kwargs else None)

    def _describe(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if kind in _PLAIN:
            return kind, value
        if isinstance(value, tf.Tensor) and value.dtype is not tf.resource:
            self.leaves.append(value)
            return value.dtype.as_datatype_enum, *value.shape
        if kind is np.ndarray and value.dtype.kind in "biufc":
            self.leaves.append(laid_out(value))
            return kind, value.dtype.char, value.shape
        if kind is tuple or kind is list or isinstance(value, tuple) and hasattr(kind, "_fields"):
            return kind, *map(self._describe, value)
        if kind is dict:
            return kind, *value, *map(self._describe, value.values())
        if isinstance(value, private.ResourceVariable):
            self.leaves.append(handle := handle_of(value))
            alias = self._variables.setdefault(id(handle), len(self._variables))
            return (
                kind,
                alias,
                value.dtype.as_datatype_enum,
                value.shape.rank is None or (*value.shape,),
                value.trainable,
            )
        if kind.__eq__ is object.__eq__ and kind.__weakrefoffset__ and _is_opaque(value):
            return weakref.ref(value)
        raise Unrecognised


def _is_opaque(value: Any) -> bool:
    is_plain = not tf.nest.is_nested(value) and not isinstance(value, tf.Variable)
    return is_plain and not any(hasattr(value, name) for name in _PROTOCOLS)


def leaf_order(traced: Any, concrete: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[int] | None:
    """Which of a description's leaves each of the flat arguments is, unless TensorFlow converts some."""

    def distinct(leaf: Any) -> Any:
        return tf.identity(leaf) if isinstance(leaf, tf.Tensor | np.ndarray) else leaf

    # One tensor that is passed twice now may be two next time.
    args, kwargs = tf.nest.map_structure(distinct, (args, kwargs))
    positions = {id(leaf): position for position, leaf in enumerate(Description(args, kwargs).leaves)}
    try:
        return [positions[id(tensor)] for tensor in flat_arguments(traced, concrete, args, kwargs)]
    except (KeyError, TypeError, ValueError):
        return None
