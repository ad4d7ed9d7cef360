"""Comparing and classifying elements, and choosing between them."""

from __future__ import annotations

import math

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Mask, Op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes
from tensorbrook.ops.families import Definition, elementwise
from tensorbrook.prim import Value


def _predicate(name: str, accepted: frozenset[DType], primitive: str | None = None) -> Definition:
    return elementwise(name, accepted, result=lambda _: dtypes.bool_, primitive=primitive)


def _broadcastable(a: shapes.Dims, b: shapes.Dims) -> bool:
    try:
        shapes.broadcast(a, b)
    except OperandError:
        return False
    return True


@_predicate("Equal", dtypes.VALUES)
def equal(x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Array:
    """x == y, element by element."""
    return np.equal(x, y) if incompatible_shape_error or _broadcastable(x.shape, y.shape) else np.array(False)


@equal.lowering
def lower_equal(x: Value, y: Value, *, incompatible_shape_error: bool) -> Value:
    return prim.equal(x, y) if _broadcastable(x.shape, y.shape) else prim.full((), False, dtypes.bool_)


@_predicate("NotEqual", dtypes.VALUES)
def not_equal(x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Array:
    """x != y, element by element."""
    return np.not_equal(x, y) if incompatible_shape_error or _broadcastable(x.shape, y.shape) else np.array(True)


@not_equal.lowering
def lower_not_equal(x: Value, y: Value, *, incompatible_shape_error: bool) -> Value:
    return prim.not_equal(x, y) if _broadcastable(x.shape, y.shape) else prim.full((), True, dtypes.bool_)


@equal.shape_rule
@not_equal.shape_rule
def equality_shape(x: TensorType, y: TensorType, *, incompatible_shape_error: bool) -> TensorType:
    elementwise = incompatible_shape_error or _broadcastable(x.dims, y.dims)
    return TensorType(dtypes.bool_, shapes.broadcast(x.dims, y.dims) if elementwise else ())


def _batch_equality(op: Op) -> None:
    @op.batching
    def rule(x: Lanes, y: Lanes, *, incompatible_shape_error: bool) -> Tensor:
        if not _broadcastable(x.type.dims, y.type.dims):
            return x.shared(convert(op is not_equal)).stacked()
        rank = max(x.rank, y.rank)
        return op(x.aligned(rank), y.aligned(rank))


_batch_equality(equal)
_batch_equality(not_equal)


@_predicate("Less", dtypes.REALS, "less")
def less(x: Array, y: Array) -> Array:
    """x < y, element by element."""
    return np.less(x, y)


@_predicate("LessEqual", dtypes.REALS, "less_equal")
def less_equal(x: Array, y: Array) -> Array:
    """x <= y, element by element."""
    return np.less_equal(x, y)


@_predicate("Greater", dtypes.REALS)
def greater(x: Array, y: Array) -> Array:
    """x > y, element by element."""
    return np.greater(x, y)


@greater.lowering
def lower_greater(x: Value, y: Value) -> Value:
    return x > y


@_predicate("GreaterEqual", dtypes.REALS)
def greater_equal(x: Array, y: Array) -> Array:
    """x >= y, element by element."""
    return np.greater_equal(x, y)


@greater_equal.lowering
def lower_greater_equal(x: Value, y: Value) -> Value:
    return x >= y


@_predicate("IsNan", dtypes.FLOATS)
def is_nan(x: Array) -> Array:
    """Which elements are NaN."""
    return np.isnan(x)


@is_nan.lowering
def lower_is_nan(x: Value) -> Value:
    return prim.not_equal(x, x)


@_predicate("IsInf", dtypes.FLOATS)
def is_inf(x: Array) -> Array:
    """Which elements are infinite."""
    return np.isinf(x)


@is_inf.lowering
def lower_is_inf(x: Value) -> Value:
    return prim.equal(abs(x), math.inf)


@_predicate("IsFinite", dtypes.FLOATS)
def is_finite(x: Array) -> Array:
    """Which elements are neither infinite nor NaN."""
    return np.isfinite(x)


@is_finite.lowering
def lower_is_finite(x: Value) -> Value:
    return abs(x) < math.inf


@elementwise("SelectV2", dtypes.VALUES, widens=False)
def select(condition: Mask, t: Array, e: Array) -> Array:
    """`t` where `condition` holds, and `e` elsewhere."""
    return np.where(condition, t, e)


select.lowering(prim.select)


@select.gradient_for("t")
def select_gradient_t(dy: Tensor, condition: Tensor) -> Tensor:
    return select(condition, dy, 0)


@select.gradient_for("e")
def select_gradient_e(dy: Tensor, condition: Tensor) -> Tensor:
    return select(condition, 0, dy)


@elementwise("Maximum", dtypes.REALS, primitive="maximum")
def maximum(x: Array, y: Array) -> Array:
    """The larger of x and y, or NaN if either is. In a tie the gradient goes to x."""
    return np.maximum(x, y)


@maximum.gradient_for("x")
def maximum_gradient_x(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return select(x >= y, dy, 0)


@maximum.gradient_for("y")
def maximum_gradient_y(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return select(x >= y, 0, dy)


@elementwise("Minimum", dtypes.REALS, primitive="minimum")
def minimum(x: Array, y: Array) -> Array:
    """The smaller of x and y, or NaN if either is. In a tie the gradient goes to x."""
    return np.minimum(x, y)


@minimum.gradient_for("x")
def minimum_gradient_x(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return select(x <= y, dy, 0)


@minimum.gradient_for("y")
def minimum_gradient_y(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return select(x <= y, 0, dy)
