"""Reductions, scans, ranking, norms and clipping."""

import functools
import math

import numpy as np
from scipy import special

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(2)
inf, nan = np.inf, np.nan

REDUCTIONS = {
    "sum": np.sum,
    "mean": np.mean,
    "prod": np.prod,
    "max": np.max,
    "min": np.min,
    "variance": np.var,
    "std": np.std,
    "logsumexp": special.logsumexp,
    "euclidean_norm": lambda x, **options: np.sqrt(np.sum(x * np.conj(x), **options)),
}
AXES = [{"axis": None}, {"axis": 1}, {"axis": (-1, 0)}, {"axis": (0, 1), "keepdims": True}]
SCANS = [{"exclusive": exclusive, "reverse": reverse} for exclusive in (False, True) for reverse in (False, True)]


def along(choices, function):
    return lambda x: [function(x, **options) for options in choices]


def reducer(name):
    return getattr(tf.math, f"reduce_{name}")


def scan(reduce, x, exclusive, reverse):
    """Along axis 1, straight from the definition."""
    spans = [slice(at + exclusive, None) if reverse else slice(at + 1 - exclusive) for at in range(x.shape[1])]
    return np.stack([reduce(x[:, span], axis=1) for span in spans], axis=1)


def top_k(x, k):
    indices = np.argsort(-x.astype(float), stable=True)[..., :k]
    return [np.take_along_axis(x, indices, -1), indices.astype(np.int32)]


def clipped_together(x, y):
    norm = np.sqrt(np.sum(x * x) + np.sum(y * y))
    return [x * 0.5 / norm, y * 0.5 / norm, norm]


def clip_together(x, y):
    clipped, norm = tf.clip_by_global_norm([x, None, y], 0.5)
    return [clipped[0], clipped[2], norm]


EXAMPLES = [
    *(
        Example(name, along(AXES, reducer(name)), draw.normal(2, 3, 5), expect=along(AXES, reference))
        for name, reference in REDUCTIONS.items()
    ),
    *(
        Example(
            f"complex_{name}", along(AXES, reducer(name)), draw.complex(2, 2, 2), expect=along(AXES, REDUCTIONS[name])
        )
        for name in ("sum", "mean", "prod", "variance", "euclidean_norm")
    ),
    *(
        Example(
            f"{name}_along_a_tensor",
            reducer(name),
            draw.normal(2, 3, 4),
            np.int32([-1, 0]),
            expect=lambda x, axis, name=name: REDUCTIONS[name](x, axis=tuple(axis)),
            needs="shape" if name == "prod" else "nothing",
        )
        for name in ("mean", "max", "prod")
    ),
    Example("no_axes", lambda x: tf.reduce_sum(x, []), draw.normal(2, 3), expect=lambda x: x),
    Example("scalar", tf.reduce_mean, draw.normal(), expect=lambda x: x),
    Example(
        "keep_every_axis", lambda x: tf.reduce_sum(x, keepdims=True), draw.normal(2, 3), expect=lambda x: [[x.sum()]]
    ),
    Example(
        "long_sums",
        lambda x: [tf.reduce_sum(x, axis) for axis in (0, (0, 2), (0, 1))],
        draw.integers(-9, 9, 1031, 2, 3, dtype=np.float32),
        expect=lambda x: [x.sum(axis) for axis in (0, (0, 2), (0, 1))],
        order=0,
    ),
    Example(
        "nothing",
        lambda x: [reducer(name)(x, 1) for name in ("sum", "mean", "prod", "max", "min", "logsumexp")],
        draw.normal(1, 0),
        expect=list(np.float32([[0], [nan], [1], [-inf], [inf], [-inf]])),
        order=0,
    ),
    Example(
        "nan_and_infinity",
        lambda x: [reducer(name)(x, 1) for name in ("max", "min", "logsumexp")],
        np.float32([[1, nan, 3], [-inf, -inf, -inf], [1000, inf, 0]]),
        expect=list(np.float32([[nan, -inf, inf], [nan, -inf, 0], [nan, -inf, inf]])),
        order=0,
    ),
    Example(
        "integers",
        lambda x: [reducer(name)(x, 1) for name in ("sum", "mean", "prod", "max", "min")],
        np.int8([[100, 100, 100], [-1, -2, -2]]),
        expect=list(np.int8([[44, -5], [100, -1], [64, -4], [100, -1], [100, -2]])),
    ),
    Example(
        "half_precision_mean",
        tf.reduce_mean,
        draw.uniform(1, 2, 300, 256, dtype=np.float16),
        expect=lambda x: np.float16(x.mean(dtype=float)),
        order=0,
    ),
    Example(
        "product_with_zeros", lambda x: tf.reduce_prod(x, 1), np.float32([[2, 0, 3], [0, 5, 0]]), expect=[0.0, 0.0]
    ),
    Example("all", along(AXES, tf.reduce_all), draw.normal(2, 3, 2) > -1, expect=along(AXES, np.all)),
    Example("any", along(AXES, tf.reduce_any), draw.normal(2, 3, 2) > 1, expect=along(AXES, np.any)),
    Example(
        "count_nonzero",
        lambda x, words: [tf.math.count_nonzero(x, 1), tf.math.count_nonzero(words), tf.math.zero_fraction(x)],
        np.int32([[0, 2], [3, 4]]),
        np.array([b"", b"0"], object),
        expect=[np.int64([1, 2]), np.int64(1), np.float32(0.25)],
    ),
    *(
        Example(
            f"{function.__name__}_of_{kind}",
            along(SCANS, functools.partial(function, axis=1)),
            x,
            expect=along(SCANS, functools.partial(scan, reference)),
        )
        for function, reference in ((tf.cumsum, np.sum), (tf.math.cumprod, np.prod))
        for kind, x in {
            "floats": draw.normal(2, 6, 2),
            "zeros": np.float32([[0.5, 0, -2, 3], [0, 1.5, 0, 2]]),
            "complex": draw.complex(1, 3),
        }.items()
    ),
    Example(
        "first_extreme",
        lambda x: [tf.argmax(x), tf.argmin(x, -1), tf.argmax(x > 0, 1, tf.int32)],
        draw.integers(0, 3, 5, 37),
        expect=lambda x: [x.argmax(0), x.argmin(-1), np.int32((x > 0).argmax(1))],
    ),
    Example(
        "extreme_skips_nan",
        lambda x: [tf.argmax(x, 1), tf.argmin(x, 1)],
        np.float32([[nan, 1, 3], [nan, nan, nan], [2, nan, -inf]]),
        expect=[np.int64([2, 0, 0]), np.int64([1, 0, 2])],
        order=0,
    ),
    Example("top_k", lambda x: tf.math.top_k(x, 3), draw.normal(2, 2, 5), expect=lambda x: top_k(x, 3)),
    Example("top_k_with_ties", tf.math.top_k, draw.integers(0, 60, 3, 200, dtype=np.uint8), np.int32(9), expect=top_k),
    Example(
        "vector_norms",
        lambda x: [tf.norm(x), *(tf.norm(x, order, 1) for order in (1, 2, 3.5, math.inf))],
        draw.normal(3, 4),
        expect=lambda x: [np.linalg.norm(x), *(np.linalg.norm(x, order, 1) for order in (1, 2, 3.5, math.inf))],
    ),
    Example(
        "matrix_norms",
        lambda x: [tf.norm(x, order, (-2, -1)) for order in ("fro", 1, math.inf)],
        draw.normal(2, 3, 4),
        expect=lambda x: [np.linalg.norm(x, order, (-2, -1)) for order in ("fro", 1, math.inf)],
    ),
    Example(
        "l2_normalize",
        lambda x: tf.math.l2_normalize(x, 1),
        draw.normal(3, 4),
        expect=lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
    ),
    Example(
        "clip_by_value", tf.clip_by_value, draw.normal(4, 3), np.float32([-1, -0.5, 0]), np.float32(0.5), expect=np.clip
    ),
    Example(
        "clip_by_norm",
        lambda x: tf.clip_by_norm(x, 1.0, [1]),
        np.float32([[3, 4], [0.3, 0.4], [0, 0]]),
        expect=np.float32([[0.6, 0.8], [0.3, 0.4], [0, 0]]),
    ),
    Example("clip_by_global_norm", clip_together, draw.normal(2, 3), draw.normal(4), expect=clipped_together),
]
