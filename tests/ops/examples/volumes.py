"""Convolution and pooling beyond the plain two-dimensional kinds, against loops over every window."""

import functools

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(22)


def each_window(function, x, taps, strides, fill, dilations=None):
    """`function` of each window, of shape [batch, *taps, channel]. Padding is SAME, or VALID if `fill` is None."""
    dilations = dilations or (1,) * len(taps)
    spans = (np.array(taps) - 1) * dilations + 1
    if fill is not None:
        totals = np.maximum(spans - 1 - (np.array(x.shape[1:-1]) - 1) % strides, 0)
        x = np.pad(x, [(0, 0), *((n // 2, n - n // 2) for n in totals), (0, 0)], constant_values=fill)
    counts = (x.shape[1:-1] - spans) // strides + 1
    corners = (np.multiply(place, strides) for place in np.ndindex(*counts))
    results = np.stack([function(x[:, *map(slice, corner, corner + spans, dilations)]) for corner in corners], 1)
    return results.reshape(len(x), *counts, -1)


def convolved(x, w, strides):
    return each_window(lambda window: np.tensordot(window, w, 4), x, w.shape[:3], strides, 0)


def pooled(reduce, x, taps, strides, fill=np.nan, dilations=None):
    return each_window(lambda window: reduce(window, tuple(range(1, x.ndim - 1))), x, taps, strides, fill, dilations)


def with_argmax(x):
    maxima = pooled(np.nanmax, x, (3, 2), (2, 2))
    return [maxima, (maxima[..., None] == x.reshape(len(x), 1, 1, 1, -1)).argmax(-1)]


def fractional(reduce, x):
    """The edges are TensorFlow 2.22's for a seed of 3."""
    rows, columns = EDGES
    cells = [[reduce(x[:, a:b, c:d], (1, 2)) for c, d in zip(columns, columns[1:])] for a, b in zip(rows, rows[1:])]  # noqa: B905, RUF007
    return [np.transpose(cells, (2, 0, 1, 3)), np.int64(rows), np.int64(columns)]


EDGES = [0, 1, 3, 5], [0, 2, 5]

EXAMPLES = [
    Example(
        "conv3d",
        lambda x, w: tf.nn.conv3d(x, w, [1, 2, 1, 2, 1], "SAME"),
        draw.normal(2, 4, 3, 2, 2),
        draw.normal(3, 2, 1, 2, 3) / 4,
        expect=lambda x, w: convolved(x, w, (2, 1, 2)),
    ),
    Example(
        "max_pool3d_channels_first",
        lambda x: tf.nn.max_pool3d(x, [2, 3, 2], [2, 2, 1], "SAME", "NCDHW"),
        draw.normal(1, 2, 3, 4, 3),
        expect=lambda x: np.moveaxis(pooled(np.nanmax, np.moveaxis(x, 1, -1), (2, 3, 2), (2, 2, 1)), -1, 1),
    ),
    Example(
        "avg_pool3d",
        lambda x: tf.nn.avg_pool3d(x, [2, 3, 2], [2, 2, 1], "SAME"),
        draw.normal(1, 3, 4, 3, 2),
        expect=lambda x: pooled(np.nanmean, x, (2, 3, 2), (2, 2, 1)),
    ),
    Example(
        "dilated_pool",
        lambda x: tf.nn.pool(x, [3], "AVG", dilations=[2]),
        draw.normal(2, 7, 2),
        expect=lambda x: pooled(np.mean, x, (3,), (1,), None, (2,)),
        needs="rank",
        order=1,
    ),
    Example(
        "max_pool_with_argmax",
        functools.partial(tf.nn.max_pool_with_argmax, ksize=[3, 2], strides=2, padding="SAME"),
        draw.normal(2, 5, 3, 2),
        expect=with_argmax,
    ),
    Example(
        "dilation2d",
        lambda x, w: tf.nn.dilation2d(x, tf.ensure_shape(w, [2, 2, 2]), [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]),
        draw.normal(1, 3, 4, 2),
        draw.normal(2, 2, 2),
        expect=lambda x, w: each_window(lambda window: (window + w).max((1, 2)), x, (2, 2), (2, 1), -np.inf, (1, 2)),
        order=1,
    ),
    Example(
        "fractional_avg_pool",
        lambda x: tf.nn.fractional_avg_pool(x, [1.0, 1.5, 2.5, 1.0], seed=3),
        draw.normal(1, 5, 5, 2),
        expect=functools.partial(fractional, np.mean),
        needs="shape",
        order=0,
    ),
]
