"""Sparse tensors going into and out of functions, branches, loops and sessions."""

import pickle

import numpy as np
import pytest

import tensorbrook as tf


def dense(x):
    return tf.sparse.to_dense(x).numpy().tolist()


def row(*values):
    return tf.sparse.from_dense([values])


def test_one_trace_serves_a_signature():
    @tf.function(input_signature=[tf.SparseTensorSpec([None, 2], tf.int32)])
    def doubled(x):
        y = tf.sparse.concat(1, [x, x])
        assert y.shape.as_list() == [None, 4]
        return y

    assert dense(doubled(row(0, 1))) == [[0, 1, 0, 1]]
    assert dense(doubled.get_concrete_function()(tf.sparse.eye(2, dtype=tf.int32))) == [[1, 0, 1, 0], [0, 1, 0, 1]]
    assert doubled.experimental_get_tracing_count() == 1
    with pytest.raises(TypeError, match="must match"):
        doubled(row(1, 2, 3))


def test_dense_shape_is_not_baked_into_a_shared_trace():
    for densify in (tf.function(tf.sparse.to_dense), tf.function(tf.sparse.to_dense, reduce_retracing=True)):
        for width in (1, 2, 3, 2, 1):
            assert densify(tf.SparseTensor([[0]], [1], [width])).shape == (width,)


def with_cond(flag, a, b):
    return tf.cond(flag, lambda: a, lambda: b)


def with_if(flag, a, b):
    if flag:
        return a
    return b


@pytest.mark.parametrize("choose", [with_cond, with_if])
def test_branches_may_differ_in_shape(choose):
    chosen = tf.function(lambda *arguments: tf.sparse.to_dense(choose(*arguments)))
    assert chosen(tf.constant(False), row(1, 0), row(0, 2, 3)).numpy().tolist() == [[0, 2, 3]]


def with_while_loop(x, steps, invariant=None):
    def body(step, y):
        return step + 1, tf.sparse.concat(1, [y, x])

    return tf.while_loop(lambda step, _: step < steps, body, (0, x), invariant and (tf.TensorShape([]), invariant))[1]


def with_for(x, steps):
    y = x
    for _ in tf.range(steps):
        y = tf.sparse.concat(1, [y, x])
    return y


@pytest.mark.parametrize("grow", [with_while_loop, with_for])
def test_loop_may_change_the_shape_and_has_a_gradient(grow):
    @tf.function
    def grown(x, steps):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sparse.to_dense(grow(x, steps))
        return y, tape.gradient(y, x.values)

    y, gradient = grown(row(0.0, 5.0), tf.constant(2))
    assert (y.numpy().tolist(), gradient.numpy().tolist()) == ([[0, 5] * 3], [3])


def test_invariant_keeps_lengths_known():
    def traced(invariant):
        function = tf.function(lambda x: with_while_loop(x, tf.constant(2), invariant))
        return function.get_concrete_function(row(1, 0)).structured_outputs.shape.as_list()

    assert traced(tf.SparseTensorSpec([1, None], tf.int32)) == [1, None]
    assert traced(tf.TensorShape([2])) == [None, None]
    with pytest.raises(ValueError, match="invariant"):
        traced(tf.SparseTensorSpec([7, None], tf.int32))


@pytest.mark.parametrize("run", [lambda f: f, tf.function], ids=["eager", "traced"])
def test_map_fn_over_rows(run):
    x = tf.sparse.from_dense([[0, 1, 2], [0, 0, 0], [3, 0, 0]])
    mapped = run(lambda x: (tf.map_fn(tf.square, x), tf.map_fn(tf.sparse.reduce_sum, x, fn_output_signature=tf.int32)))
    squares, sums = mapped(x)
    assert (dense(squares), sums.numpy().tolist()) == ([[0, 1, 4], [0, 0, 0], [9, 0, 0]], [3, 0, 3])


def test_session_feeds_and_fetches_a_graph_that_was_exported():
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32, [None, 2], name="x")
        flipped = v1.sparse_transpose(v1.sparse_add(x, x, thresh=0))
        tf.identity(v1.sparse_reduce_sum(flipped, reduction_axes=1), name="y")
        value = flipped.eval({x: v1.SparseTensorValue([[0, 1]], [3.0], [5, 2])})
        assert [part.tolist() for part in value] == [[[1, 0]], [6], [2, 5]]
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph.as_graph_def(), name="")
        feeds = {"x/indices:0": [[0, 1]], "x/values:0": [3.0], "x/shape:0": [5, 2]}
        np.testing.assert_array_equal(session.run("y:0", feeds), [0, 6])


def test_spec_and_pickle():
    x = row(0, 4)
    assert tf.type_spec_from_value(x) == tf.SparseTensorSpec([1, 2], tf.int32)
    assert dense(pickle.loads(pickle.dumps(x))) == [[0, 4]]


def test_print(capsys):
    tf.print("x:", row(0, 4))
    assert "SparseTensor(indices=[[0 1]], values=[4], shape=[1 2])" in capsys.readouterr().err
