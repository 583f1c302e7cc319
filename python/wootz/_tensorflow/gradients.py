"""Gradients that are taken from outside a launch.

TensorFlow would have the function return all that its gradient needs. That includes lists, which cannot leave
compiled code, and sizes that differ in every call. So the backward function *replays* the forward one
instead, and needs only what that started with: its arguments, its variables' values and its random state.

    forward(x, v, handle of v, no state)  ->  y, state
    backward(x, v, dy, state)             ->  dx, dv, state

The second has no effects, since it works on variables of its own. Its gradient is a replay too, to any order.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from wootz._tensorflow import private
from wootz._tensorflow.launch import Launch, Role
from wootz._tensorflow.marks import Mark, put_mark
from wootz._tensorflow.replays import ELSEWHERE

_STATE = tf.TensorSpec([None], tf.uint64)
_NO_REPLAY = (
    "This gradient of a function with stateful random ops was traced for Wootz to launch, and cannot run "
    "otherwise. Trace its caller again: to save that, give the tf.function rather than a concrete function."
)


def differentiable(concrete: Any, launch: Launch, inputs: list[Any]) -> Any:
    """A plain function with the flat inputs and outputs of `concrete`, which TensorFlow can differentiate."""
    firsts = launch.firsts(inputs)
    if firsts not in launch.differentiable:
        launch.differentiable[firsts] = _trace_differentiable(concrete, launch, firsts)
    return launch.differentiable[firsts]


def _trace_differentiable(concrete: Any, launch: Launch, firsts: tuple[int, ...]) -> Any:
    if len(concrete.function_type.flat_outputs) != len(launch.signature.output_arg):
        # A loaded model has no type for a function that only its other functions call.
        concrete = private.Concrete.from_func_graph(concrete.graph, None, {private.XLA_MARK: True})
    sources = dict(zip(launch.variables, firsts))
    written = sorted({sources[at] for at in launch.written})

    def with_aliases(*inputs: Any) -> Any:
        return _inline(concrete, [inputs[sources.get(at, at)] for at in range(len(inputs))])

    has_aliases = any(at != first for at, first in sources.items())
    function = _trace(with_aliases, concrete.inputs, jit_compile=True) if has_aliases else concrete
    forward = _ByValue(function, launch, written, Role.RECORDING)

    def taped(*inputs: Any) -> Any:
        values = list(inputs)
        for at, spec in launch.variables.items():
            values[at] = tf.raw_ops.ReadVariableOp(resource=inputs[at], dtype=spec.dtype)
        return forward(values + [inputs[at] for at in written], tf.zeros([0], tf.uint64))

    return _trace(taped, concrete.inputs, jit_compile=False)


class _ByValue:
    """A launch that takes a function's variables by value, and then the handles of those that it updates."""

    def __init__(self, function: Any, launch: Launch, updated: list[int], role: Role) -> None:
        self._function, self._launch, count = function, launch, len(function.inputs)

        def by_value(*inputs: Any) -> Any:
            put_mark(tf.compat.v1.get_default_graph(), Mark(launch.graphs, role))
            if role is Role.REPLAY and launch.is_random:
                tf.raw_ops.Assert(condition=False, data=[_NO_REPLAY], name=ELSEWHERE)
            arguments, handles = list(inputs[:count]), dict(zip(updated, inputs[count:]))
            for at, spec in launch.variables.items():
                arguments[at] = handles[at] if at in handles else _local_variable(inputs[at], spec)
            return [*_inline(function, arguments), inputs[-1]]

        likes = [launch.variables.get(at, x) for at, x in enumerate(function.inputs)]
        self._traced = _trace(by_value, [*likes, *(function.inputs[at] for at in updated), _STATE], False)

    def __call__(self, inputs: list[Any], state: Any) -> list[Any]:
        return call(self._traced.inference_fn, [*inputs, state], self._gradient)[:-1]

    @functools.cached_property
    def _backward(self) -> tuple[Any, _ByValue]:
        function, count = self._function, len(self._function.inputs)
        outputs = function.outputs[: len(function.function_def.signature.output_arg)]

        def backward(*inputs: Any) -> Any:
            ys = list(filter(private.is_differentiable, _inline(function, inputs[:count])))
            wanted = [at for at in range(count) if private.is_differentiable(inputs[at])]
            found = dict(zip(wanted, tf.gradients(ys, [inputs[at] for at in wanted], list(inputs[count:]))))
            return [found.get(at) for at in range(count)]

        traced = _trace(backward, [*function.inputs, *filter(private.is_differentiable, outputs)], True)
        return traced, _ByValue(traced, self._launch, [], Role.REPLAY)

    def _gradient(self, op: Any, *given: Any) -> list[Any]:
        (traced, backward), count = self._backward, len(self._function.inputs)
        gradients = [
            tf.zeros_like(y) if dy is None else tf.convert_to_tensor(dy)
            for y, dy in zip(op.outputs, given)
            if private.is_differentiable(y)
        ]
        flat = backward([*op.inputs[:count], *gradients], op.outputs[-1])
        return [*traced.function_type.pack_output(flat), *[None] * (len(op.inputs) - count)]


def _local_variable(value: Any, spec: Any) -> Any:
    handle = tf.raw_ops.VarHandleOp(dtype=spec.dtype, shape=spec.shape, shared_name=private.anonymous_name())
    tf.raw_ops.AssignVariableOp(resource=handle, value=value)
    return handle


def _trace(body: Callable[..., Any], likes: Sequence[Any], jit_compile: bool) -> Any:
    """Its inputs are like these tensors or specs."""

    @functools.wraps(body)
    def typed(*inputs: Any) -> Any:
        for like, placeholder in zip(likes, inputs):
            if isinstance(like, tf.Tensor):
                private.copy_handle_data(like, placeholder)
        return body(*inputs)

    with tf.init_scope():
        function = tf.function(typed, autograph=False, jit_compile=jit_compile)
        return function.get_concrete_function(*(tf.TensorSpec(like.shape, like.dtype) for like in likes))


def _inline(concrete: Any, inputs: Sequence[Any]) -> list[Any]:
    return call(concrete.inference_fn, inputs, private.call_gradient(concrete))


def call(function: Any, inputs: Sequence[Any], gradient: Callable[..., Any]) -> list[Any]:
    """Adds a call to the graph, with this gradient function."""
    gradients = dict.fromkeys(private.CALL_OPS, gradient)
    with private.override_gradients(tf.compat.v1.get_default_graph(), gradients):
        return list(function.call_flat(*inputs))
