"""What variables promise beyond their ops' values: snapshots, cheap sparse updates, and surviving bad updates."""

import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.trace.builder import GraphBuilder

Invalid = tf.errors.InvalidArgumentError


def test_repr_and_name():
    with tf.name_scope("outer"):
        variable = tf.Variable([1.0], name="w")
    assert repr(variable) == "<tf.Variable 'outer/w:0' shape=(1,) dtype=float32, numpy=array([1.], dtype=float32)>"


@pytest.mark.parametrize(
    "read", [tf.identity, lambda v: v[:], lambda v: tf.gather(v, [0, 1]), lambda v: tf.reshape(v, [2]), np.asarray]
)
def test_a_read_is_a_snapshot(read):
    variable = tf.Variable([0.0, 2.0])
    variable[0].assign(1.0)
    before = read(variable)
    variable.scatter_add(tf.IndexedSlices([5.0], [1]))
    variable.assign_add([1.0, 1.0])
    assert (np.asarray(before).tolist(), variable.numpy().tolist()) == ([1, 2], [2, 8])


def test_updates_leave_the_assigned_tensor_alone():
    tensor = tf.constant([1, 2])
    variable = tf.Variable(tensor)
    variable.assign_add(tensor).assign(tensor)[0].assign(9)
    assert (tensor.numpy().tolist(), variable.numpy().tolist()) == ([1, 2], [9, 2])


def test_sparse_reads_and_updates_copy_only_their_rows():
    table = tf.Variable(tf.zeros([1000, 1000]))
    table[0, 0].assign(1.0)
    tracemalloc.start()
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.gather(table, [3, 3]))
    table.scatter_sub(tape.gradient(loss, table))
    table[5].assign(table[3] + tf.gather(table, 0, axis=1) + tf.gather_nd(table, [0, 0]))
    table.scatter_nd_add([[5, 0]], [tf.cast(tf.shape(table)[0], tf.float32)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert table[5, :2].numpy().tolist() == [1000, -1]


@pytest.mark.parametrize(
    ("update", "error"),
    [
        (lambda v: v.assign([1.0]), ValueError),
        (lambda v: v.assign(tf.constant([1, 2])), ValueError),
        (lambda v: v.assign_add(1.0), Invalid),
        (lambda v: v.assign_sub(tf.constant([1, 2])), ValueError),
        (lambda v: v.scatter_add(tf.IndexedSlices([1.0, 1.0], [0, 2])), Invalid),
        (lambda v: v.scatter_update(tf.IndexedSlices([1.0, 1.0], [0, -1])), Invalid),
        (lambda v: v.scatter_nd_sub([[0], [2]], [1.0, 1.0]), Invalid),
        (lambda v: v[:1].assign([5.0, 6.0]), Invalid),
        (lambda v: v.__iadd__(1.0), RuntimeError),
    ],
)
def test_a_failed_update_changes_nothing(update, error):
    variable = tf.Variable([1.0, 2.0])
    with pytest.raises(error):
        update(variable)
    assert variable.numpy().tolist() == [1, 2]


def test_a_partial_shape_lets_the_value_change_size():
    variable = tf.Variable([1], shape=[None])
    assert variable.assign([1, 2]).assign_add([1, 1]).numpy().tolist() == [2, 3]
    with pytest.raises(Invalid):
        variable.assign_add([1])


def test_what_an_update_returns_follows_the_variable():
    variable = tf.Variable(1)
    result = variable.assign(2)
    assert variable.assign_add(1, read_value=False) is None
    assert (result.name, int(result + 1)) == ("UnreadVariable", 4)


def test_tapes_watch_only_trainable_variables():
    weights, frozen = tf.Variable([1.0, 2.0]), tf.Variable(3.0, trainable=False)
    with tf.GradientTape() as tape:
        loss = weights[1] * frozen
    dense, missing = tape.gradient(loss, [weights, frozen])
    assert (dense.numpy().tolist(), missing) == ([0, 3], None)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))])
def test_copies_are_independent(duplicate):
    variable = tf.Variable([1, 2], name="count", trainable=False)
    variable[0].assign(3)
    other = duplicate(variable)
    variable[0].assign(4)
    other[1].assign(5)
    assert (other.name, other.trainable) == ("count:0", False)
    assert (variable.numpy().tolist(), other.numpy().tolist()) == ([4, 2], [3, 5])


def test_updates_from_many_threads_are_all_kept():
    total = tf.Variable(tf.zeros([5000]))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: total.assign_add(tf.ones([5000])), range(200)))
    assert set(total.numpy()) == {200}


def test_a_variable_made_while_tracing_has_its_value_at_once():
    with GraphBuilder("f").tracing() as builder:
        made = [tf.Variable(tf.ones([2]) * 3), tf.Variable(lambda: tf.range(2.0))]
        with pytest.raises(TypeError, match="argument"):
            tf.Variable(builder.argument(tf.constant(1).type))
    assert [v.ref() for v in builder.created_variables] == [v.ref() for v in made]
    assert [v.numpy().tolist() for v in made] == [[3, 3], [0, 1]]
