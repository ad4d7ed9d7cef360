"""Segments, partitions and counts."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(31)
SORTED, UNSORTED = np.int32([0, 0, 2, 2, 2]), np.int64([[2, -1, 0], [0, 2, 2]])
COMBINED = {"sum": np.sum, "prod": np.prod, "mean": np.mean, "max": np.max, "min": np.min}


def by_segment(name, data, ids, empty):
    blank = np.full(data.shape[ids.ndim :], empty, data.dtype)
    return np.stack([COMBINED[name](data[ids == at], 0) if at in ids else blank for at in range(3)])


EXAMPLES = [
    Example(
        "sorted",
        lambda data, ids: [getattr(tf.math, f"segment_{name}")(data, ids) for name in COMBINED],
        draw.normal(5, 2),
        SORTED,
        expect=lambda data, ids: [by_segment(name, data, ids, name == "prod") for name in COMBINED],
        order=1,
    ),
    Example(
        "unsorted",
        lambda data, ids: [getattr(tf.math, f"unsorted_segment_{name}")(data, ids, 3)[::2] for name in COMBINED],
        draw.normal(2, 3, 2),
        UNSORTED,
        expect=lambda data, ids: [by_segment(name, data, ids, 0)[::2] for name in COMBINED],
    ),
    Example(
        "product_with_zeros",
        lambda data: tf.math.unsorted_segment_prod(data, [0, 0, 0, 1, 1, 1], 3),
        np.float32([2, 0, 3, 0, 5, 0]),
        expect=[0.0, 0.0, 1.0],
        order=1,
    ),
    Example(
        "empty_half_segment",
        lambda data: tf.math.unsorted_segment_max(data, [1, 1], 2),
        np.float16([1, 2]),
        expect=np.float16([-65504, 2]),
        order=0,
    ),
    Example(
        "bincount",
        lambda x, weights: [
            tf.math.bincount(x),
            tf.math.bincount(x, weights, 3, 3, axis=-1),
            tf.math.bincount(x, minlength=3, maxlength=3, binary_output=True, dtype=tf.int64),
        ],
        np.int32([[1, 1, 4], [0, 2, 1]]),
        np.float32([[1, 2, 3], [4, 5, 6]]),
        expect=[np.int32([1, 3, 1, 0, 1]), np.float32([[0, 3, 0], [4, 6, 5]]), np.int64([1, 1, 1])],
    ),
    Example(
        "histogram",
        lambda x: [tf.histogram_fixed_width(x, [0, 4], 4), tf.histogram_fixed_width_bins(x, [0.0, 4.0], 4)],
        np.float32([-np.inf, 0, 1, 1.5, 4, 9]),
        expect=[np.int32([2, 2, 0, 2]), np.int32([0, 0, 1, 1, 3, 3])],
        order=0,
    ),
    Example(
        "confusion_matrix",
        lambda labels, predictions: tf.math.confusion_matrix(labels, predictions, 2),
        [0, 1, 1, 1],
        [1, 1, 0, 1],
        expect=np.int32([[0, 1], [1, 2]]),
    ),
    Example(
        "unique",
        lambda words, numbers: [*tf.unique(words), *tf.unique_with_counts(numbers, tf.int64)],
        np.array([b"b", b"a", b"b"], object),
        np.int32([7, -1, 7, 3]),
        expect=[[b"b", b"a"], np.int32([0, 1, 0]), np.int32([7, -1, 3]), np.int64([0, 1, 0, 2]), np.int64([2, 1, 1])],
    ),
    Example(
        "dynamic_partition",
        lambda data, parts: tf.dynamic_partition(data, parts, 3),
        draw.normal(2, 2, 3),
        np.int32([[2, 0], [0, 2]]),
        expect=lambda data, parts: [data[parts == at] for at in range(3)],
    ),
    Example(
        "dynamic_stitch",
        lambda first, second, at: tf.dynamic_stitch([at, 3], [first, second]),
        draw.normal(3, 2),
        draw.normal(2),
        np.int32([3, 0, 2]),
        expect=lambda first, second, at: np.stack([first[1], 0 * second, first[2], second]),
    ),
]
