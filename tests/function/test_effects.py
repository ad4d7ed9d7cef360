"""Printing, calls of Python, and assertions about shapes."""

import sys

import numpy as np
import pytest

import tensorbrook as tf


@pytest.mark.parametrize(
    ("items", "text"),
    [
        ([tf.constant([1.0, 1 / 3, 1e10]), tf.constant(0.1, tf.float64)], "[1 0.333333343 1e+10] 0.1"),
        ([tf.range(10), tf.constant(True)], "[0 1 2 ... 7 8 9] 1"),
        ([tf.reshape(tf.range(4), [2, 1, 2])], "[[[0 1]]\n\n [[2 3]]]"),
        (["%s {}", {"k": tf.constant([1, 2]), "a": "s"}, None], "%s {} {'a': 's', 'k': [1 2]} None"),
        ([tf.constant("a\nb")], "a\nb"),
        (["é", tf.constant("é\n")], 'é "é\\n"'),
    ],
)
def test_print_looks_like_tensorflows(items, text, capsys):
    tf.print(*items)
    tf.function(lambda: tf.print(*items, output_stream=sys.stdout))()
    assert tuple(capsys.readouterr()) == (f"{text}\n", f"{text}\n")


def test_effects_happen_in_order_on_every_call(capsys):
    count = tf.Variable(0)

    @tf.function
    def run(n):
        for i in tf.range(n):
            tf.print(i, count, end=";")
            tf.py_function(lambda: count.assign_add(10), [], [])

    run(tf.constant(2))
    run(tf.constant(1))
    assert capsys.readouterr().err == "0 0;1 10;0 20;"


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_gradient_of_py_function_does_not_run_it_again(wrap):
    calls = []

    @tf.py_function(Tout=tf.float32)
    def square(x):
        calls.append(float(x))
        return x * x

    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = wrap(square)(x)
    assert (float(tape.gradient(y, x)), calls) == (6, [3])


def test_gradient_of_py_function_in_a_loop():
    @tf.function
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(y := x)
            for _ in tf.range(3):
                y = tf.ensure_shape(tf.py_function(tf.square, [y], tf.float32), [])
        return tape.gradient(y, x)

    assert float(slope(tf.constant(2.0))) == 8 * 2**7


def test_python_errors_become_op_errors():
    with pytest.raises(tf.errors.InvalidArgumentError, match="ValueError"):
        tf.function(lambda: tf.py_function(lambda: int("x"), [], tf.int32))()
    with pytest.raises(tf.errors.InvalidArgumentError, match="says float32, but the function returned float64"):
        tf.function(lambda: tf.numpy_function(lambda: np.ones(1), [], tf.float32))()


def test_numpy_function_may_change_its_arrays():
    def spoil(array):
        array += 1
        return array

    x = tf.constant([1, 2])
    assert tf.function(lambda x: tf.numpy_function(spoil, [x], tf.int32) + x)(x).numpy().tolist() == [3, 5]


def test_assert_shapes():
    def check(x, y):
        tf.debugging.assert_shapes([(x, (..., "N", 3)), (y, ("N",))])

    traced = tf.function(check, input_signature=[tf.TensorSpec(None), tf.TensorSpec([None])])
    for function, kind in ((check, ValueError), (traced, tf.errors.InvalidArgumentError)):
        function(tf.ones([5, 2, 3]), tf.ones(2))
        for x, y in ((tf.ones([2, 3]), tf.ones(4)), (tf.ones([2, 4]), tf.ones(2)), (tf.ones(3), tf.ones(3))):
            with pytest.raises(kind, match="must have shape"):
                function(x, y)
