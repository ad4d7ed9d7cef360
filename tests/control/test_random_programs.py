"""Eager, traced and compiled code agree on the values, gradients and tangents of random programs."""

import numpy as np
import pytest

import tensorbrook as tf
from control.random_programs import ROWS, WIDTH, random_program


def with_gradient(program):
    def run(xs, w, n):
        with tf.GradientTape() as tape:
            tape.watch([xs, w])
            ys = program(xs, w, n)
            loss = sum(tf.reduce_sum(tf.sin(y)) for y in ys)
        return [*ys, *map(tf.convert_to_tensor, tape.gradient(loss, [xs, w], unconnected_gradients="zero"))]

    return run


def with_tangent(program):
    def run(xs, w, n):
        with tf.autodiff.ForwardAccumulator([xs, w], [tf.cos(xs), tf.sin(w)]) as accumulator:
            ys = program(xs, w, n)
        return [*ys, *accumulator.jvp(ys, unconnected_gradients="zero")]

    return run


def staged(program, *, static_shapes=True):
    specs = [tf.TensorSpec([None] * 3, tf.float64), tf.TensorSpec([None] * 2, tf.float64), tf.TensorSpec([], tf.int32)]
    return tf.function(program, input_signature=None if static_shapes else specs, autograph=False)


DERIVATIVES = {
    "gradient": with_gradient,
    "tangent": with_tangent,
    "second": lambda program: with_gradient(with_gradient(program)),
    "hessian product": lambda program: with_tangent(with_gradient(program)),
}


def check(seed, derivative, *, outside=False, static_shapes=True):
    rng = np.random.default_rng(seed)
    xs, w = tf.constant(rng.normal(size=(ROWS, WIDTH, WIDTH))), tf.constant(rng.normal(size=(WIDTH, WIDTH)))
    program, derive = random_program(seed), DERIVATIVES[derivative]
    function = (
        derive(staged(program, static_shapes=static_shapes))
        if outside
        else staged(derive(program), static_shapes=static_shapes)
    )
    for n in map(tf.constant, (ROWS - 1, 0)):
        for actual, expected in zip(function(xs, w, n), derive(program)(xs, w, n), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("seed", range(16))
def test_traced_programs_agree_with_eager_ones(seed, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_COMPILE", "0")
    check(seed, list(DERIVATIVES)[seed % 4], outside=seed % 3 == 0, static_shapes=seed % 5 != 0)


@pytest.mark.parametrize("seed", range(102, 106))
def test_compiled_programs_agree_with_eager_ones(seed):
    check(seed, list(DERIVATIVES)[seed % 2], outside=seed % 3 == 0, static_shapes=seed % 5 != 0)
