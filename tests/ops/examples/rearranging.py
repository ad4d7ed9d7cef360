"""Blocks, sequences, and subscripts that hold arrays."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(33)
BLOCKS, MARGINS = [2, 3], [[1, 0], [0, 1]]


def as_batches(x):
    padded = np.pad(x, [(0, 0), *MARGINS, (0, 0)])
    return np.concatenate([padded[:, row::2, column::3] for row in range(2) for column in range(3)])


def as_channels(x):
    return np.concatenate([x[:, row::2, column::2] for row in range(2) for column in range(2)], -1)


def subscripts(x, rows, columns):
    return [x[rows], x[1:, rows, columns], x[rows, ..., None, columns], x[0, :, columns]]


EXAMPLES = [
    Example(
        "space_and_batch",
        lambda x: [y := tf.space_to_batch(x, BLOCKS, MARGINS), tf.batch_to_space(y, BLOCKS, MARGINS)],
        draw.normal(2, 3, 5, 2),
        expect=lambda x: [as_batches(x), x],
        order=1,
    ),
    Example(
        "space_and_depth",
        lambda x: [y := tf.nn.space_to_depth(x, 2), tf.nn.depth_to_space(tf.transpose(y, [0, 3, 1, 2]), 2, "NCHW")],
        draw.normal(1, 2, 4, 3),
        expect=lambda x: [as_channels(x), x.transpose(0, 3, 1, 2)],
        order=1,
    ),
    Example(
        "volume_patches",
        lambda x: tf.extract_volume_patches(x, [1, 1, 2, 2, 1], [1, 1, 2, 2, 1], "SAME"),
        draw.normal(1, 2, 3, 4, 2),
        expect=lambda x: as_channels(np.pad(x[0], [(0, 0), (0, 1), (0, 0), (0, 0)]))[None],
        order=1,
    ),
    Example(
        "reverse_sequence",
        lambda x, lengths: tf.reverse_sequence(x, lengths, 0, 1),
        np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        [2, 0, 3],
        expect=np.float32([[4, 2, 9], [1, 5, 6], [7, 8, 3]]),
        order=1,
    ),
    Example(
        "unravel_index",
        tf.unravel_index,
        [0, 7, 23],
        [2, 3, 4],
        expect=lambda indices, dims: np.stack(np.unravel_index(indices, dims)),
    ),
    Example(
        "bad_indices_ignored",
        lambda x, at: [
            y := tf.gather_nd(x, at, bad_indices_policy="IGNORE"),
            tf.scatter_nd(at, y + 1, [2, 2], bad_indices_policy="IGNORE"),
        ],
        np.float32([[1, 2], [3, 4]]),
        [[2], [1], [-1]],
        expect=[np.float32([[0, 0], [3, 4], [0, 0]]), np.float32([[0, 0], [4, 5]])],
        order=1,
    ),
    Example(
        "arrays_in_subscripts",
        subscripts,
        draw.normal(3, 3, 4),
        np.int32([[2], [-1]]),
        np.int64([0, 3, -4]),
        expect=subscripts,
        needs="rank",
        order=1,
    ),
]
