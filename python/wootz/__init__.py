"""Wootz compiles tensor programs to fast native code, and runs them.

Importing it imports neither JAX nor TensorFlow, and changes nothing in either.
"""

from wootz import jax, tensorflow
from wootz._device import transfers
from wootz._export import export
from wootz._function import function
from wootz._load import load
from wootz._native import Error, __version__

__all__ = ["Error", "__version__", "export", "function", "jax", "load", "tensorflow", "transfers"]
