"""Activation functions."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook.core import dtypes, errors, fast
from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.op import Op
from tensorbrook.core.overloads import overloadable, unary_elementwise
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.naming import names_result
from tensorbrook.ops import activations as ops
from tensorbrook.ops import casts, classification, exponentials, filling, joining, shaping, special
from tensorbrook.ops.comparison import select
from tensorbrook.ops.statics import as_int32

_relu = fast.unary(ops.relu)


def relu(features: Any, name: str | None = None) -> Tensor:
    """max(features, 0)."""
    return _relu(features, name)


@unary_elementwise
def relu6(features: Any, name: str | None = None) -> Tensor:
    """min(max(features, 0), 6)."""
    return ops.relu6(features, name=name)


@unary_elementwise
def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    """`features` where positive, and `alpha * features` elsewhere. Integers become float32."""
    features = convert(features)
    if features.dtype.is_integer:
        features = casts.cast(features, DstT=dtypes.float32)
    return ops.leaky_relu(features, alpha=float(alpha), name=name)


def crelu(features: Any, axis: Any = -1, name: str | None = None) -> Tensor:
    """The positive and the negative parts of `features`, side by side along `axis`."""
    features = convert(features)
    return relu(joining.concat([features, -features], axis), name)


@unary_elementwise
def elu(features: Any, name: str | None = None) -> Tensor:
    """`exp(features) - 1` where negative, and `features` elsewhere."""
    return ops.elu(features, name=name)


@unary_elementwise
def selu(features: Any, name: str | None = None) -> Tensor:
    """`elu`, scaled so that a layer keeps the mean and variance of its input."""
    return ops.selu(features, name=name)


@unary_elementwise
def softsign(features: Any, name: str | None = None) -> Tensor:
    """features / (abs(features) + 1)."""
    return ops.softsign(features, name=name)


@unary_elementwise
def silu(features: Any, beta: Any = 1.0) -> Tensor:
    """features * sigmoid(beta * features), also known as swish."""
    x = convert(features)
    if isinstance(beta, int | float):
        return x * exponentials.sigmoid(x if beta == 1 else x * beta)
    return x * exponentials.sigmoid(x * casts.cast(beta, DstT=x.dtype))


@unary_elementwise
@names_result
def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Tensor:
    """`features` times its standard normal distribution function or, if `approximate`, a tanh close to that."""
    x = convert(features)
    if not x.dtype.is_floating:
        raise ValueError(f"gelu needs a floating-point tensor, got {x.dtype.name}")
    if approximate:
        scale = math.sqrt(2 / math.pi)
        return x * 0.5 * (exponentials.tanh(x * (x * x * (0.044715 * scale) + scale), name=name) + 1.0)
    return x * 0.5 * special.erfc(x * -math.sqrt(0.5), name=name)  # unlike 1 + erf, this is accurate in the tail


@overloadable
def softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """exp(logits), scaled to sum to 1 along `axis`, by default the last."""
    return _along(classification.softmax, convert(logits), axis, name)


@overloadable
def log_softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return _along(classification.log_softmax, convert(logits), axis, name)


def _along(op: Op, x: Tensor, axis: Any, name: str | None) -> Tensor:
    axis = -1 if axis is None else to_static(axis)
    if isinstance(axis, int) and axis in (-1, len(x.dims or ()) - 1):
        return op(x, name=name)
    rank = shaping.rank(x) if x.dims is None else len(x.dims)
    if isinstance(axis, int) and isinstance(rank, int):
        if not -rank <= axis < rank:
            raise errors.InvalidArgumentError(None, None, f"{op.name}: axis must be in [{-rank}, {rank}), got {axis}")
        swap: Any = list(range(rank))
        swap[axis], swap[-1] = swap[-1], swap[axis]
    else:
        axes, axis = filling.range_(0, rank, 1), as_int32(axis)
        axis = select(axis < 0, axis + rank, axis)
        swap = select(axes == axis, rank - 1, select(axes == rank - 1, axis, axes))
    result = shaping.transpose(op(shaping.transpose(x, swap)), swap, name=name)
    result.set_shape(x.shape)
    return result
