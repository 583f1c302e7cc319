"""A function as a framework traced it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Input:
    name: str
    dtype: str | None = None
    shape: list[int | None] | None = None
    """These two are needed only where the program does not say."""
    value: object | None = None
    """A C-contiguous array to build in."""


@dataclass(frozen=True)
class Traced:
    program: bytes
    """StableHLO, or a FunctionDefLibrary."""
    function: str | None
    """Its name in the library, if it is TensorFlow's."""
    inputs: list[Input]
    outputs: list[str]
    """Neither list counts tokens."""
    shapes: dict[str, str] = field(default_factory=dict)
    """Those that have sizes which a call chooses, such as `Nx3`, by the name of their input."""
    functions: dict[str, str] = field(default_factory=dict)
    """The name of the user's function at each `FILE:LINE`."""
