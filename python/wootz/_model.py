"""What `wootz.load` returns: a callable on NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wootz import _native
from wootz._arrays import laid_out, numpy_dtype, numpy_has, to_numpy
from wootz._function import CacheStatistics


class Input(NamedTuple):
    """What a model declares about an input. `None` stands for whatever is unknown."""

    name: str
    dtype: str | None
    shape: tuple[int | None, ...] | None
    is_constant: bool
    """Whether its value is needed at compile time, so that each new value compiles again."""


class Outputs(tuple[NDArray[Any], ...]):
    """A model's outputs in order. They can be looked up by name too."""

    names: tuple[str, ...]

    @overload
    def __getitem__(self, key: SupportsIndex | str, /) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice, /) -> tuple[NDArray[Any], ...]: ...
    def __getitem__(self, key: SupportsIndex | str | slice, /) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise KeyError(f"there is no output {key!r}: there are {', '.join(self.names)}")
        return super().__getitem__(self.names.index(key))


class Variables(Mapping[str, NDArray[Any] | None]):
    """A model's variables by name, or by their position among the names.

    A value is a read-only snapshot, or `None` if the variable is uninitialised. Setting one copies it.
    """

    def __init__(self, function: _native.Function) -> None:
        dtypes = [dtype for _, kind, dtype, _ in function.parameters if kind == "resource"]
        self._variables = [
            (*variable, dtype) for variable, dtype in zip(function.variables, dtypes, strict=True)
        ]
        self._positions = {name: position for position, (name, _, _) in enumerate(self._variables)}

    def _find(self, key: str | int) -> tuple[str, _native.Variable, str | None]:
        return self._variables[self._positions[key] if isinstance(key, str) else key]

    def __getitem__(self, key: str | int) -> NDArray[Any] | None:
        value = self._find(key)[1].read()
        if value is None:
            return None
        array = to_numpy(value)
        array.flags.writeable = False
        return array

    def __setitem__(self, key: str | int, value: ArrayLike) -> None:
        name, variable, declared = self._find(key)
        array, dtype = convert(name, value, declared)
        if declared not in (None, dtype):
            raise _native.Error(f"the variable `{name}` holds {declared}, but is assigned {dtype}")
        variable.assign(array, dtype)

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


def convert(name: str, value: ArrayLike, declared: str | None) -> tuple[NDArray[Any], str]:
    """An array keeps its type. Python's numbers and lists take the declared one, if it is of their kind."""
    array = np.asarray(value)
    if declared is not None:
        wanted = numpy_dtype(declared)
        is_its_bytes = array.dtype == np.dtype(f"V{wanted.itemsize}") and not numpy_has(declared)
        if array.dtype == wanted or is_its_bytes:
            return laid_out(array), declared
        is_plain = not hasattr(value, "dtype") and array.dtype.kind in "biufc" and wanted.type is not np.void
        is_integer = array.dtype.kind == "i" and wanted.kind == "u"
        if is_plain and (is_integer or array.size == 0 or np.can_cast(array.dtype, wanted, "same_kind")):
            return np.asarray(value, wanted, order="C"), declared
    if array.dtype.kind in "OSUTMm" or array.dtype.type is np.void:
        raise TypeError(f"`{name}` must be an array of numbers, not of {array.dtype}")
    return laid_out(array), array.dtype.name


class Model:
    """A model that is compiled for each signature that it is called with. Threads may share it."""

    def __init__(self, function: _native.Function) -> None:
        self._function = function
        self.inputs = tuple(
            Input(name, dtype, None if shape is None else tuple(shape), kind == "constant")
            for name, kind, dtype, shape in function.parameters
            if kind != "resource"
        )
        self.output_names = tuple(function.output_names)
        self.variables = Variables(function)

    def __call__(self, /, *args: ArrayLike, **kwargs: ArrayLike) -> Outputs:
        """Takes the inputs by position or by name, and updates the variables."""
        if args and self._function.needs_names:
            names = ", ".join(input.name for input in self.inputs)
            raise TypeError(f"the model has no order for its inputs, so give them by name: {names}")
        named = self.inputs[len(args) :]
        if len(args) > len(self.inputs) or kwargs.keys() != {input.name for input in named}:
            given = ", ".join([f"{len(args)} by position", *kwargs])
            raise TypeError(
                f"the inputs are ({', '.join(input.name for input in self.inputs)}), not ({given})"
            )
        values = zip(self.inputs, [*args, *(kwargs[input.name] for input in named)], strict=True)
        results = self._function.run([convert(input.name, value, input.dtype) for input, value in values])
        # An output that is a constant of the program is shared with later calls.
        outputs = Outputs(
            array if array.flags.writeable else array.copy() for array in map(to_numpy, results)
        )
        outputs.names = self.output_names
        return outputs

    def cache_statistics(self) -> CacheStatistics:
        """The hits, misses, evictions and entries of its cache of compilations."""
        return CacheStatistics(*self._function.cache_statistics())

    def explain_recompilation(self) -> str | None:
        """Why it was last compiled again, or `None` if it has been compiled at most once."""
        return self._function.explain_recompilation()

    def __repr__(self) -> str:
        inputs = ", ".join(input.name for input in self.inputs)
        return f"<wootz model {self._function.name}({inputs}) -> ({', '.join(self.output_names)})>"
