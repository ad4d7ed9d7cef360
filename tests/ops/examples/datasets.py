"""Making and reading datasets inside a graph."""

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(0)
Dataset = tf.data.Dataset


def looped(x):
    def step(total):
        return [total + tf.reshape(iterator.get_next(), [])]

    iterator = iter(Dataset.from_tensor_slices(x))
    return tf.while_loop(lambda _: iterator.__tf_steps__().has_next(()), step, [0])[0]


def restarted(x):
    iterator = tf.compat.v1.data.Iterator.from_structure(tf.int32)
    iterator.make_initializer(Dataset.from_tensors(x))
    return iterator.get_next_as_optional().get_value()


EXAMPLES = [
    Example("cardinality", lambda x: Dataset.from_tensor_slices(x).cardinality(), draw.integers(0, 9, 4), expect=4),
    Example("reduce", lambda x: Dataset.from_tensor_slices(x).reduce(0, tf.add), draw.integers(0, 9, 4), expect=sum),
    Example("loop", looped, draw.integers(0, 9, 4), expect=sum),
    Example("initializer", restarted, draw.integers(0, 9, 4), expect=lambda x: x),
]
