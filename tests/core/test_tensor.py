"""How eager tensors print, and how they pass to Python and NumPy."""

import copy
import pickle

import numpy as np
import pytest

import tensorbrook as tf


def test_printing():
    assert str(tf.constant(1.1)) == "tf.Tensor(1.1, shape=(), dtype=float32)"
    assert repr(tf.constant(1.1)) == "<tf.Tensor: shape=(), dtype=float32, numpy=1.100000023841858>"
    assert repr(tf.constant("a")) == "<tf.Tensor: shape=(), dtype=string, numpy=b'a'>"
    assert repr(tf.constant([1])) == "<tf.Tensor: shape=(1,), dtype=int32, numpy=array([1], dtype=int32)>"
    assert str(tf.constant([[1], [2]])) == "tf.Tensor(\n[[1]\n [2]], shape=(2, 1), dtype=int32)"
    assert "..." in str(tf.range(2000))
    assert f"{tf.constant(1.1):.3f} {tf.constant([1, 2])}" == "1.100 [1 2]"


def test_python_numbers():
    assert (int(tf.constant(1.7)), float(tf.constant(2)), [4, 5][tf.constant(1)]) == (1, 2.0, 5)
    assert not tf.constant([])
    with pytest.raises(TypeError):
        float(tf.constant([1, 2]))
    with pytest.raises(TypeError):
        range(tf.constant(1.0))


def test_numpy_cannot_change_a_tensor():
    tensor = tf.constant([1, 2])
    for writable in (tensor.numpy(), np.array(tensor), np.from_dlpack(tensor)):
        writable += 1
    assert not np.asarray(tensor).flags.writeable
    assert tensor.numpy().tolist() == [1, 2]


def test_numpy_gets_row_major_arrays_even_of_views():
    transposed = tf.transpose(tf.ones([2, 3]))
    assert np.asarray(transposed).flags.c_contiguous
    assert transposed.numpy().flags.c_contiguous


def test_copies():
    tensor = tf.constant([b"a\0", b""])
    assert copy.deepcopy(tensor) is tensor
    assert pickle.loads(pickle.dumps(tensor)).numpy().tolist() == [b"a\0", b""]
