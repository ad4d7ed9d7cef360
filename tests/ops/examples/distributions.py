"""Generators, distributions with parameters, and samplers of classes. The expected numbers are TensorFlow 2.22's."""

import numpy as np

import tensorbrook as tf
from ops.examples.randomness import seeded

inf = np.inf
GENERATOR = tf.random.Generator.from_seed(0)


def restarted():
    """Two blocks before the counter carries into its high half."""
    GENERATOR.reset([-2, 7, 9])
    return GENERATOR


EXAMPLES = [
    seeded(
        "gamma",
        lambda: tf.random.gamma([2], [0.5, 1, 7], seed=2),
        np.float32([[0.01444, 0.251913, 7.176558], [0.191065, 0.334042, 4.075933]]),
    ),
    seeded(
        "stateless_gamma",
        lambda: tf.random.stateless_gamma([2, 2], [1, 2], [0.5, 7], 2.0),
        np.float32([[0.033477, 4.811303], [0.314118, 3.858702]]),
    ),
    seeded(
        "gamma_slope",
        lambda: tf.raw_ops.RandomGammaGrad(alpha=[0.5, 7, 1], sample=[0.1, 6, 0]),
        np.float32([0.509766, 0.947169, 0.0]),
    ),
    seeded(
        "poisson",
        lambda: tf.random.poisson([3], [0.5, 40], seed=2),
        np.float32([[0.0, 36.0], [1.0, 35.0], [0.0, 42.0]]),
    ),
    seeded(
        "stateless_poisson",
        lambda: tf.random.stateless_poisson([3, 2], [1, 2], [4, 1000]),
        np.int32([[6, 1037], [5, 970], [6, 1019]]),
    ),
    seeded(
        "stateless_binomial",
        lambda: tf.random.stateless_binomial([2, 4], [1, 2], [9, 9, 500, 500], [0.2, 0.7, 0.2, 0.7]),
        np.int32([[3, 5, 92, 349], [2, 5, 108, 351]]),
    ),
    seeded(
        "bounded_normal",
        lambda: tf.random.stateless_parameterized_truncated_normal(
            [2, 3], [1, 2], 1.0, 2.0, [-4, 1.5, 8.0], [4, 2, inf]
        ),
        np.float32([[2.08822, 1.635995, 8.391619], [1.414761, 1.824673, 8.134192]]),
    ),
    seeded(
        "stateless_shuffle",
        lambda: tf.random.experimental.stateless_shuffle(tf.range(7), [1, 2]),
        np.int32([5, 6, 1, 2, 0, 3, 4]),
    ),
    seeded(
        "generator_uniform",
        lambda: restarted().uniform([9]),
        np.float32([0.222069, 0.248456, 0.064933, 0.817346, 0.800851, 0.661447, 0.85801, 0.131984, 0.840092]),
    ),
    seeded(
        "generator_normal",
        lambda: restarted().normal([5]),
        np.float32([1.73472, 0.016828, -2.132287, 0.960284, -0.565929]),
    ),
    seeded(
        "generator_truncated_normal",
        lambda: restarted().truncated_normal([5]),
        np.float32([1.73472, 0.016828, 0.960284, -0.565929, 1.746747]),
    ),
    seeded("generator_integers", lambda: restarted().uniform([5], -3, 50, tf.int64), np.int64([9, 0, 35, 26, 19])),
    seeded(
        "generator_full_integers",
        lambda: restarted().uniform_full_int([3], tf.uint32),
        np.uint32([4246498495, 4288662889, 3800584123]),
    ),
    seeded(
        "generator_binomial", lambda: restarted().binomial([2, 2], [9.0, 500.0], 0.3), np.int32([[6, 156], [1, 155]])
    ),
    seeded(
        "uniform_candidates",
        lambda: tf.random.uniform_candidate_sampler([[1]], 1, 3, True, 4, seed=2),
        [np.int64([3, 2, 1]), np.float32([[0.683594]]), np.float32([0.683594, 0.683594, 0.683594])],
    ),
    seeded(
        "log_uniform_candidates",
        lambda: tf.random.log_uniform_candidate_sampler([[1]], 1, 4, True, 9, seed=2),
        [np.int64([0, 1, 7, 5]), np.float32([[0.687194]]), np.float32([0.883386, 0.687194, 0.270243, 0.34016])],
    ),
    seeded(
        "learned_candidates",
        lambda: tf.random.learned_unigram_candidate_sampler([[1]], 1, 3, False, 9, seed=2),
        [np.int64([8, 8, 6]), np.float32([[0.333333]]), np.float32([0.333333, 0.333333, 0.333333])],
    ),
    seeded(
        "fixed_candidates",
        lambda: tf.random.fixed_unigram_candidate_sampler([[1]], 1, 4, False, 3, unigrams=[1, 5, 2], seed=2),
        [np.int64([2, 2, 1, 1]), np.float32([[2.5]]), np.float32([1.0, 1.0, 2.5, 2.5])],
    ),
    seeded(
        "index_shuffle",
        lambda: tf.random.experimental.index_shuffle([0, 1, 2, 2], [1, 2], [2, 2, 2, 99999]),
        np.int32([2, 0, 1, 37902]),
    ),
]
