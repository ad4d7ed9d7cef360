import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(31)
AT = np.array([[0, 1], [0, 3], [2, 0], [2, 1], [2, 3]])
OTHER = np.array([[0, 1], [1, 2], [2, 3]])
SHAPE = (3, 4)
x, y = np.float32([0.5, -1.25, 2.0, 0.75, -0.25]), np.float32([1.5, -0.5, -2.0])
words = np.int32([7, 3, 3, 3, 1])


def sparse(values, at=AT):
    return tf.SparseTensor(at, values, SHAPE)


def dense(values, at=AT, default=0):
    result = np.full(SHAPE, default, values.dtype)
    result[tuple(at.T)] = values
    return result


def densely(function):
    """The function of a sparse tensor's values that gives `function`'s sparse result, or each of them, as dense."""
    return lambda values, *rest: tf.nest.map_structure(tf.sparse.to_dense, function(sparse(values), *rest))


def pair(function):
    return densely(lambda a, b: function(a, sparse(b, OTHER)))


def softmax(values):
    terms = np.exp(dense(values, default=-np.inf))
    return (terms / terms.sum(1, keepdims=True))[tuple(AT.T)]


def maxima(values):
    return np.nan_to_num(dense(values, default=-np.inf).max(1), neginf=0)


EXAMPLES = [
    Example(
        "to_dense",
        lambda v, default: tf.sparse.to_dense(sparse(v), default),
        x,
        draw.normal(),
        expect=lambda v, default: dense(v, default=default),
    ),
    Example("transpose", densely(tf.sparse.transpose), x, expect=lambda v: dense(v).T),
    Example(
        "reshape", densely(lambda a: tf.sparse.reshape(a, [2, -1, 2])), x, expect=dense(x).reshape(2, 3, 2), order=0
    ),
    Example(
        "concat",
        pair(lambda a, b: tf.sparse.concat(1, [a, b])),
        x,
        y,
        expect=np.hstack([dense(x), dense(y, OTHER)]),
    ),
    Example("slice", densely(lambda a: tf.sparse.slice(a, [0, 1], [9, 2])), x, expect=dense(x)[:, 1:3], order=1),
    Example("split", densely(lambda a: tf.sparse.split(a, 3, 1)), x, expect=np.array_split(dense(x), 3, 1), order=1),
    Example(
        "fill_empty_rows",
        lambda v, default: tf.sparse.fill_empty_rows(sparse(v), default)[0].values,
        x,
        draw.normal(),
        expect=lambda v, default: np.insert(v, 2, default),
    ),
    Example("add", pair(tf.sparse.add), x, y, expect=dense(x) + dense(y, OTHER)),
    Example("maximum", pair(tf.sparse.maximum), x, y, expect=np.maximum(dense(x), dense(y, OTHER)), order=1),
    Example("minimum", pair(tf.sparse.minimum), x, y, expect=np.minimum(dense(x), dense(y, OTHER)), order=1),
    Example(
        "add_dense", lambda v, d: tf.sparse.add(d, sparse(v)), x, draw.normal(3, 4), expect=lambda v, d: dense(v) + d
    ),
    Example(
        "scale",
        lambda v, row, column: (sparse(v) * row / column).values,
        x,
        draw.normal(4),
        draw.uniform(1, 2, 3, 1),
        expect=lambda v, row, column: v * row[AT[:, 1]] / column[AT[:, 0], 0],
    ),
    Example(
        "matmul",
        lambda v, b: tf.sparse.sparse_dense_matmul(sparse(v), b),
        x,
        draw.normal(4, 2),
        expect=lambda v, b: dense(v) @ b,
    ),
    Example(
        "matmul_adjoints",
        lambda v, b: tf.sparse.sparse_dense_matmul(sparse(v), b, True, True),
        draw.complex(5),
        draw.complex(2, 3),
        expect=lambda v, b: dense(v).conj().T @ b.conj().T,
    ),
    Example(
        "reduce",
        lambda v: [tf.sparse.reduce_sum(sparse(v), 0, True), tf.sparse.reduce_max(sparse(v), -1)],
        x,
        expect=lambda v: [dense(v).sum(0, keepdims=True), maxima(v)],
    ),
    Example(
        "reduce_to_sparse",
        densely(lambda a: [tf.sparse.reduce_sum(a, 0, True, True), tf.sparse.reduce_max(a, -1, False, True)]),
        x,
        expect=lambda v: [dense(v).sum(0, keepdims=True), maxima(v)],
        order=1,
    ),
    Example("softmax", lambda v: tf.sparse.softmax(sparse(v)).values, x, expect=softmax),
    Example(
        "sets",
        lambda v, d: [
            tf.sets.size(sparse(v)),
            tf.sets.union(sparse(v), sparse(v[:3] + 1, OTHER)).values,
            tf.sets.difference(sparse(v), d).values,
            tf.sets.intersection(d, d + 1).values,
        ],
        words,
        np.int32([[3, 4], [1, 1], [1, 9]]),
        expect=[[2, 0, 2], [3, 7, 8, 4, 1, 3, 4], [7, 3], [4]],
    ),
    Example(
        "edit_distance",
        lambda v: tf.edit_distance(sparse(v), sparse(v[:3], OTHER), normalize=False),
        words,
        expect=[1.0, 1.0, 2.0],
    ),
]
