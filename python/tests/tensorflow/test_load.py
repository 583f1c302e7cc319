"""wootz.load: models as callables on NumPy arrays."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from command import fails, succeeds

import wootz

KEY = "total/.ATTRIBUTES/VARIABLE_VALUE"

SCALE = """
func.func public @main(%x: tensor<?x2xELEMENT>, %by: tensor<?x2xELEMENT>)
    -> (tensor<?x2xELEMENT> {jax.result_info = "product"}, tensor<2xi32> {jax.result_info = "fixed"}) {
  %product = stablehlo.multiply %x, %by : tensor<?x2xELEMENT>
  %fixed = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  return %product, %fixed : tensor<?x2xELEMENT>, tensor<2xi32>
}
func.func public @negate(%x: tensor<ELEMENT>) -> tensor<ELEMENT> {
  %y = stablehlo.negate %x : tensor<ELEMENT>
  return %y : tensor<ELEMENT>
}
"""


def write_program(folder, element="f32"):
    path = folder / f"scale {element}.mlir"
    path.write_text(SCALE.replace("ELEMENT", element))
    return path


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="rows")])
    def add(rows):
        tf.debugging.Assert(tf.reduce_all(rows >= 0), ["negative"])
        module.total.assign_add(tf.reduce_sum(rows, 0))
        return {"total": module.total.read_value(), "count": tf.shape(rows)[0]}

    peek = tf.function(lambda: {"total": module.total * 1}, input_signature=[])
    path = tmp_path_factory.mktemp("saved model")
    tf.saved_model.save(module, str(path), signatures={"serving_default": add, "peek": peek})
    return path


def test_a_saved_model_keeps_its_variables_between_calls(saved_model):
    model = wootz.load(saved_model)
    assert model.inputs == (("rows", "float32", (None, 2), False),)
    before = model.variables[KEY]
    assert model(np.ones((3, 2), np.float32))["total"].tolist() == [4, 5]
    outputs = model(rows=[[10, 20]])
    assert (outputs["total"].tolist(), outputs["count"]) == ([14, 25], 1)
    assert outputs[model.output_names.index("count")] == 1
    assert (before.tolist(), model.variables[0].tolist(), list(model.variables)) == ([1, 2], [14, 25], [KEY])
    assert model.cache_statistics() == (0, 2, 0, 2)
    assert model.explain_recompilation() == "`rows` is a tensor<1x2xf32>, but was a tensor<3x2xf32>"

    with pytest.raises(wootz.Error, match="negative"):
        model([[1, -1]])
    assert model.variables[KEY].tolist() == [14, 25]
    assert wootz.load(saved_model, signature="peek", tags="serve")()["total"].tolist() == [1, 2]


def test_a_variable_is_assigned_a_copy_and_read_as_a_snapshot(saved_model):
    model, value = wootz.load(saved_model), np.array([5, 6], np.float32)
    model.variables[KEY] = value
    value[:] = 0
    assert model([[1, 1]])["total"].tolist() == [6, 7]
    assert value.tolist() == [0, 0]
    with pytest.raises(ValueError, match="read-only"):
        model.variables[KEY][0] = 0
    with pytest.raises(wootz.Error, match="holds float32, but is assigned float64"):
        model.variables[KEY] = np.zeros(2)
    with pytest.raises(KeyError):
        model.variables["absent"]


def test_threads_share_a_model(saved_model):
    model = wootz.load(saved_model)
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda _: int(model([[1, 0]])["total"][0]), range(400)))
    assert sorted(totals) == list(range(2, 402))
    assert model.cache_statistics().misses == 1


def test_a_graph_needs_its_config(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.square(tf.compat.v1.placeholder(tf.int32, name="x"), name="y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    config = tmp_path / "config.pbtxt"
    config.write_text(
        'feed { id { node_name: "x" } shape { dim { size: 2 } } } fetch { id { node_name: "y" } }'
    )
    assert wootz.load(tmp_path / "graph.pb", config=config)([3, 4])[0].tolist() == [9, 16]


def test_a_librarys_variables_start_uninitialised(tmp_path):
    from wootz._tensorflow.tracing import library_of

    fill = tf.function(lambda dims, v: v.assign(tf.fill(dims, 7)))
    library = library_of(
        fill.get_concrete_function(tf.constant([1]), tf.Variable([0], shape=[None])).inference_fn
    )
    (tmp_path / "library.pb").write_bytes(library.SerializeToString())
    model = wootz.load(tmp_path / "library.pb", function=library.function[0].signature.name)
    assert (model.inputs[0].is_constant, dict(model.variables)) == (True, {"v": None})
    model([3])
    assert model.variables["v"].tolist() == [7, 7, 7]


def test_stablehlo_takes_arrays_of_any_layout(tmp_path):
    model, x = wootz.load(write_program(tmp_path)), np.arange(8, dtype=np.float32).reshape(4, 2)
    for array in [x, x[::-2], np.asfortranarray(x), x.astype(">f4"), x[:0]]:
        np.testing.assert_array_equal(model(array, by=array)["product"], array * array)
    assert wootz.load(write_program(tmp_path), function="negate")(2)[0] == -2


def test_outputs_are_the_callers_own(tmp_path):
    model = wootz.load(write_program(tmp_path))
    for _ in range(2):
        product, fixed = model([[2, 3]], [[2, 3]])
        assert (product.tolist(), fixed.tolist()) == ([[4, 9]], [1, 2])
        product[:] = fixed[:] = 0


def test_bfloat16_uses_ml_dtypes(tmp_path):
    x = np.array([[1.5, -2]], ml_dtypes.bfloat16)
    product, _ = wootz.load(write_program(tmp_path, "bf16"))(x, x.view("V2"))
    assert (product.dtype, product.tolist()) == (x.dtype, [[2.25, 4]])


def test_wrong_calls_say_what_is_wrong(tmp_path):
    model, x = wootz.load(write_program(tmp_path, "i32")), np.ones((1, 2), np.int32)
    for args, kwargs, error, message in [
        ([x], {}, TypeError, r"the inputs are \(x, by\), not \(1 by position\)"),
        ([x, x, x], {}, TypeError, "3 by position"),
        ([x], {"x": x}, TypeError, "1 by position, x"),
        ([x, [["a", "b"]]], {}, TypeError, "`by` must be an array of numbers"),
        (
            [x, [[1.5, 2]]],
            {},
            wootz.Error,
            r"`by` of `main` should be a tensor<\?x2xi32>, but is a tensor<1x2xf64>",
        ),
        ([x, x.astype(np.int64)], {}, wootz.Error, "but is a tensor<1x2xi64>"),
        ([x, [[2**40, 1]]], {}, OverflowError, "int32"),
        ([x, np.ones((3, 2), np.int32)], {}, wootz.Error, "scale i32.mlir:4"),
    ]:
        with pytest.raises(error, match=message):
            model(*args, **kwargs)
    with pytest.raises(KeyError, match="there are product, fixed"):
        model(x, x)["sum"]
    with pytest.raises(OSError, match="absent"):
        wootz.load(tmp_path / "absent")


WITHOUT_FRAMEWORKS = """
import json, sys
sys.modules.update(dict.fromkeys(["tensorflow", "jax", "jaxlib", "keras", "ml_dtypes"]))
import numpy as np, wootz
halves = np.array([[0x3FC0, 0x4000]], np.uint16).view("V2")
product = wootz.load(sys.argv[2])(halves, halves)[0]
print(json.dumps([wootz.load(sys.argv[1])([[1, 1]])["total"].tolist(), product.view(np.uint16).tolist()]))
"""


def test_it_needs_neither_tensorflow_nor_jax(saved_model, tmp_path):
    command = [sys.executable, "-c", WITHOUT_FRAMEWORKS, saved_model, write_program(tmp_path, "bf16")]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(printed) == [[2, 3], [[0x4010, 0x4080]]]


@pytest.mark.parametrize(
    ("declared", "is_accepted"), [("bf16", True), ("f16", False), ("ui16", False), ("f8E5M2", False)]
)
def test_a_void_array_stands_only_for_a_type_that_numpy_lacks(tmp_path, declared, is_accepted):
    ty, program, file = f"tensor<2x{declared}>", tmp_path / "same.mlir", tmp_path / "x.npy"
    program.write_text(f"func.func @main(%x: {ty}) -> {ty} {{ return %x : {ty} }}")
    np.save(file, void := np.frombuffer(bytes([0x80, 0x3F, 0xC8, 0x42]), "V2"))
    if is_accepted:
        assert wootz.load(program)(void)[0].tolist() == [1, 100]
        assert "100.0]" in succeeds("run", program, "--input", file)
    else:
        with pytest.raises(TypeError, match="V2"):
            wootz.load(program)(void)
        assert "it is a void array" in fails("run", program, "--input", file)


def test_packed_weights_follow_their_variable(tmp_path):
    rng, module = np.random.default_rng(0), tf.Module()
    x, first, second = (rng.integers(-4, 5, shape).astype(np.float32) for shape in [(5, 64), *[(96, 64)] * 2])
    module.w = tf.Variable(first)
    spec = tf.TensorSpec([None, 64])
    module.apply = tf.function(lambda x: tf.matmul(x, module.w, transpose_b=True), input_signature=[spec])
    tf.saved_model.save(module, str(tmp_path), module.apply)
    model = wootz.load(tmp_path)
    for weights in [first, second]:
        # One row takes the variable as it lies, and more take its packed copy.
        for rows in [x, x[:1], x[:3], x]:
            np.testing.assert_array_equal(model(rows)[0], rows @ weights.T)
        np.testing.assert_array_equal(model.variables[0], weights)
        model.variables[0] = second
