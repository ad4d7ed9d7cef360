"""The functions of `tf.sparse` and `tf.sets`, beyond the table of op examples."""

import functools

import numpy as np
import pytest

import tensorbrook as tf

INVALID = tf.errors.InvalidArgumentError


def dense(x):
    return tf.sparse.to_dense(x).numpy().tolist()


def matrix():
    return tf.sparse.from_dense([[0.0, 1.0, 0.0], [-2.0, 0.0, 3.0]])


@pytest.mark.parametrize("run", [lambda f: f, tf.function], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("indices", "fault"),
    [
        ([[1, 0], [0, 1]], "out of order"),
        ([[0, 1], [0, 1]], "repeated"),
        ([[0, 1], [0, 2]], "out of bounds"),
        ([[0, 1], [1, -1]], "out of bounds"),
    ],
)
def test_to_dense_names_the_bad_entry(run, indices, fault):
    with pytest.raises(INVALID, match=rf"indices\[1\] = .* is {fault}"):
        run(tf.sparse.to_dense)(tf.SparseTensor(indices, [1.0, 2.0], [2, 2]))


@pytest.mark.parametrize("run", [lambda f: f, tf.function], ids=["eager", "compiled"])
def test_matmul_refuses_a_column_one_past_the_end(run):
    with pytest.raises(INVALID, match="out of bounds"):
        run(tf.sparse.sparse_dense_matmul)(tf.SparseTensor([[1, 4]], [1.0], [2, 4]), tf.ones([4, 3]))


def test_parts_must_agree():
    with pytest.raises(ValueError, match=r"got \[1, 2\], \[2\] and \[2\]"):
        tf.SparseTensor([[0, 0]], [1, 2], [2, 2])
    with pytest.raises(TypeError, match="int64"):
        tf.SparseTensor(tf.constant([[0, 0]]), [1], [2, 2])


def test_shapes_too_large_to_number_still_sort_and_add():
    x = tf.SparseTensor([[2**60, 5], [3, 2**61], [3, 1]], [1.0, 2.0, 3.0], [2**62, 2**62])
    assert tf.sparse.reorder(x).values.numpy().tolist() == [3, 2, 1]
    assert tf.sparse.add(x, x * 2).values.numpy().tolist() == [9, 6, 3]
    with pytest.raises(INVALID, match="too many elements"):
        tf.sparse.reshape(x, [-1])


def test_tensor_with_no_entries():
    x = tf.sparse.from_dense(tf.zeros([2, 3]))
    for y in (tf.sparse.softmax(x), tf.sparse.add(x, x), tf.sparse.reorder(x), x * 2, tf.sparse.reshape(x, [2, -1])):
        assert dense(y) == [[0] * 3] * 2
    assert tf.sparse.reduce_max(x, 1).numpy().tolist() == [0, 0]
    assert tf.sparse.sparse_dense_matmul(x, tf.ones([3, 1])).numpy().tolist() == [[0], [0]]
    assert tf.sparse.reset_shape(x).shape == (0, 0)


def test_strings_and_shapes():
    x = tf.sparse.from_dense([["a", ""], ["", ""]])
    filled, was_empty = tf.sparse.fill_empty_rows(x, "?")
    assert (dense(filled), was_empty.numpy().tolist()) == ([[b"a", b""], [b"?", b""]], [False, True])
    assert dense(tf.sparse.expand_dims(x, -2)) == [[[b"a", b""]], [[b"", b""]]]
    assert tf.sparse.concat(0, [x, tf.sparse.reset_shape(x, [2, 5])], expand_nonconcat_dims=True).shape == (4, 5)


def test_ordinary_functions_take_sparse_tensors_if_they_keep_zeros():
    x = matrix()
    assert dense(tf.cast(tf.abs(x), tf.int32)) == [[0, 1, 0], [2, 0, 3]]
    assert dense(tf.constant([1.0, 2.0, 3.0]) * x) == [[0, 2, 0], [-2, 0, 9]]
    assert [f(x).numpy().tolist() for f in (tf.shape, tf.size, tf.rank)] == [[2, 3], 6, 2]
    with pytest.raises(ValueError, match=r"tf\.sparse\.to_dense"):
        tf.exp(x)


def test_map_values_and_retain_refuse_what_does_not_line_up():
    x = matrix()
    assert dense(tf.sparse.map_values(tf.add, x, y=x)) == [[0, 2, 0], [-4, 0, 6]]
    assert dense(tf.sparse.retain(x, x.values > 0)) == [[0, 1, 0], [0, 0, 3]]
    with pytest.raises(INVALID, match="same indices"):
        tf.sparse.map_values(tf.add, x, tf.SparseTensor(x.indices[::-1], x.values, x.dense_shape))
    with pytest.raises(ValueError, match="compatible"):
        tf.sparse.retain(x, [True])


def test_threshold_drops_sums_that_cancel():
    x = matrix()
    assert tf.sparse.add(x, x * [1.0, -1.0, 1.0], 0.5).values.numpy().tolist() == [-4, 6]


def test_softmax_keeps_unordered_entries_in_place_and_does_not_overflow():
    x = tf.SparseTensor([[1, 0], [0, 0], [1, 1]], [1e4, -1e4, 1e4], [2, 2])
    assert tf.sparse.softmax(x).values.numpy().tolist() == [0.5, 1, 0.5]


def test_half_precision_sums_accumulate_in_float32():
    x = tf.sparse.from_dense(tf.ones([1, 4096], tf.float16))
    assert tf.sparse.reduce_sum(x) == 4096
    table = tf.fill([1, 1], tf.constant(100, tf.float16))
    assert tf.nn.embedding_lookup_sparse(table, x.with_values(tf.zeros(4096, tf.int32)), None, "mean") == 100


def test_complex_product_with_the_sparse_matrix_on_the_right():
    a, b = np.complex64([[1 + 2j, 3j]]), np.complex64([[0, 1j], [2, 0]])
    assert tf.sparse.sparse_dense_matmul(a, tf.sparse.from_dense(b)).numpy().tolist() == (a @ b).tolist()


def test_bincount():
    values = [[1, 1, 4], [0, 4, 9]]
    assert dense(tf.sparse.bincount(values, axis=-1, maxlength=5)) == [[0, 2, 0, 0, 1], [1, 0, 0, 0, 1]]
    assert tf.sparse.bincount([2**40]).shape == (2**40 + 1,)
    counts = tf.math.bincount(tf.sparse.from_dense(values), axis=-1, maxlength=2)
    assert counts.numpy().tolist() == [[0, 2], [0, 0]]


def test_eye_indicator_mask_and_sampled_product():
    assert dense(tf.sparse.eye(2, 3)) == np.eye(2, 3).tolist()
    assert tf.sparse.to_indicator(tf.sparse.from_dense([[2, 2, 1]]), 3).numpy().tolist() == [[False, True, True]]
    kept = tf.sparse.mask(tf.IndexedSlices(tf.range(3), tf.constant([7, 2, 5])), [2, 2])
    assert (kept.values.numpy().tolist(), kept.indices.numpy().tolist()) == ([0, 2], [7, 5])
    assert tf.sparse.sampled_addmm([[0, 1]], [1.0], [1, 2], [[2.0]], [[3.0, 4.0]], beta=10.0)[1] == 18


def test_edit_distance_of_random_sequences():
    @functools.cache
    def distance(a, b):
        if not a or not b:
            return len(a) + len(b)
        return min(distance(a[1:], b) + 1, distance(a, b[1:]) + 1, distance(a[1:], b[1:]) + (a[0] != b[0]))

    rng = np.random.default_rng(0)
    a, b = rng.integers(1, 4, (2, 60, 7)) * (rng.random((2, 60, 7)) < rng.random((2, 60, 1)))
    want = [distance(tuple(x[x > 0]), tuple(y[y > 0])) for x, y in zip(a, b, strict=True)]
    assert tf.edit_distance(*map(tf.sparse.from_dense, (a, b)), normalize=False).numpy().tolist() == want
    pairs = map(tf.sparse.from_dense, ([[1, 2], [1, 0], [0, 0]], [[1, 3], [0, 0], [0, 0]]))
    assert tf.edit_distance(*pairs).numpy().tolist() == [0.5, np.inf, 0]


def test_sets_of_strings_and_bad_sets():
    assert dense(tf.sets.difference([["b", "a"]], [["c", "a"]], aminusb=False)) == [[b"c"]]
    with pytest.raises(TypeError, match="float32"):
        tf.sets.union([[1.0]], [[2.0]])
    with pytest.raises(INVALID, match="before the last axis"):
        tf.sets.union([[1]], [[2], [3]])
