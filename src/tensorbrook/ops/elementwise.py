"""Arithmetic."""

from __future__ import annotations

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.families import elementwise
from tensorbrook.prim import Value


@elementwise("Mul", dtypes.NUMBERS)
def mul(x: Array, y: Array) -> Array:
    """x * y."""
    return x * y


@mul.gradient_for("x")
def mul_gradient_x(dy: Tensor, y: Tensor) -> Tensor:
    return dy * y


@mul.gradient_for("y")
def mul_gradient_y(dy: Tensor, x: Tensor) -> Tensor:
    return dy * x


@mul.lowering
def lower_mul(x: Value, y: Value) -> Value:
    return x * y


@elementwise("Tanh", dtypes.INEXACT)
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    return np.tanh(x)


@tanh.gradient
def tanh_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy * (1 - result * result)


@tanh.lowering
def lower_tanh(x: Value) -> Value:
    return prim.map_("tanh", x)
