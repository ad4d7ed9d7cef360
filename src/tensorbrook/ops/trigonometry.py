"""Circular and hyperbolic functions, and their inverses. Angles are in radians."""

from __future__ import annotations

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.arithmetic import div_no_nan
from tensorbrook.ops.families import conjugated, elementwise
from tensorbrook.ops.powers import rsqrt, square


@elementwise("Sin", dtypes.INEXACT, primitive="sin")
def sin(x: Array) -> Array:
    """The sine of each element."""
    return np.sin(x)


@sin.gradient
def sin_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * cos(conjugated(x))


@elementwise("Cos", dtypes.INEXACT, primitive="cos")
def cos(x: Array) -> Array:
    """The cosine of each element."""
    return np.cos(x)


@cos.gradient
def cos_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return -dy * sin(conjugated(x))


@elementwise("Tan", dtypes.INEXACT, primitive="tan")
def tan(x: Array) -> Array:
    """The tangent of each element."""
    return np.tan(x)


@tan.gradient
def tan_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy * (1 + square(conjugated(result)))


@elementwise("Asin", dtypes.INEXACT, primitive="asin")
def asin(x: Array) -> Array:
    """The inverse sine of each element."""
    return np.arcsin(x)


@asin.gradient
def asin_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * conjugated(rsqrt((1 - x) * (1 + x)))


@elementwise("Acos", dtypes.INEXACT, primitive="acos")
def acos(x: Array) -> Array:
    """The inverse cosine of each element."""
    return np.arccos(x)


@acos.gradient
def acos_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return -asin_gradient(dy, x)


@elementwise("Atan", dtypes.INEXACT, primitive="atan")
def atan(x: Array) -> Array:
    """The inverse tangent of each element."""
    return np.arctan(x)


@atan.gradient
def atan_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy / (1 + square(conjugated(x)))


@elementwise("Sinh", dtypes.INEXACT, primitive="sinh")
def sinh(x: Array) -> Array:
    """The hyperbolic sine of each element."""
    return np.sinh(x)


@sinh.gradient
def sinh_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * cosh(conjugated(x))


@elementwise("Cosh", dtypes.INEXACT, primitive="cosh")
def cosh(x: Array) -> Array:
    """The hyperbolic cosine of each element."""
    return np.cosh(x)


@cosh.gradient
def cosh_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * sinh(conjugated(x))


@elementwise("Asinh", dtypes.INEXACT, primitive="asinh")
def asinh(x: Array) -> Array:
    """The inverse hyperbolic sine of each element."""
    return np.arcsinh(x)


@asinh.gradient
def asinh_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy / cosh(conjugated(result))


@elementwise("Acosh", dtypes.INEXACT, primitive="acosh")
def acosh(x: Array) -> Array:
    """The inverse hyperbolic cosine of each element."""
    return np.arccosh(x)


@acosh.gradient
def acosh_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy / sinh(conjugated(result))


@elementwise("Atanh", dtypes.INEXACT, primitive="atanh")
def atanh(x: Array) -> Array:
    """The inverse hyperbolic tangent of each element."""
    return np.arctanh(x)


@atanh.gradient
def atanh_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy / conjugated((1 - x) * (1 + x))


@elementwise("Atan2", dtypes.FLOATS, primitive="atan2")
def atan2(y: Array, x: Array) -> Array:
    """The angle of the point (x, y), in [-pi, pi]."""
    return np.arctan2(y, x)


@atan2.gradient_for("y")
def atan2_gradient_y(dy: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return dy * div_no_nan(x, x * x + y * y)


@atan2.gradient_for("x")
def atan2_gradient_x(dy: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return dy * div_no_nan(-y, x * x + y * y)
