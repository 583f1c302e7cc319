"""Gives TensorFlow's runtime other definitions of functions than those that Python sees.

The runtime finds a function by its name. Under the name of one of ours it gets a launch op, and under that of
a caller, a copy whose calls do not ask for XLA. Python keeps the originals, so every graph that is inspected,
differentiated, converted or saved is what it would be without Wootz.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from wootz._tensorflow import private
from wootz._tensorflow.launch import Launch

_ORIGINAL = "_wootz_original"


class Original(NamedTuple):
    c_function: Any
    debug_info: Any
    launch: Launch | None


def original_of(function: object) -> Original | None:
    return getattr(function, _ORIGINAL, None)


def launch_of(function: object) -> Launch | None:
    original = original_of(function)
    return None if original is None else original.launch


def give_launch(function: Any, launch: Launch) -> None:
    _substitute(function, launch.definition(), launch)


def unmark_calls(function: Any) -> None:
    """Keeps XLA from the functions of ours that it calls."""
    ours = {callee.name.decode() for callee in function.children if launch_of(callee)}
    definition = function.definition
    calls = [node for node in definition.node_def if private.XLA_MARK in node.attr and "f" in node.attr]
    if calls := [node for node in calls if node.attr["f"].func.name in ours]:
        for node in calls:
            del node.attr[private.XLA_MARK]
        _substitute(function, definition, None)


def register_again(function: Any) -> None:
    """Makes the runtime forget the kernels that it has made for a function."""
    context = private.context()
    _substitute(function, context.get_function_def(function.name), launch_of(function))


def _substitute(function: Any, definition: Any, launch: Launch | None) -> None:
    context = private.context()
    # From here on `definition` is a copy of this.
    _ = function.cached_definition
    debug_info = function.graph_debug_info if launch is None else None
    setattr(function, _ORIGINAL, Original(private.c_function(function), debug_info, launch))
    context.remove_function(function.name)
    context.add_function_def(definition)


@contextlib.contextmanager
def in_library_of(graph: Any) -> Iterator[None]:
    """A `Session` has a runtime of its own, which takes its functions from the graph."""
    functions = {name: f for name, f in private.functions_of(graph).items() if original_of(f)}
    for op in graph.get_operations() if functions else ():
        if op.type in private.CALL_OPS and launch_of(functions.get(op.get_attr("f").name)):
            if private.XLA_MARK in op.node_def.attr:
                private.clear_attribute(op, private.XLA_MARK)
    wrappers = [launch.wrapper for f in functions.values() if (launch := launch_of(f)) and launch.wrapper]
    extras = {f.name for wrapper in wrappers for f in (wrapper.inference_fn, *wrapper.inference_fn.children)}
    names = [function.name for function in functions.values()]
    for name in names:
        private.take_function(graph, name)
    for name in [*names, *extras]:
        private.put_function(graph, private.context().get_c_function(name))
    try:
        yield
    finally:
        for name in [*names, *extras]:
            private.take_function(graph, name)
        for function in functions.values():
            private.put_function(graph, private.c_function(function))
