"""Seeded random programs of nested loops and branches, as functions of a stack of rows `xs` and a matrix `w`."""

import random

import tensorbrook as tf

ROWS, WIDTH = 3, 2


class Scope:
    """What a piece of the program can read: tensors of one shape, and indices into the rows."""

    def __init__(self, xs, w, values, indices):
        self.xs, self.w, self.values, self.indices = xs, w, values, indices

    def plus(self, values=(), indices=()):
        return Scope(self.xs, self.w, [*self.values, *values], [*self.indices, *indices])


def value(rng):
    back = rng.choice([1, 1, 1, 2, 2, 3, 5])
    return lambda s: s.values[-min(back, len(s.values))]


def index(rng):
    back = rng.randint(1, 2)
    return lambda s: s.indices[-min(back, len(s.indices))]


def arithmetic(rng):
    a, b, i = value(rng), value(rng), index(rng)
    return rng.choice([
        a,
        lambda s: tf.sin(a(s)) * b(s),
        lambda s: tf.tanh(a(s) @ s.w),
        lambda s: tf.tanh(tf.matmul(a(s), s.w, transpose_b=True) + b(s)),
        lambda s: 0.5 * a(s) + s.xs[i(s)],
        lambda s: a(s) * tf.cos(s.xs[-1 - i(s), ::-1]),
        lambda s: a(s) - tf.gather(s.xs, i(s)) * tf.cast(i(s), tf.float64),
        lambda s: a(s) + tf.ensure_shape(tf.reduce_mean(s.xs[i(s) : i(s) + 2], 0), a(s).shape),
        lambda s: a(s) * tf.reduce_mean(tf.cos(s.w)),
    ])  # fmt: skip


def predicate(rng):
    a, i, threshold = value(rng), index(rng), rng.uniform(-1, 1)
    return rng.choice([lambda s: tf.reduce_sum(a(s)) > threshold, lambda s: i(s) % 2 == 0])


def cond(rng, depth):
    holds, then, otherwise = predicate(rng), block(rng, depth), block(rng, depth)
    return lambda s: tf.cond(holds(s), lambda: then(s), lambda: otherwise(s))


def switch(rng, depth):
    i, branches = index(rng), [block(rng, depth), arithmetic(rng)]
    return lambda s: tf.switch_case(i(s), [lambda f=f: f(s) for f in branches], default=lambda: s.values[0])


def loop(rng, depth):
    """Its steps are counted, bounded, or neither. It writes a TensorArray, whose size may grow."""
    first, second, step, other, i = value(rng), value(rng), block(rng, depth), arithmetic(rng), index(rng)
    kind, steps, holds = rng.choice(["counted", "counted", "bounded", "open"]), rng.randint(0, ROWS), predicate(rng)
    grows, swaps, uses_array = (rng.random() < 0.5 for _ in range(3))

    def run(s):
        def goes_on(t, a, b, _):
            if kind == "open":
                return t < i(s)
            return (t < steps) & holds(s.plus([a], [t])) if kind == "bounded" else t < steps

        def body(t, a, b, array):
            inner = s.plus([b, a], [t])
            new = step(inner) if grows else step(inner) + 0.25 * array.read(tf.maximum(t - 1, 0))
            return t + 1, *((b, new) if swaps else (new, other(inner))), array.write(t + 1 if grows else t, new)

        array = tf.TensorArray(tf.float64, 0 if grows else ROWS, dynamic_size=grows, clear_after_read=False)
        _, a, b, array = tf.while_loop(goes_on, body, (tf.constant(0), first(s), second(s), array.write(0, first(s))))
        return a + 0.5 * (tf.reduce_mean(array.stack(), 0) if uses_array else b)

    return run


def scan(rng, depth):
    first, step, reverse = value(rng), block(rng, depth), rng.random() < 0.5
    return lambda s: tf.reduce_mean(tf.scan(lambda a, x: step(s.plus([x, a])), s.xs, first(s), reverse=reverse), 0)


def block(rng, depth):
    kinds = [cond, switch, loop, loop, loop, scan]
    statements = [arithmetic(rng), *([rng.choice(kinds)(rng, depth - 1)] if depth else []), arithmetic(rng)]

    def run(s):
        for statement in statements:
            s = s.plus([statement(s)])
        return s.values[-1] + 0.5 * s.values[-2]

    return run


def random_program(seed):
    rng = random.Random(seed)
    body = block(rng, rng.choice([1, 2, 2]))
    return lambda xs, w, n: [body(Scope(xs, w, [xs[0], xs[1]], [n]))]
