"""Calls, branches and loops, and their gradients."""

import numpy as np
import pytest
import tensorflow as tf
from harness import check, check_fails, check_refused, run

X = np.array([0.5, -1.5, 2.0], np.float32)
# Tracing for XLA changes the graph of a gradient: FakeParam for Optionals, and constants for lists of shapes.
traces = pytest.mark.parametrize("for_xla", [False, True])


def check_traced(fn, *args, for_xla, **kwargs):
    traced = tf.function(fn, jit_compile=for_xla, autograph=False)
    return check(lambda *inner: traced(*inner), *args, reference=fn, **kwargs)


def gradient_of(fn):
    def differentiated(x, *rest):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = fn(x, *rest)
        return y, tape.gradient(y, x)

    return differentiated


def test_nested_calls_pass_constants_and_resources():
    v = tf.Variable(2.0)

    @tf.function
    def inner(x, dims):
        v.assign_add(tf.reduce_sum(x))
        return tf.reshape(x, dims) * v

    @tf.function
    def pure(x):
        return tf.sin(x)

    check(lambda x, dims: inner(pure(x), dims) + inner(x, dims), X, np.array([3, 1], np.int32))


@pytest.mark.parametrize("sign", [1, -1])
def test_only_the_taken_branch_writes(sign):
    v, w = tf.Variable(X), tf.Variable(7)
    check(
        lambda x: tf.cond(x[0] > 0, lambda: v.assign_add(x) * 2, lambda: x - float(w.assign(3) > 0)), sign * X
    )


@pytest.mark.parametrize(
    "predicate", [np.float32(0), np.float32(-2), np.zeros(2, np.int32), np.zeros(0, bool)]
)
@pytest.mark.parametrize("op", ["If", "StatelessIf"])
def test_a_predicate_of_any_type(op, predicate):
    then, otherwise = (tf.function(f).get_concrete_function(X) for f in (lambda x: x + 1, lambda x: x * 3))
    raw = getattr(tf.raw_ops, op)

    def branch(p, x):
        then.add_to_graph()
        otherwise.add_to_graph()
        chosen = raw(cond=p, input=[x], Tout=[tf.float32], then_branch=then, else_branch=otherwise)
        return chosen, tf.raw_ops.ToBool(input=p)

    check(branch, predicate, X)


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 9])
def test_case(index):
    v = tf.Variable(X)

    def choose(i, x):
        pure = tf.switch_case(i, [lambda: x + 1, lambda: x * x, lambda: -x])
        return pure, tf.switch_case(i, [lambda: v.assign(x * 2), lambda: v + x, lambda: v.assign_sub(x)])

    check(choose, np.int32(index), X)


def test_branches_agree_on_a_shape():
    check(lambda x: tf.ones(tf.cond(x[0] > 0, lambda: tf.shape(x), lambda: tf.shape(x * 2))), X)


@pytest.mark.parametrize("flag", [False, True])
def test_a_flag_that_decides_a_shape_is_a_constant(flag):
    check(lambda flag, x: tf.cond(flag, lambda: x[:1], lambda: x), np.bool_(flag), X)
    check(lambda flag: tf.ones(tf.cond(flag, lambda: [2], lambda: [3])), np.bool_(flag))


def test_branches_may_differ_in_size_but_not_in_rank():
    for x in X, -X:
        check(lambda x: tf.cond(x[0] > 0, lambda: x[:1], lambda: x), x)
    message = r"node `cond` \(StatelessIf\).*output 0.*tensor<3xf32>.*tensor<f32>"
    check_refused(lambda x: tf.cond(x[0] > 0, lambda: x[1], lambda: x), X, match=message)


@traces
@pytest.mark.parametrize("sign", [1, -1])
def test_gradient_of_nested_branches(sign, for_xla):
    def branches(x):
        def inner():
            return tf.cond(x[1] > 0, lambda: tf.exp(x) * x, lambda: tf.reduce_sum(x * x) * x)

        return tf.cond(x[0] > 0, inner, lambda: tf.sin(x[:, None] * x)[0])

    check_traced(gradient_of(branches), sign * X, for_xla=for_xla)


@pytest.mark.parametrize("sign", [1, -1])
def test_second_gradient_of_a_branch(sign):
    first = gradient_of(lambda x: tf.cond(x[0] > 0, lambda: tf.sin(x * x), lambda: tf.exp(x) * x))
    check(gradient_of(lambda x: first(x)[1]), sign * X)


@pytest.mark.parametrize("limit", [0.0, 100.0])
def test_loop_that_depends_on_data(limit):
    trips = tf.Variable(0)

    def double(x):
        trips.assign_add(1)
        return [x * 2]

    check(lambda x, limit: tf.while_loop(lambda x: x[0] < limit, double, [x]), X, np.float32(limit))


def test_a_condition_with_an_effect_runs_once_more_than_the_body():
    tests = tf.Variable(0)

    def loop(x):
        return tf.while_loop(lambda _: tests.assign_add(1) < 4, lambda y: [y * tf.cast(tests, y.dtype)], [x])

    check(loop, X)


def test_an_invariant_stays_a_constant_in_a_loop():
    def loop(x, dims):
        def step(x, dims):
            return tf.reshape(tf.cumsum(tf.reshape(x, dims)), [3]), dims

        return tf.while_loop(lambda x, _: x[2] < 50, step, [tf.abs(x), dims])[0]

    check(loop, X, np.array([3, 1], np.int32))


def test_values_that_change_only_on_later_trips():
    def shift(x):
        return tf.while_loop(lambda i, *_: i < x[2] * 2, lambda i, a, b, c: (i + 1, i, a, b), [0.0] * 4)

    check(shift, X)


def test_a_loop_whose_shapes_change_is_unrolled():
    def grow(x, n):
        def step(i, y):
            return i + 1, tf.concat([y, x[: i + 1] * 2], 0)

        shapes = [tf.TensorShape([]), tf.TensorShape([None])]
        return tf.while_loop(lambda i, _: i < n, step, [0, x], shape_invariants=shapes)[1]

    check(grow, X, np.int32(3))


def test_shapes_that_change_with_data_are_refused():
    def grow(x):
        shapes = [tf.TensorShape([None])]
        return tf.while_loop(lambda y: tf.reduce_sum(y) < 9, lambda y: [tf.concat([y, y], 0)], [x], shapes)

    check_refused(grow, X, match=r"node `while`.*loop variable 2.*tensor<3xf32>.*tensor<6xf32>")


def test_a_loop_that_grows_for_ever_is_refused():
    def grow(x):
        shapes = [tf.TensorShape([None])]
        return tf.while_loop(lambda y: tf.size(y) > 0, lambda y: [tf.concat([y, x], 0)], [x], shapes)

    check_refused(grow, X, match=r"node `while`.*shapes must be known at compile time")


def test_a_shape_that_a_loop_computes():
    check(lambda: tf.ones([tf.while_loop(lambda n: n < 5, lambda n: [n * 2], [1])[0]]))


def test_deeply_nested_loops_compile_quickly():
    def nest(x, depth):
        if depth == 0:
            return x + 1
        return tf.while_loop(lambda i, _: i < 1, lambda i, x: (i + 1, nest(x, depth - 1)), [0, x])[1]

    assert list(run(tf.autograph.experimental.do_not_convert(lambda x: nest(x, 24)), X)) == list(X + 1)


@pytest.mark.parametrize(("start", "limit", "delta"), [(0, 5, 2), (5, -1, -3), (2, 2, 1)])
def test_for(start, limit, delta):
    body = tf.function(lambda i, x: x * 2 + float(i)).get_concrete_function(tf.constant(0), X)

    def loop(start, limit, delta, x):
        body.add_to_graph()
        return tf.raw_ops.For(start=start, limit=limit, delta=delta, input=[x], body=body)

    check(loop, *np.int32([start, limit, delta]), X)


def counted(step, x, trips, bounded):
    limit = trips if bounded else None
    return tf.while_loop(
        lambda i, _: i < trips, lambda i, x: (i + 1, step(x)), [0, x], maximum_iterations=limit
    )[1]


# XLA's trace needs `maximum_iterations`. Without it the trips are counted at compile time.
LOOP_TRACES = pytest.mark.parametrize(("for_xla", "bounded"), [(False, False), (False, True), (True, True)])


@LOOP_TRACES
def test_gradient_of_a_loop(for_xla, bounded):
    def loop(x):
        return counted(lambda y: tf.tanh(y * x + tf.reduce_mean(y)), x, 4, bounded)

    check_traced(gradient_of(loop), X, for_xla=for_xla)


@LOOP_TRACES
def test_gradient_of_nested_loops(for_xla, bounded):
    def loop(x):
        return counted(lambda y: counted(lambda z: tf.sin(z * y), y + x, 2, bounded), x, 3, bounded)

    check_traced(gradient_of(loop), X, for_xla=for_xla)


@LOOP_TRACES
def test_gradient_of_a_branch_in_a_loop(for_xla, bounded):
    def step(y):
        return tf.cond(y[0] > 0.6, lambda: tf.cos(y * y) - 0.5, lambda: y * tf.reduce_sum(y) + 1)

    check_traced(gradient_of(lambda x: counted(step, x, 4, bounded)), X, for_xla=for_xla)


@pytest.mark.parametrize("sign", [1, -1])
def test_gradient_of_a_loop_in_a_branch(sign):
    def branch(x):
        return tf.cond(x[0] > 0, lambda: counted(lambda y: tf.sin(y * x), x, 3, False), lambda: x * x)

    check(gradient_of(branch), sign * X)


def test_second_gradient_of_a_loop():
    first = gradient_of(lambda x: counted(lambda y: tf.sin(y * x), x, 3, True))
    check(gradient_of(lambda x: first(x)[1]), X)


def test_gradient_of_a_loop_whose_bound_is_an_argument():
    check(gradient_of(lambda x, n: counted(lambda y: tf.sin(y * x), x, n, False)), X, np.int32(3))


def test_gradient_of_a_loop_that_ends_early():
    def loop(x, limit):
        return tf.while_loop(lambda y: y[0] < 3, lambda y: [y * y + 1], [x], maximum_iterations=limit)[0]

    check(gradient_of(lambda x: loop(x, 10)), X)
    check_refused(gradient_of(lambda x: loop(x, None)), X, match="give it `maximum_iterations`")


def test_a_check_inside_a_branch_fails_only_if_it_is_taken():
    def guarded(x):
        return tf.cond(x[0] > 0, lambda: tf.debugging.check_numerics(tf.math.log(x), "log"), lambda: x)

    check(guarded, -X)
    check_fails(guarded, X, match="log: the tensor has NaN")


def test_each_trip_and_branch_draws_new_numbers():
    def draw(x):
        def step(i, drawn):
            value = tf.cond(x[0] > 0, lambda: tf.random.uniform([4]), lambda: tf.zeros([4]))
            return i + 1, drawn.write(i, value)

        drawn = tf.while_loop(lambda i, _: i < 5, step, [0, tf.TensorArray(tf.float32, 5)])[1]
        return tf.concat([drawn.concat(), tf.random.uniform([4])], 0)

    # Under a seed that another test has left, TensorFlow gives the first op of each graph the same stream.
    tf.random.set_seed(None)
    assert len(set(run(draw, X).numpy())) == 24


def test_an_error_names_the_node_and_the_calls():
    @tf.function
    def inner(x):
        return tf.ones(tf.cast(x, tf.int32) * int(v), name="culprit")

    @tf.function
    def middle(x):
        return inner(x)

    v = tf.Variable(1)
    chain = (
        r"node `culprit` \(Fill\) of function `\w*inner\w*`: the input `dims` must be known at compile time"
    )
    chain += r".*\n  called by node `\w+` \(\w+\) of function `\w*middle\w*`\n  called by node"
    check_refused(lambda x: middle(x), np.abs(X), match=chain)


def test_all_unsupported_ops_are_listed_at_once():
    def strings(x):
        return tf.strings.length(tf.cond(x[0] > 0, lambda: tf.as_string(x), lambda: tf.as_string(-x)))

    check_refused(strings, X, match=r"AsString: node `.*, and 1 more\n  StringLength: node `StringLength`")
