"""Write the models in this folder, and what TensorFlow answers for them. Run it where TensorFlow is installed."""

import collections
import json
import os
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
os.chdir(Path(__file__).parent)
for name in ("objects", "session"):
    shutil.rmtree(name, ignore_errors=True)
Path("words.txt").write_text("one\ntwo\nthree\n")
Pair = collections.namedtuple("Pair", "low high")
X = np.linspace(-1, 2, 6, dtype="f").reshape(2, 3)


class Objects(tf.Module):
    def __init__(self):
        self.w = tf.Variable([1.0, 2.0, 3.0], name="w")
        self.parts = {"rest": [None, tf.Variable(5, trainable=False)]}
        self.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        self.counts.insert(["a", "b"], tf.constant([1, 2], tf.int64))

    @tf.function
    def __call__(self, x, scale=1, *, negate=False):
        return Pair(-x if negate else x, {"y": x * scale})

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def steep(self, x):
        @tf.custom_gradient
        def scaled(x):
            y = tf.exp(x) * self.w
            return y, lambda dy, variables: (dy * y * 10 + x, [tf.reduce_sum(dy, 0) * 7])

        return scaled(x * 2)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def count(self, keys):
        self.counts.insert(keys, self.counts.lookup(keys) + 1)
        return self.counts.lookup(keys)

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None])])
    def doubled(self, rows):
        return rows * 2

    @tf.function
    def bump(self, variable, by):
        return variable.assign_add(by)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def read(self, path):
        return tf.io.read_file(path)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def write(self, path):
        tf.io.write_file(path, "written")


objects = Objects()
objects(X), objects(X, 3, negate=True), objects(X.astype("i")), objects.bump(tf.Variable(1.0), tf.constant(1.0))
tf.saved_model.save(objects, "objects")

v1.disable_control_flow_v2()
v1.disable_resource_variables()
with tf.Graph().as_default(), v1.Session() as session:
    x, words = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.string, [None], "words")
    flag = v1.placeholder(tf.bool, [], "flag")
    w = v1.get_variable("w", initializer=np.eye(3, dtype="f") + 0.25)
    split = v1.get_variable(
        "split", [4, 3], initializer=v1.random_normal_initializer(seed=1), partitioner=v1.fixed_size_partitioner(2)
    )
    calls = v1.Variable(0, trainable=False, name="calls")

    def counted():
        with tf.control_dependencies([v1.assign_add(calls, 1)]):
            return x @ w, v1.cond(tf.reduce_sum(x) > 0, lambda: x + 1, lambda: x - 1)

    first, second = v1.cond(flag, counted, lambda: (x, x * 2))
    chosen = v1.cond(flag, lambda: first + second, lambda: first - second)
    scanned = tf.scan(lambda state, row: tf.tanh(state[None] @ w + row)[0], x, tf.zeros(3))

    def outer(i, total):
        inner = v1.while_loop(
            lambda j, t: j < i, lambda j, t: (j + 1, v1.cond(j > 0, lambda: t * 2, lambda: t + x)), (0, total)
        )
        return i + 1, inner[1]

    looped = v1.while_loop(lambda i, total: i < 4, outer, (0, x))[1]
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1), -1)
    loss = tf.reduce_sum((chosen @ w) ** 2)
    v1.train.AdamOptimizer().minimize(tf.reduce_sum(scanned) + loss)  # which no signature needs
    plain = tf.reduce_sum((x @ w) ** 2)
    with tf.control_dependencies([v1.train.AdamOptimizer(0.1).minimize(plain)]):
        trained = w.read_value()
    outputs = {
        "chosen": chosen,
        "scanned": scanned,
        "looped": looped,
        "split": tf.convert_to_tensor(split),
        "ids": table.lookup(words),
    }
    session.run([v1.global_variables_initializer(), v1.tables_initializer()])
    predict, builder = v1.saved_model.predict_signature_def, v1.saved_model.Builder("session")
    signatures = {
        "serving_default": predict({"x": x, "the flag": flag, "words": words}, outputs),
        "train": predict({"x": x}, {"w": trained, "calls": tf.identity(calls)}),
    }
    assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
    builder.add_meta_graph_and_variables(session, ["serve"], signatures, assets, main_op=v1.tables_initializer())
    builder.save()
    answers = [session.run(outputs, {x: X, flag: value, words: ["two", "six"]}) for value in (False, True)]
    answers.append(session.run({"w": trained, "calls": calls}, {x: X}))
Path("session.json").write_text(json.dumps(answers, default=lambda value: value.tolist()))
Path("words.txt").unlink()
