"""`wootz.load`. NumPy is imported only when it is used, so that the command starts quickly."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from wootz import _native
from wootz._device import open_device

if TYPE_CHECKING:
    from wootz._library import Library
    from wootz._model import Model


def load(
    path: str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] | None = None,
    signature: str | None = None,
    tags: Iterable[str] | str | None = None,
    function: str | None = None,
    fast_math: bool = False,
    device: str = "cpu",
) -> Model | Library:
    """Reads any model that the `wootz` command does, or an exported library, without TensorFlow or JAX.

    A GraphDef needs its tfcompile `config`. `signature` and `tags` choose within a SavedModel, and `function`
    within a function library or a StableHLO program. The inputs of each call settle unknown dimensions.
    `device` is `cpu`, `tpu`, `cuda` or `pjrt:PATH`, where the calls run and the variables stay.
    """
    if re.search(r"\.so(\.\d+)*$", os.fspath(path)) and not os.path.isdir(path):
        from wootz._library import Library

        if config or signature or tags or function or fast_math or device != "cpu":
            raise _native.Error(f"{os.fspath(path)} is already compiled, so it takes no options")
        return Library(_native.Library(path))

    from wootz._model import Model

    tag_list = tags.split(",") if isinstance(tags, str) else list(tags or ())
    return Model(
        _native.Function.load(open_device(device), path, config, signature, tag_list, function, fast_math)
    )
