"""Ops that pass their inputs on or check them, and the lesser ops on variables."""

import numpy as np
import pytest
import tensorflow as tf
from command import Graph
from harness import check, check_fails

raw = tf.raw_ops
X = np.array([0.5, -1.5, 2.0], np.float32)


def test_identities():
    def passed(x):
        ops = [
            raw.StopGradient,
            raw.PreventGradient,
            raw.DebugGradientIdentity,
            raw.GuaranteeConst,
            raw.Snapshot,
        ]
        others = [raw.DeepCopy(x=x), raw.PlaceholderWithDefault(input=x, shape=[3]), raw.Rank(input=x)]
        return [op(input=x) for op in ops], others, tf.identity_n([x, x > 0])

    check(passed, X)


def test_hints_for_xla_are_identities():
    from tensorflow.compiler.tf2xla.python import xla

    def hinted(x):
        return xla.optimization_barrier(xla.gen_xla_ops.xla_sharding(x), -x)

    check(hinted, X, reference=lambda x: [x, -x])


@pytest.mark.usefixtures("own_folder")
def test_old_placeholders_and_references():
    def build(x):
        v = raw.VariableV2(shape=[3], dtype=tf.float32, name="v")
        return raw.AssignAdd(ref=raw.RefIdentity(input=v), value=x) * 2

    graph = Graph(build, {"x": X}, {"v": X * 3})
    graph.definition.node[0].op = "PlaceholderV2"
    graph.check()


@pytest.mark.parametrize("op", [raw.CheckNumerics, raw.CheckNumericsV2])
def test_check_numerics(op):
    def checked(x):
        return op(tensor=x, message="the loss")

    check(checked, X)
    check_fails(checked, X * np.inf, match="the loss: the tensor has Inf values")
    check_fails(checked, X * np.nan, match="the loss: the tensor has NaN values")


def test_a_failed_assertion_leaves_variables_unchanged():
    v = tf.Variable(X)

    def step(x):
        tf.debugging.assert_less(v.assign_add(x), 5.0, message="too far")
        return tf.ensure_shape(v, [3])

    check(step, X)
    check_fails(step, X, match=r"\(Assert\).*assertion failed: \[too far\]")


def test_ensure_shape():
    def ensured(x, n):
        return tf.ensure_shape(x[:n], [2])

    check(ensured, X, np.int32(2))
    check_fails(ensured, X, np.int32(1), match=r"expected the shape \[2\], but axis 0 has another size")


def test_questions_about_a_variable_and_counting_up():
    v = tf.Variable(1)

    def count():
        raw.DisableCopyOnRead(resource=v.handle)
        facts = raw.VarIsInitializedOp(resource=v.handle), raw.VariableShape(input=v.handle)
        return facts, raw.ResourceCountUpTo(resource=v.handle, limit=2, T=tf.int32)

    check(count, variables=[v])
    check_fails(count, variables=[v], match="the count has reached its limit of 2")
