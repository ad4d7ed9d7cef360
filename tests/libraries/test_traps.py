"""Places where frameworks are known to go wrong, each run eagerly and compiled. The right values are worked by hand."""

import gc
import tracemalloc

import numpy as np
import pytest

import tensorbrook as tf

both_ways = pytest.mark.parametrize("stage", [lambda function: function, tf.function], ids=["eager", "compiled"])


def slope(function):
    def of(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return of


def by_kind(n, kind="square"):
    match kind:
        case "square":
            result = n * n
        case _:
            result = n
    if result < 5:
        result = -result
    return result


TRAPS = {
    "a zeroth power has slope 0 at 0": (
        slope(lambda x: tf.pow(x[:, None], [0.0, 1.0, 3.0]) * [4.0, -2.0, 1.0]),
        np.float32([0, 2]),
        [-2, 10],
    ),
    "a running product has a slope at a zero": (slope(tf.math.cumprod), np.float32([3, 0, 2, 0]), [1, 9, 0, 0]),
    "a guard against log(0) is not regrouped": (lambda p: tf.math.log((1.0 - p) + 1e-12), np.float32(1), np.log(1e-12)),
    "a half-precision mean does not overflow": (tf.reduce_mean, np.full(70_000, 3, np.float16), 3),
    "a stack of empty arrays keeps their axes": (
        lambda x: tf.stack([x, np.zeros((0, 3))]),
        np.zeros((0, 3)),
        np.zeros((2, 0, 3)),
    ),
    "a match may stand beside a tensor's if": (by_kind, np.int32(2), -4),
    "masks multiply": (lambda x: tf.cast((x > 0) * (x < 2), tf.int32), np.int32([0, 1, 2]), [0, 1, 0]),
    "a complex sigmoid does not overflow": (tf.sigmoid, np.complex64([-200 + 1j, 200 + 1j]), [0, 1]),
}


@both_ways
@pytest.mark.parametrize("name", TRAPS)
def test_value_is_right(stage, name):
    function, x, want = TRAPS[name]
    got = stage(function)(tf.constant(x))
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got, want, 1e-6)


@both_ways
def test_a_read_does_not_see_a_later_update(stage):
    variable = tf.Variable([1, 2])

    def update():
        earlier = tf.identity(variable)
        variable.assign_sub([1, 1])
        return earlier, tf.identity(variable)

    assert np.array(stage(update)()).tolist() == [[1, 2], [0, 1]]


def test_numbers_that_python_calls_equal_are_traced_apart():
    as_tensor = tf.function(tf.constant)
    assert [as_tensor(zero).dtype for zero in (False, 0, 0.0)] == [tf.bool, tf.int32, tf.float32]


def test_equality_has_the_broadcast_shape_while_tracing():
    specs = tf.TensorSpec([None, 4, 1]), tf.TensorSpec([None, 1, 5])
    assert tf.function(lambda x, y: x == y).get_concrete_function(*specs).outputs[0].shape.as_list() == [None, 4, 5]


def test_a_sparse_index_past_the_edge_raises():
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.sparse.sparse_dense_matmul(tf.SparseTensor([[0, 2]], [1.0], [1, 2]), tf.ones([2, 2]))


def test_seeded_random_ops_leave_nothing_behind(request):
    request.addfinalizer(lambda: tf.random.set_seed(None))
    request.addfinalizer(tracemalloc.stop)
    tf.random.set_seed(3)
    tf.random.uniform([2])
    tracemalloc.start()
    for _ in range(500):
        tf.random.uniform([2])
    gc.collect()
    assert tracemalloc.get_traced_memory()[0] < 20_000
