"""Losses and accuracy for training classifiers."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.overloads import binary_elementwise
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import convert_alike
from tensorbrook.ops import casts, classification, exponentials, filling, powers, reductions, shaping
from tensorbrook.ops.comparison import select
from tensorbrook.ops.statics import Vector, joined


def _all_axes(x: Tensor) -> Vector:
    return filling.range_(0, shaping.rank(x), 1) if x.dims is None else tuple(range(len(x.dims)))


def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1, name: str | None = None) -> Tensor:
    """The cross-entropy of `softmax(logits)` against `labels`, which are probabilities that sum to 1 along `axis`."""
    logits = convert(logits)
    labels = convert(labels, hint=logits.dtype)
    if labels.dtype is not logits.dtype:
        labels = casts.cast(labels, DstT=logits.dtype)
    if axis != -1:
        labels, logits = _moved_last(labels, axis), _moved_last(logits, axis)
    return classification.softmax_cross_entropy.results(logits, labels, name=name)[0]


def _moved_last(x: Tensor, axis: int) -> Tensor:
    if x.dims is not None and not -len(x.dims) <= axis < len(x.dims):
        raise ValueError(f"axis must be in [{-len(x.dims)}, {len(x.dims)}), got {axis}")
    axes = _all_axes(x)
    return shaping.transpose(x, joined(axes[:axis], axes[axis + 1 :], axes[axis : axis + 1]))


def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any, name: str | None = None) -> Tensor:
    """The cross-entropy of `softmax(logits)` against the index of each row's class. A label out of range raises."""
    labels, logits = convert(labels), convert(logits)
    dims = logits.dims
    if dims is not None and not (dims and shapes.compatible(dims[:-1], labels.dims)):
        raise ValueError(
            "`labels` must have the shape of `logits` without its last axis, "
            f"got labels of shape {labels.shape} and logits of shape {logits.shape}"
        )
    return classification.sparse_softmax_cross_entropy.results(logits, labels, name=name)[0]


def _binary_operands(labels: Any, logits: Any) -> tuple[Tensor, Tensor]:
    if labels is None or logits is None:
        raise ValueError("Both `labels` and `logits` must be given")
    logits, labels = convert_alike(logits, labels)
    if not shapes.compatible(labels.dims, logits.dims):
        raise ValueError(f"`labels` and `logits` must have the same shape, got {labels.shape} and {logits.shape}")
    return labels, logits


def _softplus_parts(x: Tensor, name: str | None) -> tuple[Tensor, Tensor]:
    """max(x, 0) and log(1 + exp(-|x|)). One test selects both, so their derivatives add up rightly at 0."""
    positive = x >= 0
    return select(positive, x, 0), exponentials.log1p(exponentials.exp(select(positive, -x, x)), name=name)


@binary_elementwise
@names_result
def sigmoid_cross_entropy_with_logits(labels: Any = None, logits: Any = None, name: str | None = None) -> Tensor:
    """The cross-entropy of each `sigmoid(logits)` against a probability, without overflow."""
    labels, logits = _binary_operands(labels, logits)
    ramp, bend = _softplus_parts(logits, name)
    loss: Tensor = ramp - logits * labels + bend
    return loss


@names_result
def weighted_cross_entropy_with_logits(labels: Any, logits: Any, pos_weight: Any, name: str | None = None) -> Tensor:
    """As `sigmoid_cross_entropy_with_logits`, with the cost of positive labels multiplied by `pos_weight`."""
    labels, logits = _binary_operands(labels, logits)
    ramp, bend = _softplus_parts(-logits, name)
    loss: Tensor = (1 - labels) * logits + (1 + (pos_weight - 1) * labels) * (ramp + bend)
    return loss


@names_result
def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    t = convert(t)
    if not t.dtype.is_floating:
        raise TypeError(f"l2_loss needs a floating-point tensor, got {t.dtype.name}")
    if t.dtype in dtypes.HALVES:
        return casts.cast(l2_loss(casts.cast(t, DstT=dtypes.float32)), DstT=t.dtype, name=name)
    t = shaping.reshape(t, (-1,)) if t.dims is None else t  # so that the result is known to be a scalar
    return reductions.sum_(powers.square(t), _all_axes(t), name=name) * 0.5


def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Tensor:
    """Whether each row's target is among its `k` highest predictions. Ties count in its favour."""
    return classification.in_top_k(predictions, targets, k, name=name)
