"""The only module that uses TensorFlow's private names. Importing it checks that they are all there."""

import functools
import operator
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

TESTED = "2.22"
# The attribute of a function, and of a node that calls it, that `jit_compile=True` sets.
XLA_MARK = "_XlaMustCompile"
READ_ONLY_INPUTS = "_read_only_resource_inputs"
CALL_OPS = "PartitionedCall", "StatefulPartitionedCall"
_FUNCTIONS = "eager.polymorphic_function"


def _missing(name: str) -> ImportError:
    return ImportError(
        f"Wootz works with TensorFlow {TESTED}, but this is TensorFlow {tf.__version__}, which has no {name}"
    )


def _find(path: str) -> Any:
    try:
        return pkgutil.resolve_name(f"tensorflow.python.{path}")
    except (ImportError, AttributeError):
        raise _missing(f"tensorflow.python.{path}") from None


def _field(example: object, name: str) -> Callable[[Any], Any]:
    if not hasattr(example, name):
        raise _missing(f"{type(example).__name__}.{name}")
    return operator.attrgetter(name)


def _hook(holder: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Gives a way to replace a function or a property by one that takes the original first."""
    _field(holder, name)

    def install(replacement: Callable[..., Any]) -> None:
        found = getattr(holder, name)
        original: Any = found.fget if isinstance(found, property) else found

        # AutoGraph leaves alone what seems to be TensorFlow's.
        @functools.wraps(original)
        def hooked(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(holder, name, property(hooked) if isinstance(found, property) else hooked)

    return install


Function = _find(f"{_FUNCTIONS}.polymorphic_function:Function")
Concrete = _find(f"{_FUNCTIONS}.concrete_function:ConcreteFunction")
Atomic = _find(f"{_FUNCTIONS}.atomic_function:AtomicFunction")
FuncGraph = _find("framework.func_graph:FuncGraph")
ResourceVariable = _find("ops.resource_variable_ops:BaseResourceVariable")
FunctionDef = type(tf.compat.v1.GraphDef().library.function.add())
HANDLE_FIELD = "_handle"

hook_call = _hook(Function, "__call__")
hook_clone = _hook(Function, "_clone")
hook_trace = _hook(_find(f"{_FUNCTIONS}.tracing_compilation"), "_create_concrete_function")
hook_gradient_pair = _hook(_find(f"{_FUNCTIONS}.concrete_function"), "_create_forward_backward_with_graph")
hook_registration = _hook(_find(f"{_FUNCTIONS}.atomic_function"), "from_func_graph")
hook_definition = _hook(Atomic, "definition")
hook_c_function = _hook(Atomic, "_c_func")
hook_debug_info = _hook(Atomic, "graph_debug_info")
hook_concrete_call = _hook(Concrete, "_call_flat")
hook_taped_call = _hook(Concrete, "_select_forward_and_backward_functions")
hook_gradient = _hook(Concrete, "_get_gradient_function")
hook_seeding = _hook(_find("eager.context:Context"), "_set_global_seed")
hook_session = _hook(_find("client.session:BaseSession"), "_extend_graph")

context = _find("eager.context:context")
anonymous_name = _find("eager.context:anonymous_name")
could_be_taped: Callable[[], bool] = _find("eager.record:could_possibly_record")
NOT_TAPED = _find("ops.gradients_util:POSSIBLE_GRADIENT_TYPES_NONE")
is_saving: Callable[[], bool] = _find("saved_model.save_context:in_save_context")
is_differentiable: Callable[[Any], bool] = _find("eager.backprop_util:IsTrainable")
handle_data = _find("ops.handle_data_util:get_resource_handle_data")
copy_handle_data = _find("ops.handle_data_util:copy_handle_data")
read_only_inputs = _find("framework.auto_control_deps_utils:get_read_only_resource_input_indices_graph")
make_decorator = _find("util.tf_decorator:make_decorator")
vectorisers: dict[str, Callable[[Any], Any]] = _find("ops.parallel_for.pfor:_pfor_converter_registry")
vectorised = _find("ops.parallel_for.pfor:wrap")
clear_attribute = _find("framework.ops:Operation._clear_attr")
override_gradients = _find("framework.ops:Graph._override_gradient_function")
_bind = _find(f"{_FUNCTIONS}.function_type_utils:bind_function_inputs")
_execute = _find("eager.execute:quick_execute")
_copy_function = _find("client.pywrap_tf_session:TF_GraphCopyFunction")
_remove_function = _find("client.pywrap_tf_session:TF_GraphRemoveFunction")

_function, _graph = tf.function(lambda: None), FuncGraph("example")
is_marked: Callable[[Any], bool | None] = _field(_function, "_jit_compile")
# A `tf.function` hands this object to each of its traces, and copies it when it is copied.
shared_state = _field(_function, "_function_captures")
_defaults = _field(_function, "_default_values")
functions_of = _field(_graph, "_functions")
weak_variables = _field(_graph, "_weak_variables")
_c_graph = _field(_graph, "_c_graph")
with _graph.as_default():
    gradient_of = _field(tf.no_op(), "_gradient_function")

c_function = operator.attrgetter("_c_func")
call_gradient = operator.methodcaller("_get_gradient_function")


def is_for_a_dataset(concrete: Any) -> bool:
    return "_tf_data_function" in getattr(concrete, "_attrs", ())


def held_by(graph: Any) -> list[Any]:
    """Where it keeps tensors from outside. One that is being built or dismantled may have none."""
    captures = getattr(getattr(graph, "function_captures", None), "__dict__", {})
    return [captures, *getattr(graph, "_resource_tensor_inputs", ())]


def bind(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _bind(args, kwargs, function.function_type, _defaults(function))


def execute(name: str, count: int, inputs: Sequence[Any], attributes: tuple[Any, ...]) -> list[Any]:
    """Runs an op or a function eagerly."""
    return _execute(name, count, inputs, attributes, context()) or []


def put_function(graph: Any, function: Any) -> None:
    """Adds a C function to a graph's own library, and changes nothing that Python knows of it."""
    with _c_graph(graph).get() as c_graph, function.get() as c_function:
        _copy_function(c_graph, c_function, None)


def take_function(graph: Any, name: bytes) -> None:
    with _c_graph(graph).get() as c_graph:
        _remove_function(c_graph, name)
