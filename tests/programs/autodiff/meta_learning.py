"""Training loops that differentiate gradients: MAML, a gradient penalty, Newton's method and clipped examples."""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)


def draw(*shape):
    return tf.constant(rng.normal(size=shape) * 0.5, tf.float32)


def show(label, *values):
    print(label, *(np.round(np.asarray(x, float), 4).tolist() for x in values))


def network(weights, x):
    return tf.tanh(x @ weights[0] + weights[1]) @ weights[2]


def error(weights, x, y):
    return tf.reduce_mean(tf.square(network(weights, x) - y))


weights = [tf.Variable(draw(2, 5)), tf.Variable(draw(5)), tf.Variable(draw(5, 1))]
tasks = draw(3, 6, 2), draw(3, 6, 1)


def adapted_error(task):
    x, y = task
    fast = [tf.identity(w) for w in weights]
    for _ in range(2):
        with tf.GradientTape() as inner:
            inner.watch(fast)
            loss = error(fast, x[:3], y[:3])
        fast = [w - 0.3 * g for w, g in zip(fast, inner.gradient(loss, fast))]
    return error(fast, x[3:], y[3:])


@tf.function
def maml_step():
    with tf.GradientTape() as outer:
        loss = tf.reduce_mean(tf.vectorized_map(adapted_error, tasks))
    for w, g in zip(weights, outer.gradient(loss, weights)):
        w.assign_sub(0.2 * g)
    return loss


show("maml", [maml_step() for _ in range(3)])

filters = [tf.Variable(draw(3, 3, 1, 2)), tf.Variable(draw(8, 1))]
images = draw(4, 4, 4, 1)


def critic(x):
    x = tf.nn.leaky_relu(tf.nn.conv2d(x, filters[0], 1, "SAME"))
    return tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), [-1, 8]) @ filters[1]


def penalty_gradients(x):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            inner.watch(x)
            scores = critic(x)
        norms = tf.sqrt(tf.reduce_sum(inner.gradient(scores, x) ** 2, [1, 2, 3]))
        penalty = tf.reduce_mean((norms - 1) ** 2)
    return [penalty, *map(tf.norm, outer.gradient(penalty, filters))]


show("penalty", penalty_gradients(images), tf.function(penalty_gradients)(images))


@tf.function(input_signature=[tf.TensorSpec([None, 4, 4, 1])])
def example_norms(batch):
    def gradients(image):
        with tf.GradientTape() as tape:
            loss = tf.nn.softplus(critic(image[None]))
        return tape.gradient(loss, filters)

    each = tf.vectorized_map(gradients, batch)
    return tf.sqrt(sum(tf.reduce_sum(tf.reshape(g, [tf.shape(g)[0], -1]) ** 2, 1) for g in each))


show("per example", example_norms(images), example_norms(images[:1]))


@tf.function
def rosenbrock(x):
    return tf.reduce_sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


point = tf.Variable([0.5, 0.4, 0.1], dtype=tf.float64)
for _ in range(3):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            height = rosenbrock(tf.identity(point))
        slope = inner.gradient(height, point)
    hessian = outer.jacobian(slope, point)
    with tf.autodiff.ForwardAccumulator(point, slope) as accumulator:
        with tf.GradientTape() as tape:
            height = rosenbrock(tf.identity(point))
        product = accumulator.jvp(tape.gradient(height, point))
    show("newton", height, product, tf.linalg.matvec(hessian, slope))
    point.assign_sub(np.linalg.solve(hessian, slope))


@tf.custom_gradient
def quantise(x):
    return tf.round(x * 4) / 4, lambda dy: dy * tf.cast(tf.abs(x) < 0.6, dy.dtype)


@tf.function
def quantised_step(x, y):
    block = tf.recompute_grad(lambda x: network([quantise(tf.identity(w)) for w in weights], x))
    with tf.GradientTape() as tape:
        hard = tf.grad_pass_through(tf.sign)(block(x))
        loss = tf.reduce_mean((hard - y) ** 2)
    return loss, tape.gradient(loss, weights[1])


show("straight through", *quantised_step(tasks[0][0], tasks[1][0]))
