"""What the table of examples cannot say of the plain functions: refusals, extremes, and what compiles."""

import math

import numpy as np
import pytest
from scipy import special

import tensorbrook as tf

inf, nan = math.inf, math.nan
rng = np.random.default_rng(0)


def gradient(function, *inputs):
    inputs = [tf.constant(x, tf.float32) for x in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
    return [tf.convert_to_tensor(dx).numpy().tolist() for dx in tape.gradient(y, inputs)]


def native(function, *inputs):
    compiled = tf.function(function)
    results = compiled(*map(tf.constant, inputs))
    assert "NumPy" not in compiled.explain()
    return results


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tf.math.segment_sum([1, 2], [1, 0]), "sorted"),
        (lambda: tf.math.segment_max([1, 2], [-1, 0]), "negative"),
        (lambda: tf.math.unsorted_segment_min([1, 2], [0, 2], 2), r"not in \[0, 2\)"),
        (lambda: tf.math.bincount([1, -1]), "negative"),
        (lambda: tf.math.confusion_matrix([3], [0], 3), "num_classes"),
        (lambda: tf.histogram_fixed_width([nan], [0, 1]), "NaN"),
        (lambda: tf.unique([[1]]), "rank 1"),
        (lambda: tf.dynamic_partition([1], [2], 2), "partitions"),
        (lambda: tf.bitcast([1, 2, 3], tf.int64), "length 2"),
        (lambda: tf.reverse_sequence([[1, 2]], [3], 1), "seq_lengths"),
        (lambda: tf.space_to_batch(tf.ones([1, 3]), [2], [[0, 0]]), "multiple of 2"),
        (lambda: tf.unravel_index(6, [2, 3]), "below"),
        (lambda: tf.range(3)[np.array([-4])], "-4"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        call()


def test_half_precision_means_do_not_overflow():
    data, ids = np.full(70000, 2, np.float16), np.zeros(70000, np.int32)
    assert tf.math.segment_mean(data, ids) == tf.math.unsorted_segment_mean(data, ids, 1) == 2


def test_sorted_segments_keep_infinities_and_may_be_empty():
    assert tf.math.segment_max([-inf, 1.0], [0, 2]).numpy().tolist() == [-inf, 0, 1]
    assert tf.math.segment_mean(tf.ones([0, 3]), []).shape == [0, 3]


def test_constant_ids_and_a_fixed_number_of_bins_compile():
    def step(x):
        stitched = tf.dynamic_stitch([[1, 0]], [tf.math.segment_mean(x, [0, 0, 1])])
        return stitched, tf.histogram_fixed_width(x, [0, 4], 2)

    assert [y.numpy().tolist() for y in native(step, [1.0, 2.0, 3.0])] == [[3, 1.5], [1, 2]]


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (tf.math.bessel_i1, [0], [0.5]),
        (tf.math.bessel_i1e, [0], [0.5]),
        (tf.math.special.spence, [1], [-1]),
        (lambda x: tf.math.igamma(1.0, x), [0], [1]),
        (lambda x: tf.math.betainc(1.0, 1.0, x), [0, 1], [1, 1]),
        (tf.math.cumulative_logsumexp, [-inf, 1, 1000, -inf], [0, 1, 2, 0]),
        (lambda x: tf.math.unsorted_segment_max(x, [0, 0, -1], 2), [3, 3, 0], [0.5, 0.5, 0]),
    ],
)
def test_gradients_at_removable_singularities(function, x, expected):
    assert gradient(function, x) == [expected]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-13)])
def test_compiled_special_functions_are_accurate_to_their_ends(dtype, tolerance):
    p = np.array([0, 1e-30, 1e-6, 0.2, 0.4999, 0.5, 0.6, 0.9, 1 - 1e-6, 1, 1.5, -1, nan], dtype)
    x = np.array([-7.3, -2, -0.4, 0, 1e-8, 0.5, 3, 1e9, inf, nan], dtype)
    got = native(lambda p, x: [tf.math.erfinv(p), tf.math.ndtri(p), tf.math.digamma(x)], p, x)
    for y, function, operand in zip(got, (special.erfinv, special.ndtri, special.digamma), (p, p, x), strict=True):
        np.testing.assert_allclose(y, function(operand.astype(float)), tolerance)


def test_compiled_running_sums_are_the_same_bits():
    x = rng.normal(size=(40, 600)).astype(np.float32)
    for axis, y in enumerate(native(lambda x: [tf.cumsum(x, 0), tf.cumsum(x, 1)], x)):
        np.testing.assert_array_equal(y, x.cumsum(axis))
        np.testing.assert_array_equal(y, tf.cumsum(x, axis))


@pytest.mark.parametrize("k", [3, 600])
@pytest.mark.parametrize(
    "values", [np.float32([-inf, -1, -0.0, 0, 2, inf]), np.uint32([0, 5, 2**31, 2**32 - 1]), np.int8([-128, 0, 127])]
)
def test_top_k_of_long_rows_is_stable(values, k):
    x = rng.choice(values, (2, 600))
    np.testing.assert_array_equal(tf.math.top_k(x, k).indices, np.argsort(-x.astype(float), stable=True)[:, :k])


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:, np.array([2, 0])],
        np.s_[np.array([0, 1]), :, [3, -1]],
        np.s_[None, ..., np.array([[1], [0]]), 1:3],
        np.s_[1, ::-1, np.array([True, False, False, True])],
        np.s_[:, np.eye(3, 4, dtype=bool)],
        np.s_[:, np.array([0]), ..., [1]],
        np.s_[:, np.array([], int)],
    ],
)
def test_arrays_in_subscripts_mean_what_they_do_in_numpy(key):
    x = np.arange(24).reshape(2, 3, 4)
    np.testing.assert_array_equal(tf.constant(x)[key], x[key], strict=True)
    np.testing.assert_array_equal(tf.Variable(x)[key], x[key], strict=True)


def test_a_list_as_the_whole_subscript_is_a_tuple_as_in_tensorflow():
    assert tf.constant([[1, 2], [3, 4]])[[1, 0]] == 3


def test_lists_with_no_array_beside_them_are_refused_as_in_tensorflow():
    with pytest.raises(TypeError, match="NumPy arrays and tensors of integers can be used"):
        tf.constant([[1, 2], [3, 4]])[[0, 1], [1, 0]]


def test_fake_quantization_rounds_and_gives_the_ends_what_they_clip():
    def quantized(x, low, high):
        return tf.quantization.fake_quant_with_min_max_vars(x, low, high, num_bits=2)

    x = [-3, -0.4, 0.6, 2.5, 9]
    assert quantized(x, -1.1, 1.9).numpy().tolist() == [-1, 0, 1, 2, 2]
    assert gradient(quantized, x, -1.1, 1.9) == [[0, 1, 1, 0, 0], 1, 2]
    assert quantized(x, 0, 0).numpy().tolist() == [0] * 5
    assert tf.quantization.quantize_and_dequantize_v2([-4, 1.4, 3.0], 0, 0, num_bits=3).numpy().tolist() == [-4, 1, 3]


def test_composed_raw_ops():
    assert tf.raw_ops.Bucketize(input=[[-5, 0], [3, 9]], boundaries=[0, 4]).numpy().tolist() == [[0, 1], [1, 2]]
    assert tf.raw_ops.Bincount(arr=[[1, 1, 5]], size=2, weights=tf.zeros([0])).numpy().tolist() == [0, 2]
    assert tf.raw_ops.UniqueV2(x=[[1, 2, 1], [3, 4, 3]], axis=[1]).idx.numpy().tolist() == [0, 1, 0]
