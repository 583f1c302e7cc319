"""TensorFlow's models as libraries and as tfcompile's classes, against TensorFlow."""

import json
import re
import runpy
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from libraries import (
    COMMAND,
    LONG,
    PROGRAMS,
    ROOT,
    assert_near,
    build,
    flags,
    joined,
    link,
    plain_call,
    refusal,
    run,
    shared,
    split,
    undefined,
)

import wootz

GENERATED_GRAPHS = """graph_convnet_text graph_dense_binary graph_switch_merge graph_variables
    graph_while_tensor_array graph_while_tensor_array_gradient""".split()
PUBLIC_GRAPHS = """cppflow_frozen_keras mlnet_batch_matmul mlnet_cifar_graph ngraph_axpy rust_addition
    tf2onnx_lstm tf2onnx_regression_graph tfcompile_tfadd tfcompile_tfunknownop tfcompile_tfunknownop2
    tfcompile_tfunknownop3 tract_keyword_spotter tract_plus3 utensor_cifar10_cnn""".split()


class Case:
    """A folder in the form that ../shared/tf/README.md describes."""

    def __init__(self, name):
        self.folder = shared("tf") / "public" / name
        if not self.folder.exists():
            sys.path.append(str(shared("tf")))
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(sys, "argv", ["make_cases.py", "cases", name])
                runpy.run_path(str(shared("tf") / "make_cases.py"), run_name="__main__")
            self.folder = Path("cases", name)
        self.fields = json.loads((self.folder / "case.json").read_text())
        self.model = self.folder / self.fields["model"]
        given, self.expected = (dict(np.load(self.folder / f"{file}.npz")) for file in ("inputs", "expected"))
        self.inputs = [given[entry["name"]] for entry in self.fields["inputs"] if entry["name"] in given]
        self.outputs = [self.expected[entry["name"]] for entry in self.fields["outputs"]]
        self.variables = {name: value for name, value in given.items() if name.startswith("var.")}

    def shapes(self):
        return [
            f"--shape={entry['name']}={'x'.join(map(str, entry['shape']))}" for entry in self.fields["inputs"]
        ]

    def tfcompile(self, *options):
        files = f"--graph={self.model}", f"--config={self.folder / self.fields['config']}"
        return run(COMMAND, "tfcompile", *files, *options)

    def verify(self, results, expected):
        for found, wanted in zip(results, expected, strict=True):
            if wanted.dtype.kind in "fc":
                np.testing.assert_allclose(found, wanted, **self.fields["tolerance"])
            else:
                np.testing.assert_array_equal(found, wanted)


def parameters():
    return re.findall(r"\*(\w+)[,)]", re.search(r"^int f\(.*?\);", Path("f.h").read_text(), re.M | re.S)[0])


def check(body, *arguments, before=""):
    source = f'{before}\n#include "check.h"\n#include "f.h"\nint main() {{\n{body}\n}}\n'
    return run(*link(source, *arguments, cxx=True)).stdout.decode()


@pytest.mark.parametrize("name", GENERATED_GRAPHS + PUBLIC_GRAPHS)
def test_graph_case_through_the_class(name):
    case = Case(name)
    case.tfcompile("--cpp_class=cases::Model", "--out_header=f.h")
    assert undefined("out_model.o") == set()
    written = [case.expected[name] for name in case.variables if name in case.expected]
    after = [case.expected.get(name, value) for name, value in case.variables.items()]
    program = link(PROGRAMS / "by_index.cc", "out_model.o", "out_helper.o")
    printed = run(*program, input=joined([*case.inputs, *case.variables.values()])).stdout
    expected = [*case.outputs, *written, *after]
    case.verify(split(printed, expected), expected)


@pytest.mark.parametrize(
    "name, target",
    [
        ("keras_mobilenet_v2", "x86-64-v3"),
        ("serving_half_plus_two_tf2", "x86-64"),
        ("tfjs_multi_output", "aarch64"),
    ]
    + [("keras_mobilenet_v2", "aarch64"), ("keras_lstm", "native"), ("xla_call_module", "native")] * LONG,
)
def test_saved_model_through_the_plain_call(name, target):
    case = Case(name)
    build(case.model, f"--signature={case.fields['signature']}", *case.shapes(), *flags(target))
    assert undefined("libf.a") == set()
    case.verify(plain_call(case.inputs, case.outputs, target), case.outputs)


def test_a_function_library_takes_its_constants_from_a_file():
    case = Case("fn_constant_argument")
    function = f"--function={case.fields['signature']}"
    assert "is needed at compile time" in refusal(case.model, function, *case.shapes())
    given = dict(np.load(case.folder / "inputs.npz"))
    np.savez("constants.npz", dims=given["dims"], axis=given["axis"])
    options = [function, *case.shapes(), "--freeze=constants.npz"]
    assert "does not give its type, so freeze a value for it" in refusal(case.model, *options)

    np.savez("v.npz", **{"var.v": np.float32(0)})
    build(case.model, *options, "--freeze=v.npz", "--feed-variables=v")
    case.verify(plain_call([given["x"], given["var.v"]], case.outputs), case.outputs)


def test_code_written_for_tfcompile():
    case = Case("graph_variables")
    assert case.tfcompile("--dump_fetch_nodes").stdout == b"total"
    case.tfcompile(
        *["--cpp_class=foo::bar::Step", "--entry_point=__xla_foo__step", "--target_triple=x86_64-pc-linux"],
        *["--target_cpu=", "--target_features=", "--gen_name_to_index", "--gen_program_shape=true"],
        *["--out_header=f.h", "--out_function_object=o/f.o", "--out_metadata_object=o/metadata.o"],
        *[
            "--out_constant_buffers_object=o/constants.o",
            "--out_session_module=o/module",
            "--mlir_components=None",
        ],
    )
    assert "stablehlo.subtract" in Path("o/module").read_text()
    check(
        """
        using foo::bar::Step;
        static_assert(Step::kNumArgs == 3 && Step::kNumResults == 2 && Step::kNumVariables == 2, "");
        static_assert(!std::is_copy_constructible<Step>::value, "");
        static_assert(std::is_same<decltype(Step().var_rate()), const float &>::value, "");
        Step step;
        const Step &seen = step;
        const float rate = 0.5f;
        step.set_var_rate_data(&rate);
        for (tensorflow::int32 i = 0; i < step.arg0_count(); i++)
          step.arg_x(i) = 4 * i, step.var_state(i) = 8;
        CHECK(step.Run() && step.error_msg() == "" && step.result0() == 15 && seen.result_total() == 15);
        CHECK(seen.var_state(0) == 2 && seen.var_state_data()[2] == 8);
        CHECK(step.result1(1) == 5 && seen.arg0(1) == 4);
        CHECK(step.Run() && *step.result_total_data() == 12.75f);
        CHECK(step.arg_x_size() == 12 && step.result0_size() == 4 && step.var_state_count() == 3);
        CHECK(step.arg0_data() == step.arg_data(0) && step.result0_data() == step.results()[0]);

        CHECK(step.HasNameIndices() && step.LookupArgIndex("x") == 0 && step.LookupArgIndex("state") == -1);
        CHECK(step.LookupResultIndex("total") == 0 && step.LookupResultIndex("") == -1);
        CHECK(step.LookupVariableIndex("state") == 2 && step.GetVariableName(1) == std::string("state"));
        CHECK(step.GetArgName(0) == std::string("x") && !step.GetArgName(1) && !step.GetResultName(-1));
        const xla::ProgramShapeProto *shape = step.ProgramShape();
        CHECK(shape->parameters_size() == 3 && shape->parameters(0).element_type() == xla::F32);
        CHECK(shape->parameters(2).dimensions(0) == 3);
        CHECK(shape->result().tuple_shapes(0).dimensions_size() == 0);

        Step own(Step::AllocMode::RESULTS_PROFILES_AND_TEMPS_ONLY);
        CHECK(!own.Run() && own.error_msg() == "a buffer is null");
        float mine[] = {-1, 0, 4, 8, 8, 8, 8};
        own.set_arg_x_data(mine + 1), own.set_var_state_data(mine + 4), own.set_var_rate_data(&rate);
        CHECK(own.Run() && own.result0() == 15 && mine[4] == 2 && own.var_state_data() == mine + 4);
        """,
        *sorted(Path("o").glob("*.o")),
    )


def test_the_class_runs_on_eigen_threads():
    wootz.export(
        tf.function(lambda x: x @ x), tf.TensorSpec([256, 256]), name="f", out=".", cpp_class="Square"
    )
    check(
        """
        struct Counting : Eigen::ThreadPool {
          Counting() : Eigen::ThreadPool(3) {}
          void Schedule(std::function<void()> work) override {
            scheduled++;
            Eigen::ThreadPool::Schedule(work);
          }
          int scheduled = 0;
        } pool;
        Eigen::ThreadPoolDevice device(&pool, pool.NumThreads());
        Square square;
        square.set_thread_pool(&device);
        for (int i = 0; i < 256; i++) square.arg_x(i, i) = i;
        CHECK(square.Run() && pool.scheduled > 0);
        for (int i = 0; i < 256 * 256; i++)
          CHECK(square.result0_data()[i] == (i % 257 ? 0 : i / 257 * (i / 257)));
        square.set_thread_pool(nullptr), pool.scheduled = 0;
        CHECK(square.Run() && pool.scheduled == 0);
        """,
        *["-isystem", tf.sysconfig.get_include(), "-pthread", "libf.a"],
        before="#define EIGEN_USE_THREADS\n#include <unsupported/Eigen/CXX11/Tensor>",
    )


class Accumulator(tf.Module):
    def __init__(self):
        self.gain = tf.Variable([2.0, 3.0], name="gain")
        self.total = tf.Variable(100.0, name="total")

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def add(self, x):
        y = x
        for _ in tf.range(2):
            y *= self.gain
        return {"total": self.total.assign_add(tf.reduce_sum(y))}


def test_variables_are_frozen_unless_written_or_asked_for():
    model = Accumulator()
    tf.saved_model.save(model, "model", signatures=model.add)
    assert "`x` is a tensor<?x2xf32>" in refusal(Path("model"))
    build(Path("model"), "--shape=x=1x2", "--cpp-class=Model")
    assert parameters() == ["arg_x", "arg_total", "result_total", "result_total_2", "scratch"]
    check(
        """
        Model model;
        model.arg_feed_x(0, 0) = 1, model.arg_x(0, 1) = 10;
        CHECK(model.var_total() == 100 && model.Run() && model.result_fetch_total() == 194);
        CHECK(model.Run() && model.var_total() == 288);
        """,
        "libf.a",
    )
    x, gain, total = np.float32([[1, 10]]), np.float32([5, 1]), np.float32(7)
    for names in ["gain", "all"]:
        build(Path("model"), "--shape=x=1x2", f"--feed-variables={names}")
        arguments = {"arg_x": x, "arg_gain": gain, "arg_total": total}
        assert plain_call([arguments[name] for name in parameters()[:3]], [total, total]) == [42, 42]


def test_a_tf_function_is_named_after_its_arguments_and_keeps_what_it_captures():
    scale, offset = tf.Variable([1.0, 2.0, 3.0], name="scale"), tf.constant([[0.5], [1.5]])

    @tf.function
    def score(batch, count, power):
        count.assign_add(1)
        return {"y": batch["Left"] ** power * scale + offset, "any": tf.reduce_any(batch["mask"])}

    batch = {"Left": np.float32([[1, 2, 3], [4, 5, 6]]), "mask": np.array([False, True])}
    expected = tf.nest.flatten(score(batch, tf.Variable(0), 2))
    wootz.export(score, batch, tf.Variable(0), 2, name="f", out=".")
    results = ["result_any", "result_y", "result_count", "scratch"]
    assert parameters() == ["arg_batch_Left", "arg_batch_mask", "arg_count", *results]
    expected.append(np.int32(8))
    assert_near(plain_call([*batch.values(), np.int32(7)], expected), expected, 1e-6)

    wootz.export(score, batch, tf.Variable(0), 2, name="f", out=".", feed_variables=["scale"])
    assert parameters() == ["arg_batch_Left", "arg_batch_mask", "arg_count", "arg_scale", *results]


def test_random_ops_keep_their_state_in_the_object():
    unseeded = tf.function(lambda: tf.raw_ops.RandomUniform(shape=[64], dtype=tf.float32))
    wootz.export(unseeded, name="f", out=".", cpp_class="Dice")
    assert parameters() == ["arg_random_state", "result0", "result_random_state", "scratch"]
    check(
        """
        Dice dice(Dice::AllocMode::RESULTS_PROFILES_AND_TEMPS_ONLY), other, seeded, same;
        seeded.random_state()[0] = same.random_state()[0] = 42;
        const auto draw = [](Dice &from) {
          CHECK(from.Run());
          return std::vector<float>(from.result0_data(), from.result0_data() + 64);
        };
        CHECK(dice.num_args() == 0 && Dice::kNumResults == 1);
        CHECK(draw(dice) != draw(other) && draw(dice) != draw(dice));
        CHECK(draw(seeded) == draw(same) && draw(seeded) != draw(seeded));
        /* A forked child has a copy of the state. */
        memcpy(other.random_state(), dice.random_state(), 3 * sizeof(uint64_t));
        CHECK(draw(dice) != draw(other));
        """,
        "libf.a",
    )


def test_a_seeded_op_gives_tensorflows_numbers_in_each_object():
    draw = tf.function(lambda: tf.random.uniform([], 0, 10**9, tf.int32, seed=5))
    wootz.export(draw, name="f", out=".", cpp_class="Dice")
    first, second = int(draw()), int(draw())
    check(
        f"""
        Dice dice, other;
        CHECK(dice.Run() && dice.result0() == {first} && dice.Run() && dice.result0() == {second});
        CHECK(other.Run() && other.result0() == {first});
        """,
        "libf.a",
    )


def test_a_swapped_library_brings_its_own_first_values():
    def export(start, steps):
        total = tf.Variable(np.float32(start), name="total")
        step = tf.function(lambda: tf.reduce_sum(total.assign_add(np.float32(steps))))
        wootz.export(step, name="f", out=".", cpp_class="Sum")

    export(np.ones(50_000), np.zeros(50_000))
    source = """
        #include <cstdio>
        #include "f.h"
        int main() { Sum sum; return sum.Run() ? printf("%g", sum.result0()) < 0 : sum.status(); }"""
    program = link(source, "-L.", "-lf", "-Wl,-rpath,$ORIGIN", cxx=True)
    assert run(*program).stdout == b"50000"
    export(np.full(50_000, 2), np.arange(50_000) % 2)
    assert run(*program).stdout == b"125000"
    export([1], [1])
    run(*program, status=7)


def test_what_tensorflow_would_run_in_python_is_refused():
    @tf.function
    def outside(x):
        return tf.numpy_function(np.sin, [x], tf.float32)

    with pytest.raises(wootz.Error, match="PyFunc"):
        wootz.export(outside, tf.TensorSpec([2]), name="f", out="out")
    assert not Path("out").exists()


def test_the_keras_example_tells_bars_apart(monkeypatch):
    example = ROOT / "examples/export/keras"
    monkeypatch.setattr(sys, "argv", ["export.py", "."])
    keras.utils.clear_session()
    runpy.run_path(str(example / "export.py"), run_name="__main__")
    printed = run(*link(example / "main.cc", "libbars.a")).stdout.decode()
    assert re.findall(r"a (\w+) bar looks \1", printed) == ["horizontal", "vertical", "diagonal"]
