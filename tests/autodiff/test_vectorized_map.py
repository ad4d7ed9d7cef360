"""`tf.vectorized_map`, where lanes differ in more than their floats. The table of ops checks each batching rule."""

import numpy as np
import pytest

import tensorbrook as tf

GRIDS = np.arange(36.0).reshape(3, 4, 3)
INDICES = np.array([2, 0, 1], np.int32)
TABLE = tf.Variable(GRIDS[0])


def embedding_gradient(x, i):
    with tf.GradientTape() as tape:
        y = tf.gather(TABLE, [i, 3]) * x[:2]
    return tf.convert_to_tensor(tape.gradient(y, TABLE))


PER_LANE = {
    "index": lambda x, i: x[i],
    "indices": lambda x, i: x[-i, i] + x[:, i],
    "shared_index": lambda x, i: tf.constant(GRIDS)[:, i],
    "crop": lambda x, i: tf.slice(x, [i, 1], [2, 2]),
    "gather": lambda x, i: tf.gather(x, [i, 0], axis=1),
    "gather_nd": lambda x, i: tf.gather_nd(x, [[i, 1], [0, i]]),
    "scatter": lambda x, i: tf.tensor_scatter_nd_add(x, [[i], [0]], x[:2]),
    "segments": lambda x, i: tf.math.unsorted_segment_sum(x, [i, -1, 0, i], 3),
    "one_hot": lambda x, i: tf.one_hot(i, 3),
    "embedding": embedding_gradient,
    "case": lambda x, i: tf.switch_case(i, [lambda: x, lambda: -x, lambda: x * x]),
    "guarded": lambda x, i: tf.cond(i > 0, lambda: 6 // i, lambda: -1),
    "loop": lambda x, i: tf.while_loop(lambda k, y: k < i, lambda k, y: (k + 1, y * 2), (0, x))[1],
    "shape": lambda x, i: tf.reshape(x, [tf.size(x)]),
}


def by_loop(f):
    return np.stack([f(tf.constant(x), tf.constant(i)) for x, i in zip(GRIDS, INDICES, strict=True)])


@pytest.mark.parametrize("f", PER_LANE.values(), ids=PER_LANE)
@pytest.mark.parametrize("rows", [3, None])
def test_lanes_with_their_own_indices_need_no_loop(f, rows):
    def mapped(x, i):
        return tf.vectorized_map(lambda pair: f(*pair), (x, i), fallback_to_while_loop=False)

    signature = [tf.TensorSpec([rows, 4, 3], tf.float64), tf.TensorSpec([rows], tf.int32)]
    run = mapped if rows else tf.function(mapped, input_signature=signature)
    np.testing.assert_array_equal(run(GRIDS, INDICES), by_loop(f))


def test_an_op_with_no_rule_runs_in_a_loop_or_is_refused(caplog):
    def f(x, i):
        return tf.reduce_sum(x[: i + 1])

    np.testing.assert_array_equal(tf.vectorized_map(lambda pair: f(*pair), (GRIDS, INDICES)), by_loop(f))
    assert "StridedSlice cannot be vectorised" in caplog.text
    with pytest.raises(ValueError, match=r"(?s)fallback_to_while_loop.*x\[: i \+ 1\]"):
        tf.vectorized_map(lambda pair: f(*pair), (GRIDS, INDICES), fallback_to_while_loop=False)


def test_a_bad_index_does_not_reach_into_another_lane():
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.vectorized_map(lambda i: tf.math.unsorted_segment_sum([1.0], [i], 2), INDICES)


def test_each_lane_has_its_own_random_numbers_and_updates():
    total = tf.Variable(0)

    def f(i):
        total.assign_add(i + 1)
        return tf.random.uniform([])

    assert len(set(tf.vectorized_map(lambda _: tf.random.uniform([]), INDICES).numpy())) == 3
    assert len(set(tf.vectorized_map(f, INDICES, warn=False).numpy())) == 3
    assert int(total) == 6


def test_maps_nest_and_may_be_empty():
    table = tf.vectorized_map(lambda i: tf.vectorized_map(lambda j: i * 10 + j, INDICES), INDICES)
    np.testing.assert_array_equal(table, INDICES[:, None] * 10 + INDICES)
    assert tf.vectorized_map(lambda x: tf.reshape(x, [-1]), GRIDS[:0]).shape == (0, 12)
