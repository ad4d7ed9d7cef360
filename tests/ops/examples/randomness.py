"""Random ops. The expected numbers are TensorFlow 2.22's, with a global seed of 1."""

import numpy as np

import tensorbrook as tf
from ops.example import Example

inf = np.inf


def seeded(name, function, expect):
    def from_the_start():
        tf.random.set_seed(1)
        try:
            return function()
        finally:
            tf.random.set_seed(None)

    return Example(name, from_the_start, expect=expect)


EXAMPLES = [
    seeded(
        "uniform_float32",
        lambda: tf.random.uniform([5], dtype=tf.float32, seed=2),
        np.float32([0.406397, 0.8576, 0.055396, 0.085872, 0.412154]),
    ),
    seeded(
        "uniform_float64",
        lambda: tf.random.uniform([5], dtype=tf.float64, seed=2),
        np.float64([0.2511744980842, 0.4431667702009, 0.2972296290782, 0.2577066944685, 0.9527181182843]),
    ),
    seeded(
        "normal_float32",
        lambda: tf.random.normal([5], dtype=tf.float32, seed=2),
        np.float32([-1.046779, 0.839705, 1.235836, 2.063785, 0.303743]),
    ),
    seeded(
        "normal_float64",
        lambda: tf.random.normal([5], dtype=tf.float64, seed=2),
        np.float64([0.5810587712826, -1.5574291136774, 1.5558969982659, -0.0753995017122, -0.2735239745556]),
    ),
    seeded(
        "truncated_normal_float32",
        lambda: tf.random.truncated_normal([5], dtype=tf.float32, seed=2),
        np.float32([-1.046779, 0.839705, 1.235836, 0.303743, 0.388691]),
    ),
    seeded(
        "truncated_normal_float64",
        lambda: tf.random.truncated_normal([5], dtype=tf.float64, seed=2),
        np.float64([0.5810587712826, -1.5574291136774, -1.1295845092323, -0.5156530039693, -1.1279218571369]),
    ),
    seeded(
        "uniform_float16",
        lambda: tf.random.uniform([5], dtype=tf.float16, seed=2),
        np.float16([0.202148, 0.456055, 0.802734, 0.46582, 0.362305]),
    ),
    seeded("uniform_int32", lambda: tf.random.uniform([5], -3, 100, tf.int32, seed=2), np.int32([89, -1, 90, 59, 9])),
    seeded(
        "uniform_int64",
        lambda: tf.random.uniform([3], -3, 2**40, tf.int64, seed=2),
        np.int64([910089337725, 950243227196, 355226334048]),
    ),
    seeded(
        "long",
        lambda: tf.random.normal([40001], seed=2)[::10000],
        np.float32([-1.046779, -0.987844, -1.054146, -0.536562, -0.828359]),
    ),
    seeded(
        "long_truncated",
        lambda: tf.random.truncated_normal([40001], seed=2)[::10000],
        np.float32([-1.046779, 0.2524, 0.796333, -0.106937, -0.63707]),
    ),
    seeded("shuffle", lambda: tf.random.shuffle(tf.range(7), seed=2), np.int32([5, 6, 4, 2, 1, 0, 3])),
    seeded(
        "categorical",
        lambda: tf.random.categorical([[0.0, 1, -inf, 2], [3, 1, 1, 2]], 5, seed=2),
        np.int64([[1, 3, 1, 1, 3], [3, 0, 1, 3, 0]]),
    ),
    seeded(
        "dropout",
        lambda: tf.nn.dropout(tf.ones([2, 4]), 0.5, [1, None], seed=2),
        np.float32([[0.0, 2.0, 0.0, 0.0], [0.0, 2.0, 0.0, 0.0]]),
    ),
    seeded(
        "stateless_uniform",
        lambda: tf.random.stateless_uniform([5], [-1, 2], 2.0, 3.0),
        np.float32([2.413599, 2.620098, 2.153097, 2.192172, 2.293494]),
    ),
    seeded(
        "stateless_integers",
        lambda: tf.random.stateless_uniform([5], [1, 2], -5, 9, tf.int32),
        np.int32([7, -4, 7, 2, -4]),
    ),
    seeded(
        "stateless_normal",
        lambda: tf.random.stateless_normal([5], [1, 2**40]),
        np.float32([0.018613, 0.676739, 0.445248, 0.886585, -1.910456]),
    ),
    seeded(
        "stateless_truncated_normal",
        lambda: tf.random.stateless_truncated_normal([5], [1, 2]),
        np.float32([0.54411, 0.20738, 0.073564, 0.046435, 0.168206]),
    ),
    seeded(
        "stateless_categorical",
        lambda: tf.random.stateless_categorical([[0.0, 1, 2]], 6, [1, 2]),
        np.int64([[2, 2, 1, 2, 2, 2]]),
    ),
    seeded("split", lambda: tf.random.split([1, 2]), np.int32([[1105988140, 1738052849], [-335576002, 370444179]])),
    seeded(
        "normal_initializer",
        lambda: tf.random_normal_initializer(seed=4)([3]),
        np.float32([-0.029092, 0.043268, -0.078309]),
    ),
    seeded(
        "uniform_initializer",
        lambda: tf.random_uniform_initializer(seed=4)([3]),
        np.float32([0.00806, 0.040579, -0.021236]),
    ),
]
