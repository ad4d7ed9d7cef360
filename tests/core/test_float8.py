"""Floats of eight bits, which are stored, moved and cast."""

import numpy as np
import pytest

import tensorbrook as tf

E4M3, E5M2 = tf.dtypes.experimental.float8_e4m3fn, tf.experimental.float8_e5m2


@pytest.mark.parametrize("wrapper", [lambda f: f, tf.function])
@pytest.mark.parametrize(
    ("dtype", "given", "rounded"),
    [
        (E4M3, [1.1, 464, 465, np.inf, 1e-3], [1.125, 448, np.nan, np.nan, 2**-9]),
        (E5M2, [1.1, 61439, 61441, np.nan, -1e-6], [1, 57344, np.inf, np.nan, 0]),
    ],
)
def test_casts_round_to_the_nearest(wrapper, dtype, given, rounded):
    through = wrapper(lambda x: 2 * tf.cast(tf.reshape(tf.cast(x / 2, dtype), [-1, 1]), tf.float32)[:, 0])
    np.testing.assert_array_equal(through(2 * tf.constant(given)) / 2, rounded)


def test_limits_and_names():
    assert (E4M3.max, E5M2.min, E4M3.size) == (448, -57344, 1)
    assert tf.as_dtype("float8_e4m3fn") is tf.constant(np.ones(2, E4M3.as_numpy_dtype)).dtype is E4M3


def test_arithmetic_is_refused():
    x = tf.constant([1.0], E4M3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="float8_e4m3fn"):
        x + x


@pytest.mark.parametrize("values", [1.5, [1.5, -2]])
def test_tensor_proto_round_trip(values):
    array = tf.make_ndarray(tf.make_tensor_proto(values, E5M2))
    assert (array.dtype, array.tolist()) == (E5M2.as_numpy_dtype, values)
