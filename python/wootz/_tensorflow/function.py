"""What `wootz.function` returns, and what it remembers of its graphs."""

from __future__ import annotations

import collections
import copy
import threading
import warnings
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import tensorflow as tf

from wootz import _native
from wootz._device import open_device
from wootz._function import CacheStatistics
from wootz._tensorflow import eager, private
from wootz._tensorflow.launch import Launch, Role
from wootz._tensorflow.substitution import launch_of
from wootz._tensorflow.tracing import Description, Unrecognised, flat_arguments, leaf_order

MAX_GRAPHS = 64
MAX_SHORTCUTS = 1024
# A function keeps recompiling if it does so this often within so many calls.
CHURN_COMPILATIONS, CHURN_CALLS = 8, 32

_GRAPHS = "_wootz_graphs"


class InvalidArgumentError(_native.Error, tf.errors.InvalidArgumentError):  # type: ignore[misc]
    """Both our error, and the one that code written for `tf.function` catches."""

    def __init__(self, message: str) -> None:
        tf.errors.InvalidArgumentError.__init__(self, None, None, message)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message,)


class _Shortcut(NamedTuple):
    concrete: Any
    launch: Launch
    order: list[int] | None


class Graphs:
    """The options of one `tf.function`, and its compiled graphs, of which those used last keep their code."""

    def __init__(self, name: str, device: str = "cpu", fast_math: bool = False) -> None:
        self._options = name, device, fast_math
        self.name, self.device, self.fast_math = name, open_device(device), fast_math
        self._lock = threading.RLock()
        # In the order of their first compilations.
        self._launches: dict[Launch, None] = {}
        self._with_code: set[Launch] = set()
        self._shortcuts: dict[Hashable, _Shortcut] = {}
        # The number of calls so far at each of the last compilations, until the warning is given.
        self._churn: collections.deque[int] | None = collections.deque(maxlen=CHURN_COMPILATIONS)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the same options, and no graphs, since those belong to one function."""
        return Graphs, self._options

    def call(self, traced: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        concrete, launch, arguments = self._find(traced, args, kwargs)
        return concrete.function_type.pack_output(eager.call(launch, concrete, arguments, (args, kwargs)))

    def _find(
        self, traced: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, Launch, list[Any]]:
        try:
            call = Description(args, kwargs)
        except Unrecognised:
            (concrete, launch), order = _trace(traced, args, kwargs), None
        else:
            if (shortcut := self._shortcuts.get(call.key)) is None:
                concrete, launch = _trace(traced, args, kwargs)
                shortcut = _Shortcut(concrete, launch, leaf_order(traced, concrete, args, kwargs))
                if len(self._shortcuts) >= MAX_SHORTCUTS:
                    self._shortcuts.clear()
                self._shortcuts[call.key] = shortcut
            concrete, launch, order = shortcut
        if order is None:
            return concrete, launch, flat_arguments(traced, concrete, args, kwargs)
        return concrete, launch, [call.leaves[position] for position in order]

    def note_compilation(self, launch: Launch) -> None:
        with self._lock:
            self._launches[launch] = None
            self._with_code.add(launch)
            if len(self._with_code) > MAX_GRAPHS:
                oldest = min(self._with_code, key=lambda other: other.native.last_use)
                self._with_code.remove(oldest)
                oldest.native.evict_compilations()
            if self._churn is None or (cause := self._explain(launch)) is None:
                return
            self._churn.append(sum(self.statistics()[:2]))
            if len(self._churn) < CHURN_COMPILATIONS or self._churn[-1] - self._churn[0] >= CHURN_CALLS:
                return
            self._churn = None
        warnings.warn(f"Wootz keeps compiling `{self.name}` again, which is slow: {cause}", stacklevel=1)

    def statistics(self) -> CacheStatistics:
        with self._lock:
            each = [launch.native.cache_statistics() for launch in self._launches]
        return CacheStatistics(*map(sum, zip((0, 0, 0, 0), *each)))

    def explanation(self) -> str | None:
        with self._lock:
            latest = max(self._launches, key=lambda launch: launch.native.last_use, default=None)
            return None if latest is None else self._explain(latest)

    def _explain(self, launch: Launch) -> str | None:
        if (own := launch.native.explain_recompilation()) is not None or launch.role is not Role.CALL:
            return own
        traces = [other for other in self._launches if other.role is Role.CALL]
        if (position := traces.index(launch)) == 0:
            return None
        now, before = launch.parameters, traces[position - 1].parameters

        def constraint(parameters: Any, name: str) -> Any:
            return parameters[name].type_constraint if name in parameters else "absent"

        changes = [
            f"`{name}` is {constraint(now, name)}, but was {constraint(before, name)}"
            for name in {**before, **now}
            if constraint(now, name) != constraint(before, name)
        ]
        return "TensorFlow traced it again" + (": " + "; ".join(changes) if changes else "")


def _trace(traced: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Launch]:
    concrete = traced.get_concrete_function(*args, **kwargs)
    launch = launch_of(concrete.inference_fn)
    assert launch is not None, "a function that has `Graphs` is registered with a launch"
    return concrete, launch


def graphs_in(state: object) -> Graphs | None:
    """Takes the `private.shared_state` of a function."""
    return vars(state).get(_GRAPHS)


def put_graphs(state: object, graphs: Graphs) -> Graphs:
    """Gives those that it has from now on, which another thread may have put there first."""
    kept: Graphs = vars(state).setdefault(_GRAPHS, graphs)
    return kept


class Function(private.Function):  # type: ignore[misc]
    """A `tf.function` that Wootz compiles and runs. To Keras and to SavedModels it is one like any other."""

    @property
    def _graphs(self) -> Graphs:
        graphs: Graphs = vars(private.shared_state(self))[_GRAPHS]
        return graphs

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        method = super().__get__(instance, owner)
        # TensorFlow makes a function of this class for each instance.
        if isinstance(method, Function) and graphs_in(private.shared_state(method)) is None:
            put_graphs(private.shared_state(method), copy.copy(self._graphs))
        return method

    def cache_statistics(self) -> CacheStatistics:
        """The hits, misses, evictions and entries of its cache of compilations."""
        return self._graphs.statistics()

    def explain_recompilation(self) -> str | None:
        """Why the graph of the last call had to be compiled, or `None` if it was the first."""
        return self._graphs.explanation()


def wrap(func: Callable[..., Any], tracing: dict[str, Any], device: str, fast_math: bool) -> Function:
    name = getattr(func, "__name__", "function")
    # The flag gives the graph's loops and gradients static sizes, and is what a saved model keeps.
    function = Function(func, name, jit_compile=True, **tracing)
    put_graphs(private.shared_state(function), Graphs(name, device, fast_math))
    private.make_decorator(func, function, "wootz.function")
    return function
