"""The eager shortcuts give what the general path gives."""

import numpy as np
import pytest
import threadpoolctl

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


def test_a_middling_product_uses_one_blas_thread_and_leaves_the_user_s_setting(monkeypatch):
    blas, seen = threadpoolctl.ThreadpoolController().select(user_api="blas"), []

    def threads():
        return min(library["num_threads"] for library in blas.info())

    monkeypatch.setattr(REGISTRY["MatMul"].kernel, "_kernel", lambda a, b, **_: seen.append(threads()) or a @ b)
    with blas.limit(limits=2):
        assert float((tf.ones([101, 103]) @ tf.ones([103, 107]))[0, 0]) == 103
        assert (seen, {library["num_threads"] for library in blas.info()}) == ([1], {2})
