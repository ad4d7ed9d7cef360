"""`tf.experimental.numpy` against NumPy itself."""

import subprocess
import sys

import numpy as np
import pytest

import tensorbrook as tf

tnp = tf.experimental.numpy
ints, floats, flags = np.int32([[1, 2, 3], [4, 5, 6]]), np.float32([0.5, 2, 4]), np.array([True, False, True])

CALLS = [
    *(("asarray", x) for x in (1, 1.5, [1, 2.5], True, [], floats)),
    ("asarray", [1.5, -2.5], int),
    ("array", [1, 2], np.float32),
    *((name, x) for name in ("ones", "zeros") for x in (3, (2, 0))),
    ("full", (2, 3), floats),
    *(("arange", *bounds) for bounds in ((4,), (1, 2, 0.25), (5, 1), (5, 1, -2), (1, 5, -1), (0,))),
    *((name, ints) for name in ("exp", "sqrt", "square", "abs", "ravel", "transpose", "ones_like", "copy")),
    *((name, ints, y) for name in ("add", "multiply", "divide", "maximum", "power") for y in (2, 0.5, floats)),
    *((name, flags, flags[::-1]) for name in ("add", "multiply", "minimum")),
    ("subtract", floats, 1.5),
    *(("matmul", x, y) for x, y in ((ints, floats), (floats, ints.T), (floats, floats), (ints, ints.T))),
    *((name, ints, axis) for name in ("sum", "prod", "mean", "max", "min") for axis in (None, 1)),
    *((name, flags) for name in ("sum", "max", "min")),
    ("sum", np.uint8([200, 200])),
    ("clip", ints, None, 2.5),
    ("expand_dims", ints, -1),
    ("reshape", ints, (3, 2), "F"),
    ("concatenate", [ints, floats[None]]),
    ("stack", [floats, flags], -1),
    ("where", flags, ints, 0.5),
    ("select", [flags, ints > 1], [floats, ints], -1),
]


@pytest.mark.parametrize("call", CALLS, ids=[call[0] for call in CALLS])
def test_function_gives_numpys_value_and_dtype(call):
    name, *arguments = call
    want, got = getattr(np, name)(*arguments), getattr(tnp, name)(*arguments)
    assert isinstance(got, tf.Tensor)
    np.testing.assert_allclose(got.numpy(), want, 1e-6, strict=True)


def test_gradient_passes_through_promotion():
    x = tf.Variable(floats)
    with tf.GradientTape() as tape:
        y = tnp.sum(tnp.matmul(ints, tnp.asarray([x[0], x[1], 1])))
    np.testing.assert_array_equal(tape.gradient(y, x), np.float32([5, 7, 0]), strict=True)


def test_random_arrays_follow_the_seed(request):
    request.addfinalizer(lambda: tf.random.set_seed(None))
    tnp.random.seed(1)
    first = tnp.random.randn(2, 3)
    tnp.random.seed(1)
    np.testing.assert_array_equal(first, tf.random.normal([2, 3], dtype=tf.float64), strict=True)


BEHAVIOR = """
import numpy as np, tensorbrook as tf
tf.experimental.numpy.experimental_enable_numpy_behavior()
x = tf.range(6).reshape(2, 3)
assert (x.T.shape, x.size, x.astype(float).dtype, x.ravel().tolist()) == ([3, 2], 6, tf.float64, [0, 1, 2, 3, 4, 5])
assert ((x + 0.5).dtype, (0.5 * x).dtype, (tf.ones(3) * 0.5).dtype) == (tf.float64, tf.float64, tf.float32)
assert (x @ tf.ones(3)).tolist() == [3, 12] and (x > 3.5).tolist()[1] == [False, True, True]
assert tf.function(lambda x: x.T * tf.constant(0.5))(x).max() == 2.5
"""


def test_numpy_behavior_changes_every_tensor():
    subprocess.run([sys.executable, "-c", BEHAVIOR], check=True)
