"""The names of `tf.compat.v1` that libraries still use. The expected numbers are TensorFlow 2.22's."""

import numpy as np
import pytest

import tensorbrook as tf

v1 = tf.compat.v1


def test_arguments_come_in_the_old_order():
    image, window = tf.reshape(tf.range(16.0), [1, 4, 4, 1]), tf.ones([2, 2, 1, 1])
    assert v1.nn.convolution(image, window, "VALID", [2, 2]).numpy().ravel().tolist() == [10, 18, 42, 50]
    assert v1.nn.conv2d_transpose(value=image, filter=window, output_shape=[1, 8, 8, 1], strides=2).shape == [
        1,
        8,
        8,
        1,
    ]
    assert v1.batch_to_space(v1.space_to_batch(image, [[0, 0]] * 2, 2), [[0, 0]] * 2, 2).shape == image.shape
    assert v1.convert_to_tensor(1, None, "name", tf.float64).dtype is tf.float64
    assert v1.count_nonzero([[1, 0]], reduction_indices=1, keep_dims=True).shape == [1, 1]
    assert v1.cond(tf.constant(True), fn1=lambda: [tf.constant(1)], fn2=lambda: [tf.constant(2)]).shape == []
    count = tf.function(lambda: v1.while_loop(lambda _: True, lambda i: [i + 1], [0], maximum_iterations=3))
    assert count().numpy() == 3
    with v1.name_scope(None, "fallback", [image]) as scope:
        assert scope == "fallback/"


def test_assertion_shows_its_data():
    v1.assert_less(1, 2, ["unseen"])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)the size is.*41"):
        v1.debugging.assert_less(2, 1, ["the size is", tf.constant(41)])


def test_scatter_returns_the_new_value():
    variable = tf.Variable([1.0, 2.0, 3.0])
    assert v1.scatter_update(variable, [0], [7]).numpy().tolist() == [7, 2, 3]
    assert v1.scatter_add(variable, [2, 2], [1, 1]).numpy().tolist() == [7, 2, 5]
    assert v1.scatter_nd_sub(variable, [[1]], [2]).numpy().tolist() == [7, 0, 5]


@pytest.mark.parametrize("in_graph", [False, True])
def test_template_shares_its_variables(in_graph):
    def check():
        first, second = (v1.make_template("layer", lambda size: v1.get_variable("w", [size]), size=2) for _ in "12")
        assert first() is first()
        assert second() is not first()
        assert [x.name for x in first.trainable_variables + second.trainable_variables] == ["layer/w:0", "layer_1/w:0"]

    if in_graph:
        with tf.Graph().as_default():
            check()
    else:
        v1.reset_default_graph()
        check()


@pytest.mark.parametrize(
    ("schedule", "want"),
    [
        (lambda step: v1.train.polynomial_decay(1.0, step, 10, 0.2, 2.0), [1, 0.4, 0.2, 0.2]),
        (lambda step: v1.train.polynomial_decay(1.0, step, 10, 0.0, cycle=True), [1, 0.5, 0, 0.25]),
        (lambda step: v1.train.exponential_decay(1.0, step, 10, 0.25), [1, 0.5, 0.25, 0.125]),
        (lambda step: v1.train.exponential_decay(1.0, step, 10, 0.25, staircase=True), [1, 1, 0.25, 0.25]),
        (lambda step: v1.train.cosine_decay(2.0, step, 10, 0.1), [2, 1.1, 0.2, 0.2]),
        (lambda step: v1.train.piecewise_constant(step, [5, 12], [1.0, 0.5, 0.1]), [1, 1, 0.5, 0.1]),
    ],
)
def test_schedule_follows_the_step(schedule, want):
    step = tf.Variable(0, dtype=tf.int64)
    rate, got = schedule(step), []
    for now in (0, 5, 10, 15):
        step.assign(now)
        got.append(float(rate()))
    np.testing.assert_allclose(got, want, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "want"), [({}, [0.574523, 2, 2.305856]), ({"centered": True, "momentum": 0.5}, [0.368323, 2, 1.891557])]
)
def test_rms_prop_moves_only_the_rows_that_have_gradients(options, want):
    with tf.Graph().as_default(), v1.Session() as session:
        table = tf.Variable([1.0, 2.0, 3.0])
        step = v1.train.RMSPropOptimizer(0.1, **options).minimize(tf.reduce_sum(tf.gather(table, [0, 2, 2]) ** 2))
        session.run(v1.global_variables_initializer())
        for _ in range(3):
            session.run(step)
        np.testing.assert_allclose(session.run(table), want, 1e-5)


@pytest.mark.parametrize(
    ("initializer", "variance"),
    [
        (v1.initializers.variance_scaling(2.0, seed=1), 2 / 200),
        (v1.initializers.variance_scaling(mode="fan_out", distribution="untruncated_normal", seed=1), 1 / 400),
        (v1.glorot_normal_initializer(seed=1), 1 / 300),
        (v1.initializers.glorot_uniform(seed=1, dtype=tf.float64), 1 / 300),
    ],
)
def test_initializer_scales_by_the_fans(initializer, variance):
    values = initializer.from_config(initializer.get_config())([4, 50, 100])
    assert values.dtype == initializer.dtype
    assert np.var(values) == pytest.approx(variance, rel=0.04)


def test_dimensions():
    shape = tf.TensorShape([None, 3])
    assert [tf.compat.dimension_value(x) for x in (*shape, v1.Dimension(2))] == [None, 3, 2]
    assert tf.compat.dimension_at_index(shape, 1).value == 3
    assert tf.compat.dimension_at_index(tf.TensorShape(None), 1).value is None
