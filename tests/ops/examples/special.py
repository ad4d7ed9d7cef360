"""Special functions, bits, and the lowerings of scans, sorts and searches."""

import numpy as np
from scipy import special
from scipy.stats import qmc

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(32)
BESSELS = ["i0", "i0e", "i1", "i1e", "j0", "j1", "k0", "k0e", "k1", "k1e", "y0", "y1"]
INTEGRALS = {
    "dawsn": special.dawsn,
    "expint": special.expi,
    "fresnel_sin": lambda x: special.fresnel(x)[0],
    "fresnel_cos": lambda x: special.fresnel(x)[1],
    "spence": special.spence,
}
SPECIAL = {f"bessel_{name}": getattr(special, name) for name in BESSELS} | INTEGRALS


def running_logsumexp(x):
    later = np.logaddexp.accumulate(x[:, :0:-1], 1)[:, ::-1]
    return [np.logaddexp.accumulate(x, 1), later]


EXAMPLES = [
    Example(
        "of_one_operand",
        lambda x: [getattr(tf.math.special, name)(x) for name in SPECIAL],
        draw.uniform(0.5, 2, 3),
        expect=lambda x: [function(x) for function in SPECIAL.values()],
        order=1,
    ),
    Example(
        "incomplete",
        lambda a, x: [tf.math.igamma(a, x), tf.math.igammac(a, x), tf.math.betainc(2, 3, x), tf.math.zeta(3, x)],
        draw.uniform(0.2, 3, 2, 1),
        draw.uniform(0.2, 0.9, 3),
        expect=lambda a, x: [
            special.gammainc(a, x),
            special.gammaincc(a, x),
            special.betainc(np.float32(2), np.float32(3), x),
            special.zeta(np.float32(3), x),
        ],
        order=1,
    ),
    Example("lbeta", tf.math.lbeta, draw.uniform(0.5, 4, 3, 2), expect=lambda x: special.betaln(*x.T), order=1),
    Example(
        "cumulative_logsumexp",
        lambda x: [tf.math.cumulative_logsumexp(x, 1), tf.math.cumulative_logsumexp(x, -1, True, True)[:, :-1]],
        draw.normal(2, 7),
        expect=running_logsumexp,
    ),
    Example(
        "bitcast",
        lambda x: [tf.bitcast(x, tf.uint32), tf.bitcast(x, tf.int8), tf.bitcast(x, tf.int64)],
        draw.integers(-(2**31), 2**31, 3, 2),
        expect=lambda x: [x.view(np.uint32), x.view(np.int8).reshape(3, 2, 4), x.view(np.int64)[:, 0]],
    ),
    Example(
        "population_count",
        lambda x: tf.raw_ops.PopulationCount(x=x),
        np.int64([0, 7, -1, 2**62 + 1]),
        expect=np.uint8([0, 3, 64, 2]),
    ),
    Example(
        "nextafter",
        lambda x, y: tf.bitcast(tf.math.nextafter(x, y), tf.int32),
        np.float32([1, 1, -1, -1, 2, np.inf]),
        np.float32([2, 0, 0, -2, 2, 0]),
        expect=lambda x, y: np.nextafter(x, y).view(np.int32),
        order=0,
    ),
    Example(
        "sobol_sample",
        lambda skip: tf.math.sobol_sample(3, 5, skip),
        np.int32(2),
        expect=qmc.Sobol(3, scramble=False).random(8)[3:].astype(np.float32),
    ),
    Example(
        "few_of_a_long_row",
        lambda x: tf.math.top_k(x, 3),
        np.float32([[1, 5, -0.0, 5, *range(-70, 0)], [0, -np.inf, np.nan, -0.0, *range(-70, 0)]]),
        expect=[np.float32([[5, 5, 1], [np.nan, 0, 0]]), np.int32([[1, 3, 0], [2, 0, 3]])],
        order=0,
    ),
    Example(
        "smallest_along_an_axis",
        lambda x: tf.math.approx_min_k(x, 2, 0),
        draw.normal(5, 2),
        expect=lambda x: [np.sort(x, 0)[:2], np.argsort(x, 0)[:2].astype(np.int32)],
        order=1,
    ),
    Example("timestamp", lambda: tf.timestamp() > 1e9, expect=True),
    Example(
        "monotonic",
        lambda x: [tf.math.is_non_decreasing(x), tf.math.is_strictly_increasing(x), tf.math.is_non_decreasing(-x)],
        [[1, 2], [2, 3]],
        expect=[True, False, False],
    ),
]
