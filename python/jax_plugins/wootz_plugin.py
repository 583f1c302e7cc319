"""JAX finds this module as it starts. It does nothing, and imports nothing of Wootz, unless asked to."""

import os
import sys
from typing import NoReturn


def initialize() -> None:
    choice = os.environ.get("WOOTZ_JAX", "").strip()
    if choice in ("", "0"):
        return
    try:
        if choice != "1":
            raise ValueError(f"it must be 1 or 0, but is {choice!r}")
        import wootz.jax

        wootz.jax.enable()
    except BaseException as error:  # JAX would log any of them, and carry on with XLA.
        _refuse_to_start(error)


def _refuse_to_start(cause: BaseException) -> None:
    """Makes every use of JAX's `cpu` platform fail."""
    message = f"WOOTZ_JAX is set, but Wootz cannot start: {str(cause) or type(cause).__name__}"

    def fail() -> NoReturn:
        raise RuntimeError(message) from cause

    try:
        from jax.extend.backend import register_backend_factory

        register_backend_factory("cpu", fail, priority=0, fail_quietly=False)
    except Exception:
        print(message, file=sys.stderr, flush=True)
        os._exit(1)
