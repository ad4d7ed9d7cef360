"""The array functions' static shapes and refusals, and subscripts. Their values are in the table of op examples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import tensorbrook as tf
from tensorbrook.core.shapes import TensorType
from tensorbrook.trace.builder import GraphBuilder

Invalid = tf.errors.InvalidArgumentError
matrix = tf.reshape(tf.range(6.0), [2, 3])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: tf.reshape(x, [tf.shape(x)[0], 12]), [None, 12]),
        (lambda x: tf.zeros(tf.concat([tf.shape(x)[::-1], [2]], 0)), [4, 3, None, 2]),
        (lambda x: tf.fill([tf.shape(x)[1] * 2, tf.size(x)], 1), [6, None]),
        (lambda x: x[:2, None, ..., 1:], [None, 1, 3, 3]),
        (lambda x: x[:, tf.size(x)], [None, 4]),
        (lambda x: tf.concat([x, tf.ones([5, 1, 4])], 1), [5, 4, 4]),
        (lambda x: tf.split(x, [1, -1], 2)[1], [None, 3, 3]),
        (lambda x: tf.pad(x, [[1, 1], [tf.size(x), 0], [1, 2]]), [None, None, 7]),
        (lambda x: tf.repeat(x, [1, 2, 3], 1), [None, 6, 4]),
        (lambda x: tf.boolean_mask(x, x[0, :, 0] > 0, 1), [None, None, 4]),
        (lambda x: tf.range(0, 1000.0, 0.5), [2000]),
    ],
)
def test_static_shape(function, expected):
    with GraphBuilder("f").tracing() as builder:
        assert function(builder.argument(TensorType(tf.float32, (None, 3, 4)))).shape.as_list() == expected


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tf.reshape(matrix, [4, -1]), Invalid, "Reshape: .*6 elements"),
        (lambda: tf.reshape(matrix, [None, 3]), ValueError, "tf.shape"),
        (lambda: tf.zeros([-1]), Invalid, "negative"),
        (lambda: tf.range(5, 0), Invalid, "Range"),
        (lambda: tf.range(0.0, 1.0, -0.5), Invalid, "Range"),
        (lambda: tf.transpose(matrix, [0, 0]), Invalid, "each axis once"),
        (lambda: tf.squeeze(matrix, 0), Invalid, "length 1"),
        (lambda: tf.concat([matrix, tf.transpose(matrix)], 0), Invalid, "ConcatV2"),
        (lambda: tf.stack([matrix, matrix], 3), ValueError, "axis"),
        (lambda: tf.split(matrix, 2, 1), Invalid, "equal parts"),
        (lambda: tf.pad(matrix, [[2, 0], [0, 0]], "REFLECT"), Invalid, "too wide"),
        (lambda: tf.repeat([1, 2], [3, -1]), Invalid, "-1"),
        (lambda: tf.ensure_shape(matrix, [None, 2]), Invalid, "EnsureShape"),
        (lambda: matrix[2], Invalid, "index 2 is out of range"),
        (lambda: matrix[::0], Invalid, "stride"),
        (lambda: matrix[0, 0, 0], Invalid, "too many"),
        (lambda: matrix[np.array([0.0, 1.0])], TypeError, "must be integers"),
        (lambda: matrix[[True, False]], TypeError, "An index must be"),
        (lambda: tf.boolean_mask(matrix, [True]), ValueError, "does not fit"),
        (lambda: tf.gather(matrix, [0, -1]), Invalid, r"indices\[1\] = -1 is not in \[0, 2\)"),
        (lambda: tf.gather_nd(matrix, [[0, 3]]), Invalid, r"indices\[0\] = \[0, 3\]"),
        (lambda: tf.scatter_nd([[2]], [1], [2]), Invalid, "outside"),
        (lambda: tf.math.unsorted_segment_sum(matrix, [0, 2], 2), Invalid, "segment_ids"),
    ],
)
def test_refusal(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_gathered_rows_have_a_sparse_gradient():
    with tf.GradientTape() as tape:
        tape.watch(matrix)
        picked = tf.gather(matrix, [[1], [1]])
    gradient = tape.gradient(picked, matrix)
    assert (gradient.indices.numpy().tolist(), gradient.values.shape, gradient.shape) == ([1, 1], [2, 3], [2, 3])


@settings(max_examples=60)
@given(st.data(), array_shapes(min_dims=0, max_dims=3, min_side=0))
def test_subscripts_agree_with_numpy(data, shape):
    key = data.draw(basic_indices(shape, allow_newaxis=True))
    array = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    x, variable, marked = tf.constant(array), tf.Variable(tf.zeros(shape)), np.zeros_like(array)
    marked[key] = 1
    with tf.GradientTape() as tape:  # A watched tensor takes the op, and any other a shortcut.
        tape.watch(x)
        part = x[key]
    for result in (part, x[key]):
        np.testing.assert_array_equal(result.numpy(), array[key], strict=True)
    for result in (tape.gradient(part, x), variable[key].assign(1)):
        np.testing.assert_array_equal(result.numpy(), marked)
