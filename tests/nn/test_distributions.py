"""Generators, distributions and samplers: what the table's few recorded numbers do not show."""

import copy

import numpy as np
import pytest

import tensorbrook as tf

SEED = [3, 4]
InvalidArgument = tf.errors.InvalidArgumentError


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda n: tf.random.stateless_gamma(n, SEED, 0.3, 2.0), 0.15, 0.075),
        (lambda n: tf.random.stateless_gamma(n, SEED, 40.0), 40, 40),
        (lambda n: tf.random.stateless_poisson(n, SEED, 3.0), 3, 3),
        (lambda n: tf.random.stateless_poisson(n, SEED, 1e6), 1e6, 1e6),
        (lambda n: tf.random.stateless_binomial(n, SEED, 10, 0.8), 8, 1.6),
        (lambda n: tf.random.stateless_binomial(n, SEED, 2.0**50, 0.25, tf.int64), 2.0**48, 0.75 * 2.0**48),
        (lambda n: tf.random.stateless_parameterized_truncated_normal(n, SEED, 0.0, 1.0, 0.0, np.inf), 0.7979, 0.3634),
        (lambda n: tf.random.stateless_parameterized_truncated_normal(n, SEED, 0.0, 1.0, -1.0, 1.0), 0, 0.2911),
        (lambda n: tf.random.stateless_parameterized_truncated_normal(n, SEED, 0.0, 1.0, -99.0, -50.0), -50.02, 4e-4),
    ],
)
def test_moments(draw, mean, variance):
    count = 20000
    samples = draw([count]).numpy().astype(float)
    assert samples.mean() == pytest.approx(mean, abs=4 * (variance / count) ** 0.5)
    assert samples.var() == pytest.approx(variance, rel=0.1)
    assert draw([0, 2]).shape == [0, 2]


def test_extreme_parameters_give_an_answer():
    counts = tf.random.stateless_poisson([4], SEED, [0, np.inf, np.nan, -1], tf.float32)
    np.testing.assert_array_equal(counts, [0, np.inf, np.nan, 0])
    assert tf.random.stateless_poisson([], SEED, 1e12) == tf.int32.max
    successes = tf.random.stateless_binomial([4], SEED, [5, 5, 0, 5], [0, 1, 0.5, np.nan], tf.float32)
    np.testing.assert_array_equal(successes, [0, 5, 0, np.nan])
    assert tf.random.stateless_parameterized_truncated_normal([], SEED, 0.0, 1e-30, 1e20, 2e20) == 1e20
    assert np.isnan(tf.random.stateless_gamma([], SEED, np.nan))


def test_gamma_gradient_is_that_of_the_mean_and_survives_underflow():
    alpha, beta = tf.Variable([0.005, 0.5, 9.0]), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        means = tf.reduce_mean(tf.random.stateless_gamma([4000, 3], SEED, alpha, beta), 0)
    for_alpha, for_beta = tape.gradient(means, [alpha, beta])
    assert 0.1 < for_alpha[0] < 1
    np.testing.assert_allclose([*for_alpha[1:], for_beta], [0.5, 0.5, -9.505 / 4], rtol=0.06)


def test_generator_is_fused_and_advances_as_it_does_eagerly():
    generator = tf.random.Generator.from_seed(-600)
    twin = copy.deepcopy(generator)
    noisy = tf.function(lambda x: x + generator.normal(tf.shape(x)))
    for _ in range(3):
        np.testing.assert_allclose(noisy(tf.zeros(2)), twin.normal([2]), atol=1e-6)
    assert generator.state.numpy().tolist() == twin.state.numpy().tolist() == [936, 0, -1]
    assert "NumPy" not in noisy.explain()


def test_a_copied_generator_has_its_own_state():
    first = tf.random.Generator.from_key_counter(2**64 - 1, [5, 0], "philox")
    second = tf.random.Generator(copy_from=first)
    assert first.uniform([]) == second.uniform([])
    assert first.key == -1


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda: tf.random.Generator.from_state([1, 2], "philox")),
        (ValueError, lambda: tf.random.Generator.from_seed(1).uniform([1], dtype=tf.int32)),
        (tf.errors.UnimplementedError, lambda: tf.random.Generator.from_seed(1, "threefry").normal([1])),
        (InvalidArgument, lambda: tf.random.stateless_gamma([2, 3], SEED, [1.0, 2.0])),
        (InvalidArgument, lambda: tf.random.stateless_parameterized_truncated_normal([1], SEED, 0.0, 1.0, 2.0, 1.0)),
        (InvalidArgument, lambda: tf.random.uniform_candidate_sampler([[0]], 1, 5, True, 4)),
        (InvalidArgument, lambda: tf.random.log_uniform_candidate_sampler([[4]], 1, 2, True, 4)),
        (InvalidArgument, lambda: tf.random.fixed_unigram_candidate_sampler([[0]], 1, 2, True, 2, unigrams=[1, 0])),
    ],
)
def test_bad_arguments_are_refused(error, call):
    with pytest.raises(error):
        call()


def test_unigrams_are_read_from_a_spreadsheets_file(tmp_path):
    (path := tmp_path / "words.csv").write_bytes(b'\xef\xbb\xbf"a,b",1\r\nc\xe9,3\r\n\r\n')
    sampled = tf.random.fixed_unigram_candidate_sampler([[0, 1]], 2, 4, False, 2, str(path))
    assert sampled.true_expected_count.numpy().tolist() == [[1, 3]]


def test_unseeded_sampler_learns_from_call_to_call():
    for _ in range(2):
        sampled = tf.random.learned_unigram_candidate_sampler([[1], [1]], 1, 5, False, 3)
    assert sampled.true_expected_count.numpy().tolist() == [[3], [3]]


@pytest.mark.parametrize("shape", [(6, 3), (2, 2, 7)])
def test_orthogonal_initializer(shape):
    matrix = tf.compat.v1.orthogonal_initializer(2.0)(shape).numpy().reshape(-1, shape[-1])
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


@pytest.mark.parametrize("last", [0, 40, 2**16])
def test_index_shuffle_is_a_permutation(last):
    places = tf.random.experimental.index_shuffle(tf.range(last + 1), SEED, last)
    np.testing.assert_array_equal(np.sort(places), np.arange(last + 1))
