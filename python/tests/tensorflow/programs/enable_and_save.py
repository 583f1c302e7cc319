"""Enables Wootz after XLA has run, with two devices, and saves models into the folder that it is given."""

import sys

import keras
import numpy as np
import tensorflow as tf

import wootz

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


def is_on_wootz(pick):
    """XLA clamps an index, and TensorFlow's own kernel has other words."""
    try:
        pick(tf.constant(7))
    except tf.errors.InvalidArgumentError as error:
        return "node `" in error.message
    return False


class Module(tf.Module):
    def __init__(self, compiled):
        self.w = tf.Variable([1.0, 2.0, 3.0])
        self.pick = compiled(lambda i: tf.gather(self.w, i) ** 2)
        self.nested = tf.function(lambda i: self.pick(i) + 1)

        @tf.function
        def slope(i):
            with tf.GradientTape() as tape:
                y = self.pick(i)
            return tf.convert_to_tensor(tape.gradient(y, self.w))

        self.slope = slope

    def save(self, name):
        # These are traced for launches, and the others anew for saving.
        signatures = {
            key: getattr(self, key).get_concrete_function(tf.constant(1))
            for key in ("pick", "nested", "slope")
        }
        tf.saved_model.save(self, f"{sys.argv[1]}/{name}", signatures)


early = Module(tf.function(jit_compile=True))
outermost = tf.function(lambda i: early.nested(i))
assert not any(map(is_on_wootz, [early.pick, early.nested, outermost]))

wrapped = Module(wootz.function)
wrapped.save("wrapped")
assert is_on_wootz(wrapped.nested) and not is_on_wootz(early.nested)

wootz.tensorflow.enable()
assert all(map(is_on_wootz, [early.pick, early.nested, outermost]))
assert not is_on_wootz(Module(tf.function).pick)
late = Module(tf.function(jit_compile=True))
late.save("enabled")
assert is_on_wootz(late.nested)

loaded = tf.saved_model.load(f"{sys.argv[1]}/enabled")
assert all(map(is_on_wootz, [loaded.pick, loaded.nested, lambda i: loaded.signatures["nested"](i=i)]))
with tf.GradientTape() as tape:
    y = loaded.nested(tf.constant(1))
assert tf.convert_to_tensor(tape.gradient(y, loaded.w)).numpy().tolist() == [0, 4, 0]

model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, kernel_initializer="ones")])
model.compile("sgd", "mse", jit_compile=True)
model.predict(np.ones((1, 2)), verbose=0)
model.export(f"{sys.argv[1]}/keras", verbose=False)

strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    scale = tf.Variable(2.0)
    total = tf.Variable(
        0.0, synchronization=tf.VariableSynchronization.ON_READ, aggregation=tf.VariableAggregation.SUM
    )
add = wootz.function(lambda x: total.assign_add(x * scale))
parts = strategy.experimental_distribute_values_from_function(
    lambda replica: tf.constant(1.0 + replica.replica_id_in_sync_group)
)
strategy.run(add, (parts,))
tf.function(lambda: strategy.run(add, (parts,)))()
tf.function(lambda: strategy.run(lambda x: add(x), (parts,)))()
assert [float(part) for part in strategy.experimental_local_results(total)] == [6, 12]
assert sum(add.cache_statistics()[:2]) == 4
