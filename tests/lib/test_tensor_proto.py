"""Tensors as protocol buffers."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.core import dtypes


@pytest.mark.parametrize("dtype", sorted(dtypes.NUMBERS | dtypes.BOOLS, key=int))
@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (0, 2)])
def test_round_trip(dtype, shape):
    array = np.full(shape, 3).astype(dtype.numpy)
    proto = tf.make_tensor_proto(array)
    np.testing.assert_array_equal(
        tf.make_ndarray(type(proto).FromString(proto.SerializeToString())), array, strict=True
    )


def test_bytes_are_tensorflows():
    assert tf.make_tensor_proto(1).SerializeToString() == b"\x08\x03\x12\x00:\x01\x01"


def test_the_last_value_fills_the_shape():
    assert tf.make_ndarray(tf.make_tensor_proto(["a", b"\0"], shape=[3])).tolist() == [b"a", b"\0", b"\0"]
    with pytest.raises(ValueError, match="room"):
        tf.make_tensor_proto([1, 2], shape=[1])
    with pytest.raises(TypeError):
        tf.make_tensor_proto([1, 2], shape=[2, 1], verify_shape=True)
