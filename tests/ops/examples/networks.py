"""Activations, losses, normalisation, embeddings and assertions."""

import numpy as np
from scipy import special

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(22)
nn, inf = tf.nn, np.inf

FEATURES = np.float32([[-7, -1.2, -0.3], [0.4, 2, 8]])
ACTIVATIONS = {
    nn.relu: lambda x: x.clip(0),
    nn.relu6: lambda x: x.clip(0, 6),
    nn.leaky_relu: lambda x: np.maximum(x, 0.2 * x),
    nn.crelu: lambda x: np.hstack([x, -x]).clip(0),
    nn.elu: lambda x: np.where(x > 0, x, np.exp(x) - 1),
    nn.selu: lambda x: 1.050701 * np.where(x > 0, x, 1.6732632 * (np.exp(x) - 1)),
    nn.softsign: lambda x: x / (1 + abs(x)),
    nn.silu: lambda x: x * special.expit(x),
    nn.gelu: lambda x: x * special.ndtr(x),
    nn.softmax: lambda x: special.softmax(x, -1),
    nn.log_softmax: lambda x: special.log_softmax(x, -1),
    nn.l2_loss: lambda x: (x * x).sum() / 2,
}


def checked(x):
    tf.debugging.assert_less(x, x + 1)
    tf.debugging.assert_near(x, x + 1e-9, atol=1e-6)
    tf.Assert(tf.size(x) > 0, ["empty:", x])
    return tf.debugging.check_numerics(x, "x")


EXAMPLES = [
    *(Example(function.__name__, function, FEATURES, expect=expect) for function, expect in ACTIVATIONS.items()),
    Example(
        "gelu_approximate",
        lambda x: nn.gelu(x, approximate=True),
        FEATURES,
        expect=lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    ),
    Example("softmax_axis", lambda x: nn.softmax(x, 1), draw.normal(2, 3, 4), expect=lambda x: special.softmax(x, 1)),
    Example("softmax_extremes", nn.softmax, np.float32([1e30, -inf, 1e30]), expect=[0.5, 0, 0.5], order=0),
    Example("bias_add", nn.bias_add, draw.normal(2, 3, 4), draw.normal(4), expect=np.add),
    Example(
        "bias_add_channels_first",
        lambda x, bias: nn.bias_add(x, bias, "NCW"),
        draw.normal(2, 3, 4),
        draw.normal(3),
        expect=lambda x, bias: x + bias[:, None],
    ),
    Example(
        "softmax_cross_entropy",
        lambda target, x: nn.softmax_cross_entropy_with_logits(nn.softmax(target, 1), x, axis=1),
        draw.normal(2, 3, 4),
        draw.normal(2, 3, 4),
        expect=lambda target, x: -(special.softmax(target, 1) * special.log_softmax(x, 1)).sum(1),
    ),
    Example(
        "sparse_softmax_cross_entropy",
        nn.sparse_softmax_cross_entropy_with_logits,
        draw.integers(0, 4, 2, 3, dtype=np.int64),
        draw.normal(2, 3, 4),
        expect=lambda labels, x: -np.take_along_axis(special.log_softmax(x, -1), labels[..., None], -1)[..., 0],
    ),
    Example(
        "cross_entropies_with_a_class_ruled_out",
        lambda x: [
            nn.sparse_softmax_cross_entropy_with_logits([0], x),
            nn.softmax_cross_entropy_with_logits([[1, 0, 0]], x),
        ],
        np.float32([[1, -inf, 1]]),
        expect=[[np.log(2)], [np.log(2)]],
        order=0,
    ),
    Example(
        "sigmoid_cross_entropy",
        nn.sigmoid_cross_entropy_with_logits,
        draw.uniform(0, 1, 4),
        np.float32([-200, 0, 0.5, 200]),
        expect=lambda labels, x: np.logaddexp(0, x) - labels * x,
    ),
    Example(
        "weighted_cross_entropy",
        lambda labels, x: nn.weighted_cross_entropy_with_logits(labels, x, 3.0),
        draw.uniform(0, 1, 4),
        draw.normal(4),
        expect=lambda labels, x: 3 * labels * np.logaddexp(0, -x) + (1 - labels) * np.logaddexp(0, x),
    ),
    Example(
        "in_top_k",
        lambda targets, x: nn.in_top_k(targets, x, 2),
        np.int32([0, 1, 2, 3, 1]),
        np.float32([[1, 1, 1], [3, 1, 2], [1, 2, 3], [1, 2, 3], [inf, 5, 1]]),
        expect=[True, False, True, False, False],
        order=0,
    ),
    Example(
        "moments",
        lambda x: nn.moments(x, [0, -1]),
        draw.normal(2, 3, 4),
        expect=lambda x: [x.mean((0, 2)), x.var((0, 2))],
        order=1,
    ),
    Example(
        "batch_normalization",
        lambda x, mean, variance, offset, scale: nn.batch_normalization(x, mean, variance, offset, scale, 0.1),
        draw.normal(4, 3),
        *draw.uniform(0.5, 2, 4, 3),
        expect=lambda x, mean, variance, offset, scale: (x - mean) / np.sqrt(variance + 0.1) * scale + offset,
    ),
    Example(
        "embedding_lookup",
        lambda first, second, ids: nn.embedding_lookup([first, second], ids, max_norm=2.5),
        np.float32([[3, 4], [1, 0]]),
        np.float32([[0, -10]]),
        np.int32([[2, 0, 1]]),
        expect=[[[0, -2.5], [1.5, 2], [1, 0]]],
    ),
    Example("checks", checked, FEATURES, expect=FEATURES),
]
