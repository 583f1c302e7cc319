"""`wootz.function`. TensorFlow is imported only when it is used."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from wootz._device import open_device

if TYPE_CHECKING:
    from wootz._tensorflow.function import Function


class CacheStatistics(NamedTuple):
    """What a function's cache of compilations has done."""

    hits: int
    misses: int
    evictions: int
    entries: int


@overload
def function(
    func: Callable[..., Any],
    *,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    fast_math: bool = False,
    device: str = "cpu",
) -> Function: ...


@overload
def function(
    *,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    fast_math: bool = False,
    device: str = "cpu",
) -> Callable[[Callable[..., Any]], Function]: ...


def function(
    func: Callable[..., Any] | None = None,
    *,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    fast_math: bool = False,
    device: str = "cpu",
) -> Function | Callable[[Callable[..., Any]], Function]:
    """Compiles a TensorFlow function with Wootz, in place of `tf.function(jit_compile=True)`.

    TensorFlow traces it, so `input_signature`, `autograph` and `reduce_retracing` mean what they do there.
    `jit_compile` is there so that a decorator need only change its name; `False` gives a plain `tf.function`.
    `fast_math` allows rewrites of floating-point arithmetic that change its rounding or its special values.
    `device` is `cpu`, `tpu`, `cuda` or `pjrt:PATH`. Variables stay there until something else uses them.
    """
    from wootz._tensorflow import hooks
    from wootz._tensorflow.function import wrap

    tracing = {
        "input_signature": input_signature,
        "autograph": autograph,
        "reduce_retracing": reduce_retracing,
    }
    decorate: Callable[[Callable[..., Any]], Function]
    if jit_compile is None or jit_compile:
        hooks.install()
        open_device(device)
        decorate = functools.partial(wrap, tracing=tracing, device=device, fast_math=fast_math)
    elif device == "cpu":
        import tensorflow as tf

        decorate = tf.function(jit_compile=False, **tracing)
    else:
        raise ValueError(f"a function on the device `{device}` must be compiled, but jit_compile is False")
    return decorate if func is None else decorate(func)
