"""Functions that are written as GraphDefs. Run under TensorFlow, this file records its graphs and their results.

python tests/graphs/models.py
"""

from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parent / "recorded.npz"
X = np.linspace(-1, 2, 24, dtype=np.float32).reshape(2, 3, 4)


def branches(tf, x):
    y = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.sin(x), lambda: -x)
    return tf.switch_case(tf.shape(x)[0] - 1, [lambda: y, lambda: y * x, lambda: x])


def nested_loops(tf, x):
    def inner(i, total):
        _, power = tf.while_loop(lambda j, p: j < i, lambda j, p: (j + 1, tf.tanh(p * x)), [0, x])
        return i + 1, total + tf.cond(i % 2 > 0, lambda: power, lambda: -power / 2)

    return tf.while_loop(lambda i, total: i < 4, inner, [0, tf.zeros_like(x)])[1]


def rows(tf, x):
    return tf.scan(lambda state, row: tf.tanh(state + row), x) + tf.map_fn(tf.nn.softmax, x)


def growing(tf, x):
    invariants = [tf.TensorShape([None, 3, 4])]
    return tf.while_loop(lambda y: tf.shape(y)[0] < 7, lambda y: [tf.concat([y, y * 2], 0)], [x], invariants)[0]


def calls(tf, x):
    parts = tf.function(lambda a, b: (a * b, tf.einsum("bij,bkj->bik", a, b)))
    product, gram = parts(x, x + 1)
    return gram @ parts(product, x)[0]


def effects(tf, x):
    @tf.function
    def update(handle, x):
        tf.debugging.assert_less(x, 100.0, "too large")
        tf.raw_ops.AssignVariableOp(resource=handle, value=x)
        before = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
        tf.raw_ops.AssignAddVariableOp(resource=handle, value=x * x)
        return before * tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)

    return update(tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2, 3, 4], shared_name="state"), x)


def noise(tf, x):
    def step(i, y):
        return i + 1, y + tf.raw_ops.RandomUniform(shape=[4], dtype=tf.float32, seed=3, seed2=4)

    return tf.while_loop(lambda i, y: i < 2, step, [0, x], parallel_iterations=1)[1]


def separable(tf, x):
    maps = tf.nn.depthwise_conv2d(x[..., None], tf.ones([2, 2, 1, 2]), [1, 1, 1, 1], "SAME")
    return tf.pad(maps, [[0, 0], [1, 0], [0, 0], [0, 0]])


def slope_of_a_loop(tf, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.sin(y) * x), [0, x])[1]
    return tape.gradient(y, x)


MODELS = [branches, nested_loops, rows, growing, calls, effects, noise, separable, slope_of_a_loop]


def graph_def(tf, model):
    function = tf.function(lambda x: tf.identity(model(tf, x), name="y"), autograph=False)
    return function.get_concrete_function(tf.TensorSpec([None, 3, 4], name="x")).graph.as_graph_def()


def run(tf, stored):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(stored))
        return session.run("import/y:0", {"import/x:0": X})


if __name__ == "__main__":
    import tensorflow

    recording = {}
    for model in MODELS:
        stored = graph_def(tensorflow, model).SerializeToString()
        recording[f"{model.__name__}.pb"] = np.frombuffer(stored, np.uint8)
        recording[model.__name__] = run(tensorflow, stored)
    np.savez_compressed(RECORDED, **recording)
