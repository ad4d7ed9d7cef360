"""Ragged tensors in ordinary functions: eagerly, and traced with the number of rows unknown."""

import math
import sys

import numpy as np
import pytest

import tensorbrook as tf

Ragged, constant = tf.RaggedTensor, tf.ragged.constant
A = constant([[1.0, 2.0, 3.0], [], [4.0]])
DEEP = constant([[[1, 2], [3]], [], [[4], [], [5, 6]]])
PAIRS = constant([[[1, 2], [3, 4]], [], [[5, 6]]], ragged_rank=1)
IDS = constant([[2, 0], [], [0]])
COLUMN = np.float32([[10], [20], [30]])

CASES = {
    "to_tensor": (A, lambda x: x.to_tensor(-1, shape=[None, 2]), [[1, 2], [-1, -1], [4, -1]]),
    "without padding": (A, lambda x: Ragged.from_tensor(x.to_tensor(), padding=0), [[1, 2, 3], [], [4]]),
    "through sparse": (A, lambda x: Ragged.from_sparse(x.to_sparse()), [[1, 2, 3], [], [4]]),
    "sparse indices": (DEEP, lambda x: x[2:].to_sparse().indices, [[0, 0, 0], [0, 2, 0], [0, 2, 1]]),
    "row ids": (A, lambda x: Ragged.from_value_rowids(x.values, x.value_rowids(), 4), [[1, 2, 3], [], [4], []]),
    "inner lengths": (DEEP, lambda x: x.row_lengths(2), [[2, 1], [], [1, 0, 2]]),
    "merge": (PAIRS, lambda x: x.merge_dims(1, 2), [[1, 2, 3, 4], [], [5, 6]]),
    "row": (DEEP, lambda x: x[-1, 1:], [[], [5, 6]]),
    "slices": (DEEP, lambda x: x[::2, -1:, ::-1], [[[3]], [[6, 5]]]),
    "uniform index": (PAIRS, lambda x: x[..., 1], [[2, 4], [], [6]]),
    "column": (A, lambda x: COLUMN + x, [[11, 12, 13], [], [34]]),
    "stretched rows": (A, lambda x: x[:1] * COLUMN[:2], [[10, 20, 30], [20, 40, 60]]),
    "new inner axis": (A, lambda x: x[..., None] * [1, -1], [[[1, -1], [2, -2], [3, -3]], [], [[4, -4]]]),
    "by keyword": (A, lambda x: tf.cast(x=tf.maximum(y=x, x=2), dtype=tf.int8), [[2, 2, 3], [], [4]]),
    "where": (A, lambda x: tf.where(x > 2, x, COLUMN), [[10, 10, 3], [], [4]]),
    "coordinates": (A, lambda x: tf.where(x > 2), [[0, 2], [2, 0]]),
    "sum of rows": (A, lambda x: tf.reduce_sum(x, 1), [6, 0, 4]),
    "sum across rows": (DEEP, lambda x: tf.reduce_sum(x, 0), [[5, 2], [3], [5, 6]]),
    "max of the middle": (DEEP, lambda x: tf.reduce_max(x, 1, keepdims=True), [[[3, 2]], [[]], [[5, 6]]]),
    "mean of two axes": (PAIRS, lambda x: tf.reduce_mean(x[::2], [1, 2]), [2.5, 5.5]),
    "all": (A, lambda x: tf.reduce_all(x > 1, -1), [False, True, True]),
    "cumsum": (A, lambda x: tf.cumsum(x, 1, exclusive=True), [[0, 1, 3], [], [0]]),
    "softmax": (A, lambda x: tf.nn.softmax(x[:, :2] * 0 + 1000), [[0.5, 0.5], [], [1]]),
    "segments": (A, lambda x: tf.math.unsorted_segment_sum(x, [1, 0, 1], 2), [[], [5, 2, 3]]),
    "bincount": (IDS, lambda x: tf.math.bincount(x, axis=-1), [[1, 0, 1], [0, 0, 0], [1, 0, 0]]),
    "concat": (A, lambda x: tf.concat([x, COLUMN], 1), [[1, 2, 3, 10], [20], [4, 30]]),
    "stack": (IDS, lambda x: tf.stack([x, x[:, 1:]], 1), [[[2, 0], [0]], [[], []], [[0], []]]),
    "tile": (IDS, lambda x: tf.tile(x[::2], [2, 2]), [[2, 0, 2, 0], [0, 0]] * 2),
    "squeeze": (IDS, lambda x: tf.squeeze(tf.expand_dims(tf.reverse(x, [1]), 1), [1]), [[0, 2], [], [0]]),
    "gather by": (IDS, lambda x: tf.gather(COLUMN, x), [[[30], [10]], [], [[10]]]),
    "gather in rows": (A, lambda x: tf.gather(x, IDS, batch_dims=1), [[3, 1], [], [4]]),
    "gather_nd": (DEEP, lambda x: tf.gather_nd(x, [[2, 2], [0, 1]]), [[5, 6], [3]]),
    "mask": (A, lambda x: tf.ragged.boolean_mask(x, x != 2), [[1, 3], [], [4]]),
    "partitions": (A, lambda x: tf.ragged.stack_dynamic_partitions(x, [1, 0, 1], 2), [[[]], [[1, 2, 3], [4]]]),
    "products": (PAIRS, lambda x: tf.matmul(x, x, transpose_b=True), [[[5, 11], [11, 25]], [], [[61]]]),
    "shape": (A, lambda x: tf.reshape(tf.range(tf.size(x)), tf.shape(x)), [[0, 1, 2], [], [3]]),
    "cross": (IDS, lambda x: tf.ragged.cross([x, [["a"], ["b"], ["c"]]]), [[b"2_X_a", b"0_X_a"], [], [b"0_X_c"]]),
    "map": (DEEP, lambda x: tf.map_fn(lambda row: row[::-1], x), [[[3], [1, 2]], [], [[5, 6], [], [4]]]),
    "map of no rows": (A, lambda x: tf.map_fn(lambda row: row * 2, x[:0]), []),
}


def listed(x):
    return x.to_list() if isinstance(x, Ragged) else x.numpy().tolist()


@pytest.mark.parametrize(("x", "function", "expected"), CASES.values(), ids=CASES)
def test_result_eagerly_and_traced(x, function, expected, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_COMPILE", "0")
    spec = tf.RaggedTensorSpec([None, *x.shape[1:]], x.dtype, x.ragged_rank)
    assert listed(function(x)) == expected
    assert listed(tf.function(function, input_signature=[spec], autograph=False)(x)) == expected


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda: constant([[1], 2]), ValueError, "nesting depth"),
        (lambda: Ragged.from_row_splits([1, 2], [0, 1]), tf.errors.InvalidArgumentError, "as many values"),
        (lambda: Ragged.from_value_rowids([1, 2], [1, 0]), tf.errors.InvalidArgumentError, "sorted"),
        (lambda: A + A[::-1], tf.errors.InvalidArgumentError, "Unable to broadcast"),
        (lambda: A[:, 0], ValueError, "ragged dimension"),
        (lambda: A[3], IndexError, "out of bounds"),
        (lambda: tf.gather_nd(A, [[1, 0]]), tf.errors.InvalidArgumentError, "out of range for its row"),
        (lambda: tf.transpose(A), ValueError, "to_tensor"),
        (lambda: tf.clip_by_value(1.0, A, 2.0), ValueError, "dense tensor is needed"),
    ],
)
def test_bad_input_is_explained(function, error, message):
    with pytest.raises(error, match=message):
        function()


def test_shapes_that_do_not_broadcast_are_unequal():
    assert (A[::-1] == A) is False
    assert (tf.ones([3, 2]) != A) is True


def test_statistics_neither_overflow_nor_cancel():
    assert listed(tf.reduce_mean(constant([[60000, 60000]], tf.float16), 1)) == [60000]
    assert listed(tf.math.reduce_variance(constant([[1e6, 1e6 + 2]]), 1)) == [1]
    assert listed(tf.cumsum(constant([[1e20], [1, 2]]), 1))[1] == [1, 3]
    assert listed(tf.nn.log_softmax(constant([[5.0, 5.0], [9.0]])).values) == pytest.approx([-math.log(2)] * 2 + [0])


def test_an_empty_row_puts_no_nan_in_the_gradient():
    with tf.GradientTape() as tape:
        tape.watch(A)
        statistics = tf.reduce_mean(A, 1) + tf.math.reduce_variance(A, 1)
    np.testing.assert_allclose(tape.gradient(statistics, A).values, [-1 / 3, 1 / 3, 1, 1], rtol=1e-6)


def test_hashed_crosses_fall_in_tensorflows_buckets():
    words = constant([["a", "bb"], [], ["c"]])
    assert listed(tf.ragged.cross_hashed([words, words], 100)) == [[15, 26, 11, 55], [], [32]]


def test_text(capsys):
    assert repr(IDS) == "<tf.RaggedTensor [[2, 0], [], [0]]>"
    tf.print({"x": tf.ragged.range([1, 5])}, constant([["a"]]), summarize=2, output_stream=sys.stdout)
    assert capsys.readouterr().out == "{'x': [[0], [0, 1, ..., 3, 4]]} [['a']]\n"
