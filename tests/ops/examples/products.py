"""Matrix products, tensordot and einsum."""

import functools
import itertools

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(20)

SHAPES = {
    "plain": ((3, 4), (4, 2)),
    "batched_left": ((2, 3, 4), (4, 5)),
    "batched_right": ((3, 4), (2, 4, 5)),
    "broadcast": ((2, 1, 3, 4), (3, 4, 2)),
    "empty": ((3, 0), (0, 2)),
}
SIZES = {"i": 2, "j": 3, "k": 4, "l": 5, "b": 2, "h": 3}
EQUATIONS = ["ij,jk", "ij,kj->ki", "i,i", "i,j", "ii", "iji->ji", "bihk,bjhk->bhij", "ij,kl,jk->il", "ij,kl->i", ",ij"]


def flipped(x, flip):
    return x.swapaxes(-1, -2) if flip else x


def products():
    for (name, (left, right)), flip_a, flip_b in itertools.product(SHAPES.items(), (False, True), (False, True)):
        a, b = draw.normal(*left), draw.normal(*right)
        function = functools.partial(tf.matmul, transpose_a=flip_a, transpose_b=flip_b)
        yield Example(f"{name}_{flip_a}_{flip_b}", function, flipped(a, flip_a), flipped(b, flip_b), expect=a @ b)
    for name in ("plain", "batched_left"):
        a, b = (draw.complex(*shape) for shape in SHAPES[name])
        function = functools.partial(tf.matmul, adjoint_a=True, transpose_b=True)
        yield Example(f"{name}_complex", function, flipped(a, True).conj(), flipped(b, True), expect=a @ b)


def einsum(equation, *inputs):
    subscripts = equation.partition("->")[0].split(",")
    inputs = inputs or [draw.normal(*map(SIZES.get, subscript)) for subscript in subscripts]
    function = functools.partial(tf.einsum, equation)
    return Example(f"einsum_{equation}", function, *inputs, expect=np.einsum(equation, *inputs))


def tensordot(axes):
    a, b = draw.normal(2, 3, 4), draw.normal(3, 4, 2)
    function = functools.partial(tf.tensordot, axes=axes)
    return Example(f"tensordot_{axes}", function, a, b, expect=np.tensordot(a, b, axes))


EXAMPLES = [
    *products(),
    Example("integers", lambda a, b: a @ b, draw.integers(-9, 9, 3, 4), draw.integers(-9, 9, 4, 2), expect=np.matmul),
    Example(
        "float16",
        tf.matmul,
        draw.normal(3, 4, dtype=np.float16),
        draw.normal(4, 2, dtype=np.float16),
        expect=np.matmul,
        order=0,
    ),
    Example("matvec", tf.linalg.matvec, draw.normal(2, 3, 4), draw.normal(4), expect=np.matmul),
    Example("matrix_transpose", tf.linalg.matrix_transpose, draw.normal(2, 3, 4), expect=np.matrix_transpose),
    *map(einsum, EQUATIONS),
    einsum("...ij,...jk->...ik", draw.normal(2, 1, 2, 3), draw.normal(3, 3, 4)),
    einsum("i...,ij->j...", draw.normal(2, 3, 4), draw.normal(2, 5)),
    *map(tensordot, [0, 2, [[0, -1], [2, 1]], [1, 0]]),
]
