"""Ops on the components of ragged tensors, and optionals."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(71)

SPLITS = np.array([0, 2, 2, 5])
OUTER = np.array([0, 1, 3])


def rows(values):
    return tf.RaggedTensor.from_row_splits(values, SPLITS)


def padded(values, default, width):
    result = np.full((3, max(width, 3), *values.shape[1:]), default, values.dtype)
    result[0, :2], result[2, :3] = values[:2], values[2:]
    return result[:, :width]


def ranges(starts, limits):
    result = tf.ragged.range(starts, limits, 2)
    return result.row_splits, result.values


def as_sparse(x):
    sparse = tf.RaggedTensor.from_row_splits(x, [0, 0, 2]).to_sparse()
    return sparse.indices, sparse.values, sparse.dense_shape


def through_optional(x):
    held = tf.raw_ops.OptionalFromValue(components=[x])
    flags = [tf.raw_ops.OptionalHasValue(optional=each) for each in (held, tf.raw_ops.OptionalNone())]
    return *flags, *tf.raw_ops.OptionalGetValue(optional=held, output_types=[tf.int32], output_shapes=[[2]])


EXAMPLES = [
    Example(
        "ragged_range",
        ranges,
        np.int32([0, 5, -1]),
        np.int32([3, 2, 0]),
        expect=[np.int64([0, 2, 2, 3]), np.int32([0, 2, -1])],
    ),
    Example("ragged_to_tensor", lambda x: rows(x).to_tensor(), draw.normal(5), expect=lambda x: padded(x, 0, 3)),
    Example(
        "ragged_to_tensor_cut",
        lambda x, default: rows(x).to_tensor(default, shape=[None, 2, None]),
        draw.normal(5, 2),
        draw.normal(2),
        expect=lambda x, default: padded(x, default, 2),
    ),
    Example(
        "ragged_to_tensor_nested",
        lambda x: tf.RaggedTensor.from_row_splits(rows(x), OUTER).to_tensor(shape=[3, 2, 4]),
        draw.normal(5),
        expect=lambda x: np.concatenate([padded(x, 0, 4), np.zeros((1, 4), x.dtype)])[[[0, 3], [1, 2], [3, 3]],],
    ),
    Example(
        "ragged_to_sparse",
        as_sparse,
        draw.normal(2, 2),
        expect=lambda x: [np.int64([[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]]), x.ravel(), np.int64([2, 2, 2])],
    ),
    Example(
        "ragged_bincount",
        lambda x, weights: tf.raw_ops.RaggedBincount(splits=SPLITS, values=x, size=2, weights=weights),
        np.int32([1, 1, 0, 2, 1]),
        np.int32([1, 2, 3, 4, 5]),
        expect=np.int32([[0, 3], [0, 0], [3, 5]]),
    ),
    Example(
        "optional",
        through_optional,
        np.int32([1, 2]),
        expect=[np.True_, np.False_, np.int32([1, 2])],
    ),
]
