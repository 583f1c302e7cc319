"""Makes the manual's TensorFlow files."""

import numpy as np
import tensorflow as tf


def parse(text):
    return tf.strings.to_number(text)


def signature(function, name, *spec):
    return tf.function(function).get_concrete_function(tf.TensorSpec(*spec, name=name))


module = tf.Module()
module.w = tf.Variable(tf.ones([3, 4]))
serve = signature(lambda x: {"y": x @ module.w}, "x", [None, 3])
tf.saved_model.save(
    module, "model", {"serving_default": serve, "parse": signature(parse, "text", [], tf.string)}
)
np.savez("inputs.npz", x=np.ones((2, 3), np.float32))

with tf.Graph().as_default() as graph:
    tf.nn.relu(tf.compat.v1.placeholder(tf.float32, [2], "x"), "y")
tf.io.write_graph(graph, ".", "graph.pb", as_text=False)
tf.io.write_file(
    "graph.config.pbtxt",
    'feed { id { node_name: "x" } shape { dim { size: 2 } } } fetch { id { node_name: "y" } }',
)
