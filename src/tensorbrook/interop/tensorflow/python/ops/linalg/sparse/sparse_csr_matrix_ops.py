"""`tensorflow.python.ops.linalg.sparse.sparse_csr_matrix_ops`, as far as the product of two sparse matrices needs it.

Callers never look inside a CSR matrix, so here it is a `SparseTensor` in row-major order.
"""

from __future__ import annotations

from typing import Any

from tensorbrook import api as tf
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.sparse.tensor import SparseTensor


def sparse_tensor_to_csr_sparse_matrix(indices: Any, values: Any, dense_shape: Any) -> SparseTensor:
    """A matrix, or a batch of them, from its entries."""
    matrix: SparseTensor = tf.sparse.reorder(SparseTensor(indices, values, dense_shape))
    if matrix.shape.rank not in (2, 3):
        raise ValueError(f"A CSR matrix has 2 axes, or 3 with a batch; got shape {matrix.shape}")
    return matrix


def csr_sparse_matrix_to_sparse_tensor(sparse_matrix: SparseTensor, type: Any) -> SparseTensor:
    """The `indices`, `values` and `dense_shape` of a matrix of dtype `type`."""
    return sparse_matrix.with_values(tf.convert_to_tensor(sparse_matrix.values, type))


def sparse_matrix_sparse_mat_mul(a: SparseTensor, b: SparseTensor, type: Any) -> SparseTensor:
    """The product of two matrices, or of two batches of one size, in time proportional to the terms that it sums."""
    inner, columns = b.dense_shape[-2], b.dense_shape[-1]
    tf.debugging.assert_equal(a.dense_shape[-1], inner, "the inner dimensions must match")
    tf.debugging.assert_equal(a.dense_shape[:-2], b.dense_shape[:-2], "the batch sizes must match")

    # Each entry of `a` meets the run of `b`'s entries in the row that its column names.
    rows_of_b, wanted = _row_numbers(b, -2, inner), _row_numbers(a, -1, inner)
    first = tf.searchsorted(rows_of_b, wanted)
    counts = tf.searchsorted(rows_of_b, wanted, side="right") - first
    left = tf.repeat(tf.range(tf.size(counts)), counts)
    right = tf.range(tf.size(left)) + tf.gather(first - tf.cumsum(counts, exclusive=True), left)

    places = tf.gather(_row_numbers(a, -2, a.dense_shape[-2]), left) * columns + tf.gather(b.indices[:, -1], right)
    terms = tf.gather(tf.convert_to_tensor(a.values, type), left) * tf.gather(b.values, right)
    distinct, owners = tf.unique(places)
    sums = tf.math.unsorted_segment_sum(terms, owners, tf.size(distinct))
    shape = tf.concat([a.dense_shape[:-1], [columns]], 0)
    return sparse_tensor_to_csr_sparse_matrix(tf.transpose(tf.unravel_index(distinct, shape)), sums, shape)


def _row_numbers(matrix: SparseTensor, axis: int, length: Tensor) -> Tensor:
    """Each entry's coordinate along `axis`, counted on through the batch."""
    coordinates = matrix.indices[:, axis]
    return coordinates if matrix.shape.rank == 2 else matrix.indices[:, 0] * length + coordinates
