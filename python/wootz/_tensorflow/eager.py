"""Calls a launch from eager Python, with less delay than TensorFlow's own way."""

import re
from typing import Any

import tensorflow as tf

from wootz import _native
from wootz._tensorflow import private, variables
from wootz._tensorflow.launch import Launch
from wootz._tensorflow.variables import loan_of, reservations, to_tensor

_ON_THIS_THREAD = "executor_type", "SINGLE_THREADED_EXECUTOR"
# What TensorFlow puts around a kernel's message.
_DECORATION = re.compile(
    r"\A(\{\{function_node \S+\}\} )+|\A.*<stack traces unavailable>\n|\s*\[(\[\{\{|Op:).*\Z", re.DOTALL
)


def message_of(error: Any) -> str:
    return _DECORATION.sub("", error.message)


def call(launch: Launch, concrete: Any, arguments: list[Any], nest: object) -> list[Any]:
    """`nest` has the Python values that `arguments` come from."""
    inputs = arguments + concrete.captured_inputs
    if not launch.takes_resources:
        return list(map(to_tensor, launch.native.call(inputs, launch.dtypes)[0]))
    is_for_the_op = launch.graphs.device.is_cpu and not launch.repeats_a_detached_variable(inputs)
    if is_for_the_op and not variables.has_lent():
        return _execute(launch, inputs, len(arguments))
    with reservations.of({id(inputs[at]) for at in launch.variables}):
        if is_for_the_op:
            for at in launch.variables:
                variables.recall(inputs[at])
            return _execute(launch, inputs, len(arguments))
        if not launch.graphs.device.is_cpu:
            _lend(launch, concrete, inputs, arguments, nest)
        return _call_with_values(launch, inputs)


def _execute(launch: Launch, inputs: list[Any], given: int) -> list[Any]:
    inputs[:given] = [x if isinstance(x, tf.Tensor) else tf.constant(x) for x in inputs[:given]]
    attributes = () if launch.detached else _ON_THIS_THREAD
    try:
        return private.execute(launch.name, len(launch.signature.output_arg), inputs, attributes)
    except tf.errors.InvalidArgumentError as error:
        raise _native.Error(message_of(error)) from None
    except tf.errors.ResourceExhaustedError as error:
        raise MemoryError(message_of(error)) from None


def _lend(launch: Launch, concrete: Any, inputs: list[Any], arguments: list[Any], nest: object) -> None:
    """A bare handle has no owner to recall a loan, so it travels each time."""
    device, unlent = launch.graphs.device, set()
    for at in launch.variables:
        if (loan := loan_of(inputs[at])) is None or loan.device != device:
            variables.recall(inputs[at])
            unlent.add(id(inputs[at]))
    if unlent:
        known = [*(variable() for variable in private.weak_variables(concrete.graph)), *tf.nest.flatten(nest)]
        owners = {id(variables.handle_of(owner)): owner for owner in known if variables.can_lend(owner)}
        variables.lend([owners[key] for key in unlent & owners.keys()], device, [inputs, arguments])


def _call_with_values(launch: Launch, inputs: list[Any]) -> list[Any]:
    values = inputs.copy()
    for (at, spec), first in zip(launch.variables.items(), launch.firsts(inputs)):
        if first != at:
            values[at] = first
        elif (loan := loan_of(inputs[at])) is not None and loan.device == launch.graphs.device:
            values[at] = loan.value
        else:
            variables.recall(inputs[at])
            values[at] = variables.read(inputs[at], spec.dtype)
    outputs, updates = launch.native.call(values, launch.dtypes)
    for at, value in updates:
        if value is not None:
            tf.raw_ops.AssignVariableOp(resource=inputs[at], value=to_tensor(value))
        elif loan := loan_of(inputs[at]):
            loan.is_changed = True
    return list(map(to_tensor, outputs))
