"""Reading and updating variables. Each example first resets its variable, so that it is a function of its inputs."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example
from ops.examples.arrays import scattered

draw = Draws(8)
start, rows, coordinates = draw.normal(4, 3), np.int32([2, 0, 2]), np.int32([[3, 1], [0, 0], [3, 1]])
FUNCTIONS = {
    "update": lambda old, new: new,
    "add": np.add,
    "sub": np.subtract,
    "max": np.maximum,
    "min": np.minimum,
}


def updating(name, update, *operands, expect, start=start):
    variable = tf.Variable(np.zeros_like(start))

    def function(start, *operands):
        variable.assign(start)
        before = variable.read_value()
        return before, tf.identity(update(variable, *operands))

    return Example(name, function, start, *operands, expect=lambda *xs: [xs[0], expect(*xs)], order=0)


def by_rows(name, function):
    return updating(
        f"scatter_{name}",
        lambda variable, rows, x: getattr(variable, f"scatter_{name}")(tf.IndexedSlices(x, rows)),
        rows,
        draw.normal(3, 3),
        expect=lambda start, rows, x: scattered(function, start, rows[:, None], x),
    )


def by_coordinates(name, function):
    return updating(
        f"scatter_nd_{name}",
        lambda variable, *operands: getattr(variable, f"scatter_nd_{name}")(*operands),
        coordinates,
        draw.normal(3),
        expect=lambda *xs: scattered(function, *xs),
    )


def add_to(variable, x):
    return variable.assign_add(x)


def with_block(start, x):
    result = start.copy()
    result[::-2, 1:] = x
    return result


halves = draw.normal(2, 5, dtype=np.float16)
EXAMPLES = [
    updating("assign_add", add_to, draw.normal(4, 3), expect=np.add),
    updating("assign_sub", lambda variable, x: variable.assign_sub(x), draw.normal(4, 3), expect=np.subtract),
    updating("assign_add_half", add_to, halves[0], expect=np.add, start=halves[1]),
    updating("assign_slice", lambda variable, x: variable[::-2, 1:].assign(x), draw.normal(2), expect=with_block),
    updating("gather", tf.gather, rows, expect=lambda start, rows: start[rows]),
    *(by_rows(*item) for item in (FUNCTIONS | {"mul": np.multiply, "div": np.divide}).items()),
    *(by_coordinates(*item) for item in FUNCTIONS.items()),
]
