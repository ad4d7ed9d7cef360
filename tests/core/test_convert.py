"""TensorFlow's rules for the dtype and value that Python and NumPy data take."""

import numpy as np
import pytest

import tensorbrook as tf


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (-(2**31), tf.int32),
        (2**31, tf.int64),
        ([1, 2.5], tf.float32),
        (1j, tf.complex128),
        ([], tf.float32),
        (range(3), tf.int32),
        (np.int16(3), tf.int16),
        (np.ones(2, ">f8"), tf.float64),
        ([np.int64(1)], tf.int32),
        ([np.ones(2, np.uint8)], tf.int32),
        ([np.int32(1), 2**40], tf.int64),
        ([1, np.uint64(2)], tf.int32),
        ([np.float64(1), 2], tf.float64),
        ([2, np.float64(1)], tf.float32),
        ([np.ones(2, np.float16), np.ones(2)], tf.float16),
        (tf.TensorShape([]), tf.int32),
        (tf.TensorShape([2]).dims, tf.int32),
        (np.array(["é"]), tf.string),
    ],
)
def test_default_dtype(value, dtype):
    assert tf.convert_to_tensor(value).dtype is dtype


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (0.1, tf.float64, 0.1),
        (True, tf.float32, 1.0),
        (300, tf.uint8, 44),
        (2**70, tf.float64, 2.0**70),
        ([2**64 - 1, 1], tf.uint64, [2**64 - 1, 1]),
        (np.float64(1.5), tf.int32, 1),
        (np.array([1, 2.5], object), tf.float32, [1.0, 2.5]),
        (["é", b"\0"], tf.string, [b"\xc3\xa9", b"\0"]),
        ([tf.constant(1), 2], tf.float32, [1.0, 2.0]),
    ],
)
def test_requested_dtype(value, dtype, expected):
    tensor = tf.convert_to_tensor(value, dtype)
    assert tensor.dtype is dtype
    assert np.asarray(tensor).tolist() == expected


@pytest.mark.parametrize(
    ("value", "dtype", "error"),
    [
        (1.0, tf.int32, TypeError),
        (1, tf.bool, TypeError),
        (1j, tf.float32, TypeError),
        ("1", tf.int32, TypeError),
        (np.array(["1"]), tf.int32, ValueError),
        (2**63, None, ValueError),
        ([-1, 2**63], None, ValueError),
        (1e40, None, ValueError),
        ([[1], [2, 3]], None, ValueError),
        ([1, "a"], None, ValueError),
        (None, None, ValueError),
        ({"a": 1}, None, ValueError),
        (tf.TensorShape([None]), None, ValueError),
        (tf.constant(1), tf.float32, ValueError),
        ([tf.constant(1), tf.constant(2.5)], None, tf.errors.InvalidArgumentError),
    ],
)
def test_refused(value, dtype, error):
    with pytest.raises(error):
        tf.convert_to_tensor(value, dtype)


def test_hint_is_taken_only_if_it_fits():
    assert [tf.convert_to_tensor(x, dtype_hint=tf.int64).dtype for x in (1, 1.5)] == [tf.int64, tf.float32]


@pytest.mark.parametrize("wrapper", [lambda f: f, tf.function])
def test_float_tensors_in_a_shape_are_truncated(wrapper):
    reshaped = wrapper(lambda rows: tf.reshape(tf.range(6), (rows, -1)))
    assert reshaped(tf.constant(2.5)).shape == (2, 3)
    with pytest.raises((TypeError, tf.errors.InvalidArgumentError), match="must be integers"):
        wrapper(lambda shape: tf.reshape(tf.range(6), shape))(tf.constant([2.0, 3.0]))


def test_int_takes_a_traced_tensor_only_if_its_value_is_static():
    @tf.function(autograph=False, input_signature=[tf.TensorSpec([None, 3])])
    def last_axis(x):
        with pytest.raises(TypeError, match="Python number"):
            int(tf.size(x))
        return x.shape[int(tf.where(False, 0, tf.rank(x) - 1))]

    assert last_axis(tf.zeros([2, 3])) == 3


def test_constant_copies_its_input():
    array = np.zeros(2, np.float32)
    tensor = tf.constant(array)
    array += 1
    assert tensor.numpy().tolist() == [0, 0]


def test_constant_takes_a_shape():
    assert tf.constant(7, shape=[2]).numpy().tolist() == [7, 7]
    assert tf.constant([1, 2], shape=[2, 1]).numpy().tolist() == [[1], [2]]
    with pytest.raises(TypeError, match="2 elements"):
        tf.constant([1, 2], shape=[3])


class Wrapper:
    """As a library's variable: its dtype is a name, and it is no Python bool."""

    def __init__(self, value):
        self._tensor = tf.constant(value)
        self.dtype, self.shape = self._tensor.dtype.name, self._tensor.shape

    def __tf_tensor__(self, dtype=None, name=None):
        return self._tensor

    def __bool__(self):
        raise TypeError


@pytest.mark.parametrize(
    "function",
    [
        lambda wrap: tf.convert_to_tensor([1, wrap(2.0)]),
        lambda wrap: tf.truediv(1, wrap(2.0)),
        lambda wrap: tf.raw_ops.AddV2(x=1, y=wrap(2.0)),
        lambda wrap: tf.experimental.numpy.add(wrap(2.0), 1),
        lambda wrap: tf.strings.substr("abc", 1, wrap(1)),
        lambda wrap: tf.cond(wrap(False), lambda: tf.constant(1), lambda: tf.constant(2)),
    ],
)
def test_wrappers_count_as_their_tensors(function):
    got, wanted = function(Wrapper), function(tf.constant)
    assert got.dtype == wanted.dtype
    np.testing.assert_array_equal(got, wanted)


def test_only_some_composites_are_tensors():
    x = tf.ones([1])
    assert all(map(tf.is_tensor, [tf.sparse.from_dense(x), tf.ragged.stack([x]), tf.IndexedSlices(x, [0])]))
    others = [tf.data.Dataset.range(1), tf.experimental.Optional.from_value(x), tf.TensorArray(tf.float32, 1)]
    assert not any(map(tf.is_tensor, others))
