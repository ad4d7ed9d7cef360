"""TensorFlow 2 models. `loaded/write.py` shows what TensorFlow saved."""

import gc
import shutil
from pathlib import Path

import numpy as np
import pytest

import tensorbrook as tf

MODEL = Path(__file__).parent / "loaded/objects"
EXPORTS = Path(__file__).parents[1] / "programs/saving/files"
X = np.linspace(-1, 2, 6, dtype="f").reshape(2, 3)


@pytest.fixture(params=["as written", "saved again"])
def model(request, tmp_path):
    loaded = tf.saved_model.load(MODEL)
    if request.param == "as written":
        return loaded
    del loaded.read, loaded.write  # which check their paths in Python
    tf.saved_model.save(loaded, tmp_path, signatures={})
    return tf.saved_model.load(tmp_path)


def test_containers_and_variables_come_back(model):
    assert (model.w.name, model.w.trainable, model.w.numpy().tolist()) == ("w:0", True, [1, 2, 3])
    gap, count = model.parts["rest"]
    assert (gap, int(count), count.trainable) == (None, 5, False)


def test_a_call_finds_its_trace(model):
    np.testing.assert_array_equal(model(X).high["y"], X)
    low, high = model(x=X.tolist(), negate=True, scale=3)
    np.testing.assert_array_equal([low, high["y"]], [-X, 3 * X])
    assert model(X.astype("i")).low.dtype == tf.int32
    with pytest.raises(ValueError, match="was not saved for"):
        model(X, 2)
    with pytest.raises(TypeError, match="must match"):
        model.steep(X.T)


def test_ragged_tensors_and_variables_are_arguments(model):
    assert model.doubled(tf.ragged.constant([[1.0], [], [2.0, 3.0]])).to_list() == [[2], [], [4, 6]]
    for start in (1.0, 5.0):
        variable = tf.Variable(start)
        assert float(model.bump(variable, tf.constant(2.0))) == float(variable) == start + 2


def test_a_mutable_table_is_restored_and_private(model):
    assert model.count(["a", "b", "c"]).numpy().tolist() == [2, 3, 0]
    assert tf.saved_model.load(MODEL).count(["a"]).numpy().tolist() == [2]


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_a_custom_gradient_is_kept(model, wrap):
    def gradients(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = model.steep(x)
        return tape.gradient(y, [x, model.w])

    dx, dw = wrap(gradients)(tf.constant(X))
    np.testing.assert_allclose(dx, 2 * (np.exp(2 * X) * [1, 2, 3] * 10 + 2 * X), rtol=1e-5)
    np.testing.assert_array_equal(dw, [14] * 3)


def test_a_function_outlives_its_model_and_folder(tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "a [modèle]")
    steep = tf.saved_model.load(folder).steep
    shutil.rmtree(folder)
    gc.collect()
    np.testing.assert_allclose(steep(X), np.exp(2 * X) * [1, 2, 3], rtol=1e-5)


def test_a_loaded_model_takes_checkpoints(tmp_path):
    first, second = tf.saved_model.load(MODEL), tf.saved_model.load(MODEL)
    first.w.assign([0, 0, 1]), first.count(["z"])
    tf.train.Checkpoint(second).read(tf.train.Checkpoint(first).write(tmp_path / "state")).assert_consumed()
    assert (second.w.numpy().tolist(), second.count(["z"]).numpy().tolist()) == ([0, 0, 1], [1])


def test_a_convolutional_network_is_all_native():
    serve = tf.saved_model.load(EXPORTS / "convnet").serve
    serve(tf.ones([2, 8, 8, 1]))
    assert "NumPy" not in str(serve.explain())
