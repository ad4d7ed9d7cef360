"""Compiled matmul, convolution and pooling, with their gradients, agree with the NumPy kernels on awkward shapes."""

import functools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorbrook as tf

few = settings(max_examples=12)
sizes = st.sampled_from([1, 2, 3, 5, 8, 17, 33])
formats = st.sampled_from(["NHWC", "NHWC", "NCHW"])


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def image_shape(data_format, batch, height, width, channels):
    return (batch, height, width, channels) if data_format == "NHWC" else (batch, channels, height, width)


def check(function, *shapes):
    """Small integers make sums exact in any order, and give max pooling ties to break."""
    rng = np.random.default_rng(0)
    inputs = [tf.constant(rng.integers(-3, 4, shape), tf.float32) for shape in shapes]

    def with_gradients(*xs):
        with tf.GradientTape() as tape:
            tape.watch(xs)
            y = function(*xs)
        weights = tf.constant(np.arange(y.shape.num_elements()).reshape(y.shape.as_list()) % 5 - 2, tf.float32)
        return [y, *tape.gradient(y, xs, weights)]

    for compiled, eager in zip(tf.function(with_gradients)(*inputs), with_gradients(*inputs), strict=True):
        np.testing.assert_allclose(compiled.numpy(), eager.numpy(), 1e-6, 1e-6, strict=True)


@few
@given(
    st.sampled_from([((), ()), ((3,), ()), ((), (2,)), ((2, 1), (3,)), ((2,), (2,)), ((0,), ())]),
    st.tuples(sizes, st.sampled_from([0, 1, 2, 7, 40, 300]), sizes),
    st.booleans(),
    st.booleans(),
)
def test_matmul(batches, extents, transpose_a, transpose_b):
    m, k, n = extents
    a, b = (k, m) if transpose_a else (m, k), (n, k) if transpose_b else (k, n)
    function = functools.partial(tf.matmul, transpose_a=transpose_a, transpose_b=transpose_b)
    check(function, batches[0] + a, batches[1] + b)


@few
@given(
    taps=pairs(1, 4),
    spare=pairs(0, 8),
    strides=pairs(1, 3),
    dilations=pairs(1, 2),
    padding=st.sampled_from(["SAME", "VALID"]) | st.tuples(pairs(0, 3), pairs(0, 3)),
    batch=st.sampled_from([1, 3, 2, 0]),
    groups=st.sampled_from([1, 1, 2, 5]),
    channels=st.tuples(sizes, sizes),
    data_format=formats,
)
def test_convolution(taps, spare, strides, dilations, padding, batch, groups, channels, data_format):
    height, width = (np.array(taps) - 1) * dilations + 1 + spare
    if not isinstance(padding, str):
        padding = image_shape(data_format, (0, 0), *padding, (0, 0))
    check(
        functools.partial(tf.nn.conv2d, strides=strides, padding=padding, data_format=data_format, dilations=dilations),
        image_shape(data_format, batch, height, width, channels[0] * groups),
        (*taps, channels[0], channels[1] * groups),
    )


@few
@given(
    pool=st.sampled_from([tf.nn.max_pool2d, tf.nn.avg_pool2d]),
    taps=pairs(1, 4) | st.just((7, 6)),
    spare=pairs(0, 8),
    strides=pairs(1, 4),
    padding=st.sampled_from(["SAME", "VALID"]),
    batch=st.sampled_from([1, 3, 2, 0]),
    channels=sizes,
    data_format=formats,
)
def test_pooling(pool, taps, spare, strides, padding, batch, channels, data_format):
    check(
        functools.partial(pool, ksize=taps, strides=strides, padding=padding, data_format=data_format),
        image_shape(data_format, batch, *np.add(taps, spare), channels),
    )
