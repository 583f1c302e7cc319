"""The modules that import TensorFlow. `hooks` says how they fit together."""

# Under WOOTZ_TF this imports some of them in turn, so it must come before any has begun.
import tensorflow  # noqa: F401
