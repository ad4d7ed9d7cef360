"""Copying and pickling, and other people's types as tensors."""

import copy
import pickle

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.core import convert

copiers = pytest.mark.parametrize(
    "copier", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["copy", "pickle"]
)


class Scale(tf.Module):
    def __init__(self):
        super().__init__()
        self.weight = tf.Variable([1.0, 2.0], name="weight")
        self.tied = {"again": [self.weight]}
        self.calls = tf.Variable(0, trainable=False)
        self.step = tf.function(self.count)

    def count(self):
        return self.calls.assign_add(1)

    @tf.function
    def __call__(self, x):
        return x * self.weight


@copiers
@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16, tf.int64, tf.bool, tf.complex64, tf.string])
def test_tensor_keeps_its_dtype_and_value(copier, dtype):
    for x in (tf.zeros([], dtype), tf.zeros([0, 2], dtype), tf.zeros([3], dtype)):
        twin = copier(x)
        assert (twin.dtype, twin.shape) == (dtype, x.shape)
        assert tf.reduce_all(twin == x)


@copiers
def test_descriptions_and_composites(copier):
    for value in (
        tf.float16,
        tf.TensorShape([None, 2]),
        tf.TensorSpec([None], tf.int32, "x"),
        tf.RaggedTensorSpec([2, None]),
    ):
        assert copier(value) == value
    assert copier(tf.ragged.constant([[1], []])).to_list() == [[1], []]
    assert tf.sparse.to_dense(copier(tf.SparseTensor([[1]], [5], [2]))).numpy().tolist() == [0, 5]


@copiers
def test_variable_goes_its_own_way(copier):
    original = tf.Variable([1.0, 2.0], trainable=False, name="v", shape=[None])
    twin = copier(original)
    twin.scatter_add(tf.IndexedSlices([5.0], [0]))
    assert (original.numpy().tolist(), twin.numpy().tolist()) == ([1, 2], [6, 2])
    assert (twin.name, twin.trainable, twin.shape.as_list()) == ("v:0", False, [None])


@copiers
def test_module_that_has_run_uses_its_own_variables(copier):
    original, x = Scale(), tf.constant(2.0)
    original(x), original.step()
    twin = copier(original)
    twin.weight.assign([5.0, 6.0])
    assert twin.tied["again"][0] is twin.weight
    assert (twin(x).numpy().tolist(), original(x).numpy().tolist()) == ([10, 12], [2, 4])
    assert (int(twin.step()), int(original.calls)) == (2, 1)
    with tf.GradientTape() as tape:
        y = twin(x)
    assert [g.numpy().tolist() for g in tape.gradient(y, twin.trainable_variables)] == [[2, 2]]


class Positive:
    def __init__(self, value):
        self.logarithm = tf.Variable(np.log(value), dtype=tf.float32)

    def read(self, dtype=None, name=None, as_ref=False):
        return tf.exp(self.logarithm)


class WithProtocol(Positive):
    __tf_tensor__ = Positive.read


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(convert, "_CONVERSIONS", [])
    return tf.register_tensor_conversion_function


@pytest.mark.parametrize("kind", [Positive, WithProtocol])
@pytest.mark.parametrize("stage", [lambda f: f, tf.function], ids=["eager", "traced"])
def test_other_type_takes_part_in_ops_and_gradients(register, kind, stage):
    register(Positive, Positive.read)
    x, one = kind([[2.0]]), tf.ones([1, 1])

    def run():
        with tf.GradientTape() as tape:
            parts = [one * x, one / x, one @ x, tf.square(x), tf.concat([x, one], 0)[:1], tf.cast(x, tf.float32)]
            parts += [tf.reduce_sum(x) * one, tf.stack([x, x])[0], tf.where(one > 0, x, 0.0), tf.reshape(x, [1, 1])]
            total = tf.add_n(parts) + tf.zeros_like(x) + tf.zeros(tf.shape(x))
        return total, tape.gradient(total, x.logarithm)

    np.testing.assert_allclose(stage(run)(), [[[20.5]], [[23.5]]], 1e-6)


def test_conversions_are_tried_in_order(register):
    class Size:
        pass

    register(Size, lambda *_, **__: tf.constant([1]))
    register(Size, lambda *_, **__: NotImplemented, priority=1)
    register(Size, lambda _, dtype=None, **__: tf.constant([2], dtype), priority=50)
    assert tf.ones(Size()).shape == [2]
    assert tf.convert_to_tensor(Size(), dtype_hint=tf.float64).dtype is tf.float64


def test_bad_conversions_are_refused(register):
    with pytest.raises(TypeError, match="cannot be changed"):
        register(np.ndarray, tf.constant)
    with pytest.raises(TypeError, match="must be callable"):
        register(Positive, None)
    register(Positive, lambda *_, **__: 1.0)
    with pytest.raises(RuntimeError, match="must convert a Positive to a tensor"):
        tf.convert_to_tensor(Positive(1.0))
