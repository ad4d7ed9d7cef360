"""Exponentials and logarithms, and the squashing functions made from them."""

from __future__ import annotations

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, fast
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.arithmetic import xdivy
from tensorbrook.ops.families import conjugated, elementwise
from tensorbrook.prim import Value


@elementwise("Exp", dtypes.INEXACT, primitive="exp")
def exp(x: Array) -> Array:
    """e to the power of each element."""
    return np.exp(x)


@exp.gradient
def exp_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy * conjugated(result)


@elementwise("Expm1", dtypes.INEXACT, primitive="expm1")
def expm1(x: Array) -> Array:
    """exp(x) - 1, accurate for small x."""
    return np.expm1(x)


@expm1.gradient
def expm1_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * exp(conjugated(x))


@elementwise("Log", dtypes.INEXACT, primitive="log")
def log(x: Array) -> Array:
    """The natural logarithm of each element."""
    return np.log(x)


@log.gradient
def log_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy / conjugated(x)


@elementwise("Log1p", dtypes.INEXACT, primitive="log1p")
def log1p(x: Array) -> Array:
    """log(1 + x), accurate for small x."""
    return np.log1p(x)


@log1p.gradient
def log1p_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy / (1 + conjugated(x))


@elementwise("Xlogy", dtypes.INEXACT)
def xlogy(x: Array, y: Array) -> Array:
    """x * log(y), but 0 wherever x is 0."""
    return np.where(x == 0, 0, x * np.log(y))


@xlogy.gradient_for("x")
def xlogy_gradient_x(dy: Tensor, y: Tensor) -> Tensor:
    return dy * conjugated(log(y))


@xlogy.gradient_for("y")
def xlogy_gradient_y(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return dy * conjugated(xdivy(x, y))


@xlogy.lowering
def lower_xlogy(x: Value, y: Value) -> Value:
    return prim.select(prim.equal(x, 0), 0, x * prim.map_("log", y))


@elementwise("Xlog1py", dtypes.INEXACT)
def xlog1py(x: Array, y: Array) -> Array:
    """x * log(1 + y), but 0 wherever x is 0."""
    return np.where(x == 0, 0, x * np.log1p(y))


@xlog1py.gradient_for("x")
def xlog1py_gradient_x(dy: Tensor, y: Tensor) -> Tensor:
    return dy * conjugated(log1p(y))


@xlog1py.gradient_for("y")
def xlog1py_gradient_y(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return dy * conjugated(xdivy(x, 1 + y))


@xlog1py.lowering
def lower_xlog1py(x: Value, y: Value) -> Value:
    return prim.select(prim.equal(x, 0), 0, x * prim.map_("log1p", y))


@elementwise("Tanh", dtypes.INEXACT, primitive="tanh")
def tanh(x: Array) -> Array:
    """The hyperbolic tangent of each element."""
    return np.tanh(x)


@tanh.gradient
def tanh_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return _tanh_grad(conjugated(result), dy)


@elementwise("TanhGrad", dtypes.INEXACT)
def tanh_grad(y: Array, dy: Array) -> Array:
    """The gradient of tanh, from its result y."""
    return np.multiply(dy, np.subtract(1, np.square(y)))


_tanh_grad = fast.binary(tanh_grad)


@tanh_grad.gradient_for("y")
def tanh_grad_gradient_y(upstream: Tensor, y: Tensor, dy: Tensor) -> Tensor:
    return upstream * conjugated(-2 * y * dy)


@tanh_grad.gradient_for("dy")
def tanh_grad_gradient_dy(upstream: Tensor, y: Tensor) -> Tensor:
    return _tanh_grad(conjugated(y), upstream)


@tanh_grad.lowering
def lower_tanh_grad(y: Value, dy: Value) -> Value:
    return dy * (1 - y * y)


@elementwise("Sigmoid", dtypes.INEXACT)
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x)), element by element."""
    if x.dtype.kind == "c":  # where the reciprocal of an infinity is NaN
        small = np.exp(np.where(x.real < 0, x, -x))
        return np.asarray(np.divide(np.where(x.real < 0, small, 1), 1 + small))
    return np.reciprocal(np.add(1, np.exp(-x)))


@sigmoid.gradient
def sigmoid_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return _sigmoid_grad(conjugated(result), dy)


@sigmoid.lowering
def lower_sigmoid(x: Value) -> Value:
    return 1 / (1 + prim.map_("exp", -x))


@elementwise("SigmoidGrad", dtypes.INEXACT)
def sigmoid_grad(y: Array, dy: Array) -> Array:
    """The gradient of the sigmoid, from its result y."""
    return np.multiply(np.multiply(dy, y), np.subtract(1, y))


_sigmoid_grad = fast.binary(sigmoid_grad)


@sigmoid_grad.gradient_for("y")
def sigmoid_grad_gradient_y(upstream: Tensor, y: Tensor, dy: Tensor) -> Tensor:
    return upstream * conjugated(dy * (1 - 2 * y))


@sigmoid_grad.gradient_for("dy")
def sigmoid_grad_gradient_dy(upstream: Tensor, y: Tensor) -> Tensor:
    return _sigmoid_grad(conjugated(y), upstream)


@sigmoid_grad.lowering
def lower_sigmoid_grad(y: Value, dy: Value) -> Value:
    return dy * y * (1 - y)


@elementwise("Softplus", dtypes.FLOATS)
def softplus(features: Array) -> Array:
    """log(1 + exp(features)), without overflow."""
    return np.add(np.maximum(features, 0), np.log1p(np.exp(-np.abs(features))))


@softplus.gradient
def softplus_gradient(dy: Tensor, features: Tensor) -> Tensor:
    return dy * sigmoid(features)


@softplus.lowering
def lower_softplus(features: Value) -> Value:
    return prim.maximum(features, 0) + prim.map_("log1p", prim.map_("exp", -abs(features)))
