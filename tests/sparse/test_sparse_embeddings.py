"""Lookups of sparse ids, and sums over sparse segments."""

import numpy as np
import pytest

import tensorbrook as tf

TABLE = np.float32([[1, 10], [2, 20], [4, 40], [8, 80]])


def entries(values):
    return tf.SparseTensor([[0, 0], [0, 1], [2, 0]], values, [4, 2])


@pytest.mark.parametrize(("combiner", "divisor"), [("sum", 1), ("mean", 7), ("sqrtn", 5)])
def test_combiners(combiner, divisor):
    result = tf.nn.embedding_lookup_sparse(TABLE, entries([1, 2, 3]), entries([3.0, 4.0, 1.0]), combiner)
    np.testing.assert_allclose(result, [(3 * TABLE[1] + 4 * TABLE[2]) / divisor, [0, 0], TABLE[3]], 1e-6)


def test_gradient_is_sparse_and_finite_at_zero_weights():
    table, weights = tf.Variable(TABLE), tf.Variable([0.0, 0.0, 2.0])
    with tf.GradientTape() as tape:
        result = tf.nn.embedding_lookup_sparse(table, entries([1, 2, 3]), entries(weights), "sqrtn")
    slices, slopes = tape.gradient(result, [table, weights])
    assert isinstance(slices, tf.IndexedSlices)
    assert tf.convert_to_tensor(slices)[:, 0].numpy().tolist() == [0, 0, 0, 1]
    assert slopes.numpy().tolist() == [0, 0, 0]


def test_safe_lookup_leaves_out_bad_entries_in_one_compiled_region():
    table = np.vstack([[np.nan, np.inf], TABLE[1:]]).astype(np.float32)  # row 0 is never asked for
    lookup = tf.function(tf.nn.safe_embedding_lookup_sparse)
    arguments = tf.constant(table), entries([-1, 2, 3]), entries([1.0, 5.0, -1.0])
    assert lookup(*arguments).numpy().tolist() == [[4, 40], [0, 0], [0, 0], [0, 0]]
    assert "NumPy" not in lookup.explain()
    assert tf.nn.safe_embedding_lookup_sparse(*arguments, default_id=1)[:, 0].numpy().tolist() == [4, 2, 2, 2]


def test_ragged_ids():
    assert tf.nn.safe_embedding_lookup_sparse(TABLE, tf.ragged.constant([[1, 2], []]))[:, 0].numpy().tolist() == [3, 0]


def test_segments():
    table = tf.Variable(TABLE)
    with tf.GradientTape(persistent=True) as tape:
        means = [tf.sparse.segment_mean(table, [3, 1, 0], [0, 0, 2], sparse_gradient=flag) for flag in (False, True)]
    assert [y[:, 0].numpy().tolist() for y in means] == [[5, 0, 1]] * 2
    assert [isinstance(tape.gradient(y, table), tf.IndexedSlices) for y in means] == [False, True]
    raw = tf.raw_ops.SparseSegmentSumWithNumSegments(data=TABLE, indices=[3, 1], segment_ids=[0, 0], num_segments=2)
    assert raw.numpy().tolist() == [[10, 100], [0, 0]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="sorted"):
        tf.sparse.segment_sum(table, [0, 1], [1, 0])


def test_shards_take_turns_in_tensorflow_1():
    result = tf.compat.v1.nn.embedding_lookup_sparse([TABLE[::2], TABLE[1::2]], entries([1, 1, 2]), None)
    assert result[:, 0].numpy().tolist() == [2, 0, 4]
