"""The ops that TensorFlow lacks are written to a GraphDef in terms of those that it has."""

import numpy as np

import tensorbrook as tf


def model(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        volume = tf.linalg.det(x)
    folded = tf.signal.overlap_and_add(tf.signal.frame(x, 2, 1), 1)
    return [tape.gradient(volume, x), tf.linalg.expm(3 * x), tf.linalg.pinv(x[:2]), folded]


def test_a_written_graph_gives_the_same_results():
    x = np.random.default_rng(8).normal(size=(3, 3))
    with tf.Graph().as_default() as graph:
        names = [tf.identity(y).name for y in model(tf.compat.v1.placeholder(tf.float64, (3, 3), "x"))]
    written = graph.as_graph_def()
    assert {"Frames", "MatrixCofactors", "MatrixExponential"}.isdisjoint(node.op for node in written.node)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(written, name="")
        results = session.run(names, {"x:0": x})
    for got, want in zip(results, model(tf.constant(x)), strict=True):
        np.testing.assert_allclose(got, want, 1e-9)
