"""Convolution and pooling, against loops over every window."""

import functools

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(21)


def each_window(function, x, taps, strides, padding, dilations=(1, 1), fill=0):
    """`function` of each window, of shape [batch, height, width, channel], of an NHWC image."""
    spans = (np.array(taps) - 1) * dilations + 1
    if padding == "SAME":
        totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, s, k in zip(x.shape[1:3], strides, spans, strict=True)]
        padding = [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)]
    x = x if padding == "VALID" else np.pad(x, padding, constant_values=fill)
    tops, lefts = (range(0, n - k + 1, s) for n, k, s in zip(x.shape[1:3], spans, strides, strict=True))
    rows = [
        [function(x[:, i : i + spans[0] : dilations[0], j : j + spans[1] : dilations[1]]) for j in lefts] for i in tops
    ]
    return np.array(rows).transpose(2, 0, 1, 3)


def convolved(x, w, strides=(1, 1), padding="SAME", dilations=(1, 1)):
    groups = x.shape[3] // w.shape[2]

    def products(window):
        pairs = zip(np.split(window, groups, 3), np.split(w, groups, 3), strict=True)
        return np.concatenate([np.tensordot(part, weights, 3) for part, weights in pairs], 1)

    return each_window(products, x, w.shape[:2], strides, padding, dilations)


def pooled(reduce, x, ksize, strides, padding):
    return each_window(lambda window: reduce(window, (1, 2)), x, ksize, strides, padding, fill=np.nan)


def transposed(y, w, shape, strides):
    """Element by element, from the definition: <conv(x, w), y> is <x, transposed(y, w)>."""
    units = np.eye(np.prod(shape), dtype=y.dtype).reshape(-1, *shape)
    return np.reshape([np.vdot(convolved(unit, w, strides), y) for unit in units], shape)


def convolution(name, shape, filter_shape, strides=(1, 1), padding="SAME", dilations=(1, 1)):
    options = {"strides": strides, "padding": padding, "dilations": dilations}
    x, w = draw.normal(*shape), draw.normal(*filter_shape) / 4
    return Example(name, functools.partial(tf.nn.conv2d, **options), x, w, expect=convolved(x, w, **options))


def pooling(function, reduce, ksize, strides, padding):
    x, options = draw.normal(2, 7, 6, 2), {"ksize": ksize, "strides": strides, "padding": padding}
    name = f"{function.__name__}_{ksize}_{strides}_{padding}"
    return Example(name, functools.partial(function, **options), x, expect=pooled(reduce, x, **options))


def first(x):
    return x.transpose(0, 3, 1, 2)


def last(x):
    return x.transpose(0, 2, 3, 1)


WINDOWS = [((2, 2), (2, 2), "VALID"), ((3, 3), (2, 2), "SAME"), ((2, 3), (3, 1), "SAME")]

EXAMPLES = [
    convolution("conv2d", (2, 5, 4, 3), (3, 3, 3, 2)),
    convolution("conv2d_strided", (2, 7, 6, 2), (3, 2, 2, 3), (2, 3)),
    convolution("conv2d_dilated", (1, 9, 7, 2), (3, 2, 2, 2), (2, 2), "VALID", (2, 3)),
    convolution("conv2d_explicit", (1, 4, 4, 2), (2, 2, 2, 2), (2, 1), [[0, 0], [3, 0], [1, 2], [0, 0]]),
    convolution("conv2d_depthwise_multiplier", (2, 5, 4, 3), (3, 2, 1, 6), (2, 1)),
    convolution("conv2d_grouped", (2, 4, 4, 4), (2, 3, 2, 6)),
    Example(
        "conv2d_channels_first",
        lambda x, w: tf.nn.conv2d(x, w, [2, 1], "SAME", "NCHW"),
        draw.normal(2, 3, 5, 4),
        draw.normal(2, 3, 3, 2) / 4,
        expect=lambda x, w: first(convolved(last(x), w, (2, 1))),
    ),
    Example(
        "conv2d_two_batch_axes",
        lambda x, w: tf.nn.convolution(x, w, padding="SAME"),
        draw.normal(2, 2, 3, 3, 2),
        draw.normal(2, 2, 2, 1),
        expect=lambda x, w: np.stack([convolved(images, w) for images in x]),
        needs="rank",
    ),
    Example(
        "conv1d",
        lambda x, w: tf.nn.conv1d(x, w, 2, "SAME"),
        draw.normal(2, 7, 3),
        draw.normal(3, 3, 2) / 4,
        expect=lambda x, w: convolved(x[:, None], w[None], (1, 2))[:, 0],
    ),
    Example(
        "conv2d_transpose",
        lambda y, w: tf.nn.conv2d_transpose(y, w, [1, 5, 4, 2], 2),
        draw.normal(1, 3, 2, 3),
        draw.normal(3, 3, 2, 3) / 4,
        expect=lambda y, w: transposed(y, w, (1, 5, 4, 2), (2, 2)),
    ),
    Example(
        "depthwise_conv2d",
        lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        draw.normal(2, 5, 5, 3),
        draw.normal(3, 3, 3, 1) / 4,
        expect=lambda x, w: convolved(x, w.reshape(3, 3, 1, 3), (2, 2)),
    ),
    Example(
        "separable_conv2d",
        lambda x, w, mix: tf.nn.separable_conv2d(x, w, mix, [1, 1, 1, 1], "SAME"),
        draw.normal(1, 4, 4, 3),
        draw.normal(2, 2, 3, 2) / 4,
        draw.normal(1, 1, 6, 2),
        expect=lambda x, w, mix: convolved(x, w.reshape(2, 2, 1, 6)) @ mix[0, 0],
    ),
    *(pooling(tf.nn.max_pool2d, np.nanmax, *window) for window in WINDOWS),
    *(pooling(tf.nn.avg_pool2d, np.nanmean, *window) for window in WINDOWS),
    pooling(tf.nn.max_pool2d, np.nanmax, (3, 2), (2, 2), [[0, 0], [1, 2], [0, 1], [0, 0]]),
    Example(
        "max_pool_channels_first",
        lambda x: tf.nn.max_pool(x, [3, 2], 2, "SAME", "NCHW"),
        draw.normal(2, 3, 5, 4),
        expect=lambda x: first(pooled(np.nanmax, last(x), (3, 2), (2, 2), "SAME")),
    ),
    Example(
        "avg_pool1d",
        lambda x: tf.nn.avg_pool1d(x, 3, 2, "SAME"),
        draw.normal(2, 6, 3),
        expect=lambda x: pooled(np.nanmean, x[:, None], (1, 3), (1, 2), "SAME")[:, 0],
    ),
]
