"""The eager shortcuts give what the general path gives."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.core.op import REGISTRY


def test_remembered_numbers_keep_their_sign_and_type():
    one = tf.constant(1.0)
    assert [float(one / zero) for zero in (0.0, -0.0, 0.0)] == [np.inf, -np.inf, np.inf]
    assert int(tf.constant(3) * 2) == 6
    with pytest.raises(TypeError):
        tf.constant(3) * 2.0


def test_a_heavy_op_moves_to_its_compiled_kernel_with_the_same_result():
    rng = np.random.default_rng(0)
    image, taps = (tf.constant(rng.normal(size=shape), tf.float32) for shape in [(2, 9, 11, 8), (3, 3, 8, 5)])
    compiled = REGISTRY["Conv2D"].kernel._compiled
    before = sum(map(bool, compiled.values()))
    results = [tf.nn.conv2d(image[:, ::-1], taps, 1, "SAME") for _ in range(40)]
    assert sum(map(bool, compiled.values())) == before + 1
    np.testing.assert_allclose(results[-1], results[0], atol=1e-4)
