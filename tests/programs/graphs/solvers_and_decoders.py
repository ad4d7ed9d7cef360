"""Loops as users write them: an adaptive ODE solver, a masked RNN, a beam search, and training inside a loop."""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)


def weights(*shape):
    return tf.Variable(rng.normal(size=shape).astype(np.float32) * 0.7)


def show(label, *values):
    print(label, *(np.asarray(tf.convert_to_tensor(x)).astype(float).round(5).tolist() for x in values))


@tf.function
def integrate(y, stiffness, end):
    def slope(y):
        return tf.stack([y[1], -stiffness * y[0]])

    t, h = 0.0, 0.25
    path = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, y)
    while t < end:
        h = tf.minimum(h, end - t)
        first = slope(y)
        second = slope(y + h * first)
        if h * tf.reduce_max(tf.abs(second - first)) < 0.05:
            y += h * (first + second) / 2
            t += h
            path = path.write(path.size(), y)
            h *= 2.0
        else:
            h /= 4.0
    return path.stack()


stiffness = tf.Variable(2.0)
with tf.GradientTape() as tape:
    path = integrate(tf.constant([1.0, 0.0]), stiffness, tf.constant(1.0))
    loss = tf.reduce_sum(path[:, 0])
show("ode", len(path), path[-1], tape.gradient(loss, stiffness))

embedding, kernel, recurrent, readout = weights(6, 3), weights(3, 4), weights(4, 4), weights(4, 6)


def cell(tokens, state):
    return tf.tanh(tf.gather(embedding, tokens) @ kernel + state @ recurrent)


@tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)])
def encode(tokens, lengths):
    with tf.GradientTape() as tape:
        state = tf.zeros([tf.shape(tokens)[0], 4])
        for t in tf.range(tf.reduce_max(lengths)):
            state = tf.where((t < lengths)[:, None], cell(tokens[:, t], state), state)
        loss = tf.reduce_sum(state**2)
    rows, matrix = tape.gradient(loss, [embedding, recurrent])
    return loss, tf.reduce_sum(tf.convert_to_tensor(rows), 1), matrix[0]


show("rnn", *encode([[1, 2, 3, 0], [4, 5, 0, 0]], [3, 2]))
show("rnn of nothing", *encode([[1]], [0]))


@tf.function
def beam_search(width, steps):
    def step(t, sequences, scores, state):
        state = cell(sequences[:, -1], state)
        totals = scores[:, None] + tf.nn.log_softmax(state @ readout)
        scores, best = tf.math.top_k(tf.reshape(totals, [-1]), width)
        sequences = tf.concat([tf.gather(sequences, best // 6), (best % 6)[:, None]], 1)
        return t + 1, sequences, scores, tf.gather(state, best // 6)

    return tf.while_loop(
        lambda t, sequences, *_: tf.reduce_any(sequences[:, -1] != 0),
        step,
        (0, tf.ones([1, 1], tf.int32), tf.zeros([1]), tf.zeros([1, 4])),
        shape_invariants=tuple(map(tf.TensorShape, ([], [None, None], [None], [None, 4]))),
        maximum_iterations=steps,
    )[1:3]


show("beam", *beam_search(3, tf.constant(5)))

fitted, updates = weights(3), tf.Variable(0)


@tf.function
def fit(xs, ys):
    losses = tf.TensorArray(tf.float32, len(xs))
    for i in tf.range(len(xs)):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((tf.reduce_sum(xs[i] * fitted, 1) - ys[i]) ** 2)
        if loss > 0.5:
            fitted.assign_sub(0.2 * tape.gradient(loss, fitted))
            updates.assign_add(1)
        losses = losses.write(i, loss)
    return losses.stack()


xs = rng.normal(size=(6, 8, 3)).astype(np.float32)
show("fit", fit(xs, xs.sum(2)), fitted, updates)
