"""The ops of graphs that users build by hand."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(31)


def after_nothing(x):
    tf.raw_ops.NoOp()
    return x


def named_variable(x):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=[2], shared_name="example")
    tf.raw_ops.AssignVariableOp(resource=handle, value=x)
    return tf.raw_ops.VarIsInitializedOp(resource=handle), tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.int32)


EXAMPLES = [
    Example("no_op", after_nothing, draw.normal(2), expect=lambda x: x),
    Example(
        "identity_n",
        lambda x, y: tf.raw_ops.IdentityN(input=[x, y]),
        draw.normal(2),
        draw.integers(0, 5, 3),
        expect=lambda x, y: [x, y],
    ),
    Example("default", lambda x: tf.compat.v1.placeholder_with_default(x, [2]), draw.normal(2), expect=lambda x: x),
    Example("named_variable", named_variable, draw.integers(0, 5, 2), expect=lambda x: [np.True_, x]),
]
