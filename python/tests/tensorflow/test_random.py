import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, check, check_fails, check_refused, run
from samples import cases, hidden, normal
from tensorflow import random
from tensorflow import raw_ops as ops
from tensorflow.compiler.tf2xla.python import xla

import wootz

SEED = np.int32([7, -3])
EXACT = {"rtol": 0, "atol": 0}


def test_uniform_bits():
    def fn(seed):
        def between(low, high, dtype):
            return random.stateless_uniform([3, 3], seed, low, high, dtype)

        return (
            [between(0, 1, dtype) for dtype in (tf.float16, tf.bfloat16, tf.float32, tf.float64)],
            [between(None, None, dtype) for dtype in (tf.int32, tf.uint64)],
            (
                between(-5, 12, tf.int32),
                between(-(2**31), 2**31 - 1, tf.int32),
                between(-(2**62), 2**63 - 1, tf.int64),
            ),
            (random.stateless_uniform([], seed), random.stateless_uniform([0], seed, 3, 3, tf.int32)),
            (random.split(seed), random.fold_in(seed, 5)),
        )

    check(fn, SEED, **EXACT)


@pytest.mark.parametrize("dtype", [tf.float16, tf.float32, tf.float64])
def test_normal_numbers(dtype):
    draws = [random.stateless_normal, random.stateless_truncated_normal]
    check(lambda seed: [draw([7, 43], seed, dtype=dtype) for draw in draws], SEED)


def test_ops_that_take_the_seed_itself():
    def fn(seed):
        given = {"shape": [5], "seed": seed}
        draws = [ops.StatelessRandomUniform, ops.StatelessRandomNormal, ops.StatelessTruncatedNormal]
        return (
            [draw(**given) for draw in [*draws, ops.StatelessRandomUniformFullInt]],
            ops.StatelessRandomUniformInt(**given, minval=2, maxval=9),
            ops.StatelessRandomGammaV2(**given, alpha=2.5),
            (ops.StatelessRandomGetKeyCounterAlg(seed=seed), ops.StatelessRandomGetAlg()),
        )

    check(fn, np.int64([2**40, -1]))


def test_the_counter_carries():
    def fn(key, counter):
        return ops.StatelessRandomUniformV2(shape=[16], key=key, counter=counter, alg=1)

    check(fn, np.uint64([5]), np.uint64([2**64 - 2, 9]), **EXACT)


def test_gamma_and_poisson_numbers():
    def fn(seed, sizes):
        gamma = random.stateless_gamma([60, 7], seed, sizes, dtype=tf.float64)
        return gamma, random.stateless_poisson([60, 7], seed, sizes * 2)

    check(fn, SEED, np.float64([0.05, 0.7, 1, 1.1, 4.9, 5, 300]))


def test_binomial_numbers():
    def fn(seed, trials, chances):
        return random.stateless_binomial([20, 4, 6], seed, trials, chances)

    check(fn, SEED, np.float32([[0], [7], [50], [4000]]), np.float32([0, 0.1, 0.5, 0.7, 0.999, 1]))


def test_categories_and_shuffles():
    def fn(seed, logits):
        shuffle = random.experimental.stateless_shuffle
        return (
            random.stateless_categorical(logits, 9, seed),
            random.stateless_categorical(logits[:1, :1], 2, seed, tf.int32),
            (shuffle(tf.range(50), seed), shuffle(logits, seed), shuffle(logits[:1], seed)),
        )

    logits = normal(3, 6)
    logits[1, [0, 3]] = -np.inf, np.nan
    check(fn, SEED, logits, **EXACT)


def test_a_generator_follows_its_state():
    generator = random.Generator.from_state([-300, 4, 99], "philox")

    def fn():
        first = generator.uniform([5]), generator.normal([2]), generator.uniform_full_int([3])
        ops.RngSkip(resource=generator.state.handle, algorithm=1, delta=3)
        return first, generator.make_seeds(2)

    check(fn, variables=[generator.state])


def distance(ours, theirs):
    """The greatest gap between the empirical distribution functions of two samples."""
    ours, theirs = np.sort(np.ravel(ours)), np.sort(np.ravel(theirs))
    points = np.concatenate([ours, theirs])
    return np.abs(
        np.searchsorted(ours, points, "right") - np.searchsorted(theirs, points, "right")
    ).max() / len(ours)


def test_stateful_ops_have_the_right_distributions():
    count = 20_000

    def fn():
        return {
            "uniform": random.uniform([count], -1, 2),
            "integers": random.uniform([count], -3, 4, tf.int64),
            "normal": random.normal([count], 1, 2),
            "truncated": random.truncated_normal([count]),
            "gamma": random.gamma([count], [0.4, 3.0])[:, 0],
            "poisson": random.poisson([count], [2.0, 30.0], tf.int32)[:, 1],
            "categorical": random.categorical([[0.0, 1.0, -np.inf, -1.0]], count),
            "shuffle": random.shuffle(tf.range(2 * count))[:count],
        }

    ours, theirs = run(fn), fn()
    for name, expected in theirs.items():
        assert (ours[name].dtype, ours[name].shape) == (expected.dtype, expected.shape), name
        # Samples of one distribution are this far apart with a probability of 2 exp(-count 0.03^2) = 3e-8.
        assert distance(ours[name], expected) < 0.03, name
    assert len(np.unique(ours["shuffle"])) == count


def test_each_stateful_op_draws_its_own_numbers():
    first, second = run(lambda: (random.uniform([64]), random.uniform([64])))
    assert len(np.unique([first, second])) > 120


def assert_same_calls(fn, *calls, **options):
    """Both give the same results for each list of arguments in turn."""
    ours, theirs = (wrap(fn, autograph=False, **options) for wrap in (wootz.function, tf.function))
    for arguments in calls:
        arguments = [tf.constant(argument) for argument in arguments]
        assert_close(ours(*arguments), theirs(*arguments))


def test_seeded_ops_give_tensorflows_numbers_call_after_call():
    def fn(logits):
        floats = [random.uniform, random.normal, random.truncated_normal]
        return (
            [draw([3, 5], dtype=dtype, seed=5) for draw in floats for dtype in (tf.float32, tf.float64)],
            [random.uniform([7], dtype=dtype, seed=6) for dtype in (tf.float16, tf.bfloat16)],
            [random.uniform([5], -3, 900, dtype, seed=7) for dtype in (tf.int32, tf.int64)],
            [random.shuffle(x, seed=8) for x in (tf.range(9), tf.range(10), logits, logits[:1])],
            random.categorical(logits, 5, seed=9),
            random.gamma([4], [0.5, 3.0], dtype=tf.float64, seed=10),
            random.poisson([4], [2.0, 30.0], seed=11),
            [
                ops.RandomUniform(shape=[2], dtype=tf.float32, seed=a, seed2=b)
                for a, b in [(0, 1), (-(2**40), 0)]
            ],
        )

    assert_same_calls(fn, *[[normal(3, 6)]] * 3)


def test_a_seeded_op_moves_on_only_when_it_runs():
    draw = tf.function(lambda: random.uniform([], 0, 1000, tf.int32, seed=3), autograph=False)

    def fn(trips, flag):
        def step(i, total):
            return i + 1, total * 3 + draw() + tf.cond(i % 2 == 0, draw, lambda: -draw())

        # Trips that TensorFlow runs side by side draw in any order.
        looped = tf.while_loop(lambda i, _: i < trips, step, (0, 0), parallel_iterations=1)
        until = tf.while_loop(lambda i: draw() > 200, lambda i: [i + 1], [0])
        return looped, until, tf.cond(flag, draw, lambda: 0), draw(), draw()

    assert_same_calls(fn, (3, True), (0, False), (4, False), (1, True), (2, True))


def test_a_seeded_op_keeps_its_place_from_one_shape_to_the_next():
    def fn(x):
        early = tf.cond(tf.size(x) > 2, lambda: random.uniform([], seed=1), lambda: 0.0)
        return early, random.uniform(tf.shape(x), seed=2)

    calls = [[np.zeros(size, np.float32)] for size in (2, 5, 2, 0, 3)]
    assert_same_calls(fn, *calls, input_signature=[tf.TensorSpec([None])])


def test_set_seed_repeats_a_run():
    def draws(wrap):
        random.set_seed(1)
        fn = wrap(lambda: (random.uniform([3]), random.normal([2]), random.uniform([3], seed=4)))
        first = [fn(), fn()]
        random.set_seed(1)
        return first, [fn(), fn(), fn()]

    try:
        assert_close(draws(wootz.function), draws(tf.function))
    finally:
        random.set_seed(None)


def test_a_seeded_op_keeps_its_place_when_its_graph_is_evicted(monkeypatch):
    monkeypatch.setattr("wootz._tensorflow.function.MAX_GRAPHS", 2)
    calls = [[np.zeros(size, np.float32)] for size in (1, 2, 3, 1, 2, 3, 3, 1)]
    assert_same_calls(lambda x: random.uniform(x.shape, seed=2), *calls)


def test_rng_in_a_module_moves_on():
    module = """func.func @main(%low: tensor<f64>, %high: tensor<f64>) -> tensor<2xf64> {
      %shape = stablehlo.constant dense<2> : tensor<1xi64>
      %x = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
          : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<2xf64>
      return %x : tensor<2xf64>
    }"""

    def draw():
        bounds = [tf.constant(bound, tf.float64) for bound in (0, 1)]
        return xla.call_module(
            bounds, version=9, module=module, Tout=[tf.float64], Sout=[[2]], platforms=["CPU"]
        )

    twice = wootz.function(lambda: draw() + draw())
    assert len(np.unique([twice(), twice()])) == 8


def test_threads_share_a_seeded_stream():
    ours, theirs = (wrap(lambda: random.uniform([500], seed=1)) for wrap in (wootz.function, tf.function))
    ours(), theirs()
    with ThreadPoolExecutor(4) as pool:
        drawn = sorted(pool.map(lambda _: float(ours()[0]), range(200)))
    assert drawn == sorted(float(theirs()[0]) for _ in range(200))


def test_unseeded_ops_differ_between_processes_and_forked_children(tmp_path):
    module = tf.Module()
    module.draw = tf.function(lambda: ops.RandomUniform(shape=[4], dtype=tf.float32), input_signature=[])
    tf.saved_model.save(module, tmp_path, module.draw)
    script = """if True:
        import os, sys, wootz
        model = wootz.load(sys.argv[1])
        for _ in range(2):
            print(model()[0], flush=True)
            for _ in range(2):
                if not os.fork():
                    print(model()[0], flush=True)
                    os._exit(0)
                os.wait()"""
    printed = b"".join(subprocess.check_output([sys.executable, "-c", script, tmp_path]) for _ in range(2))
    assert len(set(printed.splitlines())) == 12


@cases(
    empty_range=(
        lambda seed: random.stateless_uniform([2], seed, seed[0], seed[1], tf.int32),
        "not less than",
    ),
    seed=(lambda seed: random.stateless_normal([2], hidden(seed[:1])), "two integers"),
    shape=(lambda seed: random.stateless_normal(hidden([-2]), seed), "negative"),
    parameters=(
        lambda seed: ops.StatelessRandomGammaV2(shape=[3], seed=seed, alpha=[1.0, 2.0]),
        "does not end",
    ),
    classes=(lambda seed: random.stateless_categorical(tf.zeros([2, 0]), 1, seed), "0 classes"),
)
def test_failures(case):
    fn, message = case
    check_fails(fn, SEED, match=message)


def test_a_shuffle_by_threefry_is_refused():
    def shuffle(seed):
        return random.experimental.stateless_shuffle(tf.range(5), seed, alg="threefry")

    check_refused(shuffle, SEED, match="does not support 'threefry'")


@pytest.mark.parametrize("is_stateless", [False, True])
def test_parameterised_truncated_normals_have_their_distribution(is_stateless):
    """TensorFlow's own numbers depend on its number of threads, so only the distribution can be compared."""
    mean, deviation, count = 1.0, 2.0, 4000
    ends = [(-2, 2), (-0.3, 1), (-np.inf, 0.5), (0.5, np.inf), (6, 6.1), (-9, -7), (-np.inf, -3), (0, 0.9)]
    least, greatest = np.array(ends).T * deviation + mean

    def draw(least, greatest):
        centre, spread = (tf.constant(value, tf.float64) for value in (mean, deviation))
        if is_stateless:
            op = tf.random.stateless_parameterized_truncated_normal
            return tf.transpose(op([count, len(ends)], [1, 2], centre, spread, least, greatest))
        return tf.raw_ops.ParameterizedTruncatedNormal(
            shape=[len(ends), count], means=centre, stdevs=spread, minvals=least, maxvals=greatest, seed=1
        )

    for (a, b), row in zip(ends, (run(draw, least, greatest).numpy() - mean) / deviation, strict=True):
        sign = -1 if b < 0 else 1
        first, last, *tails = (math.erfc(sign * z / math.sqrt(2)) for z in (a, b, *np.sort(row)))
        shares = (first - np.array(tails)) / (first - last)
        # Kolmogorov and Smirnov's test, which a true sample fails once in a thousand times.
        assert np.abs(shares - (np.arange(count) + 0.5) / count).max() < 1.95 / math.sqrt(count), (a, b)
    check_fails(draw, greatest, least, match="ends in order")
