"""What the table of examples cannot say: refusals, gradients at kinks and poles, sparse operands and accuracy."""

import math
import subprocess
import sys

import numpy as np
import pytest

import tensorbrook as tf

inf, nan = math.inf, math.nan
Invalid = tf.errors.InvalidArgumentError
ints, floats, matrix = tf.constant([7, -7]), tf.constant([0.5, 2.0]), tf.ones([2, 3])


def gradients(function, *values):
    sources = [tf.constant(value) for value in values]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        result = function(*sources)
    return tape.gradient(result, sources)


# The call, what it raises eagerly and while tracing, and what the message says.
REFUSED_BY_OPS = [
    (lambda: ints + floats, Invalid, TypeError, "AddV2: operands must have the same dtype, got int32 and float32"),
    (lambda: floats * matrix, Invalid, ValueError, r"Mul: shapes must be .* got \[2\] and \[2, 3\]"),
    (lambda: tf.equal(floats, matrix), Invalid, ValueError, "Equal: shapes must be"),
    (lambda: tf.sqrt(ints), Invalid, TypeError, "Sqrt: the dtype of `x` must be one of .* got int32"),
    (lambda: floats & floats, Invalid, TypeError, "BitwiseAnd: .* got float32"),
    (lambda: tf.add_n([floats, matrix]), Invalid, ValueError, "AddN: shapes must match"),
    (lambda: tf.reduce_sum(matrix, 2), Invalid, ValueError, r"Sum: axis must be in \[-2, 2\), got 2"),
    (lambda: tf.reduce_mean(matrix, [-3]), Invalid, ValueError, r"Mean: axis must be in \[-2, 2\), got -3"),
    (lambda: tf.reduce_sum(1.0, 0), Invalid, ValueError, "Sum: axis must be in"),
    (lambda: tf.reduce_max(matrix, [1, -1]), Invalid, ValueError, r"Max: axes must not repeat, got \[1, -1\]"),
    (lambda: tf.reduce_sum(matrix, 1.0), Invalid, TypeError, "Sum: .* must be integers, got float32"),
    (lambda: tf.reduce_all(matrix), Invalid, TypeError, "All: .* got float32"),
    (lambda: tf.argmax(tf.zeros([0, 2])), Invalid, ValueError, r"ArgMax: axis 0 must not be empty, got shape \[0, 2\]"),
    (lambda: tf.cumsum(matrix, [0]), Invalid, ValueError, "Cumsum: axis must be a scalar"),
    (lambda: tf.math.top_k(floats, 3), Invalid, ValueError, "TopKV2: the last axis must have at least k = 3"),
]
REFUSED_BY_FUNCTIONS = [
    (lambda: ints * 0.5, TypeError, "Cannot convert 0.5 to dtype int32"),
    (lambda: ints / floats, TypeError, "same dtype, got int32 and float32"),
    (lambda: tf.cast("1", tf.float32), tf.errors.UnimplementedError, "no cast from string to float32"),
    (lambda: tf.complex(1, 2), TypeError, "both float32 or both float64"),
    (lambda: tf.add_n([]), ValueError, "at least one tensor"),
    (lambda: tf.scalar_mul([2.0], floats), ValueError, "needs a scalar"),
    (lambda: tf.math.reduce_std(ints), TypeError, "floating-point or complex numbers, got int32"),
    (lambda: tf.norm(floats, "fro"), ValueError, "no vector norm of order 'fro'"),
    (lambda: tf.clip_by_value([1.0], [0.0, 0.0], 1.0), ValueError, "must broadcast to the shape"),
    (lambda: tf.clip_by_global_norm(floats, 1.0), TypeError, "must be a sequence"),
]


@pytest.mark.parametrize(("call", "eagerly", "traced", "message"), REFUSED_BY_OPS)
def test_op_refuses_bad_operands_at_the_users_line(call, eagerly, traced, message):
    for run, error in ((call, eagerly), (tf.function(call), traced)):
        with pytest.raises(error, match=f"(?s){message}.*test_math.py"):
            run()


@pytest.mark.parametrize(("call", "error", "message"), REFUSED_BY_FUNCTIONS)
def test_function_refuses_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("stage", [lambda function: function, tf.function], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (tf.math.floordiv, "FloorDiv: integer division by zero"),
        (tf.math.floormod, "FloorMod: integer division by zero"),
        (tf.truncatediv, "TruncateDiv: integer division by zero"),
        (tf.truncatemod, "TruncateMod: integer division by zero"),
        (tf.pow, "Pow: integers cannot be raised to negative powers"),
    ],
)
def test_bad_integer_operand_raises_only_if_it_is_used(stage, function, message):
    staged = stage(lambda x, y: function(x, y))  # noqa: PLW0108 (the error points at this line)
    with pytest.raises(Invalid, match=f"(?s){message}.*test_math.py"):
        staged(ints, tf.constant([0, -1]))
    assert staged(tf.zeros([0, 2], tf.int32), tf.constant([0, -1])).shape == (0, 2)


@pytest.mark.parametrize(
    ("function", "values", "want"),
    [
        (tf.maximum, [[1.0, nan], [1.0, 1.0]], [[1, 0], [0, 1]]),
        (tf.minimum, [[1.0], [1.0]], [[1], [0]]),
        (lambda x: tf.clip_by_value(x, 0, 1), [[0.0, 1.0, 2.0]], [[1, 1, 0]]),
        (tf.reduce_max, [[3.0, 1.0, 3.0]], [[0.5, 0, 0.5]]),
        (tf.abs, [[0.0]], [[0]]),
        (tf.norm, [[0.0, 0.0]], [[0, 0]]),
        (tf.pow, [[0.0, 0.0, -2.0], [0.0, 1.0, 2.0]], [[0, 1, -4], [0, 0, 0]]),
        (tf.math.divide_no_nan, [[1.0], [0.0]], [[0], [0]]),
        (tf.math.xlogy, [[0.0], [0.0]], [[-inf], [0]]),
        (tf.sqrt, [[0.0]], [[inf]]),
        *(
            (lambda x, root=root: tf.where(x > 0, root(x), 0), [[0.0, 1.0]], [[0, slope]])
            for root, slope in ((tf.sqrt, 0.5), (tf.math.rsqrt, -0.5), (tf.math.reciprocal, -1))
        ),
    ],
)
def test_gradient_at_a_kink_or_pole(function, values, want):
    np.testing.assert_array_equal(gradients(function, *values), want)


def test_steps_have_no_gradient():
    assert gradients(lambda x: tf.floor(x) + tf.round(x) + x // 2, [1.5]) == [None]


def test_half_precision_mean_has_a_gradient_when_the_count_overflows():
    (gradient,) = gradients(tf.reduce_mean, np.ones(1 << 17, np.float16))
    assert np.all(gradient.numpy() == 2.0**-17)


def test_equality_with_none_is_a_python_bool():
    assert (floats == None) is False  # noqa: E711
    assert (floats != None) is True  # noqa: E711


def test_arrays_and_variables_take_part_on_either_side():
    variable = tf.Variable([2.0, 4.0])
    for result in (np.float64([1, 8]) / variable, [1, 8] / variable, np.float64(2) ** (variable - 3), floats * True):
        assert result.dtype is tf.float32
        assert result.numpy().tolist() == [0.5, 2]


def test_round_takes_digits():
    assert [float(round(tf.constant(x), digits)) for x, digits in ((2.5, None), (1.256, 2), (135.0, -1))] == [
        2,
        pytest.approx(1.26),
        140,
    ]
    assert round(tf.constant([14, 16, 25]), -1).numpy().tolist() == [10, 20, 20]


def test_indexed_slices_stay_sparse_where_they_can():
    rows = tf.IndexedSlices(tf.constant([[3.0, 4.0]]), tf.constant([1]), tf.constant([2, 2]))
    (together,), norm = tf.clip_by_global_norm([rows], 2.5)
    assert float(norm) == 5
    for result in (together, tf.clip_by_norm(rows, 2.5), tf.scalar_mul(0.5, rows), tf.clip_by_value(rows, 0, [1.5, 2])):
        assert result.indices is rows.indices
        assert result.values.numpy().tolist() == [[1.5, 2]]
    assert tf.cast(rows, tf.int32).values.dtype is tf.int32
    for dense in (tf.constant(2.0) * rows, rows * tf.constant(2.0), tf.add_n([rows, rows])):
        assert dense.numpy().tolist() == [[0, 0], [6, 8]]


def test_infinite_limit_clips_nothing_and_infinite_norm_spoils_everything():
    assert tf.clip_by_norm(floats, inf).numpy().tolist() == [0.5, 2]
    assert tf.clip_by_global_norm([floats], inf)[0][0].numpy().tolist() == [0.5, 2]
    assert np.isnan(tf.clip_by_global_norm([floats, [inf]], 1.0)[0][0]).all()


@pytest.mark.parametrize(("shape", "axis"), [((3_000_001, 2), 0), ((2, 1_500_001, 2), 1), ((1500, 2, 1000, 2), (0, 2))])
def test_float32_sum_over_leading_axes_does_not_drift(shape, axis):
    x = np.full(shape, 0.1, np.float32)
    np.testing.assert_allclose(tf.reduce_sum(x, axis), x.sum(axis, np.float64), rtol=2e-6)


def test_import_leaves_scipy_alone():
    subprocess.run([sys.executable, "-c", "import sys, tensorbrook; assert 'scipy' not in sys.modules"], check=True)
