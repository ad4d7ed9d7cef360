"""Where loops run, what they cost, and what they do to variables and random streams."""

import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.backends.cpu import program

rng = np.random.default_rng(0)


def normal(*shape):
    return tf.constant(rng.normal(size=shape))


def gradient_of(function):
    def gradient(*inputs):
        sources = [x for x in inputs if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            loss = tf.reduce_sum(tf.sin(function(*inputs)))
        return [tf.convert_to_tensor(dx) for dx in tape.gradient(loss, sources)]

    return gradient


def compiled_like_eager(function, *inputs):
    compiled = tf.function(function)
    for actual, expected in zip(*(tf.nest.flatten(f(*inputs)) for f in (compiled, function)), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)
    return compiled.explain(kernels=True)


def rnn(xs, w, length):
    h, outputs = xs[0], tf.TensorArray(xs.dtype, 0, dynamic_size=True)
    for t in tf.range(len(xs)):
        h = tf.tanh(xs[t] + h @ w)
        outputs = outputs.write(t, h)
    return outputs.stack()


def rnn_of_a_given_length(xs, w, length):
    h = xs[0]
    for t in tf.range(length):
        h = tf.tanh(xs[t] + h @ w)
    return h


def rnn_that_skips_steps(xs, w, length):
    h, items = xs[0], tf.TensorArray(xs.dtype, len(xs)).unstack(xs)
    for t in tf.range(len(xs)):
        if t % 3 == 1:
            continue
        h = tf.tanh(xs[t] + h @ w) * items.read(t)
    return h


@pytest.mark.parametrize("model", [rnn, rnn_of_a_given_length, rnn_that_skips_steps])
def test_a_step_of_a_gradient_touches_only_its_own_rows(model):
    explanation = compiled_like_eager(gradient_of(model), normal(50, 2, 3), normal(3, 3) / 2, tf.constant(40))
    assert "1 native call\n" in explanation
    sizes = [int(size) for size in re.findall(r"^ {8,}.* over (\d+)", explanation, re.MULTILINE)]
    assert sizes
    assert max(sizes) < 50


def test_the_gradient_of_a_weight_is_one_product_after_the_loop():
    explanation = compiled_like_eager(gradient_of(rnn), normal(50, 2, 3), normal(3, 3) / 2, tf.constant(0))
    assert re.search(r"^ {6}MatMul.* over 9, summing 100", explanation, re.MULTILINE)


def test_a_loop_keeps_no_copies_of_what_never_changes():
    def model(x, w):
        return tf.while_loop(lambda i, _: i < 5, lambda i, h: (i + 1, tf.tanh(h @ tf.exp(w))), (0, x))[1]

    graph = tf.function(gradient_of(model)).get_concrete_function(normal(2, 3), normal(3, 3)).graph
    forward = next(node for node in graph.nodes if node.op.name == "StatelessWhile")
    assert [y.type.element.dims for y in forward.outputs if y.type.element] == [(2, 3), (2, 3)]


def test_state_that_nothing_reads_is_dropped():
    def first(x):
        return tf.while_loop(lambda a, _: a < 9, lambda a, b: (a * 2, b + "!"), (x, "text"))[0]

    assert "NumPy" not in compiled_like_eager(first, tf.constant(1.0))


def test_a_loop_whose_shapes_change_runs_around_its_body():
    def doubling(x):
        grow, shapes = lambda y: [tf.concat([y, tf.sin(y)], 0)], [tf.TensorShape([None])]
        return tf.while_loop(lambda y: tf.size(y) < 9, grow, [x], shapes)[0]

    assert "While, since a shape depends on data" in compiled_like_eager(gradient_of(doubling), normal(2))


def test_a_loop_on_the_host_has_a_compiled_body(monkeypatch):
    calls, seen, run = [], [], program.CpuProgram.__call__
    monkeypatch.setattr(program.CpuProgram, "__call__", lambda *args: calls.append(1) or run(*args))

    @tf.function
    def noting(x):
        for _ in tf.range(20):
            x = tf.sin(x)
            tf.numpy_function(seen.append, [x], [])
        return x

    assert noting(tf.constant(1.0)) == seen[-1]
    assert len(seen) == 20 <= len(calls)
    assert re.search(r"While, since it holds \w+ \(test_loops.py:\d+\)", noting.explain())


@pytest.mark.parametrize("inside", [True, False])
def test_a_gradient_sees_the_random_numbers_and_the_variables_that_the_loop_did(inside):
    scale = tf.Variable(1.0)

    @tf.function
    def noisy(x):
        for _ in tf.range(3):
            x *= tf.random.uniform([4], 1, 2) * scale.assign_add(1.0)
        return x

    def both(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = noisy(x)
        return y, tape.gradient(y, x)

    y, dx = (tf.function(both) if inside else both)(tf.ones(4))
    np.testing.assert_allclose(dx, y, rtol=1e-6)
    assert scale == 4


def test_a_failure_in_a_loop_leaves_variables_as_its_steps_did():
    rows = tf.Variable([0, 0, 0])

    @tf.function
    def fill(count):
        for i in tf.range(count):
            rows[i].assign(rows[i] + i + 1)

    fill(tf.constant(2))
    assert "NumPy" not in fill.explain()
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 3 is out of range"):
        fill(tf.constant(4))
    assert rows.numpy().tolist() == [2, 4, 3]


def test_a_branch_that_does_not_suit_the_shapes_may_go_untaken():
    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([], tf.bool)])
    def pairs(x, as_pairs):
        return tf.reshape(x, [-1, 2])[:, 0] if as_pairs else x

    assert pairs([1.0, 2.0, 3.0], False).numpy().tolist() == [1, 2, 3]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Reshape"):
        pairs([1.0, 2.0, 3.0], True)


def test_a_gradient_for_one_of_several_results_of_unknown_shape():
    def two(x):
        _, a, b = tf.while_loop(lambda i, *_: i < 3, lambda i, a, b: (i + 1, tf.sin(b), a * x), (0, x, x + 1))
        return a + 1, b + 1

    traced, x = tf.function(two, input_signature=[tf.TensorSpec([None], tf.float64)]), normal(3)
    np.testing.assert_allclose(gradient_of(lambda x: traced(x)[0])(x), gradient_of(lambda x: two(x)[0])(x))


ENDLESS = """
import signal
import tensorbrook as tf

signal.signal(signal.SIGINT, signal.default_int_handler)
spin = tf.function(lambda x: tf.while_loop(lambda x: x > 0, lambda x: [tf.sqrt(x)], [x]))
spin(tf.constant(0.0))
assert "NumPy" not in spin.explain()
try:
    print("spinning", flush=True)
    spin(tf.constant(2.0))
except KeyboardInterrupt:
    print("stopped", spin(tf.constant(0.0))[0].numpy(), flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_stops_an_endless_compiled_loop():
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "spinning\n"
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[0] == "stopped 0.0\n"
        finally:
            process.kill()


def test_a_loop_with_no_bound_is_given_more_room_when_it_needs_it():
    steps = tf.Variable(0)

    @tf.function
    def gradient(x, count):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x
            for _ in tf.range(count):
                y *= x
                steps.assign_add(1)
        return tape.gradient(y, x)

    x, counts = 1.001, [5, 128, 129, 500, 2000, 2000]
    for count in counts:
        assert float(gradient(tf.constant(x, tf.float64), tf.constant(count))) == pytest.approx((count + 1) * x**count)
    assert steps == sum(counts)
    assert "1 native call\n" in gradient.explain()


def test_a_list_that_grows_in_a_branch_and_is_read():
    @tf.function
    def primes(limit, peek):
        found = tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[])
        for n in tf.range(2, limit):
            is_prime = True
            for i in tf.range(found.size() + peek):
                is_prime &= n % found.read(i) != 0
            if is_prime:
                found = found.write(found.size(), n)
        return found.stack()

    assert primes(tf.constant(20), tf.constant(0)).numpy().tolist() == [2, 3, 5, 7, 11, 13, 17, 19]
    assert "While, since" not in primes.explain()
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 0 is out of range for a list of 0 items"):
        primes(tf.constant(20), tf.constant(1))


WINDOWS = {
    "batches": (lambda x, i: x[i * 2 : (i + 1) * 2], True),
    "beside an index": (lambda x, i: x[None, -i, ..., i : i + 2], True),
    "tf.slice": (lambda x, i: tf.slice(x, [i, 1], [3, -1]), True),
    "cut short": (lambda x, i: x[3 * i : 3 * i + 3], False),
    "only its length": (lambda x, i: x[0] * tf.cast(tf.shape(x[3 * i : 3 * i + 3])[0], x.dtype), False),
    "from the end": (lambda x, i: x[i - 4 : i - 2], False),
    "growing": (lambda x, i: x[: i + 1], False),
}


@pytest.mark.parametrize(("window", "is_native"), WINDOWS.values(), ids=WINDOWS)
def test_a_window_that_moves(window, is_native):
    def model(x):
        total = tf.zeros((), x.dtype)
        for i in tf.range(3):
            total = total / 2 + tf.reduce_sum(window(x, i) ** 2)
        return total

    assert ("NumPy" not in compiled_like_eager(gradient_of(model), normal(7, 4))) is is_native
