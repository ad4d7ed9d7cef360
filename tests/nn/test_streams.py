"""Which stream each random op reads. The expected numbers are TensorFlow 2.22's."""

import numpy as np
import pytest

import tensorbrook as tf


@pytest.fixture(autouse=True)
def unseeded_afterwards():
    yield
    tf.random.set_seed(None)


def assert_close(got, want):
    np.testing.assert_allclose(np.array(got), want, atol=1e-6)


def test_the_global_seed_fixes_a_sequence_of_calls():
    for _ in range(2):
        tf.random.set_seed(42)
        assert_close(tf.random.uniform([3]), [0.664562, 0.441007, 0.352883])
        assert_close(tf.random.uniform([3]), [0.687891, 0.484479, 0.930994])


def test_calls_with_one_op_seed_continue_one_stream():
    tf.random.set_seed(1)
    assert_close([tf.random.uniform([n], seed=2)[0] for n in (1, 2, 1, 2)], [0.406397, 0.431598, 0.168407, 0.004966])


def test_each_op_of_a_function_has_a_stream_that_set_seed_restarts():
    function = tf.function(lambda: [tf.random.uniform([]), tf.random.uniform([]), tf.random.uniform([], seed=2)])
    for _ in range(2):
        tf.random.set_seed(1)
        assert_close([function(), function()], [[0.812696, 0.055544, 0.406397], [0.527289, 0.838831, 0.431598]])


def test_a_seed_set_inside_a_function_stays_there():
    @tf.function
    def function():
        tf.random.set_seed(3)
        return tf.random.uniform([])

    tf.random.set_seed(1)
    assert_close([function(), function(), tf.random.uniform([])], [0.127364, 0.858016, 0.165131])


@pytest.mark.parametrize("stage", [lambda f: f, tf.function], ids=["eager", "function"])
def test_dropout_draws_a_new_mask_that_its_gradient_shares(stage):
    @stage
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.nn.dropout(x, 0.25)
        return y, tape.gradient(y, x)

    (first, gradient), (second, _) = step(tf.ones([101, 99])), step(tf.ones([101, 99]))
    np.testing.assert_array_equal(first, gradient)
    assert_close(np.unique(first), [0, 4 / 3])
    assert np.mean(first.numpy() == 0) == pytest.approx(0.25, abs=0.03)
    assert not np.array_equal(first, second)


def test_initializers_fill_a_shape():
    assert tf.zeros_initializer()([2], tf.int32).numpy().tolist() == [0, 0]
    assert tf.ones_initializer()(tf.TensorShape([2])).numpy().tolist() == [1.0, 1.0]
    assert tf.constant_initializer([1, 2, 3, 4])([2, 2], tf.float32).numpy().tolist() == [[1, 2], [3, 4]]
    assert tf.random_normal_initializer(seed=3).get_config() == {"mean": 0.0, "stddev": 0.05, "seed": 3}
    with pytest.raises(TypeError, match="3 elements"):
        tf.constant_initializer([1, 2, 3])([2, 2])


def test_a_second_categorical_draw_is_tensorflows():
    tf.random.set_seed(3)
    logits = np.random.default_rng(0).normal(size=(2, 3)).astype(np.float32)
    _, second = (tf.random.categorical(logits, 5, seed=1) for _ in range(2))
    assert second.numpy().tolist() == [[0, 1, 1, 1, 2], [0, 0, 0, 2, 2]]
