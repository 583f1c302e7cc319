"""Enables Wootz when TensorFlow is imported. `wootz.pth` imports this as Python starts, if WOOTZ_TF is set.

It is apart from the package `wootz`, so that a process that never uses TensorFlow loads nothing else.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "tensorflow":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_and_enable(module: ModuleType) -> None:
                load(module)
                _enable()

            spec.loader.exec_module = load_and_enable  # type: ignore[method-assign]
        return spec


def _enable() -> None:
    choice = os.environ.get("WOOTZ_TF", "").strip()
    if choice in ("", "0"):
        return
    try:
        if choice != "1":
            raise ValueError(f"it must be 1 or 0, but is {choice!r}")
        import wootz.tensorflow

        wootz.tensorflow.enable()
    except Exception as error:
        # Libraries take an ImportError to mean that there is no TensorFlow, and carry on.
        raise RuntimeError(f"WOOTZ_TF is set, but Wootz cannot start: {error}") from error


sys.meta_path.insert(0, _Finder())
