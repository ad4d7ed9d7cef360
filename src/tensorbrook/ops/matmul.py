"""Matrix products."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, fast, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import Dim, Dims, Shape, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.batching import Lanes, batch_broadcasting
from tensorbrook.ops.families import conjugated, sum_to_shape
from tensorbrook.prim import Value

HEAVY = 1 << 18  # multiply-adds: above this OpenBLAS starts threads, and a compiled kernel may take over


@op("MatMul", dtypes.NUMBERS, widens=True)
def mat_mul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    """The product of two matrices."""
    product: Array = (a.T if transpose_a else a).dot(b.T if transpose_b else b)
    return product


@mat_mul.shape_rule
def mat_mul_shape(a: TensorType, b: TensorType, *, transpose_a: bool, transpose_b: bool) -> TensorType:
    left, right = shapes.with_rank(a.dims, 2, "`a`"), shapes.with_rank(b.dims, 2, "`b`")
    return TensorType(a.dtype, _product_dims(left, right, transpose_a, transpose_b))


@mat_mul.gradient_for("a")
def mat_mul_gradient_a(dy: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor:
    b = conjugated(b)
    return PRODUCTS[transpose_b, True](b, dy) if transpose_a else PRODUCTS[False, not transpose_b](dy, b)


@mat_mul.gradient_for("b")
def mat_mul_gradient_b(dy: Tensor, a: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor:
    a = conjugated(a)
    return PRODUCTS[True, transpose_a](dy, a) if transpose_b else PRODUCTS[not transpose_a, False](a, dy)


mat_mul.linear_in("a")
mat_mul.linear_in("b")


@mat_mul.batching
def batch_products(a: Lanes, b: Lanes, *, transpose_a: bool, transpose_b: bool) -> Tensor:
    x, y = (conjugated(a.tensor) if transpose_a else a.tensor), (conjugated(b.tensor) if transpose_b else b.tensor)
    return batch_mat_mul(x, y, adj_x=transpose_a, adj_y=transpose_b)


@mat_mul.lowering
def lower_mat_mul(a: Value, b: Value, *, transpose_a: bool, transpose_b: bool) -> Value:
    return lower_batch_mat_mul(a, b, adj_x=transpose_a, adj_y=transpose_b)


def shortcut(transpose_a: bool, transpose_b: bool, general: Callable[..., Tensor] | None = None) -> fast.Binary:
    """`MatMul` as a quick function of two tensors. Whatever is not a pair of eager matrices goes to `general`."""
    attrs: dict[str, Any] = {"transpose_a": transpose_a, "transpose_b": transpose_b}

    def kernel(a: NDArray, b: NDArray) -> NDArray:
        if a.ndim != 2 or b.ndim != 2:
            raise ValueError("not matrices")
        if a.size * b.shape[not transpose_b] > HEAVY:
            return np.asarray(mat_mul.kernel(a, b, transpose_a=transpose_a, transpose_b=transpose_b))
        product: NDArray = (a.T if transpose_a else a).dot(b.T if transpose_b else b)
        return product

    return fast.binary(mat_mul, general or functools.partial(mat_mul, **attrs), kernel=kernel, attrs=attrs)


PRODUCTS = {(left, right): shortcut(left, right) for left in (False, True) for right in (False, True)}


@op("BatchMatMulV2", dtypes.NUMBERS, widens=True)
def batch_mat_mul(x: Array, y: Array, *, adj_x: bool = False, adj_y: bool = False) -> Array:
    """The products of two stacks of matrices, whose leading axes broadcast."""
    x, y = (_adjoint(x) if adj_x else x), (_adjoint(y) if adj_y else y)
    if y.ndim == 2:  # one large product is much quicker than a stack of small ones
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        return np.reshape(rows.dot(y), (*x.shape[:-1], y.shape[1]))
    product: Array = np.matmul(x, y)
    return product


batch_mat_mul.linear_in("x")
batch_mat_mul.linear_in("y")
batch_broadcasting(batch_mat_mul)


def _adjoint(x: NDArray) -> NDArray:
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


@batch_mat_mul.shape_rule
def batch_mat_mul_shape(x: TensorType, y: TensorType, *, adj_x: bool, adj_y: bool) -> TensorType:
    shapes.require_rank_at_least(x.dims, 2, "`x`")
    shapes.require_rank_at_least(y.dims, 2, "`y`")
    if x.dims is None or y.dims is None:
        return TensorType(x.dtype, None)
    return TensorType(x.dtype, _product_dims(x.dims, y.dims, adj_x, adj_y))


def _product_dims(left: tuple[Dim, ...], right: tuple[Dim, ...], flip_left: bool, flip_right: bool) -> Dims:
    rows, depth = left[:-3:-1] if flip_left else left[-2:]
    other_depth, columns = right[:-3:-1] if flip_right else right[-2:]
    if not shapes.compatible((depth,), (other_depth,)):
        a, b = shapes.show(left) + " transposed" * flip_left, shapes.show(right) + " transposed" * flip_right
        raise OperandError(f"inner dimensions must match, got {a} and {b}")
    return (*(shapes.broadcast(left[:-2], right[:-2]) or ()), rows, columns)


@batch_mat_mul.gradient_for("x")
def batch_mat_mul_gradient_x(dy: Tensor, y: Tensor, x_shape: Shape | Tensor, adj_x: bool, adj_y: bool) -> Tensor:
    return product_to(x_shape, y, dy, adj_y, True) if adj_x else product_to(x_shape, dy, y, False, not adj_y)


@batch_mat_mul.gradient_for("y")
def batch_mat_mul_gradient_y(dy: Tensor, x: Tensor, y_shape: Shape | Tensor, adj_x: bool, adj_y: bool) -> Tensor:
    return product_to(y_shape, dy, x, True, adj_x) if adj_y else product_to(y_shape, x, dy, not adj_x, False)


def product_to(shape: Shape | Tensor, x: Tensor, y: Tensor, adj_x: bool, adj_y: bool) -> Tensor:
    """The product, summed to `shape`. If that is one matrix, the sum over the batch is part of a single product."""
    is_matrix = shape.dims == (2,) if isinstance(shape, Tensor) else len(shape) == 2
    if not is_matrix or x.dims is None or y.dims is None:
        return sum_to_shape(batch_mat_mul(x, y, adj_x=adj_x, adj_y=adj_y), shape)
    left = conjugated(x) if adj_x else swap_last_axes(x)
    right = conjugated(swap_last_axes(y)) if adj_y else y
    return PRODUCTS[True, False](_as_rows(left), _as_rows(right))


def _as_rows(x: Tensor) -> Tensor:
    dims = x.dims
    assert dims is not None
    rows = shapes.size_of(dims[:-1])
    return late.reshape(x, (-1 if rows is None else rows, late.shape(x)[-1] if dims[-1] is None else dims[-1]))


@batch_mat_mul.lowering
def lower_batch_mat_mul(x: Value, y: Value, *, adj_x: bool, adj_y: bool) -> Value:
    rows, columns = (_swapped(x) if adj_x else x), (y if adj_y else _swapped(y))
    rows = prim.reshape(rows, (*rows.shape[:-1], 1, rows.shape[-1]))
    columns = prim.reshape(columns, (*columns.shape[:-2], 1, *columns.shape[-2:]))
    return prim.contract(rows, columns, 1)


def _swapped(x: Value) -> Value:
    return prim.transpose(x, _swapping(x.ndim))


def _swapping(rank: int) -> Shape:
    return (*range(rank - 2), rank - 1, rank - 2)


def swap_last_axes(x: Tensor, name: str | None = None) -> Tensor:
    """Each matrix of a stack, transposed."""
    if x.dims is not None:
        return late.transpose(x, _swapping(len(x.dims)), name=name)
    axes = late.range_(0, late.rank(x), 1)
    return late.transpose(x, late.concat([axes[:-2], axes[-1:], axes[-2:-1]], 0), name=name)
