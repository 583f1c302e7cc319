"""What `wootz.function` returns."""

from __future__ import annotations

import copy
import threading
import warnings
from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record

from wootz import _native
from wootz._function import CacheStatistics
from wootz._tensorflow.launch import Graph
from wootz._tensorflow.tracing import Description, Unrecognised, flat_arguments, leaf_order

MAX_GRAPHS = 64
MAX_SHORTCUTS = 1024


class InvalidArgumentError(_native.Error, tf.errors.InvalidArgumentError):  # type: ignore[misc]
    """Both our error, and the one that code written for `tf.function` catches."""

    def __init__(self, message: str) -> None:
        tf.errors.InvalidArgumentError.__init__(self, None, None, message)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message,)


class _Graphs:
    """The compiled graphs of one `tf.function`, of which those used last are kept."""

    def __init__(self, device: _native.Device, fast_math: bool) -> None:
        self._device, self._fast_math = device, fast_math
        self._lock = threading.Lock()
        self._graphs: dict[Any, Graph] = {}
        # Those that were dropped but have seeded random ops, which must not start again. They hold no code.
        self._resting: dict[Any, Graph] = {}
        self._clock = 0
        self._shortcuts: dict[Hashable, tuple[Graph, list[int] | None]] = {}
        self._dropped = CacheStatistics(0, 0, 0, 0)

    def __deepcopy__(self, memo: object) -> _Graphs:
        """A copy has the same options, and no graphs, since those belong to one function."""
        return _Graphs(self._device, self._fast_math)

    def call(self, traced: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        graph, arguments = self._find(traced, args, kwargs)
        self._clock += 1
        graph.last_use = self._clock
        return graph(arguments, (args, kwargs))

    def _find(self, traced: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Graph, list[Any]]:
        try:
            call = Description(args, kwargs)
        except Unrecognised:
            graph, order = self._graph(traced.get_concrete_function(*args, **kwargs)), None
        else:
            graph, order = self._shortcuts.get(call.key) or self._add_shortcut(call.key, traced, args, kwargs)
        if order is None:
            return graph, flat_arguments(traced, graph.concrete, args, kwargs)
        return graph, [call.leaves[position] for position in order]

    def _add_shortcut(
        self, key: Hashable, traced: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Graph, list[int] | None]:
        graph = self._graph(traced.get_concrete_function(*args, **kwargs))
        shortcut = graph, leaf_order(traced, graph.concrete, args, kwargs)
        if len(self._shortcuts) >= MAX_SHORTCUTS:
            self._shortcuts.clear()
        self._shortcuts[key] = shortcut
        return shortcut

    def _graph(self, concrete: Any) -> Graph:
        with self._lock:
            if concrete.name not in self._graphs:
                graph = self._resting.pop(concrete.name, None) or Graph(
                    concrete, self._device, self._fast_math
                )
                if len(self._graphs) == MAX_GRAPHS:
                    self._drop_oldest()
                self._graphs[concrete.name] = graph
            return self._graphs[concrete.name]

    def _drop_oldest(self) -> None:
        oldest = min(self._graphs, key=lambda name: self._graphs[name].last_use)
        graph = self._graphs.pop(oldest)
        hits, misses, evictions, entries = graph.native.cache_statistics()
        if (successor := graph.native.successor()) is not None:
            graph.native, self._resting[oldest] = successor, graph
        self._dropped = _total(self._dropped, (hits, misses, evictions + entries, 0))
        self._shortcuts.clear()

    def statistics(self) -> CacheStatistics:
        with self._lock:
            return _total(
                self._dropped, *(graph.native.cache_statistics() for graph in self._graphs.values())
            )

    def explanation(self) -> str | None:
        with self._lock:
            graphs = list(self._graphs.values())
        if not graphs:
            return None
        latest = max(graphs, key=lambda graph: graph.last_use)
        position = graphs.index(latest)
        own = latest.native.explain_recompilation()
        if own is not None or position == 0:
            return own
        now, before = (graph.concrete.function_type.parameters for graph in (latest, graphs[position - 1]))

        def constraint(parameters: Any, name: str) -> Any:
            return parameters[name].type_constraint if name in parameters else "absent"

        changes = [
            f"`{name}` is {constraint(now, name)}, but was {constraint(before, name)}"
            for name in {**before, **now}
            if constraint(now, name) != constraint(before, name)
        ]
        return "TensorFlow traced it again" + (": " + "; ".join(changes) if changes else "")


def _total(*statistics: tuple[int, int, int, int]) -> CacheStatistics:
    return CacheStatistics(*map(sum, zip(*statistics, strict=True)))


class Function(tf.__internal__.function.Function):  # type: ignore[misc]
    """A `tf.function` that Wootz compiles and runs. To Keras and to SavedModels it is one like any other."""

    _graphs: _Graphs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly() or tf.config.functions_run_eagerly():
            return super().__call__(*args, **kwargs)
        if could_possibly_record():
            warnings.warn(
                "a wootz.function is called under a GradientTape, so TensorFlow runs it; "
                "move the tape inside the function",
                stacklevel=2,
            )
            return super().__call__(*args, **kwargs)
        try:
            return self._graphs.call(self, args, kwargs)
        except _native.Error as error:
            raise InvalidArgumentError(str(error)) from None

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        method = super().__get__(instance, owner)
        # TensorFlow makes a function of this class for each instance.
        if isinstance(method, Function) and "_graphs" not in method.__dict__:
            method.__dict__.setdefault("_graphs", copy.deepcopy(self._graphs))
        return method

    def cache_statistics(self) -> CacheStatistics:
        """The hits, misses, evictions and entries of its cache of compilations."""
        return self._graphs.statistics()

    def explain_recompilation(self) -> str | None:
        """Why the graph of the last call had to be compiled, or `None` if it was the first."""
        return self._graphs.explanation()


def wrap(
    func: Callable[..., Any], tracing: dict[str, Any], device: _native.Device, fast_math: bool
) -> Function:
    # The flag only shapes the graph, whose loops and gradients then have static sizes.
    function = Function(func, getattr(func, "__name__", "function"), jit_compile=True, **tracing)
    function._graphs = _Graphs(device, fast_math)
    tf.__internal__.decorator.make_decorator(func, function, "wootz.function")
    return function
