"""Boolean algebra, on bools and on the bits of integers."""

from __future__ import annotations

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.op import Array
from tensorbrook.ops.families import elementwise
from tensorbrook.prim import Value


@elementwise("LogicalAnd", dtypes.BOOLS, primitive="and")
def logical_and(x: Array, y: Array) -> Array:
    """Where both x and y hold."""
    return np.logical_and(x, y)


@elementwise("LogicalOr", dtypes.BOOLS, primitive="or")
def logical_or(x: Array, y: Array) -> Array:
    """Where x or y holds."""
    return np.logical_or(x, y)


@elementwise("LogicalNot", dtypes.BOOLS)
def logical_not(x: Array) -> Array:
    """Where x does not hold."""
    return np.logical_not(x)


@elementwise("BitwiseAnd", dtypes.INTEGERS, primitive="and")
def bitwise_and(x: Array, y: Array) -> Array:
    """The bits that are set in both x and y."""
    return np.bitwise_and(x, y)


@elementwise("BitwiseOr", dtypes.INTEGERS, primitive="or")
def bitwise_or(x: Array, y: Array) -> Array:
    """The bits that are set in x or y."""
    return np.bitwise_or(x, y)


@elementwise("BitwiseXor", dtypes.INTEGERS, primitive="xor")
def bitwise_xor(x: Array, y: Array) -> Array:
    """The bits that are set in just one of x and y."""
    return np.bitwise_xor(x, y)


@elementwise("Invert", dtypes.INTEGERS)
def invert(x: Array) -> Array:
    """x with every bit flipped."""
    return np.invert(x)


@invert.lowering
@logical_not.lowering
def lower_invert(x: Value) -> Value:
    return ~x


def _clamped_count(y: Value) -> Value:
    return prim.minimum(prim.maximum(y, 0), 8 * y.dtype.size - 1)


@elementwise("LeftShift", dtypes.INTEGERS)
def left_shift(x: Array, y: Array) -> Array:
    """x << y, with y clamped to fewer bits than x has."""
    return np.left_shift(x, np.minimum(np.maximum(y, 0), 8 * y.itemsize - 1))


@left_shift.lowering
def lower_left_shift(x: Value, y: Value) -> Value:
    return x << _clamped_count(y)


@elementwise("RightShift", dtypes.INTEGERS)
def right_shift(x: Array, y: Array) -> Array:
    """x >> y, with y clamped to fewer bits than x has. A signed x keeps its sign."""
    return np.right_shift(x, np.minimum(np.maximum(y, 0), 8 * y.itemsize - 1))


@right_shift.lowering
def lower_right_shift(x: Value, y: Value) -> Value:
    return x >> _clamped_count(y)
