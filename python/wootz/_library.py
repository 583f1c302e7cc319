"""An exported library as a callable on NumPy arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wootz import _native
from wootz._arrays import numpy_dtype
from wootz._model import Input, Outputs, convert


class Entry(_native.Entry):
    """One function of a library. It runs on the caller's thread, and threads may share it."""

    inputs: tuple[Input, ...]
    output_names: tuple[str, ...]

    def __new__(cls, library: _native.Library, position: int) -> Entry:
        _, described, names = library.entries[position]
        inputs = tuple(Input(name, dtype, tuple(shape), False) for name, dtype, shape in described)
        # The names are the class's, so that a call need not set them.
        results = type("Outputs", (Outputs,), {"names": tuple(names), "__reduce__": _as_plain_outputs})
        entry = super().__new__(cls, library, position, functools.partial(_prepare, inputs), results)
        entry.inputs, entry.output_names = inputs, tuple(names)
        return entry

    def __repr__(self) -> str:
        inputs = ", ".join(input.name for input in self.inputs)
        return f"<wootz entry ({inputs}) -> ({', '.join(self.output_names)})>"


def _as_plain_outputs(outputs: Outputs) -> tuple[Any, ...]:
    return Outputs, (tuple(outputs),), {"names": outputs.names}


def _prepare(inputs: tuple[Input, ...], /, *args: Any, **kwargs: Any) -> tuple[NDArray[Any], ...]:
    values = [leaf for argument in args for leaf in _leaves(argument, opens_lists=False)]
    if len(values) + len(kwargs) < len(inputs):
        values = [leaf for argument in args for leaf in _leaves(argument, opens_lists=True)]
    named = inputs[len(values) :]
    if len(values) > len(inputs) or kwargs.keys() != {input.name for input in named}:
        given = ", ".join([f"{len(values)} by position", *kwargs])
        raise TypeError(f"the inputs are ({', '.join(input.name for input in inputs)}), not ({given})")
    return tuple(map(_as_input, inputs, [*values, *(kwargs[input.name] for input in named)]))


def _leaves(value: Any, opens_lists: bool) -> Iterator[Any]:
    """In the order of `jax.tree.leaves`. A list of Python's numbers is one array, unless it is opened."""
    if isinstance(value, Mapping):
        yield from (leaf for key in sorted(value) for leaf in _leaves(value[key], opens_lists))
    elif isinstance(value, tuple | list) and (opens_lists or not _is_plain(value)):
        yield from (leaf for item in value for leaf in _leaves(item, opens_lists))
    elif value is not None:
        yield value


def _is_plain(value: Any) -> bool:
    return (
        all(map(_is_plain, value))
        if isinstance(value, tuple | list)
        else isinstance(value, int | float | complex)
    )


def _as_input(input: Input, value: ArrayLike) -> NDArray[Any]:
    array, dtype = convert(input.name, value, input.dtype)
    if dtype != input.dtype:
        raise _native.Error(f"`{input.name}` must be an array of {input.dtype}, not of {dtype}")
    return (array if array.flags.aligned else array.copy()).view(numpy_dtype(dtype))


class Variables(Mapping[str, NDArray[Any] | None]):
    """A library's variables by name, or by their position among the names.

    A value is a read-only snapshot, or `None` if the library carries none and none has been set.
    """

    def __init__(self, library: _native.Library) -> None:
        self._library, self._variables = library, library.variables
        self._positions = {name: position for position, (name, _, _) in enumerate(self._variables)}

    def _position(self, key: str | int) -> int:
        return self._positions[key] if isinstance(key, str) else range(len(self._variables))[key]

    def __getitem__(self, key: str | int) -> NDArray[Any] | None:
        _, dtype, shape = self._variables[self._position(key)]
        value = self._library.read(self._position(key))
        return None if value is None else np.frombuffer(value, numpy_dtype(dtype)).reshape(shape)

    def __setitem__(self, key: str | int, value: ArrayLike) -> None:
        name, dtype, _ = self._variables[self._position(key)]
        self._library.assign(self._position(key), *convert(name, value, dtype))

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


class Library:
    """It stands for its only entry, if it has one. Entries with names are its attributes, and its items."""

    def __init__(self, library: _native.Library) -> None:
        self._all = {name: Entry(library, position) for position, (name, _, _) in enumerate(library.entries)}
        self.entries = {name: entry for name, entry in self._all.items() if name is not None}
        self.variables = Variables(library)

    @functools.cached_property
    def only(self) -> Entry:
        if len(self._all) > 1:
            raise TypeError(
                f"the library has several entries, so call one of them: {', '.join(self.entries)}"
            )
        return next(iter(self._all.values()))

    if TYPE_CHECKING:
        __call__: Callable[..., Outputs]
    else:
        # A method would add a Python frame to each call.
        __call__ = property(operator.attrgetter("only"))

    def __getitem__(self, name: str) -> Entry:
        if name not in self.entries:
            raise KeyError(
                f"there is no entry {name!r}: there are {', '.join(self.entries) or 'none with a name'}"
            )
        return self.entries[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or (name not in self.entries and len(self._all) > 1):
            raise AttributeError(f"the library has no entry or attribute {name!r}")
        found = self.entries[name] if name in self.entries else getattr(self.only, name)
        return vars(self).setdefault(name, found)

    def __repr__(self) -> str:
        return f"<wootz library {self.entries or self.only}>"
