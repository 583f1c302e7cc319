"""Traces a JAX function for a library."""

import functools
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from wootz._arrays import laid_out
from wootz._export import jax_checks
from wootz._export.locations import at_users_lines
from wootz._export.traced import Input, Traced
from wootz._jax_private import export_with_rules, lower_with_rules


def trace(fn: Callable[..., Any], args: tuple[Any, ...]) -> Traced:
    # A function that is already jitted knows its static arguments, but would drop those that it does not use.
    # Any other gets a wrapper that can be hashed, which a module that holds arrays cannot.
    traced = (fn if isinstance(fn, jax.stages.Wrapped) else jax.jit(functools.partial(fn))).trace(*args)
    jaxpr = traced.jaxpr
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in jaxpr.in_avals]
    donated = [at for at, argument in enumerate(jax.tree.leaves(traced.args_info)) if argument.donated]
    flat = jax.jit(jaxpr_as_fun(jaxpr), keep_unused=True, donate_argnums=donated)
    lowered = lower_with_rules(flat.trace(*shapes), jax_checks.rules())

    names = [
        name or f"arr_{at}" for at, name in enumerate(jaxpr.jaxpr.debug_info.arg_names or [""] * len(shapes))
    ]
    inputs = [Input(name) for name in names]
    sized = {
        name: _spelt(x)
        for name, x in zip(names, shapes, strict=True)
        if not all(isinstance(n, int) for n in x.shape)
    }
    if sized:
        # Only an export finds the sizes from its arguments, and checks their constraints. It would refuse
        # the custom calls whose meaning it does not know.
        targets = set(re.findall(r'custom_call @"?([^\s("]+)', lowered.as_text())) - {"shape_assertion"}
        checks = [jax.export.DisabledSafetyCheck.custom_call(target) for target in sorted(targets)]
        text = export_with_rules(jax_checks.rules(), flat, checks)(*shapes).mlir_module()
    else:
        # JAX passes large constants before the arguments, and has no public way to ask for them.
        inputs = [*map(_constant, lowered._lowering.const_args), *inputs]
        text = lowered.as_text(debug_info=True)
    text, functions = at_users_lines(text)
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(traced.out_info)]
    return Traced(text.encode(), None, inputs, [f"result{path}" for path in paths], sized, functions)


def _spelt(x: Any) -> str:
    is_key = jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)
    return "x".join(map(str, (jax.eval_shape(jax.random.key_data, x) if is_key else x).shape))


def _constant(value: Any) -> Input:
    is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
    array = laid_out(np.asarray(jax.random.key_data(value) if is_key else value))
    return Input("", array.dtype.name, value=array)
