"""Runs TensorFlow's compiled functions on Wootz. TensorFlow itself is imported only by `enable`."""

__all__ = ["enable"]


def enable() -> None:
    """Makes `jit_compile=True` mean Wootz from now on, as `WOOTZ_TF=1` does.

    Raises ImportError if this TensorFlow cannot be used.
    """
    from wootz._tensorflow import hooks

    hooks.enable()
