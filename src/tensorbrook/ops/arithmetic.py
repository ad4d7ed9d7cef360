"""Sums, products and quotients, element by element."""

from __future__ import annotations

import functools
import operator

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, fast, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import batch_along
from tensorbrook.ops.casts import cast, complex_abs
from tensorbrook.ops.families import conjugated, elementwise
from tensorbrook.prim import Value


@elementwise("AddV2", dtypes.NUMBERS | {dtypes.string}, primitive="add")
def add(x: Array, y: Array) -> Array:
    """x + y, element by element. Strings are joined."""
    return np.add(x, y)


@add.gradient_for("x", "y")
def unchanged_gradient(dy: Tensor) -> Tensor:
    return dy


@elementwise("Neg", dtypes.SIGNED, primitive="negative")
def neg(x: Array) -> Array:
    """-x, element by element."""
    return np.negative(x)


@neg.gradient
def negated_gradient(dy: Tensor) -> Tensor:
    return -dy


@elementwise("Sub", dtypes.NUMBERS, primitive="subtract")
def sub(x: Array, y: Array) -> Array:
    """x - y, element by element."""
    return np.subtract(x, y)


sub.gradient_for("x")(unchanged_gradient)
sub.gradient_for("y")(negated_gradient)


@elementwise("Mul", dtypes.NUMBERS, primitive="multiply")
def mul(x: Array, y: Array) -> Array:
    """x * y, element by element."""
    return np.multiply(x, y)


@mul.gradient_for("x")
def mul_gradient_x(dy: Tensor, y: Tensor) -> Tensor:
    return dy * conjugated(y)


@mul.gradient_for("y")
def mul_gradient_y(dy: Tensor, x: Tensor) -> Tensor:
    return dy * conjugated(x)


@elementwise("MulNoNan", dtypes.INEXACT)
def mul_no_nan(x: Array, y: Array) -> Array:
    """x * y, but 0 wherever y is 0, even if x is infinite or NaN."""
    return np.where(y == 0, 0, x * y)


@mul_no_nan.gradient_for("x")
def mul_no_nan_gradient_x(dy: Tensor, y: Tensor) -> Tensor:
    return mul_no_nan(dy, conjugated(y))


@mul_no_nan.gradient_for("y")
def mul_no_nan_gradient_y(dy: Tensor, x: Tensor) -> Tensor:
    return mul_no_nan(conjugated(x), dy)


@mul_no_nan.lowering
def lower_mul_no_nan(x: Value, y: Value) -> Value:
    return prim.select(prim.equal(y, 0), 0, x * y)


_mul_no_nan = fast.binary(mul_no_nan)


def chain(dy: Tensor, derivative: Tensor) -> Tensor:
    """The chain rule, for a derivative with a pole: an element whose result is not used gets 0 there, not NaN."""
    return _mul_no_nan(conjugated(derivative), dy)


@elementwise("RealDiv", dtypes.INEXACT, primitive="divide")
def real_div(x: Array, y: Array) -> Array:
    """x / y, element by element, for floating-point and complex types."""
    return np.divide(x, y)


@real_div.gradient_for("x")
def real_div_gradient_x(dy: Tensor, y: Tensor) -> Tensor:
    return dy / conjugated(y)


@real_div.gradient_for("y")
def real_div_gradient_y(dy: Tensor, y: Tensor, result: Tensor) -> Tensor:
    return dy * conjugated(result / -y)


@elementwise("DivNoNan", dtypes.INEXACT)
def div_no_nan(x: Array, y: Array) -> Array:
    """x / y, but 0 wherever y is 0."""
    return np.where(y == 0, 0, x / y)


@div_no_nan.gradient_for("x")
def div_no_nan_gradient_x(dy: Tensor, y: Tensor) -> Tensor:
    return div_no_nan(dy, conjugated(y))


@div_no_nan.gradient_for("y")
def div_no_nan_gradient_y(dy: Tensor, y: Tensor, result: Tensor) -> Tensor:
    return dy * conjugated(div_no_nan(result, -y))


@div_no_nan.lowering
def lower_div_no_nan(x: Value, y: Value) -> Value:
    return prim.select(prim.equal(y, 0), 0, x / y)


@elementwise("Xdivy", dtypes.INEXACT)
def xdivy(x: Array, y: Array) -> Array:
    """x / y, but 0 wherever x is 0."""
    return np.where(x == 0, 0, x / y)


@xdivy.gradient_for("x")
def xdivy_gradient_x(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return dy * xdivy(cast(x != 0, DstT=x.dtype), conjugated(y))


@xdivy.gradient_for("y")
def xdivy_gradient_y(dy: Tensor, y: Tensor, result: Tensor) -> Tensor:
    return dy * conjugated(xdivy(result, -y))


@xdivy.lowering
def lower_xdivy(x: Value, y: Value) -> Value:
    return prim.select(prim.equal(x, 0), 0, x / y)


@elementwise("Reciprocal", dtypes.INEXACT)
def reciprocal(x: Array) -> Array:
    """1 / x, element by element."""
    return np.divide(1, x)


@reciprocal.gradient
def reciprocal_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return chain(dy, -(result * result))


@reciprocal.lowering
def lower_reciprocal(x: Value) -> Value:
    return 1 / x


@elementwise("Abs", dtypes.SIGNED - dtypes.COMPLEX, primitive="abs")
def abs_(x: Array) -> Array:
    """The magnitude of each real number."""
    return np.abs(x)


@abs_.gradient
def abs_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * sign(x)


@elementwise("Sign", dtypes.SIGNED)
def sign(x: Array) -> Array:
    """x / abs(x), or 0 where x is 0."""
    return np.sign(x)


@sign.gradient
def sign_gradient(dy: Tensor, x: Tensor, result: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return mul_no_nan(dy, 0)
    return div_no_nan(dy - conjugated(dy) * result * result, cast(2 * complex_abs(x), DstT=x.dtype))


@sign.lowering
def lower_sign(x: Value) -> Value:
    return prim.select(x > 0, 1, prim.select(x < 0, -1, abs(x)))  # what is left is a zero or NaN


@op("AddN", dtypes.NUMBERS, widens=True)
def add_n(inputs: list[Array]) -> Array:
    """The sum of tensors of one shape."""
    return functools.reduce(np.add, inputs)


@add_n.shape_rule
def add_n_shape(inputs: list[TensorType]) -> TensorType:
    if not inputs:
        raise OperandError("at least one tensor is needed")
    return TensorType(inputs[0].dtype, functools.reduce(shapes.merge, (x.dims for x in inputs)))


@add_n.gradient
def add_n_gradient(dy: Tensor, inputs_dtype: list[dtypes.DType]) -> list[Tensor]:
    return [dy] * len(inputs_dtype)


@add_n.lowering
def lower_add_n(inputs: list[Value]) -> Value:
    total: Value = functools.reduce(operator.add, inputs)
    return total


add_n.linear_in("inputs")
batch_along(add_n)
