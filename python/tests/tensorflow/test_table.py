"""The table of ops, against TensorFlow's definitions, the documentation and the other tests."""

import ast
import itertools
import os
import re
from pathlib import Path

import pytest
import tensorflow as tf
from harness import EXERCISED
from tensorflow.python.framework import op_def_registry

from wootz import _native

PAGE = Path(__file__).parents[3] / "docs" / "tensorflow-ops.md"


class Row:
    """A signature, whose form `crates/front/tensorflow/src/table.rs` describes."""

    def __init__(self, family, signature):
        self.family = family
        self.name, inputs, defaults, outputs = re.fullmatch(
            r"(\w+)\(([^;]*)(?:; (.*))?\)(?: -> (.*))?", signature
        ).groups("")
        self.inputs = re.findall(r"(?:(\w+) )?([\w*]+)", inputs)
        self.outputs = re.findall(r"[\w*]+", outputs)
        self.defaults = dict(re.findall(r"(\w+)=(\[.*?\]|[^,]+)", defaults))

    def entry(self):
        constants = [name.partition("*")[0] for role, name in self.inputs if role in {"const", "size"}]
        return f"`{self.name}`" + (f" ({', '.join(constants)})" if constants else "")


ROWS = [Row(*row) for row in _native.tensorflow_ops()]


def ports(arguments):
    return ["*".join(filter(None, [port.name, port.number_attr, port.type_list_attr])) for port in arguments]


def attribute(text, kind):
    """The value that a default in the table stands for."""
    value = tf.compat.v1.AttrValue()
    if kind == "type":
        value.type = tf.as_dtype(text).as_datatype_enum
    elif kind == "shape" and text == "?":
        value.shape.unknown_rank = True
    elif kind == "bool":
        value.b = {"true": True, "false": False}[text]
    elif kind == "string":
        value.s = ast.literal_eval(text).encode()
    elif kind.startswith("list"):
        value.list.i.extend(ast.literal_eval(text))
    else:
        setattr(value, {"int": "i", "float": "f"}[kind], ast.literal_eval(text))
    return value


def test_no_op_has_two_rows():
    assert len({row.name for row in ROWS}) == len(ROWS)


def test_rows_agree_with_tensorflows_definitions():
    """A traced graph has every attribute, so no other test would see a wrong default."""
    ours, theirs = {}, {}
    for row in ROWS:
        # TensorFlow has since dropped the underscore of `_XlaLaunch`.
        definition = op_def_registry.get(row.name.removeprefix("_"))
        attributes = {attr.name: attr for attr in definition.attr}
        ours[row.name] = (
            [name for _, name in row.inputs],
            row.outputs,
            {name: attribute(text, attributes[name].type) for name, text in row.defaults.items()},
        )
        theirs[row.name] = (
            ports(definition.input_arg),
            ports(definition.output_arg),
            {name: attributes[name].default_value for name in row.defaults},
        )
    assert {name: (row, theirs[name]) for name, row in ours.items() if row != theirs[name]} == {}


def test_the_documentation_lists_the_table():
    """`UPDATE_EXPECT=1` rewrites the list."""
    heading = "| Family | Ops |\n| --- | --- |\n"
    prose, listed = PAGE.read_text().split(heading)
    table = "".join(
        f"| {family} | {', '.join(sorted(row.entry() for row in rows))} |\n"
        for family, rows in itertools.groupby(ROWS, lambda row: row.family)
    )
    if os.environ.get("UPDATE_EXPECT") == "1":
        PAGE.write_text(prose + heading + table)
    else:
        assert listed == table


@pytest.mark.last
def test_every_op_is_compared_with_tensorflow(request):
    files = {item.path for item in request.session.items}
    if request.config.option.keyword or files != set(Path(__file__).parent.glob("test_*.py")):
        pytest.skip("it needs the whole folder to run")
    assert " ".join(sorted({row.name for row in ROWS} - EXERCISED)) == ""
