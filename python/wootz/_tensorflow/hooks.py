"""Where Wootz joins TensorFlow. Nothing here is installed before the first `wootz.function` or `enable`.

| When TensorFlow | Wootz |
| --- | --- |
| traces a function with `jit_compile=True` | marks the graph as compiled, and by whom (`marks`) |
| registers a function | gives the runtime a launch op in its place (`substitution`, `launch`) |
| calls one eagerly | finds the graph more quickly, and runs it (`function`, `eager`) |
| differentiates a call from outside | has the backward function replay the forward one (`gradients`) |
| runs a graph | first brings its variables back from devices (`variables`) |

Each hook takes what it replaces first, and leaves the functions of others to that.
"""

import functools
import gc
import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from wootz import _native
from wootz._tensorflow import eager, exposure, gradients, launch, private, substitution, variables
from wootz._tensorflow.function import Graphs, InvalidArgumentError, graphs_in, put_graphs
from wootz._tensorflow.launch import Launch
from wootz._tensorflow.marks import Mark, is_compiled, mark_of, put_mark
from wootz._tensorflow.substitution import launch_of, original_of

Original = Callable[..., Any]

_lock = threading.Lock()
_is_installed = _is_enabled = False


def install() -> None:
    global _is_installed
    with _lock:
        if _is_installed:
            return
        launch.register_op()
        private.hook_call(_call)
        private.hook_clone(_clone)
        private.hook_trace(_trace)
        private.hook_gradient_pair(_gradient_pair)
        private.hook_registration(_register)
        private.hook_definition(_definition)
        private.hook_c_function(_c_function)
        private.hook_debug_info(_debug_info)
        private.hook_concrete_call(_call_concrete)
        private.hook_taped_call(_call_taped)
        private.hook_gradient(_gradient)
        private.hook_seeding(_seed)
        private.hook_session(_extend_session)
        for op in private.CALL_OPS:
            private.vectorisers[op] = functools.partial(_vectorise, private.vectorisers[op])
        _is_installed = True


def enable() -> None:
    """Takes every function with `jit_compile=True`, even those that have run already."""
    global _is_enabled
    install()
    with _lock:
        if _is_enabled:
            return
        _is_enabled = True
        functions = [found for found in gc.get_objects() if type(found) is private.Atomic]
        # A function has more callees than any of those has, so they come first.
        for function in sorted(functions, key=lambda function: len(function.children)):
            if launch_of(function) is None:
                _adopt(function)
                if any(map(launch_of, function.children)):
                    substitution.register_again(function)


def _graphs_for(state: object, name: str, is_marked: bool | None) -> Graphs | None:
    graphs = graphs_in(state)
    return put_graphs(state, Graphs(name)) if graphs is None and is_marked and _is_enabled else graphs


def _call(original: Original, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    graphs = _graphs_for(private.shared_state(function), function.name, private.is_marked(function))
    if graphs is None or not tf.executing_eagerly() or tf.config.functions_run_eagerly():
        return original(function, *args, **kwargs)
    try:
        if not private.could_be_taped():
            return graphs.call(function, args, kwargs)
    except _native.Error as error:
        raise InvalidArgumentError(str(error)) from None
    try:
        return original(function, *args, **kwargs)
    except tf.errors.InvalidArgumentError as error:
        raise InvalidArgumentError(eager.message_of(error)) from None


def _clone(original: Original, function: Any, python_function: Any) -> Any:
    """A distribution strategy runs a clone."""
    clone = original(function, python_function)
    if (graphs := graphs_in(private.shared_state(function))) is not None:
        put_graphs(private.shared_state(clone), graphs)
    return clone


def _trace(original: Original, function_type: Any, type_context: Any, graph: Any, options: Any) -> Any:
    if options.attributes and options.attributes.get(private.XLA_MARK) and options.function_captures:
        put_mark(graph, Mark(_graphs_for(options.function_captures, options.name, True)))
    return original(function_type, type_context, graph, options)


def _gradient_pair(original: Original, attributes: Any, forward: Any, backward: Any) -> Any:
    put_mark(backward, mark_of(forward))
    return original(attributes, forward, backward)


def _register(original: Original, *args: Any, **kwargs: Any) -> Any:
    function = original(*args, **kwargs)
    exposure.note_function()
    _adopt(function)
    return function


def _adopt(function: Any) -> None:
    graph, callee = function.graph, next(filter(None, map(launch_of, function.children)), None)
    mark = mark_of(graph) or Mark(None)
    if mark.graphs is None and (_is_enabled or callee) and _asks_for_xla(function.cached_definition):
        # XLA could not leave a call to us, so a function that has one is ours as a whole.
        mark = Mark(callee.graphs if callee and not _is_enabled else Graphs(graph.name))
        put_mark(graph, mark)
    if mark.graphs is not None:
        substitution.give_launch(function, Launch(function, mark.graphs, mark.role))
    elif callee is not None:
        substitution.unmark_calls(function)


def _asks_for_xla(definition: Any) -> bool:
    return private.XLA_MARK in definition.attr and definition.attr[private.XLA_MARK].b


def _definition(original: Original, function: Any) -> Any:
    if original_of(function) is None:
        return original(function)
    definition = private.FunctionDef()
    definition.CopyFrom(function.cached_definition)
    return definition


def _c_function(original: Original, function: Any) -> Any:
    kept = original_of(function)
    return original(function) if kept is None else kept.c_function


def _debug_info(original: Original, function: Any) -> Any:
    kept = original_of(function)
    return original(function) if kept is None or kept.debug_info is None else kept.debug_info


def _launched(function: Any) -> Launch | None:
    """Its launch, unless a call of it here becomes part of a compiled caller or of a saved model."""
    found = launch_of(function)
    if found is None or private.is_saving() or is_compiled(tf.compat.v1.get_default_graph()):
        return None
    return found


def _call_concrete(original: Original, concrete: Any, tensor_inputs: Any, captured_inputs: Any) -> Any:
    variables.recall_all(captured_inputs)
    found = _launched(concrete.inference_fn)
    if found is not None and found.repeats_a_detached_variable([*tensor_inputs, *captured_inputs]):
        raise ValueError(
            f"`{found.graphs.name}` is given one variable twice, which from a graph needs a variable "
            "of a fixed shape on the same CPU as the others"
        )
    return original(concrete, tensor_inputs, captured_inputs)


def _call_taped(original: Original, concrete: Any, inputs: Any, tapes: int, is_eager: bool) -> Any:
    if tapes != private.NOT_TAPED and (found := _launched(concrete.inference_fn)) is not None:
        concrete = gradients.differentiable(concrete, found, inputs)
    return original(concrete, inputs, tapes, is_eager)


def _gradient(original: Original, concrete: Any) -> Any:
    if (found := _launched(concrete.inference_fn)) is None:
        return original(concrete)

    def gradient(op: Any, *given: Any) -> Any:
        """As TensorFlow's own does, this turns the op into a call of the forward function."""
        if private.XLA_MARK in op.node_def.attr:
            private.clear_attribute(op, private.XLA_MARK)
        return original(gradients.differentiable(concrete, found, list(op.inputs)))(op, *given)

    return gradient


def _vectorise(original: Original, call: Any) -> Any:
    """Launches each row, where `tf.vectorized_map` would copy the ops into a plain function."""
    function = private.functions_of(call.op.graph)[call.get_attr("f").name]
    if _launched(function) is None:
        return original(call)

    def row(index: Any) -> Any:
        inputs = [x.t[index] if x.is_stacked else x.t for x in call.inputs]
        return [index, *gradients.call(function, inputs, private.gradient_of(call.op))]

    rows, dtypes = tf.range(call.pfor.loop_len_vector[0]), [tf.int32, *(y.dtype for y in call.outputs)]
    return [private.vectorised(y, True) for y in tf.map_fn(row, rows, fn_output_signature=dtypes)[1:]]


def _seed(original: Original, *args: Any) -> None:
    """`tf.random.set_seed` starts every seeded op again."""
    original(*args)
    for each in launch.every_launch():
        each.native.rewind_random_ops()


def _extend_session(original: Original, session: Any) -> None:
    if vars(session).get("_wootz_version") == session.graph.version:
        original(session)
        return
    with _lock, substitution.in_library_of(session.graph):
        original(session)
        vars(session)["_wootz_version"] = session.graph.version
