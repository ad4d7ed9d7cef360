"""Ops that combine the entries of a sparse tensor with the elements of a dense one."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Indices, Op, Static, op
from tensorbrook.core.shapes import Partial, Shape, TensorType, show
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.families import conjugated, shape_of
from tensorbrook.ops.gathering import gather
from tensorbrook.ops.joining import along
from tensorbrook.ops.rows import checked_indices
from tensorbrook.ops.scattering import unsorted_segment_sum
from tensorbrook.ops.shaping import reshape, transpose
from tensorbrook.ops.sparse.entries import check_bounds, layout
from tensorbrook.ops.statics import product
from tensorbrook.prim import Value


def checked_columns(indices: Value, shape: Shape) -> list[Value]:
    """The index of each entry along each axis, in a program that fails if one is out of bounds."""
    return [
        checked_indices(prim.reshape(along(indices, 1, range(axis, axis + 1)), indices.shape[:1]), length)
        for axis, length in enumerate(shape)
    ]


@op("SparseTensorDenseMatMul", dtypes.NUMBERS, widens=True)
def sparse_dense_matmul(
    indices: Indices, values: Array, shape: Static, b: Array, *, adjoint_a: bool = False, adjoint_b: bool = False
) -> Array:
    """The product of a sparse and a dense matrix. The entries may be in any order, and repeated ones add up."""
    from scipy.sparse import coo_array  # slow to import

    check_bounds(indices, shape)
    step = -1 if adjoint_a else 1
    a = coo_array((values.conj() if adjoint_a else values, tuple(indices.T[::step])), shape[::step])
    return np.reshape(a @ (b.conj().T if adjoint_b else b), (a.shape[0], b.shape[not adjoint_b]))


@sparse_dense_matmul.shape_rule
def sparse_dense_matmul_shape(
    indices: TensorType, values: TensorType, shape: Partial, b: TensorType, *, adjoint_a: bool, adjoint_b: bool
) -> TensorType:
    left = shapes.with_rank(shapes.as_dims(shape), 2, "the sparse matrix")
    layout(indices, values, left)
    left = left[:: -1 if adjoint_a else 1]
    right = shapes.with_rank(b.dims, 2, "the dense matrix")[:: -1 if adjoint_b else 1]
    if not shapes.compatible(left[1:], right[:1]):
        raise OperandError(f"inner dimensions must match, got {show(left)} and {show(right)}")
    return TensorType(b.dtype, (left[0], right[1]))


@sparse_dense_matmul.gradient_for("values")
def sparse_matrix_gradient(dy: Tensor, indices: Tensor, b: Tensor, adjoint_a: bool, adjoint_b: bool) -> Tensor:
    rows, inner = indices[:, int(adjoint_a)], indices[:, int(not adjoint_a)]
    factors = gather(transpose(b, (1, 0)) if adjoint_b else conjugated(b), inner, 0)
    gradient = late.sum_(gather(dy, rows, 0) * factors, 1)
    return conjugated(gradient) if adjoint_a else gradient


@sparse_dense_matmul.gradient_for("b")
def dense_matrix_gradient(
    dy: Tensor, indices: Tensor, values: Tensor, shape: Static, adjoint_a: bool, adjoint_b: bool
) -> Tensor:
    gradient = sparse_dense_matmul(indices, values, shape, dy, adjoint_a=not adjoint_a)
    return conjugated(transpose(gradient, (1, 0))) if adjoint_b else gradient


@sparse_dense_matmul.lowering
def lower_sparse_dense_matmul(
    indices: Value, values: Value, shape: Shape, b: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Value:
    rows, inner = checked_columns(indices, shape)[:: -1 if adjoint_a else 1]
    factors = prim.gather(prim.transpose(b, (1, 0)) if adjoint_b else b, inner)
    terms = factors * prim.broadcast_to(prim.reshape(values, (values.size, 1)), factors.shape)
    return prim.scatter("add", prim.full((shape[adjoint_a], factors.shape[1]), 0, b.dtype), rows, terms)


def _dense_offsets(columns: Any, dense_shape: Shape, zeros: Any) -> Any:
    """Where each entry's partner is in a flat dense operand, which is repeated along its axes of length one."""
    for column, length in zip(columns[len(columns) - len(dense_shape) :], dense_shape, strict=True):
        if length != 1:
            zeros = zeros * length + column
    return zeros


def _entrywise(name: str, function: Callable[[Any, Any], Any], allowed: frozenset[dtypes.DType]) -> Op:
    def kernel(indices: Indices, values: Array, shape: Static, dense: Array) -> Array:
        """Each value with the element of `dense` at its position. Only `dense` broadcasts."""
        check_bounds(indices, shape)
        return function(values, dense.take(_dense_offsets(indices.T, dense.shape, np.zeros(len(indices), np.int64))))  # type: ignore[no-any-return]

    def shape_rule(indices: TensorType, values: TensorType, shape: Partial, dense: TensorType) -> TensorType:
        count, _ = layout(indices, values, shape)
        if not shapes.compatible(shapes.broadcast(dims := shapes.as_dims(shape), dense.dims), dims):
            raise OperandError(f"the dense shape {show(dense.dims)} must broadcast to the sparse one, {show(dims)}")
        return TensorType(values.dtype, (count,))

    def lowering(indices: Value, values: Value, shape: Shape, dense: Value) -> Any:
        places = _dense_offsets(checked_columns(indices, shape), dense.shape, prim.full(values.shape, 0, dtypes.int64))
        return function(values, prim.gather(prim.reshape(dense, (dense.size,)), places))

    kernel.__name__ = f"sparse_cwise_{name.lower()}"
    defined = Op(f"SparseDenseCwise{name}", kernel, dtypes=allowed, widens=True)
    defined.shape_rule(shape_rule)
    defined.lowering(lowering)
    return defined


sparse_cwise_add = _entrywise("Add", operator.add, dtypes.NUMBERS)
sparse_cwise_mul = _entrywise("Mul", operator.mul, dtypes.NUMBERS)
sparse_cwise_div = _entrywise("Div", operator.truediv, dtypes.INEXACT)


@sparse_cwise_add.gradient_for("values")
def added_values_gradient(dy: Tensor) -> Tensor:
    return dy


@sparse_cwise_add.gradient_for("dense")
def summed_to_dense(dy: Tensor, indices: Tensor, shape: Static, dense_shape: Any) -> Tensor:
    """Add each of `dy` to the element of the dense operand that its entry met."""
    size = product(dense_shape)
    numbers = reshape(late.range_(0, size, 1, Tidx=dtypes.int64), dense_shape)
    partners = sparse_cwise_add(indices, late.fill(shape_of(dy), np.int64(0)), shape, numbers)
    return reshape(unsorted_segment_sum(dy, partners, size), dense_shape)


@sparse_cwise_mul.gradient_for("values")
def scaled_values_gradient(dy: Tensor, indices: Tensor, shape: Static, dense: Tensor) -> Tensor:
    return sparse_cwise_mul(indices, dy, shape, conjugated(dense))


@sparse_cwise_mul.gradient_for("dense")
def factor_gradient(dy: Tensor, indices: Tensor, values: Tensor, shape: Static, dense_shape: Any) -> Tensor:
    return summed_to_dense(dy * conjugated(values), indices, shape, dense_shape)


@sparse_cwise_div.gradient_for("values")
def divided_values_gradient(dy: Tensor, indices: Tensor, shape: Static, dense: Tensor) -> Tensor:
    return sparse_cwise_div(indices, dy, shape, conjugated(dense))


@sparse_cwise_div.gradient_for("dense")
def divisor_gradient(dy: Tensor, indices: Tensor, shape: Static, dense: Tensor, result: Tensor) -> Tensor:
    terms = divided_values_gradient(-dy * conjugated(result), indices, shape, dense)
    return summed_to_dense(terms, indices, shape, shape_of(dense))


sparse_dense_matmul.linear_in("values")
sparse_dense_matmul.linear_in("b")
