"""The plain functions of `tf.nn`, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tensorbrook as tf
from ops.example import Draws

draw = Draws(24)


def gradient_of(function, x):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return y.numpy(), tape.gradient(y, x).numpy()


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_space_to_batch_dilates_a_convolution(padding):
    x, w = draw.normal(2, 7, 8, 2), draw.normal(3, 2, 2, 3)
    got = tf.nn.with_space_to_batch(x, [2, 2], padding, lambda x, _, padding: tf.nn.conv2d(x, w, 1, padding), w.shape)
    assert_allclose(got, tf.nn.atrous_conv2d(x, w, 2, padding), atol=1e-5)


def test_transposes_are_gradients():
    x, w, dy = draw.normal(1, 5, 4, 3), draw.normal(2, 3, 3, 2), draw.normal(1, 3, 2, 6)
    _, for_x = gradient_of(lambda x: tf.nn.depthwise_conv2d(x, w, 2, "SAME") * dy, x)
    _, for_w = gradient_of(lambda w: tf.nn.depthwise_conv2d(x, w, 2, "SAME") * dy, w)
    assert_allclose(tf.nn.depthwise_conv2d_backprop_input(x.shape, w, dy, 2, "SAME"), for_x, atol=1e-5)
    assert_allclose(tf.nn.depthwise_conv2d_backprop_filter(x, w.shape, dy, 2, "SAME"), for_w, atol=1e-5)
    x, w, dy = x[None], w[None], dy[None, ..., :2]
    _, for_x = gradient_of(lambda x: tf.nn.convolution(x, w, 2, "SAME") * dy, x)
    assert_allclose(tf.nn.conv_transpose(dy, w, x.shape, 2), for_x, atol=1e-5)


def test_max_pool_across_channels():
    x = draw.normal(2, 3, 2, 6)
    assert_allclose(tf.nn.max_pool(x, [1, 1, 1, 3], [1, 1, 1, 3], "VALID"), x.reshape(2, 3, 2, 2, 3).max(-1))


def test_integer_erosion_does_not_wrap_round_at_the_border():
    eroded = tf.nn.erosion2d(np.int32([[[[5], [3], [9]]]]), np.int32([[[-1]] * 3]), 1, "SAME", "NHWC", 1)
    assert eroded.numpy().ravel().tolist() == [4, 4, 4]


@pytest.mark.parametrize("pseudo_random", [False, True])
def test_fractional_windows_share_their_edges_if_overlapping(pseudo_random):
    x = draw.normal(1, 9, 7, 1)
    pooled, rows, columns = tf.nn.fractional_max_pool(x, 1.7, pseudo_random, overlapping=True)
    assert pooled.shape == [1, 5, 4, 1] and {*np.diff(rows), *np.diff(columns)} == {1, 2}
    for i, j in np.ndindex(5, 4):
        assert pooled[0, i, j, 0] == x[0, rows[i] : rows[i + 1] + 1, columns[j] : columns[j + 1] + 1].max()


def test_half_precision_squares_do_not_overflow():
    x = np.float16([300, 400, 0, 0]).reshape(1, 1, 1, 4)
    assert_allclose(tf.nn.lrn(x, 1).numpy().ravel(), [0.6, 0.8, 0, 0], rtol=2e-3)
    assert tf.nn.compute_average_loss(tf.fill([300], np.float16(300))) == 300
    mean, variance = tf.nn.weighted_moments(np.float16([1000, 1002]), [0], [100, 100])
    assert (mean, variance) == (1001, 1)


def test_batch_norm_gradient_op_agrees_with_the_tape():
    x, scale, dy = draw.normal(3, 2, 2, 2), draw.normal(2), draw.normal(3, 2, 2, 2)
    options = {"scale": scale, "data_format": "NCHW"}

    def normalise(x):
        return tf.raw_ops.FusedBatchNormV3(x=x, offset=scale, mean=[], variance=[], **options)

    _, _, running, mean, variance, spare = normalise(x)
    assert_allclose(running, x.var((0, 2, 3), ddof=1), rtol=1e-5)
    got = tf.raw_ops.FusedBatchNormGradV3(
        y_backprop=dy, x=x, reserve_space_1=mean, reserve_space_2=variance, reserve_space_3=spare, **options
    )
    assert_allclose(got[0], gradient_of(lambda x: normalise(x)[0] * dy, x)[1], atol=1e-5)


def test_moments_from_sufficient_statistics():
    x = draw.normal(4, 3, 5)
    got = tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0, -1], 0.5))
    assert_allclose(got, [x.mean((0, 2)), x.var((0, 2))], atol=1e-5)


def test_full_poisson_loss_has_a_gradient_at_a_count_of_zero():
    loss, gradient = gradient_of(lambda t: tf.nn.log_poisson_loss(t, [1.0, 1.0], True), [0.0, 4.0])
    assert_allclose(loss, [np.e, np.e - 4 + np.log(24)], atol=0.03)
    assert_allclose(gradient, [-1, np.log(4) + 1 / 8 - 1], rtol=1e-5)


def test_average_loss():
    assert tf.nn.compute_average_loss([[1.0, 2], [3, 4]], [1, 0], global_batch_size=6) == 0.5
    assert tf.nn.compute_average_loss(tf.zeros([0])) == 0
    with pytest.raises(ValueError, match="axis of examples"):
        tf.nn.compute_average_loss(1.0)


def test_sampled_losses_over_every_class_are_the_full_ones():
    weights, biases, inputs, labels = draw.normal(5, 3), draw.normal(5), draw.normal(2, 3), np.array([[4], [1]])
    logits, every = inputs @ weights.T + biases, tf.nn.all_candidate_sampler(labels, 1, 5, True)
    operands = weights, biases, labels, inputs, 5, 5, 1, every, True
    want = tf.nn.sparse_softmax_cross_entropy_with_logits(labels[:, 0], logits)
    assert_allclose(tf.nn.sampled_softmax_loss(*operands), want, rtol=1e-5)
    want = tf.nn.sigmoid_cross_entropy_with_logits(tf.one_hot(labels[:, 0], 5), logits)
    assert_allclose(tf.nn.nce_loss(*operands), tf.reduce_sum(want, 1), rtol=1e-5)
    assert [x.numpy().tolist() for x in tf.nn.compute_accidental_hits(labels, [1, 3], 1)[:2]] == [[1], [0]]


def test_ctc_loss_of_a_long_sequence_is_not_capped():
    """With even logits, the loss follows from the number of paths."""
    loss = tf.nn.ctc_loss([[1]], tf.zeros([500, 1, 30]), [1], [500])
    assert_allclose(loss, [500 * np.log(30) - np.log(500 * 501 / 2)], rtol=1e-6)


def test_ctc_loss_ignores_padding_and_survives_what_cannot_be_spelled():
    logits = draw.normal(3, 3, 4)
    logits[2], logits[0, 0, 3] = np.nan, -np.inf
    labels = [[1, 2, -1], [1, 1, 0], [1, 2, 3]]
    loss, gradient = gradient_of(lambda x: tf.nn.ctc_loss(labels, x, [2, 2, 3], [2, 2, 2]), logits)
    assert_allclose(loss, [-tf.nn.log_softmax(logits[:2, 0]).numpy()[[0, 1], [1, 2]].sum(), 706.9, 706.9], rtol=1e-4)
    assert np.isfinite(gradient).all() and not gradient[2].any() and not gradient[:, 1:].any()


def test_sparse_and_dense_labels_agree():
    logits, labels = draw.normal(2, 5, 4), np.int32([[3, 1], [1, 0]])
    losses = [
        tf.nn.ctc_loss(given, logits, [2, 1], [5, 3], logits_time_major=False, blank_index=2)
        for given in (labels, tf.sparse.from_dense(labels))
    ]
    assert_allclose(*losses, rtol=1e-5)


@pytest.mark.parametrize(("labels", "length"), [([[4]], 2), ([[-1]], 2), ([[1]], 3)])
def test_ctc_loss_refuses_bad_labels_and_lengths(labels, length):
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.nn.ctc_loss(labels, tf.zeros([2, 1, 4]), [1], [length])


def test_ctc_loss_refuses_a_second_derivative():
    x = tf.Variable(draw.normal(2, 1, 3))

    def gradient():
        with tf.GradientTape() as tape:
            loss = tf.nn.ctc_loss([[1]], x, [1], [2])
        return tape.gradient(loss, x)

    with pytest.raises(LookupError, match="second derivative"), tf.GradientTape() as outer:
        outer.gradient(gradient(), x)
    with pytest.raises(LookupError, match="second derivative"), tf.autodiff.ForwardAccumulator(x, x + 1) as forward:
        forward.jvp(gradient())


def test_label_helpers():
    labels = [[3, 3, 1, 3], [2, 2, 2, 5]]
    assert [x.numpy().tolist() for x in tf.nn.collapse_repeated(labels, [4, 3])] == [[[3, 1, 3], [2, 0, 0]], [3, 1]]
    distinct, places = (x.numpy().tolist() for x in tf.nn.ctc_unique_labels(labels))
    assert (distinct, places) == ([[3, 1, 0, 0], [2, 5, 0, 0]], [[0, 0, 1, 0], [0, 0, 0, 1]])
