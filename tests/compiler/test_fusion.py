"""What the compiler fuses, what it updates in place, and how much memory it plans."""

import re

import numpy as np
import pytest

import tensorbrook as tf

rng = np.random.default_rng(0)


def normal(*shape):
    return tf.constant(rng.normal(size=shape).astype(np.float32))


def plan_of(python_function, *arguments):
    """The kernels of a function that is one native call, and its working memory in MB."""
    function = tf.function(python_function)
    function(*arguments)
    lines = function.explain(kernels=True).splitlines()
    assert lines[2].strip() == "1 native call"
    return lines[4:], float(re.search(r"([\d.]+) MB", lines[3])[1])


def test_normalisation_and_softmax_of_rows_is_one_kernel():
    def chain(x, scale):
        mean, variance = tf.nn.moments(x, [1], keepdims=True)
        return tf.nn.softmax(tf.nn.gelu((x - mean) * tf.math.rsqrt(variance + 1e-5) * scale))

    kernels, memory = plan_of(chain, normal(300, 200), normal(200))
    assert (len(kernels), memory) == (1, 0)


def test_bias_and_activation_are_the_epilogue_of_a_matmul():
    kernels, _ = plan_of(lambda x, w, b: tf.tanh(x @ w + b), normal(30, 20), normal(20, 50), normal(50))
    assert len(kernels) == 1


def test_transposes_and_slices_become_strides():
    def scores(qk):
        q, k = tf.unstack(tf.transpose(tf.reshape(qk, [2, 24, 2, 3, 16]), [2, 0, 3, 1, 4]))
        return tf.nn.softmax(tf.matmul(q, k, transpose_b=True))

    assert len(plan_of(scores, normal(2, 24, 96))[0]) == 1


def test_an_optimiser_updates_in_the_epilogue_of_the_weight_gradient():
    w, velocity = tf.Variable(normal(200, 300)), tf.Variable(tf.zeros([200, 300]))

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.tanh(x @ w))
        w.assign_sub(0.1 * velocity.assign(0.9 * velocity + tape.gradient(loss, w)))

    kernels, memory = plan_of(step, normal(8, 200))
    assert len(kernels) == 2
    assert memory < 0.1  # the gradient would take 0.24


def test_a_sparse_update_copies_nothing():
    table = tf.Variable(tf.zeros([10_000, 64]))
    kernels, memory = plan_of(
        lambda rows, x: table.scatter_add(tf.IndexedSlices(x, rows), name=None) is None,
        tf.constant([3, 3]),
        normal(2, 64),
    )
    assert memory < 0.1
    assert not any("640000" in kernel for kernel in kernels)


def test_temporaries_share_memory():
    def deep(x, w):
        for _ in range(20):
            x = tf.tanh(x @ w)
        return x

    _, memory = plan_of(deep, normal(4096, 64), normal(64, 64))
    assert memory < 2.5  # two activations of 1 MB


def test_variables_swap():
    a, b = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])

    @tf.function
    def swap():
        before = a.read_value()
        a.assign(b[::-1])
        b.assign(before)

    swap()
    assert (a.numpy().tolist(), b.numpy().tolist()) == ([4, 3], [1, 2])


def test_a_very_long_chain_compiles():
    def chain(x):
        for _ in range(1500):
            x = x * 0.5 + 1
        return x

    np.testing.assert_array_equal(tf.function(chain)(tf.zeros(9)), np.full(9, 2, np.float32))


@pytest.mark.parametrize("shape", [(5_000_000,), (2_000_000, 3), (3, 2_000_000)])
def test_long_sums_stay_accurate(shape):
    axis = int(np.argmax(shape))
    x = np.full(shape, 0.1, np.float32)
    np.testing.assert_allclose(tf.function(tf.reduce_mean)(x, axis), 0.1, rtol=3e-5)


def test_each_stage_prints(monkeypatch, capsys):
    monkeypatch.setenv("TENSORBROOK_DUMP", "specialize,lower,simplify,fuse,llvm")
    tf.function(lambda x: tf.reduce_sum(x * x))(normal(5))
    printed = capsys.readouterr().err
    for expected in ["Mul(%0, %0)", "ReduceRows(", "kernel over 5 in rows of 5", "define void @kernel"]:
        assert expected in printed


def test_the_compiler_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("TENSORBROOK_COMPILE", "0")
    function = tf.function(lambda x: x + 1)
    assert function(tf.constant(1)) == 2
    assert "0 native calls" in function.explain()


@pytest.mark.parametrize(
    ("shape", "dtype"), [((8, 8), np.float32), ((3, 133, 35), np.float64), ((2, 259, 65), np.int8), ((70, 9), bool)]
)
def test_transposed_loads_are_turned_in_blocks(shape, dtype):
    x = rng.integers(-100, 100, shape).astype(dtype)
    turned = np.ascontiguousarray(x.swapaxes(-1, -2))

    @tf.function
    def mixed(x, other):
        y = tf.cast(tf.linalg.matrix_transpose(x), tf.float32) + 2 * tf.cast(other, tf.float32)
        return y, tf.reduce_sum(y, -2)

    y, totals = mixed(x, turned)
    np.testing.assert_array_equal(y, 3 * turned.astype(np.float32))
    np.testing.assert_array_equal(totals, y.numpy().sum(-2))


def test_writes_to_a_tensor_array_join_the_kernel_that_computes_them():
    def orbit(x):
        def step(t, x, sines, cosines):
            return t + 1, tf.sin(x) + tf.cos(x), sines.write(t, tf.sin(x)), cosines.write(t, tf.cos(x))

        arrays = [tf.TensorArray(tf.float32, 5) for _ in range(2)]
        return [array.stack() for array in tf.while_loop(lambda t, *_: t < 5, step, (0, x, *arrays))[2:]]

    x = normal(50)
    assert sum("over 50 " in kernel and kernel.startswith(" " * 8) for kernel in plan_of(orbit, x)[0]) == 1
    np.testing.assert_allclose(tf.function(orbit)(x), orbit(x), atol=1e-6)


@pytest.mark.parametrize("colours", [2, 3, 7])
def test_a_short_last_axis_shares_its_vectors(colours):
    def tinted(planes, gains):
        image = tf.transpose(planes, [1, 0]) * gains
        return image, tf.reduce_sum(image, 0), tf.reduce_max(image)

    planes, gains = (tf.constant(rng.integers(-5, 5, shape), tf.float32) for shape in ((colours, 5003), colours))
    for got, wanted in zip(tf.function(tinted)(planes, gains), tinted(planes, gains), strict=True):
        np.testing.assert_array_equal(got, wanted)
