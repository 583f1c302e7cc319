"""SavedModels of TF1 and TF2 and their checkpoints, through the command."""

import collections
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from command import assert_arrays, fails, given, results, succeeds, tf1, v1_graph
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

import wootz

pytestmark = pytest.mark.usefixtures("own_folder")

X = np.arange(6, dtype=np.float32).reshape(2, 3) / 4
W = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
INDEX = Path("model/variables/variables.index")
DATA = Path("model/variables/variables.data-00000-of-00001")


def key(path):
    return f"{path}/.ATTRIBUTES/VARIABLE_VALUE"


class Model(tf.Module):
    def __init__(self):
        # Names repeat, so only the restore op tells these apart.
        self.w, self.b = tf.Variable(W, name="v"), tf.Variable(W[0], name="v")
        self.calls = tf.Variable(np.int64(7))
        self.scale = tf.constant([1.0, 2.0, 3.0, 4.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")], autograph=False)
    def predict(self, x):
        return {"y": (x @ self.w + self.b) * self.scale, "rows": tf.shape(x)[0]}

    @tf.function(input_signature=[tf.TensorSpec([], tf.int64, "by")], autograph=False)
    def count(self, by):
        return {"calls": self.calls.assign_add(by)}

    @tf.function(input_signature=[tf.TensorSpec([2], tf.string, "text")], autograph=False)
    def parse(self, text):
        return {"n": tf.strings.to_number(tf.strings.strip(tf.strings.strip(text)))}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, folder = Model(), tmp_path_factory.mktemp("saved")
    signatures = {"serving_default": model.predict, "count": model.count, "parse": model.parse}
    tf.saved_model.save(model, folder, signatures)
    return model, folder


@pytest.fixture
def model(saved, own_folder):
    """What is saved in the folder `model`."""
    shutil.copytree(saved[1], "model")
    return saved[0]


@pytest.mark.parametrize("rows", [0, 2])
def test_the_inputs_settle_unknown_dimensions(model, rows):
    assert_arrays(results("model", *given({"x": X[:rows]})), model.predict(X[:rows]))


def test_a_model_may_be_named_by_its_file_and_be_text(model):
    expected, binary = model.predict(X), Path("model/saved_model.pb")
    assert_arrays(results(binary, *given({"x": X})), expected)
    text = text_format.MessageToString(saved_model_pb2.SavedModel.FromString(binary.read_bytes()))
    binary.unlink()
    binary.with_suffix(".pbtxt").write_text(text)
    assert_arrays(results("model", *given({"x": X})), expected)


def test_a_variable_starts_from_the_checkpoint_or_from_an_input(model):
    calls, flags = f"var.{key('calls')}", ["model", "--signature", "count"]
    assert results(*flags, *given({"by": np.int64(2)})) == {"calls": 9, calls: 9}
    assert results(*flags, *given({"by": np.int64(2), calls: np.int64(40)})) == {"calls": 42, calls: 42}


def test_info_lists_everything_at_once(model):
    text = re.sub(r"__inference_parse_\d+", "parse", succeeds("info", "model"))
    assert text.splitlines() == [
        "model is a SavedModel with the tags `serve`",
        "",
        "signature count",
        "  inputs",
        "    by: tensor<i64>",
        "  outputs",
        "    calls: tensor<i64>",
        "  variables",
        f"    var.{key('calls')}: tensor<i64>",
        "",
        "signature parse",
        "  inputs",
        "    text: tensor<2x?>",
        "  outputs",
        "    n: tensor<2xf32>",
        "  unsupported ops",
        "    StringStrip: node `StringStrip_1` of function `parse`, and 1 more",
        "    StringToNumber: node `StringToNumber` of function `parse`",
        "    an input of type string: `text`",
        "",
        "signature serving_default",
        "  inputs",
        "    x: tensor<?x3xf32>",
        "  outputs",
        "    rows: tensor<i32>",
        "    y: tensor<?x4xf32>",
        "  variables",
        f"    var.{key('b')}: tensor<4xf32>",
        f"    var.{key('w')}: tensor<3x4xf32>",
    ]


def test_a_shape_from_the_command_line(model):
    flags = ["model", "--shape", "x=5x3"]
    assert "    y: tensor<5x4xf32>\n" in succeeds("info", *flags, "--signature", "serving_default")
    # Signatures that lack the input are shown all the same.
    text = succeeds("info", *flags)
    assert "    y: tensor<5x4xf32>\n" in text and "    by: tensor<i64>\n" in text
    assert json.loads(succeeds("bench", *flags, "--seconds", "0", "--json"))["runs"] == 3
    assert "--shape x=" in fails("bench", "model")
    assert "should be a tensor<5x3xf32>" in fails("run", *flags, *given({"x": X}))


@pytest.mark.parametrize("command", ["run", "info"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--signature", "train"], "no signature `train`; it has `count`, `parse`, `serving_default`"),
        (["--tags", "gpu,serve"], "no graph has the tags `gpu,serve`; it has `serve`"),
        (["--function", "f"], "a function is for a function library or StableHLO, but model is a SavedModel"),
        (["--shape", "x=2x4"], "cannot give `x` the shape [2, 4]: it is a tensor<?x3xf32>"),
        (["--shape", "z=2"], "cannot give `z` the shape [2]: the inputs are "),
    ],
)
def test_a_wrong_choice(model, command, flags, message):
    assert message in fails(command, "model", *flags)


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def cut(path, length):
    path.write_bytes(path.read_bytes()[:length])


def replace_checkpoint(**variables):
    tf.train.Checkpoint(**{name: tf.Variable(x) for name, x in variables.items()}).write(
        INDEX.with_suffix("")
    )


def start_of_w():
    return DATA.read_bytes().index(W.tobytes())


@pytest.mark.parametrize(
    ("damage", "parts"),
    [
        (lambda: flip(DATA, start_of_w() + 20), [DATA, key("w"), "does not match its checksum"]),
        (lambda: cut(DATA, start_of_w() + 20), [DATA, "/.ATTRIBUTES/", "cut short"]),
        (DATA.unlink, [DATA, "/.ATTRIBUTES/", "No such file"]),
        (lambda: flip(INDEX, 20), [INDEX, "/.ATTRIBUTES/", "does not match its checksum"]),
        (lambda: cut(INDEX, -1), [INDEX, "/.ATTRIBUTES/", "cut short"]),
        (INDEX.unlink, [INDEX, "No such file"]),
        (lambda: replace_checkpoint(w=W), [INDEX, key("b"), "not in the checkpoint"]),
        (lambda: replace_checkpoint(w=W.T, b=W[0]), [INDEX, key("w"), "it is a tensor<4x3xf32>"]),
        (lambda: replace_checkpoint(w=W, b=np.int32(W[0])), [INDEX, key("b"), "it is a tensor<4xi32>"]),
        (lambda: cut(Path("model/saved_model.pb"), 999), ["model/saved_model.pb", "damaged"]),
    ],
)
def test_damage_names_the_file_and_the_key(model, damage, parts):
    damage()
    message = fails("run", "model", *given({"x": X}))
    assert all(str(part) in message for part in parts), message


def write_checkpoint(*entries):
    """`b`, and other entries, each a key, a part of its tensor in `SaveV2`'s notation, and the values."""
    keys, parts, tensors = map(list, zip((key("b"), "", W[0]), *entries, strict=True))
    prefix = str(INDEX.with_suffix(""))
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=keys, shape_and_slices=parts, tensors=tensors)


def test_an_index_of_several_blocks(model):
    # TensorFlow starts another block after 256 KiB, and these keys come between the model's two.
    write_checkpoint((key("w"), "", W), *[(f"c{k}".ljust(9000, "x"), "", W) for k in range(70)])
    assert_arrays(results("model", *given({"x": X})), model.predict(X))


@pytest.mark.parametrize("rest", [[], [(key("w"), "3 4 1,1:-", W[1:2])]])
def test_slices_must_make_up_their_tensor(model, rest):
    write_checkpoint((key("w"), "3 4 0,2:-", W[:2]), *rest)
    message = f"{INDEX}: key `{key('w')}`: its slices overlap, or leave a gap"
    assert fails("run", "model", *given({"x": X})) == message


def test_bench_stays_off_the_disk_cache(model, monkeypatch):
    monkeypatch.setenv("WOOTZ_CACHE", str(Path("cache").resolve()))
    succeeds("bench", "model", *given({"x": X}), "--seconds", "0", "--profile")
    assert not list(Path().glob("cache/**/*"))
    results("model", *given({"x": X}))
    assert list(Path().glob("cache/**/*"))


def save_values(values, **options):
    """A model whose signature gives the values of its variables."""
    module = tf.Module()
    module.variables_ = {name: tf.Variable(value) for name, value in values.items()}
    read = tf.function(lambda: tf.nest.map_structure(tf.identity, module.variables_), autograph=False)
    tf.saved_model.save(module, "model", read.get_concrete_function(), tf.saved_model.SaveOptions(**options))


def test_variables_of_each_type():
    types = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float64 complex64 complex128"
    values = {name: np.abs(W).astype(name) for name in types.split()} | {"empty": W[:0], "scalar": W[0, 0]}
    save_values(values)
    assert_arrays(results("model"), values)


def test_tensors_that_are_sliced_across_shards():
    values = {"wide": np.arange(3 * 200.0).reshape(3, 200), "tall": np.arange(70 * 6.0).reshape(70, 2, 3)}
    save_values(values, experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(1000))
    assert len(list(INDEX.parent.glob("*.data-*"))) > 4
    assert_arrays(results("model"), values)


def save_v1(build, tags=(["serve"],), **options):
    """`build` takes `x` and gives `y`, and then any init op. Returns TensorFlow's result for the files."""
    with v1_graph(), tf1.Session() as session:
        x = tf1.placeholder(tf.float32, [None, 3])
        y, *init_op = tf.nest.flatten(build(x))
        session.run(tf1.global_variables_initializer())
        signature = {"only": tf1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder = tf1.saved_model.Builder("model")
        saver = tf1.train.Saver(**options) if options else None
        main_op = init_op[0] if init_op else None
        builder.add_meta_graph_and_variables(session, tags[0], signature, main_op=main_op, saver=saver)
        for factor, others in enumerate(tags[1:], 2):
            builder.add_meta_graph(
                others, {"only": tf1.saved_model.predict_signature_def({"x": x}, {"y": y * factor})}
            )
        builder.save()
    with tf.Graph().as_default(), tf1.Session() as session:
        tf1.saved_model.load(session, tags[0], "model")
        return {"y": session.run(y.name, {x.name: X})}


resources = pytest.mark.parametrize("use_resource", [False, True])


@resources
@pytest.mark.parametrize("axis", [0, 1])
def test_a_partitioned_variable(axis, use_resource):
    def build(x):
        parts = tf1.fixed_size_partitioner(3, axis)
        return x @ tf1.get_variable("w", [3, 200], partitioner=parts, use_resource=use_resource)

    expected = save_v1(build)
    assert_arrays(results("model", *given({"x": X})), expected)


@resources
def test_the_init_op_runs_after_the_restore(use_resource):
    def build(x):
        w = tf1.Variable(W, use_resource=use_resource)
        local = tf1.Variable(W[0], collections=[tf1.GraphKeys.LOCAL_VARIABLES], use_resource=use_resource)
        return x @ w + local, tf.group(tf1.assign(local, w[1] * 10))

    expected = save_v1(build)
    assert_arrays(results("model", *given({"x": X})), expected)


def test_a_local_variable_that_nothing_initialises():
    def build(x):
        tf1.Variable(0)
        return x + tf1.Variable(X, name="local", collections=[tf1.GraphKeys.LOCAL_VARIABLES])

    with pytest.raises(tf.errors.FailedPreconditionError):
        save_v1(build)
    assert "the variable `local` is read before it is initialised" in fails("run", "model", *given({"x": X}))


def test_tags_choose_a_graph():
    y = save_v1(lambda x: x @ tf1.Variable(W), tags=[["train"], ["serve", "gpu"], ["serve"]])["y"]
    for flags, factor in [(["--tags", "train"], 1), (["--tags", "gpu,serve"], 2), ([], 3)]:
        assert_arrays(results("model", *flags, *given({"x": X})), {"y": y * factor})


def test_a_checkpoint_in_the_first_format_is_refused():
    save_v1(lambda x: x @ tf1.Variable(W), write_version=tf1.train.SaverDef.V1)
    assert f"cannot read {INDEX}" in fails("run", "model", *given({"x": X}))


def test_a_folder_that_is_no_model():
    assert fails("info", ".") == ". is not a SavedModel: it has no saved_model.pb"


def test_inputs_go_in_the_functions_order_and_results_in_numeric_order():
    def fn(y_true, y_pred, Scale, rest):
        return [(y_true - y_pred) * Scale, *rest]

    module, scalar, values = tf.Module(), tf.TensorSpec([]), np.arange(15, dtype=np.float32) + 2
    module.fn = tf.function(fn, input_signature=[scalar, scalar, scalar, [scalar] * 12], autograph=False)
    tf.saved_model.save(module, "model", module.fn)
    loaded = tf.saved_model.load("model")
    tf.saved_model.save(loaded, "again", loaded.signatures)
    expected = fn(*values[:3], values[3:])
    for folder in ("model", "again"):
        assert list(wootz.load(folder)(*values)) == expected
        np.savez("inputs.npz", *values)
        assert list(results(folder, "--input", "inputs.npz").values()) == expected


@pytest.mark.parametrize("is_text", [False, True])
def test_a_dictionary_and_keywords_give_no_order(is_text):
    module, y_true, y_pred = tf.Module(), tf.TensorSpec([], name="y_true"), tf.TensorSpec([], name="y_pred")
    pair = collections.namedtuple("Pair", "y_true y_pred")

    @tf.function(autograph=False)
    def dictionary(batch):
        return batch["y_true"] - batch["y_pred"]

    @tf.function(autograph=False)
    def keywords(*, y_true, y_pred):
        return y_true - y_pred

    @tf.function(autograph=False)
    def fields(batch, options):
        return batch.y_true - batch.y_pred

    module.functions = [dictionary, keywords, fields]
    signatures = {
        "dictionary": dictionary.get_concrete_function({"y_true": y_true, "y_pred": y_pred}),
        "keywords": keywords.get_concrete_function(y_true=y_true, y_pred=y_pred),
        "fields": fields.get_concrete_function(pair(y_true, y_pred), {"a": None, "b": [1, 2.0, "c", True]}),
    }
    tf.saved_model.save(module, "model", signatures)
    if is_text:
        binary = Path("model/saved_model.pb")
        binary.with_suffix(".pbtxt").write_text(
            str(saved_model_pb2.SavedModel.FromString(binary.read_bytes()))
        )
        binary.unlink()
    assert wootz.load("model", signature="fields")(5, 3)[0] == 2
    for signature in ("dictionary", "keywords"):
        model = wootz.load("model", signature=signature)
        assert model(y_true=5, y_pred=3)[0] == 2
        with pytest.raises(TypeError, match="by name"):
            model(5, 3)


def save_signature(build):
    """`build` gives a signature's inputs and outputs, and the init op."""
    with tf1.Session() as session:
        inputs, outputs, init_op = build()
        session.run(tf1.global_variables_initializer())
        signatures = {"serving_default": tf1.saved_model.predict_signature_def(inputs, outputs)}
        builder = tf1.saved_model.Builder("model")
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=init_op)
        builder.save()


def test_inputs_that_have_no_order_need_their_names():
    def build():
        inputs = {name: tf1.placeholder(tf.float32, []) for name in ("y_true", "y_pred")}
        return inputs, {"loss": inputs["y_true"] - inputs["y_pred"]}, None

    with v1_graph():
        save_signature(build)
    five, three = np.float32(5), np.float32(3)
    model = wootz.load("model")
    assert model(y_true=five, y_pred=three)["loss"] == 2
    assert results("model", *given({"y_true": five, "y_pred": three})) == {"loss": 2}
    with pytest.raises(TypeError, match="by name: y_pred, y_true"):
        model(five, three)
    np.save("five.npy", five)
    for flags in (given({"arr_0": five, "arr_1": three}), ["--input", "five.npy"]):
        assert re.search("by position.*`y_pred`.*`y_true`", fails("run", "model", *flags))


def assign_in_a_branch(v):
    return tf.cond(v > 0, lambda: v.assign(5.0) + 0, lambda: v + 0)


def assign_in_a_loop(v):
    def step(i):
        with tf.control_dependencies([v.assign_add(1.0)]):
            return i + 1

    return tf.while_loop(lambda i: i < 4, step, [0])


def assign_by_name(v):
    @tf.function(autograph=False)
    def assign():
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="v")
        tf.raw_ops.AssignVariableOp(resource=handle, value=5.0)
        return 0

    return assign()


@pytest.mark.parametrize("graph", [v1_graph, lambda: tf.Graph().as_default()], ids=["frames", "functions"])
@pytest.mark.parametrize("assign", [assign_in_a_branch, assign_in_a_loop, assign_by_name])
def test_an_init_op_runs_however_it_reaches_a_variable(graph, assign):
    def build():
        x, v = tf1.placeholder(tf.float32, []), tf1.get_variable("v", initializer=1.0, use_resource=True)
        return {"x": x}, {"y": x * v}, tf.group(assign(v))

    with graph():
        save_signature(build)
    with tf.Graph().as_default(), tf1.Session() as session:
        signature = tf1.saved_model.load(session, ["serve"], "model").signature_def["serving_default"]
        assert session.run(signature.outputs["y"].name, {signature.inputs["x"].name: 2}) == 10
    assert wootz.load("model")(2.0)["y"] == 10
