"""Activation functions that have their own gradient ops, and the addition of a bias."""

from __future__ import annotations

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, fast, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import Dims, Shape, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.batching import Lanes, shifted
from tensorbrook.ops.families import elementwise
from tensorbrook.prim import Value

_SELU_SCALE = 1.0507009873554804934193349852946
_SELU_SCALE_ALPHA = 1.7580993408473768599402175208123
_BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def _masked(x: NDArray, keep: NDArray) -> Array:
    """`np.where(keep, x, 0)`, as arithmetic on the bits: `where` mispredicts a branch for every other element."""
    masked: Array = np.asarray(x.view(_BITS[x.itemsize]) * keep).view(x.dtype)
    return masked


@elementwise("Relu", dtypes.REALS)
def relu(features: Array) -> Array:
    """max(features, 0)."""
    return np.maximum(features, 0)


@relu.gradient
def relu_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return _relu_grad(dy, result)


@relu.lowering
def lower_relu(features: Value) -> Value:
    return prim.maximum(features, 0)


@elementwise("ReluGrad", dtypes.REALS)
def relu_grad(gradients: Array, features: Array) -> Array:
    """The gradient of `Relu`, from its operand or its result."""
    return _masked(gradients, features > 0)


_relu_grad = fast.binary(relu_grad)


@relu_grad.gradient
def relu_grad_gradient(dy: Tensor, features: Tensor) -> Tensor:
    return relu_grad(dy, features)


@relu_grad.lowering
def lower_relu_grad(gradients: Value, features: Value) -> Value:
    return prim.select(features > 0, gradients, 0)


@elementwise("Relu6", dtypes.REALS)
def relu6(features: Array) -> Array:
    """min(max(features, 0), 6)."""
    return np.minimum(np.maximum(features, 0), 6)


@relu6.gradient
def relu6_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return relu6_grad(dy, result)


@relu6.lowering
def lower_relu6(features: Value) -> Value:
    return prim.minimum(prim.maximum(features, 0), 6)


@elementwise("Relu6Grad", dtypes.REALS)
def relu6_grad(gradients: Array, features: Array) -> Array:
    """The gradient of `Relu6`, from its operand or its result."""
    return _masked(gradients, (features > 0) & (features < 6))


@relu6_grad.gradient
def relu6_grad_gradient(dy: Tensor, features: Tensor) -> Tensor:
    return relu6_grad(dy, features)


@relu6_grad.lowering
def lower_relu6_grad(gradients: Value, features: Value) -> Value:
    return prim.select((features > 0) & (features < 6), gradients, 0)


@elementwise("LeakyRelu", dtypes.FLOATS)
def leaky_relu(features: Array, *, alpha: float = 0.2) -> Array:
    """`features` where positive, and `alpha * features` elsewhere."""
    return np.where(features > 0, features, features * alpha)


@leaky_relu.gradient
def leaky_relu_gradient(dy: Tensor, features: Tensor, alpha: float) -> Tensor:
    return leaky_relu_grad(dy, features, alpha=alpha)


@leaky_relu.lowering
def lower_leaky_relu(features: Value, *, alpha: float) -> Value:
    return prim.select(features > 0, features, features * alpha)


@elementwise("LeakyReluGrad", dtypes.FLOATS)
def leaky_relu_grad(gradients: Array, features: Array, *, alpha: float = 0.2) -> Array:
    """The gradient of `LeakyRelu`."""
    return np.where(features > 0, gradients, gradients * alpha)


@leaky_relu_grad.gradient
def leaky_relu_grad_gradient(dy: Tensor, features: Tensor, alpha: float) -> Tensor:
    return leaky_relu_grad(dy, features, alpha=alpha)


@leaky_relu_grad.lowering
def lower_leaky_relu_grad(gradients: Value, features: Value, *, alpha: float) -> Value:
    return prim.select(features > 0, gradients, gradients * alpha)


@relu_grad.gradient_for("features")
@relu6_grad.gradient_for("features")
@leaky_relu_grad.gradient_for("features")
def flat_in_features(dy: Tensor) -> Tensor:
    """Zeros rather than None, as in TensorFlow, so that a second derivative is connected to the input."""
    return late.zeros_like(dy)


@elementwise("Elu", dtypes.FLOATS)
def elu(features: Array) -> Array:
    """`exp(features) - 1` where negative, and `features` elsewhere."""
    return np.where(features < 0, np.expm1(features), features)


@elu.gradient
def elu_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return elu_grad(dy, result)


@elu.lowering
def lower_elu(features: Value) -> Value:
    return prim.select(features < 0, prim.map_("expm1", features), features)


@elementwise("EluGrad", dtypes.FLOATS)
def elu_grad(gradients: Array, outputs: Array) -> Array:
    """The gradient of `Elu`, from its result."""
    slopes: Array = np.minimum(outputs, 0) + 1
    return gradients * slopes


@elu_grad.gradient
def elu_grad_gradient(dy: Tensor, outputs: Tensor) -> Tensor:
    return elu_grad(dy, outputs)


@elu_grad.lowering
def lower_elu_grad(gradients: Value, outputs: Value) -> Value:
    return gradients * (prim.minimum(outputs, 0) + 1)


@elementwise("Selu", dtypes.FLOATS)
def selu(features: Array) -> Array:
    """`Elu`, scaled so that a layer keeps the mean and variance of its input."""
    return np.where(features < 0, np.expm1(features) * _SELU_SCALE_ALPHA, features * _SELU_SCALE)


@selu.gradient
def selu_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return selu_grad(dy, result)


@selu.lowering
def lower_selu(features: Value) -> Value:
    return prim.select(features < 0, prim.map_("expm1", features) * _SELU_SCALE_ALPHA, features * _SELU_SCALE)


@elementwise("SeluGrad", dtypes.FLOATS)
def selu_grad(gradients: Array, outputs: Array) -> Array:
    """The gradient of `Selu`, from its result."""
    return gradients * np.where(outputs < 0, outputs + _SELU_SCALE_ALPHA, _SELU_SCALE)


@selu_grad.gradient
def selu_grad_gradient(dy: Tensor, outputs: Tensor) -> Tensor:
    return selu_grad(dy, outputs)


@selu_grad.lowering
def lower_selu_grad(gradients: Value, outputs: Value) -> Value:
    return gradients * prim.select(outputs < 0, outputs + _SELU_SCALE_ALPHA, _SELU_SCALE)


@elu_grad.gradient_for("outputs")
@selu_grad.gradient_for("outputs")
def exponential_curvature(dy: Tensor, gradients: Tensor, outputs: Tensor) -> Tensor:
    return relu_grad(dy * gradients, -outputs)


@elementwise("Softsign", dtypes.FLOATS)
def softsign(features: Array) -> Array:
    """features / (abs(features) + 1)."""
    return features / (abs(features) + 1)


@softsign.gradient
def softsign_gradient(dy: Tensor, features: Tensor) -> Tensor:
    return softsign_grad(dy, features)


@softsign.lowering
def lower_softsign(features: Value) -> Value:
    return features / (abs(features) + 1)


@elementwise("SoftsignGrad", dtypes.FLOATS)
def softsign_grad(gradients: Array, features: Array) -> Array:
    """The gradient of `Softsign`."""
    return gradients / np.square(abs(features) + 1)


@softsign_grad.gradient
def softsign_grad_gradient(dy: Tensor, features: Tensor) -> Tensor:
    return softsign_grad(dy, features)


@softsign_grad.gradient_for("features")
def softsign_curvature(dy: Tensor, features: Tensor, result: Tensor) -> Tensor:
    return dy * result * -2 * late.sign(features) / (abs(features) + 1)


@softsign_grad.lowering
def lower_softsign_grad(gradients: Value, features: Value) -> Value:
    divisor = abs(features) + 1
    return gradients / (divisor * divisor)


@op("BiasAdd", dtypes.NUMBERS, widens=True)
def bias_add(value: Array, bias: Array, *, data_format: str = "NHWC") -> Array:
    """`value` plus a vector along its channels."""
    return value + bias.reshape(_along_channels(value.shape, data_format))


@bias_add.shape_rule
def bias_add_shape(value: TensorType, bias: TensorType, *, data_format: str) -> TensorType:
    axis, sizes = _channel_axis(value.dims, data_format), shapes.with_rank(bias.dims, 1, "`bias`")
    if value.dims is None:
        return value
    if not shapes.compatible(value.dims[axis : axis + 1], sizes):
        shown = f"{shapes.show(value.dims)} and {shapes.show(sizes)}"
        raise OperandError(f"there must be a bias for each channel, got shapes {shown}")
    return TensorType(value.dtype, (*value.dims[:axis], value.dims[axis] or sizes[0], *value.dims[axis + 1 :]))


@bias_add.gradient_for("value")
def bias_add_gradient_value(dy: Tensor) -> Tensor:
    return dy


@bias_add.gradient_for("bias")
def bias_add_gradient_bias(dy: Tensor, data_format: str) -> Tensor:
    return bias_add_grad(dy, data_format=data_format)


bias_add.linear_in("value", "bias")


@bias_add.batching
def batch_bias_add(value: Lanes, bias: Lanes, *, data_format: str) -> Tensor:
    later_axes = value.rank - 1 - _channel_axis(value.type.dims, data_format)
    spread = bias._replace(tensor=bias.tensor[(..., *(None,) * later_axes)])
    return value.tensor + spread.aligned(value.rank)


@bias_add.lowering
def lower_bias_add(value: Value, bias: Value, *, data_format: str) -> Value:
    return value + prim.reshape(bias, _along_channels(value.shape, data_format))


@op("BiasAddGrad", dtypes.NUMBERS, widens=True)
def bias_add_grad(out_backprop: Array, *, data_format: str = "NHWC") -> Array:
    """The gradient of `BiasAdd` for its bias: the sum of each channel."""
    # NumPy adds row after row, so a float32 total would lose the late rows of a large batch.
    wide = np.float64 if out_backprop.dtype == np.float32 else None
    total: Array = out_backprop.sum(_other_axes(out_backprop.shape, data_format), wide)
    return total


@bias_add_grad.shape_rule
def bias_add_grad_shape(out_backprop: TensorType, *, data_format: str) -> TensorType:
    dims, axis = out_backprop.dims, _channel_axis(out_backprop.dims, data_format)
    return TensorType(out_backprop.dtype, (None if dims is None else dims[axis],))


@bias_add_grad.gradient
def bias_add_grad_gradient(dy: Tensor, out_backprop_shape: Shape | Tensor, data_format: str) -> Tensor:
    return bias_add(late.fill(out_backprop_shape, convert(0, dy.dtype)), dy, data_format=data_format)


bias_add_grad.linear_in("out_backprop")


@bias_add_grad.batching
def batch_bias_add_grad(out_backprop: Lanes, *, data_format: str) -> Tensor:
    return late.sum_(out_backprop.tensor, shifted(_other_axes((1,) * out_backprop.rank, data_format)))


@bias_add_grad.lowering
def lower_bias_add_grad(out_backprop: Value, *, data_format: str) -> Value:
    return prim.reduce("add", out_backprop, _other_axes(out_backprop.shape, data_format))


def _channel_axis(dims: Dims, data_format: str) -> int:
    if data_format not in ("NHWC", "NCHW"):
        raise OperandError(f"data_format must be NHWC or NCHW, got {data_format!r}")
    shapes.require_rank_at_least(dims, 2, "the input")
    return 1 if data_format == "NCHW" else len(dims or ()) - 1


def _along_channels(shape: Shape, data_format: str) -> Shape:
    axis = _channel_axis(shape, data_format)
    return (shape[axis], *(1,) * (len(shape) - 1 - axis))


def _other_axes(shape: Shape, data_format: str) -> Shape:
    channels = _channel_axis(shape, data_format)
    return tuple(axis for axis in range(len(shape)) if axis != channels)
