"""Each transform, over another, of calls, branches, loops and custom gradients: all agree with plain eager code."""

import functools

import numpy as np
import pytest

import tensorbrook as tf

ROWS = np.array([[0.25, 0.5, 0.75], [-1.0, 1.25, 0.125]])
WEIGHTS = tf.Variable([1.0, 0.5, -0.7], dtype=tf.float64)


def branch(x):
    return tf.cond(tf.reduce_sum(x) > 1, lambda: x**3 * WEIGHTS, lambda: tf.sin(x))


def loop(x):
    """Each row takes its own number of steps."""
    return tf.while_loop(lambda y: tf.reduce_sum(y * y) < 20, lambda y: (y * 1.5 + x * x + 0.1 * WEIGHTS,), (x,))[0]


def scan(x):
    return tf.scan(lambda total, item: tf.sin(total) * item, x)


@tf.custom_gradient
def custom(x):
    def gradient(dy, variables):
        return dy * tf.cos(x) * WEIGHTS, [dy * tf.sin(x)]

    return tf.stop_gradient(tf.sin(x) * WEIGHTS), gradient


def recomputed(x):
    return tf.recompute_grad(lambda y: tf.sin(y) * y * WEIGHTS)(x)


def gradient(f):
    def transformed(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x) ** 2
        return tape.gradient(y, x)

    return transformed


def tangent(f):
    def transformed(x):
        with tf.autodiff.ForwardAccumulator(x, tf.cos(x)) as accumulator:
            y = f(x)
        return accumulator.jvp(y)

    return transformed


def jacobian(f):
    def transformed(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tf.reduce_sum(tape.jacobian(y, x) * [1, 2, 3], 1)

    return transformed


def slope(f, x, direction, step=1e-4):
    return (np.asarray(f(x + step * direction)) - np.asarray(f(x - step * direction))) / (2 * step)


BY_DIFFERENCES = {
    gradient: lambda f, x: np.array([slope(lambda x: np.square(f(x)).sum(), x, unit) for unit in np.eye(3)]),
    tangent: lambda f, x: slope(f, x, np.cos(x)),
    jacobian: lambda f, x: slope(f, x, np.array([1.0, 2, 3]), 1e-5),
}
FUNCTIONS = pytest.mark.parametrize("f", [branch, loop, scan, custom, recomputed])


@functools.cache
def expected(f, *transforms):
    def reference(x):
        return f(tf.constant(x))

    for transform in transforms:
        reference = functools.partial(BY_DIFFERENCES[transform], reference)
    return np.stack([reference(row) for row in ROWS])


@pytest.fixture(autouse=True)
def on_numpy(monkeypatch):
    """These graphs are many, and the compiler has its own tests."""
    monkeypatch.setenv("TENSORBROOK_COMPILE", "0")


@FUNCTIONS
@pytest.mark.parametrize("inner", BY_DIFFERENCES)
@pytest.mark.parametrize("outer", [gradient, tangent])
def test_second_derivatives(f, inner, outer):
    x, want = tf.constant(ROWS[0]), expected(f, inner, outer)[0]
    for staged in (outer(inner(f)), outer(inner(tf.function(f))), tf.function(outer(inner(f)))):
        np.testing.assert_allclose(staged(x), want, 1e-4, 1e-5)


@FUNCTIONS
@pytest.mark.parametrize("transform", [gradient, tangent])
def test_derivatives_inside_and_outside_vectorized_map(f, transform):
    x, want = tf.constant(ROWS), expected(f, transform)
    np.testing.assert_allclose(tf.vectorized_map(transform(f), x), want, 1e-5, 1e-6)
    outside = transform(functools.partial(tf.vectorized_map, f))
    np.testing.assert_allclose(outside(x), want, 1e-5, 1e-6)
    np.testing.assert_allclose(tf.function(outside)(x), want, 1e-5, 1e-6)


@pytest.mark.parametrize("f", [branch, loop])
def test_third_derivatives_through_a_call(f):
    x, want = tf.constant(ROWS[0]), gradient(tangent(gradient(f)))(tf.constant(ROWS[0]))
    np.testing.assert_allclose(gradient(tangent(gradient(tf.function(f))))(x), want, 1e-9)


def test_tangents_of_a_loop_with_effects_leave_them_happening_once():
    steps = tf.Variable(0)

    def body(y):
        steps.assign_add(1)
        return (y * y,)

    f = tf.function(lambda x: tf.while_loop(lambda y: y < 100, body, (x,))[0])
    assert float(tangent(f)(tf.constant(2.0))) == pytest.approx(8 * 2**7 * np.cos(2))
    assert int(steps) == 3
