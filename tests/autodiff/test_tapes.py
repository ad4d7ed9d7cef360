"""Tapes, accumulators, custom gradients and the gradient checker, as users call them."""

import gc
import re
import weakref

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.core.op import op

STAGES = pytest.mark.parametrize("stage", [lambda f: f, tf.function], ids=["eager", "function"])


@op("TestsOnlyDouble")
def double(x: "Array") -> "Array":  # noqa: F821
    return x * 2


double.shape_rule(lambda x: x)


@STAGES
def test_an_op_with_no_gradient_names_its_line_and_the_fix(stage):
    x, f = tf.constant(1.0), stage(lambda x: double(x) + x)
    with pytest.raises(LookupError, match=r"(?s)TestsOnlyDouble has no gradient.*stop_gradient.*double\(x\) \+ x"):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        tape.gradient(y, x)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
        y, z = f(x), x * 3
    assert float(accumulator.jvp(z)) == 3
    with pytest.raises(LookupError, match="TestsOnlyDouble has no gradient"):
        accumulator.jvp(y)


@STAGES
def test_an_op_with_no_gradient_is_harmless_off_the_path(stage):
    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y, _ = stage(lambda x: (x * 3, double(x)))(x)
    assert float(tape.gradient(y, x)) == 3


@pytest.mark.parametrize("options", [{}, {"parallel_iterations": 4}, {"experimental_use_pfor": False}])
@STAGES
def test_jacobians(stage, options):
    x, w = tf.constant(np.arange(6.0).reshape(2, 3)), tf.Variable(np.arange(9.0).reshape(3, 3))
    unused = tf.Variable([1.0])

    def jacobians(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = (x * x) @ w
        return tape.batch_jacobian(y, x, **options), *tape.jacobian(y, [w, unused], **options)

    for_x, for_w, for_unused = stage(jacobians)(x)
    np.testing.assert_allclose(for_x, np.einsum("bi,ij->bji", 2 * x.numpy(), w.numpy()))
    np.testing.assert_allclose(for_w, np.einsum("bi,jk->bjik", x.numpy() ** 2, np.eye(3)))
    assert for_unused is None


def test_complex_gradients_are_conjugated():
    z = tf.constant(1 + 2j)
    with tf.GradientTape() as tape:
        tape.watch(z)
        y = z * z
    assert complex(tape.gradient(y, z)) == 2 - 4j
    (theory,), (differences,) = tf.test.compute_gradient(lambda z: z * tf.math.conj(z) + tf.exp(z), [z])
    assert theory.shape == (2, 2)
    np.testing.assert_allclose(theory, differences, 1e-5)


@STAGES
def test_custom_gradient_of_variables(stage):
    w, x = tf.Variable(2.0), tf.constant(5.0)

    @tf.custom_gradient
    def scaled(x):
        return x * w, lambda dy, variables: (dy * 10, [dy * x * 100])

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = stage(scaled)(x)
    assert list(map(float, tape.gradient(y, [x, w]))) == [10, 500]
    with pytest.raises(TypeError, match="must take the argument `variables`"):
        tf.custom_gradient(lambda x: (x * w, lambda dy: dy))(x)


@STAGES
def test_custom_gradient_of_a_wrapped_variable_is_due_as_an_argument(stage):
    variable = tf.Variable(2.0)

    class Wrapper(tf.__internal__.types.Tensor):
        dtype = "float32"

        def __tf_tensor__(self, dtype=None, name=None):
            return tf.convert_to_tensor(variable)

    square = tf.custom_gradient(lambda x: (tf.square(x), lambda dy: 7 * dy))

    @stage
    def gradient():
        with tf.GradientTape() as tape:
            y = square(Wrapper())
        return tape.gradient(y, variable)

    assert gradient() == 7


def test_forward_mode_refuses_a_custom_gradient_that_it_cannot_see_into():
    x = tf.constant(1.0)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
        y = tf.custom_gradient(lambda x: (x * 2, lambda dy: dy.numpy() * 2))(x)
    with pytest.raises(LookupError, match="NumPy"):
        accumulator.jvp(y)


def test_recompute_grad_frees_what_lies_between():
    x, between = tf.constant([1.0, 2.0]), []

    def f(x):
        y = tf.exp(x)
        between.append(weakref.ref(y))
        return y * y

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.recompute_grad(f)(x)
    gc.collect(0)
    assert between[0]() is None
    np.testing.assert_allclose(tape.gradient(y, x), 2 * np.exp([2, 4]), 1e-6)


def test_recompute_grad_lessens_a_compiled_function_s_memory():
    def megabytes(wrap):
        @tf.function
        def gradient(x):
            with tf.GradientTape() as tape:
                for _ in range(4):
                    x = wrap(lambda x: tf.tanh(tf.tanh(tf.tanh(x @ w) @ w) @ w))(x)
            return tape.gradient(x, w)

        gradient(tf.ones([4096, 16]))
        return float(re.search(r"([\d.]+) MB of working memory", gradient.explain())[1])

    w = tf.Variable(np.eye(16, dtype=np.float32))
    assert megabytes(tf.recompute_grad) < 0.8 * megabytes(lambda f: f)


def test_an_accumulator_keeps_no_tangent_of_a_dead_tensor():
    x = tf.constant(1.0)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
        y = x * 2
        first = weakref.ref(accumulator.jvp(y))
        y = y * 2
    assert first() is None
    assert float(accumulator.jvp(y)) == 4


def test_gradients_of_slices_add_up_without_changing_their_parts():
    x, upstream = tf.zeros([3, 2]), tf.ones([3, 2])
    with tf.GradientTape() as tape:
        tape.watch(x)
        parts = [x[0], x[tf.constant(1)], x[None, ::-2, 1], x[0, 0], tf.identity(x)]
    gradient = tape.gradient(parts, x, [None] * 4 + [upstream])
    assert gradient.numpy().tolist() == [[3, 3], [2, 2], [1, 2]]
    assert upstream.numpy().tolist() == [[1, 1]] * 3
