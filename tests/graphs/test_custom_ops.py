"""Users' ops, by way of the examples in docs/custom-ops.md."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook import custom_ops

PAGE = Path(__file__).parents[2] / "docs" / "custom-ops.md"
X = np.linspace(-2, 2, 12, dtype=np.float32).reshape(3, 4)


@pytest.fixture(scope="module", params=["", "from __future__ import annotations\n"], ids=["evaluated", "postponed"])
def page(request):
    names = {"__name__": "page"}
    exec(request.param + "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), names)
    return SimpleNamespace(**names)


def test_an_op_fuses_with_ours(page):
    def layer(x, w):
        return tf.tanh(page.snake(x @ w, rate=2.0) + 1)

    function, w = tf.function(layer), tf.constant(X.T)
    np.testing.assert_allclose(function(X, w), layer(X, w), atol=1e-5)
    lines = function.explain(kernels=True).splitlines()
    assert (lines[2].strip(), len(lines[4:])) == ("1 native call", 1)


def test_gradients_of_any_order_and_tangents(page):
    x = tf.constant(X)
    with tf.GradientTape() as outer, tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as forward:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = page.snake(x)
        slope = inner.gradient(y, x)
    np.testing.assert_allclose([slope, forward.jvp(y)], [1 + np.sin(2 * X)] * 2, atol=1e-5)
    np.testing.assert_allclose(outer.gradient(slope, x), 2 * np.cos(2 * X), atol=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
def test_an_op_updates_a_variable(page, compiled):
    average = tf.Variable(tf.zeros([4]))

    def step(x):
        page.track_mean(average, x, decay=0.5)
        return average * 1

    function = tf.function(step) if compiled else step
    results = [function(tf.constant(X)) for _ in range(2)]
    np.testing.assert_allclose(results, [X.mean(0) * 0.5, X.mean(0) * 0.75], atol=1e-6)
    assert not compiled or "1 native call" in function.explain()
    with pytest.raises(tf.errors.InvalidArgumentError, match="TrackMean: needs rows like the variable"):
        page.track_mean(average, tf.zeros([3, 5]))


def test_an_op_is_a_raw_op_and_survives_a_graph_def(page):
    with tf.Graph().as_default() as graph:
        page.snake(tf.constant(X), rate=0.5, name="y")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        [y] = tf.import_graph_def(graph.as_graph_def(), return_elements=["y:0"])
        np.testing.assert_allclose(session.run(y), tf.get_static_value(tf.raw_ops.Snake(x=X, rate=0.5)))


def test_a_kernel_alone_runs_between_compiled_regions_and_has_no_gradient():
    @custom_ops.elementwise("Doubled")
    def reshape(x):  # It must not take the place of our kernel of this name.
        return x * 2

    x = tf.constant(X)
    np.testing.assert_allclose(tf.function(lambda x: reshape(x + 1) + 1)(x), X * 2 + 3, atol=1e-6)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y, flat = reshape(x), tf.reshape(x, [-1])
    assert tape.gradient(flat, x).shape == X.shape
    with pytest.raises(LookupError, match="Doubled"):
        tape.gradient(y, x)


def test_mistakes_are_explained(page):
    def reader(variable: custom_ops.Handle):
        return variable.read()

    with pytest.raises(ValueError, match="already defined"):
        custom_ops.op("MatMul")(lambda x: x)
    with pytest.raises(ValueError, match=r"Effect\.READS"):
        custom_ops.op("Reader")(reader)
    with pytest.raises(TypeError, match="no shape rule"):
        custom_ops.op("Shapeless")(lambda x: x)(1.0)
    with pytest.raises(TypeError, match="`speed`"):
        page.snake(1.0, speed=2.0)


def test_a_kernel_must_give_the_shape_that_its_rule_does():
    shrunk = custom_ops.elementwise("Shrunk")(lambda x: x[:1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape rule"):
        tf.function(lambda x: shrunk(x) + 1)(tf.zeros([64]))
