"""Rounding to whole numbers, and the divisions that round their quotients."""

from __future__ import annotations

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.arithmetic import unchanged_gradient
from tensorbrook.ops.families import elementwise
from tensorbrook.prim import Value


@elementwise("Floor", dtypes.FLOATS, primitive="floor")
def floor(x: Array) -> Array:
    """The largest whole number that is not above x."""
    return np.floor(x)


@elementwise("Ceil", dtypes.FLOATS, primitive="ceil")
def ceil(x: Array) -> Array:
    """The smallest whole number that is not below x."""
    return np.ceil(x)


@elementwise("Round", dtypes.FLOATS, primitive="round")
def round_(x: Array) -> Array:
    """The nearest whole number. A tie goes to the even one."""
    return np.rint(x)


def _refuse_zero_divisor(x: Array, y: Array) -> None:
    if y.dtype.kind != "f" and x.size and not y.all():
        raise OperandError("integer division by zero")


def _check_divisor(x: Value, y: Value) -> None:
    if y.dtype.is_integer and x.size:
        prim.check(prim.not_equal(y, 0))


def _has_other_sign(remainder: Value, y: Value) -> Value:
    """Where truncating the quotient rounded it up."""
    return prim.not_equal(remainder, 0) & ((remainder < 0) ^ (y < 0))


@elementwise("TruncateDiv", dtypes.REALS)
def truncate_div(x: Array, y: Array) -> Array:
    """x / y, rounded towards zero."""
    _refuse_zero_divisor(x, y)
    return np.trunc(x / y) if x.dtype.kind == "f" else np.floor_divide(x - np.fmod(x, y), y)


@truncate_div.lowering
def lower_truncate_div(x: Value, y: Value) -> Value:
    _check_divisor(x, y)
    return x / y if x.dtype.is_integer else prim.map_("trunc", x / y)


@elementwise("TruncateMod", dtypes.REALS)
def truncate_mod(x: Array, y: Array) -> Array:
    """The remainder of x / y, with the sign of x."""
    _refuse_zero_divisor(x, y)
    return np.fmod(x, y)


truncate_mod.gradient_for("x")(unchanged_gradient)


@truncate_mod.gradient_for("y")
def truncate_mod_gradient_y(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return -dy * truncate_div(x, y)


@truncate_mod.lowering
def lower_truncate_mod(x: Value, y: Value) -> Value:
    _check_divisor(x, y)
    return x - x / y * y if x.dtype.is_integer else prim.map_("remainder", x, y)


@elementwise("FloorDiv", dtypes.REALS)
def floor_div(x: Array, y: Array) -> Array:
    """x / y, rounded down."""
    _refuse_zero_divisor(x, y)
    return np.floor(x / y) if x.dtype.kind == "f" else np.floor_divide(x, y)  # Python has 1 // 0.1 as 9, TensorFlow 10


@floor_div.lowering
def lower_floor_div(x: Value, y: Value) -> Value:
    if x.dtype.is_floating:
        return prim.map_("floor", x / y)
    quotient = lower_truncate_div(x, y)
    return quotient - prim.cast(_has_other_sign(x - quotient * y, y), x.dtype)


@elementwise("FloorMod", dtypes.REALS)
def floor_mod(x: Array, y: Array) -> Array:
    """The remainder of x / y, with the sign of y."""
    _refuse_zero_divisor(x, y)
    remainder = np.remainder(x, y)
    return np.where(remainder == 0, np.copysign(remainder, x), remainder) if x.dtype.kind == "f" else remainder


floor_mod.gradient_for("x")(unchanged_gradient)


@floor_mod.gradient_for("y")
def floor_mod_gradient_y(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return -dy * floor_div(x, y)


@floor_mod.lowering
def lower_floor_mod(x: Value, y: Value) -> Value:
    remainder = lower_truncate_mod(x, y)
    return prim.select(_has_other_sign(remainder, y), remainder + y, remainder)


for stepped in (floor, ceil, round_, truncate_div, floor_div):
    stepped.no_gradient()
