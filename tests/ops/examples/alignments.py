"""CTC, against the sum over every path, and isotonic regression."""

import collections
import itertools

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(23)
LENGTHS = [4, 3]


def spellings(logits, blank):
    """The probability of everything that one sequence of logits can spell."""
    chances = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    totals = collections.Counter()
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        spelled = tuple(label for label, _ in itertools.groupby(path) if label != blank)
        totals[spelled] += chances[np.arange(len(path)), path].prod()
    return totals


def losses(logits, labels, blank):
    return -np.log([spellings(logits[:n, at], blank)[labels[at]] for at, n in enumerate(LENGTHS)])


def decoded(decoder):
    """The labels in rows padded with -1, whose shape does not depend on the logits, and the scores."""

    def padded(logits):
        (path,), scores = decoder(logits, LENGTHS)
        return [tf.scatter_nd(path.indices, path.values + 1, [2, 4]) - 1, scores]

    return padded


def likeliest(logits):
    best = [spellings(logits[:n, at], 2).most_common(1)[0] for at, n in enumerate(LENGTHS)]
    return [np.int64([(*labels, *[-1] * 4)[:4] for labels, _ in best]), np.log([[chance] for _, chance in best])]


EXAMPLES = [
    Example(
        "ctc_loss",
        lambda logits: tf.nn.ctc_loss([[1, 1], [2, 0]], logits, [2, 1], LENGTHS),
        draw.normal(4, 2, 3),
        expect=lambda logits: losses(logits, [(1, 1), (2,)], 0),
        order=1,
    ),
    Example(
        "greedy_decoder",
        decoded(tf.nn.ctc_greedy_decoder),
        np.eye(3, dtype=np.float32)[[[0, 1], [0, 1], [2, 0], [0, 1]]],
        expect=[np.int64([[0, 0, -1, -1], [1, 0, -1, -1]]), np.float32([[-4], [-3]])],
        order=0,
    ),
    Example("beam_search", decoded(tf.nn.ctc_beam_search_decoder), draw.normal(4, 2, 3), expect=likeliest, order=0),
    Example(
        "isotonic_regression",
        tf.nn.isotonic_regression,
        np.float32([[3, 1, 2], [1, 3, 5]]),
        expect=[np.float32([[3, 1.5, 1.5], [3, 3, 3]]), np.int32([[0, 1, 1], [0, 0, 0]])],
    ),
]
