"""One traced function, as TensorFlow's runtime is given it: a launch op."""

from __future__ import annotations

import enum
import functools
import sys
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from wootz import _native
from wootz._tensorflow import private, replays
from wootz._tensorflow.tracing import library_of, variable_spec

if TYPE_CHECKING:
    from wootz._tensorflow.function import Graphs

OP = "WootzLaunch"

_by_id: weakref.WeakValueDictionary[int, Launch] = weakref.WeakValueDictionary()


class Role(enum.Enum):
    """A function of the last two kinds takes the random state last, and gives it last. See `gradients`."""

    CALL = enum.auto()
    RECORDING = enum.auto()
    REPLAY = enum.auto()


class Launch:
    """A function's native half, and what the runtime needs to call it.

    The kernel locks an *attached* variable, and updates it in place. It cannot give one another shape, or
    reach one on another of TensorFlow's devices. Those are *detached*: ops around it read and assign them.
    """

    def __init__(self, function: Any, graphs: Graphs, role: Role) -> None:
        graph, self.graphs, self.role = function.graph, graphs, role
        self.name: str = function.name.decode()
        self.parameters = function.function_type.parameters
        self.signature = function.cached_definition.signature
        library = library_of(function)
        nodes = [node for definition in library.function for node in definition.node_def]
        self.is_random = any("seed2" in node.attr for node in nodes)

        specs = {at: variable_spec(x) for at, x in enumerate(graph.inputs) if x.dtype == tf.resource}
        self.takes_resources = bool(specs)
        self.variables = {at: spec for at, spec in specs.items() if spec is not None}
        read_only = () if any(map(_hides_a_write, nodes)) else private.read_only_inputs(graph)
        self.written = self.variables.keys() - read_only
        is_near = _are_on_one_cpu(graph, [graph.inputs[at] for at in self.variables])
        shapes = {at: spec.shape for at, spec in self.variables.items()}
        attached = {
            at: shape.as_list() for at, shape in shapes.items() if is_near and shape.is_fully_defined()
        }
        self.detached = [at for at in self.variables if at not in attached]
        self.dtypes = [self.variables.get(at, x).dtype.name for at, x in enumerate(graph.inputs)]

        if role is not Role.CALL and self.is_random:
            replays.keep_order(library)
        if role is Role.REPLAY:
            replays.silence(library)
        self.native = _native.Launch(
            library=library.SerializeToString(),
            name=self.name,
            device=graphs.device,
            fast_math=graphs.fast_math,
            attached=list(attached.items()),
            writes=not self.written.isdisjoint(attached),
            detached=self.detached,
            replays=role is not Role.CALL,
        )
        _by_id[self.native.id] = self
        self.wrapper = self._trace_wrapper() if self.detached else None
        # By which of its variables are the same one.
        self.differentiable: dict[tuple[int, ...], Any] = {}

    def definition(self) -> Any:
        """A FunctionDef with the name and the signature of the function."""
        definition = private.FunctionDef(signature=self.signature)
        signature = definition.signature
        inputs = [argument.name for argument in signature.input_arg]
        name = max(inputs, key=len, default="") + "_launch" if "launch" in inputs else "launch"
        node = definition.node_def.add(name=name, op=OP, input=inputs)
        node.attr["Tin"].list.MergeFrom(_types(argument.type for argument in signature.input_arg).list)
        node.attr["Tout"].list.MergeFrom(_types(argument.type for argument in signature.output_arg).list)
        if self.wrapper is None:
            node.attr["launch"].i = self.native.id
        else:
            node.op, node.attr["f"].func.name = "StatefulPartitionedCall", self.wrapper.name
        for index, argument in enumerate(signature.output_arg):
            definition.ret[argument.name] = f"{name}:output:{index}"
        signature.is_stateful, signature.control_output[:] = True, [name]
        definition.control_ret[name] = name
        return definition

    def firsts(self, inputs: list[Any]) -> tuple[int, ...]:
        """For each variable, the first position that has the same handle."""
        seen: dict[int, int] = {}
        return tuple(seen.setdefault(id(inputs[at]), at) for at in self.variables)

    def repeats_a_detached_variable(self, inputs: list[Any]) -> bool:
        """The op would take it for two."""
        return bool(self.detached) and any(
            at != first and (at in self.detached or first in self.detached)
            for at, first in zip(self.variables, self.firsts(inputs))
        )

    def _trace_wrapper(self) -> Any:
        def wrapper(*inputs: Any) -> Any:
            # TensorFlow's locks cannot span several ops, so these launches take turns.
            turn = tf.raw_ops.MutexLock(mutex=tf.raw_ops.MutexV2(shared_name="wootz"))
            with tf.control_dependencies([turn]):
                flags = [tf.raw_ops.VarIsInitializedOp(resource=inputs[at]) for at in self.detached]
            values = list(inputs)
            for at, flag in zip(self.detached, flags):
                dtype = self.variables[at].dtype
                read = functools.partial(tf.raw_ops.ReadVariableOp, resource=inputs[at], dtype=dtype)
                values[at] = tf.cond(flag, read, functools.partial(tf.constant, [], dtype))
            results = [argument.type for argument in self.signature.output_arg]
            types = results + [x for at in self.detached for x in (tf.bool, values[at].dtype)]
            attributes = {
                "Tin": _types(x.dtype for x in values + flags),
                "Tout": _types(types),
                "launch": tf.compat.v1.AttrValue(i=self.native.id),
            }
            op = turn.graph.create_op(OP, values + flags, list(map(tf.as_dtype, types)), attrs=attributes)
            ends, updates = [op], op.outputs[len(results) :]
            for at, is_changed, value in zip(self.detached, updates[::2], updates[1::2]):
                if at in self.written:
                    assign = functools.partial(_assign, inputs[at], value)
                    ends.append(tf.cond(is_changed, assign, lambda: False))
            with tf.control_dependencies(ends):
                tf.raw_ops.ConsumeMutexLock(mutex_lock=turn)
            return op.outputs[: len(results)]

        specs = [tf.TensorSpec(None, argument.type) for argument in self.signature.input_arg]
        with tf.init_scope():
            return tf.function(wrapper, autograph=False, jit_compile=False).get_concrete_function(*specs)


def _assign(handle: Any, value: Any) -> bool:
    tf.raw_ops.AssignVariableOp(resource=handle, value=value)
    return True


def _types(types: Any) -> Any:
    numbers = [tf.as_dtype(dtype).as_datatype_enum for dtype in types]
    return tf.compat.v1.AttrValue(list={"type": numbers})


def _hides_a_write(node: Any) -> bool:
    """TensorFlow takes a handle that one call is given twice for read-only, if either use is."""
    if private.READ_ONLY_INPUTS not in node.attr:
        return False
    read_only = set(node.attr[private.READ_ONLY_INPUTS].list.i)
    others = {name for at, name in enumerate(node.input) if at not in read_only}
    return any(node.input[at] in others for at in read_only)


def _are_on_one_cpu(graph: Any, handles: list[Any]) -> bool:
    if not handles or len(tf.config.list_logical_devices()) == 1:
        return True
    captured = {id(placeholder): outer.device for outer, placeholder in graph.captures}
    devices = {captured.get(id(handle), "") for handle in handles}
    return len(devices) == 1 and ":CPU:" in devices.pop()


def every_launch() -> Iterator[Launch]:
    return filter(None, (reference() for reference in _by_id.valuerefs()))


def _on_compilation(launch_id: int) -> None:
    if (launch := _by_id.get(launch_id)) is not None:
        launch.graphs.note_compilation(launch)


def register_op() -> None:
    name = "libtensorflow_framework" + (".2.dylib" if sys.platform == "darwin" else ".so.2")
    try:
        _native.register_launch_op(f"{tf.sysconfig.get_lib()}/{name}", _on_compilation)
    except ImportError as error:
        message = f"Wootz works with TensorFlow {private.TESTED}, but cannot join {tf.__version__}: {error}"
        raise ImportError(message) from None
