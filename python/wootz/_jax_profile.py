"""Has the command profile a function, on the user's own arguments."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from wootz import _jax_compare, _native
from wootz.jax import Profile


def _command(*arguments: str | Path) -> str:
    # In a process of its own, its output reaches a notebook, and Ctrl-C ends it.
    done = subprocess.run([sys.executable, "-m", "wootz", *arguments], capture_output=True, encoding="utf-8")
    if done.returncode:
        raise _native.Error(done.stderr.removeprefix("error: ").strip())
    return done.stdout


def profile(fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Profile:
    on_arrays, arrays = _jax_compare.split_arguments(fn, args, kwargs)
    traced = jax.jit(on_arrays, keep_unused=True).trace(*arrays)
    text = traced.lower(lowering_platforms=("cpu",)).as_text(debug_info=True)
    with tempfile.TemporaryDirectory() as folder:
        program, inputs, page = (Path(folder, name) for name in ("program.mlir", "inputs.npz", "page.html"))
        program.write_text(text, encoding="utf-8")
        np.savez(inputs, *map(_jax_compare.to_numpy, jax.device_put(arrays)))
        table = _command("bench", program, "--input", inputs, "--profile", "--seconds", "0.3")
        _command("explain", program, "--input", inputs, "--html", page)
        return Profile(table=table.rstrip(), page=page.read_text(encoding="utf-8"))
