"""Bad input raises TensorFlow's exception with the cause, and ties and infinities go where TensorFlow sends them."""

import numpy as np
import pytest

import tensorbrook as tf

Invalid = tf.errors.InvalidArgumentError
in_each_mode = pytest.mark.parametrize("stage", [lambda f: f, tf.function], ids=["eager", "function"])

BAD_SHAPES = [
    (lambda x: x[0, 0] @ x[0, 0], r"inner dimensions must match, got \[4, 3\] and \[4, 3\]"),
    (lambda x: tf.einsum("ij,ij", x[0, 0], x[0, :, :, 0]), "axis j has both size 3 and size 4"),
    (lambda x: tf.nn.conv2d(x, tf.ones([2, 2, 2, 1]), 1, "SAME"), "multiple of the filter's 2, got 3"),
    (lambda x: tf.nn.conv2d(x, tf.ones([2, 2, 3, 1]), 1, "FULL"), "padding must be"),
    (lambda x: tf.nn.conv2d(x, tf.ones([2, 2, 3, 1]), 0, "SAME"), "strides must be 4 positive"),
    (lambda x: tf.nn.conv2d_transpose(x, tf.ones([2, 2, 1, 3]), [1, 9, 8, 1], 2), "out_backprop"),
    (lambda x: tf.nn.max_pool2d(x, 9, 1, "VALID"), "does not fit"),
    (lambda x: tf.nn.bias_add(x, [1.0, 2.0]), "a bias for each channel"),
    (lambda x: tf.random.stateless_normal([1], [1, 2, 3]), r"shape \[2\], got \[3\]"),
]
BAD_VALUES = [
    (lambda n: tf.nn.sparse_softmax_cross_entropy_with_logits(n, tf.ones([2, 3])), r"in \[0, 3\), got 3"),
    (
        lambda n: tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(n, tf.int64) * 2**32, tf.ones([2, 3])),
        "got 12884901888",
    ),
    (lambda n: tf.random.uniform([2], n[1], n[0], tf.int32), "got 3 and 0"),
    (
        lambda n: tf.debugging.assert_equal(n, 0, "Why."),
        r"index \[1\]: Why. Condition x == y .* x = \[3\] and y = \[0\]",
    ),
    (tf.debugging.assert_positive, "x > 0"),
    (lambda n: tf.Assert(n[0] > 0, ["first of", n, tf.constant("text")]), r"first of \[0 3\] \[text\]"),
    (lambda n: tf.debugging.check_numerics(1 / n, "ratio"), "ratio : Tensor had Inf values"),
]


@pytest.mark.parametrize(("function", "message"), BAD_SHAPES)
def test_a_bad_shape_is_named(function, message):
    with pytest.raises(Invalid, match=message):
        function(tf.ones([1, 4, 4, 3]))
    with pytest.raises(ValueError, match=message):
        tf.function(function)(tf.ones([1, 4, 4, 3]))


@in_each_mode
@pytest.mark.parametrize(("function", "message"), BAD_VALUES)
def test_a_bad_value_is_named(stage, function, message):
    with pytest.raises(Invalid, match=message):
        stage(function)(tf.constant([0, 3]))


def gradient(stage, function, x):
    @stage
    def differentiate(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return differentiate(tf.constant(x)).numpy()


@in_each_mode
@pytest.mark.parametrize("value", [1.0, -np.inf])
def test_max_pool_sends_the_gradient_to_the_first_maximum(stage, value):
    found = gradient(stage, lambda x: tf.nn.max_pool1d(x, 3, 1, "SAME"), np.full((1, 4, 1), value, np.float32))
    assert found.ravel().tolist() == [2, 1, 1, 0]


@in_each_mode
def test_relu_stops_an_infinite_gradient(stage):
    assert gradient(stage, lambda x: tf.sqrt(tf.nn.relu(x)), [-1.0, 0.0, 4.0]).tolist() == [0, 0, 0.25]
