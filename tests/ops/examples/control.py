"""Loops, branches and lists. Outside a graph these run in Python, so each is also checked against plain ops."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example
from tensorbrook.ops.accumulation import add_to_rows, add_to_slice
from tensorbrook.ops.slicing import Masks

draw = Draws(41)
rows, calls = draw.normal(3, 2), tf.Variable(0)


def counted(x):
    calls.assign_add(1)
    return x * x


def array_of(x, size=3, **options):
    return tf.TensorArray(x.dtype, size, clear_after_read=False, **options)


def product(x, each=tf.square):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * each(x[i])), (1, x[0]))[1]


def rewritten(x):
    items = array_of(x).unstack(x)
    return items.write(0, items.read(1) * items.read(2)).stack()


def fake(x):
    """The gradient of a branch needs what only that branch computes."""
    return tf.cond(tf.reduce_sum(x * x) > 0, lambda: tf.sin(tf.sin(x)), lambda: x)


EXAMPLES = [
    Example("while", product, rows, expect=lambda x: x[0] * (x[1] * x[2]) ** 2, needs="shape"),
    Example(
        "stateful while",
        lambda x: product(x, counted),
        rows,
        expect=lambda x: x[0] * (x[1] * x[2]) ** 2,
        needs="shape",
        order=1,
    ),
    Example("cond", fake, rows, expect=lambda x: np.sin(np.sin(x))),
    Example(
        "stateful cond", lambda x: tf.cond(x[0, 0] < 9, lambda: counted(x), lambda: x), rows, expect=np.square, order=1
    ),
    Example(
        "case",
        lambda x, i: tf.switch_case(i, [lambda: x, lambda: x * x]),
        rows,
        np.int32(1),
        expect=lambda x, i: x * x,
        order=1,
    ),
    Example(
        "stateful case",
        lambda x, i: tf.switch_case(i, [lambda: x, lambda: counted(x)]),
        rows,
        np.int32(7),
        expect=lambda x, i: x * x,
        order=1,
    ),
    Example("read and write", rewritten, rows, expect=lambda x: np.stack([x[1] * x[2], x[1], x[2]])),
    Example(
        "grow",
        lambda x: array_of(x, 0, dynamic_size=True).write(1, x).stack(),
        rows,
        expect=lambda x: np.stack([0 * x, x]),
        needs="shape",
    ),
    Example("size", lambda x: array_of(x).unstack(x).size(), rows, expect=np.int32(3), order=0),
    Example(
        "scatter and gather",
        lambda x: array_of(x).scatter([2, 0, 1], x).gather([0, 2]),
        rows,
        expect=lambda x: x[[1, 0]],
    ),
    Example(
        "split and concat",
        lambda x: array_of(x, 2, infer_shape=False).split(x, [1, 2]).concat(),
        rows,
        expect=lambda x: x,
        needs="rank",
    ),
    Example(
        "add to slice",
        lambda x, y: add_to_slice(x, [1], [2], [1], y, masks=Masks(shrink_axis_mask=1)),
        rows,
        rows[0],
        expect=lambda x, y: x + np.float32([[0], [1], [0]]) * y,
    ),
    Example(
        "add to rows",
        lambda x, y: add_to_rows(x, [1, 1], y),
        rows,
        rows[:2],
        expect=lambda x, y: x + np.float32([[0], [1], [0]]) * y.sum(0),
    ),
]
