"""Shapes, dtypes and kinds of convolution that the main problems leave out. They run on the TensorFlow API alone.

Each case takes the `tf` module, the decorator that stages a function, and a random generator, and returns a step.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from problems import Step

Case = Callable[[Any, Any, np.random.Generator], Step]


def _normal(rng: np.random.Generator, shape: tuple[int, ...], dtype: str = "float32") -> np.ndarray:
    return rng.standard_normal(shape).astype(dtype)


def _kernel(rng: np.random.Generator, shape: tuple[int, ...], dtype: str = "float32") -> np.ndarray:
    return (rng.standard_normal(shape) / np.sqrt(np.prod(shape[:-1]))).astype(dtype)


def forward(model: Callable[..., Any], x_shape: tuple[int, ...], *shapes: tuple[int, ...]) -> Case:
    """One call of `model(tf, x, *weights)`."""

    def case(tf: Any, staged: Any, rng: np.random.Generator) -> Step:
        x, weights = tf.constant(_normal(rng, x_shape)), [tf.Variable(_kernel(rng, shape)) for shape in shapes]
        step = staged(lambda x: tf.reduce_mean(tf.square(model(tf, x, *weights))))
        return lambda: float(step(x))

    return case


def training(
    model: Callable[..., Any], x_shape: tuple[int, ...], *shapes: tuple[int, ...], dtype: str = "float32"
) -> Case:
    """One step of gradient descent on the mean square of `model(tf, x, *weights)`, for `x` too."""

    def case(tf: Any, staged: Any, rng: np.random.Generator) -> Step:
        arrays = [_normal(rng, x_shape, dtype), *(_kernel(rng, shape, dtype) for shape in shapes)]
        variables = [tf.Variable(array) for array in arrays]

        @staged
        def step() -> Any:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(model(tf, *variables)))
            for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
                variable.assign_sub(1e-3 * gradient)
            return loss

        return lambda: float(step())

    return case


def dense(tf: Any, x: Any, *kernels: Any) -> Any:
    return functools.reduce(lambda x, kernel: tf.tanh(x @ kernel), kernels, x)


def conv(strides: int = 1, dilations: int = 1) -> Callable[..., Any]:
    return lambda tf, x, kernel: tf.nn.relu(tf.nn.conv2d(x, kernel, strides, "SAME", dilations=dilations))


def depthwise(stride: int) -> Callable[..., Any]:
    return lambda tf, x, kernel: tf.nn.relu6(tf.nn.depthwise_conv2d(x, kernel, [1, stride, stride, 1], "SAME"))


def upsample(tf: Any, x: Any, kernel: Any) -> Any:
    batch, height, width, _ = x.shape
    return tf.nn.conv2d_transpose(x, kernel, [batch, 2 * height, 2 * width, kernel.shape[2]], 2, "SAME")


def conv_stack(tf: Any, x: Any, *kernels: Any) -> Any:
    return functools.reduce(
        lambda x, kernel: conv(1 if kernel.shape[2] == kernel.shape[3] else 2)(tf, x, kernel), kernels, x
    )


def bottleneck(tf: Any, x: Any, widen: Any, filters: Any, narrow: Any) -> Any:
    return x + tf.nn.conv2d(depthwise(1)(tf, conv()(tf, x, widen), filters), narrow, 1, "SAME")


def attention(tf: Any, x: Any, projection: Any) -> Any:
    q, k, v = tf.unstack(tf.einsum("btd,dphe->pbhte", x, projection))
    return tf.nn.softmax(tf.matmul(q, k, transpose_b=True)) @ v


def gravity(tf: Any, x: Any) -> Any:
    offsets = x[:, None] - x[None]
    return tf.reduce_sum(offsets * tf.math.rsqrt(tf.reduce_sum(offsets * offsets, -1, keepdims=True) + 1) ** 3, 1)


def stencil(tf: Any, x: Any) -> Any:
    return x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2] - 4 * x[1:-1, 1:-1]


def pools(tf: Any, x: Any) -> Any:
    return tf.nn.avg_pool2d(tf.nn.max_pool2d(x, 3, 2, "SAME"), 3, 1, "SAME")


def embedding(tf: Any, staged: Any, rng: np.random.Generator) -> Step:
    """A step that reads and updates a few rows of a large table."""
    table = tf.Variable(_normal(rng, (200_000, 64)))
    ids = tf.constant(rng.integers(0, 200_000, (256, 20)))

    @staged
    def step(ids: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.reduce_sum(tf.nn.embedding_lookup(table, ids), 1)))
        gradient = tape.gradient(loss, table)
        table.scatter_sub(tf.IndexedSlices(0.1 * gradient.values, gradient.indices))
        return loss

    return lambda: float(step(ids))


def new_shapes(tf: Any, staged: Any, rng: np.random.Generator) -> Step:
    """A classifier of sequences, traced once, that gets another batch size and length on each call."""
    kernels = [tf.Variable(_kernel(rng, shape)) for shape in ((64, 128), (128, 128), (128, 10))]
    data, calls = _normal(rng, (64 * 256, 64)), itertools.count()

    @functools.partial(staged, input_signature=[tf.TensorSpec([None, None, 64])])
    def step(x: Any) -> Any:
        return tf.reduce_mean(tf.nn.log_softmax(tf.reduce_mean(dense(tf, x, *kernels), 1)))

    def run() -> float:
        call = next(calls)
        batch, length = 4 + call % 29, 8 + call % 127
        return float(step(tf.constant(data[: batch * length].reshape(batch, length, 64))))

    return run


CASES: dict[str, Case] = {
    "float64": training(dense, (128, 784), (784, 256), (256, 128), (128, 10), dtype="float64"),
    "odd_sizes": training(dense, (97, 333), (333, 211), (211, 67), (67, 7)),
    "narrow": training(dense, (20_000, 3), (3, 5), (5, 5), (5, 2)),
    "square": forward(dense, (1024, 1024), (1024, 1024)),
    "short_axis": training(gravity, (500, 3)),
    "short_softmax": training(lambda tf, x: tf.nn.softmax(x), (100_000, 5)),
    "column_sums": training(lambda tf, x: x - tf.reduce_mean(x, 0), (3001, 517)),
    "transposes": training(lambda tf, x: tf.transpose(x) * x, (1500, 1500)),
    "stencil": training(stencil, (700, 700)),
    "matvec": forward(lambda tf, x, matrix: matrix @ x, (2000, 1), (3000, 2000)),
    "vecmat": forward(dense, (1, 1024), (1024, 2048), (2048, 1000)),
    "attention": training(attention, (4, 197, 96), (96, 3, 3, 32)),
    "strided": training(conv(strides=2), (16, 33, 33, 48), (3, 3, 48, 96)),
    "stem": training(conv(strides=2), (8, 112, 112, 3), (7, 7, 3, 64)),
    "dilated": training(conv(dilations=2), (8, 32, 32, 48), (3, 3, 48, 48)),
    "grouped": forward(conv(), (16, 28, 28, 128), (3, 3, 16, 128)),
    "depthwise": training(depthwise(1), (16, 28, 28, 144), (3, 3, 144, 1)),
    "depthwise_strided": training(depthwise(2), (16, 56, 56, 72), (5, 5, 72, 1)),
    "transposed": training(upsample, (16, 16, 16, 96), (4, 4, 48, 96)),
    "pools": training(pools, (16, 57, 57, 40)),
    "one_image": forward(
        conv_stack, (1, 112, 112, 3), (3, 3, 3, 64), (3, 3, 64, 64), (3, 3, 64, 128), (3, 3, 128, 256), (3, 3, 256, 256)
    ),
    "one_bottleneck": forward(bottleneck, (1, 56, 56, 24), (1, 1, 24, 144), (3, 3, 144, 1), (1, 1, 144, 24)),
    "embedding": embedding,
    "new_shapes": new_shapes,
}
