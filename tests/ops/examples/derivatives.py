"""Custom and recomputed gradients."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(31)


@tf.custom_gradient
def scaled_sine(x, y):
    return tf.stop_gradient(tf.sin(x) * y), lambda dy: (dy * tf.cos(x) * y, dy * tf.sin(x))


def recomputed(x, y):
    return tf.recompute_grad(lambda x: tf.sin(x) * y)(x)


EXAMPLES = [
    Example(f.__name__, f, draw.normal(2, 3), draw.normal(2, 3), expect=lambda x, y: np.sin(x) * y)
    for f in (scaled_sine, recomputed)
]
