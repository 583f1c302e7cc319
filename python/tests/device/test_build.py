"""Executables that `wootz build --device` writes, and `wootz run` loads."""

import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from plugins import program, run, wootz

from wootz import Error, load

MODEL = Path(__file__).with_name("accumulate.pbtxt")
# What `build()` wrote on the mock plugin when the format was new. It must load for ever, so never renew it.
FORMAT_1 = Path(__file__).with_name("format_1.wootz")
DICE = Path(__file__).with_name("dice.pbtxt")
# Likewise, of `DICE`.
FORMAT_1_DICE = Path(__file__).with_name("format_1_dice.wootz")
# Likewise, of `element_types.mlir`, and of `variables.pbtxt` with [1, 0, 100] in each variable.
FORMAT_1_ELEMENT_TYPES = Path(__file__).with_name("format_1_element_types.wootz")
FORMAT_1_VARIABLES = Path(__file__).with_name("format_1_variables.wootz")
# What `FORMAT_1` holds, as the first writer of format 2 wrote it. So is `format_2_element_types.wootz`.
FORMAT_2 = Path(__file__).with_name("format_2.wootz")
INPUTS = {"x": np.float32([1, 2]), "shape": np.int32([2, 1])}
VARIABLES = {"var.scale": np.float32(10), "var.total": np.float32([100, 200])}
RESULTS = {"sums": [[110], [220]], "var.total": [110, 220]}


def build():
    np.savez("examples.npz", **INPUTS, **VARIABLES)
    return ["build", MODEL, "--name", "built", "--input", "examples.npz"]


def test_an_executable_runs_on_the_plugin_that_built_it(device):
    assert wootz(*build(), "--device", device).printed() == "wrote ./built.wootz\n"
    assert wootz(*run("built.wootz", **INPUTS), "--device", device).results() == RESULTS

    model = load("built.wootz", device=device)
    model(**INPUTS)
    with pytest.raises(Error, match="fit"):
        model(-INPUTS["x"], INPUTS["shape"])
    assert model(**INPUTS)["sums"].tolist() == [[120], [240]]
    assert model.variables["total"].tolist() == [120, 240]


def test_building_for_a_topology_needs_no_device(mock):
    mock(*build(), "--topology", "mock:2x2", "--out", "new/folder", fault="client").printed()
    assert mock(*run("new/folder/built.wootz", **INPUTS)).results() == RESULTS
    assert not Path("programs.mlir").exists()
    error = mock(*build(), "--topology", "mock:9x9").error()
    assert error.endswith("cannot compile for the topology `mock:9x9`: no such topology")


def test_stablehlo_keeps_the_names_that_run_gives_its_results(mock):
    text = """
    func.func @main(%x: tensor<?xi32>, %unused: tensor<i32>)
        -> (tensor<?xi32> {jax.result_info = "result[0]"}, tensor<i32>) {
      %seven = stablehlo.constant dense<7> : tensor<i32>
      return %x, %seven : tensor<?xi32>, tensor<i32>
    }"""
    command = ["build", program(text), "--name", "built"]
    error = wootz(*command, "--device", mock.device).error()
    assert error == "input `x` is a tensor<?xi32>: give --shape, or --input"
    mock(*command, "--shape", "x=2").printed()
    results = mock(*run("built.wootz", arr_0=np.int32([1, 2]), arr_1=np.int32(0))).results()
    assert results == {"arr_0": [1, 2], "arr_1": 7}


def test_an_executable_keeps_the_streams_of_its_random_ops(device):
    wootz("build", DICE, "--name", "built", "--device", device).printed()
    model = load("built.wootz", device=device)
    draw = tf.function(lambda: tf.raw_ops.RandomUniform(shape=[3], dtype=tf.float32, seed=4, seed2=9))
    calls = [model() for _ in range(3)]
    np.testing.assert_array_equal([call["seeded"] for call in calls], [draw() for _ in calls])
    assert len({call["unseeded"].tobytes() for call in calls}) == 3


def test_the_first_format_still_draws(mock):
    first, second = (mock("run", FORMAT_1_DICE, "--output", "results.npz").results() for _ in range(2))
    assert first["unseeded"] != second["unseeded"] and all(0 <= x < 1 for x in first["unseeded"])


@pytest.mark.parametrize("file", [FORMAT_1, FORMAT_2], ids=lambda file: file.stem)
def test_every_format_still_loads(mock, file):
    assert mock(*run(file, **INPUTS)).results() == RESULTS
    assert "fit" in mock(*run(file, **INPUTS | {"x": np.float32([-1, 2])})).error()
    assert "an executable for the topology `mock:2x2`" in wootz("info", file).printed()


def test_the_first_format_still_has_every_element_type(mock):
    declared = re.findall(r"%x\d+: ([^,\n]+)", Path(__file__).with_name("element_types.mlir").read_text())
    *tensors, token = re.findall(r"x\d+: (.+)", wootz("info", FORMAT_1_ELEMENT_TYPES).printed())
    assert tensors == declared[:-1] and declared[-1] in token
    mock("run", FORMAT_1_VARIABLES, "--output", "results.npz").printed()
    with np.load("results.npz") as results:
        assert len(results) == 14
        for name, array in results.items():
            expected = np.array([1, 0, 100]).astype(name.removesuffix("_value"))
            np.testing.assert_array_equal(array, expected, strict=True)


def test_an_executable_takes_only_what_it_was_built_for(mock):
    error = mock(*run(FORMAT_1, **INPUTS | {"shape": np.int32([1, 2])})).error()
    assert error.startswith("the executable was built for `shape` to be the tensor<2xi32> [2, 1], but it is")
    assert "should be a tensor<2xf32>" in mock(*run(FORMAT_1, **INPUTS | {"x": np.float32([1])})).error()
    error = wootz(*run(FORMAT_1, **INPUTS)).error()
    assert error == "the executable was built for the topology `mock:2x2`: name that device to run it"
    error = mock(*run(FORMAT_1, **INPUTS), fault="load").error()
    assert error.endswith("built for the topology `mock:2x2`: it is for another chip")


@pytest.mark.parametrize(
    "command", [["explain"], ["run", "--verify"], ["build", "--name", "built"]], ids=" ".join
)
def test_an_executable_cannot_be_compiled_again(command):
    error = wootz(*command, FORMAT_1_VARIABLES).error()
    assert error == "the executable was built for the topology `mock:2x2`: name that device to run it"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-1], "the saved executable is damaged"),
        (lambda data: data.replace(b"total", b"tutal"), "the saved executable is damaged"),
        (
            lambda data: data.replace(b"format 1", b"format 9"),
            "its format is that of a later version of Wootz",
        ),
    ],
)
def test_a_file_that_cannot_be_read(change, message):
    Path("changed.wootz").write_bytes(change(FORMAT_1.read_bytes()))
    assert wootz("info", "changed.wootz").error() == f"cannot read changed.wootz: {message}"


@pytest.mark.parametrize(
    "flags", [["--topology", "v5e:2x2"], ["--device", "pjrt:any.so", "--cpp-class", "Name"]], ids=" ".join
)
def test_flags_for_a_device_and_for_a_library_do_not_mix(flags):
    assert wootz("build", MODEL, "--name", "built", *flags).status == 2


def test_a_plugin_that_is_too_old_for_topologies(mock):
    error = mock(*build(), "--topology", "mock:2x2", fault="short").error()
    assert error.endswith("the plugin has no function PJRT_TopologyDescription_Create")
