"""What `wootz.export` returns."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wootz import _native

if TYPE_CHECKING:
    from wootz._library import Entry, Library
    from wootz._model import Outputs


@dataclass(frozen=True)
class Exported:
    """What `wootz.export` wrote. It can be used as `wootz.load` of the shared library can."""

    header: Path
    archive: Path
    shared: Path | None
    """`None` unless the target is Linux, and there is a C linker for it."""
    custom_calls: tuple[str, ...]
    """The C functions that the library calls, and that you must define."""

    def __post_init__(self) -> None:
        # Loaded now, it stays this build whatever becomes of the file. If that fails, a use says why.
        try:
            vars(self)["_loaded"] = self._load()
        except (_native.Error, OSError):
            vars(self)["_loaded"] = None

    def _load(self) -> _native.Library:
        if self.shared is None:
            raise _native.Error("no shared library was written, so Python cannot call it")
        return _native.Library(self.shared)

    @functools.cached_property
    def library(self) -> Library:
        from wootz._library import Library

        return Library(vars(self)["_loaded"] or self._load())

    @functools.cached_property
    def _only(self) -> Entry:
        return self.library.only

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> Outputs: ...

    else:
        # A method would add a Python frame to each call.
        __call__ = property(operator.attrgetter("_only"))

    def __getitem__(self, name: str) -> Entry:
        return self.library[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, getattr(self.library, name))

    def __reduce__(self) -> tuple[Callable[..., Exported], tuple[Any, ...]]:
        return Exported, tuple(asdict(self).values())
