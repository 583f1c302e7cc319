"""Runs a Python callable on plain TensorFlow and on Wootz, and compares what they do.

NumPy arguments become tensors, which are parameters at run time. Python numbers are constants of the trace.
The variables that are compared are those that the function takes or reads, and any in `variables`: a raw op
that is given a `handle` hides its variable, which must then be listed.
"""

import hashlib
import os
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import wootz

LONG = os.environ.get("WOOTZ_LONG") == "1"

# The ops that have run on Wootz with success.
EXERCISED = set()

# Relative and absolute.
TOLERANCES = {
    tf.bfloat16: (2e-2, 2e-2),
    tf.float16: (2e-3, 2e-3),
    tf.float32: (1e-5, 1e-6),
    tf.complex64: (1e-5, 1e-6),
    tf.float64: (1e-12, 1e-12),
    tf.complex128: (1e-12, 1e-12),
}


def record(ops):
    EXERCISED.update(ops)


def _offer_to_fuzzer(graph_def):
    """`scripts/fuzz.sh` starts from the graphs of these tests."""
    if folder := os.environ.get("WOOTZ_GRAPHS"):
        data = graph_def.SerializeToString(deterministic=True)
        Path(folder, hashlib.sha1(data).hexdigest()).write_bytes(data)


def record_graph(graph_def):
    _offer_to_fuzzer(graph_def)
    record(node.op for node in graph_def.node)
    record(node.op for function in graph_def.library.function for node in function.node_def)


def _needed_ops(concrete):
    """The ops that a traced function's results and effects depend on. Wootz never looks at the others."""
    graph_def = concrete.graph.as_graph_def()
    _offer_to_fuzzer(graph_def)
    library = {f.signature.name: f for f in graph_def.library.function}
    functions, seen = [concrete.function_def], set()
    while functions:
        function = functions.pop()
        nodes = {node.name: node for node in function.node_def}
        tensors = [*function.ret.values(), *function.control_ret.values()]
        while tensors:
            if node := nodes.pop(tensors.pop().removeprefix("^").partition(":")[0], None):
                yield node.op
                tensors.extend(node.input)
                named = {node.op} | {
                    f.name for attr in node.attr.values() for f in (attr.func, *attr.list.func)
                }
                functions.extend(library[name] for name in (named & library.keys()) - seen)
                seen |= named


def record_function(concrete):
    record(_needed_ops(concrete))


def assert_close(actual, expected, rtol=None, atol=None, what="result"):
    """Compares two nests of tensors: their structure, types, shapes and values."""
    tf.nest.assert_same_structure(actual, expected, expand_composites=True)
    pairs = zip(*(tf.nest.flatten(nest, expand_composites=True) for nest in (actual, expected)), strict=True)
    for position, (ours, theirs) in enumerate(pairs):
        place = f"{what} {position}"
        if theirs is None:
            assert ours is None, place
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), place
        if theirs.dtype not in TOLERANCES:
            np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), place)
            continue
        relative, absolute = TOLERANCES[theirs.dtype]
        wide = np.complex128 if theirs.dtype.is_complex else np.float64
        np.testing.assert_allclose(
            ours.numpy().astype(wide),
            theirs.numpy().astype(wide),
            rtol=relative if rtol is None else rtol,
            atol=absolute if atol is None else atol,
            err_msg=place,
        )


def calls(function):
    """How often Wootz has run a `wootz.function`, or a gradient of it."""
    statistics = function.cache_statistics()
    return statistics.hits + statistics.misses


class _Case:
    def __init__(self, fn, args, kwargs, variables):
        def tensor(leaf):
            return tf.constant(leaf) if isinstance(leaf, np.ndarray | np.generic) else leaf

        self.fn = fn
        self.args, self.kwargs = tf.nest.map_structure(tensor, (args, kwargs))
        self.compiled = wootz.function(fn)
        self.concrete = self.compiled.get_concrete_function(*self.args, **self.kwargs)
        given = [leaf for leaf in tf.nest.flatten((args, kwargs)) if isinstance(leaf, tf.Variable)]
        # A Keras variable wraps TensorFlow's.
        listed = [v if isinstance(v, tf.Variable) else v.value for v in variables]
        self.variables = list({id(v.handle): v for v in [*given, *self.concrete.variables, *listed]}.values())
        self.start = self.values()

    def values(self):
        return [tf.constant(variable.numpy()) for variable in self.variables]

    def restore(self):
        for variable, value in zip(self.variables, self.start, strict=True):
            variable.assign(value)

    def on_tensorflow(self, reference=None):
        return tf.function(reference or self.fn)(*self.args, **self.kwargs)

    def on_wootz(self):
        results = self.compiled(*self.args, **self.kwargs)
        record_function(self.concrete)
        return results

    def expect_failure(self, match):
        with pytest.raises(wootz.Error) as failure:
            self.on_wootz()
        assert re.search(match, str(failure.value), re.DOTALL)
        assert_close(self.values(), self.start, 0, 0, "after a failure, variable")


def check(fn, /, *args, rtol=None, atol=None, variables=(), reference=None, **kwargs):
    """Wootz gives the results that TensorFlow does, and leaves the same variables. Returns its results.

    TensorFlow runs `reference` in place of `fn`, where its own kernels lack a form of an op.
    """
    case = _Case(fn, args, kwargs, variables)
    expected, expected_values = case.on_tensorflow(reference), case.values()
    case.restore()
    actual = case.on_wootz()
    assert_close(actual, expected, rtol, atol)
    assert_close(case.values(), expected_values, rtol, atol, "variable")
    return actual


def check_fails(fn, /, *args, match="", variables=(), **kwargs):
    """Both fail. Wootz's message matches, and it changes no variable."""
    case = _Case(fn, args, kwargs, variables)
    with pytest.raises(tf.errors.OpError):
        case.on_tensorflow()
    case.restore()
    case.expect_failure(match)


def check_refused(fn, /, *args, match="", variables=(), **kwargs):
    """Wootz fails with a message that matches, and changes no variable."""
    _Case(fn, args, kwargs, variables).expect_failure(match)


def run(fn, /, *args, **kwargs):
    """Wootz's results alone."""
    return _Case(fn, args, kwargs, ()).on_wootz()
