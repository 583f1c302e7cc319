"""Runs JAX on Wootz. JAX itself is imported only when one of these functions is called."""

import dataclasses
import html
from collections.abc import Callable
from typing import Any

__all__ = ["Comparison", "Profile", "compare", "enable", "profile"]


def enable() -> None:
    """Makes Wootz JAX's `cpu` platform, as `WOOTZ_JAX=1` does. XLA remains as `jax.devices("xla_cpu")`.

    Raises RuntimeError if JAX has already started on XLA, and ImportError if this JAX cannot be used.
    """
    from wootz import _jax_backend

    _jax_backend.enable()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """One function on both back ends. Times are in seconds, and a run's is the median."""

    difference: float
    """The largest absolute difference in any result. It is infinite if only one side has a NaN."""
    magnitude: float
    """The largest finite magnitude in the result of XLA's that has that difference."""
    xla_run: float
    wootz_run: float
    xla_compile: float
    wootz_compile: float

    def __str__(self) -> str:
        def line(what: str, xla: float, wootz: float) -> str:
            ratio = f"{xla / wootz:.2f}x faster" if wootz <= xla else f"{wootz / xla:.2f}x slower"
            return f"{what:<8} XLA {_duration(xla):>8}   Wootz {_duration(wootz):>8}   {ratio}"

        scale = f", in values up to {self.magnitude:.3g}" if self.difference else ""
        return "\n".join(
            [
                f"largest difference {self.difference:.3g}{scale}",
                line("run", self.xla_run, self.wootz_run),
                line("compile", self.xla_compile, self.wootz_compile),
            ]
        )


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.1f} {unit}"


def compare(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Comparison:
    """Compiles and runs `fn(*args, **kwargs)` on XLA and on Wootz, and prints how they compare.

    Arrays and floats among the arguments are traced, and the rest are static. `fn` runs many times on
    each side. Wootz need not be enabled, and is not by this.
    """
    from wootz import _jax_compare

    comparison = _jax_compare.compare(fn, args, kwargs)
    print(comparison)
    return comparison


@dataclasses.dataclass(frozen=True, kw_only=True)
class Profile:
    """Where one function's time goes. A notebook shows it as the page."""

    table: str = dataclasses.field(repr=False)
    """What `wootz bench --profile` prints."""
    page: str = dataclasses.field(repr=False)
    """What `wootz explain --html` writes."""

    def __str__(self) -> str:
        return self.table

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles out of the notebook.
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.page)}"></iframe>'


def profile(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Profile:
    """Runs `fn(*args, **kwargs)` on Wootz, and prints its kernels by time, each with its line of Python.

    Arguments are taken as by `compare`. Raises `wootz.Error` if `fn` has callbacks or foreign functions.
    """
    from wootz import _jax_profile

    found = _jax_profile.profile(fn, args, kwargs)
    print(found)
    return found
