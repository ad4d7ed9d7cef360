"""The names and private modules through which Keras reaches TensorFlow."""

import importlib
import pickle
import subprocess
import sys

import numpy as np
import pytest

import tensorbrook as tf

keras = tf.keras


def failure_of(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60, check=False)
    return result.stderr.splitlines()[-1]


def test_without_keras_the_error_names_the_extra():
    code = "import sys, tensorbrook as tf; sys.modules['keras'] = None; dir(tf); tf.keras"
    assert "pip install 'tensorbrook[keras]'" in failure_of(code)


def test_the_real_tensorflow_is_never_mixed_in():
    code = "import sys, tensorbrook as tf; sys.modules['tensorflow'] = type(sys)('tensorflow'); tf.keras"
    assert "TensorFlow is already imported" in failure_of(code)


def test_every_spelling_gives_the_same_keras():
    assert importlib.import_module("tensorflow.keras.layers") is keras.layers
    assert importlib.import_module("tensorbrook.keras.applications.resnet50") is keras.applications.resnet50
    assert tf.compat.v2.keras is tf.compat.v1.keras is keras
    assert (tf.losses, tf.metrics, tf.optimizers) == (keras.losses, keras.metrics, keras.optimizers)
    assert tf.initializers.GlorotUniform is importlib.import_module("keras").initializers.GlorotUniform


def test_keras_knows_our_types_and_they_still_pickle():
    known = importlib.import_module("keras.src.trainers.data_adapters.data_adapter_utils")
    ragged, sparse = tf.ragged.constant([[1], [2, 3]]), tf.sparse.from_dense([[0, 1]])
    assert all(map(known.is_tensorflow_tensor, [tf.ones(1), tf.Variable(1), ragged, sparse]))
    assert tf.is_tensor(keras.Variable(1.0))
    assert pickle.loads(pickle.dumps(ragged)).to_list() == [[1], [2, 3]]
    assert type(pickle.loads(pickle.dumps(sparse))) is tf.SparseTensor


@pytest.mark.parametrize(("corner", "at"), [([1, 1], (1, 1)), ([-1, 9], (0, 2))])
def test_a_slice_update_is_moved_to_fit(corner, at):
    wanted = np.zeros((3, 4), np.float32)
    wanted[at[0] : at[0] + 2, at[1] : at[1] + 2] = [[1, 2], [3, 4]]
    update = tf.function(lambda corner: keras.ops.slice_update(tf.zeros([3, 4]), corner, [[1.0, 2], [3, 4]]))
    np.testing.assert_array_equal(update(tf.constant(corner)), wanted)
    assert "\n  1 native call\n" in str(update.explain())


@pytest.mark.parametrize("batch", [(), (2,)])
def test_sparse_matrices_multiply(batch):
    rng = np.random.default_rng(0)
    a, b = (np.float32(rng.integers(-3, 3, (*batch, *shape)).clip(0)) for shape in [(4, 5), (5, 3)])
    product = keras.ops.matmul(tf.sparse.from_dense(a), tf.sparse.from_dense(b))
    np.testing.assert_array_equal(tf.sparse.to_dense(product), a @ b)


def test_the_batch_size_is_found_behind_later_stages():
    size = importlib.import_module("tensorflow.python.data.experimental.ops.distribute").compute_batch_size
    numbers = tf.data.Dataset.range(10)
    assert [int(size(x)) for x in (numbers, numbers.batch(4).prefetch(1), numbers.batch(3, True))] == [-1, 4, 3]
